"""Which answers count towards the figures."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from labeler.review.labels import Labels, Row
from labelwright.reviews import Reviews

UNRECORDED = "unrecorded"


@dataclass
class Sample:
    """Right answers to rows drawn at random. `by` counts them by who gave them."""

    source: Literal["reviews", "gold"]
    answers: dict[str, Any] = field(default_factory=dict)
    by: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    uncounted: int = 0
    in_whole_dialogues: bool = False
    warnings: list[str] = field(default_factory=list)

    def weight(self, rows: list[Row]) -> float:
        """What each of these is worth. Drawn one by one it is a row, but a dialogue drawn whole may be worth one."""
        return len(rows) / (len(rows) + 2 * pairs_in_dialogues(rows)) if self.in_whole_dialogues and rows else 1


def pairs_in_dialogues(rows: list[Row]) -> int:
    sizes = Counter(min(row.dialogues or [row.key]) for row in rows)
    return sum(size * (size - 1) // 2 for size in sizes.values())


def audited(reviews: Reviews) -> set[str]:
    return {entry.row for entry in reviews.standing() if entry.queue == "audit"}


def drawn(labels: Labels, reviews: Reviews) -> list[Row]:
    """The random order up to its first gap. Whatever lies beyond a gap was chosen, and not drawn."""
    done = audited(reviews)
    return list(takewhile(lambda row: row.key in done, labels.order))


def reviewed_sample(labels: Labels, reviews: Reviews) -> Sample:
    answers, rows = reviews.answers(), drawn(labels, reviews)
    counted = [answers[row.key] for row in rows if row.key in answers]
    here = answers.keys() & labels.rows.keys()
    sample = Sample(
        "reviews",
        {entry.row: entry.output for entry in counted},
        Counter(entry.author for entry in counted),
        skipped=len(rows) - len(counted),
        uncounted=len(here) - len(counted),
        warnings=reviews.warnings(),
    )
    if waiting := len(audited(reviews) & labels.rows.keys()) - len(rows):
        sample.warnings.append(
            f"{counted_as(waiting, 'audited row')} not counted yet: the random order has unreviewed rows before them, "
            "as after rows were added. The audit queue shows those next."
        )
    sample.warnings += reviews.detached(labels.rows)
    return sample


def counted_as(count: int, noun: str) -> str:
    return f"1 {noun} is" if count == 1 else f"{count:,} {noun}s are"
