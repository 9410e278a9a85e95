"""Decides what a provider's error means: wait, skip the row, or stop the run."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labeler.engine.calls import Allowance, Fault, Reply, Unit, Usage
from labeler.engine.health import come_back
from labeler.providers.limit_headers import duration, read_allowances, retry_after
from labelwright.errors import Stopped

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_not_active|credit_balance_exhausted|(spend|usage)_limit_exceeded|credit balance is too"
)
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|context (window|size)|prompt is too long"
    r"|request too large|string_above_max_length|exceeds the maximum number of tokens|maximum model length"
)
_FILTERED = re.compile(r"content_filter|responsibleaipolicy|content_policy|invalid_prompt|moderation|flagged")
_BAD_KEY = re.compile(r"invalid_api_key|api_key_invalid|api key not valid")
_DAILY = re.compile(r"per[ _]?day|\((rpd|tpd)\)")
_IN_TOKENS = re.compile(r'"type": "tokens"|tokens ?per ?m|\(tpm\)|token rate limit')
_STATED_RPM = re.compile(r"\(rpm\): limit (\d+)")
_STATED_WAIT = re.compile(r'(?:try again in |"retrydelay": ")([\d.hms]+)')


@dataclass(slots=True)
class ServerError:
    status: int
    message: str
    # The whole error in lower case. Servers disagree on which field holds the code, so we search them all.
    text: str

    @classmethod
    def of(cls, status: int, body: Any) -> "ServerError":
        if isinstance(body, list) and body:  # Gemini
            body = body[0]
        error = body.get("error") or body if isinstance(body, dict) else body
        message = error.get("message") or error.get("detail") or error if isinstance(error, dict) else error
        text = json.dumps(error).lower()
        if status == 200:  # OpenRouter puts the real status in `code`.
            code = str(error.get("code")) if isinstance(error, dict) else ""
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else _status_by_name(text)
        return cls(status, " ".join(str(message).split())[:300], text)

    @property
    def is_about_credit(self) -> bool:
        return self.status == 402 or bool(_NO_CREDIT.search(self.text))

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}".rstrip(".: ")


def _status_by_name(text: str) -> int:
    if "rate_limit" in text or _NO_CREDIT.search(text):
        return 429
    return 400 if _TOO_LONG.search(text) or _FILTERED.search(text) else 502


def classify(error: ServerError, headers: Mapping[str, str], key_name: str) -> Reply | Fault:
    status, text = error.status, error.text
    if error.is_about_credit:
        raise Stopped(f"the account is out of credit or over its spending limit ({error}). Add credit or raise it.")
    if status == 413 or (400 <= status < 500 and _TOO_LONG.search(text)):
        return _unbilled("too_long", f"{error}. Shorten the row, or lower --max-tokens")
    if status == 429:
        return _throttled(error, headers)
    if status in (400, 403, 451) and _FILTERED.search(text):
        return _unbilled("refused", str(error))
    # A web page with a 403 is a firewall that dislikes this row. If it blocks every row, the streak stops the run.
    if status == 401 or (status == 403 and not error.message.startswith("<")) or _BAD_KEY.search(text):
        raise Stopped(f"the provider refuses this key ({error}). Check {key_name}, and that it may use this model.")
    if status in (404, 405) or 300 <= status < 400 or "model_not_found" in text:
        raise Stopped(f"the provider has no such model or address ({error}). Check --model and --base-url.")
    if (status in (408, 409) or status >= 500) and headers.get("x-should-retry") != "false":
        return Fault("server", str(error), retry_after(headers))
    return _unbilled("error", str(error))


def _unbilled(status: Any, reason: str) -> Reply:
    return Reply(status, reason=reason, usage=Usage(0, 0))


def _throttled(error: ServerError, headers: Mapping[str, str]) -> Fault:
    by_minute, by_day = read_allowances(headers)
    stated_wait = _STATED_WAIT.search(error.text)
    wait = retry_after(headers) or (stated_wait and duration(stated_wait[1])) or 0.0
    spent = [allowance.seconds_to_full or 0 for allowance in by_day.values() if allowance.remaining == 0]
    if spent or _DAILY.search(error.text):
        # A short wait earns only the next request, and Gemini sends one even when the day is used up.
        seconds = max([*spent, wait])
        when = come_back(seconds) if seconds > 600 else f"It refills within a day. {come_back(86400)}"
        raise Stopped(f"the daily limit is used up ({error}). {when}")
    empty_tokens = "tokens" in by_minute and by_minute["tokens"].remaining == 0 and '"requests"' not in error.text
    in_tokens = empty_tokens or _IN_TOKENS.search(error.text) or "x-upstage-ratelimit-retry-after-tokens" in headers
    unit: Unit = "tokens" if in_tokens else "requests"
    if stated_rpm := _STATED_RPM.search(error.text):
        by_minute.setdefault("requests", Allowance(max(1.0, float(stated_rpm[1]))))
    return Fault("throttled", str(error), wait, unit, by_minute)
