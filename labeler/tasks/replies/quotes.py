"""Holds a reply's quotes to the row. The model is never told of `quotes`, nor asked for offsets: it cannot count."""

import json
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from labeler.engine.questions import Check, Invalid
from labeler.tasks.replies.schema_parts import alternatives, types_of
from labeler.tasks.replies.spans import OFFSETS, QUOTES, as_object, parts_of, places_of, span_fields, values_at
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError
from labelwright.schemas.common import Row, Schema

_HOLD_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLD_VALUES = ("enum", "const", "default", "example", "examples")
_OFFSET = {"type": "integer", "readOnly": True}
_MOST_NAMED = 4


def has_quotes(schema: Schema) -> bool:
    return any(QUOTES in part for part in _all_parts(schema))


def as_sent(schema: Schema) -> Schema:
    sent = deepcopy(schema)
    for holder in list(_holders(sent)):
        holder["properties"] = {name: part for name, part in holder["properties"].items() if name not in OFFSETS}
        if "required" in holder:
            holder["required"] = [name for name in holder["required"] if name not in OFFSETS]
    for part in list(_all_parts(sent)):
        part.pop(QUOTES, None)
    return sent


def as_kept(schema: Schema) -> Schema:
    """The offsets are `readOnly`: they follow from the quote, and are no label."""
    kept = deepcopy(schema)
    for holder in list(_holders(kept)):
        own = holder["properties"]
        holder["properties"] = own | {name: own.get(name, _OFFSET) | {"readOnly": True} for name in OFFSETS}
    return kept


def require_sound(schema: Schema, where: str, *, is_class: bool) -> None:
    """Refuses a `quotes` that would go unchecked, or whose offsets would have no place."""
    reached: dict[int, list[tuple[str, ...]]] = defaultdict(list)
    for path, part, _ in parts_of(schema):
        reached[id(part)].append(path)
    for part in (each for each in _all_parts(schema) if QUOTES in each):
        if not (isinstance(part[QUOTES], str) and part[QUOTES]):
            raise InputError(f"{where}: `quotes` names the column that is quoted, as in `quotes: text`.")
        is_text = any("string" in types_of(each) for each in alternatives(part, schema))
        if not (is_text and id(part) in reached):
            raise InputError(f"{where}: `quotes` must stand beside `type: string`, under `properties` or `items`.")
    for holder in _holders(schema):
        paths, properties = reached[id(holder)], holder["properties"]
        if any(a != b and b[: len(a)] == a for a in paths for b in paths):
            raise InputError(
                f"{where}: an object with `quotes` cannot hold others of its kind. List them side by side."
            )
        if len(names := _quoting(holder, schema)) > 1:
            raise InputError(
                f"{where}: {' and '.join(names)} both quote, but an object has one `start` and `end`. Put each in an "
                "object of its own."
            )
        for name in OFFSETS:
            types = {each for part in alternatives(properties.get(name), schema) for each in types_of(part)}
            if name in properties and "integer" not in types:
                raise InputError(f"{where}: `{name}` beside a quote is for its offset. Give that field another name.")
            if is_class and (name not in properties or name in holder.get("required", ())):
                raise InputError(
                    f"{where}: {holder.get('title', 'the class')} quotes a column, so give it "
                    "`start: int | None = None` and `end: int | None = None`. They are filled in for you."
                )


def _all_parts(part: Any) -> Iterator[Schema]:
    """A field may itself be called `quotes`."""
    if isinstance(part, list):
        for item in part:
            yield from _all_parts(item)
    elif isinstance(part, dict):
        yield part
        for keyword, value in part.items():
            if keyword not in _HOLD_VALUES:
                is_named = keyword in _HOLD_BY_NAME and isinstance(value, dict)
                yield from _all_parts(list(value.values()) if is_named else value)


def _holders(root: Schema) -> Iterator[Schema]:
    return (part for part in _all_parts(root) if _quoting(part, root))


def _quoting(part: Schema, root: Schema) -> list[str]:
    properties = part.get("properties", {}).items()
    return [name for name, child in properties if any(QUOTES in each for each in alternatives(child, root))]


class Quoting:
    def __init__(self, kept: Schema) -> None:
        self._fields = span_fields(kept)
        held = {(*field.path, field.quote) for field in self._fields}
        # Texts in a list have no object to take their offsets, so they are only checked.
        self._bare = {path: part[QUOTES] for path, part, _ in parts_of(kept) if QUOTES in part and path not in held}
        self.columns = list(dict.fromkeys([*(field.column for field in self._fields), *self._bare.values()]))

    def check_for(self, row: Row, check: Check) -> Check:
        for column in self.columns:
            if column not in row:
                raise RowError(f"the schema quotes '{column}', which the row lacks")
            if not isinstance(row[column], str | None):
                raise RowError(f"the schema quotes '{column}', which is not text")
        return lambda reply: self._located(check(reply), row)

    def _located(self, answer: Any, row: Row) -> Any:
        missing: list[tuple[str, str]] = []
        self._forget_offsets(answer)
        for field in self._fields:
            text, holders = row[field.column] or "", field.holders(answer)
            for holder, place in zip(holders, places_of([each[field.quote] for each in holders], text), strict=True):
                if place:
                    holder |= {field.quote: text[place[0] : place[1]], **dict(zip(OFFSETS, place, strict=True))}
                elif field.is_list or holder[field.quote].strip():
                    missing.append((holder[field.quote], field.column))
        for path, column in self._bare.items():
            quotes = [each for each in values_at(answer, path) if isinstance(each, str)]
            places = places_of(quotes, row[column] or "")
            missing += [(quote, column) for quote, place in zip(quotes, places, strict=True) if not place]
        if missing:
            named = list(dict.fromkeys(missing))[:_MOST_NAMED]
            problems = (f"{json.dumps(quote[:80], ensure_ascii=False)} is not in the {name}" for quote, name in named)
            raise Invalid(f"{'; '.join(problems)}. Copy each quote exactly as it stands there, or leave it out")
        for field in self._fields:
            if field.is_list:
                _drop_repeats(answer, field.path)
        return answer

    def without_offsets(self, answer: Any) -> Any:
        """An example may come from an earlier output."""
        self._forget_offsets(answer := deepcopy(answer))
        return answer

    def _forget_offsets(self, answer: Any) -> None:
        for holder in (each for field in self._fields for each in values_at(answer, field.path)):
            for name in as_object(holder).keys() & OFFSETS:
                if isinstance(holder, dict):
                    del holder[name]
                else:
                    vars(holder)[name] = None


def _drop_repeats(answer: Any, path: tuple[str, ...]) -> None:
    """A mention that is listed more often than it occurs."""
    lists = (as_object(each).get(path[-1]) for each in values_at(answer, path[:-1])) if path else [answer]
    for items in lists:
        if isinstance(items, list):
            keys = (repr(item) if as_object(item).get("end") else number for number, item in enumerate(items))
            items[:] = dict(zip(keys, items, strict=True)).values()
