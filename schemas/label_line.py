"""The label line: what became of one row. Runs write it, and everything that reads labels reads this."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, SkipValidation, field_validator

from .common import Row

# The keys that a run writes. Any other key of a line, or column of its table, was added by the user.
RUN_KEYS = frozenset(
    [
        *["id", "input", "status", "output", "reason", "raw_reply", "steps", "confidence", "votes", "by_rule"],
        *["context_analysis", "evidence", "needs_review", "review_reasons", "review", "by", "generated"],
        *["field_confidence", "orders", "order_changed"],
    ]
)
# Under `by`, in a run that had a student in front of the LLM.
BY_STUDENT, BY_LLM = "student", "llm"


class Review(BaseModel):
    """On a corrected line: who answered, which fields, and the keys of the line as the judge left them."""

    by: SkipValidation[str]
    fields: SkipValidation[list[str] | None] = None
    judge: Row


class LabelLine(BaseModel):
    """`status` is a `Status`, unless someone has edited the file. Whatever else the line holds is in `extra`."""

    model_config = ConfigDict(extra="allow")

    # Where `record` has the output.
    output_key: ClassVar[str] = "output"

    id: Any = None
    input: Row
    status: Annotated[str, BeforeValidator(str)] = "ok"
    output: Any = None
    reason: SkipValidation[str | None] = None
    raw_reply: SkipValidation[str | None] = None
    review: Review | None = None

    @field_validator("review", mode="before")
    @classmethod
    def _only_ours(cls, given: Any) -> Any:
        return given if isinstance(given, dict) and given.get("by") and isinstance(given.get("judge"), dict) else None

    @classmethod
    def of(cls, record: Row) -> Self:
        return cls.model_validate(record)

    def record(self) -> Row:
        """As a file holds it, with no key that it did not have."""
        given = self.model_fields_set
        record = {name: value for name, value in self.__dict__.items() if name in given and name != "review"}
        return record | self.extra | ({"review": self.review.model_dump(exclude_unset=True)} if self.review else {})

    @property
    def extra(self) -> Row:
        return self.__pydantic_extra__ or {}

    @property
    def added(self) -> Row:
        """The columns that a user put beside the run's."""
        return {name: value for name, value in self.extra.items() if name not in RUN_KEYS}

    @property
    def is_ok(self) -> bool:
        return self.status == "ok"

    @property
    def is_by_student(self) -> bool:
        return self.extra.get("by") == BY_STUDENT

    @property
    def label(self) -> Any:
        """The output, or None if the row failed: a failed row's output may be a fallback."""
        return self.output if self.status == "ok" else None

    def as_judged(self) -> Self:
        """As it was before a reviewer corrected it."""
        if self.review is None:
            return self
        return self.of({name: value for name, value in self.record().items() if name != "review"} | self.review.judge)

    def corrected(self, answer: Any, by: str, fields: Sequence[str]) -> Self:
        """With a reviewer's answer in the place of the judge's, and so `ok`. `fields` are the task's fields now."""
        if isinstance(answer, dict) and fields and not (answer := {n: answer[n] for n in fields if n in answer}):
            return self
        judged = self.as_judged()
        record, changes = judged.record(), judged.changes_for(overlaid(judged.label, answer))
        failure = ("reason", "raw_reply") if judged.label is None else ()
        review = {
            "by": by,
            "fields": list(answer) if isinstance(answer, dict) else [self.output_key],
            "judge": {name: judged.status if name == "status" else record.get(name) for name in (*changes, *failure)},
        }
        kept = {name: value for name, value in record.items() if name not in failure or name in changes}
        return self.of(kept | changes | {"review": review})

    def changes_for(self, output: Any) -> Row:
        return {"status": "ok", self.output_key: output}


def new_line(
    row_id: Any, row: Row, status: str, output: Any, reason: str | None, raw_reply: str | None, extra: Row | None
) -> Row:
    """A `LabelLine`'s record. A run makes one for every row and only encodes it, so it does without the model."""
    line = {"id": row_id, "input": row, "status": status, "output": output}
    if status != "ok":
        line["reason"], line["raw_reply"] = reason, raw_reply
    return line | extra if extra else line


def is_line(record: Mapping[str, Any]) -> bool:
    """Whether a record is a line of a run, and not a row of the user's own."""
    return "status" in record and isinstance(record.get("input"), dict)


def from_leaves(values: Iterable[tuple[Sequence[str], Any]]) -> Row:
    """The nested objects that hold each value under its keys."""
    root: Row = {}
    for (*outer, last), value in values:
        place = root
        for key in outer:
            if not isinstance(place.get(key), dict):
                place[key] = {}
            place = place[key]
        place[last] = value
    return root


def overlaid(judged: Any, reviewed: Any) -> Any:
    """The reviewer's output, with the judge's for any field that the review does not have."""
    if isinstance(judged, dict) and isinstance(reviewed, dict):
        return judged | {name: overlaid(judged.get(name), value) for name, value in reviewed.items()}
    return reviewed
