"""A job's files on their way to a caller, read off the loop and a block at a time."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import IO
from urllib.parse import quote

from starlette.responses import StreamingResponse

from labeler.web.jobs.job import Job, no_such_job
from labeler.web.jobs.metrics import until_next

_BLOCK_BYTES = 2**18
_POLL_SECONDS = 0.1
_NOT_IN_A_FILE_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]+')


class Lines(StreamingResponse):
    media_type = "application/x-ndjson"


def opened(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise no_such_job() from None


def attachment(path: Path, name: str, media_type: str) -> StreamingResponse:
    """The file is open from now on, so it may be removed."""
    file, name = opened(path), quote(_NOT_IN_A_FILE_NAME.sub(" ", name).strip(". "), safe="")
    size = os.fstat(file.fileno()).st_size
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{name}", "content-length": str(size)}
    return StreamingResponse(file_blocks(file), headers=headers, media_type=media_type)


async def file_blocks(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        while block := await asyncio.to_thread(file.read, _BLOCK_BYTES):
            yield block


async def result_blocks(job: Job, offset: int, is_last_look: Callable[[], bool]) -> AsyncIterator[bytes]:
    while not job.is_deleted:
        is_last = is_last_look()
        while (end := job.tally.result_bytes) > offset:
            if not (block := await asyncio.to_thread(_whole_lines, job.folder.results, offset, end)):
                return
            offset += len(block)
            yield block
        if is_last:
            return
        await asyncio.sleep(until_next(_POLL_SECONDS))


def _whole_lines(path: Path, start: int, end: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(min(_BLOCK_BYTES, end - start - 1)) + file.readline()
    except FileNotFoundError:  # The job has been deleted.
        return b""
