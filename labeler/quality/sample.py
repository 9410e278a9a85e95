"""Which answers score the judge, and which may be its `examples`. A row that scores it must never be shown to it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from labeler.quality.fields import ABSENT, Field, output_of
from labeler.quality.labels import Labels
from labelwright.errors import InputError
from labelwright.labels.reviews import Entry, Reviews
from labelwright.labels.spool import Spool
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import overlaid

UNRECORDED = "unrecorded"


@dataclass
class Sample:
    """Right answers to rows drawn at random, each with where it was read, under their rows' keys.

    `by` counts them by who gave them, and `fields` are those to score. `unanswered` holds failed rows that are in the
    sample, and so wrong, with no answer. `examples` counts the rows whose answers the judge was shown.
    """

    source: Literal["reviews", "gold"]
    fields: list[Field]
    answers: Spool[tuple[Any, str]] = field(default_factory=Spool)
    unanswered: set[str] = field(default_factory=set)
    by: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    uncounted: int = 0
    examples: int = 0
    warnings: list[str] = field(default_factory=list)
    # The reviews of each row that has several, drawn at random or not.
    shared: list[list[Entry]] = field(default_factory=list)


def without_free_text(fields: list[Field]) -> list[Field]:
    """Two people never write the same explanation, so free text is scored only where there is nothing else."""
    return [field for field in fields if field.kind != "text"] or fields


def reviewed_sample(labels: Labels, reviews: Reviews) -> Sample:
    """The random order up to its first gap. Whatever lies beyond a gap was chosen, and not drawn.

    That holds among several reviewers too: the rows that come back first are the easy ones.
    """
    answers, done = reviews.answers(), reviews.audited()
    drawn = list(takewhile(done.__contains__, labels.random_keys())) if done else []
    sample = Sample("reviews", without_free_text(labels.fields), warnings=reviews.warnings())
    for key in drawn:
        if key in labels.example_keys:
            sample.examples += 1
        elif entry := answers.get(key):
            sample.answers.add((entry.output, ""), key)
            sample.by[entry.author] += 1
    sample.skipped = len(drawn) - len(sample.answers) - sample.examples
    sample.uncounted = len(answers.keys() - drawn)
    sample.shared = [entries for entries in reviews.by_row.values() if len(entries) > 1]
    if waiting := len(done) - len(drawn):
        sample.warnings.append(
            f"{counted_as(waiting, 'audited row')} not counted yet: the random order has unreviewed rows before them, "
            "which another reviewer has open, or which were added later. The audit queue shows those next."
        )
    return sample


def counted_as(count: int, noun: str) -> str:
    return f"1 {noun} is" if count == 1 else f"{count:,} {noun}s are"


@dataclass
class FewShot:
    examples: list[Row] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)

    def describe_left_out(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items()) or "none"

    def describe(self) -> str:
        by = Counter(example["reviewed_by"] for example in self.examples)
        authors = ", ".join(f"{count:,} reviewed by {author}" for author, count in by.items())
        return f"{authors}. Left out: {self.describe_left_out()}."


def few_shot(labels: Labels, reviews: Reviews) -> FewShot:
    answers, in_audit, found = reviews.answers(), reviews.audited(), FewShot()
    spared, reviewed = set[str](), []
    for row in labels if answers else ():
        spared |= row.dialogues if row.is_test or row.key in in_audit else set()
        reviewed += [row] if row.key in answers else []
    for row in reviewed:
        output = overlaid(judged := row.line.label, answers[row.key].output)
        values = [(each, each.as_asked(each.value_in(output))) for each in labels.fields]
        is_stale = _keeps_stale_text(labels.fields, judged, output)
        reasons = {
            "in the audit": row.key in in_audit,
            "in the test split": row.is_test,
            "sharing a dialogue with an audit or test row": bool(row.dialogues & spared),
            "lacking a field": any(_lacks(labels, each, value) for each, value in values),
            "corrected, but with the judge's text for the old answer (rewrite it)": is_stale,
        }
        if reason := next((reason for reason, applies in reasons.items() if applies), None):
            found.left_out[reason] += 1
            continue
        kept = [(each, value) for each, value in values if not (each.omitted_when_null and value in (None, ABSENT))]
        given = labels.adapter.question(row.line)
        found.examples.append({"input": given, "output": output_of(kept), "reviewed_by": answers[row.key].author})
    if not found.examples:
        raise InputError(
            f"no reviewed row can be an example (left out: {found.describe_left_out()}). "
            "Review rows from the doubtful queue, or from a search."
        )
    return found


def _lacks(labels: Labels, each: Field, value: Any) -> bool:
    """A student writes no free text, which the task may yet require of an example."""
    if each.omitted_when_null:
        return value in (None, ABSENT) and bool(labels.schema) and each.is_required
    return value is ABSENT


def _keeps_stale_text(fields: list[Field], judged: Any, output: Any) -> bool:
    """Whether an answer was corrected, while free text, which may argue for the old one, is still the judge's."""
    changed = [each for each in fields if judged is not None and not each.agrees(judged, output)]
    is_corrected = any(each.kind != "text" for each in changed)
    return is_corrected and any(f.kind == "text" and f not in changed and f.value_in(output, None) for f in fields)
