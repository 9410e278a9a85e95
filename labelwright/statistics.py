"""Intervals, tests and measures of agreement. They do without scipy, whose import would take 25 MB."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import count as count_from
from itertools import product
from statistics import NormalDist
from typing import Any

Interval = tuple[float, float]
# A row's or a dialogue's counts in run A, followed by the same counts in run B.
Unit = tuple[float, ...]
Value = Callable[[Sequence[float]], float | None]

_GRID = 6
_FEWEST_UNITS = 10
_MOST_BLOCKS = 1000
_DRAWS_AT_ONCE = 100
_MOST_UNDEFINED_SHARE = 0.025


def exact_interval(hits: float, count: float, confidence: float = 0.95) -> Interval:
    """Clopper and Pearson's, for a share. The counts may be weighted. With nothing counted it is 0 to 1."""
    tail, misses = (1 - confidence) / 2, count - hits
    low = _beta_quantile(hits, misses + 1, tail) if hits > 0 else 0.0
    return low, 1 - _beta_quantile(misses, hits + 1, tail) if misses > 0 else 1.0


@lru_cache(4096)
def _beta_quantile(a: float, b: float, chance: float) -> float:
    """By Newton's method on the logarithms of both. A step that leaves the bracket halves it instead."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    low, high, x = 0.0, 1.0, a / (a + b)
    for _ in range(200):
        front = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)
        is_left = x < (a + 1) / (a + b + 2)
        below = front * _beta_fraction(a, b, x) if is_left else 1 - front * _beta_fraction(b, a, 1 - x)
        low, high = (x, high) if below < chance else (low, x)
        step = math.log(chance / below) * below * (1 - x) / front if below > 0 and front > 0 else math.inf
        then = x * math.exp(min(step, 700))
        if abs(step) < 1e-10 or then < 1e-300 or high - low < 1e-15 * high:
            return min(high, max(low, then))
        x = then if low < then < high else (low + high) / 2
    return x


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    above, under, value = math.inf, 1.0, 1 / a
    for turn in count_from(1):
        m = turn // 2
        term = x * (-(a + m) * (a + b + m) if turn % 2 else m * (b - m)) / ((a + turn - 1) * (a + turn))
        above, under = (1 + term / above) or 1e-300, 1 / ((1 + term * under) or 1e-300)
        value *= above * under
        if turn % 2 and not abs(above * under - 1) > 1e-14:
            break
    return value


def percent_interval(units: Mapping[Unit, int], value: Value, weight: float = 1) -> Interval | None:
    """For a percentage that is made of summed counts, from how many units have each. Undefined where it is.

    This is Korn and Graubard's: Clopper and Pearson's interval, for as many independent trials as would vary as much.
    For plain right-or-wrong rows that is their number. `weight` is what a unit is worth.
    """
    total = total_of(units)
    if not units or (found := value(total)) is None:
        return None
    # A unit with nothing to get right or wrong is no trial.
    count = sum(times for unit, times in units.items() if value(unit) is not None)
    share, trials = min(1, max(0, found / 100)), float(count)
    if not units.keys() <= {(0, 1), (1, 1)} and count > 1:
        without = [(value([a - b for a, b in zip(total, unit, strict=True)]), times) for unit, times in units.items()]
        jackknife = sum(times * ((found if other is None else other) - found) ** 2 for other, times in without) / 1e4
        # A few units can be alike by luck, so none counts for more than its own items.
        trials = min(share * (1 - share) / jackknife, max(count, *total)) if jackknife > 1e-12 else count
        t_squared = (count - 1) * (1 / _beta_quantile((count - 1) / 2, 0.5, 0.05) - 1)
        trials *= NormalDist().inv_cdf(0.975) ** 2 / t_squared
    low, high = exact_interval(share * trials * weight, trials * weight)
    return min(found, 100 * low), max(found, 100 * high)


def total_of(units: Mapping[Unit, int]) -> Unit:
    return _sum([tuple(times * count for count in unit) for unit, times in units.items()])


def joint_interval(figure: Callable[[Sequence[float]], float], shares: Sequence[tuple[float, Interval]]) -> Interval:
    """How far `figure` moves over the ellipse that the intervals of independent shares span.

    For a weighted sum this is the method of variance estimates recovery (MOVER), and for a ratio of two such sums, as
    kappa is, it is that method's Fieller form.
    """
    values = [
        figure(
            [
                share + step * (high - share if step > 0 else share - low)
                for (share, (low, high)), step in zip(shares, direction, strict=True)
            ]
        )
        for direction in _directions(len(shares))
    ]
    return min(values), max(values)


@cache
def _directions(dimensions: int) -> list[list[float]]:
    points = product(range(-_GRID, _GRID + 1), repeat=dimensions)
    return [[x / math.hypot(*point) for x in point] for point in points if max(map(abs, point)) == _GRID]


def kappa_of(table: Mapping[Any, float]) -> float | None:
    """Cohen's, from how often each pair of values occurs. Undefined where both sides always give the same one."""
    first, second = defaultdict[Any, float](int), defaultdict[Any, float](int)
    count = agreed = 0.0
    for (a, b), times in table.items():
        first[a] += times
        second[b] += times
        count, agreed = count + times, agreed + times * (a == b)
    by_chance = sum(first[value] * second[value] for value in first)
    return None if by_chance == count * count else (count * agreed - by_chance) / (count * count - by_chance)


