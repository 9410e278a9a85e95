"""Reads a response: its chat completion, which even HTTP 200 may lack, and what it says about rate limits."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from labeler.engine.calls import Allowance, Reply, Unit, Usage, truncation_reason
from labeler.engine.questions import Request

_UNITS: tuple[Unit, ...] = ("requests", "tokens")
_HEADER_SUFFIXES: dict[str, Unit] = {"requests": "requests", "tokens": "tokens", "project-tokens": "tokens"}
_NAMES: list[tuple[Unit, str, str, str]] = [
    (unit, f"x-ratelimit-limit-{suffix}", f"x-ratelimit-remaining-{suffix}", f"x-ratelimit-reset-{suffix}")
    for suffix, unit in _HEADER_SUFFIXES.items()
]
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h|d)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGER_THAN_A_MINUTE = 600


def read_reply(choice: dict[str, Any], usage_field: Any, request: Request, cap: int) -> Reply:
    message, finish = choice["message"], choice.get("finish_reason")
    content, prompt_tokens = _text(message.get("content")), _count(usage_field, "prompt_tokens")
    usage = _usage(usage_field, prompt_tokens, has_generated=bool(content) or finish == "length")
    if message.get("refusal") or finish in ("content_filter", "refusal"):
        return Reply("refused", _text(message.get("refusal")) or content, "the provider declined to answer", usage)
    if prompt_tokens >= 2000 and _was_cut(request, prompt_tokens):
        reason = f"the server read only {prompt_tokens:,} tokens of the prompt. Raise its context length"
        return Reply("too_long", content, reason, usage)
    if finish == "length":
        return Reply("truncated", content, truncation_reason(cap), usage)
    return Reply("ok", content, None, usage)


def reasoned_first(choice: dict[str, Any], usage_field: Any) -> bool:
    """A model whose thinking is turned off may still write the empty tags."""
    message = choice["message"]
    counted = isinstance(usage_field, dict) and _count(usage_field.get("completion_tokens_details"), "reasoning_tokens")
    inline = _text(message.get("content")).rpartition("</think>")[0].replace("<think>", "")
    return bool(counted or (_text(message.get("reasoning") or message.get("reasoning_content")) + inline).strip())


def shows_reasoning(choice: dict[str, Any], usage_field: Any) -> bool:
    """Of a reply that reached its cap. Gemini reports no thinking, but its total holds more than was written."""
    content = _text(choice["message"].get("content"))
    written = _count(usage_field, "completion_tokens") or len(content.encode())
    unreported = _count(usage_field, "total_tokens") > (_count(usage_field, "prompt_tokens") or math.inf) + written
    return unreported or "think>" in content or reasoned_first(choice, usage_field)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def _count(counts: Any, name: str) -> int:
    count = counts.get(name) if type(counts) is dict else None
    return count if type(count) is int and 0 <= count < 2**32 else 0


def _usage(field: Any, prompt: int, *, has_generated: bool) -> Usage | None:
    """None unless it tells both halves of the bill."""
    # Some servers leave thinking out of `completion_tokens`, but not out of the total.
    output = max(_count(field, "completion_tokens"), _count(field, "total_tokens") - prompt)
    if not prompt or (not output and (has_generated or field.get("completion_tokens") != 0)):
        return None
    usage = Usage(prompt, output)
    if details := field.get("prompt_tokens_details"):
        usage.cached_input, usage.cache_write = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
    return usage


def _was_cut(request: Request, prompt_tokens: int) -> bool:
    """Ollama cuts a long prompt to its context length, or to half of it, and says nothing."""
    text = " ".join(message["content"] for message in request.messages)
    at_a_context_length = abs(prompt_tokens - 2 ** round(math.log2(prompt_tokens))) <= 5
    return prompt_tokens < len(text.split()) or (at_a_context_length and len(text) > 5.5 * prompt_tokens)


def duration(text: str) -> float | None:
    """Seconds in `6m0s` or `2ms`. Azure's bare numbers may be in either unit, so they count as unknown."""
    parts = _DURATION.findall(text)
    return sum(float(number) * _SECONDS[unit] for number, unit in parts) if parts else None


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


def read_allowances(headers: Mapping[str, str]) -> tuple[dict[Unit, Allowance], dict[Unit, Allowance]]:
    """The per-minute allowances, and apart from them those whose refill shows that they span a day."""
    by_minute: dict[Unit, Allowance] = {}
    by_day: dict[Unit, Allowance] = {}
    for unit, limit_name, remaining_name, reset_name in _NAMES:
        if limit_name not in headers or not (limit := _number(headers[limit_name])):
            continue
        allowance = Allowance(limit, _number(headers.get(remaining_name)), duration(headers.get(reset_name, "")))
        used = max(1.0, limit - (allowance.remaining or 0))
        if (allowance.seconds_to_full or 0) * limit / used > _LONGER_THAN_A_MINUTE and _refills_slowly(allowance, used):
            by_day[unit] = allowance
        elif unit not in by_minute or limit < by_minute[unit].per_minute:
            by_minute[unit] = allowance
    return by_minute, by_day


def _refills_slowly(allowance: Allowance, used: float) -> bool:
    """A fixed one-minute window also resets late when little is used, but never at the pace of a day's refill."""
    seconds = allowance.seconds_to_full or 0
    return seconds > 61 or abs(seconds * allowance.per_minute / 86400 - used) <= 1


def retry_after(headers: Mapping[str, str]) -> float:
    if milliseconds := _number(headers.get("retry-after-ms")):
        return milliseconds / 1000
    for unit in _UNITS:
        if timestamp := _number(headers.get(f"x-upstage-ratelimit-retry-after-{unit}")):
            return max(0.0, timestamp - time.time())
    text = headers.get("retry-after", "")
    if (seconds := _number(text)) is not None:
        return seconds
    try:
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    except ValueError:
        return 0.0
