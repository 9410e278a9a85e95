"""The answers in a row of a gold file, as people type them and tables hold them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from labeler.quality.fields import ABSENT, Field, output_of
from labeler.quality.values import NO, NOTHING, YES, as_list, as_text, is_blank, looks_like_json, parsed
from labelwright.errors import InputError
from labelwright.labels.lines import line_of
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import RUN_KEYS, LabelLine, is_line
from labelwright.tables.names import folded

_OUTPUTS = ("output", "labels")
_folded = lru_cache(maxsize=1024)(folded)


def own_cell(record: Row, field: Field) -> Any:
    """From a column that is named as the field, or as an object around it. In a line of a run, the user added it."""
    if field.name in _OUTPUTS and ("status" in record or ("output" not in record and line_of(record))):
        return ABSENT
    columns = {name: cell for name, cell in record.items() if name not in RUN_KEYS} if is_line(record) else record
    return _at(columns, field.path or ("output",))


def output_cell(record: Row, field: Field) -> Any:
    """From under `output` or `labels`, where a judge writes its own."""
    return next((cell for scope in _OUTPUTS if (cell := _at(record, (scope, *field.path))) is not ABSENT), ABSENT)


def _at(value: Any, path: tuple[str, ...]) -> Any:
    """Keys may be nested or dotted, and an object may be JSON in a cell."""
    if not path:
        return value
    if not isinstance(value := parsed(value), dict):
        return value if looks_like_json(value) else ABSENT
    for depth in range(len(path), 0, -1):
        name = ".".join(path[:depth])
        key = name if name in value else next((key for key in value if _folded(key) == _folded(name)), None)
        if key is not None and (cell := _at(value[key], path[depth:])) is not ABSENT:
            return cell
    return ABSENT


def is_empty(cell: Any) -> bool:
    return cell is ABSENT or is_blank(cell)


def answer_of(cells: Iterable[tuple[Field, Any]], where: str, line: LabelLine | None, own: Row) -> Any:
    """An output that holds the row's answers. Some cell must be filled.

    Spans are looked up in the judge's `line`, of whose input the gold may have its `own` copy.
    """
    values = []
    for field, cell in cells:
        if not is_empty(cell):
            value = _typed(field, cell, where)
            if value and line and (quoting := field.quoting):
                judged = [field.value_in(line.label, None)]
                try:
                    value = quoting.placed(value, quoting.source(line.input), judged, quoting.source(own))
                except InputError as error:
                    raise InputError(f"{where}: in {field.name}, {error}") from None
            values.append((field, value))
        elif field.nullable:
            values.append((field, None))
        elif field.kind not in ("text", "number"):
            empty = "Write 0 for no" if field.kind == "flag" else how_to_say_nothing(field) or "Fill it in"
            raise InputError(f"{where}: {field.name} is empty, though other answers are not. {empty}.")
    return output_of(values)


def how_to_say_nothing(field: Field) -> str | None:
    """For a field in which an empty cell might be an answer."""
    if field.kind == "set" or field.holds_lists:
        return "Write [] for no label"
    return f"Write {NOTHING} for null" if field.nullable else None


def is_option(field: Field, cell: Any) -> bool:
    if field.kind == "flag":
        return as_text(cell).strip().casefold() in (*YES, *NO)
    items = as_list(cell) if field.kind == "set" else [cell]
    return field.is_label and not is_blank(cell) and any(_option(field, item) in field.options for item in items)


def _typed(field: Field, cell: Any, where: str) -> Any:
    """People type answers with stray spaces and capitals, and a table holds numbers and lists as text."""
    if field.kind == "choice" and isinstance(cell, str) and cell in field.options:
        return cell
    value, word = parsed(cell), as_text(cell).strip().casefold()
    if looks_like_json(value) and field.kind != "text":
        raise InputError(f"{where}: {field.name} is not valid JSON: {value[:60]!r}. Fix the cell.")
    if word == NOTHING and field.nullable and not is_option(field, cell):
        return None
    if field.kind == "flag":
        value = field.options[word in YES] if word in (*YES, *NO) else cell
    elif field.kind == "choice":
        value = _option(field, cell)
    elif field.kind == "set":
        items = [cell] if not isinstance(value, list) and _option(field, cell) in field.options else as_list(cell)
        if not field.options:  # The judge's lists are all empty, so anything may belong in them.
            return items
        value = [item if isinstance(item, dict | list) else _option(field, item) for item in items if item != ""]
    elif field.kind == "text":
        value = as_text(cell).strip()
    elif field.holds_lists:
        value = as_list(cell)
    try:
        field.require(value)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return value


def _option(field: Field, cell: Any) -> Any:
    def plain(value: Any) -> str:
        return " ".join(normalize("NFKC", as_text(parsed(value))).casefold().split()).rstrip(".")

    text = as_text(cell)
    if alike := [option for option in field.options if as_text(option) == text]:
        return alike[0]
    if all(isinstance(option, bool) for option in field.options) and (word := text.strip().casefold()) in (*YES, *NO):
        return word in YES
    are_words = any(isinstance(option, str) for option in field.options)
    own = normalize("NFC", text.strip()) if are_words and not isinstance(parsed(cell), dict | list) else parsed(cell)
    return next((option for option in field.options if plain(option) == plain(cell)), own)
