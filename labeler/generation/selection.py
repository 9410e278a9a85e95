"""Which rows are kept, and how many more attempts each cell needs.

Row 1 takes the first candidate of its cell that passes, row 2 the first of its own cell that passes and is unlike row
1, and so on. So the result depends on each cell's replies in their order, and not on timing, rounds or the total.
"""

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import ceil, inf, sqrt
from operator import itemgetter
from typing import Any

from labeler.generation.distinct import Taken
from labeler.generation.grid import Cell, Grid

FIRST_ROUND = 100
# A round at most doubles what has been asked, up to this, so that a collapse shows before much is spent.
_LARGEST_ROUND = 8000
_FEWEST_FOR_A_CELL = 8
# How many attempts the whole run's yield counts for, beside a cell's own.
_PRIOR_ATTEMPTS = 2
# With no more than these rows to go, asking for a few too many is better than waiting for round after round.
_LAST_ROWS, _LAST_SHARE = 8, 0.02
_ROUNDING = 1e-6


@dataclass(slots=True)
class Candidate:
    """`share` is how much of an attempt it was. One with neither a `digest` nor `dropped` is a dry run's guess."""

    share: float
    dropped: str | None = None
    digest: int | None = None
    sketch: Any = None
    place: int = -1
    # An error says nothing about the yield, and one of an earlier run nothing about this run.
    is_error: bool = False
    is_excused: bool = False


@dataclass(slots=True)
class Counts:
    kept: int = 0
    attempts: float = 0


@dataclass(slots=True)
class _Stream:
    asked: int = 0
    # Of the rows that are final.
    counts: Counts = field(default_factory=Counts)
    waiting: list[Candidate] = field(default_factory=list)


@dataclass(slots=True)
class _Reader:
    """How far one choosing has come in a cell's waiting candidates, and how many of them are done with for good."""

    stream: _Stream
    counts: Counts
    next: int = 0
    final: int = 0


@dataclass(slots=True)
class Shortfall:
    """A cell that has run out of candidates. `failures` are those since the last that was kept, with their reasons."""

    counts: Counts
    failures: list[tuple[str, Candidate]]
    rows: int = 1

    @property
    def in_vain(self) -> int:
        """The attempts since the last that gave a row."""
        return int(sum(candidate.share for _, candidate in self.failures if not candidate.is_excused) + _ROUNDING)


