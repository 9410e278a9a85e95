"""Rows from a grid of cells, a CSV's or a sheet's: where the header is, and what counts as a row."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from labelwright.console import announce
from labelwright.errors import InputError
from labelwright.tables.names import Row, count_matches, respellings

HEADER_SEARCH_ROWS = 50

Cells = list[Any]

_FENCE = "```"  # Around a table that was copied from a chat.


@dataclass(frozen=True)
class Header:
    """`position` counts from 0. `matches` is how many of the caller's fields it names."""

    position: int
    cells: list[str]
    matches: int


def is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def find_header(top: Sequence[Cells], fields: Collection[str]) -> Header | None:
    """The row that names most of the fields, or else the first that is not a title. None if all are empty."""
    filled = {n: count for n, cells in enumerate(top) if (count := sum(not is_blank(cell) for cell in cells))}
    if not filled:
        return None
    matches = {n: 0 if _is_inside_table(n, filled) else count_matches(top[n], fields) for n in filled}
    if any(matches.values()):
        # A title may be the very word that names a column, so a lone cell yields to a wider row.
        position = max(filled, key=lambda n: (matches[n], filled[n] > 1))
    else:
        widths = Counter(filled.values())
        usual = max(widths, key=lambda width: (widths[width], width))
        position = next(n for n, count in filled.items() if count * 2 > usual)
    return Header(position, [str(cell).strip() for cell in top[position]], matches[position])


def _is_inside_table(position: int, filled: dict[int, int]) -> bool:
    """Whether the rows just above are as full as this one, so that a field's name in it is only a value."""
    width = max(3, filled[position])
    return all(filled.get(position - back, 0) >= width for back in (1, 2))


def rows_under(
    header: Header, at: str, above: Sequence[Cells], body: Iterable[tuple[str, Cells]], fields: Collection[str]
) -> Iterator[tuple[str, Row]]:
    """`at` is where the header stands. Empty rows are skipped, and so is the header where joined files repeat it."""
    named = [name for name in header.cells if name]
    if twice := [name for name, count in Counter(named).items() if count > 1]:
        raise InputError(f"{at}: two columns are called '{twice[0]}'. Rename one.")
    if not all(is_blank(cell) for cells in above for cell in cells):
        announce(f"{at} is the header. What stands above it is skipped.")
    changes = respellings(named, fields, at)
    columns = [(n, changes.get(name, name)) for n, name in enumerate(header.cells) if name]
    width, taken = len(header.cells), {n for n, _ in columns}
    is_fenced = any(str(cell).startswith(_FENCE) for cells in above for cell in cells)
    for where, cells in body:
        if all(map(is_blank, cells)) or (is_fenced and cells == [_FENCE]):
            continue
        cells += [""] * (width - len(cells))
        if len(named) > 1 and all(str(cells[n]).strip("\ufeff ") == header.cells[n] for n, _ in columns):
            continue
        row = {name: cells[n] for n, name in columns}
        if len(cells) > len(columns):
            for n, cell in enumerate(cells):
                if n not in taken and not is_blank(cell):
                    row.setdefault(f"column {n + 1}", cell)
        yield where, row
