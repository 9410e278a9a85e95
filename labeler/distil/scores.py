"""The student's answers to a job's last input, kept so that a resume does not score its rows again."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from labeler.runs.students import Answer, LoadedStudent


class Scores:
    """A line for each window of texts, read in step with the input. From the first that differs, they are made anew."""

    def __init__(self, student: LoadedStudent, path: Path | None, *, may_write: bool) -> None:
        self._student, self._path, self._may_write, self._offset = student, path, may_write, 0

    async def of(self, texts: Sequence[str]) -> list[Answer]:
        if not texts:
            return []
        digest = hashlib.sha256(json.dumps([self._student.digest, texts]).encode()).hexdigest()[:32]
        if kept := self._next(digest):
            return kept
        answers = await self._student.run(lambda _: self._student.answers(texts))
        if self._path and self._may_write:
            with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.truncate(self._offset)
                self._offset += file.write(f"{json.dumps({digest: answers})}\n".encode())
        return answers

    def _next(self, digest: str) -> list[Answer]:
        if self._path:
            with suppress(FileNotFoundError, ValueError, KeyError, TypeError), self._path.open("rb") as file:
                file.seek(self._offset)
                if (line := file.readline()).endswith(b"\n"):
                    answers = [(sureness, output) for sureness, output in json.loads(line)[digest]]
                    self._offset += len(line)
                    return answers
        return []
