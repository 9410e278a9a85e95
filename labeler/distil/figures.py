"""The figures of a `labeler distil` report. Every share is of the random sample, which no model learned from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from labeler.distil.certificate import Certificate, Learned
from labeler.distil.guard import usual_checks
from labeler.distil.rounds import Rounds, Stop
from labeler.distil.teacher import Answer, total_of
from labeler.quality.labels import Labels
from labeler.quality.sample import reviewed_sample
from labelwright.labels.lines import row_key
from labelwright.labels.reviews import reviews_path
from labelwright.schemas.label_line import overlaid
from labelwright.student import Manifest

MILLION = 1_000_000


@dataclass(frozen=True)
class Checked:
    """A row of the sample: the LLM's answer, and the student's output."""

    llms: Answer
    output: Any
    sureness: float
    agrees: bool


class CurvePoint(BaseModel):
    """On how many rows of the sample the quick model agreed with the LLM, having learned from `rows`."""

    rows: int
    agreed: int


class LabelRow(BaseModel):
    """The rows that the LLM gave this label: among those taught, and in the sample. The student would have answered
    `lost` of the latter with another.
    """

    name: str
    taught: int
    sampled: int
    lost: int


class Reviewed(BaseModel):
    """The rows of the sample that the random audit has reached, and on how many each side agrees with the reviews."""

    by: list[str]
    rows: int
    student: int
    llm: int


class Report(BaseModel):
    """Dollars are None where the price is unknown. `commonest` counts the sample's rows of its commonest answer."""

    version: Literal[1] = 1
    stopped_by: Stop
    max_labels: int
    pool: int
    rounds: int
    taught: int
    calls: int
    certificate: Certificate
    agreed: int
    failed_in_sample: int
    commonest: int
    reserved: int
    usd: float | None
    usd_a_million_without: float | None
    usd_a_million_with: float | None
    curve: list[CurvePoint]
    labels: list[LabelRow]
    labelled_by: dict[str, int]
    reviewed: Reviewed | None


def report_of(
    certificate: Certificate,
    sample: Sequence[Checked],
    rounds: Rounds,
    stop: Stop,
    curve: list[CurvePoint],
    student: Manifest,
    labels: Path,
) -> Report:
    teacher, cutoff, learned = rounds.teacher, certificate.cutoff, Learned(certificate.output_schema)
    taught = list(teacher.outputs(rounds.taught()).values())
    kept = [row for row in sample if cutoff is not None and row.sureness >= cutoff]
    without, saved = (total_of([row.llms.usd for row in rows]) for rows in (sample, kept))
    usd_without = usd_with = None
    if sample and without is not None and saved is not None:
        usd_without, usd_saved = (MILLION * usd / len(sample) for usd in (without, saved))
        sure_rows = MILLION * len(kept) / len(sample)
        usd_with = usd_without - usd_saved * (1 - usual_checks(sure_rows) / sure_rows if kept else 0)
    answered = [row for row in sample if row.llms.is_ok]
    answers = Counter(learned.labels(row.llms.line["output"]) for row in answered)
    return Report(
        stopped_by=stop,
        max_labels=rounds.limit,
        pool=len(rounds.pool),
        rounds=len(rounds.choices.rounds),
        taught=len(taught),
        calls=teacher.calls,
        certificate=certificate,
        agreed=sum(row.agrees for row in sample),
        failed_in_sample=len(sample) - len(answered),
        commonest=max(answers.values(), default=0),
        reserved=len(rounds.pool.reserved),
        usd=teacher.usd,
        usd_a_million_without=usd_without,
        usd_a_million_with=usd_with,
        curve=curve,
        labels=_label_rows(learned, taught, answered, kept),
        labelled_by=student.labelled_by,
        reviewed=_reviewed(learned, sample, labels),
    )


def _label_rows(
    learned: Learned, taught: Sequence[Any], answered: Sequence[Checked], kept: Sequence[Checked]
) -> list[LabelRow]:
    counts = Counter(name for output in taught for name in learned.labels(output))
    sampled = Counter(name for row in answered for name in learned.labels(row.llms.line["output"]))
    lost = Counter[str]()
    for row in (row for row in kept if row.llms.is_ok):
        lost.update(learned.labels(row.llms.line["output"]) - learned.labels(row.output))
    names = sorted(counts | sampled, key=lambda name: (-lost[name], sampled[name], name))
    return [LabelRow(name=name, taught=counts[name], sampled=sampled[name], lost=lost[name]) for name in names]


def _reviewed(learned: Learned, sample: Sequence[Checked], path: Path) -> Reviewed | None:
    """Rows that a reviewer picked are left out, as in `labeler audit`."""
    if not reviews_path(path).exists():
        return None
    labels = Labels(path)
    audit = reviewed_sample(labels, labels.reviews(reviews_path(path)))
    found = [(row, answer[0]) for row in sample if (answer := audit.answers.get(row_key(row.llms.line["input"])))]
    if not found:
        return None
    right = [(row, overlaid(row.llms.line["output"], answer)) for row, answer in found]
    return Reviewed(
        by=sorted(audit.by),
        rows=len(right),
        student=sum(learned.agree(row.output, answer) for row, answer in right),
        llm=sum(row.llms.is_ok and learned.agree(row.llms.line["output"], answer) for row, answer in right),
    )
