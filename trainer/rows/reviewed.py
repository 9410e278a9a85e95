"""Reviews from `labeler review`, which take the place of the judge's labels."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from labelwright.console import warn
from labelwright.errors import InputError
from labelwright.reviews import overlaid, read_reviews, reviews_path, row_key

_IN_REVIEW = " in review"


class Reviewed:
    def __init__(self, labels: Path) -> None:
        reviews = read_reviews(reviews_path(labels))
        self._answers = reviews.answers()
        for warning in reviews.warnings():
            warn(warning)

    def preferred(self, row: Mapping[str, Any], judged: Any, judge: str, read: Callable[[Any], Any]) -> tuple[Any, str]:
        """The output to learn from, and who made it. `judged` is None for a failed row; `read` picks out the labels."""
        if not (self._answers and (review := self._answers.get(row_key(row)))):
            return judged, judge

        def labels_in(output: Any) -> Any:
            try:
                return read(output)
            except (InputError, LookupError, TypeError):  # The review is older than one of the labels.
                return None

        output = overlaid(judged, review.output)
        if (labels := labels_in(review.output)) is not None and labels == labels_in(output):
            return output, review.author + _IN_REVIEW
        if judged is not None and labels_in(output) != labels_in(judged):
            return output, f"{judge}, partly corrected by {review.author}{_IN_REVIEW}"
        return judged, judge


def warn_of_detached(labels: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """`rows` are all that share these labels' reviews, and are read only if there are some."""
    if (reviews := read_reviews(reviews_path(labels))).entries:
        for warning in reviews.detached(set(map(row_key, rows))):
            warn(warning)


def is_reviewer(source: str) -> bool:
    return source.endswith(_IN_REVIEW)


def review_recipe(labels: Path) -> dict[str, str]:
    """Changes with the answers that stand, and not with a skip, a note, or an answer that was undone."""
    answers = read_reviews(reviews_path(labels)).answers()
    content = json.dumps({row: [entry.output, entry.author] for row, entry in answers.items()}, sort_keys=True)
    return {"reviews": hashlib.sha256(content.encode()).hexdigest()[:32]} if answers else {}
