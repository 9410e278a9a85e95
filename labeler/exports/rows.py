"""The rows that every format is written from: as reviewed, and each marked with who labelled it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from labeler.quality.fields import Field
from labeler.quality.schema_fields import fields_of, recorded_schema
from labelwright.labels.adapter import Adapter
from labelwright.labels.lines import adapter_of
from labelwright.labels.reviews import Reviews
from labelwright.outputs.provenance import Provenance
from labelwright.outputs.sharing import bare
from labelwright.schemas.label_line import BY_STUDENT, LabelLine

CONFIRMED, CORRECTED = "confirmed", "corrected"


class Marked(NamedTuple):
    """`by` is None for a row that failed, and `review` for one that nobody reviewed."""

    line: LabelLine
    by: str | None
    review: str | None

    @property
    def marks(self) -> dict[str, str | None]:
        return {"labelled_by": self.by, "label_review": self.review}


@dataclass
class ExportedRows:
    """`judged` starts afresh each time, so no format holds the rows in memory. A later store of `reviews` wins.

    `spellings` has the user's own name for each column that the task reads under another, and `outputs` are the job's.
    """

    judged: Callable[[], Iterator[LabelLine]]
    record: Provenance
    reviews: Sequence[Reviews] = ()
    spellings: Mapping[str, str] = field(default_factory=dict)
    outputs: Sequence[Path] = ()

    def __iter__(self) -> Iterator[Marked]:
        model = self.model
        for judged in self.judged():
            line = judged
            for reviews in self.reviews:
                line = reviews.apply(line)
            judge = BY_STUDENT if judged.is_by_student else model
            yield (
                self._reviewed(line, judged, judge)
                if line.review
                else Marked(line, judge if line.is_ok else None, None)
            )

    def labelled(self) -> Iterator[Marked]:
        return (row for row in self if row.line.is_ok)

    @cached_property
    def model(self) -> str:
        return str(bare(self.record.model or "a model"))

    @cached_property
    def adapter(self) -> Adapter:
        return next(map(adapter_of, self.judged()), Adapter())

    @cached_property
    def fields(self) -> list[Field]:
        return fields_of(recorded_schema(self.record, self.adapter))

    @cached_property
    def quotas(self) -> dict[str, list[Any]]:
        """Of generated rows: each column that says what the model was asked to write, with its values."""
        quotas = (self.record.keys.get("generate") or {}).get("quotas") or {}
        return {name: list(values) for name, values in quotas.items()}

    def _reviewed(self, line: LabelLine, judged: LabelLine, judge: str) -> Marked:
        """A review from before the task had one of its labels is not all of the answer."""
        assert line.review
        old, new, reviewer = judged.label, line.label, f"{line.review.by} in review"
        labels = [each for each in self.fields if each.kind != "text"] or self.fields
        is_same = old is not None and (all(each.agrees(old, new) for each in labels) if labels else old == new)
        asked = {each.path[0] for each in labels if each.path} & {*new} if isinstance(new, dict) else set()
        if asked <= {*(line.review.fields or asked)} or not judged.is_ok:
            return Marked(line, reviewer, CONFIRMED if is_same else CORRECTED)
        return (
            Marked(line, judge, CONFIRMED)
            if is_same
            else Marked(line, f"{judge}, partly corrected by {reviewer}", CORRECTED)
        )
