"""Whether to ask a server for logprobs. Nobody asked us to, so they must never be why a row fails."""

import re
from typing import Any

from labeler.engine.questions import Request
from labeler.providers.models import gives_logprobs
from labeler.providers.odds import ALTERNATIVES
from labelwright.settings import Llm
from labelwright.terminal import notice

_NAMED = re.compile(r"log[_ -]?prob")
# A server may refuse a parameter in any words: with a gateway's 403 or 404, or a validator's 400 or 422.
_REFUSALS = (400, 403, 404, 422)
# It may also crash on them at any row, as on a logprob of minus infinity.
_CRASHES = (500, 501)
# Fewer could be a passing fault.
_ENOUGH_RESCUES = 3


class Logprobs:
    def __init__(self, settings: Llm) -> None:
        self._model, self._is_known = settings.model, gives_logprobs(settings)
        self._are_the_users = "logprobs" in settings.extra_body
        self.are_taken = settings.logprobs is not False and self._is_known is not False
        self._alternatives = ALTERNATIVES
        self._have_passed, self._rescues = False, 0

    def fields(self, request: Request, *, in_batch: bool) -> dict[str, Any]:
        # A batch would take a day to say that it refuses them.
        is_worth_asking = request.odds_of and not request.failed_with_odds and (self._is_known or not in_batch)
        if not (is_worth_asking and self.are_taken) or self._are_the_users:
            return {}
        return {"logprobs": True, "top_logprobs": self._alternatives} if self._alternatives else {"logprobs": True}

    def _are_in(self, body: dict[str, Any]) -> bool:
        return "logprobs" in body and not self._are_the_users

    def are_refused(self, body: dict[str, Any], complaint: str) -> bool:
        """Whatever the error's status: OpenAI refuses them with a 403, and Gemini has a quota for them."""
        if not (self._are_in(body) and _NAMED.search(complaint)):
            return False
        if "top_logprobs" in body and "top_logprobs" in complaint:
            self._alternatives = 0
        else:
            self._stop("gives no logprobs here")
        return True

    def suspect(self, body: dict[str, Any], request: Request, status: int) -> bool:
        """After an error that names no cause. If true, this request goes without them from now on."""
        may_be_theirs = status in _CRASHES or (status in _REFUSALS and not self._have_passed)
        if is_suspect := bool(may_be_theirs and request.odds_of and self._are_in(body)):
            request.failed_with_odds = True
        return is_suspect

    def answered(self, body: dict[str, Any], request: Request, *, has_reasoned: bool) -> None:
        if self._are_in(body):
            self._have_passed = True
            if has_reasoned:
                self._stop("reasons first, so its logprobs would overstate how sure it is")
        elif request.failed_with_odds and not self._have_passed:
            self._rescues += 1
            if self._rescues >= _ENOUGH_RESCUES:
                self._stop("answers here only without logprobs")

    def _stop(self, why: str) -> None:
        if self.are_taken:
            notice(f"{self._model} {why}. Only votes can give a label a confidence.")
        self.are_taken = False
