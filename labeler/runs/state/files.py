"""A job's files under --checkpoints, with what each step last did, for `labeler status` and `labeler export`."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from labeler.engine.journal.file import SUFFIX
from labeler.engine.journal.parts import parts_of
from labeler.runs.state.variants import Variant
from labelwright.errors import InputError
from labelwright.files import write_json
from labelwright.schemas.status import State

_VERSION = 1
_SPOOL, _RECORD = ".stdin.jsonl", ".status.json"


class StepRecord(BaseModel):
    state: State = "running"
    total: int
    done: int = 0
    failures: dict[str, int] = Field(default_factory=dict)
    # Why it broke off.
    note: str | None = None
    calls_per_second: float | None = None
    # Enough to make the step's requests again, and so to find their replies in the journal.
    recipe: dict[str, Any]

    def resumes(self, earlier: "StepRecord") -> bool:
        broke_off = earlier.state == "running" or earlier.note is not None
        return broke_off and (earlier.total, earlier.recipe) == (self.total, self.recipe)


class Memory(BaseModel):
    """What holds for a job from one run to the next."""

    # Where its task file is: from the root and from the checkpoints folder, so that either can move.
    task_file: list[str] = Field(default_factory=list)
    # What its outputs and their reviews call the task, however that file moves, and a digest of each version of it.
    task_name: str | None = None
    task_versions: list[str] = Field(default_factory=list)
    # The journal is from when all task files of one name had one job, so it may hold the replies of others.
    was_shared: bool = False
    # The model that it takes when none is named, if that is not today's default.
    default_model: str | None = None
    budget: float | None = None
    # Each one that it has written, from the checkpoints folder. Their reviews lie beside them.
    outputs: list[str] = Field(default_factory=list)
    mask: bool = False


class JobRecord(BaseModel):
    version: int = _VERSION
    memory: Memory | None = None
    steps: dict[str, StepRecord] = Field(default_factory=dict)
    variants: list[Variant] = Field(default_factory=list)


class JobFiles:
    def __init__(self, checkpoints: Path, name: str) -> None:
        self.name, self.checkpoints = name, checkpoints
        self.journal = checkpoints / f"{name}{SUFFIX}"
        self.spool = checkpoints / f"{name}{_SPOOL}"
        self.scores = checkpoints / f"{name}.student.cache"
        self._record = checkpoints / f"{name}{_RECORD}"

    @classmethod
    def all_in(cls, checkpoints: Path, *, with_unstarted: bool = False) -> list["JobFiles"]:
        endings = (SUFFIX, _RECORD) if with_unstarted else (SUFFIX,)
        names = {path.name.removesuffix(ending) for ending in endings for path in checkpoints.glob(f"*{ending}")}
        return [cls(checkpoints, name) for name in sorted(names)]

    def paths(self) -> list[Path]:
        """All that may hold a row or a reply, what a kill left half written included. The journal comes last."""
        rewritten = [self.spool, self._record]
        partial = [path.with_name(f".{path.name}.partial") for path in rewritten]
        return [*partial, *rewritten, self.scores, *parts_of(self.journal), self.journal]

    def read(self) -> JobRecord:
        """A missing or damaged one reads as empty. A newer one is refused, or it would be written over."""
        try:
            fields = json.loads(self._record.read_bytes())
            if fields.get("version", _VERSION) > _VERSION:
                raise InputError(f"{self._record} was written by a newer Labelwright. Upgrade to read it.")
            return JobRecord.model_validate(fields)
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, AttributeError):
            return JobRecord()

    def write(self, record: JobRecord) -> None:
        """For its owner alone, like the journal: the settings may hold what a gateway wants in `extra_body`."""
        write_json(self._record, record.model_dump(), is_private=True)
