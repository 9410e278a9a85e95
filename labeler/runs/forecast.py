"""The likely cost and the ceiling of the calls that a job still needs: from their prompts, and from its journal."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import NamedTuple

import orjson

from labeler.engine.calls import Usage
from labeler.engine.cost.price_list import BATCH, STANDARD, maker_of
from labeler.engine.cost.tariff import tariff_for
from labeler.engine.cost.token_count import framing_tokens, schema_tokens, text_tokens
from labeler.engine.journal.file import Entry
from labeler.engine.provider import Provider
from labeler.engine.questions import Request, estimated_tokens, prompt_bytes
from labeler.tasks.replies.stand_ins import SHORTEST_REPLY_TOKENS, is_of_any_length, likely_reply_tokens
from labelwright.settings import Settings

FEWEST_CACHED = 1024

# The calls that leave before the first reply all write the cache, so only many more show how often it is hit.
_FIRST_MISSES = 6
_ENOUGH_FOR_HITS = 100
_MOST_SAMPLES = 5000
_MOST_OPENINGS = 256
_OPENING_CHARACTERS = 32
# Other tokenizers, and some languages, need more tokens than we count.
_CAUTION = 1.5
_CORRECTION_TOKENS = 60


class _Size(NamedTuple):
    """One call's tokens, as counted from its request."""

    input: float
    # The opening that an earlier call had too.
    shared: float
    output: float


class _Opening:
    """What the prompts that begin alike have had in common so far."""

    def __init__(self, request: Request, text: str, bills_schema: bool) -> None:
        self.schema_tokens = schema_tokens(request.schema) if bills_schema else 0
        self.text, self.is_narrowed = text, False
        self.tokens = self.schema_tokens + text_tokens(text)
        self.reply_tokens = likely_reply_tokens(request)

    def narrow_to(self, text: str) -> None:
        if not text.startswith(self.text):
            self.text, self.is_narrowed = commonprefix([self.text, text]), True  # noqa: RUF071
            self.tokens = self.schema_tokens + text_tokens(self.text)


@dataclass(slots=True)
class _Calls:
    count: int = 0
    input: float = 0
    cached: float = 0
    output: float = 0
    cap: float = 0
    # What their images may be billed for, over the usual margin.
    beyond_caution: float = 0

    def add(self, input_tokens: float, cached: float, output: float, cap: float = 0) -> None:
        self.count += 1
        self.input += input_tokens
        self.cached += cached
        self.output += output
        self.cap += cap


@dataclass(slots=True)
class _Question:
    """The calls of one step that ask for one shape of reply."""

    # By thousands of tokens, since a long prompt has other rates.
    to_send: defaultdict[int, _Calls] = field(default_factory=lambda: defaultdict(_Calls))
    # The answered ones, as we count them and as they were billed.
    counted: _Calls = field(default_factory=_Calls)
    billed: _Calls = field(default_factory=_Calls)
    hits: int = 0
    second_tries: int = 0
    longest_reply: int = 0
    # None until it has a call to send.
    is_of_any_length: bool | None = None


@dataclass(slots=True)
class Estimate:
    calls: int = 0
    input_tokens: float = 0
    cached_tokens: float = 0
    output_tokens: float = 0
    # The most that a rate limit charges: its guess at the prompts, and the caps.
    metered_tokens: int = 0
    likely_usd: float = 0
    most_usd: float = 0
    # The part of the likely cost that is for replies whose length nothing shows.
    doubtful_usd: float = 0


