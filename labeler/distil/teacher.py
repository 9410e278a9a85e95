"""The LLM as the loop sees it: it labels a pool's rows, by their keys, within a limit on its calls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from labeler.distil.pool import Pool
from labeler.engine.questions import RowLimit
from labeler.runs.plan import Plan
from labeler.runs.runner import Observer, Run, Runner, Sink
from labeler.tasks.own.task import OwnTask
from labeler.tasks.task import Row

# A second try, and as many again for a model whose reasoning used up a reply.
_MOST_TRIES = 4
_RETRIED = ("invalid", "refused", "too_long")

# Calls, and their dollars if the price is known.
Bill = tuple[int, float | None]


class Bills(BaseModel):
    """Kept for when the journal cannot tell: a row may leave the pool, and a failed reply may be `replaced`."""

    by_spelling: dict[int, Bill] = {}
    replaced: list[Bill] = []


@dataclass(frozen=True)
class Answer:
    """A row's label line, and what it cost, whichever run paid for that. `usd` is None where the price is unknown."""

    line: Row
    usd: float | None

    @property
    def is_ok(self) -> bool:
        return bool(self.line["status"] == "ok")


def total_of(dollars: Sequence[float | None]) -> float | None:
    return None if None in dollars else sum(usd or 0 for usd in dollars)


class Teacher(Sink):
    """Every call of a row counts, its votes and second tries too. Each row gets an allowance before it is asked, so
    that calls in flight cannot pass the limit, and timing decides nothing.
    """

    def __init__(self, plan: Plan, pool: Pool, limit: int, bills: Bills) -> None:
        self._plan, self._pool, self._limit, self._bills = plan, pool, limit, bills
        spellings = set(pool.spellings.values())
        self.gone = [bill for spelling, bill in bills.by_spelling.items() if spelling not in spellings]
        assert isinstance(plan.task, OwnTask)
        self._most_calls = plan.task.options.max_calls or _MOST_TRIES * plan.task.calls
        self.calls_a_row = min(plan.task.calls, self._most_calls)
        self.answers: dict[int, Answer] = {}
        self._spent: dict[int, Bill] = {}
        # What each row has been allowed since this command began.
        self._allowed: dict[int, int] = {}
        self._asking: dict[int, tuple[int, RowLimit]] = {}

    @property
    def calls(self) -> int:
        return sum(calls for calls, _ in self._all_bills())

    @property
    def usd(self) -> float | None:
        return total_of([usd for _, usd in self._all_bills()])

    @property
    def room(self) -> int:
        """How many more rows the limit allows."""
        return max(0, self._limit - self.calls) // self.calls_a_row

    def outputs(self, keys: Iterable[int]) -> dict[int, Any]:
        """Of those that have a label."""
        answers = ((key, self.answers.get(key)) for key in keys)
        return {key: answer.line["output"] for key, answer in answers if answer and answer.is_ok}

    def note(self, keys: Iterable[int]) -> None:
        """Enters them in the bills, as they stand."""
        self._bills.by_spelling.update((self._pool.spellings[key], self._bill(key)) for key in keys)

    def allow_retries(self) -> None:
        """For --retry-failed. A new reply takes an old one's place in the journal, and both count toward the limit."""
        failed, room = [key for key, answer in self.answers.items() if answer.line["status"] in _RETRIED], self.room
        self._bills.replaced += [self._spent.pop(key) for key in failed[:room]]
        self._allowed.update(dict.fromkeys(failed[room:], self._most_calls))

    async def recall(self, keys: Iterable[int], runner: Runner) -> None:
        """Takes what the journal holds of them, and pays for nothing."""
        await self._run({key: RowLimit(None, None, makes_no_call=True) for key in self._unlabelled(keys)}, runner)

    async def ask(self, keys: Iterable[int], runner: Runner, observers: Sequence[Observer], title: str) -> None:
        """As many of them as the limit allows, in order. A row that failed is tried again as `labeler run` would.

        Rows that used up their allowance share what the others left. A resume allows otherwise, and so ends the same.
        """
        keys = self._unlabelled(keys)
        while limits := self._allow(keys):
            await self._run(limits, runner, observers, title)
            keys = [key for key in self._unlabelled(keys) if self._bill(key)[0] >= self._allowed.get(key, 0)]

    async def write(self, sink: Sink, runner: Runner) -> Run:
        """Gives the sink every line so far, as if one run had made them."""
        lines = {self._pool.row(key)[0]: answer.line for key, answer in self.answers.items()}
        for number, line in lines.items():
            sink.add(number, line)
        plan = replace(self._plan_of(list(self.answers)), finished=lambda number: lines[number]["status"])
        return await runner.run(plan, sink)

    def add(self, number: int, line: Row) -> None:
        key, limit = self._asking[number]
        self._spent[key] = limit.calls, limit.usd
        if line["status"] != "pending":
            self.answers[key] = Answer(line, limit.usd)

    def _allow(self, keys: Iterable[int]) -> dict[int, RowLimit]:
        """Shares out the calls that are left. It gives the rows whose allowance has risen."""
        room, allowed = self._limit - self.calls, {}
        for key in (key for key in keys if self._allowed.get(key, 0) < self._most_calls):
            made, _ = self._bill(key)
            if (more := max(0, self.calls_a_row - made)) <= max(0, room):
                allowed[key], room = made + more, room - more
        each, extra = divmod(max(0, room), len(allowed) or 1)
        limits = {}
        for place, (key, least) in enumerate(allowed.items()):
            calls = min(self._most_calls, least + each + (place < extra))
            set_by = "max_calls" if calls == self._plan.task.options.max_calls else "--max-labels"
            if calls > self._allowed.get(key, 0):
                limits[key] = RowLimit(calls, self._plan.task.options.max_row_tokens, set_by=set_by)
                self._allowed[key] = calls
        return limits

    def _bill(self, key: int) -> Bill:
        return self._spent.get(key, (0, 0.0))

    def _all_bills(self) -> list[Bill]:
        return [*self._spent.values(), *self.gone, *self._bills.replaced]

    def _unlabelled(self, keys: Iterable[int]) -> list[int]:
        return [key for key in keys if not (key in self.answers and self.answers[key].is_ok)]

    def _plan_of(self, keys: Sequence[int]) -> Plan:
        return replace(self._plan, rows=lambda: map(self._pool.row, keys), total=len(keys))

    async def _run(
        self, limits: dict[int, RowLimit], runner: Runner, observers: Sequence[Observer] = (), title: str = ""
    ) -> None:
        self._asking = {self._pool.row(key)[0]: (key, limit) for key, limit in limits.items()}

        # A batch goes over the rows more than once, and each time a row counts its calls from the start.
        def limit_of(number: int) -> RowLimit:
            key, _ = self._asking[number]
            self._asking[number] = key, replace(limits[key])
            return self._asking[number][1]

        await runner.run(replace(self._plan_of(list(limits)), title=title, limit_of=limit_of), self, observers)