class Selection:
    """Rows before the first that lacks a candidate are final. Those after it are chosen again after each round."""

    def __init__(self, grid: Grid, taken: Taken, total: int, most_rows_a_reply: int, *, in_batches: bool) -> None:
        self._grid, self._taken, self._total = grid, taken, total
        self._first_yield, self._in_batches = most_rows_a_reply, in_batches
        self._streams: dict[Cell, _Stream] = {}
        self._final, self._final_counts, self._final_drops = array("q"), Counts(), Counter[str]()
        self._later: list[tuple[int, Candidate]] = []
        self._reach = 0
        self.asked = 0
        self.counts, self.drops = Counts(), Counter[str]()
        self.short: dict[Cell, Shortfall] = {}

    @property
    def kept(self) -> int:
        return len(self._final) + len(self._later)

    def places(self) -> Iterable[tuple[int, int]]:
        """Each kept row's position, and its candidate's `place`."""
        yield from enumerate(self._final)
        yield from ((position, candidate.place) for position, candidate in self._later)

    def rows_an_attempt(self, otherwise: float) -> float:
        return max(self.counts.kept, 0.5) / self.counts.attempts if self.counts.attempts else otherwise

    def add(self, cell: Cell, candidates: Iterable[Candidate]) -> None:
        """In the order of the cell's attempts."""
        self._streams[cell].waiting += candidates

    def choose(self) -> None:
        """Goes on until all rows have a candidate, or those that have none would fill a round."""
        for _, later in self._later:
            if later.digest is not None:
                self._taken.remove(later.digest)
        self._later, self.short = [], {}
        self.counts, self.drops = replace(self._final_counts), self._final_drops.copy()
        readers: dict[Cell, _Reader] = {}
        room, lacking = self._round_size() * self.rows_an_attempt(self._first_yield), 0
        for position in range(len(self._final), self._total):
            if position >= self._reach and lacking >= room:
                break
            self._reach = max(self._reach, position + 1)
            if shortfall := self.short.get(cell := self._grid.cell_of(position)):
                shortfall.rows += 1
                lacking += 1
                continue
            if not (reader := readers.get(cell)):
                stream = self._streams.setdefault(cell, _Stream())
                reader = readers[cell] = _Reader(stream, replace(stream.counts))
            candidate, failures = self._next_to_keep(reader)
            if candidate is None:
                self.short[cell] = Shortfall(reader.counts, failures)
                lacking += 1
            elif self.short:
                self._later.append((position, candidate))
            else:
                self._make_final(candidate, reader, failures)
                if position + self._grid.period >= self._total and self._grid.is_even:
                    del self._streams[cell], readers[cell]
        for reader in readers.values():
            del reader.stream.waiting[: reader.final]

    def _next_to_keep(self, reader: _Reader) -> tuple[Candidate | None, list[tuple[str, Candidate]]]:
        failures: list[tuple[str, Candidate]] = []
        waiting = reader.stream.waiting
        while reader.next < len(waiting):
            candidate = waiting[reader.next]
            reader.next += 1
            reason = candidate.dropped
            if candidate.digest is not None:
                reason = self._taken.add(candidate.digest, candidate.sketch)
            for counts in (reader.counts, self.counts):
                counts.attempts += 0 if candidate.is_error else candidate.share
                counts.kept += not reason and candidate.share > 0
            if not reason:
                return candidate, failures
            self.drops[reason] += 1
            failures.append((reason, candidate))
        return None, failures

    def _make_final(self, candidate: Candidate, reader: _Reader, failures: list[tuple[str, Candidate]]) -> None:
        self._final.append(candidate.place)
        reader.final = reader.next
        for final, now in ((reader.stream.counts, reader.counts), (self._final_counts, self.counts)):
            final.kept, final.attempts = now.kept, now.attempts
        for reason, _ in failures:
            self._final_drops[reason] += 1

    def _round_size(self) -> float:
        if self._in_batches and self.asked:  # A round can take a day.
            return inf
        return max(FIRST_ROUND, min(self.asked, _LARGEST_ROUND))

    def next_round(self) -> list[tuple[Cell, int]]:
        """Each attempt to make, as its cell and its number there. The cells take turns."""
        overall = self.rows_an_attempt(self._first_yield)
        is_near_end = self._total - self.kept <= max(_LAST_ROWS, _LAST_SHARE * self._total)
        attempts = []
        for cell, shortfall in self.short.items():
            stream, own = self._streams[cell], shortfall.counts
            rate = (own.kept + _PRIOR_ATTEMPTS * overall) / (own.attempts + _PRIOR_ATTEMPTS)
            count = _attempts_for(shortfall.rows, rate, is_generous=is_near_end or self._in_batches)
            if not (self._in_batches and own.kept and shortfall.in_vain < _FEWEST_FOR_A_CELL):
                count = min(count, max(stream.asked, ceil(FIRST_ROUND / len(self.short)), _FEWEST_FOR_A_CELL))
            attempts += [(turn / count, cell, stream.asked + turn) for turn in range(count)]
            stream.asked += count
        self.asked += len(attempts)
        return [(cell, number) for _, cell, number in sorted(attempts, key=itemgetter(0))]


def _attempts_for(rows: int, rate: float, *, is_generous: bool) -> int:
    """One standard deviation fewer than are likely to be needed, or one more."""
    spread = sqrt(rows * max(0, 1 - rate))
    if is_generous:
        return max(ceil(rows / max(rate, 1) - _ROUNDING), round((rows + spread) / rate))
    return max(1, int(max(rows - spread, rows * rate if rate < 1 else 0, rows / 3) / rate + _ROUNDING))
