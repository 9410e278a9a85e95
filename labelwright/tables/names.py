"""Matching a file's column names and keys to the names that a caller reads."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from labelwright.errors import InputError

Row = dict[str, Any]


def folded(name: str) -> str:
    # macOS saves Hangul and accents decomposed.
    return unicodedata.normalize("NFC", name).strip().casefold()


def count_matches(names: Iterable[object], fields: Collection[str]) -> int:
    return len({folded(name) for name in names if isinstance(name, str)} & set(map(folded, fields)))


def respellings(names: Collection[str], fields: Collection[str], where: str) -> dict[str, str]:
    """The caller's spelling of each name that differs from it only in letter case or surrounding space."""
    changes: dict[str, str] = {}
    for field in (*fields, "id"):
        if field in names:
            continue
        found = [name for name in names if folded(name) == folded(field) and name not in fields]
        if len(found) > 1:
            raise InputError(f"{where}: both '{found[0]}' and '{found[1]}' could be '{field}'. Rename one.")
        if found:
            changes.setdefault(found[0], field)
    return changes
