"""What a student is: a small model that learns from labelled rows, and then labels others with no LLM.

The members live in `trainer.students`. Importing this takes neither torch nor numpy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self

from pydantic import BaseModel, ConfigDict, Field

from labelwright.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

UNRECORDED = "an unrecorded source"

# Training removes a model's parts, so none may lie outside its folder, or be one of the folder's hidden files.
PartName = Annotated[str, Field(pattern=r"^[^./\\:][^/\\:]*(/[^./\\:][^/\\:]*)*$")]


@dataclass(frozen=True)
class Passage:
    """All that a student may read of a row: no ids and no labels.

    `context` holds (speaker, text), oldest first. A table's row has at most one such pair, and nothing after it here.
    """

    text: str
    context: tuple[tuple[str, str], ...] = ()
    situation: str = ""
    summary: tuple[str, ...] = ()


@dataclass(frozen=True)
class Example:
    """A labelled passage. `labels` holds those that apply, and rows of one `group` are never split apart.

    `origin` says how the row came about, where rows differ in that. `evidence` is the part of the text that shows
    `evidence_label`, where the teacher quoted one.
    """

    passage: Passage
    labels: frozenset[str]
    group: str
    ids: Mapping[str, Any] = field(default_factory=dict)
    origin: str = ""
    evidence: str = ""
    evidence_label: str | None = None
    labelled_by: str = UNRECORDED
    # Where people gave the labels: whether the row was drawn at random, and what the teacher had said of it.
    gold: Literal["sample", "chosen"] | None = None
    taught: frozenset[str] | None = None


class Fields(BaseModel):
    """Where a user's table keeps each thing. `more_texts` go on from `text`, each on a line of its own.

    `skipped` are the fields of a task's output that are not learned.
    """

    text: str
    more_texts: list[str] = []
    labels: list[str]
    skipped: list[str] = []
    context: str | None = None
    group: str | None = None
    multi_label: bool = False


class OutputField(BaseModel):
    """One thing that a model says of a row: `one` class, `any` labels, or a level of an `ordered` scale.

    `values` has its labels, which are the model's score columns from `start` on, each with the value that the rows had
    for it. Levels rise. `path` leads to the field in a task's output, where that is not its `name` alone.
    With `flags`, the field is an object, whose keys are the `values`: each holds the first flag or the second.
    """

    name: str
    kind: Literal["one", "any", "ordered"]
    start: int = 0
    values: dict[str, Any]
    path: list[str] | None = None
    flags: tuple[Any, Any] | None = None
    # Whether an output leaves the field out, where its value is None.
    is_optional: bool = False

    @classmethod
    def of(cls, fields: Fields | None, labels: Sequence[str]) -> Self:
        """The one field of a model that says no more than these."""
        name = fields.labels[0] if fields and len(fields.labels) == 1 else "labels"
        kind: Literal["one", "any"] = "one" if fields and not fields.multi_label else "any"
        return cls(name=name, kind=kind, values={label: label for label in labels})

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + len(self.values))

    @property
    def is_exclusive(self) -> bool:
        """Whether a row has exactly one of its labels."""
        return self.kind != "any"

    @property
    def classes(self) -> list[str]:
        """Its labels without the `name=` that they have in a model of several fields."""
        short = [label.removeprefix(f"{self.name}=") for label in self.values]
        return short if {*short}.isdisjoint(self.values) else list(self.values)

    @property
    def levels(self) -> list[float]:
        """Of an ordered field. Levels that are words count from 1."""
        values = list(self.values.values())
        return values if all(type(value) in (int, float) for value in values) else list(range(1, len(values) + 1))


class LabelInfo(BaseModel):
    """`threshold` is None for a label that had no positives or no negatives, and so could not be learned."""

    title: str = ""
    critical: bool = False
    positives: int
    threshold: float | None


class CurvePoint(BaseModel):
    """The first field's held-out headline measure, for a quicker stand-in that learned from `rows` rows.

    That is accuracy for one class, macro-F1 for any labels, and the mean absolute error for an ordered field.
    """

    rows: int
    score: float
    # How many held-out rows gave the score.
    scored: int = 0


class Doubt(BaseModel):
    """A training row that models which had not learned from it label otherwise. Labels go by the manifest's names."""

    ids: dict[str, Any]
    given: list[str]
    suggested: list[str]
    confidence: float


class Manifest(BaseModel):
    """What any model folder says of itself. A student with more to say subclasses it.

    `student` names the member that reads the folder, and `parts` are the files that it saved. `fields` is None for
    a model of conversations, which is given `context_turns` messages before each text. `files` are those of its data.
    """

    model_config = ConfigDict(extra="allow")

    version: Literal[2, 3] = 2
    student: str | None = None
    parts: list[PartName] | None = None
    encoder: str = ""
    labels: dict[str, LabelInfo]
    fields: Fields | None = None
    output_fields: list[OutputField] = []
    context_turns: int = 0
    files: list[str]
    rows: int
    groups: int
    labelled_by: dict[str, int]
    seed: int
    learning_curve: list[CurvePoint] = []
    doubted: list[Doubt] = []

    @property
    def single_label(self) -> bool:
        """Whether a row has exactly one of all the labels."""
        return self.fields is not None and not self.fields.multi_label and len(self.output_fields) < 2

    @property
    def outputs(self) -> list[OutputField]:
        """Its fields, in the order of their columns. A manifest that lists none has one, of all its labels."""
        return self.output_fields or [OutputField.of(self.fields, list(self.labels))]

    @property
    def thresholds(self) -> list[float | None]:
        return [label.threshold for label in self.labels.values()]

    @property
    def encoders(self) -> list[str]:
        """The pretrained models that it is built on."""
        return [self.encoder] if self.encoder else []

    @property
    def built_in_labels(self) -> list[str]:
        """Those that it also learned from rows which the student brings itself."""
        return []


@dataclass(frozen=True)
class Scored:
    """A row for each passage, and a column for each label in the manifest's order.

    `scores` are probabilities, and an exclusive field's add up to 1. `cut` marks the passages that were too long to
    be read whole. `baseline` holds the labels that TF-IDF alone gives, if the student has it at hand.
    """

    scores: "NDArray[np.float64]"
    cut: Sequence[bool]
    baseline: "NDArray[np.bool_] | None" = None
    # The chance that the teacher gives each label, from a student that has learned to correct it.
    teacher: "NDArray[np.float64] | None" = None


class Student(Protocol):
    @property
    def manifest(self) -> Manifest:
        """The one that `fit` or `load` was given, with the student's thresholds and whatever else it adds."""

    @classmethod
    def fit(
        cls, manifest: Manifest, train: Sequence[Example], val: Sequence[Example], settings: Settings, workdir: Path
    ) -> Self:
        """Learn the manifest's labels. `val` may be empty, and may be learned from too.

        What the student puts in `workdir` outlives a kill, and is there again only for the same rows and settings.
        """

    def predict(self, passages: Sequence[Passage]) -> Scored:
        """Of one passage or more. A passage's scores do not depend on the others."""

    def save(self, folder: Path) -> None:
        """Write all that `load` needs, but for the manifest, into an empty folder."""

    @classmethod
    def load(cls, manifest: Manifest, folder: Path, *, exact: bool = False) -> Self:
        """Needs no network. `exact` asks for full precision, where the student has a quicker way that rounds."""
