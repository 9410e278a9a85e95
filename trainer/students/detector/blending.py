"""Mixes the models' logits, and sets thresholds that suit natural turns as well as rewrites."""

import numpy as np
from scipy.special import expit, logit

from trainer.data.examples import Scores, Truth
from trainer.students import blending
from trainer.students.detector.manifest import Blend
from trainer.students.thresholds import CANDIDATES, FEWEST_POSITIVES, choose_threshold, f1_of, soft_flags

# In log-odds.
_MOST_LOWERING, _MOST_LOWERING_ALONE = 1.5, 0.5


def blended(blend: Blend, network: Scores, lexical: Scores, second: Scores | None = None) -> Scores:
    logits = np.asarray(blend.network * network + blend.lexical * lexical + np.array(blend.offsets))
    return logits if second is None else logits + blend.second * second


def fit_blend(
    network: Scores, lexical: Scores, truth: Truth, single_label: bool, second: Scores | None = None
) -> Blend:
    """The mix of the models' held-out logits that best reads as log-odds."""
    logits, shares = ([network, lexical], [0.7, 0.3]) if second is None else ([network, lexical, second], [])
    fitted = blending.Blend.fit(logits, truth, single_label, shares)
    return Blend(**dict(zip(("network", "lexical", "second"), fitted.weights, strict=False)), offsets=fitted.offsets)


def choose_thresholds(scores: Scores, truth: Truth, natural: Truth) -> list[float]:
    """For the best macro-F1, in which "any violation on a natural turn" counts as one more label.

    Rewrites hold most of the positives and are blatant, so alone they would set thresholds that natural turns miss.
    They then come down, together and then each alone, until as many natural turns are flagged as have a violation.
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
        logits, cuts = logit(scores[natural].clip(1e-9, 1 - 1e-9)), logit(thresholds)
        margins = (logits - cuts)[:, free].max(axis=1, initial=-np.inf)
        cuts[free] -= _shortfall(margins, violates, _MOST_LOWERING)
        for n in np.flatnonzero(truth[natural].sum(axis=0) >= FEWEST_POSITIVES).tolist():
            # For calibrated scores the best F1 lies below even odds, so what a cut has above them is noise.
            cuts[n] -= _shortfall(logits[:, n] - cuts[n], truth[natural, n], _MOST_LOWERING_ALONE + max(cuts[n], 0))
        thresholds[free] = expit(cuts[free])
    return [float(threshold) for threshold in thresholds]


def _shortfall(margins: Scores, truth: Truth, most: float) -> float:
    """How far a cut must come down to flag as many rows as are positive."""
    return float(np.clip(-np.sort(margins)[-truth.sum()], 0, most))
