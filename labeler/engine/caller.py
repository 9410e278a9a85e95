"""Takes one request to a journal entry: through the gate, under the budget, past transport faults."""

import asyncio
import math
import random
from dataclasses import dataclass, replace

from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from labeler.engine.calls import CapSearch, Fault, Reply
from labeler.engine.cost.budget import Budget
from labeler.engine.deadlines import Deadlines
from labeler.engine.health import Health
from labeler.engine.images import Uploads
from labeler.engine.journal.file import Entry, reply_entry
from labeler.engine.pacing.gate import LONGEST_REST_SECONDS, Lane, Member, Turn
from labeler.engine.questions import NO_ROOM_TO_REASON, Request, RowLimit, most_input_tokens, prompt_bytes
from labelwright.advice import setting
from labelwright.errors import InputError, LabelwrightError, Stopped
from labelwright.settings import Run
from labelwright.terminal import notice

_FIRST_DEADLINE = 120.0
_SHORTEST_DEADLINE = 60.0
_LONGEST_BACKOFF = 16.0
_LONGEST_WAIT_FOR_CAPACITY = 60.0
_MOST_THROTTLES = 30
_MOST_ADAPTATIONS = 8
_OUTAGE_PROBE_SECONDS = 1.0


@dataclass(slots=True)
class _Call:
    key: str
    step: str
    request: Request
    size: int
    failed_before: bool
    replies_at_start: int | None = None
    errors: int = 0
    throttles: int = 0
    token_throttles: int = 0
    timeouts: int = 0
    adaptations: int = 0
    times_busy: int = 0
    outlasted_standstill: bool = False
    caps: CapSearch | None = None
    # The tokens of each call that reasoning used up, if the row is bounded.
    used_up: tuple[int, ...] = ()
    # The bills of the calls that were paid for, but gave no answer.
    cut_off: tuple[Entry, ...] = ()

    @property
    def most_input(self) -> int:
        return most_input_tokens(self.request, self.size)

    @property
    def with_its_cap(self) -> Request:
        """The request as it is sent once it needs a cap of its own."""
        assert self.caps
        cap = min(self.caps.next, self.request.ceiling or self.caps.next)
        return replace(self.request, max_tokens=cap, ceiling=cap)

    def follow(self, reply: Reply, cap: int) -> None:
        self.caps = self.caps or CapSearch()
        self.caps.follow(reply, cap)
        if reply.ask_again and self.request.limit and self.caps.used_up == cap:
            self._keep_within(self.request.limit, reply, cap)

    def _keep_within(self, limit: RowLimit, reply: Reply, cap: int) -> None:
        """Ask again with what the row has left after this reply, or else let the reply stand."""
        used_up = (*self.used_up, reply.usage.input + reply.usage.output if reply.usage else self.most_input + cap)
        if again := limit.admit_again(self.request, cap, used_up):
            self.request, self.used_up = again, used_up
        else:
            reply.next_cap, reply.reason = None, NO_ROOM_TO_REASON


