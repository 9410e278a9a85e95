"""When two rows count as one: equal text, nearly equal text, or text that an excluded file has."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from math import inf, prod
from typing import Any

from labeler.engine.journal.disk_map import DiskMap
from labeler.tasks.replies.schema_parts import alternatives, resolved, types_of
from labelwright.errors import InputError
from labelwright.schemas.common import Schema

DUPLICATE, NEAR_DUPLICATE = "duplicate", "near-duplicate"

Path = tuple[str, ...]

_MOST_LEVELS = 6
# Lengths are in bytes of UTF-8, so that they hold about as much of a Korean sentence as of an English one.
_SHINGLE_BYTES = 5
_PASSAGE_BYTES, _PASSAGE_STEP = 50, 10
_PERMUTATIONS = 128
# By these, a pair at the threshold shares a band in nine cases of ten or more.
_BANDS, _BANDS_IF_STRICT, _STRICT = 32, 16, 0.8


class _Kept(dict[int, int | None]):
    """For `str.translate`: drops spacing, punctuation and invisible characters."""

    def __missing__(self, code: int) -> int | None:
        self[code] = None if unicodedata.category(chr(code)) in _DROPPED else code
        return self[code]


_DROPPED = {"Pc", "Pd", "Pe", "Pf", "Pi", "Po", "Ps", "Zl", "Zp", "Zs", "Cc", "Cf", "Cs"}
_KEPT = _Kept(dict.fromkeys(map(ord, "~`\ufe0f")))


def essence(text: str) -> bytes:
    return unicodedata.normalize("NFKC", text).casefold().translate(_KEPT).encode()


def digest(text: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)


def scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        value = [value[name] for name in sorted(value)]
    if isinstance(value, list):
        for item in value:
            yield from scalars(item)
    elif value is not None:
        yield value


class Fields:
    """The parts of a row that are compared: those named, or else its free text, or else all of it."""

    def __init__(self, part: Schema, root: Schema, named: Sequence[str] | None, where: str) -> None:
        self._root = root
        leaves = dict(self._leaves(part, ()))
        self.paths: list[Path] = []
        for name in named or ():
            if not (found := [path for path in leaves if f"{'.'.join(path)}.".startswith(f"{name}.")]):
                known = ", ".join(filter(None, map(".".join, leaves))) or "none"
                raise InputError(f"{where}: `distinct_on` names '{name}', but a row's fields are: {known}.")
            self.paths += found
        self.paths = self.paths or [path for path, leaf in leaves.items() if _is_text(leaf)] or list(leaves)
        self.has_several = len(leaves) > 1
        # How many rows can differ at all.
        self.most = prod(_most_values(part, root, path) for path in self.paths)

    def _leaves(self, part: Any, path: Path, level: int = 0) -> Iterator[tuple[Path, Schema]]:
        """A list stands for its items, so the turns of a chat are `turns.text`."""
        part = resolved(part, self._root)
        if level < _MOST_LEVELS and isinstance(part.get("items"), dict):
            yield from self._leaves(part["items"], path, level + 1)
        elif level < _MOST_LEVELS and part.get("properties"):
            for name, child in part["properties"].items():
                yield from self._leaves(child, (*path, name), level + 1)
        else:
            yield path, part

    def of(self, row: Any) -> list[Any]:
        return [value for path in self.paths for value in _at(row, path)]

    def essences(self, row: Any) -> list[bytes]:
        """A number keeps its sign and its point."""
        return [essence(value) if type(value) is str else repr(value).encode() for value in self.of(row)]


def _is_text(part: Schema) -> bool:
    types = types_of(part)
    return not part.keys() & {"enum", "const"} and (not types or bool(types & {"string", "object", "array"}))


def _most_values(part: Any, root: Schema, path: Path) -> float:
    is_nullable, part = (
        "null" in map(str, (each.get("type") for each in alternatives(part, root))),
        resolved(part, root),
    )
    if "items" in part:  # A set of tags is the only list that counts as bounded.
        items = _most_values(part["items"], root, ()) if part.get("uniqueItems") and not path else inf
        return float(2 ** min(items, 64))
    if path:
        return _most_values(part.get("properties", {}).get(path[0]), root, path[1:])
    if "enum" in part or "const" in part:
        return len(part.get("enum", [None])) + is_nullable
    if types_of(part) == {"integer"}:
        return float(part.get("maximum", inf) - part.get("minimum", -inf) + 1 + is_nullable)
    return 2 + is_nullable if types_of(part) == {"boolean"} else inf


def _at(value: Any, path: Path) -> Iterator[Any]:
    if not path:
        yield from scalars(value)
    elif isinstance(value, list):
        for item in value:
            yield from _at(item, path)
    elif isinstance(value, dict):
        yield from _at(value.get(path[0]), path[1:])


class NearIndex:
    """Texts by the MinHash of their shingles. A key is a text's digest."""

    def __init__(self, threshold: float) -> None:
        from rensa import RMinHash, RMinHashDeduplicator

        self._empty_sketch = RMinHash
        bands = _BANDS_IF_STRICT if threshold >= _STRICT else _BANDS
        self._index = RMinHashDeduplicator(threshold, _PERMUTATIONS, True, bands, 0)

    def sketch(self, text: bytes) -> Any:
        sketch = self._empty_sketch(_PERMUTATIONS, 0)
        sketch.update([text[at : at + _SHINGLE_BYTES] for at in range(max(1, len(text) - _SHINGLE_BYTES + 1))])
        return sketch

    def add(self, key: int, sketch: Any) -> bool:
        """False, and nothing is added, if it is near one that is there."""
        return bool(self._index.add(str(key), sketch))

    def remove(self, key: int) -> None:
        self._index.remove(str(key))

    def has_near(self, text: bytes) -> bool:
        return bool(self._index.get_duplicates(self.sketch(text)))


class Taken:
    """The rows that are kept, as hashes."""

    def __init__(self, threshold: float | None) -> None:
        self._digests: set[int] = set()
        self._near = NearIndex(threshold) if threshold else None

    def sketch(self, text: bytes) -> Any:
        return self._near.sketch(text) if self._near else None

    def add(self, key: int, sketch: Any) -> str | None:
        """Or else says why not."""
        if key in self._digests:
            return DUPLICATE
        if self._near and not self._near.add(key, sketch):
            return NEAR_DUPLICATE
        self._digests.add(key)
        return None

    def remove(self, key: int) -> None:
        self._digests.remove(key)
        if self._near:
            self._near.remove(key)


class Excluded:
    """The texts of a file, such as a test set, that no row may overlap."""

    def __init__(self, texts: Iterable[str], threshold: float | None) -> None:
        self._whole = DiskMap()
        self._passages: set[int] = set()
        self._near = NearIndex(threshold) if threshold else None
        self.count = 0
        for text in filter(None, map(essence, texts)):
            if self._whole.add(key := digest(text)):
                self.count += 1
                self._passages.update(_passages(text, _PASSAGE_STEP))
                if self._near:
                    self._near.add(key, self._near.sketch(text))

    def overlaps(self, texts: list[bytes]) -> bool:
        """Only a row's longest text is looked for whole: its short answer may well be that of another question."""
        longest = max(texts, key=len)
        if self._whole.get(digest(longest)) or (self._near and self._near.has_near(longest)):
            return True
        return not all(self._passages.isdisjoint(_passages(text, 1)) for text in texts)


def _passages(text: bytes, step: int) -> list[int]:
    return [hash(text[at : at + _PASSAGE_BYTES]) for at in range(0, len(text) - _PASSAGE_BYTES + 1, step)]
