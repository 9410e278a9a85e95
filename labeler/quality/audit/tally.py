"""Counts what the judge said against what the sample says, in one pass over the rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import Any

from pydantic import BaseModel

from labeler.quality.audit.estimates import Estimate, LabelFigures, Said, label_figures, share_of
from labeler.quality.audit.mistakes import wrong_fields
from labeler.quality.audit.span_tally import SpanFigures, SpanTally
from labeler.quality.fields import ABSENT, Field
from labeler.quality.labels import JudgedRow
from labeler.quality.sample import Sample
from labeler.quality.values import spelled
from labelwright.labels.adapter import Part
from labelwright.statistics import exact_interval, kappa_of

_SURE = 0.999
_MOST_CONFUSIONS = 10


class Confusion(BaseModel):
    right: str
    judged: str
    rows: int


class Agreement(BaseModel):
    """How often the judge gave exactly the reviewer's value. Only a choice has `kappa` and `confusions`."""

    field: str
    sampled: int
    share: Estimate | None
    kappa: float | None
    confusions: list[Confusion]


class Slice(BaseModel):
    name: str
    title: str
    rows: int
    failed: int
    sampled: int
    labels: list[LabelFigures]
    agreement: list[Agreement]
    spans: list[SpanFigures]


class _Marks:
    """The yes-or-no labels of some fields. `always` are listed even if nobody gave them."""

    def __init__(self, fields: list[Field], always: set[str], marks_in: Callable[[Any], set[str]]) -> None:
        self._fields, self._names, self._marks_in = fields, always, marks_in
        # How often the judge gave each, in all rows and in the sample.
        self.given, self.sampled = Counter[str](), Counter[str]()
        self._pairs = Counter[tuple[frozenset[str] | None, frozenset[str]]]()

    def add(self, output: Any, answer: Any) -> None:
        said = self._marks_in(output)
        for name in said:
            self.given[name] += 1
        if answer is not ABSENT:
            self.sampled.update(said)
            if all(field.value_in(answer) is not ABSENT for field in self._fields):
                self._pairs[None if output is None else frozenset(said), frozenset(self._marks_in(answer))] += 1

    def figures(self, rows: int, failed: int, weight: float) -> Iterator[LabelFigures]:
        labelled = self.given - Counter(dict.fromkeys(self._marks_in(None), failed))
        for name in sorted(self._names.union(labelled, *(true for _, true in self._pairs))):
            sample = Counter[tuple[Said, bool]]()
            for (said, true), count in self._pairs.items():
                sample[None if said is None else name in said, name in true] += count
            everywhere = Counter[Said]({True: labelled[name], False: rows - failed - labelled[name], None: failed})
            yield label_figures(name, everywhere, sample, weight)


class Tally:
    """Of one part of the rows. With `any_label`, having any label at all is scored too, under that name."""

    def __init__(self, sample: Sample, any_label: str | None) -> None:
        self.rows = self.answered = self.wrong = self._failed = 0
        # The sizes of the dialogues, in all rows and in the sample.
        self.dialogues, self.sampled_dialogues = Counter[str](), Counter[str]()
        self._sample, fields = sample, sample.fields
        self.marks = [
            _Marks([field], field.marks(field.options if field.kind != "flag" else True), field.marks_in)
            for field in fields
            if field.is_label
        ]
        self._scored = list(self.marks)
        if name := any_label:
            self._scored.insert(0, _Marks(fields, {name}, lambda output: {name for f in fields if f.marks_in(output)}))
        self._agreed = [(field, Counter[bool]()) for field in fields if field.kind != "flag"]
        # Each pair of the right choice and the judge's, which is None if the row failed.
        self._choices = {field.name: Counter[tuple[str, str | None]]() for field in fields}
        self._spans = [SpanTally(field, field.quoting) for field in fields if field.quoting]

    def add(self, row: JudgedRow) -> None:
        output, (answer, _) = row.line.label, self._sample.answers.get(row.key) or (ABSENT, "")
        is_answered = answer is not ABSENT
        self.rows += 1
        self.answered += is_answered
        self.wrong += is_answered and bool(wrong_fields(self._sample.fields, output, answer))
        self._failed += output is None
        if row.dialogues:
            self.dialogues[min(row.dialogues)] += 1
            self.sampled_dialogues[min(row.dialogues)] += is_answered
        for marks in self._scored:
            marks.add(output, answer)
        for field, agreed in self._agreed if is_answered or row.key in self._sample.unanswered else ():
            if output is None or field.value_in(answer) is not ABSENT:
                agreed[output is not None and field.agrees(output, answer)] += 1
            if field.kind == "choice" and (right := field.value_in(answer)) is not ABSENT:
                judged = None if output is None else spelled(field.value_in(output, None))
                self._choices[field.name][spelled(right), judged] += 1
        for spans in self._spans if is_answered else ():
            spans.add(output, answer)

    def as_slice(self, part: Part, in_dialogues: bool) -> Slice:
        weight = _weight([self]) if in_dialogues else 1
        return Slice(
            name=part[0],
            title=part[1],
            rows=self.rows,
            failed=self._failed,
            sampled=self.answered,
            labels=[label for marks in self._scored for label in marks.figures(self.rows, self._failed, weight)],
            agreement=[self._agreement(field.name, same, weight) for field, same in self._agreed],
            spans=[figures for spans in self._spans for figures in spans.figures(weight)],
        )

    def _agreement(self, name: str, same: Counter[bool], weight: float) -> Agreement:
        confusions = [
            Confusion(right=right, judged=judged, rows=rows)
            for (right, judged), rows in self._choices[name].most_common()
            if judged is not None and judged != right
        ]
        return Agreement(
            field=name,
            sampled=same.total(),
            share=share_of(same[True], same.total(), weight),
            kappa=kappa_of(self._choices[name]),
            confusions=confusions[:_MOST_CONFUSIONS],
        )


def in_whole_dialogues(tallies: Sequence[Tally]) -> bool:
    """Whether far more of the sampled rows share a dialogue than if they had been drawn one by one."""
    count, total = sum(tally.answered for tally in tallies), sum(tally.rows for tally in tallies)
    expected = _pairs([tally.dialogues for tally in tallies]) * count * (count - 1) / max(1, total * (total - 1))
    return _pairs([tally.sampled_dialogues for tally in tallies]) > 1.25 * expected + 4 * sqrt(expected) + 2


def sign_of_picking(tallies: Sequence[Tally], in_dialogues: bool) -> str | None:
    """A label that the judge gave far more or less often in the sample than in all rows."""
    count, total = sum(tally.answered for tally in tallies), sum(tally.rows for tally in tallies)
    marks, weight = [marks for tally in tallies for marks in tally.marks], _weight(tallies) if in_dialogues else 1
    everywhere = sum((each.given for each in marks), Counter[str]())
    for name, given in everywhere.most_common():
        sampled = sum(each.sampled[name] for each in marks)
        low, high = exact_interval(sampled * weight, count * weight, 1 - (1 - _SURE) / len(everywhere))
        if not low <= (share := given / total) <= high:
            return f"the judge gave {name!r} to {sampled / count:.0%} of them, but to {share:.0%} of all rows"
    return None


def _weight(tallies: Sequence[Tally]) -> float:
    """What a sampled row is worth, if a dialogue that was drawn whole may be worth only one."""
    count = sum(tally.answered for tally in tallies)
    return count / (count + 2 * _pairs([tally.sampled_dialogues for tally in tallies])) if count else 1


def _pairs(sizes: list[Counter[str]]) -> int:
    return sum(size * (size - 1) // 2 for size in sum(sizes, Counter[str]()).values())
