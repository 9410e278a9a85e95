"""Records to a file in the format that its name asks for."""

from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import IO

from labelwright.errors import InputError, missing_extra
from labelwright.files import atomic_write, check_writable, json_line
from labelwright.tables.cells import Spelling
from labelwright.tables.columns import columns_of, is_run
from labelwright.tables.formats import SUFFIXES, Format
from labelwright.tables.grid import Cells
from labelwright.tables.names import Row
from labelwright.tables.sheet_limits import MAX_SHEET_ROWS

Records = Callable[[], Iterable[Row]]


def check_output(path: Path, rows: int) -> None:
    """Refuse an output that could not be written, before any work is paid for."""
    wanted = _format_for(path)
    if wanted == "parquet" and find_spec("pyarrow") is None:
        raise missing_extra("parquet", ImportError("No module named 'pyarrow'"))
    if wanted == "xlsx" and rows >= MAX_SHEET_ROWS:
        raise InputError(
            f"{path}: a sheet holds {MAX_SHEET_ROWS - 1:,} rows, and there are {rows:,}. Write .csv or .parquet."
        )
    check_writable(path)


def is_table(path: Path) -> bool:
    """Whether records written to this file are flattened into columns."""
    return SUFFIXES.get(path.suffix.lower()) in ("csv", "tsv", "xlsx", "parquet")


def write_rows(path: Path, records: Records) -> None:
    """Write atomically. `records` is called once for each pass over them, so none need be held in memory."""
    wanted = _format_for(path)
    with atomic_write(path) as file:
        if wanted == "jsonl":
            file.writelines(map(json_line, records()))
        elif wanted == "json":
            file.write(b"[")
            file.writelines((b",\n" if n else b"\n") + json_line(record)[:-1] for n, record in enumerate(records()))
            file.write(b"\n]\n")
        else:
            _write_table(file, records, wanted, path)


def _format_for(path: Path) -> Format:
    if not path.suffix:
        return "jsonl"
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"{path}: {path.suffix} files cannot be written. "
            "End the name in .jsonl, .json, .csv, .tsv, .xlsx or .parquet."
        )
    return SUFFIXES[path.suffix.lower()]


def _write_table(file: IO[bytes], records: Records, wanted: Format, path: Path) -> None:
    columns, count = columns_of(records())
    check_output(path, count)
    if wanted == "parquet":
        from labelwright.tables.parquet import write_parquet

        write_parquet(file, columns, ([column.value_in(record) for column in columns] for record in records()))
        return

    names, typed = [column.name for column in columns], wanted == "xlsx"
    header = [Spelling(typed).write(name) for name in names]
    in_run = is_run(names)
    spelled = [(column, Spelling.of(column.name, in_run, typed)) for column in columns]

    def rows() -> Iterator[Cells]:
        return ([spelling.write(column.value_in(record)) for column, spelling in spelled] for record in records())

    if typed:
        from labelwright.tables.worksheet import write_worksheet

        write_worksheet(file, header, rows, path)
    else:
        from labelwright.tables.delimited import write_delimited

        write_delimited(file, chain([header], rows()), "\t" if wanted == "tsv" else ",")
