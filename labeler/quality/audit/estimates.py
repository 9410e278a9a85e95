"""One label's figures, from what the judge said of every row and what a reviewer said of a random sample."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from labelwright.statistics import Interval, exact_interval, joint_interval, kappa_of

# Whether the judge gave a row the label. None for a row that failed, which is a miss only if it deserves the label.
Said = bool | None


class Estimate(BaseModel):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def within(cls, value: float, interval: Interval) -> "Estimate":
        return cls(value=value, low=min(value, interval[0]), high=max(value, interval[1]))


class LabelFigures(BaseModel):
    """A figure that the sample leaves undefined is null."""

    name: str
    sampled: int
    flagged: int
    positives: int
    precision: Estimate | None
    recall: Estimate | None
    kappa: Estimate | None
    judge_rate: float
    rate: Estimate | None


def share_of(hits: int, count: int, weight: float) -> Estimate | None:
    """`weight` is what a sampled row is worth: under 1 if the rows were not drawn one by one."""
    return Estimate.within(hits / count, exact_interval(hits * weight, count * weight)) if count else None


def label_figures(
    name: str, everywhere: Counter[Said], sample: Counter[tuple[Said, bool]], weight: float = 1
) -> LabelFigures:
    """`sample` counts pairs of what the judge said and what is true."""
    flagged = sample[True, True] + sample[True, False]
    positives = sum(count for (_, is_true), count in sample.items() if is_true)
    sizes = {said: count / everywhere.total() for said, count in everywhere.items() if count}
    rate = kappa = None
    if sample.total():
        shares = [_true_share(said, sample, positives / sample.total(), weight) for said in sizes]

        def rate_at(true: Sequence[float]) -> float:
            return min(1, sum(size * share for size, share in zip(sizes.values(), true, strict=True)))

        def kappa_at(true: Sequence[float]) -> float:
            table: dict[tuple[Said, bool], float] = {}
            for (said, size), share in zip(sizes.items(), true, strict=True):
                table[said, True], table[said, False] = size * share, size * (1 - share)
            return _kappa(table) or 0

        rate = Estimate.within(rate_at([share for share, _ in shares]), joint_interval(rate_at, shares))
        if (value := _kappa(sample)) is not None:
            kappa = Estimate.within(value, joint_interval(kappa_at, shares))
    return LabelFigures(
        name=name,
        sampled=sample.total(),
        flagged=flagged,
        positives=positives,
        precision=share_of(sample[True, True], flagged, weight),
        recall=share_of(sample[True, True], positives, weight),
        kappa=kappa,
        judge_rate=sizes.get(True, 0),
        rate=rate,
    )


def _kappa(table: Mapping[tuple[Said, bool], float]) -> float | None:
    """A failed row lacks the label, as it does for precision and recall."""
    merged = defaultdict[tuple[bool, bool], float](int)
    for (said, is_true), count in table.items():
        merged[bool(said), is_true] += count
    return kappa_of(merged)


def _true_share(
    said: Said, sample: Counter[tuple[Said, bool]], overall: float, weight: float
) -> tuple[float, Interval]:
    """Among the rows of which the judge said this.

    Weighting these by their known sizes is prediction-powered inference for a yes-or-no prediction. Where none of them
    was sampled, the judge is taken at its word, and the interval allows anything.
    """
    if found := share_of(sample[said, True], sample[said, True] + sample[said, False], weight):
        return found.value, (found.low, found.high)
    return overall if said is None else float(said), (0, 1)
