"""What a job has cost, over all its steps and resumes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import cache, partial
from math import ceil, floor
from operator import add
from typing import NamedTuple

from labeler.engine.calls import Usage
from labeler.engine.cost.tariff import Tariff, configured_tariff, needs_price
from labeler.engine.journal.file import Entry
from labelwright.settings import Price


def bill(tariff: Tariff, usage: Usage | None, *, in_batch: bool = False) -> Entry:
    """The part of a journal entry that says what its call cost."""
    if not (usage and (usage.input or usage.output)):
        return {}
    tokens = usage.input, usage.output, usage.cached_input, usage.cache_write
    entry = {"model": tariff.model, "tokens": tokens, "usd": tariff.cost(usage, in_batch=in_batch)}
    if usage.service_tier:
        entry["tier"] = usage.service_tier
    return entry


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

    def in_words(self) -> str:
        if self.unpriced_calls:
            return f"{dollars(self.usd)} plus an unknown cost" if self.usd else "cost unknown"
        return dollars(self.usd) + (
            f" (up to {dollars(self.held_usd)} more unconfirmed)" if self.held_usd > 1e-9 else ""
        )


class _Kind(NamedTuple):
    """Calls that share their rates. Those for long prompts start at round thousands of tokens."""

    model: str
    step: str
    tier: str | None
    in_batch: bool
    thousands: int


class Ledger:
    """Folds journal entries into spend by step. A bill stands as written; `prices` are for calls that had none."""

    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._configured = cache(partial(configured_tariff, prices=prices))
        self._holds: dict[int, tuple[str, float]] = {}
        # The number of calls, and the sums of their four counts of tokens.
        self._unpriced: dict[_Kind, tuple[int, ...]] = {}
        self.last_hold = 0
        self.steps: defaultdict[str, Spend] = defaultdict(Spend)
        self.committed_usd = 0.0
        # How many lines of each worker's part are counted, so that a kill while one is taken in bills nothing twice.
        self.lines_taken: dict[str, int] = {}

    def new_hold(self, step: str, usd: float) -> Entry:
        """The entry that sets money aside. Append it to the journal before making another."""
        return {"hold": self.last_hold + 1, "step": step, "usd": usd}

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
        if "part" in entry:
            self.lines_taken[entry["part"]] = entry["nth"]

    def _record_bill(self, entry: Entry) -> None:
        spend, tokens, usd = self.steps[entry["step"]], entry.get("tokens", (0, 0, 0, 0)), entry["usd"]
        spend.calls += 1
        spend.input_tokens += tokens[0]
        spend.output_tokens += tokens[1]
        if usd is None and (usd := self.configured_cost(entry)) is None:
            spend.unpriced_calls += 1
            kind = _Kind(entry["model"], entry["step"], entry.get("tier"), "batch" in entry, (tokens[0] - 1) // 1000)
            self._unpriced[kind] = tuple(map(add, self._unpriced.get(kind, (0, 0, 0, 0, 0)), (1, *tokens)))
        else:
            spend.usd += usd
            self.committed_usd += usd

    def configured_cost(self, entry: Entry) -> float | None:
        """Of a call that had no price when it was made."""
        if not (tariff := self._configured(entry["model"])).is_known():
            return None
        usage = replace(Usage(*entry.get("tokens", (0, 0))), service_tier=entry.get("tier"))
        return tariff.cost(usage, in_batch="batch" in entry)

    def price_the_rest(self, tariff: Tariff) -> None:
        """A budget counts every call. Those that have no bill are priced as if they were made now."""
        tariff_of = cache(tariff.of)
        for kind, (calls, *tokens) in self._unpriced.items():
            prompt, output, cached, written = (count / calls for count in tokens)
            typical = Usage(ceil(prompt), ceil(output), floor(cached), ceil(written), kind.tier)
            if (usd := tariff_of(kind.model).cost(typical, in_batch=kind.in_batch)) is None:
                raise needs_price(kind.model)
            self.steps[kind.step].unpriced_calls -= calls
            self.steps[kind.step].usd += calls * usd
            self.committed_usd += calls * usd
        self._unpriced.clear()

    def total(self) -> Spend:
        return Spend(*map(sum, zip(*map(astuple, self.steps.values()), strict=True)))
