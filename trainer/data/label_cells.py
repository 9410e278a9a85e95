"""What one label cell says, as people, pandas, numpy, fastText, doccano, Label Studio and Argilla write it."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from labelwright.errors import InputError
from labelwright.files import parse_json

FASTTEXT = "__label__"

# The labels that a row speaks of, and whether each applies.
Marks = dict[str, bool]

_FLAGS = {**dict.fromkeys(["1", "true", "yes", "y", "x"], True), **dict.fromkeys(["0", "false", "no", "n"], False)}
_NUMPY_WORDS = re.compile(r"np\.\w+\(((?:'[^']*'|\"[^\"]*\"|[^()'\"])*)\)|array\((\[[^()]*\])(?:,\s*dtype=[^()]*)?\)")
_ITEM = r"""(?:'[^']*'|"[^"]*"|-?\d+\.?\d*(?:e[-+]?\d+)?|True|False)"""
# As numpy prints an array. Python would join its strings into one.
_WITHOUT_COMMAS = re.compile(rf"\[\s*{_ITEM}(?:\s+{_ITEM})+\s*\]")
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0$")
_SPAN_KEYS = frozenset(["start", "end", "start_offset", "end_offset"])


class Chosen(list[str]):
    """Labels in a form that a tool writes only where a row may have several."""


class Disputed:
    """The annotators of a row have no majority."""


# A str is a plain name, which may be several that were joined. None is a row that nobody labelled.
Cell = str | list[str] | Marks | Disputed | None


def read_cell(value: Any, place: str, *, is_votes: bool = False) -> Cell:
    """`place` names the row and the field. With `is_votes`, a list holds an answer for each annotator."""
    if isinstance(value, str):
        value = _parsed(value.strip())
    if isinstance(value, dict):
        return _read_object(value, place)
    if isinstance(value, list | tuple | set):
        return _majority([read_cell(each, place) for each in value]) if is_votes else _read_list(list(value), place)
    if isinstance(value, str) and value.startswith(FASTTEXT):
        return Chosen(name for part in value.split(FASTTEXT) if (name := name_of(part.strip(" ,;|"))))
    return None if value is None else name_of(value)


def read_flags(values: Mapping[str, Any], where: str) -> Marks | None:
    """A column, or a key, for each label."""
    words = {name: "" if value is None else name_of(value).lower() for name, value in values.items()}
    if not any(words.values()):
        return None
    for name, word in words.items():
        if word and word not in _FLAGS:
            raise InputError(f"{where}: '{name}' is {values[name]!r}, but a label's column must hold 0 or 1. Fix it.")
    return {name: _FLAGS.get(word, False) for name, word in words.items()}


def flag_of(value: Any) -> bool | None:
    """None for a value that says neither yes nor no."""
    return _FLAGS.get(name_of(value).lower())


def listed(value: Any) -> list[Any]:
    value = _parsed(value.strip()) if isinstance(value, str) else value
    return value if isinstance(value, list) else []


def name_of(value: object) -> str:
    text = " ".join(value.split()) if isinstance(value, str) else json.dumps(value, default=str)
    # A column of whole numbers with a gap in it comes back from pandas as 1.0, and spreadsheets shout TRUE.
    return text.lower() if text.lower() in ("true", "false") else _WHOLE_NUMBER.sub(r"\1", text)


def _parsed(text: str) -> Any:
    """The list or object that went through a table's cell as JSON or as Python printed it, or else the text."""
    if not text.startswith(("[", "{", "(", "array(", "set()")):
        return text
    with suppress(ValueError):
        return parse_json(text)
    literal = _NUMPY_WORDS.sub(lambda found: found[1] or found[2], text)
    if _WITHOUT_COMMAS.fullmatch(literal):
        literal = f"[{', '.join(re.findall(_ITEM, literal))}]"
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        if isinstance(value := ast.literal_eval(literal), list | tuple | set | dict):
            return value
    return text


