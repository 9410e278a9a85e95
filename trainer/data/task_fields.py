"""What a task says of its rows: the values that each field of its output may hold, and the columns that it reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from labelwright.schemas.common import Schema
from labelwright.student import OutputField

# More steps than this make a measurement, and no scale.
MOST_LEVELS = 21

# A schema may refer to itself.
_DEEPEST = 8


@dataclass(frozen=True)
class Declared:
    """What is known of a field before its rows are read. `options` is empty where its values are not listed."""

    options: Sequence[Any] = ()
    type: str = ""
    is_list: bool = False
    is_ordered: bool = False
    nullable: bool = False
    is_optional: bool = False

    @classmethod
    def of(cls, field: OutputField) -> "Declared":
        options = list(field.values.values())
        return cls(
            options, is_list=not field.is_exclusive, is_ordered=field.kind == "ordered", nullable=None in options
        )


def declared_in(schema: Schema | None) -> dict[str, Declared]:
    """By each field's dotted name. An output that is no object is the one field `output`."""
    return {".".join(path) or "output": field for path, field in _fields(schema, schema, ())} if schema else {}


def _fields(part: Any, root: Schema, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Declared]]:
    branches = list(_branches(part, root))
    objects = [branch["properties"] for branch in branches if isinstance(branch.get("properties"), dict)]
    if not objects or len(path) == _DEEPEST:
        yield path, _declared(branches, root)
        return
    for name, inner in {name: inner for each in objects for name, inner in each.items()}.items():
        is_optional = any(name not in branch.get("required", ()) for branch in branches if "properties" in branch)
        for found, field in _fields(inner, root, (*path, name)):
            yield found, replace(field, is_optional=field.is_optional or is_optional)


def _branches(part: Any, root: Schema, depth: int = 0) -> Iterator[Schema]:
    """The part, and all that it refers to or combines."""
    if not isinstance(part, dict) or depth == _DEEPEST:
        return
    yield part
    inner = [each for key in ("anyOf", "oneOf", "allOf") for each in part.get(key, ())]
    if "$ref" in part:
        target: Any = root
        for key in str(part["$ref"]).split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        inner.append(target)
    for each in inner:
        yield from _branches(each, root, depth + 1)


def _declared(branches: list[Schema], root: Schema, *, in_list: bool = False) -> Declared:
    merged = {key: value for branch in branches for key, value in branch.items()}
    given = [branch.get("type", []) for branch in branches]
    types = [name for each in given for name in ([each] if isinstance(each, str) else each)]
    if "array" in types and not in_list:
        item = _declared(list(_branches(merged.get("items"), root)), root, in_list=True)
        return replace(item, is_list=True, is_ordered=False, nullable=False)
    options = [
        each for branch in branches for each in branch.get("enum", [branch["const"]] if "const" in branch else [])
    ]
    nullable, options = "null" in types or None in options, [each for each in options if each is not None]
    if "boolean" in types and not options:
        options = [False, True]
    low = merged.get("minimum", merged.get("exclusiveMinimum", -float("inf")) + 1)
    high = merged.get("maximum", merged.get("exclusiveMaximum", float("inf")) - 1)
    if "integer" in types and not options and high - low < MOST_LEVELS:
        options = list(range(int(low), int(high) + 1))
    is_ordered = len(options) > 2 and all(type(each) in (int, float) for each in options)
    return Declared(options, next((name for name in types if name != "null"), ""), False, is_ordered, nullable)
