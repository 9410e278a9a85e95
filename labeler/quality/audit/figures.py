"""The judge's figures against a sample, as the page and `labeler audit` give them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

from pydantic import BaseModel

from labeler.quality.audit.mistakes import WrongRow, wrong_rows
from labeler.quality.audit.reviewers import ReviewerPair, reviewer_pairs
from labeler.quality.audit.tally import Slice, Tally, in_whole_dialogues, sign_of_picking
from labeler.quality.fields import ABSENT
from labeler.quality.labels import Labels, overwritten
from labeler.quality.sample import UNRECORDED, Sample, counted_as
from labeler.quality.values import as_text
from labelwright.labels.adapter import Part

_MOST_WRONG_ROWS = 20
_LABELLERS = {True: ("student", "Of those, labelled by the student"), False: ("llm", "Of those, labelled by the LLM")}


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
    reviewers: list[ReviewerPair]
    notes: list[str]
    warnings: list[str]
    # How many sampled rows the judge got wrong, and the first of them.
    wrong: int
    wrong_rows: list[WrongRow]


def audit(labels: Labels, sample: Sample) -> Audit:
    if labels.is_overwritten:
        raise overwritten(labels.path)
    adapter, tallies = labels.adapter, dict[Part, Tally]()
    any_label = adapter.any_label if sample.fields == labels.fields else None
    by_labeller = {is_student: Tally(sample, any_label) for is_student in (True, False)}
    for row in labels:
        if "by" in row.line.extra:
            by_labeller[row.line.is_by_student].add(row)
        part = adapter.part_of(row.line)
        (tallies.get(part) or tallies.setdefault(part, Tally(sample, any_label))).add(row)
    in_dialogues, warnings = False, list(sample.warnings)
    if sample.source == "gold":  # Reviews are drawn here, but gold may not have been drawn row by row, or at random.
        if in_dialogues := in_whole_dialogues(list(tallies.values())):
            warnings.append("The gold rows come in whole dialogues, so the intervals count each dialogue as one row.")
        if sign := sign_of_picking(list(tallies.values()), in_dialogues):
            warnings.append(f"The gold rows do not look random: {sign}. Do not trust these figures.")
    slices = [tally.as_slice(part, in_dialogues) for part, tally in sorted(tallies.items())]
    apart = [tally.as_slice(_LABELLERS[is_student], in_dialogues) for is_student, tally in by_labeller.items()]
    return Audit(
        source=sample.source,
        by=dict(sample.by),
        rows=len(labels),
        duplicates=labels.duplicates,
        sampled=len(sample.answers),
        skipped=sample.skipped,
        uncounted=sample.uncounted,
        meaning=_meaning(sample, len(labels)),
        slices=[*slices, *apart] if all(part.rows for part in apart) else slices,
        reviewers=reviewer_pairs(sample.shared, sample.fields),
        notes=list(_notes(labels, sample, slices)),
        warnings=[*warnings, *_warnings(sample)],
        wrong=sum(tally.wrong for tally in tallies.values()),
        wrong_rows=list(islice(wrong_rows(labels, sample), _MOST_WRONG_ROWS)),
    )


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
    if sample.examples:
        yield f"{counted_as(sample.examples, 'row')} in no figure, having been shown to the judge as examples."
    if labels.duplicates:
        yield f"{counted_as(labels.duplicates, 'duplicate row')} counted once, with the first of the same content."
    if sample.unanswered:
        count = counted_as(len(sample.unanswered), "failed row")
        yield f"{count} in the gold with no answer: wrong in the share of same rows, and in no other figure."
    if failed := sum(part.failed for part in slices):
        yield f"{counted_as(failed, 'failed row')} sampled like any other: wrong, and a miss only for the right labels."


def _warnings(sample: Sample) -> Iterator[str]:
    if sample.skipped:
        yield (
            f"{counted_as(sample.skipped, 'skipped row')} in no figure. "
            "If the hard rows are skipped, the figures flatter the judge."
        )
    lacking, strange = Counter[str](), set[str]()
    for answer, _ in sample.answers:
        for field in sample.fields:
            if (value := field.value_in(answer)) is ABSENT:
                lacking[field.name] += 1
            elif (quoting := field.quoting) and quoting.types:
                kinds = {span.type for span in quoting.spans(value)} - set(map(as_text, quoting.types))
                strange |= {f"{field.name}: {kind}" for kind in kinds}
            elif field.kind in ("choice", "set") and value is not None and value not in field.options:
                strange |= field.marks([item for item in field.items(value) if item not in field.options])
    for name, count in lacking.items():
        noun = "review" if sample.source == "reviews" else "gold row"
        yield f"{counted_as(count, noun)} without {name}, and in none of its figures."
    if strange:
        yield f"The judge never gave {', '.join(map(repr, sorted(strange)[:5]))}. Check the spelling, and the task."
