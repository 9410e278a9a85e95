"""Where a task's rows come from. With `mask`, no row leaves here unmasked, and no error quotes one."""

import asyncio
import re
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from labeler.tasks.replies.spans import SpanField
from labeler.tasks.task import Task
from labeler.tasks.templates.values import as_table
from labelwright.errors import InputError
from labelwright.schemas.common import Row, Rows
from labelwright.tables import has_cells

# In a masked row, which may be stored before it is labelled: where its quoted columns' pieces stood in the original.
SHIFTS = "\0shifts"

# A reader's quotation may start in the middle of an address or a number, where masking would not know it.
_QUOTATION = re.compile(r"""\b(near|found) b?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


@dataclass(frozen=True)
class Source:
    """`rows` starts afresh each time, and gives each row with where it stands."""

    name: str
    rows: Callable[[], Rows]
    # Known only of rows that were counted and found sound before.
    count: int | None = None
    is_table: bool = False

    def of_table(self) -> "Source":
        return replace(self, rows=lambda: as_table(self.rows()), is_table=True)


def file_source(task: Task, path: Path, encoding: str | None) -> Source:
    rows = partial(task.read, path, encoding)
    source = Source(str(path), partial(masked_for, task, rows) if task.options.mask else rows)
    return source.of_table() if task.reads_cells and has_cells(path, encoding) else source


def masked_for(task: Task, rows: Callable[[], Rows]) -> Rows:
    return masked(rows, task.unmasked_kinds, {field.column for field in task.span_fields()})


def masked(rows: Callable[[], Rows], keep: Collection[str] = (), quoted: Collection[str] = ()) -> Rows:
    """A row in which one of the `quoted` columns has changed also gets `SHIFTS`."""
    from labeler.masking import mask_row, mask_with_shifts

    try:
        for where, row in rows():
            row, shifts = mask_with_shifts(row, keep, quoted)
            row.pop(SHIFTS, None)
            yield where, row | {SHIFTS: shifts} if shifts else row
    except InputError as error:
        raise InputError(mask_row({"text": _QUOTATION.sub(r"\1 [masked]", str(error))})["text"]) from None


def without_shifts(row: Row) -> Row:
    rest = copy(row)
    del rest[SHIFTS]
    return rest


def point_into_original(output: Any, fields: list[SpanField], shifts: dict[str, list[list[int]]]) -> None:
    """Moves its offsets from the masked text to the user's own. A span that enters a placeholder covers its detail."""
    for field in fields:
        for span in (each for each in field.holders(output) if each.get("end")):
            start, end = span["start"], span["end"]
            for begins, ends, began, ended in shifts.get(field.column, ()):
                if begins <= start:
                    span["start"] = began if start < ends else ended + start - ends
                if begins < end:
                    span["end"] = ended + max(0, end - ends)


def without_id(row: Row) -> Row:
    rest = copy(row)
    rest.pop("id", None)
    return rest


_PREFIX = "row-"
# pandas writes a column of whole numbers with gaps as 1.0, 2.0.
_LIKE_OURS = re.compile(rf"\s*((?:{_PREFIX})*[0-9]+)(?:\.0)?\s*")
_READ_AT_ONCE = 1000


def has_id(row: Row) -> bool:
    return (own := row.get("id")) is not None and own != ""


class SpareIds:
    """A row's number, or `row-2` if another row has 2 as its own id. With no `source`, none has."""

    def __init__(self, source: Source | None = None) -> None:
        self._unread, self._taken = source, set[str]()
        self._reading = asyncio.Lock()

    async def of(self, number: int) -> int | str:
        if self._unread:
            async with self._reading:
                if source := self._unread:  # The service's other jobs must go on meanwhile.
                    is_long = (source.count or 0) > _READ_AT_ONCE
                    self._taken = await asyncio.to_thread(_own_ids, source) if is_long else _own_ids(source)
                    self._unread = None
        spare: int | str = number
        while self._taken and str(spare) in self._taken:
            spare = f"{_PREFIX}{spare}"
        return spare


def _own_ids(source: Source) -> set[str]:
    return {match[1] for _, row in source.rows() if has_id(row) and (match := _LIKE_OURS.fullmatch(str(row["id"])))}
