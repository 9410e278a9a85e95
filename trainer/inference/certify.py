"""Finds how confident a student must be for its labels to agree with the teacher's at a promised rate.

This is "Learn then Test" (Angelopoulos et al., 2021). Cutoffs are tried in a fixed order, strictest first, each with an
exact binomial test. Trying them all and keeping the best would void the bound. So the risk is dealt out beforehand to a
few cutoffs: one that passes hands its risk on to the next, and one that fails loses it (Wiens's fallback procedure).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from trainer.data.examples import Scores, Truth

RISK = 0.05

# Of the new rows, those that each cutoff keeps.
_SHARES = np.linspace(0.01, 1, 100)
# The risk starts where the test is likeliest to pass. The student may misjudge its mistakes, so there are several
# starts. Each has what part to take of the best share, how many times the fewest rows it must keep, and its part of the
# risk.
_STARTS = ((1, 1.6, 0.9), (1 / 2, 1, 0.1))
# Where mistakes may bunch in dialogues a row counts for less, so some of the risk starts later.
_STARTS_IN_GROUPS = ((1, 4, 0.2), (1, 1.6, 0.7), (1 / 2, 1, 0.1))


@dataclass(frozen=True)
class Certificate:
    """Of the `checked` held-out rows at or above `cutoff`, `agreed` had all their labels right."""

    cutoff: float
    checked: int
    agreed: int


def fewest_rows(agreement: float, risk: float = RISK) -> int:
    """How many rows it takes to certify `agreement`, if none of them is wrong."""
    return math.ceil(math.log(risk) / math.log(agreement))


def certify(
    new: Scores, held_out: Scores, agrees: Truth, groups: Sequence[str], agreement: float
) -> Certificate | None:
    """The lowest cutoff that can be certified. `new` and `held_out` hold the confidence of each row.

    `new` are other rows than the held-out ones. They only place the cutoffs, so any rows keep the bound.
    """
    if not len(new) or len(held_out) < fewest_rows(agreement):
        return None
    names, group_of = np.unique(groups, return_inverse=True)
    cutoffs = np.quantile(new, 1 - _SHARES, method="lower")
    risks = _dealt_risks(new, cutoffs, len(held_out), len(names), agreement)
    risk, lowest = 0.0, None
    for cutoff, added in zip(cutoffs.tolist(), risks, strict=True):
        risk, kept = risk + added, held_out >= cutoff
        if risk and _lower_bound(agrees[kept], group_of[kept], risk) >= agreement:
            lowest = Certificate(cutoff, int(kept.sum()), int(agrees[kept].sum()))
        else:
            risk = 0.0
    return lowest


def _dealt_risks(new: Scores, cutoffs: Scores, rows: int, groups: int, agreement: float) -> Scores:
    """The risk that each cutoff starts with, by the student's own estimate of its mistakes and by no held-out row.

    A strict cutoff leaves so few rows that one slip fails it, and a loose one lets in too many mistakes.
    """
    expected = np.array([1 - new[new >= cutoff].mean() for cutoff in cutoffs])
    best, risks = _SHARES[np.argmax(np.sqrt(_SHARES) * (1 - agreement - expected))], np.zeros(len(_SHARES))
    for part, margin, weight in _STARTS if groups == rows else _STARTS_IN_GROUPS:
        least = margin * fewest_rows(agreement, weight * RISK) / math.sqrt(rows * groups)
        risks[min(len(_SHARES) - 1, int(np.searchsorted(_SHARES, max(part * best, least))))] += weight * RISK
    return risks


def _lower_bound(agrees: Truth, group_of: NDArray[np.intp], risk: float) -> float:
    """Clopper-Pearson, on fewer rows where mistakes bunch in dialogues (Korn and Graubard, 1998)."""
    if not agrees.any():
        return 0.0
    rate, sizes = agrees.mean(), np.bincount(group_of)
    # Few mistakes, or none, cannot show how they bunch. So count one more dialogue, of typical size, that is all wrong.
    typical = (sizes**2).sum() / sizes.sum()
    spread = (np.bincount(group_of, agrees - rate) ** 2).sum() + typical**2
    rows = len(agrees) / max(1.0, spread / (len(agrees) * rate * (1 - rate) + typical))
    return float(betaincinv(rows * rate, rows * (1 - rate) + 1, risk))
