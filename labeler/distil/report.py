"""The report of `labeler distil` in words: on the terminal, and as a page beside its JSON."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path

from labeler.distil.figures import Report
from labeler.engine.cost.ledger import dollars
from labelwright.files import write_json
from labelwright.pages import write_page
from labelwright.pages.chart import Chart, Point, Series
from labelwright.pages.learning import learning_chart, trend_of
from labelwright.statistics import exact_interval

REPORT, PAGE = "report.json", "report.html"

_STOPS = {
    "limit": "at --max-labels",
    "budget": "at the budget",
    "settled": "as more labels had stopped helping",
    "exhausted": "as every text had been labelled",
}
_MOST_NAMED = 5


def write_report(folder: Path, report: Report) -> None:
    write_json(folder / REPORT, report.model_dump())
    certificate = report.certificate
    labels = [[row.name, f"{row.taught:,}", f"{row.sampled:,}", f"{row.lost:,}"] for row in report.labels]
    write_page(
        folder / PAGE,
        __package__,
        "report.html.jinja",
        report=report,
        spent=_spent(report),
        verdict=_verdict(report),
        alone=_share(report.agreed, certificate.sample),
        answered=_share(certificate.checked, certificate.sample),
        with_student=dollars(report.usd_a_million_with or 0),
        without_student=dollars(report.usd_a_million_without or 0),
        flag=_flag(folder),
        reviewed=_reviewed(report),
        notes=list(_notes(report)),
        chart=_chart(report),
        trend=_trend(report),
        labels=[["label", "rows learned from", "in the sample", "of those, lost to the student"], *labels],
    )


def in_words(report: Report, folder: Path) -> str:
    certificate = report.certificate
    lines = [
        _spent(report),
        f"Alone, the student agrees with the LLM on {_share(report.agreed, certificate.sample)} of the sample.",
        _reviewed(report),
        _verdict(report),
    ]
    if certificate.cutoff is not None and report.usd_a_million_without:
        costs = map(dollars, (report.usd_a_million_with or 0, report.usd_a_million_without))
        lines.append("A million rows cost {} with the student, and {} without.".format(*costs))
    lines += [*(f"Careful: {note}" for note in _notes(report)), f"Report: {folder / PAGE}"]
    if certificate.cutoff is not None:
        lines.append(f"To use it, add this to `labeler run`: {_flag(folder)}")
    # A label's text must not drive the terminal.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines if line)


def _flag(folder: Path) -> str:
    return f"--student {shlex.quote(str(folder / 'model'))}"


def _spent(report: Report) -> str:
    return (
        f"Stopped {_STOPS[report.stopped_by]}, after {report.rounds} rounds and {report.calls:,} calls "
        f"({'cost unknown' if report.usd is None else dollars(report.usd)}): {report.taught:,} labels to learn from, "
        f"and a random sample of {report.certificate.sample:,}, of {report.pool:,} distinct texts."
    )


def _verdict(report: Report) -> str:
    certificate = report.certificate
    promise = f"{100 * certificate.agreement:g}% agreement"
    if certificate.cutoff is not None:
        return (
            f"Certified at {certificate.confidence:.0%} confidence: at least {promise} with {certificate.teacher} "
            f"where the student is {certificate.cutoff:.3f} sure or more. That is "
            f"{certificate.checked / certificate.sample:.1%} of the sample, and it agreed on {certificate.agreed:,} of "
            f"those {certificate.checked:,} rows."
        )
    fewest = math.ceil(math.log(1 - certificate.confidence) / math.log(certificate.agreement))
    why = (
        f"it takes {fewest:,} rows with no mistake at the very least, and the sample has {certificate.sample:,}"
        if certificate.sample < fewest
        else f"even on its surest rows, the student is wrong too often for {certificate.sample:,} rows to show it"
    )
    more = "Raise --budget" if report.stopped_by == "budget" else "Raise --max-labels"
    if report.reserved < fewest or (report.stopped_by == "exhausted" and report.reserved == certificate.sample):
        more = f"This pool has only {report.reserved:,} texts to sample from. Give a larger one"
    return f"No cutoff can be certified for {promise}: {why}. {more}, or lower --agreement."


def _reviewed(report: Report) -> str:
    if not (reviewed := report.reviewed):
        return ""
    who = "people" if all(name.startswith("a person") for name in reviewed.by) else "the reviews"
    return (
        f"On {reviewed.rows:,} sampled rows that {' and '.join(reviewed.by)} audited, the student agrees with {who} on "
        f"{_share(reviewed.student, reviewed.rows)}, and the LLM on {_share(reviewed.llm, reviewed.rows)}."
    )


def _notes(report: Report) -> Iterator[str]:
    certificate = report.certificate
    if report.failed_in_sample:
        yield (
            f"The LLM gave no label to {report.failed_in_sample:,} of the sample's rows, which count as disagreements. "
            "A rerun asks again for those that met an error, and with --retry-failed for the others, as far as "
            "--max-labels has room."
        )
    if certificate.cutoff is None:
        return
    if report.commonest >= certificate.agreement * certificate.sample:
        yield (
            f"Always giving the commonest answer agrees on {report.commonest / certificate.sample:.1%} of the sample, "
            "so this certificate says nothing of the other labels. Ask for an --agreement well above that."
        )
    if weak := [row for row in report.labels if row.lost > 1 and row.lost >= row.sampled / 3]:
        named = ", ".join(f"{row.name} ({row.lost} of {row.sampled})" for row in weak[:_MOST_NAMED])
        yield f"The promise is for all rows together. In the sample, the student loses a third or more of: {named}."


def _points(report: Report) -> list[Point]:
    rows = report.certificate.sample
    return [Point(point.rows, point.agreed / rows, exact_interval(point.agreed, rows)) for point in report.curve]


def _chart(report: Report) -> Chart | None:
    if not report.curve:
        return None
    rows = report.certificate.sample
    student = Point(report.taught, report.agreed / rows, exact_interval(report.agreed, rows))
    series = [Series(_points(report), "quick model"), Series([student], "student")]
    return learning_chart("Learning curve", "agrees with the LLM", series)


def _trend(report: Report) -> str:
    if len(points := _points(report)) < 2:
        return ""
    low, high = points[-1].interval or (0, 1)
    return trend_of(points, (high - low) / 2).sentence


def _share(hits: int, count: int) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(hits / count, *exact_interval(hits, count)) if count else "none"
