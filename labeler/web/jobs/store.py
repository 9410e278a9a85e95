"""The state folder, and a job's folder in it. `docs/reference/service.md` gives the format."""

import asyncio
import json
import re
import secrets
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field

from labeler.runs.runner import Run
from labeler.runs.sinks import describe, task_fields
from labeler.runs.state.files import JobFiles
from labeler.runs.state.identity import fingerprint
from labeler.tasks.own.pairwise import WinRate
from labeler.tasks.sources import Source
from labeler.tasks.task import Definition, Row, Task
from labeler.web.bodies import Progress, Spend
from labeler.web.sandbox.catalogue import Chosen, allowed_budget
from labelwright.errors import InputError, LabelwrightError
from labelwright.files import atomic_write, sync_folder, write_json
from labelwright.labels.reviews import reviews_path
from labelwright.outputs.provenance import Provenance, provenance_of, record_path, write_provenance
from labelwright.schemas.status import JobState, State
from labelwright.settings import Settings
from labelwright.terminal import warn

VERSION = 2
_ID = re.compile(r"job_[0-9a-f]{20}")


class Counts(BaseModel):
    progress: Progress
    spend: Spend = Spend()
    failures: dict[str, int] = Field(default_factory=dict)
    pairwise: WinRate | None = None
    # How much of the results file is safe from a power cut, and so may be shown.
    result_bytes: int = 0


