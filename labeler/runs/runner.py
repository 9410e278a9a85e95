"""The one road from rows to label lines. The command line, Python, the service and Ray's workers all call `run`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from labeler.engine.cost.ledger import Ledger
from labeler.engine.cost.meter import Meter
from labeler.engine.engine import Engine
from labeler.engine.replay import Replay
from labeler.engine.rows import Tally
from labeler.runs.plan import Plan, Purpose
from labeler.tasks.task import Row, Task
from labelwright.advice import setting
from labelwright.errors import LabelwrightError, TooManyFailures
from labelwright.outputs.provenance import Cost
from labelwright.schemas.status import State
from labelwright.settings import Settings
from labelwright.terminal import notice


@dataclass
class Run:
    """A plan under way, as its sink and its observers see it."""

    plan: Plan
    tally: Tally
    ledger: Ledger
    meter: Meter
    settings: Settings
    # Set once every row has its outcome.
    is_labelled: bool = False
    # Why it counts as failed, if it does. A sink may judge that otherwise.
    failure: str | None = None
    # What the sink has to tell the user.
    summary: str = ""
    # It broke off, and the sink gets what it had.
    is_stopped: bool = False

    @property
    def cost(self) -> Cost:
        """Of its own replies, so far."""
        return self.meter.cost(self.tally.done - self.tally.statuses["pending"])

    @property
    def state(self) -> State:
        if not self.is_labelled:
            return "stopped" if self.is_stopped else "running"
        return "limited" if self.plan.is_limited else "failed" if self.failure else "finished"


def state_after(error: Exception) -> State:
    """Of a run that broke off."""
    return "failed" if isinstance(error, TooManyFailures) else "stopped"


class Sink:
    """Where label lines go. This one drops them, for a run whose replies are wanted only in the journal."""

    def start(self, run: Run) -> None:
        """Before the first call."""

    def add(self, number: int, line: Row) -> None:
        """In the order in which rows finish."""

    def finish(self, run: Run) -> None:
        """Not called if the run stops early, unless it is in rounds."""


# Entered before the first call, and left once the sink has finished or the run has stopped.
Observer = Callable[[Run], AbstractAsyncContextManager[object]]


class Front(Protocol):
    """What stands in front of the LLM, and answers some rows itself."""

    def require_fit(self, task: Task, settings: Settings) -> None:
        """Refuse a task that it was not made for."""

    async def routed(self, plan: Plan, runner: "Runner", observers: Sequence[Observer]) -> Plan:
        """The plan with its `student` set. To decide on that, it may run plans of its own."""


class Rounds(Protocol):
    """Makes a plan's lines out of the results of other plans, which it runs one after another."""

    async def fill(self, runner: "Runner", run: Run, sink: Sink) -> None:
        """Keeps the run's tally. The sink gets the lines that there are, even at a stop."""

    def summary(self, run: Run, place: str) -> str: ...


@dataclass(kw_only=True)
class InRounds(Plan):
    """It has no `rows` of its own."""

    rounds: Rounds


class Runner:
    """Runs plans one after another, on one journal and one budget. With a `Replay` for an engine, it makes no call.

    `scores` is where a `Front` may keep its answers for a resume.
    """

    def __init__(
        self, engine: Engine | Replay, settings: Settings, purpose: Purpose = "run", scores: Path | None = None
    ) -> None:
        self._engine, self._settings, self.purpose, self.scores = engine, settings, purpose, scores

    @property
    def makes_calls(self) -> bool:
        return isinstance(self._engine, Engine)

    def raise_if_stopped(self) -> None:
        """For long work between two runs."""
        if isinstance(self._engine, Engine) and self._engine.error:
            raise self._engine.error

    async def run(self, plan: Plan, sink: Sink, observers: Sequence[Observer] = (), front: Front | None = None) -> Run:
        if front:
            plan = await front.routed(plan, self, observers)
        run = Run(plan, Tally(plan.total), self._engine.ledger, self._engine.meters[plan.step], self._settings)
        async with AsyncExitStack() as watching:
            for observer in observers:
                await watching.enter_async_context(observer(run))
            sink.start(run)
            if isinstance(plan, InRounds):
                await self._run_rounds(plan.rounds, run, sink)
            else:
                await self._engine.run(plan.work(self.purpose), run.tally, lambda row, line: sink.add(row[0], line))
            run.is_labelled, run.failure = True, _too_many_failed(run.tally, self._settings.run.max_failed_share)
            sink.finish(run)
        return run

    async def _run_rounds(self, rounds: Rounds, run: Run, sink: Sink) -> None:
        try:
            await rounds.fill(self, run, sink)
        except LabelwrightError:
            if self.makes_calls and run.tally.done:
                run.is_stopped = True
                sink.finish(run)
                notice(run.summary)
            raise


def _too_many_failed(tally: Tally, max_failed_share: float) -> str | None:
    if tally.failed <= max_failed_share * tally.total:
        return None
    return (
        f"{tally.failed} of {tally.total} rows failed, over the {max_failed_share:.0%} that run.max_failed_share "
        f"allows. The commonest reason is {tally.reasons.most_common(1)[0][0]}. Resuming tries `error` rows again, "
        f"and with {setting('retry_failed')} `invalid` and `refused` ones too."
    )
