"""Sets of examples, and their labels as arrays: a row for each example, and a column for each label."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from labelwright.errors import InputError
from labelwright.schemas.common import Row
from labelwright.schemas.status import Status
from labelwright.settings import Label
from labelwright.student import Example, Fields, OutputField, Passage

UNNAMED_MODEL = "a model that the rows do not name"

# Each with where it stands.
Records = Iterable[tuple[str, Row]]
Scores = NDArray[np.float64]
Truth = NDArray[np.bool_]


@dataclass
class LabelledRows:
    """The usable rows of some files. `left_out` counts the others by their status. A table has `outputs`,
    and the groups of its rows that have no label are `unlabelled`.
    """

    names: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    outputs: list[OutputField] = field(default_factory=list)
    unlabelled: set[str] = field(default_factory=set)

    @property
    def multi_label(self) -> bool:
        """Whether the labels are of one field, in which a row has any number of them."""
        return [output.kind for output in self.outputs] == ["any"]

    def describe_left_out(self) -> str:
        reasons = ", ".join(f"{count} {status}" for status, count in sorted(self.left_out.items()))
        rows = "failed rows" if self.left_out.keys() <= {*get_args(Status)} else "rows"
        return f"{self.left_out.total()} {rows} left out" + (f" ({reasons})" if reasons else "")

    def required(self, path: Path) -> Self:
        if not self.examples:
            raise InputError(
                f"{path} has no labelled rows ({self.describe_left_out()}). Label more, or check the path."
            )
        return self


@dataclass(frozen=True)
class TrainingData:
    """`held_out` is the part of a user's table that is kept back for `trainer eval`."""

    files: Sequence[Path]
    train: LabelledRows
    val: Sequence[Example]
    held_out: Sequence[Example] = ()
    fields: Fields | None = None
    known_labels: Mapping[str, Label] = field(default_factory=dict)

    @property
    def examples(self) -> list[Example]:
        return [*self.train.examples, *self.val]


@dataclass(frozen=True)
class NewRow:
    """One that a student is asked about. `record` is the row as a labeler would need it."""

    ids: Mapping[str, Any]
    passage: Passage
    record: Mapping[str, Any]
    origin: str = ""


def is_blank(text: str) -> bool:
    """Spaces of no width count as spaces."""
    return all(character.isspace() or unicodedata.category(character) in ("Cf", "Cc") for character in text)


def some(names: Sequence[str], most: int = 20) -> str:
    """For a message, which must stay short with a thousand labels."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def truth_of(examples: Sequence[Example], names: Sequence[str]) -> Truth:
    columns, truth = {name: n for n, name in enumerate(names)}, np.zeros((len(examples), len(names)), dtype=bool)
    for line, row in zip(truth, examples, strict=True):
        line[[columns[name] for name in row.labels if name in columns]] = True
    return truth
