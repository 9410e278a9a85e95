"""Spans: which objects of an output quote a column of the row, and where in that column each quote stands.

A string property with `"quotes": "COLUMN"` makes the object that holds it a span. Its type is the enum beside it, and
its `start` and `end` count Unicode code points, with `end` left out.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import RootModel

from labeler.tasks.replies.schema_parts import alternatives
from labelwright.schemas.common import Row, Schema

QUOTES = "quotes"
OFFSETS = ("start", "end")

Place = tuple[int, int]

# What models retype when they copy a text.
_ALIKE = {
    mark: f"[{marks}]" for marks in ("'\u2018\u2019", '"\u201c\u201d', "\u2010\u2011\u2013\u2014-") for mark in marks
}


class Span(NamedTuple):
    start: int
    end: int
    type: Any
    text: str


@dataclass(frozen=True)
class SpanField:
    """`path` leads to an object, or a list of them. `quote` and `type` are keys of that object."""

    path: tuple[str, ...]
    column: str
    quote: str
    type: str | None = None
    types: tuple[Any, ...] = ()
    is_list: bool = False

    @property
    def name(self) -> str:
        return ".".join(self.path if self.is_list and self.path else (*self.path, self.quote))

    def holders(self, output: Any) -> list[Row]:
        """The objects that have a quote. A change to one changes the output."""
        objects = (as_object(each) for each in values_at(output, self.path))
        return [each for each in objects if isinstance(each.get(self.quote), str)]

    def text_in(self, row: Row) -> str | None:
        return text if isinstance(text := row.get(self.column), str) else None

    def spans(self, output: Any, text: str | None = None) -> list[Span]:
        """In the order of the text, each once.

        With `text`, they fit it: a quote whose offsets are missing or point elsewhere is looked for, and left out if it
        is not there. So it is with a gold or a reviewer's quote, and with the masked text of a masked run's output.
        """
        holders = self.holders(output)
        places = [_stated(each) for each in holders]
        quotes = [each[self.quote] for each in holders]
        if text is not None:
            fitting = [
                at if at and text[at[0] : at[1]] == quote else None for at, quote in zip(places, quotes, strict=True)
            ]
            places = places_of(quotes, text, fitting)
            quotes = [text[at[0] : at[1]] if at else "" for at in places]
        kinds = (each.get(self.type) if self.type else None for each in holders)
        found = (Span(*at, kind, quote) for at, kind, quote in zip(places, kinds, quotes, strict=True) if at)
        return sorted({repr(span): span for span in found}.values(), key=lambda span: span[:2])


def span_fields(schema: Schema | None) -> list[SpanField]:
    """Of a task's output schema, as its stamp has it."""
    fields: dict[SpanField, list[Any]] = {}
    for path, part, is_list in parts_of(schema or {}):
        properties = {name: alternatives(each, schema or {}) for name, each in part.get("properties", {}).items()}
        options = {name: listed for name, choices in properties.items() if (listed := _options(choices))}
        kind = next((name for name in ("type", "label", *options) if name in options), None)
        for name, choices in properties.items():
            if column := next((choice[QUOTES] for choice in choices if QUOTES in choice), None):
                fields.setdefault(SpanField(path, column, name, kind, (), is_list), []).extend(
                    options.get(kind or "", ())
                )
    return [
        SpanField(each.path, each.column, each.quote, each.type, tuple(dict.fromkeys(types)), each.is_list)
        for each, types in fields.items()
    ]


def parts_of(root: Schema) -> Iterator[tuple[tuple[str, ...], Schema, bool]]:
    """Each part with the keys that lead to its values, and whether those are in a list. A loop is gone round once."""
    waiting: list[tuple[tuple[str, ...], Any, bool, frozenset[int]]] = [((), root, False, frozenset())]
    for path, given, is_list, above in waiting if _may_quote(root) else ():
        for part in alternatives(given, root):
            yield path, part, is_list
            if id(part) not in above:
                inner = above | {id(part)}
                waiting += [((*path, name), each, is_list, inner) for name, each in part.get("properties", {}).items()]
                waiting += [(path, part["items"], True, inner)] if "items" in part else []


def _may_quote(part: Any) -> bool:
    """Spares other schemas the walk, which is long where their parts refer to each other."""
    if isinstance(part, dict):
        return isinstance(part.get(QUOTES), str) or any(map(_may_quote, part.values()))
    return isinstance(part, list) and any(map(_may_quote, part))


def _options(choices: list[Schema]) -> list[Any]:
    listed = (each for part in choices for each in part.get("enum", [part["const"]] if "const" in part else ()))
    return [each for each in listed if isinstance(each, str | int)]


def as_object(value: Any) -> Row:
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})


def values_at(value: Any, path: Sequence[str]) -> Iterator[Any]:
    """Through any lists on the way, in JSON or in a Pydantic class's instance."""
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from values_at(item, path)
    elif not isinstance(value, dict | str) and isinstance(value, RootModel):
        yield from values_at(value.root, path)
    elif not path:
        yield value
    elif path[0] in (fields := as_object(value)):
        yield from values_at(fields[path[0]], path[1:])


def _stated(holder: Row) -> Place | None:
    start, end = map(holder.get, OFFSETS)
    return (start, end) if type(start) is int and type(end) is int and 0 <= start < end else None


def places_of(quotes: Sequence[str], text: str, known: Sequence[Place | None] = ()) -> list[Place | None]:
    """Equal quotes get successive occurrences: whole words first, and then those that no longer quote has taken."""
    places = list(known) or [None] * len(quotes)
    taken = bytearray(len(text))
    mentions = defaultdict(list)
    for number, (quote, place) in enumerate(zip(quotes, places, strict=True)):
        if place:
            taken[place[0] : place[1]] = b"\1" * (place[1] - place[0])
        elif quote.strip():
            mentions[quote.strip()].append(number)
    for quote in sorted(mentions, key=len, reverse=True):
        ranked = sorted(_occurrences(quote, text), key=lambda at: (not _is_whole(text, *at), taken.find(1, *at) >= 0))
        if chosen := sorted(ranked[: len(mentions[quote])]):
            for turn, number in enumerate(mentions[quote]):
                start, end = places[number] = chosen[turn % len(chosen)]
                taken[start:end] = b"\1" * (end - start)
    return places


def _occurrences(quote: str, text: str) -> list[Place]:
    """As it is written or, failing that, with other spaces and marks, or in another case if it is a whole word."""
    found, end = [], 0
    while (start := text.find(quote, end)) >= 0:
        found.append((start, end := start + len(quote)))
    has_no_case = quote.lower() == quote.upper()
    if any(has_no_case or _is_whole(text, *at) for at in found) or len(quote) > 3 * len(text):
        return found
    forms = dict.fromkeys(unicodedata.normalize(form, quote) for form in ("NFC", "NFD"))
    words = (
        [("".join(_ALIKE.get(char) or re.escape(char) for char in word)) for word in form.split()] for form in forms
    )
    pattern = "|".join(map(r"\s+".join, words))
    in_any_case = [
        match.span() for match in re.finditer(pattern, text, re.IGNORECASE) if _is_whole(text, *match.span())
    ]
    return in_any_case or found or [match.span() for match in re.finditer(pattern, text)]


def _is_whole(text: str, start: int, end: int) -> bool:
    return not (_joins(text, start) or _joins(text, end))


def _joins(text: str, at: int) -> bool:
    return 0 < at < len(text) and all(unicodedata.category(char)[0] in "LNM" for char in text[at - 1 : at + 1])
