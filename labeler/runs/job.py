"""A job of the command line or of Python: its journal, opened for real or for a dry run, and what watches its runs."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from labeler.engine.cost.tariff import explain_price, without_date
from labeler.engine.engine import Engine, Spread
from labeler.engine.pacing.gate import Gate
from labeler.providers import providers_for
from labeler.runs.progress import RESUME, ProgressLine, StatusFile, calls_in_words
from labeler.runs.runner import Observer, Run, Runner
from labeler.runs.state.files import JobFiles, Memory
from labelwright.advice import setting
from labelwright.errors import Interrupted, TooManyFailures
from labelwright.settings import Settings
from labelwright.terminal import notice, warn

_RETIREMENT_WARNING_DAYS = 60


@dataclass(frozen=True)
class Mode:
    limit: int | None = None
    sample: int | None = None
    dry_run: bool = False
    retry_failed: bool = False
    ray: str | None = None
    workers: int | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Mode":
        """From a command's flags, or Python's keywords."""
        return cls(**{field.name: given[field.name] for field in fields(cls) if field.name in given})


@dataclass
class Job:
    """Only a command, which owns its process, adds `on_signals` to the observers."""

    runner: Runner
    observers: list[Observer]
    on_signals: list[Observer]
    interrupt: Callable[[], None] = lambda: None


@asynccontextmanager
async def open_job(
    files: JobFiles, memory: Memory, settings: Settings, mode: Mode, spread: Spread | None = None
) -> AsyncIterator[Job]:
    files.read()  # A newer job is refused before anything is opened.
    if mode.dry_run:
        from labeler.runs.dry_run import DryRun

        dry_run = DryRun(files, settings, retry_failed=mode.retry_failed)
        try:
            yield Job(Runner(dry_run.replay, settings, "estimate", files.scores), [dry_run.observe], [])
            print(dry_run.estimate())
        finally:
            await dry_run.replay.close()
        return
    if not files.journal.exists():
        notice(f"Starting a new journal: {files.journal}")
    gate = Gate(providers_for(settings.llm), settings.run)
    engine = Engine(gate, files.journal, settings, retry_failed=mode.retry_failed, spread=spread)
    try:
        record, interrupter = files.read(), _Interrupter(engine)
        if memory != record.memory or not record.steps:  # In the journal too, since the status file may be deleted.
            await engine.note({"memory": memory.model_dump(exclude_defaults=True)})
            record.memory = memory
            files.write(record)
        warn_of_retirement(settings)
        explain_price(settings)
        observers: list[Observer] = [ProgressLine(engine).observe, StatusFile(files, record, engine).observe]
        runner = Runner(engine, settings, scores=files.scores)
        yield Job(runner, observers, [interrupter.on_signals], interrupter.interrupt)
    finally:
        await engine.close()
        await gate.close()


def conclude(run: Run) -> None:
    """What a command adds to a run's summary."""
    if run.plan.is_limited:
        notice(f"That is a trial of {run.plan.total} rows. Without the limit, the run reuses them and does the rest.")
    if run.failure:
        raise TooManyFailures(run.failure)


class _Interrupter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._signalled_at: float | None = None

    def interrupt(self) -> None:
        """The first waits for the calls in flight, and a later one drops them."""
        if self._signalled_at is None:
            self._signalled_at = time.monotonic()
            self._engine.stop(Interrupted(f"Interrupted. {RESUME}"))
            if (calls := self._engine.lane.in_flight) and not self._engine.gate.is_local:
                notice(f"Saving the {calls_in_words(calls)} in flight. Press Ctrl-C again to drop them.")
        elif time.monotonic() - self._signalled_at > 0.2:  # Make passes on a signal that we also get directly.
            self._engine.abandon()

    @asynccontextmanager
    async def on_signals(self, run: Run) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def handle(*_: object) -> None:
            if run.is_labelled:  # Only the writing is left, which the loop would not break off.
                raise KeyboardInterrupt
            loop.call_soon_threadsafe(self.interrupt)

        numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        # `nohup` asks that a hang-up be ignored.
        numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
        before = {n: signal.signal(n, handle) for n in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def warn_of_retirement(settings: Settings) -> None:
    model = settings.llm.model
    day = settings.retirements.get(model) or settings.retirements.get(without_date(model))
    if day and (left := (day - date.today()).days) <= _RETIREMENT_WARNING_DAYS:
        warn(
            f"{model} {'is retired' if left > 0 else 'was retired'} on {day}. To use another, set llm.model in the "
            f"config, or give {setting('model')}."
        )
