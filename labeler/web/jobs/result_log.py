"""A job's results in the order that they finish. The file is only appended to, so a line's offset is a lasting cursor.

A failed row that is tried again gets another line, and the later one counts.
"""

import json
import os
from array import array
from collections import Counter
from pathlib import Path
from typing import IO, Any, cast

from labeler.engine.rows import listed_reason
from labeler.runs.runner import Sink
from labeler.tasks.own.pairwise import PairCounts
from labeler.web.jobs.metrics import Metrics
from labelwright.errors import cannot_write
from labelwright.files import atomic_write, json_line
from labelwright.schemas.label_line import BY_STUDENT
from labelwright.schemas.status import Status

_BUFFER_BYTES = 2**16
_OPENING = b'{"cursor":%d,'


class ResultLog(Sink):
    def __init__(self, path: Path, total: int, metrics: Metrics) -> None:
        self._metrics = metrics
        self.offsets = array("q", [-1]) * total
        # The status and the reason of each failed row, by position.
        self.failures: dict[int, tuple[str, str]] = {}
        self.reasons: Counter[str] = Counter()
        self.by_student = bytearray(total)
        self.pairs = PairCounts()
        self.done = self.end = 0
        self._unwritten = bytearray()
        self._file = path.open("ab", buffering=0)
        with path.open("rb") as file:
            for line in file:
                try:
                    record = json.loads(line)
                except ValueError:
                    break
                if not line.endswith(b"\n"):
                    break
                self._count(record["row"] - 1, record, len(line))
        self._file.truncate(self.end)  # What a crash tore is made again from the journal.

    def add(self, number: int, line: dict[str, Any]) -> None:
        encoded = b'%b"row":%d,%b' % (_OPENING % self.end, number, json_line(line)[1:])
        self._unwritten += encoded
        self._count(number - 1, line, len(encoded))
        self._metrics.rows.labels(line["status"]).inc()
        # After a kill a label comes from the journal again, but a failure might be paid for again.
        if line["status"] != "ok" or len(self._unwritten) > _BUFFER_BYTES:
            self.flush()

    def standing(self, resumed_at_byte: int, retry_failed: bool, number: int) -> Status | None:
        """The status of a row's line, unless it has none, or failed before the last resume and is due another try."""
        if (offset := self.offsets[number - 1]) < 0:
            return None
        status = self.failures.get(number - 1, ("ok",))[0]
        is_retried = status == "error" or (status != "ok" and retry_failed)
        return None if is_retried and offset < resumed_at_byte else cast(Status, status)

    def flush(self) -> None:
        try:
            while self._unwritten:
                del self._unwritten[: self._file.write(self._unwritten)]
        except OSError as error:
            raise cannot_write("the job's results", error) from None

    def _count(self, position: int, record: dict[str, Any], length: int) -> None:
        self.done += self.offsets[position] < 0
        self.offsets[position] = self.end
        self.end += length
        self.by_student[position] = record.get("by") == BY_STUDENT
        self.pairs.add(record)
        if earlier := self.failures.pop(position, None):
            self.reasons -= Counter([earlier[1]])
        if (status := record["status"]) != "ok":
            reason = listed_reason(self.reasons, status, record["reason"])
            self.failures[position] = status, reason
            self.reasons[reason] += 1

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def offset_after(file: IO[bytes], cursor: int) -> int | None:
    """Where the line after a cursor starts. None if no line has that cursor."""
    file.seek(max(0, cursor - 1))
    if cursor and file.read(1) != b"\n":
        return None
    line = file.readline()
    return cursor + len(line) if line.startswith(_OPENING % cursor) and line.endswith(b"\n") else None


def write_in_order(results: Path, size: int, total: int, output: Path) -> None:
    """The first `size` bytes of results, as the file that `labeler run` writes."""
    offsets, offset = array("q", [-1]) * total, 0
    with results.open("rb") as file, atomic_write(output) as target:
        while offset < size and (line := file.readline()):
            offsets[int(line[:64].split(b",")[1].removeprefix(b'"row":')) - 1] = offset
            offset += len(line)
        for offset in offsets:
            if offset >= 0:
                file.seek(offset)
                target.write(b"{" + file.readline().split(b",", 2)[2])
