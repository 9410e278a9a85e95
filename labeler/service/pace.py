"""How fast calls go, and how fast they may."""

import time
from collections import deque

from labeler.engine.calls import Unit
from labeler.engine.gate import Gate

_WINDOW_SECONDS = 10.0


class Pace:
    """Added to on the engine's thread, and read on any."""

    def __init__(self) -> None:
        self._counts: deque[tuple[float, int]] = deque()
        self._sum = 0
        self._began = self._last = time.monotonic()
        self.per_minute = 0.0

    def add(self, count: int) -> None:
        now = time.monotonic()
        if now - self._last > _WINDOW_SECONDS:
            self._began = now
        self._counts.append((now, count))
        self._sum, self._last = self._sum + count, now
        while self._counts[0][0] < now - _WINDOW_SECONDS:
            self._sum -= self._counts.popleft()[1]
        self.per_minute = round(60 * self._sum / min(_WINDOW_SECONDS, max(1.0, now - self._began)), 1)


def limit_per_minute(gate: Gate, unit: Unit, ceiling: float | None) -> float | None:
    limits = []
    for member in gate.members:
        learned = 60 * (member.pacer.learned[unit].measured or 0)
        limits.append(member.pacer.stated[unit].per_minute or learned)
    known = [limit for limit in (sum(limits) if all(limits) else None, ceiling) if limit]
    return round(min(known), 1) if known else None
