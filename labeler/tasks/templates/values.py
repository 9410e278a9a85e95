"""A table holds only text. A `Cell` prints as it was typed, and is the value that it spells where one is needed."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any

from labelwright.files import parse_json
from labelwright.files.json_text import LONGEST_PYTHON_VALUE, parse_python
from labelwright.schemas.common import Row, Rows

_ROWS_SAMPLED = 1000

_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,29})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,2})?")
_OPENS = re.compile(r"\s{0,16}[\[{]")
_LONGEST_WORD = 70
# As Python and Excel in its main languages spell them.
_TRUTHS = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True),
    **dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], False),
}
# These are flags in one column, and answers, names or codes in another.
_WORDS = {
    **dict.fromkeys(["yes", "Yes", "YES", "y", "Y", "t"], True),
    **dict.fromkeys(["no", "No", "NO", "n", "N", "f"], False),
}

# Is told of a text that is about to be parsed, and whether as JSON.
BeforeParsing = Callable[[str, bool], None]


class NotAList(ValueError):
    pass


class TableRow(dict[str, Any]):
    """A row of a table. In its `text_columns`, no more than half of the different cells spell a value."""

    text_columns: list[str]


def table_row(row: Row, text_columns: list[str]) -> TableRow:
    marked = TableRow(row)
    marked.text_columns = text_columns
    return marked


def as_table(rows: Rows) -> Iterator[tuple[str, TableRow]]:
    top = list(islice(rows, _ROWS_SAMPLED))
    text_columns = []
    for name in top[0][1] if top else ():
        cells = {cell.strip() for _, row in top if isinstance(cell := row.get(name), str)} - {""}
        if 2 * sum(cell in _WORDS or _scalar(cell) is not None or cell[0] in "[{" for cell in cells) <= len(cells):
            text_columns.append(name)
    return ((where, table_row(row, text_columns)) for where, row in chain(top, rows))


def _comparing(compare: Callable[[Any, Any], bool]) -> Callable[["Cell", Any], bool]:
    """Beside a text it is text. Two cells are equal only as texts, since `1.10` and `1.1` may be codes."""

    def compared(cell: "Cell", other: Any) -> bool:
        if type(other) in (int, float) and type(cell.value) in (int, float):
            return compare(cell.value, other)
        if isinstance(other, str) and compare in (operator.eq, operator.ne):
            return compare(cell.text, as_text(other))
        return compare(*map(as_text, operands(cell, other)))

    return compared


class Cell(str):
    text: str
    column: str
    is_among_texts: bool
    is_printed: bool
    before_parsing: BeforeParsing

    @cached_property
    def value(self) -> Any:
        """None if it is blank, and its text if it spells nothing else."""
        if _OPENS.match(self):
            return _data(self.text, self.before_parsing)
        if not (text := self.strip()):
            return None
        found = _scalar(text) if self.is_among_texts else _WORDS.get(text, _scalar(text))
        return self.text if found is None else found

    def __bool__(self) -> bool:
        """`{% if answer %}{{ answer }}{% endif %}` asks whether there is an answer, and `No` is one."""
        is_answer = self.is_printed and (self.is_among_texts or self[:_LONGEST_WORD].strip() in _WORDS)
        return self.value is not None if is_answer else bool(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value if spec.endswith((*"deEfgn%,", *(f".{n}" for n in range(10)))) else self.text, spec)

    __hash__ = str.__hash__
    __eq__, __ne__ = _comparing(operator.eq), _comparing(operator.ne)
    __lt__, __le__ = _comparing(operator.lt), _comparing(operator.le)
    __gt__, __ge__ = _comparing(operator.gt), _comparing(operator.ge)


def as_text(given: Any) -> Any:
    return given.text if isinstance(given, Cell) else given


def as_value(given: Any) -> Any:
    return given.value if isinstance(given, Cell) else given


def as_data(given: Any) -> Any:
    """For a use that makes sense of a text too, as `length` does."""
    return given.value if isinstance(given, Cell) and isinstance(given.value, list | dict) else given


def as_items(given: Any, field: str) -> Any:
    """Jinja would go through a text letter by letter. `field` is empty where the template has worked it out."""
    if not isinstance(items := as_data(given), str) or not (name := field or getattr(given, "column", "")):
        return items
    if len(items) > _LONGEST_WORD or items.strip():
        raise NotAList(
            f"'{name}' is text, but the template takes it for a list. "
            f'Write it as JSON, such as ["a", "b"], or split it in the template: {name}.split(\',\')'
        )
    return []


def as_values(items: Any) -> Any:
    return [as_value(item) for item in items] if isinstance(items, list | tuple) else items


def as_key(key: Any, within: Any) -> Any:
    if not isinstance(key, Cell) or (isinstance(within, dict) and key.text in within):
        return key
    return key.value if isinstance(key.value, int | float) else key


def operands(left: Any, right: Any, sign: str = "") -> tuple[Any, Any]:
    """Beside a text, a cell is text too, unless it says how often to repeat that text."""
    if not (isinstance(left, Cell) or isinstance(right, Cell)):
        return left, right
    values = as_value(left), as_value(right)
    is_text = None in values or any(isinstance(value, str) for value in values)
    return (left, right) if is_text and sign != "*" else values


def _scalar(text: str) -> bool | float | None:
    if len(text) > _LONGEST_WORD:
        return None
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] or number[2] else int(text)
    return _TRUTHS.get(text.lower())


def _data(cell: str, before_parsing: BeforeParsing) -> Any:
    """The list or object that a text holds, as JSON or as pandas writes it."""
    before_parsing(cell, True)
    text = cell.strip()
    with suppress(ValueError):
        return parse_json(text)
    if len(text) > LONGEST_PYTHON_VALUE or not text.endswith(("]", "}")):
        return cell
    before_parsing(text, False)
    return cell if (data := parse_python(text)) is None else data
