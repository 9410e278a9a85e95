"""OpenAI's Files and Batch APIs, through the `openai` package."""

import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, Final, TypeVar

import aiohttp
import httpx2
import openai
import orjson
from openai.types.file_create_params import ExpiresAfter

from labeler.engine.batch.service import Answer, Gone, LearnedParameters, OverQueue, State, TryLater, Upload
from labeler.engine.calls import Fault, Reply
from labeler.engine.questions import Request
from labeler.providers.http.dialect import Dialect
from labeler.providers.http.failures import ServerError, no_such_model
from labeler.providers.http.transports import Response
from labelwright.advice import setting
from labelwright.errors import LabelwrightError, Stopped, writing_to

_ENDPOINT: Final = "/v1/chat/completions"
_CUSTOM_ID = re.compile(r"([0-9a-f]{32})-(\d+)-(\d+)(-bounded)?")
# As OpenAI words it, and as Azure does.
_QUEUE_LIMIT = re.compile(r"Limit: (\d[\d,]*) enqueued|configured limit of (\d[\d,]*) ?([KMB]?)\b")
_MULTIPLES = {"K": 10**3, "M": 10**6, "B": 10**9}
# Azure keeps a file for ever unless it is told, and then takes no more than 500.
_EXPIRY: Final[ExpiresAfter] = {"anchor": "created_at", "seconds": 30 * 86400}
_CLOCK_SLACK_SECONDS = 600

# Makes sense of a response, given the body that was sent, its request and its cap.
Read = Callable[[Response, dict[str, Any], Request, int], Reply | Fault]
_Field = TypeVar("_Field")


def _given(field: _Field | None) -> _Field:
    """The `openai` package makes an object of any JSON, even an error, with None for each field that it lacks."""
    if field is None:
        raise TryLater("HTTP 200 with no answer in it")
    return field


def _queue_limit(problem: str) -> int | None:
    limit = _QUEUE_LIMIT.search(problem)
    return int((limit[1] or limit[2]).replace(",", "")) * _MULTIPLES.get(limit[3], 1) if limit else None


class BatchApi:
    def __init__(
        self,
        connect: Callable[[], openai.AsyncOpenAI],
        model: str,
        dialect: Dialect,
        reader_for: Callable[[str], Read],
        parse: Callable[[bytes], Any],
    ) -> None:
        """`parse` blanks the key. Nothing connects until it must, so a finished job needs no key."""
        self._connect, self._dialect, self._reader_for, self._parse = connect, dialect, reader_for, parse
        self._model = model
        self._connected: openai.AsyncOpenAI | None = None

    @property
    def habits(self) -> LearnedParameters:
        return self._dialect.habits

    @habits.setter
    def habits(self, habits: LearnedParameters) -> None:
        self._dialect.adopt(habits)

    def line(self, key: str, request: Request, cap: int) -> bytes:
        # The id carries all that reading the reply needs, so collecting needs nothing from before.
        name = f"{key}-{request.max_tokens}-{cap}{'-bounded' if request.ceiling else ''}"
        body = self._dialect.body(request, cap, in_batch=True)
        body.pop("service_tier", None)  # A batch is a tier of its own.
        line = {"custom_id": name, "method": "POST", "url": _ENDPOINT, "body": body}
        return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)

    async def upload(self, file: IO[bytes]) -> Upload:
        try:
            with self._client() as client:
                send = partial(client.files.create, file=("requests.jsonl", file), purpose="batch")
                try:
                    file.seek(0)
                    made = await send(expires_after=_EXPIRY)
                except (openai.BadRequestError, openai.UnprocessableEntityError):
                    file.seek(0)
                    made = await send()
                return Upload(_given(made.id), made.created_at)
        except Gone as error:
            raise Stopped(f"this provider has no Batch API ({error}). Run without {setting('batch')}.") from None

    async def create(self, upload: Upload) -> str:
        with self._client() as client:
            made = await client.batches.create(input_file_id=upload.id, endpoint=_ENDPOINT, completion_window="24h")
            return _given(made.id)

    async def find(self, upload: Upload) -> str | None:
        with self._client() as client:
            newer = None
            page = await client.batches.list(limit=100)
            if getattr(page, "error", None):
                raise TryLater("HTTP 200 with an error in it")
            async for batch in page:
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
        is_over_queue = batch.status == "failed" and any(error.code == "token_limit_exceeded" for error in errors)
        if ServerError.of(400, problem).is_about_the_model:
            problem = f"{problem[:200]}; the model may have been retired, and {setting('model')} chooses another"
        return State(
            _given(batch.status),
            batch.request_counts.completed if batch.request_counts else 0,
            [file for file in (batch.output_file_id, batch.error_file_id) if file],
            problem[:300],
            is_over_queue,
            _queue_limit(problem),
        )

    async def cancel(self, batch_id: str) -> None:
        with self._client() as client:
            await client.batches.cancel(batch_id)

    async def answers(self, state: State, model: str, sent_with: LearnedParameters) -> AsyncIterator[Answer]:
        # A complaint is read against the parameters that the batch was sent with.
        body = self._dialect.sent_with(sent_with)
        read = self._reader_for(model)
        with writing_to(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
            for number, file_id in enumerate(state.files):
                await self._download(file_id, file, may_be_empty=number > 0 or not state.answered)
            file.seek(0)
            for line in file:
                if answer := self._answer(self._parse(line), body, read):
                    yield answer

    async def _download(self, file_id: str, file: IO[bytes], *, may_be_empty: bool) -> None:
        start = file.seek(0, os.SEEK_END)
        with self._client() as client:
            async with client.files.with_streaming_response.content(file_id) as download:
                async for part in download.iter_bytes():
                    file.write(part)
        file.write(b"\n")
        file.seek(start)
        first = next((line for line in file if line.strip()), b"")
        # Taken for a file with no replies in it, a proxy's page would have them all paid for again.
        if b'"custom_id"' not in first and (first or not may_be_empty):
            raise TryLater("what came was not the file of results")

    def _answer(self, line: Any, body: dict[str, Any], read: Read) -> Answer | None:
        if not isinstance(line, dict) or not (parts := _CUSTOM_ID.fullmatch(str(line.get("custom_id")))):
            return None
        key, max_tokens, cap, response = parts[1], int(parts[2]), int(parts[3]), line.get("response")
        if not isinstance(response, dict):
            error = ServerError.of(500, line)
            was_never_run = "batch_expired" in error.text or "batch_cancelled" in error.text
            return None if was_never_run else Answer(key, max_tokens, cap, Fault("lost", error.message))
        received = Response(response.get("status_code") or 200, {}, orjson.dumps(response.get("body")))
        # What its row has left is not known here, so a bounded request is not asked again with more room.
        request = Request([], None, None, max_tokens, ceiling=cap if parts[4] else None)
        try:
            return Answer(key, max_tokens, cap, read(received, body, request, cap))
        except LabelwrightError as stop:
            return Answer(key, max_tokens, cap, stop)

    @contextmanager
    def _client(self) -> Iterator[openai.AsyncOpenAI]:
        self._connected = self._connected or self._connect()
        try:
            yield self._connected
        except openai.APIStatusError as failure:
            error = ServerError.of(failure.status_code, self._parse(failure.response.content))
            if "token_limit_exceeded" in error.text:
                raise OverQueue(str(error), _queue_limit(error.message)) from None
            if error.is_about_the_model and error.status != 410:
                raise no_such_model(self._model, error) from None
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
