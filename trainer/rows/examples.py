"""Examples: what the detector reads of a row, and what is known about the row besides."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from labelwright.schemas.turns import TurnSample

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
