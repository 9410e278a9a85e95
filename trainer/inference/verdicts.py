"""What a model says of some rows: as arrays, and for each row in the words of the rows that it learned from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from labelwright.schemas.label_line import from_leaves
from labelwright.student import Manifest, OutputField
from trainer.data.examples import Scores, Truth
from trainer.students.thresholds import confidence, expected_level

NO_LABEL = "None"

_DECIMALS = 4


@dataclass(frozen=True)
class Prediction:
    """Of a dialogue's turn. `scores` and `labels` are keyed by label name, and hold None for an unlearned label.

    `cut` says that the text or the message before it was longer than the encoder can read. `evidence_span` is
    the sentence that scores highest for `top_violation`, and is empty where nothing is flagged.
    """

    ids: Mapping[str, Any]
    scores: dict[str, float | None]
    labels: dict[str, int | None]
    top_violation: str
    cut: bool
    evidence_span: str = ""

    @property
    def top_label(self) -> str:
        """`top_violation`, by the name that it has in the predictions of a model trained on a table."""
        return self.top_violation


@dataclass(frozen=True)
class TablePrediction:
    """Of a table's row. `label` is a value as the table had it, or a list if a row may have several.

    `confidence` is the probability that all of `label` is right, and `expected` the mean level of an ordered field.
    With several fields, `label` and `expected` are dicts by field. `output` has the shape of the task's own.
    A row with no text has None for all of them. The rest is as in a `Prediction`.
    """

    id: Any
    label: Any
    confidence: float | None
    expected: float | dict[str, float | None] | None
    scores: dict[str, float | None]
    cut: bool
    output: Any = field(repr=False)
    labels: dict[str, int | None] = field(repr=False)
    top_label: str = field(repr=False)

    @property
    def ids(self) -> Mapping[str, Any]:
        return {} if self.id is None else {"id": self.id}

    @property
    def top_violation(self) -> str:
        return self.top_label


@dataclass(frozen=True)
class Verdicts:
    """A student's `Scored`, with the labels that are `given` by those scores. An `empty` row has no scores."""

    model: Manifest
    scores: Scores
    given: Truth
    cut: Sequence[bool]
    baseline: Truth | None
    empty: Truth
    evidence: Sequence[str] = ()
    teacher: Scores | None = None

    @cached_property
    def confidence(self) -> Scores:
        """For each row, the model's estimate that all its fields are right. It is 0 for an empty row."""
        return np.where(self.empty, 0, confidence(self.scores, self.given, self._outputs))

    @property
    def agreement(self) -> Scores:
        """Its estimate that the teacher gives the same. That is low on a row where it corrects the teacher."""
        if self.teacher is None:
            return self.confidence
        return np.where(self.empty, 0, confidence(self.teacher, self.given, self._outputs))

    def output(self, row: int) -> Any:
        """The row's fields as the labelled rows had them, which for a task's labels is the task's `output`."""
        if self.empty[row]:
            return None
        leaves = []
        for each in self._outputs:
            path = ["output", *([each.name] if each.path is None else each.path)]
            if each.flags:
                given = zip(each.values.values(), self.given[row, each.columns].tolist(), strict=True)
                leaves += [([*path, str(key)], each.flags[applies]) for key, applies in given]
            elif (value := self.value(row, each)) is not None or not each.is_optional:
                leaves.append((path, value))
        return from_leaves(leaves).get("output", {})

    def value(self, row: int, output: OutputField) -> Any:
        """The field's class, or the list of its labels that apply."""
        if self.empty[row]:
            return None
        chosen = [self._values[output.start + n] for n in self.given[row, output.columns].nonzero()[0]]
        return chosen[0] if output.is_exclusive else chosen

    def prediction(self, row: int, ids: Mapping[str, Any]) -> Prediction | TablePrediction:
        # With a thousand classes, a loop over the labels here would cost more than the encoder.
        scores: dict[str, Any] = self._no_scores.copy()
        labels: dict[str, Any] = (self._no_scores if self.empty[row] else self._no_labels).copy()
        if not self.empty[row]:
            scores.update(zip(self._learned_names, self._rounded[row].tolist(), strict=True))
            labels.update((self._learned_names[n], 1) for n in self.given[row, self._learned].nonzero()[0])
        top, cut = self.top_labels[row], bool(self.cut[row])
        if not self.model.fields:
            return Prediction(ids, scores, labels, top, cut, self.evidence[row] if self.evidence else "")
        label: Any = {each.name: self.value(row, each) for each in self._outputs}
        expected: Any = {name: None if self.empty[row] else levels[row] for name, levels in self._expected.items()}
        if len(label) == 1:
            (label,), expected = label.values(), next(iter(expected.values()), None)
        sureness = None if self.empty[row] else round(float(self.confidence[row]), _DECIMALS)
        expected = None if expected == {} else expected
        return TablePrediction(ids.get("id"), label, sureness, expected, scores, cut, self.output(row), labels, top)

    @cached_property
    def _outputs(self) -> list[OutputField]:
        return self.model.outputs

    @cached_property
    def _values(self) -> list[Any]:
        return [value for each in self._outputs for value in each.values.values()]

    @cached_property
    def _learned(self) -> Truth:
        return np.array([threshold is not None for threshold in self.model.thresholds])

    @cached_property
    def _learned_names(self) -> list[str]:
        return list(compress(self.model.labels, self._learned))

    @cached_property
    def _no_scores(self) -> dict[str, None]:
        return dict.fromkeys(self.model.labels)

    @cached_property
    def _no_labels(self) -> dict[str, int | None]:
        return self._no_scores | dict.fromkeys(self._learned_names, 0)

    @cached_property
    def _rounded(self) -> Scores:
        return self.scores[:, self._learned].astype(np.float64).round(_DECIMALS)

    @cached_property
    def _expected(self) -> dict[str, list[float]]:
        scales = (each for each in self._outputs if each.kind == "ordered")
        return {each.name: expected_level(self.scores, each).round(_DECIMALS).tolist() for each in scales}

    @cached_property
    def top_labels(self) -> list[str]:
        """A critical label that is given comes before any other."""
        names, critical = list(self.model.labels), [label.critical for label in self.model.labels.values()]
        tops = np.where(self.given, self.scores + 2 * np.array(critical), -1).argmax(axis=1)
        return [names[n] if self.given[row, n] else NO_LABEL for row, n in enumerate(tops)]


def columns_of(prediction: TablePrediction) -> dict[str, Any]:
    """Its answer as flat columns, without the scores."""
    label, expected = prediction.label, prediction.expected
    columns = (dict(label) if isinstance(label, dict) else {"label": label}) | {"confidence": prediction.confidence}
    if isinstance(expected, dict):
        return columns | {f"expected_{name}": level for name, level in expected.items()}
    return columns if expected is None else columns | {"expected": expected}
