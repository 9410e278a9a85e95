"""The fields that the command line names, in a row of a table or of `labeler run`'s output."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from labelwright.errors import InputError
from labelwright.labels.lines import leaves
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import RUN_KEYS, is_line
from labelwright.tables.names import folded
from labelwright.tables.objects import is_missing
from trainer.data.examples import Records

_MISSING = object()


class RowIds:
    """A row's own id, or else its number, or `row-2` if 2 is another's own. `records` are read only if one has none."""

    def __init__(self, records: Records) -> None:
        self._records = records

    def of(self, record: Row, position: int) -> dict[str, Any]:
        if is_missing(name := record.get("id")) or name == "":
            name = position + 1
            while str(name) in self._taken:
                name = f"row-{name}"
        return {"id": name}

    @cached_property
    def _taken(self) -> set[str]:
        return {str(row["id"]).strip().removesuffix(".0") for _, row in self._records if "id" in row}


def find_field(record: Row, name: str, side: str = "input", default: Any = None) -> Any:
    """A field by its name or its dotted path.

    In the output of `labeler run`, a column that the user added comes first. Then `input.` and `output.` are optional.
    """
    if is_line(record):
        is_rooted = name.startswith(("input.", "output."))
        own = _generated_scopes(record, side) if "generated" in record else [record.get(side)]
        scopes = [_added_to(record), *([record, *own] if is_rooted else [*own, record])]
        found = (_lookup(scope, name) for scope in scopes)
    elif name in record:
        return record[name]
    else:
        found = (_lookup(record, each) for each in (name, name.removeprefix("input."), name.removeprefix("output.")))
    return next((value for value in found if value is not _MISSING), default)


def _generated_scopes(record: Row, side: str) -> list[Any]:
    """A row that the model wrote has its text in `output`, and the label that was asked for in `input`."""
    quota = _lookup(record, "generated.quota") if side == "output" else None
    return [quota, generated_text(record), record["input"]]


def generated_text(record: Row) -> Any:
    return {"text": output} if isinstance(output := record.get("output"), str) else output


def has_field(record: Row, name: str, side: str) -> bool:
    return find_field(record, name, side, _MISSING) is not _MISSING


def field_value(record: Row, name: str, where: str, side: str = "input") -> Any:
    if (value := find_field(record, name, side, _MISSING)) is not _MISSING:
        return value
    known = [name for name, _ in leaves(_added_to(record) if is_line(record) else record)]
    if is_line(record):
        known += [name for name, _ in leaves({key: record.get(key) for key in (side, "input", "output")})]
    raise InputError(f"{where}: has no field '{name}', only {', '.join(known[:20])}. Check the name, or fix the row.")


def _added_to(record: Row) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in RUN_KEYS}


def is_added(record: Row, name: str) -> bool:
    return is_line(record) and _lookup(_added_to(record), name) is not _MISSING


def _lookup(scope: Any, name: str) -> Any:
    paths = [name], name.split("."), name.split(".", 1)
    return next((value for path in paths if (value := _follow(scope, path)) is not _MISSING), _MISSING)


def _follow(value: Any, path: Iterable[str]) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return _MISSING
        loose = (item for name, item in value.items() if folded(name) == folded(key))
        value = value[key] if key in value else next(loose, _MISSING)
    return value


def field_text(record: Row, name: str, where: str) -> str:
    value = field_value(record, name, where)
    if isinstance(value, dict | list):
        raise InputError(f"{where}: '{name}' holds a list or an object. Name a field that holds text.")
    return value if type(value) is str else "" if is_missing(value) else str(value)
