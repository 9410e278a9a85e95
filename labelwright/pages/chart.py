"""A line chart, as the numbers that the `chart` macro draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from labelwright.statistics import Interval


@dataclass(frozen=True)
class Axis:
    """It runs from the first of its rising `ticks` to the last."""

    title: str
    ticks: Sequence[float] = (0, 0.5, 1)
    log: bool = False

    @classmethod
    def around(cls, title: str, values: Sequence[float]) -> Self:
        """With round ticks, a hundredth apart at the least, so that no zoom makes a hill of nothing."""
        low, high = min(values), max(values)
        steps = (digit * 10.0**power for power in range(-2, 16) for digit in (1, 2, 5))
        step = next(step for step in steps if high - low <= 4 * step)
        last = math.ceil(round(high / step, 6))
        first = min(math.floor(round(low / step, 6)), last - 2 if last >= 2 else last)
        return cls(title, [round(n * step, 2) for n in range(first, max(last, first + 2) + 1)])

    def place(self, value: float) -> float:
        """From 0 at its start to 1 at its end."""
        low, at, high = (math.log(each) if self.log else each for each in (self.ticks[0], value, self.ticks[-1]))
        return (at - low) / (high - low) if high > low else 0.5

    @property
    def labels(self) -> list[tuple[float, str]]:
        """Places and texts, less those that would run into the next."""
        kept: list[tuple[float, str]] = []
        for tick in reversed(self.ticks):
            if not kept or kept[-1][0] - self.place(tick) >= 0.15:
                kept.append((self.place(tick), f"{tick:,.10g}"))
        return kept


@dataclass(frozen=True)
class Point:
    """`interval` is of y."""

    x: float
    y: float
    interval: Interval | None = None


@dataclass(frozen=True)
class Series:
    """One with a `name` is in the legend. A `guide` is a dashed line to compare with, such as a target."""

    points: Sequence[Point]
    name: str = ""
    dots: bool = True
    guide: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
