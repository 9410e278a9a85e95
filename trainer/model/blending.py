"""Mixes the models' logits into probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax, softmax

from trainer.manifest import Blend
from trainer.rows.truth import Scores, Truth


def probabilities(logits: Scores, single_label: bool) -> Scores:
    scores: Scores = softmax(logits, axis=1) if single_label else expit(logits)
    return scores


def blended(blend: Blend, network: Scores, lexical: Scores, second: Scores | None = None) -> Scores:
    logits = np.asarray(blend.network * network + blend.lexical * lexical + np.array(blend.offsets))
    return logits if second is None else logits + blend.second * second


def fit_blend(
    network: Scores, lexical: Scores, truth: Truth, single_label: bool, second: Scores | None = None
) -> Blend:
    """The mix of the models' held-out logits that best reads as log-odds."""

    def blend(guess: Scores) -> Blend:
        return Blend(network=guess[0], second=guess[1], lexical=guess[2], offsets=guess[3:].tolist())

    def cost(guess: Scores) -> float:
        logits = blended(blend(guess), network, lexical, second)
        fit = log_softmax(logits, axis=1)[truth] if single_label else log_expit(np.where(truth, logits, -logits))
        # The penalty keeps a handful of rows from moving the blend far from where it starts.
        return float(-fit.sum() + 2 * ((guess - start) ** 2).sum())

    start = np.array(([0.7, 0.0, 0.3] if second is None else [0.35, 0.35, 0.3]) + [0.0] * truth.shape[1])
    return blend(minimize(cost, start, bounds=[(0, None)] * 3 + [(None, None)] * truth.shape[1]).x)
