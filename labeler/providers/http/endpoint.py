"""Any OpenAI-compatible chat completions endpoint."""

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import orjson

from labeler.engine.batch.service import BatchService
from labeler.engine.calls import Fault, Reply, no_room_at_the_server
from labeler.engine.provider import Provider
from labeler.engine.questions import LEAST_USEFUL_CAP, NO_ROOM_TO_REASON, Request
from labeler.providers.http.dialect import Dialect
from labeler.providers.http.responses import read_allowances, read_reply, reasoned_first, shows_reasoning
from labeler.providers.models import identity_of
from labeler.providers.odds import read_odds
from labelwright.advice import setting
from labelwright.errors import InputError
from labelwright.files import parse_json
from labelwright.settings import KEY_ENV, Llm, PoolMember

if TYPE_CHECKING:
    import openai

    from labeler.providers.http.transports import DirectTransport, Response, SdkTransport

_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
# A short key is a placeholder such as `anything`. Blanking it would damage the answers that hold the same word.
_SHORTEST_KEY_IN_ERRORS = 8
_SHORTEST_KEY_IN_ANSWERS = 20
_FILE_READ_SECONDS = 300
# OpenAI lets a flex call queue for ten minutes, and advises waiting for fifteen.
_FLEX_SECONDS = 900.0


