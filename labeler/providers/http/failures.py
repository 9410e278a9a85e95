"""Decides what a provider's error means: wait, skip the row, or stop the run."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from labeler.engine.calls import Allowance, Fault, Reply, Unit, Usage, truncation_reason
from labeler.engine.health import come_back
from labeler.providers.http.responses import duration, read_allowances, retry_after
from labeler.providers.http.room import MOST_OUTPUT
from labelwright.advice import setting
from labelwright.errors import Stopped
from labelwright.files import parse_json
from labelwright.schemas.status import Status

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_not_active|credit_balance_exhausted|(spend|usage)_limit_exceeded|credit balance is too"
    r"|reached your specified [\w ]*usage limit|billing_hard_limit"
)
# OpenRouter sets credit aside for each call in flight, and frees it as they end.
_CREDIT_IN_USE = "in_flight_budget_exhausted"
_NO_CAPACITY = re.compile(r"(resource|flex)[_ ]unavailable|capacity[_ ]exceeded|flex.{0,40}(capacity|resources)")
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|context (window|size)|prompt is too long"
    r"|request too large|string_above_max_length|exceeds the maximum number of tokens|maximum model length"
    r"|greater than max_model_len|less than the context length|`max_new_tokens` must be <=|exceed context limit"
)
_NO_MODEL = re.compile(
    r"model_not_(found|available)|model_(decommissioned|deprecated)|deploymentnotfound|not a valid model"
    r"|invalid(_model| model( name|:))|model \S+ (has been|was) (decommissioned|deprecated|retired|shut down)"
)
_CAP_USED_UP = re.compile(r"could not finish the message because max_tokens|truncated to fit max_completion_tokens")
# Groq's field, also where a gateway has put Groq's error into a string of its own.
_GENERATED = re.compile(r'"failed_generation":\s*("(?:[^"\\]|\\.)*")')
_QUOTING = ("failed_generation", "flagged_input", "input")
_DEEPEST = 5
# A proxy's 503 may come after it has passed the call on.
_AFTER_PASSING_ON = re.compile(r"upstream|reset|timed? ?out")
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
    # What the model wrote before the server rejected it. It is no part of `text`, since it may say anything.
    generated: str | None = None

    @classmethod
    def of(cls, status: int, body: Any) -> "ServerError":
        if isinstance(body, list) and body:  # Gemini
            body = body[0]
        generated: list[str] = []
        error = _own_words(body.get("error") or body if isinstance(body, dict) else body, generated)
        message = error.get("message") or error.get("detail") or error if isinstance(error, dict) else error
        text = json.dumps(error).lower()
        if status == 200:  # OpenRouter puts the real status in `code`.
            code = str(error.get("code")) if isinstance(error, dict) else ""
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else _status_by_name(text)
        if not generated and "json_validate_failed" in text:
            generated.append("")
        return cls(status, " ".join(str(message).split())[:300], text, next(iter(generated), None))

    @property
    def is_about_credit(self) -> bool:
        return _CREDIT_IN_USE not in self.text and (self.status == 402 or bool(_NO_CREDIT.search(self.text)))

    @property
    def is_about_the_model(self) -> bool:
        return self.status == 410 or (self.status < 500 and bool(_NO_MODEL.search(self.text)))

    @property
    def names_no_cause(self) -> bool:
        causes = (_NO_CREDIT, _TOO_LONG, MOST_OUTPUT, _NO_MODEL, _FILTERED, _BAD_KEY)
        return not any(words.search(self.text) for words in causes)

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}".rstrip(".: ")


def _own_words(part: Any, generated: list[str], depth: int = 0) -> Any:
    """An error without what it quotes of the row or the reply. The reply goes into `generated`."""
    if isinstance(part, str):
        if found := _GENERATED.search(part):
            with suppress(ValueError):
                generated.append(parse_json(found[1]))
        return _GENERATED.sub("", part)
    if isinstance(part, list) and depth < _DEEPEST:
        return [_own_words(each, generated, depth + 1) for each in part]
    if not isinstance(part, dict) or depth >= _DEEPEST:
        return part
    if isinstance(part.get("failed_generation"), str):
        generated.append(part["failed_generation"])
    return {name: _own_words(value, generated, depth + 1) for name, value in part.items() if name not in _QUOTING}


def _status_by_name(text: str) -> int:
    if "rate_limit" in text or _NO_CREDIT.search(text):
        return 429
    return 400 if any(words.search(text) for words in (_TOO_LONG, _FILTERED, _NO_MODEL)) else 502


def rejected_reply(error: ServerError, cap: int) -> Reply | None:
    """The reply behind an error that comes after the model has run. Its cost is not told."""
    if (error.generated or "").lower().startswith("max completion tokens reached") or _CAP_USED_UP.search(error.text):
        return Reply("truncated", reason=truncation_reason(cap))
    # The task's own check then says what is wrong with it, for the second try.
    return None if error.generated is None else Reply("ok", error.generated)


def no_such_model(model: str, problem: object) -> Stopped:
    return Stopped(
        f"the provider has no model {model} for this key; it may have been retired ({problem}). Choose another with "
        f"{setting('model')}, which is asked for every row anew, or keep what is done with `labeler export`."
    )


def classify(error: ServerError, headers: Mapping[str, str], key_name: str, model: str) -> Reply | Fault:
    status, text = error.status, error.text
    if error.is_about_credit:
        raise Stopped(f"the account is out of credit or over its spending limit ({error}). Add credit or raise it.")
    if _CREDIT_IN_USE in text:
        return Fault("busy", f"{error}. More credit lets more calls run at once", retry_after(headers))
    if status in (429, 498) and _NO_CAPACITY.search(text):
        return Fault("busy", f"{error}. Try later, or another service_tier", retry_after(headers))
    # Azure documents that it may bill a prompt that it refuses as too long, or filters.
    if status == 413 or (400 <= status < 500 and (_TOO_LONG.search(text) or MOST_OUTPUT.search(text))):
        reason = f"{error}. Shorten the row, or lower {setting('max_tokens')}"
        return _failed_row("too_long", reason, may_be_billed=status == 400 and "apim-request-id" in headers)
    if status == 429:
        return _throttled(error, headers)
    if status in (400, 403, 451) and _FILTERED.search(text):
        return _failed_row("refused", str(error), may_be_billed="content_filter" in text)
    if error.is_about_the_model:
        raise no_such_model(model, error)
    # A web page with a 403 is a firewall that dislikes this row. If it blocks every row, the streak stops the run.
    if status == 401 or (status == 403 and not error.message.startswith("<")) or _BAD_KEY.search(text):
        raise Stopped(f"the provider refuses this key ({error}). Check {key_name}, and that it may use this model.")
    if status in (404, 405) or 300 <= status < 400:
        raise Stopped(
            f"the provider has no model {model}, or no such address ({error}). "
            f"Check {setting('model')} and {setting('base_url')}."
        )
    was_turned_away = status in (409, 501) or (status in (503, 529) and not _AFTER_PASSING_ON.search(text))
    may_have_run = (status in (408, 499) or status >= 500) and not was_turned_away
    if (may_have_run or was_turned_away) and headers.get("x-should-retry") != "false":
        return Fault("lost" if may_have_run else "server", str(error), retry_after(headers))
    return _failed_row("error", str(error), may_be_billed=may_have_run)


def _failed_row(status: Status, reason: str, *, may_be_billed: bool) -> Reply:
    return Reply(status, reason=reason, usage=None if may_be_billed else Usage(0, 0))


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
