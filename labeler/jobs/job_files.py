"""A job's files under --checkpoints, with what each step last did, for `labeler status` and `labeler export`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from labeler.engine.journal import SUFFIX
from labeler.engine.parts import parts_of
from labeler.jobs.notes import Note, read_note
from labelwright.errors import InputError
from labelwright.files import write_json


class StepRecord(BaseModel):
    state: Literal["running", "stopped", "limited", "failed", "finished"] = "running"
    total: int
    done: int = 0
    failures: dict[str, int] = Field(default_factory=dict)
    note: str | None = None
    calls_per_second: float | None = None
    # Enough to make the step's requests again, and so to find their replies in the journal.
    recipe: dict[str, Any]


class JobRecord(Note):
    steps: dict[str, StepRecord] = Field(default_factory=dict)


class JobFiles:
    def __init__(self, checkpoints: Path, name: str) -> None:
        self.name = name
        self.journal = checkpoints / f"{name}{SUFFIX}"
        self.spool = checkpoints / f"{name}.stdin.jsonl"
        self._record = checkpoints / f"{name}.status.json"

    @classmethod
    def all_in(cls, checkpoints: Path) -> list["JobFiles"]:
        return [cls(checkpoints, path.name.removesuffix(SUFFIX)) for path in sorted(checkpoints.glob(f"*{SUFFIX}"))]

    def paths(self) -> list[Path]:
        """All that may hold a row or a reply, what a kill left half written included. The journal comes last."""
        rewritten = [self.spool, self._record]
        partial = [path.with_name(f".{path.name}.partial") for path in rewritten]
        return [*partial, *rewritten, *parts_of(self.journal), self.journal]

    def read(self) -> JobRecord:
        return read_note(self._record, JobRecord)

    def write(self, record: JobRecord) -> None:
        write_json(self._record, record.model_dump())


def find_jobs(checkpoints: Path, name: str | None) -> list[JobFiles]:
    """`name` is a job's name, or the task file that it was named after."""
    jobs = JobFiles.all_in(checkpoints)
    chosen = [job for job in jobs if name is None or job.name in (name, Path(name).stem)]
    if not chosen:
        names = ", ".join(job.name for job in jobs)
        known = f"It has: {names}." if jobs else "Start one, or give the --checkpoints of your run."
        raise InputError(f"{checkpoints} holds no job{f' called {name}' if name else ''}. {known}")
    return chosen
