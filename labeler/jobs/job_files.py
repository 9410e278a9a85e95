"""A job's files under --checkpoints, with what each step last did, for `labeler status` and `labeler export`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from labeler.engine.journal import SUFFIX
from labeler.engine.parts import parts_of
from labeler.jobs.notes import Note, read_note
from labelwright.errors import InputError
from labelwright.files import write_json
from labelwright.reviews import SUFFIX as REVIEWS

_SPOOL, _RECORD = ".stdin.jsonl", ".status.json"
_RESERVED = {SUFFIX: "a job's journal", _SPOOL: "a job's piped rows", _RECORD: "a job's status", REVIEWS: "reviews"}
_TASK_FILES = (".yaml", ".yml", ".json")


class StepRecord(BaseModel):
    state: Literal["running", "stopped", "limited", "failed", "finished"] = "running"
    total: int
    done: int = 0
    failures: dict[str, int] = Field(default_factory=dict)
    note: str | None = None
    calls_per_second: float | None = None
    # Enough to make the step's requests again, and so to find their replies in the journal.
    recipe: dict[str, Any]

    def resumes(self, earlier: "StepRecord") -> bool:
        return earlier.state in ("running", "stopped") and (earlier.total, earlier.recipe) == (self.total, self.recipe)


class JobRecord(Note):
    steps: dict[str, StepRecord] = Field(default_factory=dict)


class JobFiles:
    def __init__(self, checkpoints: Path, name: str) -> None:
        self.name = name
        self.journal = checkpoints / f"{name}{SUFFIX}"
        self.spool = checkpoints / f"{name}{_SPOOL}"
        self._record = checkpoints / f"{name}{_RECORD}"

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
    chosen = [job for job in jobs if name in (None, job.name)]
    if name and not chosen and Path(name).suffix.lower() in _TASK_FILES:
        chosen = [job for job in jobs if job.name == Path(name).stem]
    if not chosen:
        names = ", ".join(job.name for job in jobs)
        known = f"It has: {names}." if jobs else "Start one, or give the --checkpoints of your run."
        raise InputError(f"{checkpoints} holds no job{f' called {name}' if name else ''}. {known}")
    return chosen


def refuse_reserved(output: Path) -> None:
    """By the name alone, since it may belong to any job, under any --checkpoints."""
    for suffix, content in _RESERVED.items():
        if output.name.lower().endswith(suffix):
            raise InputError(f"{output}: a name that ends in {suffix} is for {content}. Choose another output.")
