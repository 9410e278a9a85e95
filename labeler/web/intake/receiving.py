"""Takes in a request's body, and hands it to a worker."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import HTTPException, Request

from labeler.web.bodies import Preview
from labeler.web.intake.preview import preview_of
from labeler.web.intake.submission import RequestInfo, ServerConfig, write_job
from labeler.web.jobs.job import Job
from labeler.web.jobs.scheduler import Scheduler
from labeler.web.workers import SMALL_BYTES, Workers

# Bodies wait in memory, since they are not masked yet. This many of the largest may.
_MOST_HELD = 8


class Intake:
    def __init__(self, config: ServerConfig, scheduler: Scheduler, workers: Workers) -> None:
        self._config, self._scheduler, self._workers = config, scheduler, workers
        self.most_bytes, self._held = config.settings.service.max_upload_mib * 2**20, 0

    async def receive(self, request: Request, key: str | None, *, is_one_row: bool) -> tuple[Job, bool]:
        """The job, and whether it is new."""
        info = RequestInfo(request.headers.get("content-type", ""), key, is_one_row)
        async with self._body(request) as body, self._scheduler.shared.store.drafting() as draft:
            record = await self._workers.read(partial(write_job, info, self._config, draft), body)
            return await self._scheduler.do(self._scheduler.accept(draft, record))

    async def preview(self, request: Request) -> Preview:
        content_type = request.headers.get("content-type", "")
        async with self._body(request) as body, self._scheduler.shared.store.drafting() as draft:
            return await self._workers.read(partial(preview_of, content_type, draft.path), body)

    @asynccontextmanager
    async def _body(self, request: Request) -> AsyncIterator[bytearray]:
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                self._held += len(chunk)
                if len(body) > SMALL_BYTES and self._held > _MOST_HELD * self.most_bytes:
                    raise HTTPException(429, "Too many uploads are being read. Try again soon.", {"retry-after": "5"})
            yield body
        finally:
            self._held -= len(body)
