"""Shows what a run would send and cost, without a call and without touching the user's files."""

import math
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from labeler.engine.cost.ledger import dollars
from labeler.engine.cost.price_list import STANDARD
from labeler.engine.cost.tariff import is_unnamed
from labeler.engine.replay import Replay
from labeler.providers import providers_for
from labeler.providers.models import default_fields
from labeler.runs.forecast import FEWEST_CACHED, Estimate, Forecast
from labeler.runs.plan import STEP
from labeler.runs.progress import clock
from labeler.runs.runner import Run
from labeler.runs.state.files import JobFiles
from labelwright.advice import setting
from labelwright.settings import Settings
from labelwright.terminal import table

_LOWEST_TIER = {"rpm": 500, "tpm": 200_000}
# How far our count of tokens may be out.
_DOUBT = 0.15


class Quote(NamedTuple):
    """One step's estimate, for a caller that words it itself."""

    estimate: Estimate
    is_priced: bool
    seconds: float
    notes: list[str]


class DryRun:
    def __init__(self, files: JobFiles, settings: Settings, *, retry_failed: bool) -> None:
        provider = providers_for(settings.llm)[0]
        self._settings, self._record, self._is_local = settings, files.read(), bool(provider.local_slots)
        self._forecast = Forecast(provider, settings)
        self.replay = Replay(provider, files.journal, settings, retry_failed=retry_failed, watcher=self._forecast)
        self._rows: dict[str, tuple[int, int]] = {}

    @asynccontextmanager
    async def observe(self, run: Run) -> AsyncIterator[None]:
        yield
        step = run.plan.step
        self._rows[step] = run.tally.statuses["pending"], run.tally.total
        if first := self.replay.first_unasked.get(step):
            print(f"--- {step}: the first prompt still to send ---")
            images = {image.mark: f"\n[image: {image.name}, {image.tokens:,} tokens]" for image in first.images}
            for message in first.messages:
                shown = "".join(images[mark] for mark in message.get("images", "").split())
                print(f"[{message['role']}]\n{message['content'].rstrip()}{shown}\n")

    def estimate(self) -> str:
        rows: list[list[object]] = [
            ["step", "rows to do", "calls", "tokens in", "cached", "tokens out", "likely cost", "ceiling", "time"]
        ]
        total_seconds, bases = 0.0, set()
        for step, (pending, size) in self._rows.items():
            estimate = self._forecast.estimate(step)
            seconds, basis = self._seconds(step, estimate)
            bases.add(basis)
            rows.append([step, f"{pending:,} of {size:,}", *self._cells(estimate, seconds)])
            total_seconds += seconds
        if len(self._rows) > 1:
            rows.append(["total", "", *self._cells(self._forecast.estimate(*self._rows), total_seconds)])
        notes = [
            *self._cost_notes(self._rows),
            f"Time assumes {' or '.join(sorted(bases))}.",
            f"Spent on this job so far: {self.replay.ledger.total().in_words()}.",
        ]
        if submitted := sum(batch.requests for batch in self.replay.book.open.values()):
            notes.append(f"{submitted:,} requests are in an open batch. They count above, but are not paid for twice.")
        return "\n".join([f"Dry run with {self._settings.llm.model}: no call was made.", table(rows), *notes])

    def quote(self, step: str) -> Quote:
        estimate = self._forecast.estimate(step)
        seconds, basis = self._seconds(step, estimate)
        notes = [*self._cost_notes([step]), f"Time assumes {basis}."]
        return Quote(estimate, self._forecast.tariff.is_known(), seconds, notes)

    def _cost_notes(self, steps: Collection[str]) -> Iterator[str]:
        forecast, model = self._forecast, self._settings.llm.model
        if not forecast.tariff.is_known() and is_unnamed(self._settings):
            yield f"What this server charges is unknown. If it is a gateway to {model}, add {setting('model', model)}."
        elif not forecast.tariff.is_known():
            yield f"The price of {model} is unknown: add it under `prices` in the config."
        elif not self._is_local:
            tier = "standard" if forecast.tier == STANDARD else forecast.tier
            yield f"Prices are {tier} ones. The ceiling has no cache hit, and every reply at its cap and tried twice."
        if (whole := forecast.estimate(*steps)).doubtful_usd:
            yield (
                "The cost is a range, since the task does not show how long a reply is: from "
                f"{dollars(whole.likely_usd - whole.doubtful_usd)} if it is one word, to {dollars(whole.likely_usd)} "
                "if it is a passage, or more."
            )
        if forecast.replies_seen:
            yield f"Tokens follow the {forecast.replies_seen:,} replies that the job has had from this model."
            return
        if forecast.schema_tokens:
            yield f"Tokens in include up to {forecast.schema_tokens:,.0f} a call for the schema, which is billed too."
        trial = setting("limit" if {*steps} - {STEP} else "sample", 20)
        yield f"Tokens are guessed from the prompts. After a trial with {trial}, they follow its bills."
        if "reasoning_effort" not in default_fields(self._settings.llm) and not self._is_local:
            yield "If this model reasons, the cost can be many times higher. Only a trial shows that."
        if abs(forecast.shared_tokens / FEWEST_CACHED - 1) < _DOUBT:
            yield f"The prompts share about {FEWEST_CACHED:,} tokens, where caching starts. A trial shows if it does."

    def _cells(self, estimate: Estimate, seconds: float) -> list[str]:
        counts = estimate.calls, estimate.input_tokens, estimate.cached_tokens, estimate.output_tokens
        is_known = self._forecast.tariff.is_known()
        costs = (dollars(usd) if is_known else "unknown" for usd in (estimate.likely_usd, estimate.most_usd))
        return [*(f"{count:,.0f}" for count in counts), *costs, clock(seconds) if math.isfinite(seconds) else "unknown"]

    def _seconds(self, step: str, estimate: Estimate) -> tuple[float, str]:
        run, earlier = self._settings.run, self._record.steps.get(step)

        def under(rpm: float | None, tpm: float | None) -> float:
            return 60 * max(estimate.calls / (rpm or math.inf), estimate.metered_tokens / (tpm or math.inf))

        limits = f"{setting('rpm')} and {setting('tpm')}"
        if run.batch:
            return math.inf, "nothing for batches: each round takes up to 24 hours, at half the price"
        if run.rpm or run.tpm:
            return under(run.rpm, run.tpm), f"that your {limits} are the only limits"
        if earlier and earlier.calls_per_second:
            return estimate.calls / earlier.calls_per_second, "the pace of the step's last run"
        if self._is_local:
            return math.inf, "nothing for a local model until it has answered 100 calls"
        return under(**_LOWEST_TIER), f"500 requests and 200,000 tokens a minute (give {limits} for yours)"
