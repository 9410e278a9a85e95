"""Chooses thresholds from held-out scores, and applies them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from trainer.rows.truth import Scores, Truth

# With fewer held-out positives than this, a tuned threshold is mostly noise.
FEWEST_POSITIVES = 5
UNTUNED = 0.5

_CANDIDATES = np.linspace(-6, 6, 241)
_BLUR = 0.3


def choose_threshold(scores: Scores, truth: Truth, recall: float | None = None) -> float:
    """The threshold with the best F1, lowered if need be to reach `recall`."""
    if truth.sum() < FEWEST_POSITIVES:
        return UNTUNED
    best = float(expit(_CANDIDATES[np.argmax(_f1(_flags(scores, _CANDIDATES[:, None]), truth))]))
    return best if recall is None else min(best, float(np.quantile(scores[truth], 1 - recall, method="lower")))


def choose_thresholds(scores: Scores, truth: Truth, recalls: Sequence[float | None], natural: Truth) -> list[float]:
    """For the best macro-F1, in which "any violation on a natural turn" counts as one more label.

    Rewrites hold most of the positives and are blatant, so alone they would set thresholds that natural turns miss.
    """
    thresholds = np.array([choose_threshold(*label) for label in zip(scores.T, truth.T, recalls, strict=True)])
    violates: Truth = np.asarray(truth[natural].any(axis=1))
    if not natural.all() and violates.sum() >= FEWEST_POSITIVES:
        free = [n for n, recall in enumerate(recalls) if recall is None and truth[:, n].sum() >= FEWEST_POSITIVES]
        for n in free * 2:  # Twice round, as each label's best depends on what the others flag.
            flags = _flags(scores[:, n], _CANDIDATES[:, None])
            by_others = np.delete(_flags(scores[natural], logit(thresholds)), n, axis=1).max(axis=1, initial=0)
            merit = np.add(_f1(flags, truth[:, n]), _f1(np.maximum(flags[:, natural], by_others), violates))
            thresholds[n] = expit(_CANDIDATES[np.argmax(merit)])
    return [float(threshold) for threshold in thresholds]


def _flags(scores: Scores, cuts: Scores) -> Scores:
    """F1 is a jagged function of the threshold. Blurring each decision finds the broad peak and not a lucky spike."""
    return np.asarray(expit((logit(scores.clip(1e-9, 1 - 1e-9)) - cuts) / _BLUR))


def _f1(flags: Scores, truth: Truth) -> Scores:
    """For each line of `flags`."""
    return np.asarray(2 * flags[:, truth].sum(axis=1) / (flags.sum(axis=1) + truth.sum()))


def decide(scores: Scores, thresholds: list[float | None], single_label: bool) -> Truth:
    """A label without a threshold was never learned, and is never given."""
    if single_label:
        return np.asarray(scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1]))
    return scores >= np.array([np.inf if threshold is None else threshold for threshold in thresholds])