class Forecast:
    def __init__(self, provider: Provider, settings: Settings) -> None:
        self.tariff = tariff_for(settings)
        self._provider, self._in_batch = provider, settings.run.batch
        maker = maker_of(provider.model)
        # Servers of open models only constrain decoding with a schema. Anthropic's compatible API caches nothing.
        self._bills_schema, self._caches = maker is not None, maker != "anthropic"
        self._questions: defaultdict[tuple[str, tuple[str, ...]], _Question] = defaultdict(_Question)
        self._openings: OrderedDict[tuple[bytes, str], _Opening] = OrderedDict()
        self._paid: defaultdict[str, _Calls] = defaultdict(_Calls)
        self._metered: Counter[str] = Counter()
        self._last_tier = STANDARD
        # The longest opening that prompts share, and the largest schema.
        self.shared_tokens = self.schema_tokens = 0.0

    @property
    def tier(self) -> str:
        return BATCH if self._in_batch else self.tariff.asked_tier or self._last_tier

    @property
    def replies_seen(self) -> int:
        return sum(calls.count for calls in self._paid.values())

    def record(self, entry: Entry) -> None:
        if entry.get("model") == self._provider.model and "tokens" in entry:
            self._paid[entry["step"]].add(0, 0, entry["tokens"][1])
            # Flex is never a project's default, so it was asked for then, and is not now.
            if "batch" not in entry and entry.get("tier") != "flex":
                self._last_tier = entry.get("tier", STANDARD)

    def to_send(self, step: str, request: Request) -> None:
        size, cap = self._size(request), self._provider.cap_for(request)
        self._metered[step] += estimated_tokens(prompt_bytes(request)) + cap
        question = self._question(step, request)
        if question.is_of_any_length is None:
            question.is_of_any_length = is_of_any_length(request)
        calls = question.to_send[int(size.input) // 1000]
        calls.add(size.input, self._cached(size), size.output, cap)
        calls.beyond_caution += sum(max(0, image.most_tokens - _CAUTION * image.tokens) for image in request.images)

    def answered(self, step: str, request: Request, entries: Iterable[Entry]) -> None:
        """`entries` are the journal's reply, and its second try if it had one."""
        question, bills = self._question(step, request), [entry["tokens"] for entry in entries if "tokens" in entry]
        if not bills or question.billed.count >= _MOST_SAMPLES:
            return
        size, (input_tokens, output, cached, _) = self._size(request), bills[0]
        question.counted.add(size.input, self._cached(size), size.output)
        question.billed.add(input_tokens, cached, output)
        question.hits += cached > 0
        question.second_tries += len(bills) > 1
        question.longest_reply = max(question.longest_reply, output)

    def estimate(self, *steps: str) -> Estimate:
        total = Estimate(metered_tokens=sum(self._metered[step] for step in steps))
        for (step, _), question in self._questions.items():
            for calls in question.to_send.values() if step in steps else ():
                self._add(total, step, question, calls)
        return total

    def _add(self, total: Estimate, step: str, question: _Question, calls: _Calls) -> None:
        counted, billed, count = question.counted, question.billed, calls.count
        scale = billed.input / counted.input if billed.count else 1
        prompt, cached = scale * calls.input / count, scale * calls.cached / count
        misses = min(count, _FIRST_MISSES)
        if billed.count >= _ENOUGH_FOR_HITS:
            cached, misses = billed.cached / billed.count, 0
        elif question.hits:
            cached = billed.cached / question.hits
        cap = calls.cap / count
        cap = max(cap, 2 * question.longest_reply) if question.longest_reply > cap else cap
        output = min(cap, self._reply_scale(step, question) * calls.output / count)
        again = question.second_tries / (billed.count or 1)
        cached, second_prompt = min(cached, prompt), prompt + output + _CORRECTION_TOKENS
        total.calls += count
        total.input_tokens += count * (prompt + again * second_prompt)
        total.cached_tokens += (count - misses + count * again) * cached
        total.output_tokens += count * output * (1 + again)
        total.likely_usd += misses * self._cost(prompt, output, written=cached)
        total.likely_usd += (count - misses) * self._cost(prompt, output, cached)
        total.likely_usd += count * again * self._cost(second_prompt, output, cached)
        if question.is_of_any_length and not self._paid[step].count:
            shortest = min(output, SHORTEST_REPLY_TOKENS)
            total.doubtful_usd += count * (self._cost(prompt, output) - self._cost(prompt, shortest))
        most = round(_CAUTION * prompt + calls.beyond_caution / count)
        for most_input in (most, most + round(cap) + _CORRECTION_TOKENS):
            total.most_usd += count * (self.tariff.worst(most_input, round(cap), self.tier) or 0)

    def _reply_scale(self, step: str, question: _Question) -> float:
        if question.billed.count:
            return question.billed.output / question.counted.output
        # After an edit to the prompt, the step's earlier replies still say more than the schema does.
        if (paid := self._paid[step]).count and sum(of == step for of, _ in self._questions) == 1:
            to_send = question.to_send.values()
            return paid.output / paid.count * sum(c.count for c in to_send) / sum(c.output for c in to_send)
        return 1

    def _cost(self, prompt: float, output: float, cached: float = 0, written: float = 0) -> float:
        # Rounding the mean length of short replies would show in the total.
        whole, part = divmod(output, 1)
        usages = (Usage(round(prompt), int(whole) + more, round(cached), round(written), self.tier) for more in (0, 1))
        low, high = (self.tariff.cost(usage, in_batch=self._in_batch) or 0 for usage in usages)
        return low + part * (high - low)

    def _cached(self, size: _Size) -> float:
        return size.shared if self._caches and size.shared >= FEWEST_CACHED else 0

    def _question(self, step: str, request: Request) -> _Question:
        return self._questions[step, tuple((request.schema or {}).get("properties", ()))]

    def _size(self, request: Request) -> _Size:
        messages, schema = request.messages, orjson.dumps(request.schema)
        text = "".join([message["content"] for message in messages])
        key = schema, text[:_OPENING_CHARACTERS]
        earlier = self._openings.pop(key, None)
        opening = self._openings[key] = earlier or _Opening(request, text, self._bills_schema)
        if len(self._openings) > _MOST_OPENINGS:
            self._openings.popitem(last=False)
        if earlier:
            opening.narrow_to(text)
            self.shared_tokens = max(self.shared_tokens, opening.tokens * opening.is_narrowed)
        self.schema_tokens = max(self.schema_tokens, opening.schema_tokens)
        own = text_tokens(text[len(opening.text) :])
        text_size = opening.tokens + own + framing_tokens(messages)
        size = text_size + sum(image.tokens for image in request.images)
        row = own if opening.is_narrowed else text_tokens(messages[-1]["content"])
        shared = (
            text_size
            if request.repeat and request.is_repeated and not request.is_expendable
            else opening.tokens
            if earlier
            else 0
        )
        return _Size(size, shared, opening.reply_tokens(row))
