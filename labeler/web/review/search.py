"""Finds rows by their words, their labels, and what reviewers did with them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from labeler.quality.audit.reviewers import opinions_in
from labeler.quality.labels import JudgedRow, Labels
from labeler.quality.sample import without_free_text
from labeler.quality.values import as_text
from labeler.web.review.display import blocks_of, title_of
from labelwright.labels.lines import leaves
from labelwright.labels.reviews import Reviews
from labelwright.schemas.label_line import overlaid

State = Literal["unreviewed", "accepted", "corrected", "skipped", "disputed", "student"]

PAGE = 50

_TERM = re.compile(r'["\u201c]([^"\u201d]+)["\u201d]|(\S+)')
_EXCERPT, _LEAD = 160, 40


class Hit(BaseModel):
    """`output` is the one that stands: a reviewer's, or else the judge's."""

    key: str
    title: str
    excerpt: str
    output: Any
    states: list[State]
    notes: list[str]


class Found(BaseModel):
    """`hits` are up to 50 of the `total`. `labels` are those that one may ask for."""

    total: int
    hits: list[Hit]
    labels: list[str]


class Search:
    """A row must hold every word of `text`, in any order, and every "quoted phrase"."""

    def __init__(self, labels: Labels, reviews: Reviews, text: str) -> None:
        self._labels, self._reviews, self._text = labels, reviews, _plain(text)
        self._terms = [phrase or word for phrase, word in _TERM.findall(self._text)]
        self._fields = [field for field in labels.fields if field.is_label]
        self._flags = [field for field in labels.fields if field.kind == "flag"]

    def keys(self, label: str | None = None, state: State | None = None) -> list[str]:
        """In the order of the file, but a row that the text names comes first."""
        if not (self._terms or label or state):
            return list(self._labels.row_keys())
        named, others = list[str](), list[str]()
        is_among_reviewed = state not in (None, "unreviewed", "student")
        keys = filter(self._reviews.by_row.__contains__, self._labels.row_keys())
        for row in map(self._labels.__getitem__, keys) if is_among_reviewed else self._labels:
            if (not state or state in self._states(row)) and (not label or self._has(row, label)) and self._holds(row):
                names = as_text(row.line.id), title_of(row.line, self._labels)
                (named if self._text in map(_plain, names) else others).append(row.key)
        return named + others

    def found(self, label: str | None, state: State | None, offset: int) -> Found:
        keys = self.keys(label, state)
        given = [answer.output for answer in self._reviews.answers().values()]
        labels = [
            mark
            for field in self._fields
            for value in ([True] if field.kind == "flag" else field.with_labels_of(given).options)
            for mark in field.marks(value)
        ]
        hits = [self._hit(self._labels[key]) for key in keys[offset : offset + PAGE]]
        return Found(total=len(keys), hits=hits, labels=labels)

    def _output(self, row: JudgedRow) -> Any:
        answer = self._reviews.answers().get(row.key)
        return overlaid(row.line.label, answer.output) if answer else row.line.label

    def _has(self, row: JudgedRow, label: str) -> bool:
        output = self._output(row)
        return output is not None and any(label in field.marks_in(output) for field in self._fields)

    def _holds(self, row: JudgedRow) -> bool:
        text = _folded("\0".join(self._texts(row))) if self._terms else ""
        return all(term in (_plain(text) if " " in term else text) for term in self._terms)

    def _texts(self, row: JudgedRow) -> Iterator[str]:
        entries = self._reviews.by_row.get(row.key, ())
        outputs = [row.line.label, *(entry.output for entry in entries)]
        yield title_of(row.line, self._labels)
        for part in (row.line.id, row.line.input, *outputs):
            for _, value in leaves(part):
                yield as_text(value)
        yield from (mark for field in self._flags for output in outputs for mark in field.marks_in(output))
        if by := row.line.extra.get("by"):
            yield f"by:{by}"
        for entry in entries:
            yield from (entry.note, entry.name)

    def _states(self, row: JudgedRow) -> list[State]:
        return [*self._review_states(row), "student"] if row.line.is_by_student else self._review_states(row)

    def _review_states(self, row: JudgedRow) -> list[State]:
        if not (entries := self._reviews.by_row.get(row.key)):
            return ["unreviewed"]
        if not (opinions := opinions_in(entries)):
            return ["skipped"]
        output, fields = self._output(row), self._labels.fields
        is_kept = row.line.label is not None and all(field.agrees(row.line.label, output) for field in fields)
        states: list[State] = ["accepted" if is_kept else "corrected"]
        pairs = ((field, opinion.output) for field in without_free_text(fields) for opinion in opinions)
        return (
            states if all(field.agrees(opinions[0].output, given) for field, given in pairs) else [*states, "disputed"]
        )

    def _hit(self, row: JudgedRow) -> Hit:
        blocks = sorted(blocks_of(row.line, self._labels), key=lambda b: (b.place != "judged", -sum(map(len, b.parts))))
        return Hit(
            key=row.key,
            title=title_of(row.line, self._labels),
            excerpt=_excerpt(["".join(block.parts) for block in blocks if block.place != "unread"], self._terms),
            output=self._output(row),
            states=self._states(row),
            notes=[entry.note for entry in self._reviews.by_row.get(row.key, ()) if entry.note],
        )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _plain(text: str) -> str:
    return " ".join(_folded(text).split())


def _excerpt(texts: Sequence[str], terms: Sequence[str]) -> str:
    """Around the first term that the texts hold, or else the start of the first."""
    places = ((text, _plain(text).find(term)) for term in terms for text in texts)
    text, place = next((found for found in places if found[1] >= 0), (next(iter(texts), ""), 0))
    text, start = " ".join(text.split()), place - _LEAD if place > _EXCERPT - _LEAD else 0
    return "…" * bool(start) + text[start : start + _EXCERPT] + "…" * (len(text) > start + _EXCERPT)
