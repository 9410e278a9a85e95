"""OpenAI's Files and Batch APIs, through the `openai` package."""

import re
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, Final

import aiohttp
import httpx2
import openai
import orjson

from labeler.engine.batch.service import Answer, Gone, Habits, State, TryLater, Upload
from labeler.engine.calls import Fault, Reply
from labeler.engine.questions import Request
from labeler.providers.dialect import Dialect
from labeler.providers.failures import ServerError
from labeler.providers.transports import Response
from labelwright.errors import LabelwrightError, Stopped

_ENDPOINT: Final = "/v1/chat/completions"
_CUSTOM_ID = re.compile(r"([0-9a-f]{32})-(\d+)-(\d+)")
_QUEUE_LIMIT = re.compile(r"Limit: ([\d,]+) enqueued")
_CLOCK_SLACK_SECONDS = 600

# Makes sense of a response, given the body that was sent, its request and its cap.
Read = Callable[[Response, dict[str, Any], Request, int], Reply | Fault]


class BatchApi:
    def __init__(
        self, connect: Callable[[], openai.AsyncOpenAI], dialect: Dialect, read: Read, parse: Callable[[bytes], Any]
    ) -> None:
        """`parse` blanks the key. Nothing connects until it must, so a finished job needs no key."""
        self._connect, self._dialect, self._read, self._parse = connect, dialect, read, parse
        self._connected: openai.AsyncOpenAI | None = None

    @property
    def habits(self) -> Habits:
        return self._dialect.habits

    @habits.setter
    def habits(self, habits: Habits) -> None:
        self._dialect.adopt(habits)

    def line(self, key: str, request: Request, cap: int) -> bytes:
        # The id carries all that reading the reply needs, so collecting needs nothing from before.
        line = {"custom_id": f"{key}-{request.max_tokens}-{cap}", "method": "POST", "url": _ENDPOINT}
        return orjson.dumps({**line, "body": self._dialect.body(request, cap)}, option=orjson.OPT_APPEND_NEWLINE)

    async def upload(self, file: IO[bytes]) -> Upload:
        file.seek(0)
        try:
            with self._client() as client:
                made = await client.files.create(file=("requests.jsonl", file), purpose="batch")
                return Upload(made.id, made.created_at)
        except Gone as error:
            raise Stopped(f"this provider has no Batch API ({error}). Run without --batch.") from None

    async def create(self, upload: Upload) -> str:
        with self._client() as client:
            made = await client.batches.create(input_file_id=upload.id, endpoint=_ENDPOINT, completion_window="24h")
            return made.id

    async def find(self, upload: Upload) -> str | None:
        with self._client() as client:
            newer = None
            async for batch in client.batches.list(limit=100):
                if batch.input_file_id == upload.id:
                    return batch.id
                # The order is not documented, so stop early only where it is seen to run back in time.
                if newer and newer >= upload.created_at - _CLOCK_SLACK_SECONDS > batch.created_at:
                    break
                newer = batch.created_at
        return None

    async def state(self, batch_id: str) -> State:
        with self._client() as client:
            batch = await client.batches.retrieve(batch_id)
            errors = (batch.errors and batch.errors.data) or []
        problem = str(self._parse("; ".join(f"{error.code}: {error.message}" for error in errors[:2]).encode()))
        limit = _QUEUE_LIMIT.search(problem)
        return State(
            batch.status,
            batch.request_counts.completed if batch.request_counts else 0,
            [file for file in (batch.output_file_id, batch.error_file_id) if file],
            problem[:300],
            batch.status == "failed" and any(error.code == "token_limit_exceeded" for error in errors),
            int(limit[1].replace(",", "")) if limit else None,
        )

    async def cancel(self, batch_id: str) -> None:
        with self._client() as client:
            await client.batches.cancel(batch_id)

    async def answers(self, state: State, sent_with: Habits) -> AsyncIterator[Answer]:
        # A complaint is read against the parameters that the batch was sent with.
        body = self._dialect.with_habits(sent_with).body(Request([], {"type": "object"}, 0, 1), 1)
        with tempfile.TemporaryFile() as file:
            for file_id in state.files:
                with self._client() as client:
                    async with client.files.with_streaming_response.content(file_id) as download:
                        async for part in download.iter_bytes():
                            file.write(part)
                file.write(b"\n")
            file.seek(0)
            for line in file:
                if answer := self._answer(self._parse(line), body):
                    yield answer

    def _answer(self, line: Any, body: dict[str, Any]) -> Answer | None:
        if not isinstance(line, dict) or not (parts := _CUSTOM_ID.fullmatch(str(line.get("custom_id")))):
            return None
        key, max_tokens, cap, response = parts[1], int(parts[2]), int(parts[3]), line.get("response")
        if not isinstance(response, dict):
            error = ServerError.of(500, line)
            was_never_run = "batch_expired" in error.text or "batch_cancelled" in error.text
            return None if was_never_run else Answer(key, max_tokens, Fault("server", error.message))
        received = Response(response.get("status_code") or 200, {}, orjson.dumps(response.get("body")))
        try:
            return Answer(key, max_tokens, self._read(received, body, Request([], None, None, max_tokens), cap))
        except LabelwrightError as stop:
            return Answer(key, max_tokens, stop)

    @contextmanager
    def _client(self) -> Iterator[openai.AsyncOpenAI]:
        self._connected = self._connected or self._connect()
        try:
            yield self._connected
        except openai.APIStatusError as failure:
            error = ServerError.of(failure.status_code, self._parse(failure.response.content))
            if error.status in (404, 405):
                raise Gone(str(error)) from None
            if (error.status in (408, 409, 429) or error.status >= 500) and not error.is_about_credit:
                raise TryLater(str(error)) from None
            raise Stopped(f"the Batch API refuses ({error}). Check the key and its account.") from None
        except (openai.APIError, httpx2.HTTPError, aiohttp.ClientError, ValueError, AttributeError) as error:
            # The last two come of a web page or blank in place of JSON. An error's own text can hold the key.
            raise TryLater(type(error).__name__) from None

    async def close(self) -> None:
        if self._connected:
            await self._connected.close()
