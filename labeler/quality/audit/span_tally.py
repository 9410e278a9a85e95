"""Precision, recall and F1 of a field's spans, in all and by type."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from labeler.quality.audit.estimates import Estimate
from labeler.quality.fields import ABSENT, Field
from labeler.quality.overlap import MEASURES, overlap
from labeler.quality.spans import Quoting
from labelwright.statistics import Unit, Value, percent_interval, total_of


class SpanFigures(BaseModel):
    """`type` is null for all types together. A span is `right` if its start, end and type all are."""

    field: str
    type: str | None
    gold: int
    given: int
    right: int
    f1: Estimate | None
    precision: Estimate | None
    recall: Estimate | None


class SpanTally:
    """The spans of one row stand or fall together, so the intervals count rows."""

    def __init__(self, field: Field, quoting: Quoting) -> None:
        self._field, self._quoting = field, quoting
        self._all, self._types = Counter[Unit](), defaultdict[str, Counter[Unit]](Counter)

    def add(self, output: Any, answer: Any) -> None:
        if (value := self._field.value_in(answer)) is ABSENT:
            return
        given, right = self._quoting.spans(self._field.value_in(output, None)), self._quoting.spans(value)
        self._all[overlap(given, right)] += 1
        for kind in {span.type for span in (*given, *right)} if self._quoting.type_key else ():
            self._types[kind][overlap(*({span for span in each if span.type == kind} for each in (given, right)))] += 1

    def figures(self, weight: float) -> Iterator[SpanFigures]:
        for kind, units in [(None, self._all), *sorted(self._types.items())] if self._all else ():
            right, given, gold = map(int, total_of(units))
            estimates = {name.lower(): _estimate(units, value, weight) for name, value in MEASURES.items()}
            yield SpanFigures(field=self._field.name, type=kind, gold=gold, given=given, right=right, **estimates)


def _estimate(units: Counter[Unit], value: Value, weight: float) -> Estimate | None:
    if (found := value(total_of(units))) is None:
        return None
    low, high = percent_interval(units, value, weight) or (0, 100)
    return Estimate.within(found / 100, (low / 100, high / 100))
