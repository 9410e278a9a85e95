"""One run of a job through the shared gate, from its start or its resume to where it ends."""

import asyncio
import time
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial

from labeler.engine.cost.ledger import Ledger
from labeler.engine.engine import Engine
from labeler.engine.journal.file import JournalReader
from labeler.runs.plan import Plan
from labeler.runs.progress import StatusFile, ticking
from labeler.runs.runner import Runner
from labeler.web.bodies import Progress, Rate, Spend
from labeler.web.jobs.metrics import TICK_SECONDS, Pace, until_next
from labeler.web.jobs.result_log import ResultLog
from labeler.web.jobs.shared import Shared, served
from labeler.web.jobs.store import Counts, JobFolder, StoredJob
from labelwright.errors import Interrupted, Stopped
from labelwright.schemas.status import State

# With no fault to name, a job has stalled after this long, or after twice its slowest reply.
_STALLED_SECONDS = 3.0


class Attempt:
    def __init__(self, folder: JobFolder, record: StoredJob, shared: Shared) -> None:
        self._folder, self._record, self._shared = folder, record, shared
        self._engine: Engine | None = None
        self._halted = asyncio.Event()
        self._rows = Pace()
        self._sent = self._throttled = 0
        # The replies and the rows so far, and when they last changed.
        self._moved, self._moved_at = (0, record.tally.progress.done), time.monotonic()
        # Replaced whole, so that another thread can read them.
        self.tally = record.tally
        self.waiting_for: str | None = None
        self.is_queued = False

    def rate(self) -> Rate:
        own, of_all = self._shared.calls.per_minute(self._folder.id)
        return Rate(
            rows_per_minute=self._rows.per_minute(self._folder.id)[0],
            requests_per_minute=own,
            server_requests_per_minute=of_all,
            limit_requests_per_minute=self._shared.limit("requests"),
            limit_tokens_per_minute=self._shared.limit("tokens"),
        )

    def halt(self, *, saves_calls: bool = True) -> None:
        self._halted.set()
        if self._engine:
            self._engine.stop(Interrupted())
            if not saves_calls:
                self._engine.abandon()

    async def run(self) -> tuple[State, str | None]:
        """Raises Interrupted if it was halted, and otherwise what stopped it."""
        has_slot = await self._take_slot()
        try:
            opening = partial(ResultLog, self._folder.results, self.tally.progress.total, self._shared.metrics)
            with closing(await asyncio.to_thread(opening)) as log:
                try:
                    return await self._run(log)
                finally:
                    if self._engine is None:  # After a kill, the record's tally is behind the files.
                        await self._publish(log, await self._ledger_on_disk())
        finally:
            self._engine = None
            if has_slot:
                self._shared.slots.release()

    async def _take_slot(self) -> bool:
        self.is_queued = self._shared.slots.locked()
        self.waiting_for = "waiting for one of the running jobs to end" if self.is_queued else None
        slot, halted = asyncio.create_task(self._shared.slots.acquire()), asyncio.create_task(self._halted.wait())
        await asyncio.wait([slot, halted], return_when=asyncio.FIRST_COMPLETED)
        halted.cancel()
        self.is_queued, self.waiting_for, self._moved_at = False, None, time.monotonic()
        return not slot.cancel()

    async def _ledger_on_disk(self) -> Ledger:
        ledger = Ledger(self._shared.settings.prices)
        (await asyncio.to_thread(JournalReader, self._folder.files.journal, ledger.record)).release()
        return ledger

    async def _run(self, log: ResultLog) -> tuple[State, str | None]:
        if self._halted.is_set():
            raise Interrupted
        settings = self._record.settings_under(self._shared.settings)
        task = await asyncio.to_thread(lambda: self._folder.read_task(self._record.task).build(settings))
        if self._halted.is_set():
            raise Interrupted
        gate = self._shared.gate_for(settings)
        files, retry_failed = self._folder.files, self._record.retry_failed
        status = files.read()
        engine = Engine(gate, files.journal, settings, retry_failed=retry_failed, is_one_of_many=True)
        try:
            self._engine = engine
            self.tally = _tally(log, engine.ledger).model_copy(update={"result_bytes": self.tally.result_bytes})
            finished = partial(log.standing, self._record.resumed_at_byte, retry_failed)
            plan = Plan.of_source(served(task, settings), self._folder.source(len(log.offsets)), finished=finished)
            if self._record.trial:
                plan = plan.sampled(self._record.trial, settings.seed)
            watching = ticking(partial(self._watch, log, engine), partial(until_next, TICK_SECONDS))
            observers = [lambda _: watching, StatusFile(files, status, engine, seconds=None).observe]
            runner = Runner(engine, settings, scores=files.scores)
            student = self._shared.students.get(self._record.task)
            # The job's task is as it was submitted, which may be older than the student's.
            if student and not student.certificate.difference_from(task):
                plan = _taking_back(await student.routed(plan, runner, []), log)
            run = await runner.run(plan, log, observers)
        finally:
            await engine.close()
        await asyncio.to_thread(self._folder.write_ending, run, self._record)
        return run.state, run.failure

    async def _watch(self, log: ResultLog, engine: Engine, is_last: bool) -> None:
        before = self.tally
        try:
            await self._publish(log, engine.ledger)
        except (OSError, Stopped) as error:
            if is_last:
                raise
            engine.stop(error)
        self._measure(engine, before)

    async def _publish(self, log: ResultLog, ledger: Ledger) -> None:
        log.flush()
        tally = _tally(log, ledger)
        if tally.result_bytes != self.tally.result_bytes:
            await asyncio.to_thread(log.sync)
        self.tally = tally

    def _measure(self, engine: Engine, before: Counts) -> None:
        metrics, spend = self._shared.metrics, self.tally.spend
        sent, throttled = engine.caller.sent - self._sent, engine.caller.throttled - self._throttled
        self._sent, self._throttled = engine.caller.sent, engine.caller.throttled
        self._rows.add(self._folder.id, self.tally.progress.done - before.progress.done)
        self._shared.calls.add(self._folder.id, sent)
        if (moved := (engine.health.replies, self.tally.progress.done)) != self._moved:
            self._moved, self._moved_at = moved, time.monotonic()
        self.waiting_for = _stall_of(engine, time.monotonic() - self._moved_at)
        metrics.calls.inc(sent)
        metrics.throttled.inc(throttled)
        metrics.dollars.inc(spend.usd - before.spend.usd)
        metrics.tokens.labels("input").inc(spend.input_tokens - before.spend.input_tokens)
        metrics.tokens.labels("output").inc(spend.output_tokens - before.spend.output_tokens)


