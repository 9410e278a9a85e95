"""What a reviewer sees next."""

from collections.abc import Iterable
from typing import Any, Literal

import pydantic
from pydantic import BaseModel

from labeler.quality.fields import Field
from labeler.quality.labels import JudgedRow, Labels, doubts_of
from labeler.web.review.answers import row_in
from labeler.web.review.display import Block, Ground, blocks_of, grounds_of, title_of
from labeler.web.review.holds import Holds
from labeler.web.review.search import Search
from labelwright.labels.reviews import Entry, Key, Queue, Reviews


class Wanted(BaseModel):
    queue: Queue = "audit"
    text: str = pydantic.Field("", max_length=200, description="What a `search` looks for.")
    after: Key | None = pydantic.Field(None, description="The row that a `search` last gave.")
    row: Key | None = pydantic.Field(None, description="Gives this row in place of the next.")
    tab: Key | None = pydantic.Field(None, description="Yours to choose at random. No other is then given your row.")


class Shown(BaseModel):
    """`judged` is null for a failed row. `reviews` are its answers and skips, and `review` is the one that stands."""

    key: str
    title: str
    blocks: list[Block]
    judged: Any
    labelled_by: Literal["judge", "student"]
    grounds: list[Ground]
    doubts: list[str]
    review: Entry | None
    reviews: list[Entry]


class Count(BaseModel):
    done: int
    total: int


class QueueView(BaseModel):
    """`row` is null when no row is free. `latest` holds the tab's last entry, or with no tab each reviewer's."""

    fields: list[Field]
    queues: dict[Queue, Count]
    row: Shown | None
    latest: list[Entry]
    warnings: list[str]


def queue_view(labels: Labels, reviews: Reviews, wanted: Wanted, holds: Holds) -> QueueView:
    """The queue's first row that no other tab holds, or in a search the first that follows `after`.

    Rows are thus handed out in the audit's own order, and one that is given up is the next to go.
    """
    answers, entries, key, after = reviews.answers(), reviews.standing(), wanted.row, wanted.after
    matches = Search(labels, reviews, wanted.text).keys() if wanted.queue == "search" else []
    passed = matches.index(key) if key in matches else matches.index(after) + 1 if after in matches else 0
    in_audit, doubtful = reviews.audited(), labels.doubtful_keys
    seen = answers.keys() | {entry.row for entry in entries if entry.queue == "doubtful"}
    waiting: dict[Queue, Iterable[str]] = {
        # A row that was answered in another queue comes again in its turn, or the sample would lack doubtful rows.
        "audit": (key for key in labels.random_keys() if key not in in_audit and key not in holds.others),
        "doubtful": (key for key in doubtful if key not in seen and key not in holds.others),
        "search": matches[passed:],
    }
    row = row_in(labels, key) if (key := key or next(iter(waiting[wanted.queue]), None)) else None
    holds.take(key)
    latest = [entry for entry in entries if entry.tab == holds.tab]
    return QueueView(
        fields=[field.with_labels_of(entry.output for entry in answers.values()) for field in labels.fields],
        queues={
            "audit": Count(done=len(in_audit), total=len(labels)),
            "doubtful": Count(done=len(seen.intersection(doubtful)), total=len(doubtful)),
            "search": Count(done=passed, total=len(matches) if wanted.queue == "search" else len(labels)),
        },
        row=_shown(row, labels, reviews, wanted.queue) if row else None,
        latest=latest[-1:] if holds.tab else list({entry.author: entry for entry in latest}.values()),
        warnings=reviews.warnings(),
    )


def _shown(row: JudgedRow, labels: Labels, reviews: Reviews, queue: Queue) -> Shown:
    """In the audit, nothing but the row itself may hint at its answer."""
    line, is_blind = row.line, queue == "audit"
    return Shown(
        key=row.key,
        title=title_of(line, labels, is_blind),
        blocks=blocks_of(line, labels),
        judged=line.label,
        labelled_by="student" if line.is_by_student and not is_blind else "judge",
        grounds=grounds_of(line, labels, is_blind),
        doubts=doubts_of(line) if not is_blind or line.label is None else [],
        review=reviews.answers().get(row.key),
        reviews=reviews.by_row.get(row.key, []),
    )
