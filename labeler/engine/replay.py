"""Runs a step against the journal alone, making no call: what a dry run and an export are made of."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from labeler.engine.asker import PENDING, Asker
from labeler.engine.batch.book import BatchBook
from labeler.engine.calls import Provider, estimated_tokens, prompt_bytes
from labeler.engine.disk_map import DiskMap
from labeler.engine.journal import Entry, JournalReader
from labeler.engine.ledger import Ledger
from labeler.engine.questions import Request, Row, Work
from labeler.engine.rows import Results, run_without_calls
from labelwright.settings import Settings


@dataclass(slots=True)
class Unasked:
    """The calls that a step still needs, as far as can be known without their replies."""

    calls: int = 0
    input_tokens: int = 0
    most_output_tokens: int = 0
    first: Request | None = None


class Replay:
    def __init__(
        self,
        provider: Provider,
        journal: Path,
        settings: Settings,
        *,
        retry_failed: bool = False,
        keep_failures: bool = False,
    ) -> None:
        """With `keep_failures`, a failure that a run would try again is an outcome, and not still pending."""
        self.ledger = Ledger(settings.prices)
        self.unasked: defaultdict[str, Unasked] = defaultdict(Unasked)
        self.book = BatchBook()
        self._journal = JournalReader(journal, self.ledger.record, self.book.record)
        self._asker = Asker(self._journal, provider.identity, self._count, lambda _: None, retry_failed=retry_failed)
        self._counted = DiskMap()
        self._keeps_failures = keep_failures

    async def _count(self, key: str, step: str, request: Request, failed_before: bool) -> Entry:
        if self._keeps_failures and (stored := self._journal.get(key)):
            return stored
        if self._counted.add(hash((key, request.guessed_after))):
            unasked = self.unasked[step]
            unasked.calls += 1
            unasked.input_tokens += estimated_tokens(prompt_bytes(request))
            unasked.most_output_tokens += request.max_tokens
            unasked.first = unasked.first or request
        return PENDING

    async def run(self, work: Work[Row]) -> Results:
        return await run_without_calls(work, partial(self._asker.ask, work.step), None)

    async def aclose(self) -> None:
        self._journal.release()
