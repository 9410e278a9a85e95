"""The sampled rows that the judge got wrong."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from labeler.quality import spans
from labeler.quality.fields import ABSENT, Field
from labeler.quality.labels import Labels, text_of
from labeler.quality.sample import Sample
from labeler.quality.values import as_text


class Mistake(BaseModel):
    """`judged` is null if the row failed."""

    field: str
    judged: str | None
    right: str


class WrongRow(BaseModel):
    id: Any
    text: str
    mistakes: list[Mistake]


def wrong_rows(labels: Labels, sample: Sample) -> Iterator[WrongRow]:
    for key, (answer, _) in zip(sample.answers.all_keys(), sample.answers, strict=True):
        line = labels[key].line
        if wrong := wrong_fields(sample.fields, line.label, answer):
            text = text_of(labels.adapter.subject(line), labels.provenance.shown_columns)
            yield WrongRow(id=line.id, text=text, mistakes=[_mistake(field, line.label, answer) for field in wrong])


def wrong_fields(fields: list[Field], output: Any, answer: Any) -> list[Field]:
    answered = (field for field in fields if field.value_in(answer) is not ABSENT)
    return [field for field in answered if output is None or not field.agrees(output, answer)]


def _mistake(field: Field, output: Any, answer: Any) -> Mistake:
    values = field.value_in(output, None), field.value_in(answer)
    if field.quoting:
        given, right = map(field.quoting.spans, values)
        texts = [spans.in_words(each, given.keys() & right.keys()) for each in (given, right)]
    else:
        texts = [as_text(value) for value in values]
    return Mistake(field=field.name, judged=None if output is None else texts[0], right=texts[1])
