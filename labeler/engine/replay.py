"""Runs a step against the journal alone, making no call: what a dry run and an export are made of."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Protocol

from labeler.engine.asker import PENDING, Asker
from labeler.engine.batch.book import BatchBook
from labeler.engine.cost.ledger import Ledger
from labeler.engine.cost.meter import Meter
from labeler.engine.journal.disk_map import DiskMap
from labeler.engine.journal.file import Entry
from labeler.engine.journal.parts import JournalWithParts
from labeler.engine.provider import Provider
from labeler.engine.questions import Check, Item, Outcome, Request, Work
from labeler.engine.rows import Keep, Tally, run_without_calls
from labelwright.settings import Settings


class Watcher(Protocol):
    def record(self, entry: Entry) -> None:
        """Each line of the journal."""

    def to_send(self, step: str, request: Request) -> None:
        """Each call that is still needed, as far as can be known without the missing replies."""

    def answered(self, step: str, request: Request, entries: Iterable[Entry]) -> None:
        """Each request that needs none, with its lines."""


class Replay:
    def __init__(
        self,
        provider: Provider,
        journal: Path,
        settings: Settings,
        *,
        retry_failed: bool = False,
        keep_failures: bool = False,
        watcher: Watcher | None = None,
    ) -> None:
        """With `keep_failures`, a failure that a run would try again is an outcome, and not still pending."""
        self.ledger = Ledger(settings.prices)
        self.book = BatchBook()
        # For each step, the first request that has no reply.
        self.first_unasked: dict[str, Request] = {}
        self._journal = JournalWithParts(journal, self.ledger, self.book.record, *([watcher.record] if watcher else []))
        self.meters = defaultdict[str, Meter](partial(Meter, self._journal, self.ledger, settings.llm.model))
        self._asker = Asker(
            self._journal,
            provider.identity,
            self._count,
            lambda _: None,
            retry_failed=retry_failed,
            on_use=lambda step, entry: self.meters[step].add(entry),
        )
        self._counted = DiskMap()
        self._keeps_failures, self._watcher = keep_failures, watcher

    async def _count(self, key: str, step: str, request: Request, failed_before: bool) -> Entry:
        if self._keeps_failures and (stored := self._journal.get(key)):
            return stored
        self.first_unasked.setdefault(step, request)
        if self._watcher and self._counted.add(hash((key, request.guessed_after))):
            self._watcher.to_send(step, request)
        return PENDING

    async def _ask(self, step: str, request: Request, check: Check) -> Outcome:
        read = self._asker.keep_what_is_read()  # Asking never waits here, so no other row's lines come in between.
        outcome = await self._asker.ask(step, request, check)
        if self._watcher and outcome.status != "pending":
            self._watcher.answered(step, request, read.values())
        return outcome

    async def run(self, work: Work[Item], tally: Tally, keep: Keep[Item] | None = None) -> None:
        await run_without_calls(work, partial(self._ask, work.step), tally, keep)

    async def close(self) -> None:
        self._journal.release()
