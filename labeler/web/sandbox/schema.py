"""A caller's JSON Schema: one that refers to nothing, and that checks a reply in time linear in its length."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import orjson
from jsonschema_rs import RegexOptions

from labeler.engine.questions import Check, Invalid
from labeler.tasks.replies.schema import ReplySchema, from_json_schema
from labeler.tasks.replies.schema_parts import Schema
from labelwright.errors import InputError

_MOST_PARTS = 500
_MOST_LEVELS = 16
_MOST_BYTES = 2**16
_MOST_PATTERNS = 16
_LONGEST_PATTERN = 200
# The default engine backtracks. This one cannot, and takes at worst a pattern's compiled size times the text's length.
_PATTERNS = RegexOptions(size_limit=2**16, dfa_size_limit=2**18)
_MOST_MATCHED = 50_000
# Listing errors takes at worst the schema's length times the reply's.
_MOST_EXPLAINED = 20_000_000

_HOLD_ONE = ("items", "additionalProperties", "not")
_HOLD_MANY = ("anyOf", "oneOf", "allOf", "prefixItems")
_KEYWORDS = (
    *("type", "enum", "const", "properties", "required", "minProperties", "maxProperties", *_HOLD_ONE, *_HOLD_MANY),
    *("minItems", "maxItems", "uniqueItems", "minLength", "maxLength", "pattern", "format", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "title", "description", "default", "examples"),
    "quotes",
)


def bounded_schema(schema: Schema, where: str) -> ReplySchema:
    # Under the default draft, `format` only describes. An older one would have it compile a reply as a pattern.
    schema = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
    try:
        size = len(orjson.dumps(schema))
    except TypeError:
        raise InputError(f"{where}: `schema` holds a number beyond 64 bits. Use a smaller one.") from None
    parts = list(_parts(schema, "schema", where, 1))
    patterns = [str(part["pattern"]) for part in parts if "pattern" in part]
    if size > _MOST_BYTES or len(parts) > _MOST_PARTS:
        raise InputError(f"{where}: `schema` is over {_MOST_BYTES >> 10} KiB or {_MOST_PARTS} parts. Split the task.")
    if len(patterns) > _MOST_PATTERNS or any(len(pattern) > _LONGEST_PATTERN for pattern in patterns):
        raise InputError(f"{where}: `schema` may have {_MOST_PATTERNS} patterns of {_LONGEST_PATTERN} characters each.")
    try:
        loaded = from_json_schema(schema, where, _PATTERNS, _MOST_EXPLAINED // size)
    except InputError as error:
        advice = " A pattern can have no look-around, back-reference or long repeat (use maxLength)."
        raise InputError(f"{error}{advice if patterns and 'regex' in str(error) else ''}") from None
    if not patterns:
        return loaded
    longest = _MOST_MATCHED // len(patterns)

    def check_if_short(check: Check, text: str) -> Any:
        if len(text) > longest:
            raise Invalid(f"the reply is over the {longest:,} characters that this schema's patterns can check")
        return check(text)

    return replace(loaded, check_for=lambda row: partial(check_if_short, loaded.check_for(row)))


def _parts(part: Any, path: str, where: str, level: int) -> Iterator[Schema]:
    if level > _MOST_LEVELS:
        raise InputError(f"{where}: {path} is nested over {_MOST_LEVELS} levels deep. Flatten it.")
    if not isinstance(part, dict):
        yield {}
        return
    yield part
    for keyword, value in part.items():
        if keyword not in _KEYWORDS:
            close = get_close_matches(keyword[:40], _KEYWORDS, n=1, cutoff=0.8)
            advice = f"Did you mean '{close[0]}'?" if close else f"It may use: {', '.join(_KEYWORDS)}."
            advice = "Write each part out where it is used." if keyword in ("$ref", "$defs") else advice
            raise InputError(f"{where}: {path} has '{keyword[:40]}', which an inline schema cannot use. {advice}")
        if keyword == "properties" and isinstance(value, dict):
            for name, child in value.items():
                yield from _parts(child, f"{path}.{name[:40]}", where, level + 1)
        elif keyword in (*_HOLD_ONE, *_HOLD_MANY):
            for child in value if isinstance(value, list) else [value]:
                yield from _parts(child, path, where, level + 1)
