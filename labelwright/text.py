"""Opening a user's text file, in whichever encoding it was saved."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO

from labelwright.console import notice
from labelwright.errors import InputError

MAX_ROW_CHARACTERS = 16 * 2**20


@cache
def announce(message: str) -> None:
    """Say how a file was read or written, once, however many passes are made over it."""
    notice(message)


def require_file(path: Path) -> None:
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")


@contextmanager
def open_text(path: Path, encoding: str | None = None, newline: str | None = None) -> Iterator[IO[str]]:
    require_file(path)
    with path.open("rb") as binary:
        encoding = encoding or json.detect_encoding(binary.read(4))
    try:
        with path.open(encoding=encoding, newline=newline) as file:
            yield file
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 30) : error.end + 10].decode("ascii", "replace")
        raise InputError(f"{path} is not UTF-8 or UTF-16 text (near {near!r}). Save it as UTF-8.") from None
