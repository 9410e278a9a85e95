"""Mixes the models' logits, and sets thresholds that suit natural turns as well as rewrites."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax, logit

from trainer.data.examples import Scores, Truth
from trainer.students.detector.manifest import Blend
from trainer.students.thresholds import CANDIDATES, FEWEST_POSITIVES, choose_threshold, f1_of, probabilities, soft_flags

# In log-odds.
_MOST_LOWERING = 1.5


def blended(blend: Blend, network: Scores, lexical: Scores, second: Scores | None = None) -> Scores:
    logits = np.asarray(blend.network * network + blend.lexical * lexical + np.array(blend.offsets))
    return logits if second is None else logits + blend.second * second


def fit_blend(
    network: Scores, lexical: Scores, truth: Truth, single_label: bool, second: Scores | None = None
) -> Blend:
    """The mix of the models' held-out logits that best reads as log-odds."""

    def blend(guess: Scores) -> Blend:
        return Blend(network=guess[0], second=guess[1], lexical=guess[2], offsets=guess[3:].tolist())

    def cost(guess: Scores) -> tuple[float, Scores]:
        """With its gradient, which would otherwise take a pass over the rows for each label."""
        logits = blended(blend(guess), network, lexical, second)
        fit = log_softmax(logits, axis=1)[truth] if single_label else log_expit(np.where(truth, logits, -logits))
        errors = probabilities(logits, single_label) - truth
        slopes = [0 if each is None else (errors * each).sum() for each in (network, second, lexical)]
        # The penalty keeps a handful of rows from moving the blend far from where it starts.
        moved = guess - start
        return float(-fit.sum() + 2 * (moved**2).sum()), np.array([*slopes, *errors.sum(axis=0)]) + 4 * moved

    start = np.array(([0.7, 0.0, 0.3] if second is None else [0.35, 0.35, 0.3]) + [0.0] * truth.shape[1])
    return blend(minimize(cost, start, jac=True, bounds=[(0, None)] * 3 + [(None, None)] * truth.shape[1]).x)


def choose_thresholds(scores: Scores, truth: Truth, natural: Truth) -> list[float]:
    """For the best macro-F1, in which "any violation on a natural turn" counts as one more label.

    Rewrites hold most of the positives and are blatant, so alone they would set thresholds that natural turns miss.
    They then come down together until as many natural turns are flagged as have a violation.
    """
    thresholds = np.array([choose_threshold(*label) for label in zip(scores.T, truth.T, strict=True)])
    violates: Truth = np.asarray(truth[natural].any(axis=1))
    if not natural.all() and violates.sum() >= FEWEST_POSITIVES:
        free = np.flatnonzero(truth.sum(axis=0) >= FEWEST_POSITIVES).tolist()
        for n in free * 2:  # Twice round, as each label's best depends on what the others flag.
            flags = soft_flags(scores[:, n], CANDIDATES[:, None])
            by_others = np.delete(soft_flags(scores[natural], logit(thresholds)), n, axis=1).max(axis=1, initial=0)
            merit = np.add(f1_of(flags, truth[:, n]), f1_of(np.maximum(flags[:, natural], by_others), violates))
            thresholds[n] = expit(CANDIDATES[np.argmax(merit)])
        # A few natural positives are too noisy to pull hard enough, but their number is known fairly well.
        margins = (logit(scores[natural].clip(1e-9, 1 - 1e-9)) - logit(thresholds))[:, free].max(
            axis=1, initial=-np.inf
        )
        shortfall = np.sort(margins)[-violates.sum()]
        thresholds[free] = expit(logit(thresholds[free]) + np.clip(shortfall, -_MOST_LOWERING, 0))
    return [float(threshold) for threshold in thresholds]
