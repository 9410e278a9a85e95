"""The append-only record of every reply and every reservation. `checkpoints_jsonl/README.md` gives its format."""

import asyncio
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

import aiofiles
import orjson
from filelock import FileLock, Timeout

from labeler.engine.calls import Reply
from labeler.engine.journal.disk_map import DiskMap, number_of
from labelwright.advice import setting
from labelwright.errors import InputError, Stopped, cannot_write
from labelwright.files import atomic_write, check_writable
from labelwright.terminal import notice, warn

VERSION = 1
SUFFIX = ".journal.jsonl"

_BATCH_SECONDS = 0.01
_SYNC_SECONDS = 0.5
_CHECKSUM_WIDTH = len(b'{"crc":"00000000",')
_HEADER = {"journal": "labelwright", "version": VERSION}
_OF_A_REPLY = {"key", "step", "status", "text", "reason", "cap", "gave_up", "tokens", "used_up", "same_as"}
_OF_A_REPLY |= {"usd", "ms", "cut_off", "odds"}

Entry = dict[str, Any]


class RepliesLost(Stopped):
    """A stop after which not every reply that was paid for is on disk."""


def reply_entry(key: str, step: str, reply: Reply, max_tokens: int) -> Entry:
    entry: Entry = {"key": key, "step": step, "status": reply.status, "text": reply.text}
    if reply.odds:
        entry["odds"] = reply.odds
    if reply.ask_again:
        del entry["key"]  # It was paid for, but is not the answer.
    return entry if reply.status == "ok" else {**entry, "reason": reply.reason, "cap": max_tokens}


def as_known(entry: Entry) -> Entry:
    """A reply for another journal. Without `model` it is no bill, but still says what the reply once cost."""
    return {field: value for field, value in entry.items() if field in _OF_A_REPLY} | {"known": True}


def _encode(entry: Entry) -> bytes:
    rest = orjson.dumps(entry)[1:]
    return b'{"crc":"%08x",%b\n' % (zlib.crc32(rest), rest)


def _is_intact(line: bytes) -> bool:
    return line[:_CHECKSUM_WIDTH] == b'{"crc":"%08x",' % zlib.crc32(line[_CHECKSUM_WIDTH:].rstrip())


