"""What a job has cost, over all its steps and resumes, and the budget that bounds it."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass

from labeler.engine.calls import Provider, Usage
from labeler.engine.journal import Entry, Journal
from labelwright.errors import InputError, Stopped
from labelwright.settings import Price

FREE = Price(input=0, output=0)

# Where several journals share a budget: given what this one needs in all, says what it may have.
Lender = Callable[[float], Awaitable[float]]


def price_of(model: str, prices: Mapping[str, Price]) -> Price | None:
    """A dated snapshot costs what its model costs, unless it is listed itself."""
    return prices.get(model) or prices.get(without_date(model))


def price_at(provider: Provider, prices: Mapping[str, Price]) -> Price | None:
    return price_of(provider.model, prices) if provider.local_slots is None else FREE


def without_date(model: str) -> str:
    return re.sub(r"-\d{4}-\d\d-\d\d$", "", model)


def cost(usage: Usage, price: Price) -> float:
    plain = max(0, usage.input - usage.cached_input - usage.cache_write)
    cached_rate = price.input if price.cached_input is None else price.cached_input
    write_rate = price.input if price.cache_write is None else price.cache_write
    millionths = plain * price.input + usage.cached_input * cached_rate + usage.cache_write * write_rate
    return (millionths + usage.output * price.output) / 1e6


def in_batch(price: Price | None) -> Price | None:
    return price and Price(**{name: rate and rate / 2 for name, rate in price})


def bill(model: str, usage: Usage | None, price: Price | None) -> Entry:
    """The part of a journal entry that says what its call cost."""
    if not (usage and (usage.input or usage.output)):
        return {}
    tokens = usage.input, usage.output, usage.cached_input, usage.cache_write
    return {"model": model, "tokens": tokens, "usd": price and cost(usage, price)}


def worst_cost(most_input: int, cap: int, price: Price) -> float:
    return (most_input * max(price.input, price.cache_write or 0) + cap * price.output) / 1e6


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.{4 if amount >= 0.001 else 6}f}"


@dataclass(slots=True)
class Spend:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    # The most that calls in flight, and calls whose bill never came back, can have cost.
    held_usd: float = 0.0
    unpriced_calls: int = 0

    @classmethod
    def sum(cls, parts: Iterable["Spend"]) -> "Spend":
        total = cls()
        for part in parts:
            for name in cls.__slots__:
                setattr(total, name, getattr(total, name) + getattr(part, name))
        return total

    def in_words(self) -> str:
        if self.unpriced_calls:
            return f"{dollars(self.usd)} plus an unknown cost" if self.usd else "cost unknown"
        return dollars(self.usd) + (
            f" (up to {dollars(self.held_usd)} more unconfirmed)" if self.held_usd > 1e-9 else ""
        )


class Ledger:
    """Folds journal entries into spend by step."""

    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._holds: dict[int, tuple[str, float]] = {}
        self.last_hold = 0
        self.steps: defaultdict[str, Spend] = defaultdict(Spend)
        self.unpriced_models: set[str] = set()
        self.committed_usd = 0.0

    def record(self, entry: Entry) -> None:
        if "hold" in entry:
            self.last_hold = max(self.last_hold, entry["hold"])
            self._holds[entry["hold"]] = entry["step"], entry["usd"]
            self.steps[entry["step"]].held_usd += entry["usd"]
            self.committed_usd += entry["usd"]
        if entry.get("settles") in self._holds:
            step, usd = self._holds.pop(entry["settles"])
            self.steps[step].held_usd -= usd
            self.committed_usd -= usd
        if "model" in entry:
            self._record_bill(entry)

    def _record_bill(self, entry: Entry) -> None:
        spend, usage, usd = self.steps[entry["step"]], Usage(*entry.get("tokens", (0, 0))), entry["usd"]
        spend.calls += 1
        spend.input_tokens += usage.input
        spend.output_tokens += usage.output
        if usd is None:
            price = price_of(entry["model"], self._prices)
            price = in_batch(price) if "batch" in entry else price
            usd = price and cost(usage, price)
        if usd is None:
            spend.unpriced_calls += 1
            self.unpriced_models.add(entry["model"])
        else:
            spend.usd += usd
            self.committed_usd += usd

    def total(self) -> Spend:
        return Spend.sum(self.steps.values())


class OverBudget(Stopped):
    pass


def over_budget(budget: float, worst: float, ledger: Ledger) -> OverBudget:
    return OverBudget(
        f"the budget of {dollars(budget)} has no room for the next call, which could cost {dollars(worst)}. "
        f"This job has cost {ledger.total().in_words()}. Raise --budget (BUDGET= in Make)."
    )


class Till:
    """Writes every charge to the journal and the ledger, and admits a call only if its worst cost fits the budget."""

    def __init__(
        self,
        journal: Journal,
        ledger: Ledger,
        model: str,
        price: Price | None,
        budget: float | None,
        lender: Lender | None,
    ) -> None:
        unpriced = sorted(ledger.unpriced_models | (set() if price else {model}))
        if budget is not None and unpriced:
            raise InputError(
                f"--budget needs the price of {unpriced[0]}. Add it to your --config file, in dollars per million "
                f'tokens:\n  prices:\n    "{unpriced[0]}": {{input: 0.15, output: 0.60}}'
            )
        self._journal, self._ledger, self._model, self._price = journal, ledger, model, price
        self._budget, self._lender = 0.0 if lender else budget, lender
        self._open_holds = 0
        self._is_open = True
        self._settled = asyncio.Event()
        self._queue = asyncio.Lock()
        self.reserves = budget is not None and price != FREE

    async def reserve(self, step: str, most_input: int, cap: int) -> int:
        """Put a call's worst cost on disk before it leaves, waiting for calls in flight to free room if need be."""
        assert self._price and self._budget is not None
        worst = worst_cost(most_input, cap, self._price)
        async with self._queue:
            while self._is_open and self._ledger.committed_usd + worst > self._budget:
                if self._lender:
                    self._budget = await self._lender(self._ledger.committed_usd + worst)
                    if self._ledger.committed_usd + worst <= self._budget:
                        break
                if not self._open_holds:
                    raise over_budget(self._budget, worst, self._ledger)
                self._settled.clear()
                await self._settled.wait()
            if not self._is_open:
                raise Stopped("the run is stopping.")
            self._open_holds += 1
            hold = self._new_hold(step, worst)
        await self._journal.append(hold, sync=True)
        return int(hold["hold"])

    def close(self) -> None:
        """Turn away the calls that still wait for room. They have their turns, and would leave as others end."""
        self._is_open = False
        self._settled.set()

    def _new_hold(self, step: str, usd: float) -> Entry:
        hold = {"hold": self._ledger.last_hold + 1, "step": step, "usd": usd}
        self._ledger.record(hold)
        return hold

    async def write(self, entry: Entry, hold: int | None, usage: Usage | None = None) -> None:
        """Journal the end of a call whose cost is known: `usage`, or nothing."""
        entry |= bill(self._model, usage, self._price)
        if hold:
            entry["settles"] = hold
        self._ledger.record(entry)
        self._close(hold)
        if hold or "key" in entry or "model" in entry:
            await self._journal.append(entry)

    async def write_unconfirmed(self, entry: Entry, hold: int | None, most_input: int, cap: int) -> None:
        """Journal the end of a call that may have been billed for an unknown amount. Its worst cost stays held."""
        self._close(hold)
        if "status" in entry:
            entry |= {"model": self._model, "usd": self._price and 0.0}
            self._ledger.record(entry)
            await self._journal.append(entry)
        if self._price and not hold:
            await self._journal.append(self._new_hold(entry["step"], worst_cost(most_input, cap, self._price)))

    def _close(self, hold: int | None) -> None:
        if hold:
            self._open_holds -= 1
            self._settled.set()
