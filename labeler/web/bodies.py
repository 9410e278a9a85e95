"""What a caller may send. A key that is not listed here is refused, so none can name a file, a model or an address."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, create_model

from labeler.tasks import KINDS
from labeler.tasks.own.pairwise import WinRate
from labelwright.errors import InputError
from labelwright.files import parse_json, parse_yaml, validated
from labelwright.schemas.status import JobState
from labelwright.settings.section import Section

Budget = Annotated[float | None, Field(ge=0, le=1e9, description="Dollars for the whole job, over all its resumes.")]
_Labels = list[Any] | dict[str, Any] | str | None
_Count = Annotated[int, Field(ge=1, le=10**9)]
LONGEST_NAME = 120
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)]
_Trial = Annotated[
    int | None,
    Field(ge=0, le=10**9, description="Label only so many rows, drawn at random, and pause. 0 makes no call."),
]
_Body = TypeVar("_Body", bound=BaseModel)

_EXAMPLE_TASK: dict[str, Any] = {
    "user": "Review: {{ text }}",
    "schema": {"type": "object", "properties": {"label": {"enum": ["positive", "negative"]}}, "required": ["label"]},
}


class Body(Section):
    model_config = ConfigDict(strict=True, extra="forbid", populate_by_name=False)


def read_json(body: bytes, model: type[_Body], advice: str = "Send one JSON object.") -> _Body:
    try:
        content = parse_json(body.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"the body cannot be read as JSON ({error}). {advice}") from None
    return validated(content, model, "the body")


class _Sampling(Body):
    temperature: float | None = Field(0, ge=0, le=2)
    max_tokens: int = Field(512, ge=1, le=32_768)


class _Shared(_Sampling):
    max_calls: _Count | None = None
    max_row_tokens: _Count | None = None
    mask: bool = Field(False, description="Mask personal details before a row is sent or stored.")
    votes: int = Field(1, ge=1, le=25)


class _Prompt(_Sampling):
    system: str | None = None
    user: str | None = Field(None, description="Jinja over the row's fields.")
    reply_schema: dict[str, Any] | None = Field(None, alias="schema", description="A JSON Schema with no $ref.")
    labels: _Labels = Field(None, description="In place of `schema`: a list, or each label with its meaning.")
    tags: _Labels = None
    scale: _Labels = None
    entities: _Labels = None
    examples: list[dict[str, Any]] | None = Field(None, max_length=100)
    votes: int = Field(1, ge=1, le=25)
    vote_on: str | list[str] | None = None
    images: str | list[str] | None = Field(None, description="Columns of http, https or data: URLs. No path is read.")
    image_detail: Literal["low", "high"] = "high"


class InlineStep(_Prompt):
    name: str


class InlineTask(_Prompt, _Shared):
    """The keys of a task file."""

    steps: list[InlineStep] | None = Field(None, max_length=16)
    pairwise: list[str] | None = Field(None, description="Two columns, judged in both orders as `first` and `second`.")


class GrammarTask(_Shared):
    """A key that is left out keeps the built-in task's value."""

    kind: Literal["grammar"]
    variant: str | None = None
    rules: bool | None = None
    length_guard: list[float] | None = None


class ConversationTask(_Shared):
    """A key that is left out keeps the built-in task's value."""

    kind: Literal["conversation"]
    customer_objective: str | None = None
    company_objective: str | None = None
    scenario: str | None = None
    language: str | None = None
    words: dict[str, Any] | None = None
    rubric: dict[str, Any] | None = None
    review: dict[str, Any] | None = None


# Of any other built-in task, a caller may set only the shared keys.
_WITH_OWN_KEYS: dict[str, type[_Shared]] = {"grammar": GrammarTask, "conversation": ConversationTask}


def _keys_of(name: str) -> type[_Shared]:
    return _WITH_OWN_KEYS.get(name) or create_model(
        f"{name.title()}Task", __base__=_Shared, kind=cast(Any, Literal)[name]
    )


OPEN_KINDS = {name: _keys_of(name) for name, kind in KINDS.items() if not kind.reads_files}


class Order(Body):
    # Checked apart, so that an error speaks of the one kind of task that was meant.
    task: Annotated[Any, Field(description="A built-in or configured task's name, or a definition.")]
    budget: Budget = None


class JobOrder(Order):
    name: _Name | None = Field(None, description="By default it is the file's, or the task's first words.")
    trial: _Trial = None


class RowsOrder(JobOrder):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"task": _EXAMPLE_TASK, "rows": [{"text": "Good."}, {"text": "It broke in a day."}]},
                {"name": "Reviews", "trial": 1, "task": _EXAMPLE_TASK, "rows": [{"text": "Good."}, {"text": "Bad."}]},
            ]
        }
    )

    rows: list[dict[str, Any]] = Field(min_length=1, fail_fast=True)