def _read_list(items: list[Any], place: str) -> Cell:
    items = [item for item in items if item is not None]
    if not any(isinstance(item, dict | list | tuple | set) for item in items):
        return [name for item in items if (name := name_of(item).removeprefix(FASTTEXT))]
    if any(map(_is_span, items)):
        raise InputError(
            f"{place} holds spans, such as {_shown(next(filter(_is_span, items)))}. The trainer labels whole texts: "
            "add a column with each text's labels, and name that."
        )
    if all(isinstance(item, dict) and ("result" in item or "value" in item) for item in items):
        return _majority([_read_object(item, place) for item in items])
    if len(items) == 1 and isinstance(items[0], dict):
        return _read_object(items[0], place)
    raise InputError(f"{place} holds lists or objects in a list: {_shown(items)}. Give a column of label names.")


def _read_object(value: dict[Any, Any], place: str) -> Cell:
    if _is_span(value):
        return _read_list([value], place)
    if isinstance(value.get("choices"), list) and isinstance(names := _read_list(value["choices"], place), list):
        return Chosen(names)
    if isinstance(paths := value.get("taxonomy"), list) and all(isinstance(path, list) for path in paths):
        return Chosen(" / ".join(map(name_of, path)) for path in paths)
    if value.keys() in ({"rating"}, {"number"}):
        return read_cell(next(iter(value.values())), place)
    if isinstance(value.get("result"), list):
        return _read_annotation(value, place)
    if "value" in value and value.keys() & {"user_id", "agent", "score", "status"}:
        return _read_response(value, place)
    if all(each is None or name_of(each).lower() in ("", *_FLAGS) for each in value.values()):
        return read_flags({str(name): each for name, each in value.items()}, place)
    raise InputError(
        f"{place} holds an object: {_shown(value)}. Name the field inside it that has the label, as OUTER.INNER. "
        "An object of labels must hold 0 or 1 for each."
    )


def _read_annotation(annotation: dict[str, Any], place: str) -> Cell:
    """Of Label Studio's full export, which has a result for each question. Free text is a note, and no label."""
    results = [each for each in annotation["result"] if isinstance(each, dict) and each.get("type") != "textarea"]
    if annotation.get("was_cancelled") or not results:
        return None
    answers = [read_cell(result.get("value"), place) for result in results]
    if len(answers) > 1:
        questions = ", ".join(str(result.get("from_name")) for result in results)
        raise InputError(f"{place} answers several questions ({questions}). Export as JSON-MIN or CSV, and name one.")
    return answers[0]


def _read_response(response: dict[str, Any], place: str) -> Cell:
    """Argilla's. Hugging Face datasets turn a list of them into one object of lists."""
    if isinstance(response.get("user_id"), list) and isinstance(response["value"], list):
        lists = {name: each for name, each in response.items() if isinstance(each, list)}
        return _read_list([dict(zip(lists, each, strict=True)) for each in zip(*lists.values(), strict=False)], place)
    return None if response.get("status") in ("draft", "discarded") else read_cell(response["value"], place)


def _majority(answers: list[Cell]) -> Cell:
    """The labels that more than half of the annotators gave."""
    given = [answer for answer in answers if answer is not None]
    if len(given) < 2 and not isinstance(next(iter(given), None), list):
        return next(iter(given), None)
    sets = [{answer} if isinstance(answer, str) else set(answer) for answer in given if isinstance(answer, str | list)]
    votes = Counter(name for names in sets for name in names)
    agreed = sorted(name for name, count in votes.items() if 2 * count > len(given))
    if len(sets) < len(given) or any(2 * count == len(given) for count in votes.values()) or (all(sets) and not agreed):
        return Disputed()
    return Chosen(agreed)


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return sum(type(item.get(key)) is int and key in _SPAN_KEYS for key in item) > 1 and len(item) > 2
    return isinstance(item, list | tuple) and len(item) >= 3 and sum(type(each) is int for each in item) == 2


def _shown(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
