"""Rows from a file in any format. A format's library is imported only when a file needs it."""

from collections.abc import Collection, Iterator
from pathlib import Path

from labelwright.tables.formats import Format, format_of
from labelwright.tables.names import Row
from labelwright.tables.objects import read_objects


def read_rows(path: Path, fields: Collection[str] = (), encoding: str | None = None) -> Iterator[tuple[str, Row]]:
    """Each row, with where it stands.

    `fields` are the names that the caller will read, and may be absent. They find the header under a title, and a name
    that differs from one of them, or from `id`, only in case, spaces, hyphens or underscores gets their spelling.
    """
    return _read(path, format_of(path, encoding), fields, encoding)


def read_output(path: Path, fields: Collection[str] = (), encoding: str | None = None) -> Iterator[tuple[str, Row]]:
    """The records that `write_rows` wrote, nested again. A table that is not a run's output comes as its rows."""
    found = format_of(path, encoding)
    rows = _read(path, found, (*fields, "id", "status"), encoding)
    if found in ("json", "jsonl"):
        return rows

    from labelwright.tables.flat import unflattened

    return unflattened(rows, found)


def _read(path: Path, found: Format, fields: Collection[str], encoding: str | None) -> Iterator[tuple[str, Row]]:
    if found == "xlsx":
        from labelwright.tables.workbook import read_workbook

        return read_workbook(path, fields)
    if found == "parquet":
        from labelwright.tables.parquet import read_parquet

        return read_parquet(path, fields)
    if found in ("csv", "tsv"):
        from labelwright.tables.delimited import read_delimited

        return read_delimited(path, fields, encoding, "\t" if found == "tsv" else ",")
    return read_objects(path, fields, encoding, is_lines=found == "jsonl")
