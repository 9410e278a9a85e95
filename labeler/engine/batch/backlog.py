"""The requests that a step can make now and the journal cannot answer, kept on disk until a batch has room."""

import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import orjson

from labeler.engine.asker import PENDING
from labeler.engine.images import Image
from labeler.engine.journal.disk_map import DiskMap, number_of
from labeler.engine.journal.file import Entry
from labeler.engine.questions import Request
from labeler.engine.rows import discard

# Where some requests start and end in the file.
Span = tuple[int, int]


class Backlog:
    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._listed = DiskMap()
        self.added = 0
        self._spans: deque[Span] = deque()

    def __bool__(self) -> bool:
        return bool(self._spans)

    async def add(self, key: str, step: str, request: Request, failed_before: bool) -> Entry:
        # What a bounded row may still ask depends on the reply that it waits for.
        if not (request.limit and request.limit.is_waiting) and self._listed.add(number_of(key)):
            self.added += 1
            fields: list[object] = [key, request.messages, request.schema, request.temperature, request.max_tokens]
            fields += [request.ceiling, request.is_repeated, request.odds_of, request.images]
            self._file.write(orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE))
            self._spans = deque([(0, self._file.tell())])
        return PENDING

    def peek(self) -> Iterator[tuple[str, Request, int]]:
        """The next requests, each with where it ends."""
        position, end = self._spans[0]
        self._file.seek(position)
        while position < end:
            line = self._file.readline()
            position += len(line)
            key, *fields, ceiling, is_repeated, odds_of, images = orjson.loads(line)
            request = Request(*fields)
            request.ceiling, request.is_repeated = ceiling, is_repeated
            request.odds_of, request.images = tuple(odds_of), tuple(Image(**image) for image in images)
            yield key, request, position

    def take(self, until: int) -> Span:
        start, end = self._spans.popleft()
        if until < end:
            self._spans.appendleft((until, end))
        return start, until

    def put_back(self, span: Span) -> None:
        is_joined = self._spans and self._spans[0][0] == span[1]
        self._spans.appendleft((span[0], self._spans.popleft()[1]) if is_joined else span)

    def close(self) -> None:
        discard(self._file)
