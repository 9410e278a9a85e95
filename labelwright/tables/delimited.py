"""CSV and TSV, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO

from labelwright.errors import InputError
from labelwright.files.text import MAX_ROW_CHARACTERS, open_text, row_too_long
from labelwright.formats import FORMATS
from labelwright.schemas.common import Row, Rows
from labelwright.tables.cells import Spelling
from labelwright.tables.columns import is_run
from labelwright.tables.flat import as_cells
from labelwright.tables.grid import HEADER_SEARCH_ROWS, Cells, Header, find_header, is_blank, rows_under

_DELIMITERS = ",;\t|"
# A file of one column shows no delimiter, and where Excel's is the semicolon it leaves commas unquoted.
_NO_DELIMITER = "\x1f"
_END_OF_FILE = "\x1a"  # Left by `copy` on Windows.
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    """The header stands on `lines`, which count from 1."""

    header: Header
    lines: range
    above: list[Cells]
    delimiter: str
    is_spaced: bool


def read(path: Path, fields: Collection[str], encoding: str | None, is_output: bool) -> Rows:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    if layout := _find_layout(list(islice(_lines(path, encoding), HEADER_SEARCH_ROWS)), fields, _usual_delimiter(path)):
        records = _records(path, encoding, layout, quoted=not _is_unquoted(path, encoding, layout))
        header = replace(layout.header, cells=list(map(Spelling(typed=False).read, layout.header.cells)))
        yield from rows_under(header, f"{path}, line {layout.lines[0]}", layout.above, records, fields)


def _usual_delimiter(path: Path) -> str:
    return "\t" if path.suffix.lower() in FORMATS["TSV"].suffixes else ","


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    with open_text(path, encoding, newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), start=1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise row_too_long(f"{path}, line {number}")
            if line != _END_OF_FILE:
                yield line


def _find_layout(top: list[str], fields: Collection[str], usual: str) -> _Layout | None:
    """The delimiter is the one that shows most of the fields, and then the one that gives the evenest rows."""
    stated = _STATED_DELIMITER.fullmatch(top[0]) if top else None
    lines = ["\n", *top[1:]] if stated else top
    best, best_score = None, (-1, -1.0, -1)
    for delimiter in dict.fromkeys(stated[1] if stated else usual + _DELIMITERS):
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows, ends = [], [0]
        with suppress(csv.Error):
            for cells in reader:
                rows.append(cells)
                ends.append(reader.line_num)
        if (header := find_header(rows, fields)) is None:
            continue
        width, position = len(header.cells), header.position
        below = [cells for cells in rows[position:] if cells]
        score = (header.matches, sum(len(cells) == width > 1 for cells in below) / len(below), width)
        if score > best_score:
            span = range(ends[position] + 1, ends[position + 1] + 1)
            # A space after a delimiter is part of the text, unless the header is typed that way too.
            as_typed = next(csv.reader(lines[span[0] - 1 : span[-1]], delimiter=delimiter))
            is_spaced = any(cell.startswith(" ") for cell in as_typed[1:])
            best = _Layout(header, span, rows[:position], delimiter if width > 1 else _NO_DELIMITER, is_spaced)
            best_score = score
    return best


def _is_unquoted(path: Path, encoding: str | None, layout: _Layout) -> bool:
    """Scripts and consoles write tabs and bars with no quoting: each line is a row, and a quote is just a character.

    So it is if every line has its delimiters, and some quote is not as a program that quotes would have put it.
    """
    delimiter, is_loose = layout.delimiter, False
    if delimiter not in "\t|":
        return False
    count, spaces = len(layout.header.cells) - 1, " " * layout.is_spaced
    for line in islice(_lines(path, encoding), layout.lines[-1], None):
        if line.count(delimiter) != count:
            if delimiter in line or '"' in line:  # With neither, it is an empty line or a footer.
                return False
        elif not is_loose and '"' in line:
            cells = line.rstrip("\r\n").split(delimiter)
            is_loose = not all('"' not in cell or _QUOTED.fullmatch(cell.lstrip(spaces)) for cell in cells)
    return is_loose


def _swallows_rows(cells: Cells, delimiter: str) -> bool:
    """Whether a cell of several lines looks like rows that a stray quote ran together."""
    inner = [line for cell in cells for line in cell.splitlines()[1:] if line]
    rows = [line for line in inner if line.count(delimiter) >= len(cells) - 1 and not line.startswith(delimiter)]
    if len(cells) == 1 or not rows or len(rows) * 2 <= len(inner):
        return False
    if delimiter == "\t" and len(rows) > 1:
        return True
    # Prose has commas too, so there the numbers in the first column must go on.
    number = cells[0]
    return number.isdecimal() and len(number) < 20 and rows[0].startswith(f"{int(number) + 1}{delimiter}")


def _records(path: Path, encoding: str | None, layout: _Layout, quoted: bool) -> Iterator[tuple[str, Cells]]:
    skipped, width = layout.lines[-1], len(layout.header.cells)
    reader = csv.reader(
        islice(_lines(path, encoding), skipped, None),
        delimiter=layout.delimiter,
        skipinitialspace=layout.is_spaced,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    place, may_swallow = f"{path}, line ", not is_run(layout.header.cells)
    # TSV is often written with no quoting, and one column has no tabs to tell that by.
    is_lone_column = width == 1 and _usual_delimiter(path) == "\t"
    while True:
        start = reader.line_num + 1
        where = f"{place}{skipped + start}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(f"{where}: {error}. Put the cell in quotes, and double each quote in it.") from None
        if cells is None:
            return
        if sum(map(len, cells)) > MAX_ROW_CHARACTERS:
            raise row_too_long(where)
        if reader.line_num > start and may_swallow and (is_lone_column or _swallows_rows(cells, layout.delimiter)):
            raise InputError(
                f"{where}: a quote opens a cell that runs to line {skipped + reader.line_num}, over lines that look "
                "like rows. If they are, put each cell that has a quote in quotes, and double that quote. "
                "If it is one cell, save the table as .xlsx or JSON Lines."
            )
        if len(cells) > width and not all(map(is_blank, cells[width:])):
            raise InputError(
                f"{where}: has {len(cells)} cells, but the header has {width}. "
                f"Put quotes around a text that holds {layout.delimiter!r}."
            )
        yield where, cells


def write(file: IO[bytes], records: Callable[[], Iterable[Row]], path: Path) -> None:
    header, rows, _ = as_cells(records, typed=False)
    write_cells(file, chain([header], rows()), path)


def write_cells(file: IO[bytes], rows: Iterable[Iterable[object]], path: Path) -> None:
    """Of rows whose text is spelled for a cell already."""
    # Without the byte-order mark, Excel opens UTF-8 in the machine's legacy encoding.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    try:
        csv.writer(text, delimiter=_usual_delimiter(path)).writerows(rows)
    finally:
        text.detach()
