"""What the classifier's parts learn from: the rows' texts, their labels as arrays, and their folds."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwright.student import Example, Manifest, OutputField
from trainer.data.examples import Scores, Truth, truth_of
from trainer.students.classifier.encoders import sides_of
from trainer.students.thresholds import decide


@dataclass(frozen=True)
class Lesson:
    """`targets` are probabilities. Each head leaves out one of the `folds`, and fine-tuning the rows `kept_back`."""

    sides: list[list[str]]
    fields: list[OutputField]
    targets: Scores
    folds: NDArray[np.int64]
    kept_back: Truth

    @classmethod
    def of(cls, manifest: Manifest, examples: Sequence[Example], folds: int, seed: int) -> Self:
        """Groups are dealt out label by label, so that each fold leaves most of a rare label's rows to learn from."""
        labels = {row.group: sorted(row.labels) for row in examples}
        groups = sorted(random.Random(seed).sample(sorted(labels), len(labels)), key=labels.__getitem__)
        places = {group: n for n, group in enumerate(groups)}
        dealt = np.array([places[row.group] for row in examples])
        sides = sides_of([row.passage for row in examples], has_context(manifest))
        targets = truth_of(examples, list(manifest.labels)).astype(np.float64)
        return cls(sides, manifest.outputs, targets, dealt % folds, dealt % 10 == 0)

    @property
    def truth(self) -> Truth:
        return decide(self.targets, [0.5] * self.targets.shape[1], self.fields)


def has_context(manifest: Manifest) -> bool:
    return bool(manifest.fields and manifest.fields.context)


def twice(fields: Sequence[OutputField]) -> list[OutputField]:
    """These, and then copies of them on columns of their own."""
    count = fields[-1].columns.stop
    return [*fields, *(field.model_copy(update={"start": field.start + count}) for field in fields)]
