"""Spans as people write them, made comparable with the judge's.

In a masked row the judge's offsets point into the user's own text, which its line does not hold.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel

from labeler.quality.values import as_text, loosely
from labeler.tasks.replies.spans import OFFSETS, Place, places_of
from labelwright.errors import InputError
from labelwright.labels.lines import leaves
from labelwright.schemas.common import Row
from labelwright.tables.names import folded

# What other tools call the parts of a span.
_TEXTS, _TYPES = ("text", "word"), ("type", "label", "entity_group")
_STARTS, _ENDS = ("start", "start_offset", "start_char"), ("end", "end_offset", "end_char")
PLACEHOLDER = re.compile(r"\[[A-Z_]+_\d+\]")


class Span(NamedTuple):
    """What makes two spans the same. One whose place is unknown starts at -1, and is told by its `words`."""

    start: int
    end: int
    type: str
    words: str = ""


class _Written(NamedTuple):
    words: str
    type: str
    place: Place | None


class Quoting(BaseModel):
    """How a list's objects quote `column`. `others` are their further keys, each with whether it holds text."""

    column: str
    text_key: str
    type_key: str | None = None
    types: list[Any] = []
    others: dict[str, bool] = {}

    def source(self, row: Row) -> str:
        cell = row.get(self.column)
        if cell is None:
            cell = next((value for name, value in leaves(row) if folded(name) == folded(self.column)), None)
        return cell if isinstance(cell, str) else as_text(cell)

    def spans(self, value: Any, text: str = "") -> dict[Span, str]:
        """Each with its words. An output from before its task gave offsets is looked up in `text`."""
        written, found, times = list(map(self._read, _items(value))), {}, Counter[_Written]()
        places = [each.place for each in written]
        if None in places and text:
            places = places_of([each.words for each in written], text, places)
        for each, place in zip(written, places, strict=True):
            if not place:
                times[each] += 1
            found[Span(*place, each.type) if place else Span(-1, times[each], each.type, each.words)] = each.words
        return found

    def placed(self, value: Any, text: str, judged: Iterable[Any] = (), own_text: str = "") -> list[Row]:
        """A person's spans, as the task writes them. `judged` are the field's values in the runs that labelled `text`.

        `own_text` is the copy that the person had, if any, which masking or a spreadsheet may set apart from `text`.
        """
        if PLACEHOLDER.search(text):
            text = own_text or text
        items, mask = _items(value), PLACEHOLDER.search(text)
        written = [self._whole(item, own_text or text, is_masked=bool(mask)) for item in items]
        # After a placeholder, offsets that do not fit are into the unmasked text, and cannot be checked.
        stated = [
            bool(mask and each.place and each.place[1] > mask.start() and not _fits(each, text)) for each in written
        ]
        sought = [each for each, is_stated in zip(written, stated, strict=True) if not is_stated]
        places = iter(places_of([each.words for each in sought], text, [_near(each, text) for each in sought]))
        unmasked = self._unmasked(judged, text) if mask else {}
        found = []
        for item, (words, kind, place), is_stated in zip(items, written, stated, strict=True):
            if not is_stated:
                if not (place := next(places)):
                    raise InputError(f"{words[:60]!r} is not in {self.column}. Quote it as it stands there.")
                words, place = text[slice(*place)], unmasked.get(place) if mask and place[1] > mask.start() else place
            own = {self.text_key: words} | ({self.type_key: self._option(kind)} if self.type_key else {})
            kept = {key: item[key] for key in item if key in own or key in self.others} if type(item) is dict else {}
            found.append(kept | own | dict(zip(OFFSETS, place or (), strict=False)))
        return found

    def _unmasked(self, judged: Iterable[Any], text: str) -> dict[Place | None, Place | None]:
        """The offsets of the judge's spans, by their places in the masked text."""
        found: dict[Place | None, Place | None] = {}
        for value in judged:
            written = list(map(self._read, _items(value)))
            places = places_of([each.words for each in written], text)
            found.update(zip(places, (each.place for each in written), strict=True))
        return found

    def _whole(self, item: Any, text: str, *, is_masked: bool) -> _Written:
        words, kind, place = self._read(item)
        if self.type_key and not kind:
            raise InputError(f"the span {as_text(item)[:60]} has no {self.type_key}. Add it.")
        if words:
            return _Written(words, kind, place)
        if not place:
            raise InputError(f"the span {as_text(item)[:60]} has neither its text nor `start` and `end`. Add them.")
        if is_masked and (mask := PLACEHOLDER.search(text)) and mask.start() < place[1]:
            return _Written("(masked)", kind, place)
        if not 0 <= place[0] < place[1] <= len(text):
            raise InputError(
                f"{place[0]} to {place[1]} is no span of a text of {len(text):,} characters. Count from 0."
            )
        return _Written(text[slice(*place)], kind, place)

    def _read(self, item: Any) -> _Written:
        """An object, `[start, end, type]`, `[text, type]`, or plain text."""
        if isinstance(item, list):
            is_offsets = bool(item) and type(item[0]) is int
            item = dict(zip((*OFFSETS, "type") if is_offsets else ("text", "type"), item, strict=False))
        elif not isinstance(item, dict):
            item = {"text": item}
        elif type(start := item.get("start")) is type(end := item.get("end")) is int:
            words, kind = item.get(self.text_key), item.get(self.type_key)
            if type(words) is type(kind) is str and kind in self.types:  # As the task writes it.
                return _Written(words, kind, (start, end))
        cells = {key.strip().casefold(): cell for key, cell in item.items()}

        def first(*keys: str | None) -> Any:
            return next((cells[name] for key in keys if key and (name := key.casefold()) in cells), None)

        words, kind, place = first(self.text_key, *_TEXTS), self.type_key and first(self.type_key, *_TYPES), None
        with suppress(ValueError, TypeError):
            place = int(first(*_STARTS)), int(first(*_ENDS))
        return _Written(words if type(words) is str else as_text(words), as_text(self._option(as_text(kind))), place)

    def _option(self, kind: str) -> Any:
        if kind in self.types:
            return kind
        return next((option for option in self.types if loosely(option) == loosely(kind)), kind)


def in_words(spans: dict[Span, str], shared: Collection[Span] = ()) -> str:
    """Those that are `shared` are only counted, so that a difference is not lost among them."""

    def one(span: Span) -> str:
        details = ", ".join(filter(None, [span.type, f"{span.start}-{span.end}" * (span.start >= 0)]))
        return f"{spans[span]} ({details})" if details else spans[span]

    parts = [one(span) for span in sorted(spans) if span not in shared]
    if not shared:
        return "; ".join(parts) or "no span"
    return f"{'; '.join(parts)}; {len(shared)} in common" if parts else f"only the {len(shared)} in common"


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _fits(span: _Written, text: str) -> bool:
    return bool(span.place and span.place[0] >= 0 and text[slice(*span.place)] == span.words)


def _near(span: _Written, text: str) -> Place | None:
    """Other tools count bytes or UTF-16 units, so offsets that do not fit only choose between equal words."""
    if not span.place or _fits(span, text):
        return span.place
    start, places = span.place[0], places_of([span.words] * max(1, text.count(span.words)), text)
    return min(filter(None, places), key=lambda place: abs(place[0] - start), default=None)
