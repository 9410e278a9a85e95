"""Runs a task inside somebody else's process: on a thread and a loop of its own, and with no signal handler."""

import asyncio
import contextvars
import threading
from collections import defaultdict
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from labeler.runs.equal_rows import CountingEqualRows
from labeler.runs.job import Job, Mode, open_job
from labeler.runs.label_counts import LabelCounts
from labeler.runs.plan import Plan
from labeler.runs.runner import Front, InRounds, Run, Sink
from labeler.runs.state.files import JobFiles, Memory
from labeler.runs.task_run import Generating
from labeler.tasks.sources import Source
from labeler.tasks.task import Row, Task
from labelwright.errors import InputError, Interrupted, LabelwrightError
from labelwright.settings import Settings
from labelwright.terminal import notice, warn

_POLL_SECONDS = 0.1
# A journal has one owner at a time, so calls in this process that share one take turns.
_TURNS: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


class _InMemory(Sink):
    def __init__(self) -> None:
        self.lines: dict[int, Row] = {}

    def add(self, number: int, line: Row) -> None:
        self.lines[number] = line

    def finish(self, run: Run) -> None:
        if isinstance(run.plan, InRounds):
            run.summary = run.plan.rounds.summary(run, "")


class PythonJob:
    def __init__(
        self,
        task: Task,
        rows: list[Row] | None,
        files: JobFiles,
        memory: Memory,
        settings: Settings,
        mode: Mode,
        front: Front | None = None,
        generating: Generating | None = None,
    ) -> None:
        """With `generating`, the rows are seeds, or None."""
        self._memory, self._generating = memory, generating
        self.task, self._rows, self._files, self._settings, self._mode = task, rows, files, settings, mode
        self._sink, self._front = _InMemory(), front
        self._end: Future[None] = Future()
        self._end.set_running_or_notify_cancel()  # So that cancelling a wait for it does not cancel it.
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=contextvars.copy_context().run, args=[self._main], name="labeler")
        self._is_interrupted = False
        self._running: tuple[asyncio.AbstractEventLoop, Job] | None = None

    def start(self) -> None:
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return self._thread.ident is None or self._end.done()

    def wait(self) -> None:
        while not self.is_over:  # On Windows, and in some notebooks, an interrupt does not break a wait.
            with suppress(TimeoutError):
                self._end.result(_POLL_SECONDS)

    async def ended(self) -> None:
        await asyncio.wrap_future(self._end)

    def interrupt(self) -> None:
        """Safe from any thread, at any time."""
        self._is_interrupted = True
        if running := self._running:
            with suppress(RuntimeError):  # Its loop has just closed.
                running[0].call_soon_threadsafe(running[1].interrupt)

    def records(self) -> list[Row]:
        lines = [self._sink.lines[number] for number in sorted(self._sink.lines)]
        if self._generating and isinstance(self._error, LabelwrightError):
            vars(self._error)["rows"] = lines
        if self._error:
            raise self._error
        return lines

    def _main(self) -> None:
        turn = _TURNS[self._files.journal.resolve()]
        try:
            while not turn.acquire(timeout=_POLL_SECONDS):
                if self._is_interrupted:
                    return
            try:
                if self._rows or self._generating:
                    asyncio.run(self._run())
            finally:
                turn.release()
        except OSError as error:
            self._error = InputError(f"{error}. Fix that, then call label() again.")
        except BaseException as error:
            self._error = error
        finally:
            self._end.set_result(None)

    def _counted(self) -> list[str]:
        counts = LabelCounts(self.task.output_schema())
        for line in self._sink.lines.values():
            if line["status"] == "ok":
                counts.add(line["output"])
        return counts.lines()

    async def _run(self) -> None:
        rows, name = self._rows, "`seeds`" if self._generating else "`rows`"
        source = Source(name, lambda: ((f"row {n}", row) for n, row in enumerate(rows or (), start=1)))
        if self._generating:
            plan = self._generating.plan(self.task, None if rows is None else source, None, self._settings)
        else:
            plan = Plan.of_source(self.task, source)
        plan.recipe = {"settings": self._settings.model_dump(mode="json")}
        counting = CountingEqualRows(self._sink, self.task, "`generate()`")
        self.task.explain()
        async with open_job(self._files, self._memory, self._settings, self._mode) as job:
            self._running = asyncio.get_running_loop(), job
            if self._is_interrupted:
                raise Interrupted
            run = await job.runner.run(plan, self._sink if self._generating else counting, job.observers, self._front)
        if (summary := run.summary or "\n".join([*self._counted(), counting.note]).rstrip()) and not self._mode.dry_run:
            notice(summary)
        if run.failure and not self._mode.dry_run:  # Raising would take the good rows away from the caller.
            warn(run.failure)
