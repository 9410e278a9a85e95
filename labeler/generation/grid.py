"""What each row is to be made from: its seed row, its quotas' values, and values drawn by chance.

Row number n always has the same *cell*, which is a seed row and one value of each quota, whatever the number of rows.
"""

import hashlib
import heapq
from array import array
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, islice
from math import gcd, lcm, prod
from pathlib import Path

from labeler.generation.keys import Choices, GenerateKeys
from labeler.generation.shelf import Shelf
from labeler.tasks.sources import has_id
from labeler.tasks.templates.values import TableRow, table_row
from labelwright.files import json_line
from labelwright.schemas.common import Row

# A seed row's position, then that of each quota's value.
Cell = tuple[int, ...]

_BITS = 48


def _hash(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(json_line(parts), digest_size=_BITS // 8).digest())


def _turns(choices: Choices, most: int) -> list[int]:
    """One cycle, in Sainte-Laguë's order: wherever it is cut, each value has about its share."""

    def due(position: int, weight: int) -> Iterator[tuple[float, int]]:
        return (((turn + 0.5) / weight, position) for turn in range(weight))

    merged = heapq.merge(*(due(position, weight) for position, weight in enumerate(choices.weights)))
    return [position for _, position in islice(merged, most)]


class Seeds:
    """The seed rows, on disk. Each is known by what the prompt shows of it, so moving one changes no request."""

    def __init__(self, rows: Iterable[Row], shown: Collection[str] | None, folder: Path | None) -> None:
        self._shelf, self._places, self.keys = Shelf(folder), array("q"), array("q")
        self._text_columns: list[str] | None = None
        copies: Counter[int] = Counter()
        for row in rows:
            content = _hash(row if shown is None else [row.get(name) for name in sorted(shown) if name in row])
            copies[content] += 1
            self.keys.append(_hash(content, copies[content]))
            self._places.append(self._shelf.put(row))
            self._text_columns = row.text_columns if type(row) is TableRow else None

    def __len__(self) -> int:
        return len(self.keys)

    def row(self, position: int, more: Row) -> Row:
        row: Row = self._shelf.get(self._places[position]) | more
        return row if self._text_columns is None else table_row(row, [*self._text_columns, *more])


class Grid:
    def __init__(self, keys: GenerateKeys, seeds: Seeds | None, total: int, seed: int) -> None:
        self._quotas, self._seeds, self._seed = keys.quotas, seeds, seed
        self._draws = {name: (each.values, list(accumulate(each.weights))) for name, each in keys.draw.items()}
        self._seed_count = len(seeds) if seeds else 1
        # After this many rows, the cells come round again.
        self.period = self._seed_count
        self._cycles = []
        for choices in keys.quotas.values():
            length = sum(choices.weights)
            self._cycles.append((_turns(choices, total), length, lcm(self.period, length), gcd(self.period, length)))
            self.period *= length
        # Then each cell comes once in a period.
        self.is_even = all(max(choices.weights) == 1 for choices in keys.quotas.values())
        self.different_rows = self._seed_count * prod(len(each.values) for each in (keys.quotas | keys.draw).values())

    def cell_of(self, position: int) -> Cell:
        """Each quota goes round by itself, and skips a turn when it would only repeat its pairings with the others."""
        cell = [position % self._seed_count]
        for turns, length, together, offsets in self._cycles:
            cell.append(turns[(position + position // together % offsets) % length])
        return tuple(cell)

    def quota_of(self, cell: Cell) -> Row:
        return {name: each.values[at] for (name, each), at in zip(self._quotas.items(), cell[1:], strict=True)}

    def repeat_of(self, cell: Cell, attempt: int) -> int:
        """Sets this attempt's requests apart from all others, even where their prompts are equal."""
        seed_key = self._seeds.keys[cell[0]] if self._seeds else None
        return _hash(self._seed, seed_key, sorted(self.quota_of(cell).items()), attempt)

    def drawn(self, repeat: int) -> Row:
        return {
            name: values[bisect(bounds, _hash(repeat, name) * bounds[-1] >> _BITS)]
            for name, (values, bounds) in self._draws.items()
        }

    def fields(self, cell: Cell, drawn: Row) -> Row:
        """What the templates read."""
        values = self.quota_of(cell) | drawn
        return self._seeds.row(cell[0], values) if self._seeds else values

    def lineage(self, cell: Cell, fields: Row) -> Row:
        """By `source_id`, a split keeps the rows of one seed row together."""
        if not self._seeds or "source_id" in fields:
            return {}
        return {"source_id": fields["id"] if has_id(fields) else cell[0] + 1}

    def name_of(self, cell: Cell) -> str:
        parts = [f"{name} = {value}" for name, value in self.quota_of(cell).items()]
        if self._seeds:
            row = self._seeds.row(cell[0], {})
            parts.insert(0, f"seed row {cell[0] + 1}" + (f" (id {row['id']})" if has_id(row) else ""))
        return ", ".join(parts)
