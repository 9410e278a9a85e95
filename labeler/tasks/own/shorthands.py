"""`labels`, `tags`, `scale` and `entities`: each stands for a field of `schema`, and for lines of `system`.

They are written out here, so that nothing else knows of them. The words are part of each request, and so of its
journal key: a change to them has users pay again.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from labeler.tasks.templates.fields import in_row
from labeler.tasks.templates.template import Template
from labelwright.errors import InputError
from labelwright.schemas.common import Schema

Label = str | int
Meanings = dict[Label, str]

MOST_LABELS = 1000
_LONGEST_LISTED_SCALE = 11
_GUESSED = {"tag": "tags", "score": "scale", "entity": "entities"}
_GUESSED |= dict.fromkeys(["label", "classes", "categories", "choices"], "labels")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_ENDS = re.compile(r"\s*(-?[0-9]{1,15})\s*(?:-|\u2013|\.\.|to)\s*(-?[0-9]{1,15})\s*")
_COMMA = re.compile("[,\uff0c\u3001]")
_OPENS_JINJA = re.compile(r"\{(?=[{%#])")


@dataclass(frozen=True)
class _Shorthand:
    field: str
    instruction: str
    heading: str
    # From the labels, and the column that may be quoted.
    schema: Callable[[list[Any], str], Schema]


def _one_of(labels: list[Any], _: str = "") -> Schema:
    return {"type": {str: "string", int: "integer", bool: "boolean"}[type(labels[0])], "enum": labels}


def _some_of(labels: list[Any], _: str) -> Schema:
    return {"type": "array", "items": _one_of(labels), "uniqueItems": True}


def _between(points: list[Any], _: str) -> Schema:
    """Listed where it can be, since some providers refuse bounds."""
    low, high = min(points), max(points)
    is_short = high - low < _LONGEST_LISTED_SCALE
    return _one_of(list(range(low, high + 1))) if is_short else {"type": "integer", "minimum": low, "maximum": high}


def _mentions(types: list[Any], column: str) -> Schema:
    return {"type": "array", "items": _object({"text": {"type": "string", "quotes": column}, "type": _one_of(types)})}


def _object(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


SHORTHANDS = {
    "labels": _Shorthand("label", "Choose the one label that fits best.", "The labels:", _one_of),
    "tags": _Shorthand("tags", "List every tag that applies, which may be none.", "The tags:", _some_of),
    "scale": _Shorthand("score", "Give a score on the scale.", "The scale:", _between),
    "entities": _Shorthand(
        "entities",
        "List the entities in the order in which they appear, once for each mention. Copy each one's text exactly.",
        "The types of entity:",
        _mentions,
    ),
}


def written_out(keys: dict[str, Any], where: str) -> dict[str, Any]:
    """The keys of a task, a step or a judge. Several shorthands make one reply with a field for each."""
    for key in keys.keys() & _GUESSED:
        raise InputError(f"{where}: there is no key `{key}`. Did you mean `{_GUESSED[key]}`?")
    rest = {key: value for key, value in keys.items() if key not in SHORTHANDS}
    if not (used := [key for key in SHORTHANDS if keys.get(key) not in (None, "")]):
        if (blank := [key for key in SHORTHANDS if keys.get(key) == ""]) and keys.get("schema") is None:
            raise InputError(f"{where}: `{blank[0]}` is empty. Fill it in, or remove it.")
        return rest
    if keys.get("steps") is not None:
        raise InputError(f"{where}: beside `steps`, `{used[0]}` is unused. Move it into a step.")
    if keys.get("schema") is not None:
        raise InputError(f"{where}: `{used[0]}` stands for a `schema`, and there is one already. Remove either.")
    user = rest["user"] = keys.get("user") or ("The image:" if keys.get("images") else "{{ text }}")
    system = keys.get("system") or ""
    if not (isinstance(user, str) and isinstance(system, str)):
        raise InputError(f"{where}: `user` and `system` must be texts. Put quotes around one that starts with '{{{{'.")
    column = _quoted_column(user, where) if "entities" in used else ""
    properties, paragraphs = {}, [system.rstrip()] if system.strip() else []
    for key in used:
        shorthand, meanings = SHORTHANDS[key], meanings_of(key, keys[key], where)
        if key == "scale" and not (system.strip() or any(meanings.values()) or _says_more(keys.get("user") or "")):
            raise InputError(f"{where}: say what the scale measures, as in `system: Rate how polite the text is.`")
        properties[shorthand.field] = shorthand.schema(list(meanings), column)
        paragraphs.append(shorthand.instruction)
        if any(meanings.values()):
            lines = (f"- {_spelled(label)}{f': {text}' if text else ''}" for label, text in meanings.items())
            paragraphs[-1] += _OPENS_JINJA.sub("{{ '{' }}", "\n".join(["", shorthand.heading, *lines]))
    return rest | {"system": "\n\n".join(paragraphs), "schema": _object(properties)}


def meanings_of(key: str, given: Any, where: str) -> Meanings:
    """Each label with its meaning, which may be empty. A scale has at least its two ends."""
    where = f"{where}: `{key}`"
    if isinstance(given, str):
        ends = key == "scale" and _ENDS.fullmatch(given)
        given = typed(list(ends.groups()) if ends else [word.strip() for word in _COMMA.split(given) if word.strip()])
    if isinstance(given, dict):
        given = [given]
    if not isinstance(given, list):
        raise InputError(f"{where} must be a list, such as {'[1, 5]' if key == 'scale' else '[billing, other]'}.")
    pairs = [pair for item in given for pair in (item.items() if isinstance(item, dict) else [(item, None)])]
    if len(pairs) > MOST_LABELS:
        raise InputError(f"{where} has {len(pairs):,} labels. Give at most {MOST_LABELS:,}: every call sends all.")
    for label, text in pairs:
        if not isinstance(label, str | int | float) or not _spelled(label).strip():
            raise InputError(f"{where} has {label!r}, which cannot be a label. Give words or whole numbers.")
        if isinstance(text, dict | list):
            raise InputError(f"{where}: the meaning of {label} must be a text. Put it in quotes.")
    labels: list[Any] = [label for label, _ in pairs]
    if any(isinstance(item, dict) for item in given):  # A key is always text.
        labels = typed(list(map(_spelled, labels)))
    elif {type(label) for label in labels} not in ({int}, {bool}):
        labels = list(map(_spelled, labels))
    _require_distinct(labels, where)
    if key == "scale":
        _require_scale(labels, where, has_meanings=any(text for _, text in pairs))
    elif len(labels) < (least := 2 if key == "labels" else 1):
        raise InputError(f"{where} needs at least {least}, with commas between them, as in [billing, other].")
    texts = ("" if text is None else " ".join(_spelled(text).split()) for _, text in pairs)
    return dict(zip(labels, texts, strict=True))


def typed(words: list[str]) -> list[Any]:
    """Numbers if all are plain whole numbers, and flags if they are true and false. Otherwise each is as written."""
    if all(map(_WHOLE.fullmatch, words)):
        return list(map(int, words))
    return [word.lower() == "true" for word in words] if set(map(str.lower, words)) == {"true", "false"} else words


def _spelled(label: Any) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def _require_distinct(labels: list[Any], where: str) -> None:
    seen = set()
    for label in labels:
        if label in seen:
            raise InputError(f"{where} has {label!r} twice. Remove one.")
        seen.add(label)


def _require_scale(points: list[Any], where: str, *, has_meanings: bool) -> None:
    if len(points) < 2 or any(type(point) is not int for point in points):
        raise InputError(
            f"{where} needs whole numbers: its ends, as in [1, 5], or meanings, as in {{1: bad, 5: good}}."
        )
    if not has_meanings and len(points) not in (2, max(points) - min(points) + 1):
        raise InputError(f"{where} has gaps. Give its two ends or, to allow only these numbers, list them as `labels`.")


def _says_more(user: str) -> bool:
    return any(map(str.isalpha, re.sub(r"\{\{[^{}]*\}\}", "", user)))


def _quoted_column(user: str, where: str) -> str:
    paths = (in_row(use.path) for use in Template(user, f"{where}, `user`").uses if use.path[0] != "steps")
    columns = list(dict.fromkeys(path[0] for path in paths if path))
    if len(columns) != 1:
        raise InputError(
            f"{where}: `entities` are found in the one column that `user` shows, but it shows "
            f"{', '.join(columns) or 'none'}. Move the others to `system`, or write a `schema` with `quotes: COLUMN`."
        )
    return columns[0]
