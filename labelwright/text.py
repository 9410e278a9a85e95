"""Opening a user's text file, in whichever encoding it was saved."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO

from bytesense import from_path

from labelwright.console import announce
from labelwright.errors import InputError

MAX_ROW_CHARACTERS = 16 * 2**20

# Each further legacy encoding makes the guess worse on short Korean and Western files. The rest need --encoding.
_UNICODE = ["utf_8", "utf_8_sig", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_LEGACY = {"cp949": "Korean", "cp1252": "Western"}
_ADVICE = "save it as UTF-8, or name an input's encoding with `--encoding`"


def row_too_long(where: str) -> InputError:
    return InputError(f"{where} is over {MAX_ROW_CHARACTERS:,} characters. Split that row.")


def check_readable(path: Path, encoding: str | None) -> None:
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"'{encoding}' is not an encoding. Give a name such as utf-8, cp949 or cp1252.") from None


def is_unicode(path: Path) -> bool:
    check_readable(path, None)
    return _guess(path) in _UNICODE


@contextmanager
def open_text(path: Path, encoding: str | None = None, newline: str | None = None) -> Iterator[IO[str]]:
    """The file, past any byte-order mark."""
    check_readable(path, encoding)
    status = path.stat()
    encoding = encoding or _encoding_of(path, (status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns))
    try:
        with path.open(encoding=encoding, newline=newline) as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError as error:
        problem = str(error)
        if isinstance(error, UnicodeDecodeError):
            problem = f"near {error.object[max(0, error.start - 30) : error.end + 10].decode('ascii', 'replace')!r}"
        raise InputError(f"{path} is not {encoding} text ({problem}). Check the encoding's name.") from None


@lru_cache
def _encoding_of(path: Path, version: object) -> str:
    """`version` changes with the file, so that a run's passes over it share one answer."""
    encoding = _guess(path)
    if encoding is None:
        raise InputError(f"{path} is not UTF-8, UTF-16, CP949 or Windows-1252 text. If it is text, {_ADVICE}.")
    if encoding in _LEGACY:
        announce(
            f"warning: {path} is not UTF-8, and was read as {encoding} ({_LEGACY[encoding]}), with characters such as "
            f"{_commonest(path, encoding)}. If those look wrong, {_ADVICE}."
        )
    return encoding


def _guess(path: Path) -> str | None:
    # The hint is taken only if every byte fits it, so UTF-8 is never guessed to be something else.
    return from_path(path, cp_isolation=[*_UNICODE, *_LEGACY], encoding_hint="utf_8", use_hints=False).encoding


def _commonest(path: Path, encoding: str) -> str:
    """Enough to tell a wrong guess, without quoting a row that may be personal."""
    with path.open(encoding=encoding) as file:
        block = next((block for block in iter(lambda: file.read(2**16), "") if not block.isascii()), "")
    counts = Counter(character for character in block if not character.isascii())
    return " ".join(sorted(character for character, _ in counts.most_common(8)))
