"""All of a server's jobs. They run on a loop and a thread of their own, so a busy engine keeps no caller waiting."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from labeler.distil.cascade import Cascade
from labeler.engine.process import new_loop
from labeler.web.jobs.job import Job, no_such_job
from labeler.web.jobs.shared import Shared
from labeler.web.jobs.store import JobFolder, Store, StoredJob
from labelwright.errors import InputError
from labelwright.settings import Settings
from labelwright.terminal import notice, warn

_Result = TypeVar("_Result")

_LONGEST_SWEEP_SECONDS = 60.0
# A reply holds its place in flight until it is written, so it must not queue behind other jobs' syncs.
_FILE_THREADS = 64


class Scheduler:
    """Its coroutines, and those of its jobs, must go through `do`."""

    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self._loop = asyncio.get_running_loop()
        self._jobs: dict[str, Job] = {}
        self._by_key: dict[str, Job] = {}
        self._accepting_key = asyncio.Lock()
        self._sweeper: asyncio.Task[None] | None = None
        self.is_drained = False
        # Why no job can make a call.
        self.problem: str | None = None
        for folder, record in shared.store.jobs():
            self._add(folder, record)

    async def do(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """It is carried through even if the caller hangs up."""
        return await asyncio.shield(asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop)))

    def jobs(self) -> list[Job]:
        """Newest first."""
        return list(self._jobs.values())[::-1]

    def job(self, job_id: str) -> Job:
        if (job := self._jobs.get(job_id)) is None:
            raise no_such_job()
        return job

    def _add(self, folder: JobFolder, record: StoredJob) -> Job:
        job = self._jobs[folder.id] = Job(folder, record, self.shared)
        if record.key_digest:
            self._by_key[record.key_digest] = job
        return job

    async def connect(self) -> None:
        """Now, so that a missing key shows at once, and the first job does not wait for the client to load."""
        if not self.shared.gate.is_local:
            try:
                await self.shared.gate.prepare()
            except InputError as error:
                self.problem = str(error)

    async def open(self) -> None:
        unfinished = [job for job in self._jobs.values() if not job.is_over]
        if unfinished:
            notice(f"Going on with {len(unfinished):,} job(s).")
        for job in unfinished:
            job.start()
        if days := self.shared.settings.service.retention_days:
            self._sweeper = asyncio.create_task(self._sweep(min(_LONGEST_SWEEP_SECONDS, max(0.1, days * 86_400))))

    async def accept(self, draft: JobFolder, record: StoredJob) -> tuple[Job, bool]:
        """The job, and whether it is new."""
        if record.key_digest is None:
            return await self._accept(draft, record), True
        async with self._accepting_key:
            if (job := self._by_key.get(record.key_digest)) is None:
                return await self._accept(draft, record), True
        if job.record.body_digest != record.body_digest:
            raise HTTPException(409, f"This Idempotency-Key made {job.folder.id} from another body. Use a new key.")
        return job, False

    async def _accept(self, draft: JobFolder, record: StoredJob) -> Job:
        job = self._add(await asyncio.to_thread(self.shared.store.accept, draft), record)
        if not (self.shared.is_closing or job.is_over):
            job.start()
        return job

    async def delete(self, job: Job, *, only_if_expired: bool = False) -> None:
        try:
            await job.delete(only_if_expired=only_if_expired)
        finally:
            if job.is_deleted and job.folder.id in self._jobs:
                del self._jobs[job.folder.id]
                self._by_key.pop(job.record.key_digest or "", None)

    async def _sweep(self, seconds: float) -> None:
        while True:
            for job in filter(Job.has_expired, self.jobs()):
                try:
                    await self.delete(job, only_if_expired=True)
                except OSError as error:
                    warn(f"{job.folder.id} has expired, but cannot be removed ({error}).")
            await asyncio.sleep(seconds)

    async def drain(self) -> None:
        self.shared.is_closing = True
        if self._sweeper:
            self._sweeper.cancel()
        if calls := self.shared.gate.in_flight:
            notice(f"Saving the {calls:,} calls in flight. A second signal drops them.")
        await asyncio.gather(*(job.halt() for job in self.jobs() if not job.is_over))
        self.is_drained = True


@contextmanager
def open_scheduler(store: Store, settings: Settings, students: Mapping[str, Cascade]) -> Iterator[Scheduler]:
    loop = new_loop()

    async def make() -> Scheduler:
        loop.set_default_executor(ThreadPoolExecutor(_FILE_THREADS))
        scheduler = Scheduler(Shared(store, settings, students))
        await scheduler.connect()
        return scheduler

    thread = threading.Thread(target=loop.run_forever, name="engine", daemon=True)
    thread.start()
    try:
        scheduler = asyncio.run_coroutine_threadsafe(make(), loop).result()
        try:
            yield scheduler
        finally:
            for last in (scheduler.drain, scheduler.shared.close):
                asyncio.run_coroutine_threadsafe(last(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
