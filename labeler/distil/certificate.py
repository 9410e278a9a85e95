"""What a student has been shown to do, and for which task. It lies in the student's folder."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from labeler.runs.students import values_by_field
from labeler.tasks.own.step import OwnOptions, StepKeys
from labeler.tasks.own.task import OwnTask
from labeler.tasks.task import Task
from labelwright.errors import InputError, describe_problems
from labelwright.files import write_json
from labelwright.labels.lines import leaves
from labelwright.schemas.common import Schema

FILE = "certificate.json"


class Certificate(BaseModel):
    """Of `sample` random rows, the student was `cutoff` sure of `checked`, and gave the LLM's label to `agreed`.

    So, at `confidence`, it agrees on at least `agreement` of such rows. With no `cutoff`, nothing could be certified.
    """

    version: Literal[1] = 1
    # Digests: of the student's manifest, and of the task's prompts and examples.
    student: str
    prompts: str
    output_schema: dict[str, Any]
    teacher: str
    # The columns that the student reads, and the seed of the texts' random order.
    texts: list[str]
    seed: int
    agreement: float = Field(gt=0, lt=1)
    confidence: float
    sample: int
    cutoff: float | None = None
    checked: int = 0
    agreed: int = 0

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / FILE).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            inner = folder / "model"
            advice = f"Give {inner}." if (inner / FILE).is_file() else "Give a `model` folder of `labeler distil`."
            raise InputError(f"{folder} holds no certified student (no {FILE}). {advice}") from None
        except ValidationError as error:
            raise InputError(
                f"{folder / FILE} is damaged or from a newer Labelwright ({describe_problems(error)}). "
                "Upgrade, or run `labeler distil` again."
            ) from None

    def write(self, folder: Path) -> None:
        write_json(folder / FILE, self.model_dump())

    def difference_from(self, task: Task) -> str | None:
        """What makes it another task than the student's, if anything does."""
        if not isinstance(task, OwnTask) or task.image_columns or task.pair:
            return "kind"
        if _meaning(task.output_schema() or {}) != _meaning(self.output_schema):
            return "schema"
        return "prompt or examples" if prompts_digest(task) != self.prompts else None


def _meaning(schema: Schema) -> tuple[object, set[str]]:
    """Its fields, their values and its descriptions: the same from a Pydantic class as from a file."""
    return values_by_field(schema), set(_descriptions(schema))


def _descriptions(part: Any) -> Iterator[str]:
    for key, inner in part.items() if isinstance(part, dict) else enumerate(part if isinstance(part, list) else ()):
        yield from [inner] if key == "description" and isinstance(inner, str) else _descriptions(inner)


def prompts_digest(task: Task) -> str:
    """The same from a file as from Python. Caps, votes and masking do not change what is asked."""
    options = task.options
    assert isinstance(options, OwnOptions)
    given: Sequence[StepKeys] = options.steps or (options,)
    steps = [[(s.system or "").split(), (s.user or "").split(), s.examples or []] for s in given]
    return hashlib.sha256(json.dumps(steps, sort_keys=True).encode()).hexdigest()[:32]


class Learned:
    """The fields of a task's output that its student learns. Two outputs agree if they have the same labels there."""

    def __init__(self, schema: Schema) -> None:
        fields = {name: is_list for name, (is_list, values) in values_by_field(schema).items() if values}
        is_bare = "output" in fields and "output" not in schema.get("properties", ())
        self._is_list = {"": fields["output"]} if is_bare else fields

    def labels(self, output: Any) -> frozenset[str]:
        """By the names that a report gives them. To leave a field out is to say null, or to list nothing."""
        given = dict(leaves(output))
        return frozenset(
            self._name(field, item)
            for field, is_list in self._is_list.items()
            for item in ((given.get(field) or ()) if is_list else [given.get(field)])
        )

    def agree(self, one: Any, other: Any) -> bool:
        return self.labels(one) == self.labels(other)

    def _name(self, field: str, item: Any) -> str:
        if isinstance(item, str):
            return f"{field}: {item}" if len(self._is_list) > 1 else item
        value = json.dumps(int(item) if isinstance(item, float) and item.is_integer() else item)
        return f"{field}: {value}" if field else value
