"""The rows that may be labelled: each distinct text once, in a random order that its text alone decides."""

import hashlib
import heapq
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Collection, Container, Iterable, Sequence
from itertools import islice

from labeler.runs.plan import Numbered, Plan
from labeler.tasks.task import Row, Task
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError
from labelwright.labels.spool import Spool

# A text's key is below this. It is also the text's place in the random order, whatever rows stand beside it.
KEYS = 2**64

# The start of the order is kept for certifying: this many texts, or within these shares of them.
_RESERVED, _LEAST_RESERVED, _MOST_RESERVED = 1300, 0.05, 0.25
_OPENING_CHARACTERS = 400


def text_of(row: Row, fields: Sequence[str]) -> str:
    """What a student reads of a row. It is empty if there is nothing that one could read."""
    cells = [row.get(name) for name in fields]
    if any(isinstance(cell, dict | list) for cell in cells):
        return ""
    text = "\n".join(str(cell) for cell in cells if cell not in (None, ""))
    return "" if text.isspace() else text


def key_of(text: str, seed: int) -> int:
    """Texts that differ only in case or spacing are one text."""
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    return _hashed(f"{seed} {plain}")


def _hashed(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def can_be_asked(task: Task, row: Row) -> bool:
    try:
        task.check(row)
    except RowError:
        return False
    return True


class Pool:
    """Memory holds a number for each distinct text. The rows that may be needed wait on disk, once they are loaded.

    `reserved` are for certifying and `candidates` for learning, each in the random order. `spellings` has a hash of
    each loaded row's exact text, since a copy in other capitals is another request.
    """

    def __init__(self, plan: Plan, seed: int, name: str) -> None:
        self._plan, self._rows, self._fields = plan, Spool[Numbered](), list(plan.task.fields)
        self._by_row = array("Q")
        self.spellings: dict[int, int] = {}
        self.reserved: list[int] = []
        self.candidates: list[int] = []
        for number, row in plan.rows():
            if nested := [field for field in self._fields if isinstance(row.get(field), dict | list)]:
                raise InputError(
                    f"{name}, row {number}: '{nested[0]}' holds a list or an object, and a student reads text. "
                    "Put the text in a field of its own, and use that in the prompt."
                )
            text = text_of(row, self._fields)
            self._by_row.append(key_of(text, seed) if text else 0)
        self._keys = set(filter(None, self._by_row))

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: int) -> bool:
        return key in self._keys

    def boundary(self) -> int:
        """The key below which a new job reserves texts."""
        count = int(min(_MOST_RESERVED * len(self), max(_RESERVED, _LEAST_RESERVED * len(self))))
        return heapq.nsmallest(count + 1, self._keys)[-1]

    def load(self, boundary: int, most: int, asked: Collection[int], paid_for: Container[int]) -> None:
        """The first `most` on each side of the boundary, and those that were `asked` before.

        Of a text's copies it takes one whose spelling is `paid_for`, and the file's order decides nothing.
        """
        order = sorted(self._keys)
        split = bisect_left(order, boundary)
        keys = {
            *islice(order, min(split, most)),
            *islice(order, split, split + most),
            *filter(self.__contains__, asked),
        }
        best: dict[int, tuple[bool, int, int]] = {}
        for (number, row), key in zip(self._plan.rows(), self._by_row, strict=True):
            if key not in keys:
                continue
            spelling = _hashed("\0".join(str(row.get(name)) for name in self._fields))
            rank = spelling not in paid_for, spelling, _hashed(str(row))
            if (key not in best or rank < best[key]) and can_be_asked(self._plan.task, row):
                if key in best:
                    self._rows.take(str(key))
                self._rows.add((number, row), str(key))
                best[key], self.spellings[key] = rank, spelling
        loaded = sorted(best)
        split = bisect_left(loaded, boundary)
        self.reserved, self.candidates = loaded[:split], loaded[split:]

    def loaded(self, keys: Iterable[int]) -> list[int]:
        return [key for key in keys if key in self.spellings]

    def row(self, key: int) -> Numbered:
        return next(self._rows.under(str(key)))

    def text(self, key: int) -> str:
        return text_of(self.row(key)[1], self._fields)

    def openings(self, keys: Iterable[int]) -> dict[int, str]:
        """Enough of each text to choose it by, and so little that memory holds all the candidates."""
        return {key: self.text(key)[:_OPENING_CHARACTERS] for key in keys}
