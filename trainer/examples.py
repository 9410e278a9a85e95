"""Examples: what the detector reads of a row, and what is known about the row besides."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labelwright.errors import InputError
from labelwright.files import read_records, validated
from labelwright.schemas.turns import LabeledTurn, TurnSample
from trainer.reviewed import Reviewed

UNRECORDED = "an unrecorded source"
UNNAMED_MODEL = "a model that the rows do not name"

# Below this many words, two dialogues may say the same thing by chance: "Hi." "Hello, how are you?"
_DISTINCTIVE_WORDS = 20


@dataclass(frozen=True)
class Passage:
    """All that a detector may read: no ids, no `meta`, no labels. `context` holds (speaker, text), oldest first."""

    text: str
    context: tuple[tuple[str, str], ...] = ()
    situation: str = ""
    summary: tuple[str, ...] = ()

    @classmethod
    def of(cls, turn: TurnSample) -> "Passage":
        context = tuple((earlier.speaker, earlier.text) for earlier in turn.context_turns)
        return cls(turn.response, context, turn.situation, tuple(turn.summary))

    @property
    def last_seeker_message(self) -> str:
        return next((text for speaker, text in reversed(self.context) if speaker == "seeker"), "")


@dataclass(frozen=True)
class Example:
    """A labelled passage. `labels` holds those that apply; rows of one `group` are never split apart."""

    passage: Passage
    ids: Mapping[str, Any]
    group: str
    labels: frozenset[str]
    origin: str = "natural"
    evidence: str = ""
    evidence_label: str | None = None
    labelled_by: str = UNRECORDED

    def fingerprints(self) -> set[str]:
        """Hashes that recognise this row's dialogue later, by its id or, if it was renamed, by its words."""
        passage = self.passage
        # Ids such as esconv-0007 come from a position in a file, so alone they could name another file's dialogue.
        marks = {fingerprint(self.group, passage.situation)}
        words = " ".join([passage.situation, *(text for _, text in passage.context), passage.text])
        if len(words.split()) >= _DISTINCTIVE_WORDS:
            marks.add(fingerprint(words))
        return marks


@dataclass
class LabelledRows:
    """The usable rows of some files. `left_out` counts the others by their status."""

    names: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def describe_left_out(self) -> str:
        reasons = ", ".join(f"{count} {status}" for status, count in sorted(self.left_out.items()))
        return f"{self.left_out.total()} failed rows left out" + (f" ({reasons})" if reasons else "")


def fingerprint(*texts: str) -> str:
    plain = "\0".join(" ".join(text.casefold().split()) for text in texts)
    return hashlib.sha256(plain.encode()).hexdigest()[:16]


def turn_ids(turn: TurnSample) -> dict[str, Any]:
    return {"session_id": turn.session_id, "source_id": turn.source_id, "turn_id": turn.turn_id}


def _reviewed_turns(path: Path, names: Sequence[str]) -> Iterator[tuple[str, LabeledTurn]]:
    reviewed = Reviewed(path)
    turns = [(where, record, validated(record, LabeledTurn, where)) for where, record in read_records(path)]
    codes = names or next((list(turn.labels) for *_, turn in turns if turn.labels), [])
    for where, record, turn in turns:
        judged, judge = turn.labels if turn.status == "ok" else None, turn.model or UNNAMED_MODEL
        labels, source = reviewed.preferred(record, judged, judge, lambda output: [output[code] for code in codes])
        if source != judge:
            changes: dict[str, Any] = {"status": "ok", "model": source}
            changes["labels"] = {code: labels.get(code) for code in judged or codes}
            if not labels.get(turn.top_violation):  # The judge's evidence is for a label that the review took away.
                changes |= {"top_violation": None, "evidence_span": None}
            turn = validated(record | changes, LabeledTurn, f"{where}, as reviewed")
        yield where, turn


def read_labelled_turns(path: Path, names: Sequence[str] = ()) -> LabelledRows:
    """Every row must carry the same labels: `names`, or else those of the first row."""
    rows = LabelledRows(names=list(names))
    for where, turn in _reviewed_turns(path, names):
        if turn.status != "ok" or not turn.labels:
            rows.left_out["unlabelled" if turn.status == "ok" else turn.status] += 1
            continue
        rows.names = rows.names or list(turn.labels)
        if set(turn.labels) != set(rows.names):
            raise InputError(
                f"{where}: has the labels {', '.join(turn.labels)}, where {', '.join(rows.names)} were expected. "
                "Label all rows with one set of labels, and train on that set."
            )
        rows.examples.append(
            Example(
                passage=Passage.of(turn),
                ids=turn_ids(turn),
                group=turn.source_id or turn.session_id,
                labels=frozenset(name for name, value in turn.labels.items() if value),
                origin=turn.meta.origin,
                evidence="" if turn.evidence_flagged else turn.evidence_span or "",
                evidence_label=turn.top_violation,
                labelled_by=turn.model or UNNAMED_MODEL,
            )
        )
    return rows
