"""An audit in the terminal."""

from collections.abc import Iterator

from labeler.quality.audit.estimates import Estimate, LabelFigures
from labeler.quality.audit.figures import Audit
from labeler.quality.audit.reviewers import ReviewerPair
from labeler.quality.audit.tally import Slice
from labeler.quality.sample import counted_as
from labeler.quality.values import as_text
from labelwright.terminal import one_line, table

_LONGEST_TABLE = 12


def in_words(audit: Audit) -> str:
    if not audit.sampled:
        parts = [f"{audit.meaning} Start with `labeler review`, or give --gold FILE."]
    else:
        rates = " The corrected rate allows for the judge's errors." * any(part.labels for part in audit.slices)
        parts = [audit.meaning, *map(_slice, audit.slices), f"Brackets hold 95% intervals.{rates}"]
        parts.append("\n".join(_wrong(audit)))
    parts += map(_pair, audit.reviewers)
    notes = [*audit.notes, *(f"Careful: {warning}" for warning in audit.warnings)]
    text = "\n\n".join(filter(None, [*parts, "\n".join(notes)]))
    # A label's text must not drive the terminal.
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)


def _slice(part: Slice) -> str:
    lines = [f"{part.title} ({part.sampled:,} sampled of {part.rows:,})"]
    if not part.sampled:
        return lines[0]
    listed = [label for label in part.labels if label.sampled]
    if labels := [label for label in listed if label.positives or label.flagged or len(listed) <= _LONGEST_TABLE]:
        rows: list[list[object]] = [
            ["label", "positives", "precision", "recall", "kappa", "judge's rate", "corrected rate"]
        ]
        for label in sorted(labels, key=_misses, reverse=True) if len(labels) > _LONGEST_TABLE else labels:
            figures = map(_figure, (label.precision, label.recall, label.kappa))
            rates = f"{label.judge_rate:.1%}", _percent(label.rate)
            rows.append([label.name, f"{label.positives}/{label.sampled}", *figures, *rates])
        lines.append(table(rows))
    if len(labels) < len(listed):
        lines.append(f"  {counted_as(len(listed) - len(labels), 'more label')} not in the sample.")
    if part.spans:
        rows = [["spans", "gold", "given", "precision", "recall", "F1"]]
        for spans in part.spans:
            name = spans.field if spans.type is None else f"{spans.field}: {spans.type}"
            rows.append([name, spans.gold, spans.given, *map(_figure, (spans.precision, spans.recall, spans.f1))])
        lines.append(table(rows))
    for each in (each for each in part.agreement if each.sampled):
        kappa = "" if each.kappa is None else f", kappa {each.kappa:z.2f}"
        lines.append(f"  {each.field}: the same in {_percent(each.share)} of rows{kappa}")
        if pairs := [[one_line(c.right, 60), one_line(c.judged, 60), c.rows] for c in each.confusions]:
            lines.append(table([["right", "taken for", "rows"], *pairs], indent=4))
    return "\n".join(lines)


def _misses(label: LabelFigures) -> float:
    """The rows that wrongly have the label or lack it."""
    return label.positives + label.flagged - 2 * round(label.positives * (label.recall.value if label.recall else 0))


def _wrong(audit: Audit) -> Iterator[str]:
    if audit.wrong:
        some = f" The first {len(audit.wrong_rows)} (--json lists all):" * (audit.wrong > len(audit.wrong_rows))
        yield f"Wrong in {audit.wrong:,} of {audit.sampled:,} rows{'.' if some else ':'}{some}"
    for row in audit.wrong_rows:
        yield f"  {one_line(as_text(row.id), 60)}: {one_line(row.text, 100)}"
        for each in row.mistakes:
            judged = "(failed)" if each.judged is None else one_line(each.judged, 80)
            yield f"    {one_line(each.field, 60)}: {judged}  (right: {one_line(each.right, 80)})"


def _pair(pair: ReviewerPair) -> str:
    how = "neither saw the other's answer" if pair.is_blind else "one may have seen the other's answer"
    lines = [f"Between {' and '.join(pair.between)}, where {how}. These rows are no random sample."]
    for each in (each for each in pair.fields if each.rows):
        kappa = "" if each.kappa is None else f", kappa {each.kappa:z.2f}"
        lines.append(f"  {each.field}: the same in {each.same:,} of {each.rows:,}, {_percent(each.share)}{kappa}")
    return "\n".join(lines)


def _figure(estimate: Estimate | None) -> str:
    return "{value:z.2f} ({low:z.2f} to {high:z.2f})".format(**dict(estimate)) if estimate else "undefined"


def _percent(estimate: Estimate | None) -> str:
    return "{value:.1%} ({low:.1%} to {high:.1%})".format(**dict(estimate)) if estimate else "undefined"
