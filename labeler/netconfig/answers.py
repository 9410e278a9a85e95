"""An answer's two forms, typed and written, and when two answers are the same."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal

from labeler.tasks.scoring import common_length
from labelwright.files import parse_json

AnswerType = Literal["boolean", "numeric", "set", "list", "map", "text"]

_NO_ITEMS, _NO_VALUE = "없음", "정보 없음"
# English "none" is left out: it is a setting, as in `transport input none`.
_EMPTY = {"", "없음", "정보없음", "미설정"}
_ITEMS_HINT = f"쉼표로 구분된 항목 목록 (없으면 '{_NO_ITEMS}')"
_HINTS: dict[AnswerType, str] = {
    "boolean": "true/false (소문자)",
    "numeric": "정수",
    "set": _ITEMS_HINT,
    "list": _ITEMS_HINT,
    "map": f"키=값 형식 목록 (없으면 '{_NO_ITEMS}')",
    "text": f"단답 텍스트 (없으면 '{_NO_VALUE}')",
}
_HAS_HINT = re.compile(r"\[\s*답변\s*형식")
_NUMBER = re.compile(r"([+-]?(?:[0-9]{1,3}(?:,[0-9]{3}){1,9}|[0-9]{1,30})(?:\.[0-9]{1,30})?) ?[개대]?")
_SEPARATOR = re.compile(r"[,\n]")
_QUOTED = re.compile(r"""(["'`])((?:(?!\1).)*)\1""")
# Addresses, interface names and versions stay whole.
_TOKEN = re.compile(r"[,()=→]|:(?![^\s,()=→])|(?:[^\s,()=→:]|:(?=[^\s,()=→]))+")
_LABEL_COLON = re.compile(r"(?<=[가-힣]):|:(?=[가-힣])")
_PUNCTUATION = set(",()=→:")


def with_hint(question: str, kind: AnswerType) -> str:
    has_hint = _HAS_HINT.search(unicodedata.normalize("NFC", question))
    return question if has_hint else f"{question}\n[답변 형식: {_HINTS[kind]}]"


def written(value: Any, kind: AnswerType) -> str:
    """A typed answer as `ground_truth` spells it."""
    if value is None or value in ("", [], {}):
        return _NO_ITEMS if kind in ("set", "list", "map") else _NO_VALUE
    if kind == "set" and isinstance(value, list):
        return ", ".join(sorted(set(map(_plain, value))))
    return _plain(value)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_plain(value[key])}" for key in sorted(value))
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return format(Decimal(str(value)).normalize(), "f")
    return "" if value is None else str(value)


def typed(answer: Any, kind: AnswerType) -> Any:
    """Either form of an answer as `ground_truth_raw` holds it. Raises ValueError if it is not of this type.

    A typed answer is written out first, so that an item with a comma reads alike from JSON, CSV or a model.
    """
    text = _unquoted(unicodedata.normalize("NFC", written(_decoded(answer, kind), kind)))
    is_empty = "".join(text.split()).rstrip(".") in _EMPTY
    if kind in ("set", "list"):
        if isinstance(answer, dict) and answer:
            raise ValueError(f"expected items separated by commas, found {text[:40]!r}")
        return [] if is_empty else [item for item in map(_unquoted, _SEPARATOR.split(text)) if item]
    if kind == "map":
        return {} if is_empty else _pairs(text)
    if is_empty:
        return None
    if kind == "boolean":
        if text.lower() not in ("true", "false"):
            raise ValueError(f"expected true or false, found {text[:40]!r}")
        return text.lower() == "true"
    return _number(text) if kind == "numeric" else text


def _decoded(answer: Any, kind: AnswerType) -> Any:
    """A table's cell, or a model, may give a list or a map as JSON text."""
    if kind in ("set", "list", "map") and isinstance(answer, str) and answer.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return parse_json(answer)
    return answer


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text.strip())
    return (quoted[2] if quoted else text).strip()


def _number(text: str) -> int | float:
    if not (number := _NUMBER.fullmatch(text)):
        raise ValueError(f"expected one number, found {text[:40]!r}")
    value = Decimal(number[1].replace(",", ""))
    return int(value) if value == int(value) else float(value)


def _pairs(text: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    key = None
    for piece in filter(str.strip, _SEPARATOR.split(text)):
        name, equals, value = piece.partition("=")
        if equals and name.strip():
            key, value = _unquoted(name), _unquoted(value)
            # Keeping both values means that an answer gains nothing by giving a key twice.
            pairs[key] = f"{pairs[key]}, {value}" if pairs.get(key, value) != value else value
        elif key is None:
            raise ValueError(f"expected key=value pairs separated by commas, found {text[:40]!r}")
        else:
            pairs[key] += f", {piece.strip()}"
    return pairs


def is_same(first: Any, second: Any, kind: AnswerType) -> bool:
    """Both answers are typed."""
    return _parts(first, kind) == _parts(second, kind)


def match_key(answer: Any, kind: AnswerType) -> tuple[str, ...]:
    """Equal for the answers, in either form, that the score takes for the same."""
    return tuple(_parts(typed(answer, kind), kind))


def partial_f1(given: Any, right: Any, kind: AnswerType) -> float:
    if is_same(given, right, kind):
        return 1.0
    ours, theirs = ([part for part in _parts(answer, kind) if part not in _PUNCTUATION] for answer in (given, right))
    common = common_length(ours, theirs) if kind == "list" else (Counter(ours) & Counter(theirs)).total()
    return 2 * common / (len(ours) + len(theirs)) if common else 0.0


def _parts(answer: Any, kind: AnswerType) -> list[str]:
    if answer is None:
        return []
    if kind == "map":
        return sorted({f"{_key(key)}={'' if typed(v, 'text') is None else _key(v)}" for key, v in answer.items()})
    if kind == "set":
        return sorted(set(map(_key, answer)))
    if kind == "list":
        return list(map(_key, answer))
    return _tokens(answer) if kind == "text" else [_plain(answer)]


def _key(text: str) -> str:
    return " ".join(_tokens(text))


def _tokens(text: str) -> list[str]:
    """Published answers spell a device as both CE01 and ce01. Case counts only in a command's flags: -J is not -j."""
    tokens = _TOKEN.findall(_LABEL_COLON.sub(" : ", text.replace("->", "→")))
    return [token if token.startswith("-") else token.casefold() for token in tokens]
