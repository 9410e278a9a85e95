"""One job's life. It changes only on the engine's loop, and each change is on disk before anyone is told of it."""

import asyncio
import threading
import traceback
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from labeler.runs.runner import state_after
from labeler.web.bodies import JobStatus, Resumption
from labeler.web.jobs.attempt import Attempt
from labeler.web.jobs.result_log import write_in_order
from labeler.web.jobs.shared import Shared
from labeler.web.jobs.store import VERSION, Counts, JobFolder, StoredJob
from labeler.web.sandbox.catalogue import INLINE, allowed_budget
from labelwright.advice import advising
from labelwright.errors import InputError, Interrupted, LabelwrightError
from labelwright.schemas.status import JobState
from labelwright.terminal import notice

# The states that a caller asks for. Each is on disk before the calls in flight are.
_HALTED = ("paused", "cancelled")
_AFTER_A_TRIAL = "the trial is done. Resume the job to label the other rows."


def no_such_job() -> HTTPException:
    return HTTPException(404, "There is no such job. It may have been deleted, or have expired. GET /jobs lists them.")


class Job:
    def __init__(self, folder: JobFolder, record: StoredJob, shared: Shared) -> None:
        self.folder, self.record, self._shared = folder, record, shared
        self.is_deleted = False
        self._attempt: Attempt | None = None
        self._running: asyncio.Task[None] | None = None
        # Callers' orders take turns, and so do writes of the record, which the run makes as well.
        self._ordering, self._saving = asyncio.Lock(), asyncio.Lock()
        self._output_lock, self._output_bytes = threading.Lock(), -1

    @property
    def name(self) -> str:
        record = self.record
        return record.name or f"{'Job' if record.task == INLINE else record.task} {self.folder.id[4:10]}"

    @property
    def is_one_row(self) -> bool:
        record = self.record
        return record.tally.progress.total == 1 if record.is_one_row is None else record.is_one_row

    @property
    def is_over(self) -> bool:
        return self.record.ended_at is not None

    @property
    def state(self) -> JobState:
        attempt, state = self._attempt, self.record.state
        return "queued" if state == "running" and attempt and attempt.is_queued else state

    @property
    def tally(self) -> Counts:
        attempt = self._attempt
        return attempt.tally if attempt else self.record.tally

    @property
    def expires_at(self) -> datetime | None:
        days, ended_at = self._shared.settings.service.retention_days, self.record.ended_at
        return ended_at + timedelta(days) if days and ended_at and not self.folder.is_kept() else None

    def status(self) -> JobStatus:
        """Safe from any thread. The state is read first, so that an ended job never shows an earlier tally."""
        state, record, tally, attempt = self.state, self.record, self.tally, self._attempt
        is_running = state == "running" and attempt is not None
        reason = attempt.waiting_for if attempt and record.state == "running" else record.reason
        return JobStatus(
            id=self.folder.id,
            name=self.name,
            task=record.task,
            model=record.model,
            state=state,
            reason=reason,
            created_at=record.created_at,
            expires_at=self.expires_at,
            progress=tally.progress,
            rate=attempt.rate() if attempt and is_running else None,
            spend=tally.spend,
            budget=record.budget,
            failures=tally.failures,
            pairwise=tally.pairwise,
            notices=record.notices,
        )

    def output(self) -> Path:
        """The finished rows in input order. It blocks, so call it on a thread of its own."""
        with self._output_lock:
            if self.is_deleted:
                raise no_such_job()
            if (tally := self.tally).result_bytes != self._output_bytes:
                self.folder.restore_stamp(self.record, self._shared.settings)
                write_in_order(self.folder.results, tally.result_bytes, tally.progress.total, self.folder.output)
                self._output_bytes = tally.result_bytes
        return self.folder.output

    def start(self) -> None:
        attempt = self._attempt = Attempt(self.folder, self.record, self._shared)
        self._running = asyncio.create_task(self._run(attempt))
        if self.record.state in _HALTED:  # The server was killed before it had counted the last calls.
            attempt.halt()

    async def _run(self, attempt: Attempt) -> None:
        state: str | None
        try:
            with advising("service"):
                state, reason = await attempt.run()
        except Interrupted:
            state = reason = None
        except (LabelwrightError, OSError) as error:
            state, reason = state_after(error), str(error)
        except Exception as error:
            traceback.print_tb(error.__traceback__)  # Not its message, which may quote a row.
            state, reason = "stopped", f"the server met an unexpected {type(error).__name__}. Its log says where."
        async with self._saving:
            changes: dict[str, Any] = {"tally": attempt.tally}
            if self.record.state in _HALTED:
                changes |= {"ended_at": datetime.now(UTC)}
            elif state == "limited":
                changes |= {"ended_at": datetime.now(UTC), "state": "paused", "reason": reason or _AFTER_A_TRIAL}
            elif state:  # Otherwise the server is stopping, and its next start goes on with the job.
                changes |= {"ended_at": datetime.now(UTC), "state": state, "reason": reason}
            try:
                await self._save(changes)
            except OSError:  # The next start finds the job running, and comes to the same end from its files.
                self.record = self.record.model_copy(update=changes)
            self._attempt = None
        if self.is_over:
            progress = self.tally.progress
            notice(
                f"{self.folder.id} {self.state}: {progress.done:,}/{progress.total:,} rows, {progress.failed} failed"
            )

    async def _save(self, changes: dict[str, Any]) -> None:
        record = self.record.model_copy(update=changes | {"version": VERSION})
        await asyncio.to_thread(self.folder.write, record)
        self.record = record

    async def ended(self) -> None:
        if self._running:
            await asyncio.wait([self._running])

    async def halt(self, *, saves_calls: bool = True) -> None:
        if self._attempt:
            self._attempt.halt(saves_calls=saves_calls)
        await self.ended()

    async def cancel(self) -> None:
        await self._halt_as("cancelled", ("running", "paused", "stopped"), "there is nothing to cancel")

    async def pause(self) -> None:
        await self._halt_as("paused", ("running",), "there is nothing to pause")

    async def _halt_as(self, state: JobState, states_before: tuple[JobState, ...], otherwise: str) -> None:
        """What it was waiting for, or had stopped at, stays as its reason."""
        async with self._ordering:
            async with self._saving:
                self._require(self.record.state in (state, *states_before), otherwise)
                reason = self.status().reason
                await self._save({"state": state, "reason": None if reason == _AFTER_A_TRIAL else reason})
            await self.halt()

    async def rename(self, name: str) -> None:
        async with self._ordering, self._saving:
            if self.is_deleted:
                raise no_such_job()
            await self._save({"name": name})

    async def resume(self, asked: Resumption) -> None:
        async with self._ordering:
            self._require(self.record.state != "running", "pause or cancel it first to change its budget")
            if asked.trial == 0:
                raise InputError("trial: give 1 or more to label some rows, or leave it out to label all.")
            await self.ended()
            budget = allowed_budget(asked.budget, self._shared.settings)
            changes = {
                "state": "running",
                "reason": None,
                "ended_at": None,
                "budget": self.record.budget if asked.budget is None else budget,
                "retry_failed": asked.retry_failed,
                "trial": asked.trial,
                "resumed_at_byte": self.tally.result_bytes,
            }
            async with self._saving:
                await self._save(changes)
            if not self._shared.is_closing:
                self.start()

    async def delete(self, *, only_if_expired: bool = False) -> None:
        async with self._ordering:
            if self.is_deleted or (only_if_expired and not self.has_expired()):
                return
            await self.halt(saves_calls=False)
            await asyncio.to_thread(self._remove)

    def _remove(self) -> None:
        with self._output_lock:
            try:
                self._shared.store.remove(self.folder)
            except FileNotFoundError:  # Someone has removed it by hand.
                pass
            finally:
                self.is_deleted = not self.folder.record.exists()

    def has_expired(self) -> bool:
        return (expires_at := self.expires_at) is not None and expires_at <= datetime.now(UTC)

    def is_only_a_trial(self) -> bool:
        in_use = self.folder.is_kept() or self.folder.next_student.exists()
        return self.is_over and self.record.trial is not None and not in_use

    def _require(self, holds: bool, advice: str) -> None:
        if self.is_deleted:
            raise no_such_job()
        if not holds:
            raise HTTPException(409, f"The job's state is {self.state}, so {advice}.")
