"""The threshold of a critical label, which buys recall with false alarms: only so many, and it says how many."""

import math

import numpy as np

from labelwright.settings import Train
from labelwright.terminal import notice
from trainer.data.examples import Scores, Truth
from trainer.students.thresholds import FEWEST_POSITIVES


def critical_threshold(name: str, best: float, scores: Scores, truth: Truth, kinds: Truth, recipe: Train) -> float:
    """The `best` one, lowered towards `critical_recall`.

    The price is capped in each of the two `kinds` of row, so that many easy rows cannot hide what it does to hard ones.
    """
    if truth.sum() < FEWEST_POSITIVES or truth.all():
        return best
    harmless = [own for kind in (kinds, ~kinds) if (own := scores[kind & ~truth]).size]

    def price(threshold: float) -> float:
        return max(float(((own >= threshold) & (own < best)).mean()) for own in harmless)

    wanted = min(best, float(np.quantile(scores[truth], 1 - recipe.critical_recall, method="lower")))
    steps = [*np.sort(scores[truth & (scores >= wanted) & (scores < best)]).tolist(), best]
    threshold = next(step for step in steps if price(step) <= recipe.critical_false_alarms)
    notice(
        f"{name} catches {(scores[truth] >= threshold).mean():.0%} of its held-out positives, "
        f"and flags {(scores[~truth] >= threshold).mean():.1%} of the rest."
    )
    if threshold > wanted:
        notice(
            f"To reach train.critical_recall ({recipe.critical_recall:.0%}), raise train.critical_false_alarms to "
            f"{math.ceil(1000 * price(wanted)) / 1000}."
        )
    return float(threshold)
