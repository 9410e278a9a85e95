"""Shows how a run is going: on the terminal, and in the status file for other terminals."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from labeler.engine.calls import Unit
from labeler.engine.engine import Engine
from labeler.engine.journal.file import RepliesLost
from labeler.engine.pacing.gate import Gate
from labeler.engine.pacing.pacer import Pacer
from labeler.providers.models import shaping_fields
from labeler.runs.runner import Run, state_after
from labeler.runs.state.files import JobFiles, JobRecord, StepRecord
from labeler.runs.state.variants import Variant, with_variant, wording_of
from labelwright.advice import setting
from labelwright.errors import LabelwrightError, Stopped, TooManyFailures
from labelwright.terminal import ProgressBar, notice

RESUME = "Every reply so far is saved: run the same command again to resume."
NO_LIMIT = "nothing: the step ended before it met a limit."

_TICK_SECONDS = 0.25
_ENOUGH_FOR_A_PACE = 100
_RATE_SECONDS = 15.0
_FEWEST_SAMPLES = 20
_ENOUGH_TO_TELL = 10


def clock(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def calls_in_words(count: int) -> str:
    return "1 call" if count == 1 else f"{count:,} calls"


@asynccontextmanager
async def ticking(tick: Callable[[bool], Awaitable[None]], pause: Callable[[], float | None]) -> AsyncIterator[None]:
    """Calls `tick` at once, after each pause, and with True at the end."""
    over = asyncio.Event()

    async def go_on() -> None:
        while not over.is_set():
            await tick(False)
            with suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), pause())

    ticker = asyncio.create_task(go_on())
    try:
        yield
    finally:
        over.set()
        await ticker
        await tick(True)


class StatusFile:
    """Keeps a job's status file up to date: every `seconds`, or with None only as a run starts and ends."""

    def __init__(self, files: JobFiles, job: JobRecord, engine: Engine, seconds: float | None = 1.0) -> None:
        self._files, self._job, self._engine, self._seconds = files, job, engine, seconds

    @asynccontextmanager
    async def observe(self, run: Run) -> AsyncIterator[None]:
        engine, earlier = self._engine, self._job.steps.pop(run.plan.step, None)
        began, replies_before = time.monotonic(), engine.health.replies
        record = self._job.steps[run.plan.step] = StepRecord(
            total=run.plan.total, recipe=run.plan.recipe, calls_per_second=earlier.calls_per_second if earlier else None
        )
        if earlier and record.resumes(earlier):
            # A resume takes a while to find these rows again, and may be killed before it has.
            record.done = max(0, earlier.done - sum(earlier.failures.values()))
        variants, variant = self._job.variants, _variant_of(run)

        async def write(is_last: bool) -> None:
            if not run.plan.title:  # A round is only part of a run.
                so_far = variant.model_copy(update={"cost": run.cost, "checksum": run.meter.checksum})
                self._job.variants = with_variant(variants, so_far)
            record.done = max(run.tally.done, engine.rows_filled, 0 if is_last else record.done)
            record.failures = dict(run.tally.reasons)
            if (replies := engine.health.replies - replies_before) >= _ENOUGH_FOR_A_PACE:
                record.calls_per_second = replies / (time.monotonic() - began)
            with suppress(OSError):  # On a full disk the journal stops the run, with a better message.
                await asyncio.to_thread(self._files.write, self._job)

        async with ticking(write, lambda: self._seconds):
            try:
                yield
                record.state = run.state
            except (LabelwrightError, OSError) as error:
                record.state, record.note = state_after(error), str(error)
                raise


def _variant_of(run: Run) -> Variant:
    llm, recipe = run.settings.llm, run.plan.recipe
    keys = recipe.get("task") or run.plan.task.options.model_dump(exclude_defaults=True)
    return Variant(
        step=run.plan.step,
        model=llm.model,
        provider=llm.provider,
        input=recipe.get("input"),
        wording=wording_of(keys, recipe.get("prompts", {}), shaping_fields(llm)),
        cost=run.cost,
    )