class Caller:
    def __init__(self, lane: Lane, budget: Budget, health: Health, settings: Run) -> None:
        self._lane, self._gate, self._budget, self._health, self._settings = lane, lane.gate, budget, health, settings
        self._loop = asyncio.get_running_loop()
        self._deadlines, self._uploads = Deadlines(), Uploads()
        self._largest_accepted = 0
        self.sent = 0
        self.throttled = 0

    async def call(self, key: str, step: str, request: Request, failed_before: bool) -> Entry:
        if not request.images:
            return await self._call(key, step, request, failed_before)
        if not (provider := self._gate.members[0].provider).takes_images:
            raise InputError(
                f"{provider.name} reads no images. Serve a vision model with vLLM, llama.cpp or Ollama, and give "
                f"{setting('base_url')}."
            )
        async with self._uploads.room_for(request.images):
            return await self._call(key, step, request, failed_before)

    async def _call(self, key: str, step: str, request: Request, failed_before: bool) -> Entry:
        if not self._gate.is_prepared:
            await self._gate.prepare()
            self._budget.prepare()
        call = _Call(key, step, request, prompt_bytes(request), failed_before)
        result = await self._attempt(call)
        if isinstance(result, Fault):
            with self._deadlines.watching():
                result = await self._retry(call, result)
        if isinstance(result, Fault):
            failure = Reply("too_long" if self._never_fits(call) else "error", reason=result.reason)
            result = reply_entry(key, step, failure, request.max_tokens) | {"gave_up": True}
            await self._budget.write(result, None)
        return result

    async def _retry(self, call: _Call, first: Fault) -> Entry | Fault:
        """Entered only after a failure, because tenacity costs more per call than the rest of the engine."""
        known = [first]

        async def attempt() -> Entry | Fault:
            return known.pop() if known else await self._attempt(call)

        def last_fault(state: RetryCallState) -> Fault:
            assert state.outcome
            fault: Fault = state.outcome.result()
            return fault

        return await AsyncRetrying(
            retry=retry_if_result(lambda result: isinstance(result, Fault)),
            wait=lambda state: self._backoff(call, last_fault(state)),
            stop=lambda _: self._gives_up(call),
            retry_error_callback=last_fault,
        )(attempt)

    def _backoff(self, call: _Call, fault: Fault) -> float:
        if fault.kind in ("adapted", "elsewhere"):
            return 0
        if fault.kind == "busy":
            doublings, longest = call.times_busy, _LONGEST_WAIT_FOR_CAPACITY
        else:  # The gate already holds back after a 429, so the first few need no wait of their own.
            doublings, longest = call.throttles - 3 if fault.kind == "throttled" else call.errors - 1, _LONGEST_BACKOFF
        backoff = min(longest, self._settings.backoff * 2.0 ** min(doublings, 16))
        return max(fault.retry_after, backoff * random.uniform(0.6, 1))

    def _gives_up(self, call: _Call) -> bool:
        if self._health.only_bad_rows_remain or self._never_fits(call):
            return True
        if call.adaptations > _MOST_ADAPTATIONS or call.throttles > _MOST_THROTTLES:
            return True
        # In an outage no row is to blame. It ends, or Health stops the run.
        return max(call.errors, 2 * call.timeouts) >= self._settings.attempts and not self._health.in_outage

    def _never_fits(self, call: _Call) -> bool:
        return call.token_throttles >= 5 and self._is_outsized(call)

    def _is_outsized(self, call: _Call) -> bool:
        """Azure answers a prompt that is over the token limit with an ordinary 429, for ever."""
        return call.size > 2 * self._largest_accepted and (self._largest_accepted > 0 or call.failed_before)

    async def _attempt(self, call: _Call) -> Entry | Fault:
        request = call.with_its_cap if call.caps else call.request
        member, ticket = turn = await self._lane.enter(request, call.size)
        if call.replies_at_start is None:
            call.replies_at_start = self._health.replies
        try:
            cap = request.max_tokens if call.caps else member.provider.cap_for(request)
            hold = await self._budget.reserve(call.step, call.most_input, cap) if self._budget.reserves else None
            self.sent += 1
            deadline = self._deadline(call, member)
            try:
                result, stood_still = await self._deadlines.within(deadline, member.provider.send(call.request, cap))
            except LabelwrightError as error:
                elsewhere = self._leave_out_or_close(member, error)
                await self._budget.write({"step": call.step}, hold)
                if elsewhere is None:
                    raise
                return elsewhere
            ticket.sent_at += stood_still  # That time was not the provider's.
            if isinstance(result, Reply):
                return await self._replied(call, turn, result, hold, cap)
            result = result or Fault("timeout", f"no answer in {deadline:g} s; {setting('timeout')} sets that deadline")
            return await self._failed(call, turn, result, hold, cap, stood_still=stood_still > 0)
        finally:
            self._lane.leave(member)

    async def _failed(
        self, call: _Call, turn: Turn, fault: Fault, hold: int | None, cap: int, *, stood_still: bool
    ) -> Fault:
        member, ticket = turn
        is_its_own_fault = fault.unit == "tokens" and self._is_outsized(call)
        member.failed(self._loop.time(), ticket, None if is_its_own_fault or fault.kind == "busy" else fault)
        if fault.kind in ("lost", "timeout"):
            await self._budget.write_unconfirmed({"step": call.step}, hold, call.most_input, cap)
        else:
            await self._budget.write({"step": call.step}, hold)
        # A connection that did not outlast our own standstill says nothing of the provider.
        if stood_still and fault.kind in ("lost", "unreachable") and not call.outlasted_standstill:
            call.outlasted_standstill = True
            return Fault("elsewhere", fault.reason)
        is_passing = fault.kind == "busy" and not fault.retry_after
        if not is_passing and member.seems_dead_after(fault) and self._gate.can_spare(member):
            return self._leave_out(member, fault.reason, fault.retry_after)
        self._count_fault(call, member, fault)
        return fault

    def _leave_out_or_close(self, member: Member, error: LabelwrightError) -> Fault | None:
        if isinstance(error, Stopped) and self._gate.can_spare(member):
            return self._leave_out(member, str(error), LONGEST_REST_SECONDS)
        self._lane.close()
        return None

    def _leave_out(self, member: Member, reason: str, seconds: float) -> Fault:
        if not member.out_for:
            notice(f"Leaving out {member.provider.name} until it answers again: {reason}")
        member.leave_out(self._loop.time(), reason, seconds)
        return Fault("elsewhere", reason)

    def _deadline(self, call: _Call, member: Member) -> float:
        if self._gate.is_local:
            return math.inf
        if self._settings.timeout:
            return self._settings.timeout
        slowest = member.pacer.window.slowest
        usual = (max(_SHORTEST_DEADLINE, 4 * slowest) if slowest else _FIRST_DEADLINE) * 2.0**call.timeouts
        return max(usual, member.provider.shortest_deadline)

    async def _replied(self, call: _Call, turn: Turn, reply: Reply, hold: int | None, cap: int) -> Entry | Fault:
        generated = reply.usage.output > 0 if reply.usage else reply.status in ("ok", "truncated")
        member, ticket = turn
        was_out = member.out_for
        member.replied(now := self._loop.time(), ticket, reply.allowances, generated)
        if was_out and not member.out_for:
            notice(f"{member.provider.name} is back.")
        self._health.replied()
        if generated and call.size > self._largest_accepted:
            self._largest_accepted = call.size
        if reply.next_cap:
            call.follow(reply, cap)
        entry = reply_entry(call.key, call.step, reply, call.request.max_tokens)
        if call.used_up and not reply.ask_again:
            entry["used_up"] = call.used_up
        if call.cut_off and not reply.ask_again:
            entry["cut_off"] = call.cut_off
        if generated:
            entry["ms"] = int(1000 * (now - ticket.sent_at))
        if reply.usage:
            await self._budget.write(entry, hold, reply.usage)
        else:
            await self._budget.write_unconfirmed(entry, hold, call.most_input, cap)
        if not reply.ask_again:
            return entry
        if "tokens" in entry:
            call.cut_off += ({"tokens": entry["tokens"], "usd": entry["usd"]},)
        return Fault("adapted", reply.reason or "")

    def _count_fault(self, call: _Call, member: Member, fault: Fault) -> None:
        if fault.kind == "adapted":
            call.adaptations += 1
            return
        if fault.kind == "busy":
            call.times_busy += 1
            self._health.turned_away(self._deadlines.now(), fault)
            if fault.retry_after:
                member.pause(self._loop.time(), fault.retry_after)
            return
        if fault.kind == "throttled":
            call.throttles += 1
            call.token_throttles += fault.unit == "tokens"
            self.throttled += 1
        else:
            call.errors += 1
            call.timeouts += fault.kind == "timeout"
        is_news = not call.failed_before and call.replies_at_start == self._health.replies
        self._health.faulted(self._deadlines.now(), fault, call.key, is_news=is_news)
        if fault.kind != "throttled" and self._health.in_outage and not self._health.only_bad_rows_remain:
            member.pause(self._loop.time(), max(_OUTAGE_PROBE_SECONDS, fault.retry_after))