def journal_lock(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"))


class JournalReader:
    """The journal as it stood when opened. It needs no lock, and builds its index afresh each time."""

    def __init__(self, path: Path, *listeners: Callable[[Entry], None]) -> None:
        self.path = path
        self._offsets = DiskMap()
        self._file: IO[bytes] | None = path.open("rb") if path.exists() else None
        self._end = 0
        for offset, entry in self._scan():
            for listener in listeners:
                listener(entry)
            if "key" in entry:
                self._offsets.put(number_of(entry["key"]), offset)
        # Where this run's entries begin.
        self.run_start = self._end

    def _scan(self) -> Iterator[tuple[int, Entry]]:
        damaged = []
        for number, line in enumerate(self._file or (), start=1):
            if _is_intact(line):
                entry = orjson.loads(line)
                if entry.get("version", VERSION) > VERSION:
                    raise InputError(f"{self.path} was written by a newer Labelwright. Upgrade to read it.")
                yield self._end, entry
            elif not line.endswith(b"\n"):
                break
            elif line.strip():
                damaged.append(number)
            self._end += len(line)
        if damaged:
            warn(
                f"{self.path}: skipped {len(damaged)} damaged line(s), the first at line {damaged[0]}. "
                "Any reply that they held is asked for again, once."
            )

    def get(self, key: str) -> Entry | None:
        offset = self._offsets.get(number_of(key))
        if offset is None or self._file is None:
            return None
        self._file.seek(offset)
        try:
            entry: Entry = orjson.loads(self._file.readline())
            return entry if entry["key"] == key else None
        except (ValueError, LookupError, TypeError):
            raise _overwritten(self.path) from None

    def place_of(self, key: str) -> int | None:
        """The byte at which its line starts."""
        return self._offsets.get(number_of(key))

    def is_from_this_run(self, key: str) -> bool:
        return (self.place_of(key) or -1) >= self.run_start

    def release(self) -> None:
        if self._file:
            self._file.close()


class Journal(JournalReader):
    """The one owner of a journal file. Create it inside the event loop. Its listeners hear of new entries too."""

    def __init__(self, path: Path, *listeners: Callable[[Entry], None], is_one_of_many: bool = False) -> None:
        check_writable(path)
        # Many journals in one process make many small batches, which cost less to write than to hand to a thread.
        self._writes_on_loop = is_one_of_many
        self._listeners = listeners
        self._lock = journal_lock(path)
        try:
            # `labeler status` takes the lock for an instant to see whether a run is going.
            self._lock.acquire(timeout=0.5)
        except Timeout:
            raise InputError(
                f"{path} is in use by another run. Wait for it or stop it, or give this run its own "
                f"{setting('checkpoints')}."
            ) from None
        path.touch(mode=0o600)
        super().__init__(path, *listeners)
        self._lines = self._mend_tail()
        self._keys: list[str | None] = [None] * len(self._lines)
        self._written = asyncio.Event()
        self._waiting = asyncio.Event()
        self._must_sync = self._closing = False
        self._is_writing = True
        self._failure: Stopped | None = None
        self._writer = asyncio.create_task(self._write_batches())
        # An engine that fails to start never closes us, and in a notebook the process lives on.
        self._writer.add_done_callback(lambda _: self._lock.release())

    def _mend_tail(self) -> list[bytes]:
        """Cut off a torn last line, and return what must come before the next entry."""
        with self.path.open("rb+") as file:
            file.truncate(self._end)
            file.seek(max(0, self._end - 1))
            last = file.read()
        assert self._file
        self._file.close()
        self._file = self.path.open("rb")  # The old buffer may hold the torn line.
        if not last:
            return [_encode(_HEADER)]
        return [] if last == b"\n" else [b"\n"]

    def begin_run(self, continuing: int | None) -> None:
        """What is written so far counts as an earlier run's, unless this one continues a run that began before."""
        self.run_start = self._end if continuing is None else continuing

    async def append(self, *entries: Entry, sync: bool = False) -> None:
        """Return once the entries would survive a kill or, with `sync`, a power cut."""
        for entry in entries:
            for listener in self._listeners:
                listener(entry)
        if self._is_writing:
            for entry in entries:
                self._lines.append(_encode(entry))
                self._keys.append(entry.get("key"))
            self._must_sync |= sync
            self._waiting.set()
            await self._written.wait()
        if self._failure:
            raise self._failure

    async def note(self, entry: Entry) -> None:
        """In a new journal it goes on the header's line."""
        if self._lines == [_encode(_HEADER)]:
            self._lines, self._keys, entry = [], [], _HEADER | entry
        await self.append(entry)

    async def _write_batches(self) -> None:
        loop, written = asyncio.get_running_loop(), self._written
        try:
            async with aiofiles.open(self.path, "ab", buffering=0) as file:
                descriptor = file.fileno()
                sync_at: float | None = None
                while self._lines or sync_at or not self._closing:
                    await self._wait_for_work(sync_at)
                    lines, keys, written, must_sync = self._lines, self._keys, self._written, self._must_sync
                    self._lines, self._keys, self._written, self._must_sync = [], [], asyncio.Event(), False
                    unwritten = b"".join(lines)
                    while unwritten:
                        size = os.write(descriptor, unwritten) if self._writes_on_loop else await file.write(unwritten)
                        unwritten = unwritten[size:]
                    sync_at = sync_at or loop.time() + _SYNC_SECONDS
                    if must_sync or self._closing or loop.time() >= sync_at:
                        await asyncio.to_thread(os.fsync, descriptor)
                        sync_at = None
                    self._index(keys, lines)
                    self._check_in_place(descriptor)  # The calls in flight are still written.
                    written.set()
                    await asyncio.sleep(_BATCH_SECONDS)
        except OSError as error:
            unsaved = "The same command then resumes, and asks again for the last replies, which could not be saved."
            self._failure, self._is_writing = RepliesLost(f"{cannot_write(self.path, error)} {unsaved}"), False
            written.set()
            self._written.set()

    def _check_in_place(self, descriptor: int) -> None:
        ours = os.fstat(descriptor)
        if ours.st_size != self._end:
            self._failure = _overwritten(self.path)
            return
        with suppress(OSError):
            if os.path.samestat(self.path.stat(), ours):
                return
        self._failure = _taken_away(self.path)

    def _put_back(self) -> None:
        """A file that has lost its name can be read only until it is closed."""
        assert self._file
        if self._writes_on_loop or os.fstat(self._file.fileno()).st_nlink:  # A service's job goes with its folder.
            return
        name = self.path.name.removesuffix(SUFFIX)
        places = (self.path.with_name(f"{name}.earlier-{n}{SUFFIX}") if n else self.path for n in count())
        place = next(place for place in places if not place.exists())
        self._file.seek(0)
        with atomic_write(place, is_private=True) as copy:
            shutil.copyfileobj(self._file, copy)
        notice(f"The replies that were in the journal are saved in {place}.")

    def _index(self, keys: list[str | None], lines: list[bytes]) -> None:
        for key, line in zip(keys, lines, strict=True):
            try:
                if key:
                    self._offsets.put(number_of(key), self._end)
            except Stopped as error:  # The run stops, but its calls in flight are still written.
                self._failure = error
            self._end += len(line)

    async def _wait_for_work(self, sync_at: float | None) -> None:
        if not self._closing:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(sync_at):
                    await self._waiting.wait()
        self._waiting.clear()

    async def close(self) -> None:
        self._closing = True
        self._waiting.set()
        await self._writer
        try:
            self._put_back()
        finally:
            self.release()
            self._lock.release()


def _taken_away(path: Path) -> Stopped:
    return Stopped(f"{path} was removed or replaced during the run, so no more calls are made.")


def _overwritten(path: Path) -> RepliesLost:
    return RepliesLost(
        f"{_taken_away(path)} It was written over, so the replies that it held are lost unless you have a copy. "
        "The same command resumes from what it holds now, and pays again for the rest."
    )


def copy_replies(sources: Iterable[Path], target: Path) -> None:
    """Starts a journal that has what these others paid for, and none of their bills."""
    with atomic_write(target, is_private=True) as file:

        def copy(entry: Entry) -> None:
            if "key" in entry:
                file.write(_encode(as_known(entry)))

        file.write(_encode(_HEADER))
        for source in sources:
            JournalReader(source, copy).release()
