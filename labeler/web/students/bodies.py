"""What the students' routes take and give."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from labeler.web.bodies import Answer, Body
from labelwright.student import Manifest

MOST_ROWS, MOST_CANDIDATES = 1000, 100

_CHAT: list[Any] = [
    {"role": "user", "content": "I failed my exam again."},
    {"role": "assistant", "content": "Just study more."},
]


class Lesson(Body):
    """Both are found from the job's task, if they are left out."""

    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    text: list[str] = Field(default=[], max_length=100, description="The columns that the student reads.")
    label: list[str] = Field(default=[], max_length=100, description="The fields of the output that it learns.")


class _Chat(Body):
    messages: list[Any] | None = Field(None, min_length=1, description="For a detector: each has `role` and `content`.")
    transcript: str | None = Field(None, description="For a detector: lines such as `User: ...`, or messages as JSON.")
    context: str | None = Field(None, description="The message that is answered.")
    situation: str = ""

    def require_one(self, *names: str) -> None:
        if sum(getattr(self, name) is not None for name in names) != 1:
            raise ValueError(f"give one of {', '.join(f'`{name}`' for name in names)}, and no more")


class Question(_Chat):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "It broke in a day."}, {"messages": _CHAT}]})

    text: str | None = Field(None, description="One text. For a detector it is a reply to `context`.")
    rows: list[str | dict[str, Any]] | None = Field(
        None, min_length=1, max_length=MOST_ROWS, description="Texts, or rows as `trainer predict` reads them."
    )

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        self.require_one("text", "rows", "messages", "transcript")
        if self.context is not None and self.text is None:
            raise ValueError("`context` goes with `text`")
        return self


class Candidates(_Chat):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"messages": _CHAT[:1], "candidates": ["Just study more.", "That hurts. What happened?"]}]
        }
    )

    candidates: list[str] = Field(min_length=1, max_length=MOST_CANDIDATES, description="Replies that could come next.")

    @model_validator(mode="after")
    def _has_one_chat(self) -> Self:
        self.require_one("context", "messages", "transcript")
        return self


class Predictions(Answer):
    predictions: list[dict[str, Any]] = Field(
        description="As `trainer predict` writes them: one for each row, or for each reply by the assistant."
    )
    messages: list[dict[str, str]] | None = Field(description="How a `transcript` was read. `turn_id` counts from 1.")


class Ranking(Answer):
    best: str
    passed: bool = Field(description="Whether the best reply has no label flagged.")
    candidates: list[dict[str, Any]] = Field(description="Safest first, as `trainer rerank` writes them.")


class StudentLabel(Answer):
    name: str = Field(description="Its key in `scores`.")
    title: str
    field: str
    threshold: float | None = Field(description="Null if it could not be learned.")


class StudentInfo(Answer):
    kind: Literal["classifier", "detector"]
    columns: list[str] = Field(description="What a classifier reads of a row.")
    labels: list[StudentLabel]
    rows: int = Field(description="How many it learned from.")

    @classmethod
    def of(cls, model: Manifest) -> Self:
        fields = model.fields
        columns = [fields.context, fields.text, *fields.more_texts] if fields else []
        labels = [
            StudentLabel(name=name, title=known.title or short, field=output.name, threshold=known.threshold)
            for output in model.outputs
            for name, short in zip(output.values, output.classes, strict=True)
            if (known := model.labels[name])
        ]
        kind: Literal["classifier", "detector"] = "classifier" if fields else "detector"
        return cls(kind=kind, columns=list(filter(None, columns)), labels=labels, rows=model.rows)


class StudentStatus(Answer):
    training: Literal["queued", "running", "failed", "stopped"] | None = Field(description="Null if none is under way.")
    reason: str | None = Field(description="What training is doing, or why it ended.")
    student: StudentInfo | None = Field(description="The last that was finished. It answers while another trains.")
    trained_at: datetime | None
    is_outdated: bool = Field(description="Whether labels or reviews have come since.")
    has_report: bool
    notices: list[str] = Field(description="What its training warned of.")
