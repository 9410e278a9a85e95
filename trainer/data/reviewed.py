"""Who gave a row its labels, once reviews from `labeler review` have taken the place of the judge's."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from labelwright.errors import InputError
from labelwright.labels.reader import reviews_beside
from labelwright.labels.reviews import read_reviews, reviews_path
from labelwright.schemas.label_line import LabelLine

PEOPLE = "people"

_IN_REVIEW = " in review"


def credited(line: LabelLine, judge: str, read: Callable[[Any], Any]) -> tuple[LabelLine, str]:
    """The line to learn from, and who gave its labels. `read` picks those out of an output."""
    if (review := line.review) is None:
        return line, judge

    def labels_in(output: Any) -> Any:
        try:
            return read(output)
        except (InputError, LookupError, TypeError):  # The review is older than one of the labels.
            return None

    original = line.as_judged()
    answer = output = line.output
    if isinstance(output, dict):
        answer = {name: value for name, value in output.items() if name in (review.fields or output)}
    if (labels := labels_in(answer)) is not None and labels == labels_in(output):
        return line, reviewer(review.by)
    if original.output is not None and labels_in(output) != labels_in(original.output):
        return line, f"{judge}, partly corrected by {review.by}{_IN_REVIEW}"
    return original, judge


def reviewer(name: str) -> str:
    return name + _IN_REVIEW


def is_person(source: str) -> bool:
    """Whether the labels are a person's whole answer in a review, or from a file of people's."""
    is_whole = is_reviewer(source) and ", partly corrected by " not in source
    return (is_whole and not source.startswith("a model")) or source.partition(" ")[0] == PEOPLE


def is_reviewer(source: str) -> bool:
    return source.endswith(_IN_REVIEW)


def review_recipe(labels: Path, encoding: str | None) -> dict[str, str]:
    """Changes with the answers that stand, and not with a skip, a note, or an answer that was undone."""
    try:
        answers = reviews_beside(labels, encoding=encoding).answers()
    except InputError:  # Training will say what is wrong with the file.
        answers = read_reviews(reviews_path(labels)).answers()
    content = json.dumps({row: [entry.output, entry.author] for row, entry in answers.items()}, sort_keys=True)
    return {"reviews": hashlib.sha256(content.encode()).hexdigest()[:32]} if answers else {}
