"""An image in a request. A file's bytes are read only while its call is away, and no journal holds them."""

import asyncio
import base64
import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from labelwright.errors import InputError

# Of the files of the calls in flight. Each is in memory about three times over, as Base64 and in its request.
_MOST_BYTES_IN_FLIGHT = 64 * 2**20


@dataclass(frozen=True, slots=True)
class Image:
    """`source` is a URL, which is sent as it is, or else the path of a file of this `media_type` and `size`.

    `digest` is of the file or the URL. `tokens` is what it is likely billed as, and `most_tokens` at worst.
    """

    digest: str
    source: str
    media_type: str | None
    size: int
    detail: str
    tokens: int
    most_tokens: int

    @property
    def mark(self) -> str:
        """Stands for it under a message's `images`, and so in the journal's key."""
        return f"{self.digest}:{self.detail}"

    @property
    def name(self) -> str:
        return self.source.partition(";base64,")[0]

    def url(self) -> str:
        if self.media_type is None:
            return self.source
        try:
            with Path(self.source).open("rb") as file:
                content = file.read(self.size + 1)
        except OSError:
            content = b""
        if digest_of(content) != self.digest:  # Its reply would be stored as the other image's.
            raise InputError(f"{self.source} was changed or removed during the run. The same command resumes.")
        return data_url(self.media_type, content)


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class Uploads:
    """Holds calls back while others have too many bytes of images in memory."""

    def __init__(self) -> None:
        self._bytes = 0
        self._freed = asyncio.Event()
        self._queue = asyncio.Lock()

    @asynccontextmanager
    async def room_for(self, images: Sequence[Image]) -> AsyncIterator[None]:
        size = sum(image.size for image in images)
        async with self._queue:
            while self._bytes and self._bytes + size > _MOST_BYTES_IN_FLIGHT:
                self._freed.clear()
                await self._freed.wait()
            self._bytes += size
        try:
            yield
        finally:
            self._bytes -= size
            self._freed.set()
