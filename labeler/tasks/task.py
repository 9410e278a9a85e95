"""What `labeler run` needs of a task, a user's or a built-in one."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import PositiveInt

from labeler.engine.questions import Ask, Outcome
from labeler.tasks.replies.spans import SpanField, span_fields
from labeler.tasks.templates.template import RowError, Template
from labelwright.errors import InputError
from labelwright.files import validated
from labelwright.schemas.common import Row as Row
from labelwright.schemas.common import Rows
from labelwright.settings import Temperature
from labelwright.settings.section import Section
from labelwright.tables import read_rows


class Options(Section):
    """The keys that every task file may have. Each kind of task adds its own."""

    kind: str | None = None
    prompts: str | None = None
    temperature: Temperature | None = 0
    max_tokens: PositiveInt = 512
    max_calls: PositiveInt | None = None
    max_row_tokens: PositiveInt | None = None
    mask: bool = False
    votes: PositiveInt = 1


KindOptions = TypeVar("KindOptions", bound=Options)


@dataclass(frozen=True)
class Definition:
    """A task file and its prompt files as they were read, so that later edits do not change a run's export."""

    path: Path
    content: dict[str, Any]
    prompts: dict[str, str] = field(default_factory=dict)
    # The files that it names: examples, and Pydantic classes.
    files: tuple[Path, ...] = ()
    # Where a row's relative image paths start. Only a run on the user's own rows has any: with none, no path is read.
    image_folders: tuple[Path, ...] = ()

    def with_cap(self, max_tokens: int | None) -> "Definition":
        """--max-tokens beats the task file."""
        return replace(self, content=self.content | {"max_tokens": max_tokens}) if max_tokens else self

    def options(self, model: type[KindOptions]) -> KindOptions:
        return validated(self.content, model, str(self.path))

    def template(self, name: str) -> Template:
        if name not in self.prompts:
            raise InputError(f"{self.path}: its prompts have no {name}.jinja. They are: {', '.join(self.prompts)}.")
        return Template(self.prompts[name], f"{name}.jinja")

    def rendered(self, name: str, fields: Mapping[str, Any]) -> str:
        """For a prompt that is the same for every row, or to try one before any call: a fault is the file's."""
        try:
            return self.template(name).render(fields)
        except RowError as error:
            known = ", ".join(f"{{{{ {each} }}}}" for each in fields) or "no field"
            raise InputError(f"{self.path}, {name}.jinja: {error}. It may use {known}.") from None


@dataclass(slots=True)
class Labelled:
    """`outcome.value` is the row's output, even if it failed. `extra` holds further keys of its line."""

    outcome: Outcome
    extra: dict[str, Any] | None = None


class Task(ABC):
    options: Options = Options()
    # The columns that it reads, by which a table's header is found, in whatever letter case.
    fields: Collection[str] = ()
    # The columns that its prompts show to the model. None if that may be any of them.
    shown: Collection[str] | None = None
    # Fields that only some rows may need, but that are surely misspelt if no row has them.
    needs: Collection[str] = ()
    # Kinds of detail that masking leaves, since the task is about them.
    unmasked_kinds: Collection[str] = ()
    # Whether it takes a `pending` outcome itself, and gives a made-up output for a dry run's later steps.
    handles_pending = False
    # Whether it takes a table's cells for the values that they spell, and so must know a table's rows from JSON's.
    reads_cells = False
    # The fields of a built-in task's output on which its votes must agree. With none, all of it must.
    vote_on: Sequence[str] = ()

    def read(self, source: Path, encoding: str | None) -> Rows:
        """Each row, with where it stands."""
        return read_rows(source, self.fields, encoding)

    def explain(self) -> None:  # noqa: B027
        """Say what the user should know before the first call."""

    def output_schema(self) -> dict[str, Any] | None:
        """The JSON Schema of a row's output, if it has one."""
        return None

    def span_fields(self) -> list[SpanField]:
        """The parts of its output that point into the row."""
        return span_fields(self.output_schema())

    def check(self, row: Row) -> None:  # noqa: B027
        """Raise RowError if no question can be made of this row."""

    @abstractmethod
    async def label(self, row: Row, ask: Ask) -> Labelled:
        """May raise RowError, which fails this row alone."""