class ProgressLine:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._last_cause = engine, ""

    @asynccontextmanager
    async def observe(self, run: Run) -> AsyncIterator[None]:
        self._begin(run)
        try:
            with ProgressBar(self._step, run.tally.total) as bar:
                async with ticking(partial(self._show, bar), lambda: _TICK_SECONDS):
                    yield
        except RepliesLost as error:
            raise RepliesLost(f"Stopped: {error}") from None
        except (Stopped, TooManyFailures) as error:
            raise type(error)(f"Stopped: {error} {RESUME}") from None
        finally:
            if run.tally.done or self._engine.rows_filled or self._engine.caller.sent:
                notice(self._summary(is_stopped=not run.is_labelled))

    def _begin(self, run: Run) -> None:
        self._step, self._tally, engine = run.plan.title or run.plan.step, run.tally, self._engine
        self._began, self._is_round = time.monotonic(), bool(run.plan.title)
        self._samples: deque[tuple[float, int]] = deque()
        self._sent_before, self._throttled_before = engine.caller.sent, engine.caller.throttled
        self._replies_before = engine.health.replies
        self._paid_before = engine.ledger.total().calls
        self._cpu_before = time.thread_time()
        engine.gate.waited.clear()

    async def _show(self, bar: ProgressBar, is_last: bool) -> None:
        if is_last:
            return
        now = time.monotonic()
        # Rows found in the journal before the first reply would make the rate look higher than it is.
        if self._engine.health.replies == self._replies_before:
            self._samples.clear()
        if not self._samples or self._tally.done > self._samples[-1][1]:
            self._samples.append((now, self._tally.done))
        while len(self._samples) > _FEWEST_SAMPLES and now - self._samples[0][0] > _RATE_SECONDS:
            self._samples.popleft()
        done = max(self._tally.done, self._engine.rows_filled)
        bar.update(done, self._line, may_stand_still=bool(self._engine.activity))  # A batch can, for hours.

    def _line(self) -> str:
        if activity := self._engine.activity:
            return activity
        tally, fault = self._tally, self._engine.health.last_fault
        parts = [f"{tally.done:,}/{tally.total:,} rows"]
        if fault and (self._engine.health.in_outage or fault.kind == "busy"):
            resumes_in = self._engine.gate.paused_for()
            what = "the rate limit" if fault.kind == "throttled" else "the provider"
            parts.append(
                f"waiting{f' {clock(resumes_in)}' if resumes_in > 1 else ''} for {what} ({fault.reason[:120]})"
            )
        elif self._samples and (rows := self._samples[-1][1] - self._samples[0][1]):
            rate = rows / (time.monotonic() - self._samples[0][0])
            parts += [f"{rate:,.{1 if rate >= 1 else 2}f}/s", f"{clock((tally.total - tally.done) / rate)} left"]
        else:
            parts.append(f"{calls_in_words(self._engine.lane.in_flight)} in flight")
        spend = self._engine.ledger.total()
        spend.held_usd = 0
        return ", ".join([*parts, f"{tally.failed} failed", spend.in_words()])

    def _summary(self, *, is_stopped: bool) -> str:
        engine, tally, seconds = self._engine, self._tally, time.monotonic() - self._began
        calls, throttled = engine.caller.sent - self._sent_before, engine.caller.throttled - self._throttled_before
        calls = max(calls, engine.ledger.total().calls - self._paid_before)  # A batch or a worker made the others.
        # The failures among rows that were filled elsewhere are counted only at the end.
        done = max(tally.done, engine.rows_filled)
        failed = f" {tally.failed} failed," if done == tally.done else ""
        lines = [
            f"{self._step}: {done:,}/{tally.total:,} rows in {clock(seconds)},{failed} "
            f"{calls_in_words(calls)}{f' ({throttled:,} met a 429)' if throttled else ''}. "
            f"Job so far: {engine.ledger.total().in_words()}."
        ]
        lines += [f"  {count} x {reason}" for reason, count in tally.reasons.most_common(5)]
        if engine.limited_by and calls >= _ENOUGH_TO_TELL:
            lines.append(f"  Limited by {engine.limited_by}")
        elif engine.health.replies - self._replies_before >= _ENOUGH_TO_TELL:
            limit = bottleneck(engine.gate, seconds, time.thread_time() - self._cpu_before)
            cause = limit.partition(":")[0]
            is_old_news = self._is_round and (limit == NO_LIMIT or cause == self._last_cause)
            if not (is_old_news or (is_stopped and limit == NO_LIMIT)):  # The reason for the stop follows.
                lines.append(f"  Limited by {limit}")
                self._last_cause = cause
        return "\n".join(lines)


def bottleneck(gate: Gate, seconds: float, cpu_seconds: float) -> str:
    """What limited a run's speed, and what would make it faster."""
    waited, pacer = gate.waited, gate.members[0].pacer
    if gate.is_local:
        return "the local model's speed on this machine. A GPU or a smaller model is faster."
    cause = max(waited, key=waited.__getitem__) if sum(waited.values()) > 0.25 * seconds else "warm-up"
    if cause in ("server", "warm-up") and seconds > 3 and cpu_seconds > 0.6 * seconds:
        return f"this machine's CPU. Of the two transports, {setting('transport', 'direct')} needs less."
    if len(members := gate.members) > 1 and cause.endswith(("requests", "tokens", "server")):
        working = sum(not member.out_for for member in members)
        return f"the limits of the pool, with {working} of its {len(members)} members answering. More would be faster."
    if cause.endswith(("requests", "tokens")):
        return _provider_limit(pacer, cause)
    window = pacer.window
    if cause == "server" and window.is_queueing:
        return (
            f"the server's speed: with more calls at once, replies only got slower ({window.latency:.1f} s each). "
            "A faster server, or more parallel slots on it, would help."
        )
    if cause == "concurrency":
        change = ", or leave it out" if window.fixed else " and `ulimit -n`"
        return f"the concurrency of {window.ceiling}. Raise {setting('concurrency')}{change}."
    if cause in ("rpm", "tpm"):
        return f"your {setting(cause)}. Raise it, or leave it out to let the run find the limit."
    return "the provider's errors. Nothing here needs changing." if cause == "outage" else NO_LIMIT


def _provider_limit(pacer: Pacer, cause: str) -> str:
    unit: Unit = "tokens" if cause.endswith("tokens") else "requests"
    advice = "A higher tier is faster"
    if unit == "tokens":
        advice += f", as are shorter prompts or a lower {setting('max_tokens')}"
    if cause.startswith("stated"):
        return f"the provider's {pacer.stated[unit].per_minute:,.0f} {unit} a minute. {advice}."
    rate = 60 * (pacer.learned[unit].measured or 0)
    about = f"about {rate:,.0f} {unit} a minute, going by its 429s" if rate else "its 429s"
    return f"the provider: {about}. {advice}, and so is a key that nobody else is using."
