"""What all of a server's jobs share: its folder, its gates, its slots, and the time of one event loop."""

import asyncio
import time
from collections.abc import Mapping

from labeler.distil.cascade import Cascade
from labeler.engine.calls import Unit
from labeler.engine.cost.price_list import is_private
from labeler.engine.pacing.gate import Gate
from labeler.engine.process import sockets_allowed
from labeler.engine.questions import Ask, Check, Outcome, Request
from labeler.providers import providers_for
from labeler.tasks.replies.spans import SpanField
from labeler.tasks.task import Labelled, Row, Task
from labeler.web.jobs.metrics import Metrics, Pace
from labeler.web.jobs.store import Store
from labelwright.settings import Settings

_LONG_SECONDS = 0.005
_MOST_FILES = 16_384
_MOST_RUNNING = 256
# A running job holds about eight open files, and most of those allowed must be left for sockets.
_FILES_A_JOB = 32
_NO_ADDRESS = "an image is an address, which the model would fetch from inside the server's network. Give a data: URL"


class Shared:
    """What all jobs use. Create it on the engine's loop."""

    def __init__(self, store: Store, settings: Settings, students: Mapping[str, Cascade]) -> None:
        self.students = students
        self.store, self.settings, self.metrics = store, settings, Metrics()
        self.slots = asyncio.Semaphore(max(1, min(_MOST_RUNNING, sockets_allowed(_MOST_FILES) // _FILES_A_JOB)))
        self._gates: dict[str, Gate] = {}
        self.gate = self.gate_for(settings)
        self.calls = Pace()
        self.is_closing = False

    def gate_for(self, settings: Settings) -> Gate:
        """Jobs from before the default model changed go on with theirs, which has limits of its own."""
        if settings.llm.model not in self._gates:
            self._gates[settings.llm.model] = Gate(providers_for(settings.llm), settings.run)
        return self._gates[settings.llm.model]

    async def close(self) -> None:
        for gate in self._gates.values():
            await gate.close()

    def limit(self, unit: Unit) -> float | None:
        """For a minute: the provider's, stated or learned, or the user's ceiling if that is lower."""
        pacers, run = [member.pacer for member in self.gate.members], self.settings.run
        limits = [pacer.stated[unit].per_minute or 60 * (pacer.learned[unit].measured or 0) for pacer in pacers]
        ceiling = run.rpm if unit == "requests" else run.tpm
        known = [limit for limit in (sum(limits) if all(limits) else None, ceiling) if limit]
        return round(min(known), 1) if known else None


class FairTask(Task):
    """After each long stretch of work, it leaves the loop to the others for as long again."""

    def __init__(self, task: Task) -> None:
        self._task, self.options = task, task.options
        self._rests_until = 0.0
        self._queue = asyncio.Lock()

    def span_fields(self) -> list[SpanField]:
        return self._task.span_fields()

    def check(self, row: Row) -> None:
        self._task.check(row)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        began: float | None = None

        async def ask_in_turn(request: Request, check: Check) -> Outcome:
            nonlocal began

            def timed_check(text: str) -> object:
                check_began = time.monotonic()
                try:
                    return check(text)
                finally:
                    self._ran_since(check_began)

            self._ran_since(began)
            began = None
            outcome = await ask(request, timed_check)
            began = await self._rested()
            return outcome

        began = await self._rested()
        try:
            return await self._task.label(row, ask_in_turn)
        finally:
            self._ran_since(began)

    def _ran_since(self, began: float | None) -> None:
        if began is not None and (seconds := time.monotonic() - began) > _LONG_SECONDS:
            self._rests_until = max(self._rests_until, time.monotonic()) + seconds

    async def _rested(self) -> float:
        if self._rests_until > time.monotonic():
            async with self._queue:
                while (left := self._rests_until - time.monotonic()) > 0:
                    await asyncio.sleep(max(left, _LONG_SECONDS))
        return time.monotonic()


class _WithoutAddresses(FairTask):
    async def label(self, row: Row, ask: Ask) -> Labelled:
        async def ask_unless_fetched(request: Request, check: Check) -> Outcome:
            if any(not image.source.startswith("data:") for image in request.images):
                return Outcome("error", reason=_NO_ADDRESS)
            return await ask(request, check)

        return await super().label(row, ask_unless_fetched)


def served(task: Task, settings: Settings) -> Task:
    """A model on the server's own network gets no image's URL: it could reach what a caller cannot, and describe it."""
    return (_WithoutAddresses if any(map(is_private, settings.llm.urls)) else FairTask)(task)
