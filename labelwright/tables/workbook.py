"""Reading XLSX: the sheet that holds the rows, and each cell as the value that it shows."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from labelwright.console import announce
from labelwright.errors import InputError
from labelwright.tables.grid import HEADER_SEARCH_ROWS, Cells, Header, find_header, rows_under
from labelwright.tables.names import Row
from labelwright.tables.sheet_limits import MAX_SHEET_ROWS
from labelwright.text import MAX_ROW_CHARACTERS, row_too_long

MAX_SHEET_BYTES = 2 * 2**30
MAX_PART_BYTES = 256 * 2**20
MAX_PACKING = 200

# How the format spells a character that XML cannot hold. openpyxl leaves it spelled out.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)
_PADDED = re.compile(r"0[0 -]*0")


def read_workbook(path: Path, fields: Collection[str]) -> Iterator[tuple[str, Row]]:
    with _faults_named(path), ExitStack() as stack:
        _check_archive(path)
        book = _open(path, stack, data_only=True)
        if (chosen := _choose_sheet(book, fields, path)) is None:
            return
        sheet, header, above = chosen
        place = f"{path}, sheet '{sheet.title}', row"
        body = islice(_checked_rows(sheet, path, place, stack, header.position), header.position + 1, None)
        yield from rows_under(header, f"{place} {header.position + 1}", above, body, fields)


@contextmanager
def _faults_named(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip, XML and number parsers raise.
        raise InputError(f"{path} is not a sound XLSX workbook ({error}). Save it again as .xlsx or CSV.") from None


def _check_archive(path: Path) -> None:
    """zipfile never unpacks more than a part's stated size, so the sizes can be trusted."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    if not any(part.filename.startswith("xl/") and part.filename.endswith(".xml") for part in parts):
        raise InputError(f"{path} is a zip archive, but not an XLSX workbook. Unpack it, or save it as .xlsx or CSV.")
    unpacked = sum(part.file_size for part in parts)
    held = sum(part.file_size for part in parts if not part.filename.startswith(("xl/worksheets/", "xl/media/")))
    if held > MAX_PART_BYTES or unpacked > min(MAX_SHEET_BYTES, max(2**24, MAX_PACKING * path.stat().st_size)):
        raise InputError(f"{path} would unpack to {unpacked >> 20:,} MiB, which is too much. Save its rows as CSV.")


def _open(path: Path, stack: ExitStack, data_only: bool) -> Any:
    # Given a path, openpyxl would refuse it by its suffix.
    file = stack.enter_context(path.open("rb"))
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
    stack.callback(book.close)
    return book


def _cells_of(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and openpyxl would stop there.
    rows = sheet.iter_rows()
    for _ in range(MAX_SHEET_ROWS + 1):
        with warnings.catch_warnings(action="ignore"):  # They concern what would be lost on saving.
            cells = next(rows, None)
        if cells is None:
            return
        yield cells
    raise ValueError(f"a sheet has more than {MAX_SHEET_ROWS:,} rows")


def _choose_sheet(book: Any, fields: Collection[str], path: Path) -> tuple[Any, Header, list[Cells]] | None:
    found = []
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            top = [list(map(_value, cells)) for cells in islice(_cells_of(sheet), HEADER_SEARCH_ROWS)]
            if header := find_header(top, fields):
                found.append((sheet, header, top[: header.position]))
    if not found:
        return None
    most = max(header.matches for _, header, _ in found)
    best = [entry for entry in found if entry[1].matches == most]
    if len(best) > 1:
        titles = ", ".join(f"'{sheet.title}'" for sheet, _, _ in best)
        raise InputError(f"{path}: the sheets {titles} could each hold the rows. Hide or delete all but one.")
    if len(found) > 1:
        announce(f"{path}: reading the sheet '{best[0][0].title}', whose header fits best.")
    return best[0]


def _checked_rows(sheet: Any, path: Path, place: str, stack: ExitStack, header: int) -> Iterator[tuple[str, Cells]]:
    formulas = None
    for position, cells in enumerate(_cells_of(sheet)):
        where = f"{place} {position + 1}"
        # A formula that was never computed looks like an empty cell, until the sheet is read for its formulas.
        empty = [n for n, cell in enumerate(cells) if cell is not EMPTY_CELL and cell.value is None]
        if position > header and (empty := [n for n in empty if cells[n].data_type == "n"]):
            formulas = formulas or enumerate(_cells_of(_open(path, stack, data_only=False)[sheet.title]))
            twins = next(row for n, row in formulas if n == position)
            if lost := next((twins[n] for n in empty if twins[n].data_type == "f"), None):
                raise InputError(
                    f"{where}: {lost.coordinate} holds a formula with no saved result. Open the workbook in a "
                    "spreadsheet program and save it, or store the cell as text."
                )
        values = list(map(_value, cells))
        if sum(len(value) for value in values if isinstance(value, str)) > MAX_ROW_CHARACTERS:
            raise row_too_long(where)
        yield where, values


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if value is None or isinstance(value, bool):
        return "" if value is None else value
    if isinstance(value, int | float):
        if value != int(value) or abs(value) >= 2**63:
            return value
        return _padded(int(value), cell.number_format)
    if isinstance(value, datetime.datetime):
        shows_time = value.time() != datetime.time() or "h" in cell.number_format.lower()
        return value.isoformat(" ") if shows_time else value.date().isoformat()
    return str(value)


def _padded(number: int, number_format: str) -> int | str:
    """A code that is stored as a number and shown with its zeros, such as 007 or 010-1234-5678, is that text."""
    pattern = re.sub(r'[\\"]', "", number_format)
    if number < 0 or not _PADDED.fullmatch(pattern):
        return number
    digits = list(str(number).zfill(pattern.count("0")))
    shown = [digits.pop() if mark == "0" else mark for mark in reversed(pattern)]
    return "".join([*digits, *reversed(shown)])
