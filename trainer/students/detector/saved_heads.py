"""Trained heads in numpy, so that prediction on a CPU does without torch. `heads.Heads` is what they follow."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr

from trainer.students.detector.tokens import EARLIER, MESSAGE, TEXT
from trainer.students.networks.compiled import Floats


class SavedHeads:
    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._weights, self._count = weights, len(weights["verdict.bias"])

    def __call__(self, states: Floats, sides: NDArray[np.int64]) -> Floats:
        """One row's logit for each label: the mean of the heads."""
        weights = self._weights
        states = (states - weights["centre"]) / weights["spread"]
        pools = []
        for side in (MESSAGE, TEXT):
            features = self._features("features", states[sides == side])
            pools += [features.sum(axis=0) / max(1, len(features)), features.max(axis=0, initial=0)]
        verdict = self._stacked("verdict", np.concatenate(pools, axis=1)[None])[0]
        if weights["gated"].any():
            alarm = self._alarm(states, (sides == EARLIER) | (sides == MESSAGE))
            verdict = np.where(weights["gated"], -logsumexp([-alarm, -verdict, -alarm - verdict], axis=0), verdict)
        return np.asarray(verdict.mean(axis=0), dtype=np.float32)

    def _alarm(self, states: Floats, inside: NDArray[np.bool_]) -> Floats:
        by_token = self._stacked("alarm", self._features("alarm_features", states))
        by_token += (states @ self._weights["alarm_shortcut.weight"].T).reshape(by_token.shape)
        return np.asarray(logsumexp(np.where(inside[:, None, None], by_token, -30), axis=0))

    def _features(self, layer: str, states: Floats) -> Floats:
        """As [token, head, feature]."""
        features = states @ self._weights[f"{layer}.weight"].T + self._weights[f"{layer}.bias"]
        features *= ndtr(features)  # GELU
        return features.reshape(len(states), self._count, features.shape[1] // self._count)

    def _stacked(self, layer: str, features: Floats) -> Floats:
        by_head = features.swapaxes(0, 1) @ self._weights[f"{layer}.weight"]
        return by_head.swapaxes(0, 1) + self._weights[f"{layer}.bias"]
