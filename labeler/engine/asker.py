"""Turns a request into an outcome: from the journal where it can, with one more try if a reply fails its check."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import orjson

from labeler.engine.journal.file import Entry, Journal, JournalReader
from labeler.engine.provider import spellings
from labeler.engine.questions import FAILED_EARLIER, Check, Invalid, OldWording, Outcome, ReplyText, Request

# Gets a reply that the journal lacks. Its arguments are the key, the step, the request and whether it failed before.
Fetch = Callable[[str, str, Request, bool], Awaitable[Entry]]
# What a fetch gives that makes no call.
PENDING: Entry = {"status": "pending", "text": "", "reason": None}

_CORRECTION = "That reply was not accepted: {reason}\nAnswer again in the format asked for, with nothing else."
# Part of the keys of the second tries that 0.1 stored, so it must never change.
_OLD_CORRECTION = "That reply was not accepted: {reason}\nAnswer again in the format asked for, with nothing else."


class Asker:
    def __init__(
        self,
        journal: JournalReader,
        identity: dict[str, Any],
        fetch: Fetch,
        on_new_outcome: Callable[[Outcome], None],
        *,
        retry_failed: bool,
        on_use: Callable[[str, Entry], None] = lambda step, entry: None,
    ) -> None:
        """`on_use` hears of each reply that a question takes, new or stored."""
        self._journal, self._fetch, self._on_new_outcome = journal, fetch, on_new_outcome
        self._identity, *earlier = spellings(identity)
        self._earlier_identities = earlier if _may_hold_old_keys(journal.path) else []
        self._retry_failed, self._on_use = retry_failed, on_use
        self._in_flight: dict[str, list[asyncio.Future[Entry]]] = {}
        self._read: dict[str, Entry] | None = None

    def keep_what_is_read(self) -> dict[str, Entry]:
        """Gives a dictionary that fills with the journal's entries for the questions asked from now on."""
        self._read = {}
        return self._read

    async def ask(self, step: str, request: Request, check: Check) -> Outcome:
        fetched: list[bool] = []
        limit_before = request.limit and replace(request.limit)
        outcome = await self._converse(step, request, check, fetched, afresh=False)
        if self._retry_failed and not fetched and outcome.status in ("invalid", "refused", "too_long"):
            if request.limit and limit_before:  # The new replies take the place of the old ones.
                request.limit.calls, request.limit.tokens = limit_before.calls, limit_before.tokens
                request.limit.usd = limit_before.usd
            outcome = await self._converse(step, request, check, fetched, afresh=True)
        is_news = not any(fetched) and (outcome.status == "error" or not request.is_expendable)
        if fetched and (outcome.status == "ok" or is_news):
            self._on_new_outcome(outcome)
        return outcome

    async def _converse(
        self, step: str, request: Request, check: Check, fetched: list[bool], *, afresh: bool
    ) -> Outcome:
        reply = self._limited_reply if request.limit else self._reply
        key = self._key(request)
        entry = await reply(key, step, request, fetched, afresh)
        self._on_use(step, entry)
        first, usable, is_mended = _checked(entry, request, check)
        first.odds = entry.get("odds")  # A second try has seen an answer, so its odds would mislead.
        if first.status != "invalid" and (fetched or not is_mended):
            return first
        key = _hashed(orjson.dumps([key, entry["text"]]))  # Not the correction, whose words may change.
        if afresh or not fetched:
            key = await self._stored_key(key, step, request, entry["text"], check)
        # A second try that a stricter reader paid for gave the label that the user has, and that later steps read.
        if first.status == "ok" and (self._journal.get(key) or PENDING)["status"] != "ok":
            return first
        again = _corrected(request, entry["text"], _CORRECTION.format(reason=first.reason))
        entry = await reply(key, step, again, fetched, afresh)
        self._on_use(step, entry)
        second, second_usable, _ = _checked(entry, request, check)
        if first.status == "ok":
            return second if second.status == "ok" else first
        if "unsent" in entry:
            second = replace(first, reason=f"{first.reason} (no second try: {second.reason})")
        if second.status in ("ok", "pending"):
            return second
        if second_usable is not None:
            return Outcome("ok", second_usable, second.reason, second.raw)
        return second if usable is None else replace(first, status="ok", value=usable)

    async def _stored_key(self, key: str, step: str, request: Request, first_text: str, check: Check) -> str:
        """Where a second try stands. In 0.1 its key hashed the correction, which the first reply lets us make again."""
        stored = self._journal.get(key)
        if stored and "same_as" not in stored:
            return key
        if stored:
            old_key = str(stored["same_as"])
        elif not (old_key := self._old_key(request, first_text, check)):
            return key
        elif isinstance(self._journal, Journal):  # From now on, the user may reword a check of their own too.
            await self._journal.append({"key": key, "step": step, "same_as": old_key})
        if self._read is not None and (old := self._journal.get(old_key)):
            self._read[key] = old | {"key": key}
        return old_key

    def _old_key(self, request: Request, first_text: str, check: Check) -> str:
        wording: OldWording
        for wording in get_args(OldWording):
            text = ReplyText(first_text)
            text.request, text.old_wording = request, wording
            try:
                check(text)
            except Invalid as invalid:
                key = self._key(_corrected(request, first_text, _OLD_CORRECTION.format(reason=invalid)))
                if self._journal.get(key):
                    return key
            else:
                break
        return ""

    async def _limited_reply(self, key: str, step: str, request: Request, fetched: list[bool], afresh: bool) -> Entry:
        assert request.limit
        if request.limit.makes_no_call:
            if not (stored := self._journal.get(key)):
                return PENDING | {"reason": "it has not been asked for", "unsent": True}
            request.limit.charge(request, stored)
            return stored
        admitted = request.limit.admit(request)
        if isinstance(admitted, Outcome):
            return {"status": admitted.status, "text": None, "reason": admitted.reason, "unsent": True}
        entry = await self._reply(key, step, admitted, fetched, afresh)
        request.limit.charge(admitted, entry)
        if entry["status"] == "truncated" and admitted.max_tokens < request.max_tokens:
            return {**entry, "reason": "the reply was cut off where the row ran out of tokens; raise max_row_tokens"}
        return entry

    async def _reply(self, key: str, step: str, request: Request, fetched: list[bool], afresh: bool) -> Entry:
        """Appends to `fetched`, for each call made, whether its failing would say nothing about this run."""
        stored = self._journal.get(key)
        if stored and self._read is not None:
            self._read[key] = stored
        if stored and request.is_expendable and _has_no_reply(stored) and not self._journal.is_from_this_run(key):
            return stored | {"status": "error", "reason": f"{stored['reason']}, {FAILED_EARLIER}"}
        if stored and not (afresh or _is_worth_redoing(stored, request)):
            return stored
        # A batch that this run collected may have been sent with a lower cap.
        if stored and self._journal.is_from_this_run(key) and not _is_outgrown(stored, request):
            return stored
        if key in self._in_flight:
            shared: asyncio.Future[Entry] = asyncio.get_running_loop().create_future()
            self._in_flight[key].append(shared)
            return await shared
        failed_before = stored is not None
        followers = self._in_flight[key] = []
        try:
            entry = await self._fetch(key, step, request, failed_before)
        finally:
            # If the call raised, the run is stopping, and that cancels the followers.
            del self._in_flight[key]
        fetched.append(failed_before or "gave_up" in entry)
        for follower in followers:
            if not follower.done():
                follower.set_result(entry)
        return entry

    def _key(self, request: Request) -> str:
        temperature = None if request.temperature is None else float(request.temperature)
        shape = orjson.dumps([request.messages, request.schema, temperature, request.repeat])
        key = _hashed(self._identity + shape)
        if self._earlier_identities and not self._has_reply(key):
            return next(filter(self._has_reply, (_hashed(each + shape) for each in self._earlier_identities)), key)
        return key

    def _has_reply(self, key: str) -> bool:
        return (stored := self._journal.get(key)) is not None and stored["status"] != "error"


