"""Keeps test rows apart from training: splits a table, and knows the rows that a model has seen."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from labelwright.errors import InputError
from labelwright.labels.splits import fingerprint, splitter
from labelwright.student import UNRECORDED, Example, Manifest
from labelwright.terminal import notice
from trainer.data.examples import UNNAMED_MODEL
from trainer.data.reviewed import PEOPLE, is_reviewer
from trainer.model_folder import SEEN, read_part

# Below this many words, two rows may say the same thing by chance: "Hi." "Hello, how are you?"
_DISTINCTIVE_WORDS = 20


class Seen(BaseModel):
    """Hashes of the training rows. `held_out` marks the rows of a training table that were kept back for testing."""

    version: Literal[1] = 1
    trained: list[str]
    held_out: list[str]
    texts: list[str] = []

    @classmethod
    def of(cls, trained: Sequence[Example], held_out: Sequence[Example]) -> "Seen":
        marks = {mark for example in trained for mark in _fingerprints(example)}
        others = {mark for example in held_out for mark in _fingerprints(example)}
        return cls(trained=sorted(marks), held_out=sorted(others - marks), texts=sorted(set(map(_words_of, trained))))

    def covers(self, earlier: "Seen") -> bool:
        """Whether these rows hold nearly all that an earlier model learned from."""
        return len({*earlier.trained} & {*self.trained, *self.held_out}) >= 0.9 * len(earlier.trained)


def select_unseen(
    examples: list[Example], folder: Path, model: Manifest, path: Path, seen_rows: str
) -> tuple[list[Example], int]:
    """The rows to score, and how many of those were in training. `seen_rows` is refuse, skip or score."""
    seen = read_part(folder / SEEN, Seen)
    trained, held_out = set(seen.trained), set(seen.held_out)
    groups = {example.group for example in examples if _fingerprints(example) & trained}
    unseen = [example for example in examples if example.group not in groups]
    count = len(examples) - len(unseen)
    if not count or seen_rows == "score":
        return examples, count
    is_training_table = any(_fingerprints(example) & held_out for example in unseen)
    if unseen and (seen_rows == "skip" or is_training_table):
        notice(f"Using the {len(unseen):,} rows of {path} that training did not see, and not the other {count:,}.")
        teachers = [
            source for source in model.labelled_by if not (is_reviewer(source) or source.startswith(f"{PEOPLE} ("))
        ]
        if is_training_table and len(teachers) == 1:
            unnamed = (UNRECORDED, UNNAMED_MODEL)
            unseen = [replace(row, labelled_by=teachers[0]) if row.labelled_by in unnamed else row for row in unseen]
        return unseen, 0
    raise InputError(
        f"{path}: {count:,} of {len(examples):,} rows are from {'groups' if model.fields else 'dialogues'} that "
        f"the model was trained on (such as {min(groups)[:60]!r}), so the scores would be too high. Use the test split"
        f"{', or pass --seen-rows skip to leave them out' if unseen else ''}. "
        "`trainer eval --seen-rows score` scores them all the same."
    )


def repeats_of(examples: Sequence[Example], folder: Path) -> list[bool]:
    """Whether each row says what a training row said, whatever its group, case and punctuation."""
    texts = set(read_part(folder / SEEN, Seen).texts)
    return [_words_of(example) in texts for example in examples]


def _words_of(example: Example) -> str:
    text = " ".join([*(text for _, text in example.passage.context), example.passage.text])
    return fingerprint("".join(each for each in text if unicodedata.category(each)[0] not in "PZ"))


def _fingerprints(example: Example) -> set[str]:
    """Hashes that recognise this row's group later, by its id or, if it was renamed, by its words."""
    passage = example.passage
    # An id may come from a position in a file, so alone it could name another file's group.
    marks = {fingerprint(example.group, passage.situation)}
    words = " ".join([passage.situation, *(text for _, text in passage.context), passage.text])
    if len(words.split()) >= _DISTINCTIVE_WORDS:
        marks.add(fingerprint(words))
    return marks


def split_by_group(examples: Sequence[Example], val: float, test: float, seed: int) -> list[list[Example]]:
    """Train, val and test."""
    part_of = splitter(lambda: ((row.group, row.labels) for row in examples), val, test, seed)
    parts: list[list[Example]] = [[], [], []]
    for row in examples:
        parts[part_of(row.group)].append(row)
    return parts
