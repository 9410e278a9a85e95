"""Matching a file's column names and keys to the names that a caller reads."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, KeysView
from contextlib import contextmanager
from contextvars import ContextVar

from labelwright.errors import InputError
from labelwright.schemas.common import Rows

# Only between words: `_id` and `id` are often two columns.
_WORD_GAP = re.compile(r"(?<=[^\W_])[\s_-]++(?=[^\W_])")
_SPELLINGS = ContextVar[dict[str, str] | None]("spellings", default=None)


def folded(name: str) -> str:
    """The same for `Review Text`, `review-text`, `reviewText` and `review_text`."""
    # macOS saves Hangul and accents decomposed.
    return _WORD_GAP.sub("", unicodedata.normalize("NFC", name).strip().casefold())


def count_matches(names: Iterable[object], fields: Collection[str]) -> int:
    return len({folded(name) for name in names if isinstance(name, str)} & set(map(folded, fields)))


def respellings(names: Collection[str], fields: Collection[str], where: str) -> dict[str, str]:
    """The caller's spelling of each name that differs from it only in what `folded` ignores."""
    changes: dict[str, str] = {}
    others = {name: folded(name) for name in names if name not in fields}
    for field in (*fields, "id"):
        if field in names:
            continue
        wanted = folded(field)
        found = [name for name, spelling in others.items() if spelling == wanted]
        if len(found) > 1:
            raise InputError(f"{where}: both '{found[0]}' and '{found[1]}' could be '{field}'. Rename one.")
        if found:
            changes.setdefault(found[0], field)
    if (noted := _SPELLINGS.get()) is not None:
        noted.update({field: name for name, field in changes.items()})
    return changes


@contextmanager
def own_spellings() -> Iterator[dict[str, str]]:
    """Gathers how the files that are read inside this spell the names that they were read under."""
    noted: dict[str, str] = {}
    token = _SPELLINGS.set(noted)
    try:
        yield noted
    finally:
        _SPELLINGS.reset(token)


def respelled(rows: Rows, fields: Collection[str]) -> Rows:
    """For rows that each have keys of their own."""
    keys: KeysView[str] | None = None
    changes: dict[str, str] = {}
    for where, row in rows:
        if row.keys() != keys:
            keys, changes = dict.fromkeys(row).keys(), respellings(row, fields, where)
        yield where, {changes.get(key, key): value for key, value in row.items()} if changes else row
