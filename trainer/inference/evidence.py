"""The words of a flagged reply that a detector holds most against it. Asks nothing of a student but its scores."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from labelwright.student import Passage, Student

# As many as the judge may quote.
MOST_WORDS = 25
# Further text lies beyond what an encoder reads.
_MOST_PIECES = 60
_PIECES_AT_ONCE = 256

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")
_CLAUSE_END = re.compile(r"(?<=[,;:])\s+")
_RUN_OF_WORDS = re.compile(rf"\S+(?:\s+\S+){{0,{MOST_WORDS - 1}}}")


def evidence_spans(student: Student, passages: Sequence[Passage], labels: Sequence[str | None]) -> list[str]:
    """For each passage, the sentence that scores highest for its label when it is the whole reply. Empty for None."""
    choices = [pieces_of(passage.text) if label else [] for passage, label in zip(passages, labels, strict=True)]
    trials = [(n, piece) for n, pieces in enumerate(choices) if len(pieces) > 1 for piece in pieces]
    spans, best = [pieces[0] if pieces else "" for pieces in choices], dict[int, float]()
    columns = {name: column for column, name in enumerate(student.manifest.labels)}
    for start in range(0, len(trials), _PIECES_AT_ONCE):
        some = trials[start : start + _PIECES_AT_ONCE]
        scores = student.predict([replace(passages[n], text=piece) for n, piece in some]).scores
        for (n, piece), row in zip(some, scores, strict=True):
            if (score := row[columns[str(labels[n])]]) > best.get(n, -1):
                best[n], spans[n] = score, piece
    return spans


def pieces_of(text: str) -> list[str]:
    """Its sentences, word for word. One that is too long to quote comes in clauses, or else in runs of words."""
    pieces = list(islice(_pieces(text), _MOST_PIECES))
    # Not a list's number, or a smiley.
    return [piece for piece in pieces if any(map(str.isalpha, piece))] or pieces


def _pieces(text: str) -> Iterator[str]:
    for sentence in _SENTENCE_END.split(text):
        for part in [sentence] if len(sentence.split()) <= MOST_WORDS else _CLAUSE_END.split(sentence):
            yield from _RUN_OF_WORDS.findall(part)
