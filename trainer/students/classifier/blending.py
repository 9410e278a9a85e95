"""Turns the logits of a classifier's models into scores and thresholds, field by field."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from labelwright.student import Manifest, OutputField
from trainer.data.examples import Scores
from trainer.students.blending import Blend
from trainer.students.classifier.lesson import Lesson
from trainer.students.thresholds import CANDIDATES, probabilities, soft_flags

_FEW_POSITIVES = 10


class Calibration(BaseModel):
    """A blend for each field, a threshold for each label, and the blends' mean squared error on a row."""

    blends: list[Blend]
    thresholds: list[float | None]
    brier: float

    @classmethod
    def fit(cls, logits: Sequence[Scores], lesson: Lesson, rows: Sequence[int], model: Manifest) -> Self:
        """On those `rows`. An exclusive field's labels, and those that were not learned, keep the `model`'s."""
        logits, targets, thresholds = [own[rows] for own in logits], lesson.targets[rows], model.thresholds
        blends = [
            Blend.fit([own[:, field.columns] for own in logits], targets[:, field.columns], field.is_exclusive)
            for field in lesson.fields
        ]
        scores = blended(blends, logits, lesson.fields)
        for field in model.outputs:
            for n in range(len(thresholds))[field.columns]:
                if rows and not field.is_exclusive and thresholds[n] is not None:
                    thresholds[n] = best_threshold(scores[:, n], targets[:, n])
        return cls(blends=blends, thresholds=thresholds, brier=((scores - targets) ** 2).sum() / max(len(rows), 1))


def blended(blends: Sequence[Blend], logits: Sequence[Scores], fields: Sequence[OutputField]) -> Scores:
    parts = (
        blend.scores([own[:, field.columns] for own in logits], field.is_exclusive)
        for blend, field in zip(blends[: len(fields)], fields, strict=True)
    )
    return np.hstack(list(parts))


def best_threshold(scores: Scores, targets: Scores) -> float:
    """For the best F1. Where positives are few, the calibrated scores stand in for the labels, which are noisier."""
    positives = targets.sum()
    expected = (positives * targets + _FEW_POSITIVES * scores) / (positives + _FEW_POSITIVES)
    cuts = CANDIDATES[::2]
    flags = soft_flags(scores, cuts[:, None])
    return float(probabilities(cuts, False)[np.argmax(flags @ expected / (flags.sum(axis=1) + expected.sum()))])
