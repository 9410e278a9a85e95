"""CPU and memory as the rows grow tenfold."""

import asyncio
import os
import re
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import uvloop

from benchmarks.engine.harness import OURS_DIRECT, command, measure, print_table, write_job
from tests.simulator import responses

_USAGE = {"prompt_tokens": 150, "completion_tokens": 6, "total_tokens": 156}
_BODY = responses.completion('{"label": "positive"}', usage=_USAGE).encoded()
_REPLY = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(_BODY), _BODY)
_LENGTH = re.compile(rb"content-length: (\d+)\r\n(?:[^\r]+\r\n)*\r\n", re.IGNORECASE)
_LATENCY = 0.05
_NO_TIME_LIMIT = 10**6


class _Server:
    """Gives one fixed reply, since the simulator would log millions of calls. The first call is answered last."""

    def __init__(self, rows: int) -> None:
        self.rows, self.calls = rows, 0
        self.slow: asyncio.Transport | None = None


class _Connection(asyncio.Protocol):
    def __init__(self, server: _Server) -> None:
        self._server, self._received = server, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, server = _LENGTH.search(self._received), self._server
        if not head or len(self._received) < head.end() + int(head[1]):
            return
        self._received, server.calls = b"", server.calls + 1
        if server.calls == 1:
            server.slow = self._transport
            return
        for transport in [self._transport, *[server.slow] * (server.calls == server.rows)]:
            asyncio.get_running_loop().call_later(_LATENCY, transport.write, _REPLY)


@contextmanager
def _serving(server: _Server) -> Iterator[str]:
    loop, listener = uvloop.new_event_loop(), socket.create_server(("127.0.0.1", 0))
    listening = loop.run_until_complete(loop.create_server(lambda: _Connection(server), sock=listener, backlog=1024))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    finally:
        loop.call_soon_threadsafe(listening.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


class _Figures(NamedTuple):
    cpu: float
    megabytes: float
    cpu_again: float
    megabytes_again: float
    calls_again: int


def _twice(rows: int) -> _Figures:
    server, arguments = _Server(rows), [*command(OURS_DIRECT, unlimited=True), f"--timeout={_NO_TIME_LIMIT}"]
    with _serving(server) as url, tempfile.TemporaryDirectory() as name:
        folder, environment = Path(name), {**os.environ, "OPENAI_BASE_URL": url}
        write_job(folder, rows, lambda _: 400)
        first, again = (measure(arguments, folder, environment, _NO_TIME_LIMIT) for _ in range(2))
        with (folder / "out.jsonl").open("rb") as output:
            if sum(b'"status":"ok"' in line for line in output) != rows:
                raise SystemExit("some rows failed")
    return _Figures(*first, *again, server.calls - rows)


def _print(figures: dict[int, _Figures]) -> None:
    header = ["Rows", "CPU s", "Peak MB", "Reopened: CPU s", "Share of the run's", "Peak MB", "Calls"]
    lines = [
        [
            f"{rows:,}",
            f"{cpu:.1f}",
            f"{mb:.0f}",
            f"{again:.1f}",
            f"{again / cpu:.2f}",
            f"{mb_again:.0f}",
            f"{calls:.0f}",
        ]
        for rows, (cpu, mb, again, mb_again, calls) in figures.items()
    ]
    print_table(header, lines)


def scale() -> None:
    before, large, *after = (_twice(rows) for rows in (30_000, 300_000, 30_000, 30_000))
    _print({30_000: _Figures(*map(median, zip(before, *after, strict=True))), 300_000: large})


def millions() -> None:
    _print({3_000_000: _twice(3_000_000)})