class RowOrder(Order):
    model_config = ConfigDict(json_schema_extra={"examples": [{"task": _EXAMPLE_TASK, "row": {"text": "Good."}}]})

    row: dict[str, Any]


class Upload(Body):
    file: bytes = Field(description="JSONL, JSON, CSV, TSV, XLSX or Parquet.")
    encoding: str | None = Field(None, max_length=40, description="Of the file. By default it is detected.")


class FileOrder(Upload, JobOrder):
    task: str = Field(
        description="A task's name, or the YAML or JSON of a definition.", examples=[json.dumps(_EXAMPLE_TASK)]
    )

    def definition(self) -> Any:
        try:
            return parse_json(self.task)
        except ValueError:
            return parse_yaml(self.task, "task")


class Renaming(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "March's reviews"}]})

    name: _Name


class Resumption(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"budget": 2.5}]})

    budget: Budget = None
    trial: _Trial = None
    retry_failed: bool = Field(default=False, description="Ask again for every failed row, not only `error` ones.")


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Problem(Answer):
    error: str


class Health(Answer):
    status: Literal["ok"]


class Progress(Answer):
    """Counts of rows."""

    total: int
    done: int = Field(default=0, description="Rows with a result, failed ones included.")
    failed: int = 0


class Spend(Answer):
    """Over all of a job's resumes."""

    usd: float = 0.0
    unconfirmed_usd: float = Field(default=0.0, description="The most that calls whose bill has not come back can add.")
    calls: int = 0
    unpriced_calls: int = Field(default=0, description="Calls that `usd` leaves out, for want of a price.")
    input_tokens: int = 0
    output_tokens: int = 0


class Rate(Answer):
    """Over the last ten seconds."""

    rows_per_minute: float
    requests_per_minute: float
    server_requests_per_minute: float = Field(description="Of all jobs together, which share the limits.")
    limit_requests_per_minute: float | None = Field(description="Stated, learned or configured. Null until known.")
    limit_tokens_per_minute: float | None


class JobStatus(Answer):
    id: str
    name: str
    task: str = Field(description="A built-in or configured task's name, or `inline`.")
    model: str
    state: JobState = Field(description="`failed`: too many rows failed. `stopped`: by the budget or the provider.")
    reason: str | None = Field(description="Why it stopped or failed, or what it is waiting for.")
    created_at: datetime
    expires_at: datetime | None = Field(description="When it will be deleted. Null while it runs, or if it is kept.")
    progress: Progress
    rate: Rate | None = Field(description="Null unless it is running.")
    spend: Spend
    budget: float | None
    failures: dict[str, int] = Field(description="Failed rows by reason.")
    notices: list[str] = Field(description="What `labeler run` would have said of the task and the file.")
    pairwise: WinRate | None = Field(description="Of a pairwise task's rows so far.")


class JobList(Answer):
    jobs: list[JobStatus] = Field(description="Newest first.")
    total: int


class Column(Answer):
    name: str
    filled: int = Field(description="Rows in which it is not blank.")
    mean_length: int = Field(description="In characters, of those rows.")
    values: list[str] = Field(description="Its values, if they are few enough to be labels.")


class Preview(Answer):
    total: int = Field(description="Rows in the file.")
    columns: list[Column]
    rows: list[dict[str, str]] = Field(description="The first five, with each cell as text, cut at 500 characters.")
    notices: list[str] = Field(description="How the file was read.")


class Price(Answer):
    """Of the rows that have no reply yet. Dollars are null where the model's price is not known."""

    rows: int
    calls: int
    likely_usd: float | None
    least_usd: float | None = Field(description="Lower than `likely_usd` while nothing shows how long a reply is.")
    most_usd: float | None = Field(description="With no cache hit, and every reply at its cap and tried twice.")
    seconds: float | None
    prompt: list[dict[str, Any]] = Field(description="The first that is still to send.")
    notes: list[str]


class NamedTask(Answer):
    name: str
    columns: list[str] = Field(description="Those that it may read.")


class ServerInfo(Answer):
    model: str
    problem: str | None = Field(description="Why no job can make a call, such as a missing key.")
    tasks: list[NamedTask] = Field(description="Those that a caller may ask for by name.")
    budget: float | None = Field(description="Each job's default, and the most that it may ask for.")
    max_upload_mib: int
    has_student: bool = Field(description="Whether /predict answers.")


class Labelled(Answer):
    job: JobStatus
    result: dict[str, Any] = Field(description="The row's line, as `labeler run` writes it.")
