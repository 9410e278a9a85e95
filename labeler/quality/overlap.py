"""Precision, recall and F1 of what was given against what is right, be it spans or labels."""

from collections.abc import Collection, Sequence

from labelwright.statistics import Unit, Value


def overlap(given: Collection[object], right: Collection[object]) -> Unit:
    """How many were given rightly, were given, and are right."""
    return sum(each in right for each in given), len(given), len(right)


def f1(counts: Sequence[float]) -> float | None:
    return 200 * counts[0] / (counts[1] + counts[2]) if counts[1] + counts[2] else None


def precision(counts: Sequence[float]) -> float | None:
    return 100 * counts[0] / counts[1] if counts[1] else None


def recall(counts: Sequence[float]) -> float | None:
    return 100 * counts[0] / counts[2] if counts[2] else None


# As percentages, of summed overlaps.
MEASURES: dict[str, Value] = {"F1": f1, "precision": precision, "recall": recall}
