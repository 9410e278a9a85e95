"""Finds its way around a JSON Schema, and the slips that leave one valid but wrong."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from labelwright.schemas.common import Schema as Schema

_MOST_HOPS = 8
_KEYWORDS = (
    *("type", "enum", "const", "properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
    *("minProperties", "maxProperties", "unevaluatedProperties", "dependentRequired", "dependentSchemas"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "minItems", "maxItems", "uniqueItems"),
    *("contains", "minContains", "maxContains", "minLength", "maxLength", "pattern", "format", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "anyOf", "oneOf", "allOf", "not", "if", "then"),
    *("else", "title", "description", "default", "example", "examples", "definitions", "dependencies"),
    *("$defs", "$ref", "$id", "$schema", "$comment", "id", "quotes"),
)
_TYPES_OF: dict[type, set[str]] = {
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"integer", "number"},
    type(None): {"null"},
    list: {"array"},
    dict: {"object"},
}


def resolved(part: Any, root: Schema) -> Schema:
    """The part that a reference or an "X or null" stands for. Empty where anything may come."""
    for _ in range(_MOST_HOPS):
        if not isinstance(part, dict):
            break
        choices = [choice for choice in choices_of(part) if choice != {"type": "null"}]
        if str(part.get("$ref")).startswith("#"):
            part = _referred(part, root)
        elif len(choices) == 1 and "properties" not in part:
            part = choices[0]
        else:
            return dict(part)
    return {}


def _referred(part: Schema, root: Schema) -> Any:
    found: Any = root
    for key in part["$ref"].split("/")[1:]:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def alternatives(part: Any, root: Schema) -> list[Schema]:
    """The part, and every part that it refers to or lists as a choice."""
    found: dict[int, Schema] = {}
    waiting = [part]
    for each in waiting:
        if isinstance(each, dict) and id(each) not in found:
            found[id(each)] = each
            waiting += [*choices_of(each), _referred(each, root) if str(each.get("$ref")).startswith("#") else None]
    return list(found.values())


def choices_of(part: Schema) -> list[Any]:
    return list(part.get("anyOf") or part.get("oneOf") or part.get("allOf") or ())


def types_of(part: Schema) -> set[str]:
    named = part.get("type", ())
    return {named} if isinstance(named, str) else set(named)


def slips(part: Any, path: str = "schema") -> Iterator[str]:
    """Validators pass over a keyword that they do not know, so a misspelt one would let every reply through."""
    if not isinstance(part, dict):
        return
    for keyword in part:
        if keyword not in _KEYWORDS and (close := get_close_matches(keyword, _KEYWORDS, n=1, cutoff=0.8)):
            yield f"{path} has the unknown keyword '{keyword}' (did you mean '{close[0]}'?)"
    properties, required = part.get("properties"), part.get("required")
    if properties and isinstance(required, list) and not (choices_of(part) or _allows_other_fields(part)):
        yield from (
            f"{path} requires '{name}', which is not among its properties"
            for name in required
            if name not in properties
        )
    if part.get("enum") == []:
        yield f"{path} has an empty enum, which no reply can meet"
    for value in part.get("enum", ()) if "type" in part else ():
        if value is not None and not _TYPES_OF[type(value)] & types_of(part):
            yield f"{path} has {value!r} in its enum, which is not of its type (quotes make a value text)"
    for group in ("properties", "$defs", "definitions"):
        for name, child in part[group].items() if isinstance(part.get(group), dict) else ():
            yield from slips(child, f"{path}.{name}")
    for child in [part.get("items"), *choices_of(part)]:
        yield from slips(child, path)


def _allows_other_fields(part: Schema) -> bool:
    return bool(part.get("additionalProperties") or part.get("patternProperties") or "$ref" in part)


def field_names(schema: Schema) -> list[str]:
    return list(resolved(schema, schema).get("properties", ()))