@dataclass(frozen=True)
class Lead:
    """`interval` is for B minus A. Where there is none, `problem` says why."""

    a: float | None
    b: float | None
    interval: Interval | None = None
    problem: str | None = None

    @property
    def better(self) -> str | None:
        low, high = self.interval or (0, 0)
        return "B" if low > 0 else "A" if high < 0 else None


def lead_of(units: Sequence[Unit], value: Value, draws: int = 2000, comparisons: int = 1) -> Lead:
    """How far one run leads another, with a 95% interval from a bootstrap that keeps a unit's results together.

    Among several `comparisons` it is widened by Bonferroni's rule, so that all of them hold together 95 times in 100.
    """
    if not units:
        return Lead(None, None, problem="nothing has a right answer in both runs")
    units, half = sorted(units), len(units[0]) // 2  # Sorted, so that the order of rows changes nothing.

    def difference(counts: Sequence[float]) -> float | None:
        a, b = value(counts[:half]), value(counts[half:])
        return None if a is None or b is None else b - a

    total = _sum(units)
    a, b = value(total[:half]), value(total[half:])
    if a is None or b is None:
        return Lead(a, b, problem="the score is undefined")
    if not (unequal := [unit for unit in dict.fromkeys(units) if unit[:half] != unit[half:]]):
        return Lead(a, b, problem="the two runs score alike throughout")
    if len(units) < _FEWEST_UNITS:
        return Lead(a, b, problem=f"an interval needs {_FEWEST_UNITS} or more")

    def sway(unit: Unit) -> float:
        return abs((difference(_sum([total, unit])) or 0) - (difference(_sum([total, unit[half:] + unit[:half]])) or 0))

    # A plain bootstrap takes four wins and no loss for a sure lead. Adding one made-up win for each side cures that,
    # as it does in Bonett and Price's interval for paired proportions.
    widest = max(unequal, key=sway)
    chance = random.Random(0)
    blocks = _blocks([*units, widest, widest[half:] + widest[:half]], chance)
    leads = sorted(lead for lead in map(difference, _resampled(blocks, draws, chance)) if lead is not None)
    if len(leads) < (1 - _MOST_UNDEFINED_SHARE) * draws:
        return Lead(a, b, problem="the score rests on too few of them")
    tail = int(0.025 * len(leads))
    # The draws are too few to show tails that thin, so the ends move out as a normal curve's would.
    wider = NormalDist().inv_cdf(0.025 / comparisons) / NormalDist().inv_cdf(0.025)
    reaches = min(leads[tail] - (b - a), 0), max(leads[-1 - tail] - (b - a), 0)
    low, high = (round(b - a + wider * reach, 12) + 0.0 for reach in reaches)
    return Lead(a, b, (low, high))


def _resampled(blocks: list[Unit], draws: int, chance: random.Random) -> Iterator[list[float]]:
    """The sums of each draw. numpy goes on with `chance`'s own stream, which no release of either changes."""
    import numpy as np

    *words, place = chance.getstate()[1]
    stream, columns = np.random.RandomState(), np.array(blocks, dtype=float).T.copy()
    stream.set_state(("MT19937", np.array(words, dtype=np.uint32), place, 0, 0.0))
    for start in range(0, draws, _DRAWS_AT_ONCE):
        picks = (stream.random_sample((min(_DRAWS_AT_ONCE, draws - start), len(blocks))) * len(blocks)).astype(int)
        yield from np.transpose([column[picks].sum(axis=1) for column in columns]).tolist()


def _blocks(units: list[Unit], chance: random.Random) -> list[Unit]:
    """Sums of randomly dealt units vary as the units do, and bound the time that a large run takes."""
    if len(units) <= 2 * _MOST_BLOCKS:
        return units
    chance.shuffle(units)
    return [_sum(units[start::_MOST_BLOCKS]) for start in range(_MOST_BLOCKS)]


def _sum(units: Sequence[Unit]) -> Unit:
    return tuple(map(sum, zip(*units, strict=True)))
