"""Streams a step's rows through their task, and gives the results back in input order."""

import asyncio
import json
import tempfile
import weakref
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from labeler.engine.disk_map import DiskMap
from labeler.engine.questions import Ask, Outcome, Row, Work
from labelwright.errors import cannot_write, writing_to
from labelwright.files import json_line

_ROWS_PER_TURN = 32
_MOST_REASONS = 20
_MOST_OPEN_WITHOUT_CALLS = 1024


def discard(scratch: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing tries the failed write again.
        scratch.close()


def listed_reason(listed: Counter[str], status: str, reason: str | None) -> str:
    """What a failure is counted under, in a list that stays short."""
    line = f"{status}: {' '.join((reason or '').split())[:200]}"
    return line if line in listed or len(listed) < _MOST_REASONS else f"{status}: other reasons"


class Results:
    """Output records, kept on disk in the order they finish, so that a slow row holds up no others."""

    def __init__(self, total: int, folder: Path | None) -> None:
        self.total = total
        self.done = 0
        self.statuses: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self._folder = folder or tempfile.gettempdir()
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, discard, self._file)
        self._offsets = DiskMap()
        self._end = 0

    @property
    def failed(self) -> int:
        return self.done - self.statuses["ok"] - self.statuses["pending"]

    def add(self, position: int, record: dict[str, Any], outcome: Outcome) -> None:
        self._offsets.put(position, self._end)
        try:
            self._end += self._file.write((b"-" if outcome.status == "pending" else b"+") + json_line(record))
        except OSError as error:
            raise cannot_write(self._folder, error) from None
        self.done += 1
        self.statuses[outcome.status] += 1
        if outcome.status not in ("ok", "pending"):
            self.reasons[listed_reason(self.reasons, outcome.status, outcome.reason)] += 1

    def lines(self, *, with_pending: bool = True) -> Iterator[bytes]:
        """Only once every row has its result."""
        with writing_to(self._folder):
            self._file.flush()
        for position in range(self.done):
            self._file.seek(self._offsets.get(position) or 0)
            line = self._file.readline()
            if with_pending or line.startswith(b"+"):
                yield line[1:]

    def records(self, *, with_pending: bool = True) -> Iterator[dict[str, Any]]:
        return map(json.loads, self.lines(with_pending=with_pending))


class RowPool:
    """Runs one task per row, reading rows only as fast as `wants_more` allows."""

    def __init__(self, results: Results, on_error: Callable[[Exception], None]) -> None:
        self._results, self._on_error = results, on_error
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._one_ended = asyncio.Event()

    async def run(
        self, work: Work[Row], ask: Ask, wants_more: Callable[[], Awaitable[None]], most_open: Callable[[], int]
    ) -> None:
        for position, row in enumerate(work.rows()):
            self._tasks[position] = asyncio.create_task(self._process(position, work, row, ask))
            if position % _ROWS_PER_TURN == _ROWS_PER_TURN - 1:
                await asyncio.sleep(0)
                await wants_more()
                await self._until_fewer_than(most_open())
        await self._until_fewer_than(1)

    async def _until_fewer_than(self, count: int) -> None:
        while len(self._tasks) >= count:
            self._one_ended.clear()
            await self._one_ended.wait()

    async def _process(self, position: int, work: Work[Row], row: Row, ask: Ask) -> None:
        try:
            self._results.add(position, *await work.process(row, ask))
        except Exception as error:
            self._on_error(error)
        finally:
            del self._tasks[position]
            self._one_ended.set()

    async def cancel(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def run_without_calls(work: Work[Row], ask: Ask, folder: Path | None) -> Results:
    """For an `ask` that never waits for a provider."""
    results, errors = Results(work.total, folder), list[Exception]()
    pool = RowPool(results, errors.append)

    async def unless_failed() -> None:
        if errors:
            raise errors[0]

    try:
        await pool.run(work, ask, unless_failed, lambda: _MOST_OPEN_WITHOUT_CALLS)
    finally:
        await pool.cancel()
    await unless_failed()
    return results
