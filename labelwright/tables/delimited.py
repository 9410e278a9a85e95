"""CSV and TSV, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

from labelwright.errors import InputError
from labelwright.tables.grid import HEADER_SEARCH_ROWS, Cells, Header, find_header, is_blank, rows_under
from labelwright.tables.names import Row
from labelwright.text import MAX_ROW_CHARACTERS, open_text

_DELIMITERS = ",;\t|"
# A file of one column shows no delimiter, and where Excel's is the semicolon it leaves commas unquoted.
_NO_DELIMITER = "\x1f"
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def read_delimited(path: Path, fields: Collection[str], encoding: str | None, usual: str) -> Iterator[tuple[str, Row]]:
    """`usual` is the delimiter that the file's name suggests."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    with open_text(path, encoding, newline="") as file:
        top = list(islice(_lines(file, path), HEADER_SEARCH_ROWS))
        stated = _STATED_DELIMITER.fullmatch(top[0]) if top else None
        skipped = 1 if stated else 0
        found = _find_layout(top[skipped:], fields, stated[1] if stated else usual + _DELIMITERS)
        if found is None:
            return
        header, dialect, above, first_line, last_line = found
        file.seek(0)
        records = _records(islice(_lines(file, path), skipped + last_line, None), dialect, path, skipped + last_line)
        body = _no_wider_than(header, records, dialect["delimiter"])
        yield from rows_under(header, f"{path}, line {skipped + first_line}", above, body, fields)


def _lines(file: IO[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), start=1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path}, line {number} is over {MAX_ROW_CHARACTERS:,} characters. Split that row.")
        yield line


def _find_layout(
    top: list[str], fields: Collection[str], delimiters: str
) -> tuple[Header, dict[str, Any], list[Cells], int, int] | None:
    best, best_score = None, (-1, -1.0, -1)
    for delimiter in dict.fromkeys(delimiters):
        reader = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        rows, ends = [], [0]
        with suppress(csv.Error):
            for cells in reader:
                rows.append(cells)
                ends.append(reader.line_num)
        if (header := find_header(rows, fields)) is None:
            return None
        width, position = len(header.cells), header.position
        below = [cells for cells in rows[position:] if cells]
        score = (header.matches, sum(len(cells) == width > 1 for cells in below) / len(below), width)
        if score > best_score:
            # Spaces after a delimiter are part of the text, unless the header is typed that way too.
            spaced = f"{delimiter} " in top[ends[position]]
            dialect = {"delimiter": delimiter if width > 1 else _NO_DELIMITER, "skipinitialspace": spaced}
            best, best_score = (header, dialect, rows[:position], ends[position] + 1, ends[position + 1]), score
    return best


def _records(lines: Iterable[str], dialect: dict[str, Any], path: Path, skipped: int) -> Iterator[tuple[str, Cells]]:
    reader = csv.reader(lines, strict=True, **dialect)
    while True:
        where = f"{path}, line {skipped + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise InputError(f"{where}: {error}. Put the cell in quotes, and double each quote in it.") from None
        if cells is None:
            return
        yield where, cells


def _no_wider_than(header: Header, records: Iterable[tuple[str, Cells]], delimiter: str) -> Iterator[tuple[str, Cells]]:
    width = len(header.cells)
    for where, cells in records:
        if not all(map(is_blank, cells[width:])):
            raise InputError(
                f"{where}: has {len(cells)} cells, but the header has {width}. "
                f"Put quotes around a text that holds {delimiter!r}."
            )
        yield where, cells


def write_delimited(file: IO[bytes], rows: Iterable[Cells], delimiter: str) -> None:
    # Without the byte-order mark, Excel opens UTF-8 in the machine's legacy encoding.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    try:
        csv.writer(text, delimiter=delimiter).writerows(rows)
    finally:
        text.detach()
