"""A model that runs in this process. Calls gather into batches, which one worker thread generates."""

import asyncio
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from labeler.engine.calls import Fault, Reply
from labeler.engine.provider import Provider
from labeler.engine.questions import Request
from labelwright.errors import missing_extra
from labelwright.home import expand_home
from labelwright.settings import Llm
from labelwright.terminal import notice

if TYPE_CHECKING:
    from labeler.providers.local.generation import Generator

PREFIX = "local:"

_BATCH_SIZE = 16
_GATHER_SECONDS = 0.05


class LocalModel(Provider):
    # Several batches wait, so that each can be made of prompts that are alike.
    local_slots = 3 * _BATCH_SIZE

    def __init__(self, settings: Llm) -> None:
        super().__init__(settings)
        self._name = expand_home(self.model.removeprefix(PREFIX)).as_posix()
        self.identity["weights"] = _weights_mark(self._name)
        self._gives_odds = settings.logprobs is not False
        self._waiting: list[tuple[Request, int, asyncio.Future[Reply]]] = []
        self._generator: Generator | None = None
        self._worker: asyncio.Task[None] | None = None
        self._closed = threading.Event()

    async def prepare(self) -> None:
        notice(f"Loading {self._name}")
        try:
            from labeler.providers.local.generation import Generator
        except ImportError as error:
            raise missing_extra("local", error) from None
        self._generator = await asyncio.to_thread(Generator, self._name)

    async def send(self, request: Request, cap: int) -> Reply | Fault:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting.append((request if self._gives_odds else replace(request, odds_of=()), cap, reply))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await reply

    async def _work(self) -> None:
        assert self._generator
        loop = asyncio.get_running_loop()
        while self._waiting and not self._closed.is_set():
            await asyncio.sleep(_GATHER_SECONDS)
            oldest = _length(self._waiting[0][0])
            nearest = sorted(self._waiting, key=lambda call: abs(_length(call[0]) - oldest))[:_BATCH_SIZE]
            futures = [future for _, _, future in nearest]
            self._waiting = [call for call in self._waiting if call[2] not in futures]
            deliver = partial(_deliver, loop, futures)
            try:
                await asyncio.to_thread(self._generator.generate, [call[:2] for call in nearest], deliver, self._closed)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)

    async def close(self) -> None:
        self._closed.set()
        if self._worker:
            await self._worker


def _deliver(
    loop: asyncio.AbstractEventLoop, futures: list[asyncio.Future[Reply]], position: int, reply: Reply
) -> None:
    future = futures[position]
    loop.call_soon_threadsafe(lambda: None if future.done() else future.set_result(reply))


def _length(request: Request) -> int:
    return sum(len(message["content"]) for message in request.messages)


def _weights_mark(name: str) -> list[tuple[str, int, int]]:
    """A folder that is trained again keeps its name, and must not get the old model's replies."""
    files = sorted(Path(name).glob("*.safetensors")) if Path(name).is_dir() else []
    return [(file.name, file.stat().st_size, int(file.stat().st_mtime)) for file in files]
