"""Runs a student over rows, a window at a time, and turns its scores into labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from labelwright.files import Unchanged
from labelwright.student import Example, Manifest, OutputField, Passage, Student
from labelwright.terminal import ProgressBar, warn
from trainer.data import rows_of
from trainer.data.examples import NewRow, Scores, Truth
from trainer.students.thresholds import confidence, decide

NO_LABEL = "None"
CUT_ROWS = "{:,} rows were longer than the encoder can read, and were cut as in training."

_WINDOW_ROWS = 256

Item = TypeVar("Item")


@dataclass(frozen=True)
class Prediction:
    """`scores` and `labels` are keyed by label name, and hold None for an unlearned label, or a row with no text.

    `cut` says that the text or the message before it was longer than the encoder can read.
    """

    ids: Mapping[str, Any]
    scores: dict[str, float | None]
    labels: dict[str, int | None]
    top_violation: str
    cut: bool

    @property
    def top_label(self) -> str:
        """`top_violation`, by the name that it has in the predictions of a model trained on a table."""
        return self.top_violation


@dataclass(frozen=True)
class Verdicts:
    """A student's `Scored`, with the labels that are `given` by those scores. An `empty` row has no scores."""

    model: Manifest
    scores: Scores
    given: Truth
    cut: Sequence[bool]
    baseline: Truth | None
    empty: Truth

    @cached_property
    def confidence(self) -> Scores:
        """For each row, the model's estimate that all its fields are right. It is 0 for an empty row."""
        return np.where(self.empty, 0, confidence(self.scores, self.given, self._outputs))

    @cached_property
    def _outputs(self) -> list[OutputField]:
        return self.model.outputs

    def output(self, row: int) -> dict[str, Any]:
        """The row's fields as the labelled rows had them, which for a task's labels is the task's `output`."""
        output: dict[str, Any] = {}
        for field in self._outputs:
            place, value = output, self.value(row, field)
            *outer, key = ["", *([field.name] if field.path is None else field.path)]
            for name in outer[1:]:
                place = place.setdefault(name, {})
            place |= {key: value} if outer else value or {}
        return output

    def value(self, row: int, field: OutputField) -> Any:
        if self.empty[row]:
            return None
        given = self.given[row, field.columns].tolist()
        if field.flags:
            return {name: field.flags[applies] for name, applies in zip(field.classes, given, strict=True)}
        chosen = compress(field.values.values(), given)
        return next(chosen) if field.is_exclusive else list(chosen)

    def prediction(self, row: int, ids: Mapping[str, Any]) -> Prediction:
        scores: dict[str, float | None] = dict.fromkeys(self.model.labels)
        labels: dict[str, int | None] = dict.fromkeys(self.model.labels)
        flagged = []
        for (name, label), score, given in zip(
            self.model.labels.items(), self.scores[row].tolist(), self.given[row].tolist(), strict=True
        ):
            if label.threshold is not None and not self.empty[row]:
                scores[name], labels[name] = round(score, 4), int(given)
            if given:
                flagged.append((label.critical, score, name))
        return Prediction(ids, scores, labels, max(flagged)[2] if flagged else NO_LABEL, bool(self.cut[row]))


def windows(rows: Iterable[Item]) -> Iterator[list[Item]]:
    pending = iter(rows)
    while window := list(islice(pending, _WINDOW_ROWS)):
        yield window


def judge(student: Student, passages: Sequence[Passage]) -> Verdicts:
    model, scored = student.manifest, student.predict(passages)
    empty = np.fromiter(map(rows_of(model).is_empty, passages), dtype=bool)
    given = decide(scored.scores, model.thresholds, model.outputs) & ~empty[:, None]
    return Verdicts(model, scored.scores, given, scored.cut, scored.baseline, empty)


def judge_file(student: Student, path: Path, encoding: str | None) -> Iterator[tuple[list[NewRow], Verdicts]]:
    kind, unchanged = rows_of(student.manifest), Unchanged(path)
    records = partial(kind.records, path, encoding)
    cut = empty = 0
    with ProgressBar("Scoring") as progress:
        for window in windows(kind.read_new(unchanged.rows(records), unchanged.rows(records))):
            verdicts = judge(student, [row.passage for row in window])
            yield window, verdicts
            cut, empty = cut + sum(verdicts.cut), empty + int(verdicts.empty.sum())
            progress.advance(len(window))
    if cut:
        warn(CUT_ROWS.format(cut))
    if empty:
        warn(f"{empty:,} rows have no text, and so get no label.")


def judge_all(student: Student, examples: Sequence[Example]) -> Verdicts:
    parts = []
    with ProgressBar("Scoring", len(examples)) as progress:
        for window in windows(examples):
            parts.append(judge(student, [example.passage for example in window]))
            progress.advance(len(window))
    baselines = [part.baseline for part in parts if part.baseline is not None]
    return Verdicts(
        student.manifest,
        scores=np.vstack([part.scores for part in parts]),
        given=np.vstack([part.given for part in parts]),
        cut=[bool(cut) for part in parts for cut in part.cut],
        baseline=np.vstack(baselines) if baselines else None,
        empty=np.concatenate([part.empty for part in parts]),
    )
