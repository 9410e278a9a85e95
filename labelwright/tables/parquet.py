"""Parquet, to and from JSON values."""

import base64
import datetime
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from labelwright.errors import InputError, missing_extra
from labelwright.files import MAX_NESTING, parse_json
from labelwright.files.text import MAX_ROW_CHARACTERS, row_too_long
from labelwright.schemas.common import Row, Rows
from labelwright.tables.cells import to_json
from labelwright.tables.columns import columns_of
from labelwright.tables.grid import Cells
from labelwright.tables.names import respellings

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    raise missing_extra("parquet", error) from None

MAX_GROUP_BYTES = 4 * 2**30

_BATCH_ROWS = 256
_GROUP_ROWS = 10_000
_GROUP_CHARACTERS = 4 * 2**20
# A column gets the first type that holds all its kinds of value, or else JSON.
_TYPES = [
    ({"text"}, pa.string()),
    ({"flag"}, pa.bool_()),
    ({"integer", "long integer"}, pa.int64()),
    ({"integer", "float"}, pa.float64()),
    ({"texts"}, pa.list_(pa.string())),
]


def read(path: Path, fields: Collection[str], encoding: str | None, is_output: bool) -> Rows:
    try:
        with path.open("rb") as source, pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False) as file:
            names = file.schema_arrow.names
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"{path}: two columns are called '{twice[0]}'. Rename one.")
            changes = respellings(names, fields, str(path))
            names = [changes.get(name, name) for name in names]
            number = 0
            for batch in _batches(file, path):
                is_large = batch.nbytes > MAX_ROW_CHARACTERS
                for values in zip(*map(_values, batch.columns), strict=True):
                    number += 1
                    where = f"{path}, row {number}"
                    if is_large and len(to_json(values)) > MAX_ROW_CHARACTERS:
                        raise row_too_long(where)
                    yield where, dict(zip(names, values, strict=True))
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({str(error).strip()}). Export it again.") from None


def _batches(file: Any, path: Path) -> Iterator[Any]:
    for group in range(file.num_row_groups):
        size = file.metadata.row_group(group).total_byte_size
        if size > MAX_GROUP_BYTES:
            raise InputError(f"{path} has a row group of {size >> 20:,} MiB. Export it with smaller row groups.")
        # Every row may repeat one value that fills the group, so a large group is read in small batches.
        rows = max(1, min(_BATCH_ROWS, 2**29 // max(size, 1)))
        for batch in file.iter_batches(rows, [group], use_threads=False):
            yield from (batch.slice(n, 1) for n in range(len(batch))) if batch.nbytes > MAX_ROW_CHARACTERS else [batch]


def _values(column: Any) -> list[Any]:
    if isinstance(column.type, pa.JsonType):
        return [text and parse_json(text) for text in column.to_pylist()]
    if pa.types.is_float32(column.type):  # Widened directly, 0.1 would read 0.10000000149011612.
        column = column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_string(column.type):
        return list(column.to_pylist())
    return [
        _plain(value) for value in column.cast(_readable(column.type), safe=False).to_pylist(maps_as_pydicts="strict")
    ]


def _readable(kind: Any, depth: int = 0) -> Any:
    """The type in which Python gets the values as they were meant."""
    if depth > MAX_NESTING:
        raise ValueError(f"nested more than {MAX_NESTING} levels deep")
    if getattr(kind, "unit", None) == "ns":  # Python's times end at microseconds.
        if pa.types.is_timestamp(kind):
            return pa.timestamp("us", kind.tz)
        return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_readable(field.type, depth + 1)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_readable(kind.value_type, depth + 1))
    return kind


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, bytes):
        try:
            return value.decode()  # Older writers store text without saying that it is.
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ")
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def write(file: IO[bytes], records: Callable[[], Iterable[Row]], path: Path) -> None:
    columns, _ = columns_of(records())
    rows = ([column.value_in(record) for column in columns] for record in records())
    types = [next((kind for kinds, kind in _TYPES if column.kinds <= kinds), pa.json_()) for column in columns]
    schema = pa.schema(zip((column.name for column in columns), types, strict=True))
    with pq.ParquetWriter(file, schema) as writer:
        for group in groups(rows):
            arrays = list(map(_array, zip(*group, strict=True), types))
            writer.write_batch(pa.record_batch(arrays, schema=schema))


def groups(rows: Iterable[Cells]) -> Iterator[list[Cells]]:
    group, size = [], 0
    for cells in rows:
        group.append(cells)
        size += sum(len(str(cell)) for cell in cells)
        if len(group) == _GROUP_ROWS or size > _GROUP_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group


def _array(values: Iterable[Any], kind: Any) -> Any:
    if isinstance(kind, pa.JsonType):
        values = [None if value is None else to_json(value) for value in values]
    return pa.array(values, kind)
