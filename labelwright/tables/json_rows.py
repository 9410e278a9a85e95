"""JSON Lines and JSON: an array of rows, or an object that wraps one."""

from collections.abc import Callable, Collection, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import IO

from labelwright.errors import InputError
from labelwright.files import as_record, json_line, read_records
from labelwright.files.records import read_outline, read_records_under
from labelwright.schemas.common import Row, Rows
from labelwright.tables.names import count_matches, respelled
from labelwright.terminal import announce

# Past this size, an array inside an object is streamed, which takes a second pass.
_MOST_HELD_BYTES = 2**22


def read(path: Path, fields: Collection[str], encoding: str | None, is_output: bool) -> Rows:
    return respelled(_records(path, fields, encoding, is_lines=path.suffix.lower() != ".json"), fields)


def write(file: IO[bytes], records: Callable[[], Iterable[Row]], path: Path) -> None:
    if path.suffix.lower() != ".json":
        file.writelines(map(json_line, records()))
        return
    file.write(b"[")
    file.writelines((b",\n" if n else b"\n") + json_line(record)[:-1] for n, record in enumerate(records()))
    file.write(b"\n]\n")


def _records(path: Path, fields: Collection[str], encoding: str | None, is_lines: bool) -> Rows:
    """A file's only object may be a row, or hold the rows."""
    is_large = path.stat().st_size > _MOST_HELD_BYTES
    if is_large and (key := _wrapped_key(read_outline(path, encoding) or {}, fields, path, is_lines)) is not None:
        return read_records_under(key, path, encoding)
    records = read_records(path, encoding)
    if len(first := list(islice(records, 2))) != 1:
        return chain(first, records)
    only = first[0][1]
    if index := _pandas_index(only):
        return ((f"{path}, index {n}", {name: column[n] for name, column in only.items()}) for n in index)
    if (rows := _pandas_rows(only)) is not None:
        return ((f"{path}, row {n}", row) for n, row in enumerate(rows, start=1))
    if (key := _wrapped_key(only, fields, path, is_lines)) is None:
        return iter(first)
    placed = ((f"{path}, '{key}' item {n}", item) for n, item in enumerate(only[key], start=1))
    return ((where, as_record(item, where)) for where, item in placed)


def _pandas_rows(only: Row) -> list[Row] | None:
    """Of `to_json` with the orient `index` or `split`."""
    if only and all(key.isdigit() and isinstance(row, dict) for key, row in only.items()):
        return list(only.values())
    names, rows = only.get("columns"), only.get("data")
    if only.keys() - {"index"} != {"columns", "data"} or not (isinstance(names, list) and isinstance(rows, list)):
        return None
    if len(set(map(str, names))) < len(names) or any(type(row) is not list or len(row) != len(names) for row in rows):
        return None
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]


def _pandas_index(only: Row) -> list[str]:
    """`to_json` by default writes each column as an object keyed by row number."""
    first = next(iter(only.values()), None)
    if not isinstance(first, dict) or not all(map(str.isdigit, first)):
        return []
    is_table = all(isinstance(column, dict) and column.keys() == first.keys() for column in only.values())
    return list(first) if is_table else []


def _wrapped_key(only: Row, fields: Collection[str], path: Path, is_lines: bool) -> str | None:
    own = count_matches(only, fields)
    lists = {
        key: count_matches(value[0], fields)
        for key, value in only.items()
        if isinstance(value, list) and value and isinstance(value[0], dict) and not count_matches([key], fields)
    }
    most = max(lists.values(), default=0)
    if not lists or (most <= own and (own or is_lines)):
        return None
    best = [key for key, matches in lists.items() if matches == most]
    if len(best) > 1:
        raise InputError(f"{path}: '{best[0]}' and '{best[1]}' could each hold the rows. Save one as its own file.")
    announce(f"{path}: reading the rows under '{best[0]}'.")
    return best[0]
