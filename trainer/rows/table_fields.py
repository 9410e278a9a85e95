"""The fields that the command line names, in a row of a table or of `labeler run`'s output."""

from collections.abc import Iterable
from typing import Any

from labelwright.errors import InputError
from labelwright.tables.names import folded
from trainer.manifest import Fields
from trainer.rows.examples import Passage

_MISSING = object()


def input_fields(fields: Fields) -> list[str]:
    return [name for name in (fields.text, fields.context, fields.group) if name]


def passage_of(record: dict[str, Any], fields: Fields, where: str) -> Passage:
    context = (("seeker", field_text(record, fields.context, where)),) if fields.context else ()
    return Passage(field_text(record, fields.text, where), context)


def row_ids(record: dict[str, Any], position: int) -> dict[str, Any]:
    return {"id": record.get("id", position + 1)}


def is_run_output(record: dict[str, Any]) -> bool:
    return "status" in record and isinstance(record.get("input"), dict)


def field_value(record: dict[str, Any], name: str, where: str, side: str = "input") -> Any:
    """A field by its name or its dotted path. In the output of `labeler run`, `input.` and `output.` are optional."""
    scopes = [record.get(side), record] if is_run_output(record) else [record]
    for scope in scopes:
        for path in ([name], name.split("."), name.removeprefix("input.").split(".")):
            if (value := _follow(scope, path)) is not _MISSING:
                return value
    known = [key for scope in scopes if isinstance(scope, dict) for key in scope]
    raise InputError(f"{where}: has no field '{name}', only {', '.join(known[:20])}. Check the name, or fix the row.")


def _follow(value: Any, path: Iterable[str]) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return _MISSING
        loose = (item for name, item in value.items() if folded(name) == folded(key))
        value = value[key] if key in value else next(loose, _MISSING)
    return value


def field_text(record: dict[str, Any], name: str, where: str) -> str:
    value = field_value(record, name, where)
    if isinstance(value, dict | list):
        raise InputError(f"{where}: '{name}' holds a list or an object. Name a field that holds text.")
    return "" if value is None else str(value)
