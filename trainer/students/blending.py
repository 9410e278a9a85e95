"""Mixes several models' logits so that the result reads as log-odds: blending and calibration in one fit."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from trainer.data.examples import Scores, Truth
from trainer.students.thresholds import probabilities

# How firmly a handful of rows is kept from moving a number. Among classes an offset is mostly noise.
_PULL, _PULL_ON_CLASS_OFFSETS = 2, 20


class Blend(BaseModel):
    """Of one field. A label's logit is the weighted sum of the models', plus its offset."""

    weights: list[float]
    offsets: list[float]

    def scores(self, logits: Sequence[Scores], single_label: bool) -> Scores:
        return probabilities(np.stack(logits, axis=2) @ self.weights + self.offsets, single_label)

    @classmethod
    def fit(
        cls, logits: Sequence[Scores], truth: Truth | Scores, single_label: bool, shares: Sequence[float] = ()
    ) -> Self:
        """`logits` are of rows that the models had not learned from. With few, the weights stay near their `shares`."""
        from scipy.optimize import minimize  # Prediction does without.
        from scipy.special import logsumexp

        stacked, count, labels = np.stack(logits, axis=2, dtype=np.float64), len(logits), truth.shape[1]
        start = np.array([*(shares or [1 / count] * count), *[0] * labels])
        pull = np.array([_PULL] * count + [_PULL_ON_CLASS_OFFSETS if single_label else _PULL] * labels)

        def cost_and_slope(guess: Scores) -> tuple[float, Scores]:
            mixed = stacked @ guess[:count] + guess[count:]
            whole = logsumexp(mixed, axis=1) if single_label else np.logaddexp(0, mixed)
            errors, moved = probabilities(mixed, single_label) - truth, guess - start
            slope = np.concatenate([np.tensordot(errors, stacked, 2), errors.sum(axis=0)])
            return pull @ moved**2 + whole.sum() - (mixed * truth).sum(), slope + 2 * pull * moved

        best = minimize(cost_and_slope, start, jac=True, bounds=[(0, None)] * count + [(None, None)] * labels).x
        return cls(weights=best[:count].tolist(), offsets=best[count:].tolist())
