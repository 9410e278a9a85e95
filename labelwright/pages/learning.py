"""A learning curve, whose points are a number of labelled rows and a score: its chart, and what its slope says."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from labelwright.pages.chart import Axis, Chart, Point, Series

# Twice the labels for less than this is a poor bargain.
_WORTHWHILE_GAIN = 0.01


@dataclass(frozen=True)
class Trend:
    """`gain` is what the last doubling of the rows brought, give or take `margin`."""

    verdict: Literal["rising", "flat", "unclear"]
    gain: float
    margin: float

    @property
    def sentence(self) -> str:
        conclusion = {
            "rising": "More labels should help",
            "flat": "More labels of the same kind are unlikely to help",
            "unclear": "Noise hides whether more labels would help",
        }[self.verdict]
        change = f"{'gained' if self.gain >= 0 else 'lost'} {abs(self.gain):.3f}"
        why = ", and over the last two the gain is clear" * (self.verdict == "rising" and self.gain <= self.margin)
        return f"{conclusion}: the last doubling of the rows {change}, give or take {self.margin:.3f}{why}."


def trend_of(points: Sequence[Point], margin: float, *, lower_is_better: bool = False) -> Trend:
    """Of two points or more, by rising rows. `margin` is half the 95% interval of one score.

    The scores are of the same held-out rows, so two of them differ by about as much as one varies.
    """
    last = points[-1]

    def since(share: float) -> tuple[float, float]:
        start = min(points[:-1], key=lambda point: abs(math.log2(point.x / last.x / share)))
        doublings = math.log2(last.x / start.x)
        return (last.y - start.y) * (-1 if lower_is_better else 1) / doublings, margin / doublings

    # Two doublings halve the noise. But curves bend down, so their slope is only a ceiling on what is to come.
    (gain, noise), (longer_gain, longer_noise) = since(1 / 2), since(1 / 4)
    if gain >= _WORTHWHILE_GAIN and (gain > noise or longer_gain > longer_noise):
        return Trend("rising", gain, noise)
    is_flat = min(gain + noise, longer_gain + longer_noise) < 2 * _WORTHWHILE_GAIN
    return Trend("flat" if is_flat and gain < _WORTHWHILE_GAIN else "unclear", gain, noise)


def learning_chart(title: str, measure: str, series: Sequence[Series]) -> Chart:
    """Rows are on a scale of doublings, where a line that is still straight promises more."""
    points = [point for each in series for point in each.points]
    scores = [score for point in points for score in (point.y, *(point.interval or ()))]
    rows = Axis("labelled rows", sorted({point.x for point in points}), log=True)
    return Chart(title, rows, Axis.around(measure, scores), series)
