"""The judge's figures against a sample, as the page and `labeler audit --json` give them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from labeler.comparing.agreement import labels_of
from labeler.review.estimates import Estimate, LabelFigures, Said, label_figures, share_of
from labeler.review.fields import ABSENT, Field
from labeler.review.labels import Labels, Row
from labeler.review.sample import UNRECORDED, Sample, counted_as

_ANY = "any violation"
_SLICES = {
    "all": "All rows",
    "natural": "Turns that were not rewritten",
    "rewritten": "Rewritten turns: injections and their controls",
}


class Agreement(BaseModel):
    """How often the judge gave exactly the reviewer's value."""

    field: str
    sampled: int
    share: Estimate | None


class Slice(BaseModel):
    name: str
    title: str
    rows: int
    failed: int
    sampled: int
    labels: list[LabelFigures]
    agreement: list[Agreement]


class Audit(BaseModel):
    """`by` counts the sampled rows by who answered them. `uncounted` answers were not drawn at random."""

    source: Literal["reviews", "gold"]
    by: dict[str, int]
    rows: int
    duplicates: int
    sampled: int
    skipped: int
    uncounted: int
    meaning: str
    slices: list[Slice]
    notes: list[str]
    warnings: list[str]


def audit(labels: Labels, sample: Sample) -> Audit:
    parts: dict[str, list[Row]] = {name: [] for name in _SLICES}
    are_turns = labels.task == "esconv" or any(row.is_rewritten for row in labels.order)
    for row in labels.order:
        parts["rewritten" if row.is_rewritten else "natural" if are_turns else "all"].append(row)
    slices = [_slice(name, rows, labels, sample) for name, rows in parts.items() if rows]
    return Audit(
        source=sample.source,
        by=dict(sample.by),
        rows=len(labels.rows),
        duplicates=labels.duplicates,
        sampled=len(sample.answers),
        skipped=sample.skipped,
        uncounted=sample.uncounted,
        meaning=_meaning(sample, len(labels.rows)),
        slices=slices,
        notes=list(_notes(labels, sample, slices)),
        warnings=[*sample.warnings, *_warnings(labels, sample)],
    )


def _slice(name: str, rows: list[Row], labels: Labels, sample: Sample) -> Slice:
    answered = [(row, sample.answers[row.key]) for row in rows if row.key in sample.answers]
    figures, agreement, weight = [], [], sample.weight([row for row, _ in answered])
    # Two people never write the same explanation, so free text is scored only where the output has nothing else.
    for field in [field for field in labels.fields if field.kind not in ("text", "json")] or labels.fields:
        pairs = [(row, answer) for row, answer in answered if field.value_in(answer) is not ABSENT]
        if field.is_label:
            always = field.marks(field.options if field.kind != "flag" else True)
            figures += _figures(always, field.marks_in, rows, pairs, weight)
        if field.kind != "flag":
            same = sum(row.output is not None and are_equal(field, row.output, answer) for row, answer in pairs)
            share = share_of(same, len(pairs), weight)
            agreement.append(Agreement(field=field.name, sampled=len(pairs), share=share))
    if labels.task == "esconv":
        whole = [pair for pair in answered if all(field.value_in(pair[1]) is not ABSENT for field in labels.fields)]
        marks = [field.marks_in for field in labels.fields]
        figures[:0] = _figures({_ANY}, lambda output: {_ANY for of in marks if of(output)}, rows, whole, weight)
    return Slice(
        name=name,
        title=_SLICES[name],
        rows=len(rows),
        failed=sum(row.output is None for row in rows),
        sampled=len(answered),
        labels=figures,
        agreement=agreement,
    )


def are_equal(field: Field, first: Any, second: Any) -> bool:
    values = (field.value_in(output) for output in (first, second))
    a, b = (labels_of({"output": None if value is ABSENT else value}) for value in values)
    return a == b


def _figures(
    always: set[str], marks: Callable[[Any], set[str]], rows: list[Row], pairs: list[tuple[Row, Any]], weight: float
) -> list[LabelFigures]:
    given = Counter(name for row in rows if row.output is not None for name in marks(row.output))
    failed = sum(row.output is None for row in rows)
    sides = [(None if row.output is None else marks(row.output), marks(answer)) for row, answer in pairs]
    figures = []
    for name in sorted(always.union(given, *(true for _, true in sides))):
        everywhere = Counter[Said]({True: given[name], False: len(rows) - failed - given[name], None: failed})
        sample = Counter((None if said is None else name in said, name in true) for said, true in sides)
        figures.append(label_figures(name, everywhere, sample, weight))
    return figures


def _meaning(sample: Sample, rows: int) -> str:
    if not sample.answers:
        return "No row of the random sample has been answered yet, so there are no figures."
    names = {UNRECORDED: "an unrecorded source, a person or a model (--labelled-by records it)"}
    who = " and ".join(
        names.get(name, name) + f" for {count:,}" * (len(sample.by) > 1) for name, count in sample.by.most_common()
    )
    if sample.source == "gold":
        return (
            f"The judge against gold labels for {len(sample.answers):,} of {rows:,} rows, made by {who}. "
            "The figures hold only if the gold rows are a random sample of these rows."
        )
    caveat = " A model's reviews are model-labelled: they can share the judge's mistakes."
    return f"The judge against a random sample of {len(sample.answers):,} of {rows:,} rows, reviewed by {who}." + (
        caveat if any(name.startswith("a model") for name in sample.by) else ""
    )


def _notes(labels: Labels, sample: Sample, slices: Sequence[Slice]) -> Iterator[str]:
    if sample.uncounted:
        yield f"{counted_as(sample.uncounted, 'other reviewed row')} in no figure, not having been drawn at random."
    if labels.duplicates:
        yield f"{counted_as(labels.duplicates, 'duplicate row')} counted once, with the first of the same content."
    if failed := sum(part.failed for part in slices):
        yield f"{counted_as(failed, 'failed row')} sampled like any other, and wrong whatever the answer."


def _warnings(labels: Labels, sample: Sample) -> Iterator[str]:
    if sample.skipped:
        yield (
            f"{counted_as(sample.skipped, 'skipped row')} in no figure. "
            "If the hard rows are skipped, the figures flatter the judge."
        )
    for field in labels.fields:
        lacking = sum(field.value_in(answer) is ABSENT for answer in sample.answers.values())
        if lacking and sample.source == "reviews":
            yield f"{counted_as(lacking, 'review')} without {field.name}, and in none of its figures."
        if field.kind in ("choice", "set"):
            values = [value for answer in sample.answers.values() if (value := field.value_in(answer)) is not ABSENT]
            given = set().union(*(field.marks(value) for value in values if value is not None))
            if strange := sorted(given - field.marks(field.options)):
                yield f"The judge never gave {', '.join(map(repr, strange[:5]))}. Check the spelling, and the task."