class StoredJob(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: int = VERSION
    name: str = ""
    # Whether /label made it. Version 1 does not say.
    is_one_row: bool | None = None
    task: str
    model: str
    # Of what shapes a reply apart from the task. Under another, the journal would be of no use.
    provider_digest: str
    key_digest: str | None = None
    body_digest: str | None = None
    created_at: datetime
    notices: list[str]
    # The file's own name for each column that the task reads under another.
    spellings: dict[str, str] = Field(default_factory=dict)
    budget: float | None
    state: JobState = "running"
    reason: str | None = None
    # None until the last call has been saved and `tally` is exact.
    ended_at: datetime | None = None
    tally: Counts
    # The last resume tries again the failures that stand before this byte of the results file.
    resumed_at_byte: int = 0
    retry_failed: bool = False
    # The run under way labels only so many rows.
    trial: int | None = None

    def settings_under(self, server: Settings) -> Settings:
        settings = server if server.names_model else server.with_value("llm.model", self.model)
        if self.provider_digest != fingerprint(settings.llm):
            raise InputError(
                f"it began with another model or provider ({self.model}), and going on would mix their labels. "
                f"Start the server as it was, with --model {self.model}, and resume. Or submit the job again."
            )
        budget = min((most for most in (self.budget, settings.run.budget) if most is not None), default=None)
        return settings.with_value("run.budget", allowed_budget(budget, settings))


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self.files = JobFiles(path, "replies")
        self.rows, self.results, self.output = path / "rows.jsonl", path / "results.jsonl", path / "output.jsonl"
        # There only if the rows came from a table, whose cells the task reads as values.
        self.table_mark = path / "table"
        self.record, self._task = path / "job.json", path / "task.json"
        self.student, self.next_student = path / "student", path / "student.next"

    def write(self, record: StoredJob) -> None:
        write_json(self.record, record.model_dump(mode="json"))
        sync_folder(self.path)

    def is_kept(self) -> bool:
        """No run can make a review again, and a student may be in use, so a job with either never expires."""
        with suppress(FileNotFoundError):
            if reviews_path(self.output).stat().st_size:
                return True
        return self.student.exists()

    def write_task(self, definition: Definition, task: Task, record: StoredJob) -> None:
        stored = {"path": str(definition.path), "content": definition.content, "prompts": definition.prompts}
        write_json(self._task, stored)
        self._stamp(definition, task, record)

    def restore_stamp(self, record: StoredJob, settings: Settings) -> None:
        """A job of version 1 has none, and the review form needs the task's schema."""
        if not record_path(self.output).exists():
            with suppress(LabelwrightError):  # A class that its task named may have gone since.
                chosen = self.read_task(record.task)
                self._stamp(chosen.definition, chosen.build(settings), record)

    def _stamp(self, definition: Definition, task: Task, record: StoredJob) -> None:
        state: State = "finished" if record.state == "finished" else "running"
        made = Provenance(step="serve", state=state, started_at=record.created_at, **task_fields(definition, task))
        write_provenance(self.output, made)

    def write_ending(self, run: Run, record: StoredJob) -> None:
        self.restore_stamp(record, run.settings)
        stamp = provenance_of(self.output).model_copy(update={"finished_at": datetime.now(UTC)})
        describe(stamp, run)
        write_provenance(self.output, stamp)

    def read_task(self, name: str) -> Chosen:
        task = json.loads(self._task.read_bytes())
        return Chosen(name, Definition(Path(task["path"]), task["content"], task["prompts"]))

    def source(self, count: int) -> Source:
        def rows() -> Iterator[tuple[str, Row]]:
            with self.rows.open(encoding="utf-8", newline="\n") as file:
                yield from (("", json.loads(line)) for line in file)

        source = Source("the job", rows, count)
        return source.of_table() if self.table_mark.exists() else source


class Store:
    """A job's folder enters and leaves `jobs` by a rename, so a kill leaves all of it or none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.token_file = path / "token"
        self._jobs, self._scratch = path.absolute() / "jobs", path.absolute() / "scratch"

    @contextmanager
    def owned(self) -> Iterator[None]:
        for folder in (self.path, self._jobs, self._scratch):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / "lock").acquire(timeout=1)
        except Timeout:
            raise InputError(
                f"another server is using {self.path}. Stop it, or give this one its own --state-dir."
            ) from None
        with lock:
            for left in _folders_in(self._scratch):
                shutil.rmtree(left.path, ignore_errors=True)
            yield

    def token(self) -> str:
        if not (self.token_file.is_file() and self.token_file.read_text().strip()):
            with atomic_write(self.token_file, is_private=True) as file:
                file.write(secrets.token_urlsafe(32).encode() + b"\n")
        return self.token_file.read_text().strip()

    def jobs(self) -> list[tuple[JobFolder, StoredJob]]:
        """Oldest first."""
        found = []
        for folder in _folders_in(self._jobs):
            if not (folder.record.exists() or folder.files.journal.exists()):
                shutil.rmtree(folder.path)  # A review was saved just as its job was deleted.
                continue
            try:
                stored = json.loads(folder.record.read_bytes())
                if stored["version"] > VERSION:
                    raise InputError(f"{folder.record} was written by a newer Labelwright. Upgrade to read it.")
                found.append((folder, StoredJob.model_validate(stored)))
            except (OSError, ValueError, LookupError, TypeError):
                warn(f"{folder.record} cannot be read, so that job is left out. Restore it, or remove its folder.")
        return sorted(found, key=lambda pair: pair[1].created_at)

    @asynccontextmanager
    async def drafting(self) -> AsyncIterator[JobFolder]:
        """A folder that goes afterwards, unless it has been accepted."""
        folder = JobFolder(self._scratch / f"job_{secrets.token_hex(10)}")
        await asyncio.to_thread(folder.path.mkdir, mode=0o700)
        try:
            yield folder
        finally:
            await asyncio.to_thread(shutil.rmtree, folder.path, ignore_errors=True)

    def accept(self, draft: JobFolder) -> JobFolder:
        folder = JobFolder(draft.path.rename(self._jobs / draft.id))
        sync_folder(self._jobs)
        return folder

    def remove(self, folder: JobFolder) -> None:
        doomed = folder.path.rename(self._scratch / folder.id)
        sync_folder(self._jobs)
        shutil.rmtree(doomed)


def _folders_in(parent: Path) -> list[JobFolder]:
    return [JobFolder(path) for path in parent.iterdir() if _ID.fullmatch(path.name)]
