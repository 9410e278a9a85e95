"""Mixes several models' logits so that the result reads as log-odds: blending and calibration in one fit."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from labelwright.student import Manifest, OutputField
from trainer.data.examples import Scores, Truth
from trainer.students.classifier.lesson import Lesson
from trainer.students.thresholds import CANDIDATES, probabilities, soft_flags

# How firmly a handful of rows is kept from moving a number. Among classes an offset is mostly noise.
_PULL, _PULL_ON_CLASS_OFFSETS = 2, 20
_FEW_POSITIVES = 10


class Blend(BaseModel):
    """Of one field. A label's logit is the weighted sum of the models', plus its offset."""

    weights: list[float]
    offsets: list[float]

    def scores(self, logits: Sequence[Scores], single_label: bool) -> Scores:
        return probabilities(np.stack(logits, axis=2) @ self.weights + self.offsets, single_label)

    @classmethod
    def fit(cls, logits: Sequence[Scores], truth: Truth | Scores, single_label: bool) -> Self:
        """`logits` are of rows that the models had not learned from."""
        from scipy.optimize import minimize  # Prediction does without.
        from scipy.special import logsumexp

        stacked, count, labels = np.stack(logits, axis=2, dtype=np.float64), len(logits), truth.shape[1]
        start = np.array([1 / count] * count + [0] * labels)
        pull = np.array([_PULL] * count + [_PULL_ON_CLASS_OFFSETS if single_label else _PULL] * labels)

        def cost_and_slope(guess: Scores) -> tuple[float, Scores]:
            mixed = stacked @ guess[:count] + guess[count:]
            whole = logsumexp(mixed, axis=1) if single_label else np.logaddexp(0, mixed)
            errors, moved = probabilities(mixed, single_label) - truth, guess - start
            slope = np.concatenate([np.tensordot(errors, stacked, 2), errors.sum(axis=0)])
            return pull @ moved**2 + whole.sum() - (mixed * truth).sum(), slope + 2 * pull * moved

        best = minimize(cost_and_slope, start, jac=True, bounds=[(0, None)] * count + [(None, None)] * labels).x
        return cls(weights=best[:count].tolist(), offsets=best[count:].tolist())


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
