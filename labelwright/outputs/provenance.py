"""The one record of what made an output: readable JSON in a hidden `.NAME.stamp` beside it.

It holds no key and no row's text. An export also has a visible copy, to be handed on with it. A file that has
neither is the user's own, and is taken as it is.
"""

import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from labelwright.errors import InputError
from labelwright.files import digest_of, hidden_beside, write_json
from labelwright.schemas.status import State

VERSION = 2
SHARED_NAME = "provenance.json"

_EARLIER = re.compile(r"\.earlier-\d+(?=(\.\w+)?$)")


class Cost(BaseModel):
    usd: float | None
    calls: int
    input_tokens: int
    output_tokens: int
    # Only an `own_cost` has these.
    rows: int | None = None
    # How long a call took. A batch's calls are not timed.
    median_seconds: float | None = None
    p95_seconds: float | None = None


class Export(BaseModel):
    """What an export holds. `rows` counts those that it wrote, and the counts after it are of these."""

    format: str
    rows: int = 0
    failed: int = 0
    by_student: int = 0
    reviewed_by_people: int = 0
    reviewed_by_models: int = 0
    corrected: int = 0
    # The job's other rows, by why they are not here.
    left_out: dict[str, int] = Field(default_factory=dict)
    # The columns that were added to the user's own: for each field of the output, and for each mark.
    labels: dict[str, str] = Field(default_factory=dict)
    marks: dict[str, str] = Field(default_factory=dict)
    splits: dict[str, int] = Field(default_factory=dict)
    # Where the format has no room for a mark: the numbers of the `confirmed` and `corrected` items, from 1.
    reviewed: dict[str, list[int]] = Field(default_factory=dict)


class Provenance(BaseModel):
    """While `state` is `running`, all but `step` and `inputs` still speak of the files on disk."""

    version: int = Field(default=VERSION, le=VERSION)
    step: str | None = None
    state: State = "finished"
    # Whether the rows of a `limited` run were drawn at random, and so are fit to learn from.
    is_sample: bool = False
    started_at: datetime | None = None
    finished_at: datetime | None = None
    # Tells tasks apart, whatever their prompts and models, so that reviews go to the one that they were made for.
    task: str | None = None
    kind: str | None = None
    # The task's keys, its prompt files and the JSON Schema of its output, as they then were.
    keys: dict[str, Any] = Field(default_factory=dict)
    prompts: dict[str, str] = Field(default_factory=dict)
    output_schema: dict[str, Any] | None = None
    # The columns that the prompts showed to the model, unless that may have been any.
    shown_columns: list[str] | None = None
    is_masked: bool = False
    # Hashes: of each few-shot example, with the fields that it is made from, and of all labels (see `labels.lines`).
    examples: dict[str, list[str]] | None = None
    label_checksum: int | None = None
    model: str | None = None
    provider: str | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)
    # Of the job's step over all its runs, and of the replies that these rows rest on, whichever run paid for them.
    cost: Cost | None = None
    own_cost: Cost | None = None
    export: Export | None = None
    # What the config held for the step: see `lineage.snapshot`.
    settings: dict[str, Any] = Field(default_factory=dict)
    # Digests: of all that shapes the content, of each file that was read, and of each that was written.
    definition: str = ""
    inputs: dict[str, str] = Field(default_factory=dict)
    digests: dict[str, str] = Field(default_factory=dict)
    # What made each copy that is kept beside it, and the name of the last.
    kept: dict[str, "Provenance"] = Field(default_factory=dict)
    earlier: str | None = None

    @field_validator("state", mode="before")
    @classmethod
    def _from_version_1(cls, state: object) -> object:
        return "running" if state == "started" else state


def record_path(output: Path) -> Path:
    return hidden_beside(output, "stamp")


def shared_path(export: Path) -> Path:
    return export.with_name(f"{export.name}.{SHARED_NAME}")


def provenance_of(output: Path) -> Provenance:
    """Of a file, a folder of files that one step wrote, or a kept copy of either. Empty if there is no record."""
    stamp = min(output.glob(".*.stamp"), default=None) if output.is_dir() else record_path(output)
    # Version 1 had the rest of the record in a second file.
    fields = _read(_origin_path(output)) | (_read(stamp) if stamp else {})
    if not fields and (name := original_name(output.name)) != output.name:
        return provenance_of(output.with_name(name)).kept.get(output.name, Provenance())
    return Provenance.model_validate(fields or _handed_on(output))


def write_provenance(file: Path, record: Provenance, output: Path | None = None) -> None:
    """`output` is the folder that `file` is part of, if any."""
    fields = record.model_dump(mode="json", exclude={"version"}, exclude_defaults=True)
    write_json(record_path(file), {"version": VERSION, "step": record.step, "state": record.state} | fields)
    _origin_path(output or file).unlink(missing_ok=True)


def original_name(name: str) -> str:
    """Of the output that `NAME.earlier-N` was kept from."""
    return _EARLIER.sub("", name)


def is_edited(output: Path) -> bool:
    digests = provenance_of(output).digests
    if output.name in digests and not output.is_dir():  # One file of a folder.
        digests = {".": digests[output.name]}
    files = {output / name: digest for name, digest in digests.items()}
    return any(file.is_file() and digest_of(file) != digest for file, digest in files.items())


def sources_of(output: Path) -> dict[Path, str]:
    """The files that a step read to make this one, its rows first, each with its digest at the time."""
    folder, inputs = output.resolve().parent, provenance_of(output).inputs
    return {Path(os.path.relpath((folder / name).resolve())): digest for name, digest in inputs.items()}


def outputs_in(folder: Path) -> list[Path]:
    return [path.with_name(path.stem[1:]) for path in sorted(folder.glob(".*.stamp"))]


def _handed_on(output: Path) -> dict[str, Any]:
    """The record that came with an export: beside it, or in the folder that it is part of."""
    if not output.is_file():
        return {}
    with suppress(InputError):  # Another program may have used the name.
        if fields := _read(shared_path(output)):
            return fields
        if output.name in (fields := _read(output.with_name(SHARED_NAME))).get("digests", ()):
            return fields
    return {}


def _origin_path(output: Path) -> Path:
    return output / ".origin" if output.is_dir() else hidden_beside(output, "origin")


def _read(path: Path) -> dict[str, Any]:
    try:
        return Provenance.model_validate_json(path.read_bytes()).model_dump(exclude_unset=True)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValidationError:
        raise InputError(f"{path} is damaged or from a newer Labelwright. Delete it, or upgrade.") from None
