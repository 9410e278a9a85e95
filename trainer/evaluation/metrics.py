"""Precision, recall, F1 and distance on a scale, with 95% intervals that resample whole groups."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from trainer.data.examples import Scores, Truth
from trainer.evaluation import Figures

# Sums of randomly dealt groups vary as the groups do, and keep this quick for a million of them.
_MOST_BLOCKS = 2000
_Z = 1.959964


class Scorer:
    """Scores decisions about one set of rows. Each figure is None when undefined, and has a `<name>_ci` beside it."""

    def __init__(self, groups: Sequence[str], resamples: int) -> None:
        chance, numbers = np.random.default_rng(0), {name: n for n, name in enumerate(sorted({*groups}))}
        self.groups, blocks = len(numbers), min(len(numbers), _MOST_BLOCKS)
        block_of = (chance.permutation(self.groups) % blocks)[[numbers[name] for name in groups]]
        self._members = csr_array((np.ones(len(groups)), (block_of, np.arange(len(groups)))))
        draws = (np.bincount(chance.integers(blocks, size=blocks), minlength=blocks) for _ in range(resamples))
        self._draws = np.column_stack([np.ones(blocks), *draws])
        (self._rows,) = self._totals(np.ones((len(groups), 1)))

    def labels(self, truth: Truth, given: Truth) -> list[Figures]:
        """For each column."""
        return [self._label(*totals) for totals in zip(*map(self._totals, (truth & given, truth, given)), strict=True)]

    def _label(self, hits: Scores, positives: Scores, flagged: Scores) -> Figures:
        # With no negatives, precision would be 1 whatever the student did.
        both = bool(0 < positives[0] < self._rows[0])
        return {
            **self._share("precision", hits, flagged, defined=both),
            **self._share("recall", hits, positives),
            **self._f1("f1", hits, positives + flagged, defined=both),
            **self._share("false_alarm_rate", flagged - hits, self._rows - positives),
            "support": int(positives[0]),
            "flagged": int(flagged[0]),
        }

    def averages(self, truth: Truth, given: Truth, counted: Sequence[int]) -> Figures:
        """Micro-F1 over all labels, and macro-F1 over the columns `counted`."""
        hits, positives, flagged = map(self._totals, (truth & given, truth, given))
        both = positives + flagged
        figures = self._f1("micro_f1", hits.sum(axis=0), both.sum(axis=0), defined=bool(truth.any()))
        if not counted:
            return figures | _undefined("macro_f1")
        hits, both, present = hits[counted], both[counted], positives[counted] > 0
        each = np.divide(2 * hits, both, out=np.zeros_like(hits), where=present)
        macro = each.sum(axis=0)[present.any(axis=0)] / present.sum(axis=0)[present.any(axis=0)]
        # Resampling lowers the F1 of small classes. With many, the whole interval would lie below the figure.
        low, high = (float(np.clip(end + macro[0] - np.median(macro), 0, 1)) for end in _interval(macro))
        if low == high:
            low, high = self._f1("f1", hits.sum(axis=0), both.sum(axis=0))["f1_ci"]
        return figures | {"macro_f1": float(macro[0]), "macro_f1_ci": [low, high]}

    def share(self, name: str, marked: Truth) -> Figures:
        """Of the rows."""
        return self._share(name, self._totals(marked[:, None])[0], self._rows)

    def distances(self, truth: Truth, given: Truth, levels: Sequence[float]) -> Figures:
        """On a scale, whose `levels` are the columns. The error is in its own units, and the others count its steps."""
        ours, theirs, values = given.argmax(axis=1), truth.argmax(axis=1), np.array(levels)
        terms = [abs(values[ours] - values[theirs]), (ours - theirs) ** 2, ours, theirs, ours**2 + theirs**2]
        error, squared, our_mean, their_mean, squares = self._totals(np.column_stack(terms)) / self._rows
        by_chance = squares - 2 * our_mean * their_mean
        kappa = 1 - np.divide(squared, by_chance, out=np.ones_like(squared), where=by_chance > 1e-9)
        figures: Figures = {"mae": float(error[0]), "mae_ci": _interval(error)}
        figures |= {"kappa": float(kappa[0]), "kappa_ci": _interval(kappa)}
        # Where all rows are equally far off, resampling finds no spread, but new rows may differ by a step.
        fewest_alike = _wilson(1, self.groups)[0]
        if not np.ptp(terms[0]):
            reach = (1 - fewest_alike) * float(np.ptp(values)) / max(len(values) - 1, 1)
            figures["mae_ci"] = [max(figures["mae"] - reach, 0), figures["mae"] + reach]
        if not error[0]:
            figures["kappa_ci"][0] = fewest_alike
        undefined = {} if np.ptp(theirs) else _undefined("kappa")
        return figures | undefined | self.share("within_one", abs(ours - theirs) <= 1)

    def _totals(self, marks: Truth | Scores) -> Scores:
        """A line for each column, with its sum: first in the rows as they are, then in each resample."""
        totals: Scores = (self._members @ csr_array(marks)).T @ self._draws
        return totals

    def _share(self, name: str, hits: Scores, trials: Scores, defined: bool = True) -> Figures:
        if not defined or not trials[0]:
            return _undefined(name)
        share, (low, high) = float(hits[0] / trials[0]), _interval(hits[trials > 0] / trials[trials > 0])
        # Resampling 16 hits out of 16 only ever gives 100%, so no interval may be narrower than Wilson's.
        # Copies of a row add nothing to that, so there are no more trials than groups.
        floor = _wilson(share, min(float(trials[0]), self.groups) if low == high else float(trials[0]))
        return {name: share, f"{name}_ci": [min(low, floor[0]), max(high, floor[1])]}

    def _f1(self, name: str, hits: Scores, positives_and_flags: Scores, defined: bool = True) -> Figures:
        """F1 is a rising function of the Jaccard index, which is a plain share."""
        jaccard, interval = self._share(name, hits, positives_and_flags - hits, defined).values()
        if jaccard is None:
            return _undefined(name)
        return {name: 2 * jaccard / (1 + jaccard), f"{name}_ci": [2 * end / (1 + end) for end in interval]}


def _undefined(name: str) -> Figures:
    return {name: None, f"{name}_ci": None}


def _interval(values: Scores) -> list[float]:
    ordered, tail = np.sort(values), int(0.025 * (len(values) - 1))
    return [float(ordered[tail]), float(ordered[-1 - tail])]


def _wilson(share: float, count: float) -> tuple[float, float]:
    middle, reach = share * count + _Z**2 / 2, _Z * math.sqrt(share * (1 - share) * count + _Z**2 / 4)
    return max((middle - reach) / (count + _Z**2), 0.0), min((middle + reach) / (count + _Z**2), 1.0)
