"""What a task's schema says of each field of its output: its kind and its values. No label is read here."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from math import ceil, floor
from typing import Any

from labeler.quality.fields import Field, Keys, Kind
from labeler.quality.spans import Quoting
from labeler.tasks.replies.schema_parts import Schema, alternatives, choices_of, resolved, types_of
from labeler.tasks.replies.spans import OFFSETS, span_fields
from labelwright.labels.adapter import Adapter
from labelwright.outputs.provenance import Provenance
from labelwright.tables.names import folded

MOST_FIELDS = 100
WIDEST_SCALE = 10

_Bounds = dict[str, Callable[[float], int]]

_DEEPEST = 8
# From each kind of bound, the first whole number inside it, or the first beyond it.
_STARTS: _Bounds = {"minimum": ceil, "exclusiveMinimum": lambda at: floor(at) + 1}
_STOPS: _Bounds = {"maximum": lambda at: floor(at) + 1, "exclusiveMaximum": ceil}


def recorded_schema(record: Provenance, adapter: Adapter) -> Schema | None:
    return record.output_schema and adapter.output_schema(record.output_schema)


def fields_of(schema: Schema | None) -> list[Field]:
    """In the schema's order. A field `is_open` where the schema does not say whether it holds labels, or which."""
    parts = list(islice(_parts(schema, schema, ()), MOST_FIELDS + 1)) if schema else []
    fields = [field_of(path, part, schema or {}, is_required) for path, part, is_required in parts]
    _note_quotes(fields, {path: part for path, part, _ in parts}, schema or {})
    fields = [field for field in fields if not is_offset(field.path, fields)]
    # Whoever lists one field's labels would have listed this one's, had it any.
    if any(field.kind in ("choice", "set") and field.options for field in fields):
        for field in fields:
            field.is_open &= field.kind not in ("text", "number")
    return fields


def is_offset(path: Keys, fields: Iterable[Field]) -> bool:
    """Whether it is the start or the end of a lone quote."""
    return bool(path) and path[-1] in OFFSETS and any(each.quotes and each.path[:-1] == path[:-1] for each in fields)


def field_of(path: Keys, part: Schema, root: Schema, is_required: bool = True) -> Field:
    spec, name = resolved(part, root), ".".join(path) or "output"
    kind, options, is_open = _kind(spec, root)
    nullable, title = _allows_null(part, root), str(part.get("title", ""))
    return Field(
        name=name,
        path=path,
        kind="choice" if kind == "flag" and nullable else kind,
        options=options,
        is_open=is_open,
        nullable=nullable,
        is_required=is_required,
        # Pydantic makes a title of every name.
        title=title if folded(title) != folded(name.split(".")[-1]) else "",
        description=str(part.get("description", "")),
        holds_lists="array" in types_of(spec),
    )


def _note_quotes(fields: list[Field], specs: dict[Keys, Schema], root: Schema) -> None:
    """A list of objects with one quote each holds spans. Quotes that lie deeper are edited and compared as JSON."""
    quoted = span_fields(root)
    for field in fields:
        if lone := next((each for each in quoted if (*each.path, each.quote) == field.path), None):
            field.quotes, field.is_open = lone.column, False
        keys = resolved(resolved(specs[field.path], root).get("items"), root).get("properties") or {}
        if len(own := [each for each in quoted if each.path == field.path and each.quote in keys]) == 1:
            [span] = own
            others = (key for key in keys if key not in (span.quote, span.type, *OFFSETS))
            field.quoting = Quoting(
                column=span.column,
                text_key=span.quote,
                type_key=span.type,
                types=list(span.types),
                others={key: "string" in types_of(resolved(keys[key], root)) for key in others},
            )


def _parts(part: Any, root: Schema, path: Keys, is_required: bool = True) -> Iterator[tuple[Keys, Schema, bool]]:
    spec = resolved(part, root)
    if not spec.get("properties") or len(path) == _DEEPEST or (path and _allows_null(part, root)):
        yield path, part if isinstance(part, dict) else {}, is_required
    else:
        for name, inner in spec["properties"].items():
            yield from _parts(inner, root, (*path, name), is_required and name in spec.get("required", ()))


def _allows_null(part: Schema, root: Schema) -> bool:
    return any("null" in types_of(each) or None in each.get("enum", ()) for each in alternatives(part, root))


def _kind(spec: Schema, root: Schema) -> tuple[Kind, list[Any], bool]:
    """With its labels, and whether it is open."""
    types = types_of(spec) - {"null"}
    if types == {"array"}:
        items = resolved(spec.get("items"), root)
        if labels := _listed(items, root):
            return "set", labels, _allows_others(items, root)
        return "json", [], not types_of(items) & {"object", "array"}
    if labels := _listed(spec, root):
        is_flag = len(labels) == 2 and {type(label) for label in labels} in ({bool}, {int}) and {*labels} == {0, 1}
        return ("flag", sorted(labels), False) if is_flag else ("choice", labels, _allows_others(spec, root))
    if types and types <= {"number", "integer"}:
        return "number", [], types == {"integer"} and _range(spec) is None
    return ("text", [], True) if types == {"string"} else ("json", [], types != {"object"})


def _allows_others(spec: Schema, root: Schema) -> bool:
    """As "one of these, or any text" does."""
    return any(
        types_of(each) - {"null"} and not (choices_of(each) or each.keys() & {"enum", "const", "$ref"})
        for each in alternatives(spec, root)[1:]
    )


def _listed(spec: Schema, root: Schema) -> list[Any]:
    """Every value that it allows, null aside, if they are plain and can be listed."""
    types = types_of(spec) - {"null"}
    values = [
        value
        for each in alternatives(spec, root)
        for value in each.get("enum", [each["const"]] if "const" in each else ())
        if value is not None
    ]
    if not values and types == {"boolean"}:
        return [False, True]
    if not values and types == {"integer"} and (scale := _range(spec)) and scale.stop - scale.start <= WIDEST_SCALE + 1:
        return list(scale)
    return [] if any(isinstance(value, dict | list) for value in values) else values


def _range(spec: Schema) -> range | None:
    """The whole numbers between its bounds, if it has both."""
    starts, stops = (
        [whole(spec[name]) for name, whole in bounds.items() if type(spec.get(name)) in (int, float)]
        for bounds in (_STARTS, _STOPS)
    )
    return range(max(starts), min(stops)) if starts and stops else None
