"""What the classifier's parts learn from: the rows' texts, their labels as arrays, and their folds."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwright.labels.splits import group_of_text
from labelwright.student import Example, Manifest, OutputField
from trainer.data.examples import Scores, Truth, truth_of
from trainer.students.classifier.encoders import sides_of
from trainer.students.thresholds import decide


@dataclass(frozen=True)
class Lesson:
    """`targets` are probabilities. Each head leaves out one of the `folds`, and fine-tuning the rows `kept_back`.

    A row is `testable` if other folds have all its labels. Any other is sure to be missed where its fold is left out,
    which says nothing of the model or of the row.
    """

    sides: list[list[str]]
    fields: list[OutputField]
    targets: Scores
    folds: NDArray[np.int64]
    kept_back: Truth
    testable: Truth

    @classmethod
    def of(cls, manifest: Manifest, examples: Sequence[Example], folds: int, seed: int) -> Self:
        """Groups are dealt out label by label, so that each fold leaves most of a rare label's rows to learn from."""
        sizes = Counter(row.group for row in examples)
        # To leave out a group of over a third of the rows would leave too little, so its texts are dealt one by one.
        names = [
            (row.group, group_of_text(row.passage.text) if 3 * sizes[row.group] > len(examples) else "")
            for row in examples
        ]
        labels = {name: sorted(row.labels) for name, row in zip(names, examples, strict=True)}
        groups = sorted(random.Random(seed).sample(sorted(labels), len(labels)), key=labels.__getitem__)
        places = {group: n for n, group in enumerate(groups)}
        dealt = np.array([places[name] for name in names])
        sides = sides_of([row.passage for row in examples], has_context(manifest))
        truth, own = truth_of(examples, list(manifest.labels)), dealt % folds
        is_lacking = np.array([~truth[own != fold].any(axis=0) for fold in range(folds)])
        testable = ~(truth & is_lacking[own]).any(axis=1)
        return cls(sides, manifest.outputs, truth.astype(np.float64), own, testable & (dealt % 10 == 0), testable)

    @property
    def truth(self) -> Truth:
        return decide(self.targets, [0.5] * self.targets.shape[1], self.fields)


def has_context(manifest: Manifest) -> bool:
    return bool(manifest.fields and manifest.fields.context)


def twice(fields: Sequence[OutputField]) -> list[OutputField]:
    """These, and then copies of them on columns of their own."""
    count = fields[-1].columns.stop
    return [*fields, *(field.model_copy(update={"start": field.start + count}) for field in fields)]
