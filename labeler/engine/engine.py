"""Runs the steps of one job through a gate, with one journal and one budget."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from labeler.engine.asker import Asker, Fetch
from labeler.engine.batch.book import BatchBook
from labeler.engine.caller import Caller
from labeler.engine.cost.budget import Budget, Lender
from labeler.engine.cost.ledger import Ledger
from labeler.engine.cost.meter import Meter
from labeler.engine.cost.tariff import tariff_for
from labeler.engine.health import Health
from labeler.engine.journal.file import Entry, Journal
from labeler.engine.journal.parts import Parts
from labeler.engine.pacing.gate import Gate, Lane
from labeler.engine.questions import Item, Work
from labeler.engine.rows import Keep, RowPool, Tally
from labelwright.settings import Settings

_LEAST_GRACE_SECONDS = 10.0
_WAITING_ROWS = 1024


class Filler(Protocol):
    """Another way for replies to reach the journal, before the ordinary run reads them from it."""

    # The rows of this step that the journal can answer, or soon will.
    rows_done: int
    # What limited its calls, in words.
    limited_by: str | None

    @property
    def activity(self) -> str | None:
        """Its progress and cost in words, while it is at work."""

    async def fill(self, work: Work[Item], asker: Callable[[Fetch], Asker]) -> None: ...

    async def drained(self) -> None:
        """After `fill` has been cancelled, stop its calls and save those in flight."""

    async def close(self) -> None: ...


# Gives a filler that hands the rows to other machines.
Spread = Callable[[Parts, Ledger], Filler]


class Engine:
    """Create it inside the event loop, and close it there. After a stop it can only be closed."""

    def __init__(
        self,
        gate: Gate,
        journal: Path,
        settings: Settings,
        *,
        retry_failed: bool = False,
        spread: Spread | None = None,
        lender: Lender | None = None,
        is_one_of_many: bool = False,
    ) -> None:
        run, provider = settings.run, gate.provider
        self.ledger = Ledger(settings.prices)
        self.gate, self.lane = gate, Lane(gate)
        self._book, self._settings = BatchBook(), settings
        self._journal = Journal(journal, self.ledger.record, self._book.record, is_one_of_many=is_one_of_many)
        self.meters = defaultdict[str, Meter](partial(Meter, self._journal, self.ledger, settings.llm.model))
        self._parts = Parts(self._journal, self.ledger)
        self._budget = Budget(self._journal, self.ledger, tariff_for(settings), run.budget, lender)
        self.health = Health(run, gate)
        self.caller = Caller(self.lane, self._budget, self.health, run)
        self._asker_with = partial(
            Asker, self._journal, provider.identity, on_new_outcome=self.health.settled, retry_failed=retry_failed
        )
        self._fillers: list[Filler] = [spread(self._parts, self.ledger)] if spread else []
        self._has_begun = False
        # What stopped it.
        self.error: Exception | None = None
        self._ended = asyncio.Event()
        self._abandoned = asyncio.Event()

    @property
    def activity(self) -> str | None:
        """What the run is waiting for, if that is not its own calls."""
        return next(filter(None, (filler.activity for filler in self._fillers)), None)

    @property
    def rows_filled(self) -> int:
        """The rows that batches or workers have finished. They reach the results only once all have."""
        return max((filler.rows_done for filler in self._fillers), default=0)

    @property
    def limited_by(self) -> str | None:
        return next(filter(None, (filler.limited_by for filler in self._fillers)), None)

    async def run(self, work: Work[Item], tally: Tally, keep: Keep[Item] | None = None) -> None:
        """Give every row an outcome, or raise what stopped the run once the calls in flight are saved."""
        self.health.begin(tally)
        for filler in self._fillers:
            filler.rows_done = 0
        pool = RowPool(tally, keep, self.stop)
        feeder = asyncio.create_task(self._feed(work, pool))
        feeder.add_done_callback(lambda _: self._ended.set())
        try:
            await self._ended.wait()
            if feeder.done() and isinstance(error := feeder.exception(), Exception):
                self.stop(error)
            if self.error:
                feeder.cancel()
                await self._drain()
                raise self.error
        finally:
            feeder.cancel()
            await pool.cancel()
        self._ended.clear()

    async def _feed(self, work: Work[Item], pool: RowPool[Item]) -> None:
        if not self._has_begun:
            await self._begin()
        for filler in self._fillers:
            await filler.fill(work, partial(self._asker_with, on_new_outcome=lambda _: None))
        asker = self._asker_with(self.caller.call, on_use=lambda step, entry: self.meters[step].add(entry))
        ask = partial(asker.ask, work.step)
        await pool.run(work, ask, self.lane.wants_more, lambda: 2 * self.gate.size + _WAITING_ROWS)

    async def _begin(self) -> None:
        self._has_begun, provider = True, self.gate.provider
        await self._parts.take_in_all()
        # Collecting later is one run with submitting: a row that has failed in it is not tried once more.
        self._journal.begin_run(self._book.run_start(provider) if self._settings.run.batch else None)
        if self._settings.run.batch or (self._book.open and not self.gate.is_local):
            from labeler.engine.batch.rounds import BatchRounds

            self._fillers.insert(0, BatchRounds(provider, self._journal, self.ledger, self._book, self._settings))

    async def note(self, entry: Entry) -> None:
        """Keep something that is no call in the journal."""
        await self._journal.note(entry)

    def stop(self, error: Exception) -> None:
        self.lane.close()
        self._budget.close()
        self.error = self.error or error
        self._ended.set()

    def abandon(self) -> None:
        """While stopping, do not wait for the calls in flight."""
        self._abandoned.set()

    async def _drain(self) -> None:
        if self.gate.is_local:
            return
        waits = [asyncio.create_task(self._calls_saved()), asyncio.create_task(self._abandoned.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()

    async def _calls_saved(self) -> None:
        with suppress(TimeoutError):
            grace = max(_LEAST_GRACE_SECONDS, 2 * self.gate.slowest, self.gate.provider.shortest_deadline)
            await asyncio.wait_for(self.lane.drained(), grace)
        for filler in self._fillers:
            await filler.drained()

    async def close(self) -> None:
        self.lane.close()
        try:
            for filler in self._fillers:
                await filler.close()
        finally:
            await self._journal.close()