def _taking_back(plan: Plan, log: ResultLog) -> Plan:
    """A row that the student answered before a resume is labelled again, if the student may no longer answer it."""
    student, finished = plan.student, plan.finished
    assert student and finished
    return replace(plan, finished=lambda n: None if log.by_student[n - 1] and not student(n) else finished(n))


def _stall_of(engine: Engine, still_for: float) -> str | None:
    """Why a job has had no reply, and finished no row, for so many seconds."""
    if (fault := engine.health.last_fault) and still_for > TICK_SECONDS / 2:
        return f"waiting for the provider ({fault.reason})"
    if calls := engine.lane.in_flight:
        is_late = still_for > max(_STALLED_SECONDS, 2 * engine.gate.slowest)
        return f"waiting for the provider (no answer to {calls:,} call(s) for {still_for:.0f} s)" if is_late else None
    if still_for > _STALLED_SECONDS and engine.lane.is_waiting:
        return f"waiting for {'the rate limit' if engine.gate.paused_for() > 0 else 'the calls of other jobs'}"
    return None


def _tally(log: ResultLog, ledger: Ledger) -> Counts:
    spent = ledger.total()
    rounded = {"usd": round(spent.usd, 12), "unconfirmed_usd": max(0.0, round(spent.held_usd, 9))}
    return Counts(
        progress=Progress(total=len(log.offsets), done=log.done, failed=len(log.failures)),
        spend=Spend.model_validate(asdict(spent) | rounded),
        failures=dict(log.reasons.most_common()),
        pairwise=log.pairs.win_rate(len(log.failures)),
        result_bytes=log.end,
    )