def _may_hold_old_keys(journal: Path) -> bool:
    """Trying them costs a dozen hashes for each new row. A journal begun after 0.1 has a job's memory in its header."""
    if not journal.exists():
        return False
    with journal.open("rb") as file:
        return b'"memory":' not in file.readline() and bool(file.read(1))


def _hashed(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:32]


def _has_no_reply(stored: Entry) -> bool:
    return stored["status"] == "error" or "gave_up" in stored


def _is_worth_redoing(stored: Entry, request: Request) -> bool:
    status = stored["status"]
    if _has_no_reply(stored):
        return True
    if status == "truncated":
        return _is_outgrown(stored, request)
    # Some servers count the cap towards the context or the token limit.
    return bool(status == "too_long" and request.max_tokens < stored["cap"])


def _is_outgrown(stored: Entry, request: Request) -> bool:
    return bool(stored["status"] == "truncated" and request.max_tokens > stored["cap"])


def _corrected(request: Request, first_text: str, correction: str) -> Request:
    turns = [{"role": "assistant", "content": first_text or "(nothing)"}, {"role": "user", "content": correction}]
    return replace(request, messages=request.messages + turns, odds_of=())


def _checked(entry: Entry, request: Request, check: Check) -> tuple[Outcome, Any, bool]:
    """The outcome of one reply, what is usable of it if it is invalid, and whether it had to be mended to pass."""
    if entry["status"] != "ok":
        return Outcome(entry["status"], None, entry["reason"], entry["text"]), None, False
    text = ReplyText(entry["text"])
    text.request = request
    try:
        return Outcome("ok", check(text)), None, text.is_mended
    except Invalid as invalid:
        return Outcome("invalid", None, str(invalid), entry["text"]), invalid.usable, False
