"""Has heavy work done by a process of its own, so that no file or task can stall the server or fill its memory."""

import asyncio
import errno
import logging
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from labelwright.errors import DISK_FULL, InputError, LabelwrightError

SMALL_BYTES = 2**20

_Result = TypeVar("_Result")
# Is told when the work turns to the "task", and then to the "rows". Each has an allowance of CPU.
Begin = Callable[[str], None]

_SMALL_AT_ONCE, _LARGE_AT_ONCE = 4, 2
# Seconds of CPU, which a busy machine does not use up.
_TASK_SECONDS = 3
_ROWS_SECONDS, _SECONDS_A_MIB = 30, 10
_LEAST_MEMORY, _MEMORY_A_BYTE = 2**31, 32
_TOO_MUCH = {
    "task": f"task: setting it up takes over {_TASK_SECONDS} s, or too much memory. Simplify it.",
    "rows": "reading the rows takes too much time or memory. Check the file, or split it into smaller jobs.",
}
_PRELOADED = [__name__, "labeler.cli", "labeler.web.intake.warm_up"]


class Workers:
    """`work` is sent to the process, so it must be a module's function, or a `partial` of one."""

    def __init__(self) -> None:
        # Apart, so that a single row never waits for a large file.
        self._small, self._large = ThreadPoolExecutor(_SMALL_AT_ONCE), ThreadPoolExecutor(_LARGE_AT_ONCE)
        if sys.platform == "win32":
            self.context = multiprocessing.get_context("spawn")
        else:
            from multiprocessing import forkserver

            self.context = multiprocessing.get_context("forkserver")
            self.context.set_forkserver_preload(_PRELOADED)
            forkserver.ensure_running()

    async def read(self, work: Callable[[bytes, Begin], _Result], body: bytearray) -> _Result:
        """Work on a request's body."""
        result: _Result = await self._in_turn(work, body, len(body))
        return result

    async def run(self, work: Callable[[], _Result], size: int) -> _Result:
        """Work on files of `size` bytes."""
        result: _Result = await self._in_turn(work, None, size)
        return result

    async def _in_turn(self, work: Callable[..., Any], body: bytearray | None, size: int) -> Any:
        pool = self._small if size <= SMALL_BYTES else self._large
        return await asyncio.wrap_future(pool.submit(self._wait_for, work, body, size))

    def _wait_for(self, work: Callable[..., Any], body: bytearray | None, size: int) -> Any:
        ours, theirs = self.context.Pipe()
        process = self.context.Process(target=_work, args=(theirs, work, body is not None, size), daemon=True)
        with ours:
            with theirs:
                process.start()
            stage = "rows"
            try:
                if body is not None:
                    ours.send_bytes(body)
                while isinstance(answer := ours.recv(), str):
                    stage = answer
            except (EOFError, ConnectionError):
                answer = InputError(_TOO_MUCH[stage])
        if isinstance(answer, Exception):
            raise answer
        return answer[0]

    def close(self) -> None:
        for pool in (self._small, self._large):
            pool.shutdown(wait=False, cancel_futures=True)
        for process in multiprocessing.active_children():
            process.kill()


def _work(pipe: Connection, work: Callable[..., Any], has_body: bool, size: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()  # A library's complaint may quote the body.
    seconds = {"task": _TASK_SECONDS, "rows": _ROWS_SECONDS + _SECONDS_A_MIB * size / 2**20}

    def begin(stage: str) -> None:
        pipe.send(stage)
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, seconds[stage])  # Its signal kills, even inside C or Rust.

    with suppress(EOFError, ConnectionError):  # The server has gone.
        given = (pipe.recv_bytes(), begin) if has_body else ()
        _confine(size)
        begin("rows")
        try:
            pipe.send([work(*given)])
        except MemoryError:
            return
        except LabelwrightError as error:
            pipe.send(InputError(str(error)))
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (*DISK_FULL, errno.EROFS):
                pipe.send(error)
                return
            traceback.print_tb(error.__traceback__)  # Not its message, which may quote a row.
            kind = type(error).__name__
            pipe.send(InputError(f"the task or the rows cannot be read ({kind}). Check them both."))


def _confine(size: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    if size > SMALL_BYTES:
        os.nice(5)
    most = max(_LEAST_MEMORY, _MEMORY_A_BYTE * size)
    # A core dump would put unmasked rows on the disk.
    for resource_name, limit in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, most)):
        with suppress(ValueError, OSError):  # It is lower already.
            resource.setrlimit(resource_name, (limit, limit))