class Endpoint(Provider):
    takes_images = True

    def __init__(self, settings: Llm, member: PoolMember) -> None:
        super().__init__(settings)
        self._base_url, self._key_name = member.base_url or settings.base_url, member.key_env
        self.name = f"{self._base_url} (${self._key_name})"
        self.identity = identity_of(settings)
        self.shortest_deadline = _FLEX_SECONDS if settings.extra_body.get("service_tier") == "flex" else 0.0
        self._settings, self._member = settings, member
        self._key = os.environ.get(self._key_name, "").strip()
        spellings = {self._key, self._key.replace("/", "\\/")}
        self._secrets = [key.encode(errors="replace") for key in spellings if len(key) >= _SHORTEST_KEY_IN_ERRORS]
        self._dialect = Dialect(settings)
        self._transport: DirectTransport | SdkTransport | None = None

    def cap_for(self, request: Request) -> int:
        return self._dialect.room.cap_for(request)

    async def prepare(self) -> None:
        from labeler.providers.http.transports import DirectTransport, SdkTransport

        transport = DirectTransport if self._settings.transport == "direct" else SdkTransport
        self._transport = transport(self._base_url, *self._credentials())

    def batch_service(self) -> BatchService:
        from labeler.providers.http.batch_api import BatchApi, Read
        from labeler.providers.http.transports import sdk_client

        def connect() -> "openai.AsyncOpenAI":
            return sdk_client(self._base_url, *self._credentials(), read_seconds=_FILE_READ_SECONDS)

        def reader_for(model: str) -> Read:
            """A batch may be from before the model was changed, and what that one refuses says nothing of this one."""
            if model == self.model:
                return self._read
            return Endpoint(self._settings.model_copy(update={"model": model}), self._member)._read

        return BatchApi(connect, self.model, self._dialect, reader_for, self._parse)

    def _credentials(self) -> tuple[str, dict[str, str]]:
        if not self._key and self._key_name != KEY_ENV:
            raise InputError(f"{self._key_name} is not set. Export it, or take its member out of llm.pool.")
        if not self._key and urlsplit(self._base_url).hostname == "api.openai.com":
            raise _no_key()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{self._key_name} holds a line break or a character that is not ASCII. Copy it again.")
        # Another key may belong to another organisation, which would refuse these.
        names = _ACCOUNT_HEADERS if self._key_name == KEY_ENV else {}
        return self._key, {header: os.environ[name] for header, name in names.items() if os.environ.get(name)}

    async def send(self, request: Request, cap: int) -> Reply | Fault:
        assert self._transport
        body = self._dialect.body(request, cap)
        response = await self._transport.post(orjson.dumps(body))
        return response if isinstance(response, Fault) else self._read(response, body, request, cap)

    def _read(self, response: "Response", body: dict[str, Any], request: Request, cap: int) -> Reply | Fault:
        content = self._parse(response.body)
        if response.status != 200 or (isinstance(content, dict) and content.get("error")):
            return self._failure(content, body, request, cap, response)
        choices = content.get("choices") if isinstance(content, dict) else None
        choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
        if choice.get("error") or choice.get("finish_reason") == "error":
            from labeler.providers.http.failures import ServerError

            return Fault("lost", f"the model failed while answering ({ServerError.of(200, choice)})")
        if not isinstance(choice.get("message"), dict):
            if choice.get("finish_reason") not in ("length", "content_filter"):
                return Fault("lost", f"HTTP 200 with no completion in it: {str(content).strip()[:80]!r}")
            choice["message"] = {}
        reply = read_reply(choice, content.get("usage"), request, cap)
        if request.odds_of or "logprobs" in body:
            self._read_odds(reply, choice, content.get("usage"), body, request)
        reply.allowances = read_allowances(response.headers)[0]
        if (tier := content.get("service_tier")) == "flex":
            self.shortest_deadline = _FLEX_SECONDS
        if reply.usage:
            reply.usage.service_tier = tier if type(tier) is str else None
            if reply.usage.output > cap:
                self._dialect.doubt_the_cap_parameter()
        if reply.status == "truncated":
            thought = shows_reasoning(choice, content.get("usage")) or (not reply.text and self._dialect.may_reason)
            self._make_room(reply, request, cap, by_reasoning=thought)
        elif reply.usage:
            self._dialect.room.sufficed(request, cap, reply.usage)
        return reply

    def _read_odds(
        self, reply: Reply, choice: dict[str, Any], usage: Any, body: dict[str, Any], request: Request
    ) -> None:
        """After its own reasoning, a model is all but sure of its answer, right or wrong."""
        has_reasoned = reasoned_first(choice, usage)
        self._dialect.logprobs.answered(body, request, has_reasoned=has_reasoned)
        if reply.status == "ok" and not has_reasoned and (logprobs := choice.get("logprobs")):
            reply.odds = read_odds(logprobs, reply.text or "", request.odds_of)

    def _make_room(self, reply: Reply, request: Request, cap: int, *, by_reasoning: bool) -> None:
        room = self._dialect.room
        reply.next_cap = room.after_using_up(request, cap, reply.usage, by_reasoning=by_reasoning)
        if by_reasoning and cap == request.ceiling:
            reply.reason = NO_ROOM_TO_REASON
        elif room.most_for(request, reply.usage) < cap + LEAST_USEFUL_CAP:
            reply.reason = no_room_at_the_server(cap)

    def _parse(self, body: bytes) -> Any:
        is_answer = b'"choices"' in body or b'"failed_generation"' in body
        for secret in self._secrets if len(self._key) >= _SHORTEST_KEY_IN_ANSWERS or not is_answer else ():
            body = body.replace(secret, b"[key]")
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError:  # It also refuses half an emoji, which is no reason to pay again.
            text = body.decode(errors="replace")
        try:
            return parse_json(text)
        except ValueError:
            return text

    def _failure(
        self, content: Any, body: dict[str, Any], request: Request, cap: int, response: "Response"
    ) -> Reply | Fault:
        from labeler.providers.http.failures import ServerError, classify, rejected_reply  # Its patterns take a while.

        error = ServerError.of(response.status, content)
        if error.status == 401 and not self._key:
            raise _no_key()
        if reply := rejected_reply(error, cap):
            if reply.status == "truncated":
                self._make_room(reply, request, cap, by_reasoning=self._dialect.may_reason)
            return reply
        logprobs = self._dialect.logprobs
        if logprobs.are_refused(body, error.text):
            return Fault("adapted", str(error))
        if error.status in (403, 404) and error.names_no_cause and logprobs.suspect(body, request, error.status):
            return Fault("adapted", str(error))
        result = classify(error, response.headers, self._key_name, self.model)
        status = result.status if isinstance(result, Reply) else None
        if (status == "error" or error.status in (500, 501)) and self._dialect.adapt(body, request.schema, error.text):
            return Fault("adapted", str(error))
        # A crash is tried again anyway, and may be billed.
        if error.names_no_cause and logprobs.suspect(body, request, error.status) and error.status < 500:
            return Fault("adapted", str(error))
        if isinstance(result, Reply) and status == "too_long":
            result.next_cap = self._dialect.room.after_refusal(request, cap, error.text)
        elif isinstance(result, Fault) and result.kind == "server" and response.status == 200:
            result.kind = "lost"  # A gateway sends its 200 once the model has begun.
        return result

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()


def _no_key() -> InputError:
    return InputError(
        "OPENAI_API_KEY is not set. Run `export OPENAI_API_KEY=...`, or work without a key: "
        f"give {setting('base_url')} for your own server, or {setting('model', 'local:<hub name or folder>')}."
    )
