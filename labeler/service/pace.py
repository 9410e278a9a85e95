"""How fast calls go, and how fast they may."""

import time
from collections import Counter, deque

from labeler.engine.calls import Unit
from labeler.engine.gate import Gate

TICK_SECONDS = 0.5
_WINDOW_SECONDS = 10.0


def until_next(period: float) -> float:
    """All jobs wake on one beat, since each separate waking takes the interpreter from the engine's thread."""
    left = period - time.monotonic() % period
    return left if left > period / 10 else left + period  # A timer may ring a little early.


class Pace:
    """Added to at each tick on the engine's thread, and read on any. Jobs share one window, so their rates add up."""

    def __init__(self) -> None:
        self._counts: deque[tuple[float, str, int]] = deque()
        self._sums: Counter[str] = Counter()
        self._shown: tuple[Counter[str], float] = Counter(), 1.0

    def add(self, job_id: str, count: int) -> None:
        now = time.monotonic()
        self._counts.append((now - TICK_SECONDS, job_id, count))
        self._sums[job_id] += count
        while self._counts[0][0] < now - _WINDOW_SECONDS:
            _, owner, past = self._counts.popleft()
            self._sums[owner] -= past
            if not self._sums[owner]:
                del self._sums[owner]
        self._shown = self._sums.copy(), max(1.0, now - self._counts[0][0])

    def per_minute(self, job_id: str) -> tuple[float, float]:
        """Of this job, and of all."""
        sums, seconds = self._shown
        return round(60 * sums[job_id] / seconds, 1), round(60 * sums.total() / seconds, 1)


def limit_per_minute(gate: Gate, unit: Unit, ceiling: float | None) -> float | None:
    limits = []
    for member in gate.members:
        learned = 60 * (member.pacer.learned[unit].measured or 0)
        limits.append(member.pacer.stated[unit].per_minute or learned)
    known = [limit for limit in (sum(limits) if all(limits) else None, ceiling) if limit]
    return round(min(known), 1) if known else None
