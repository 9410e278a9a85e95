"""Who made the labels. Only people's make a score an accuracy: with a model's, it is agreement."""

from collections.abc import Iterable, Mapping

from labelwright.student import UNRECORDED
from trainer.data.examples import UNNAMED_MODEL
from trainer.data.reviewed import PEOPLE as PEOPLE
from trainer.data.reviewed import is_person


def source_of(labelled_by: str) -> str:
    """All people are one source. A model can review too, and a row that was partly corrected is still its judge's."""
    if is_person(labelled_by):
        return PEOPLE
    judge = labelled_by.partition(", partly corrected by ")[0]
    return "the LLM" if judge == UNNAMED_MODEL else judge


def teacher_of(labelled_by: Iterable[str]) -> str | None:
    """What a score of all these rows is agreement with, or None where nothing says that it is not an accuracy."""
    sources = {source_of(name) for name in labelled_by}
    if sources <= {PEOPLE, UNRECORDED}:
        return None
    return sources.pop() if len(sources) == 1 else "the labels"


def meaning_of(sources: Mapping[str, int]) -> str:
    if list(sources) == [UNRECORDED]:
        return (
            "The file does not say who made its labels (--labelled-by records it). "
            "The scores measure agreement with those labels, right or wrong."
        )
    who = " and ".join(name + f" ({count:,} of the rows)" * (len(sources) > 1) for name, count in sources.items())
    return f"The labels were made by {who}. The scores measure agreement with that source, which can itself be wrong."
