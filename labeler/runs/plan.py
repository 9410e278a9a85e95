"""What a run has to do: a task, and rows that were read and found sound."""

import asyncio
import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, Self

from labeler.engine.questions import Ask, Check, Outcome, Request, RowLimit, Work
from labeler.tasks.replies.stand_ins import Unanswered
from labeler.tasks.sources import SHIFTS, Source, SpareIds, has_id, point_into_original, without_shifts
from labeler.tasks.task import Labelled, Row, Task
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError
from labelwright.schemas.label_line import BY_LLM, BY_STUDENT, new_line
from labelwright.schemas.status import Status

STEP = "run"

# A row with its number, from 1.
Numbered = tuple[int, Row]
# An estimate and an export make no call. Only the estimate goes on past a missing reply.
Purpose = Literal["run", "estimate", "export"]


@dataclass
class Plan:
    """`rows` starts afresh each time. One round of a job keeps the numbers that its rows have in the whole."""

    task: Task
    rows: Callable[[], Iterable[Numbered]]
    total: int
    step: str = STEP
    is_limited: bool = False
    # Limited to rows that were drawn at random.
    is_sample: bool = False
    # Enough to make the same requests again, for the status file.
    recipe: dict[str, Any] = field(default_factory=dict)
    # Gives the status of a row that the sink has from an earlier run, and that is not to be labelled again.
    finished: Callable[[int], Status | None] | None = None
    spare_ids: SpareIds = field(default_factory=SpareIds)
    # What the progress line calls it, if not by its step.
    title: str = ""
    # Gives a row's limit, in place of the task's, to a caller that counts each row's calls.
    limit_of: Callable[[int], RowLimit] | None = None
    # With a student in front of the LLM, gives its answer to a row, or None for a row that is the LLM's.
    student: Callable[[int], Labelled | None] | None = None

    @classmethod
    def of_rows(cls, task: Task, rows: Sequence[Numbered], **fields: Any) -> Self:
        return cls(task, lambda: rows, len(rows), **fields)

    @classmethod
    def of_source(cls, task: Task, source: Source, limit: int | None = None, **fields: Any) -> Self:
        """Reads it once, unless that has been done, so that bad input shows before any money is spent."""
        available, may_have_ids = (source.count, True) if source.count else _count_sound_rows(task, source)
        total = min(available, limit or available)

        def rows() -> Iterator[Numbered]:
            return enumerate((row for _, row in islice(source.rows(), total)), start=1)

        spare_ids = SpareIds(source if may_have_ids else None)
        return cls(task, rows, total, is_limited=total < available, spare_ids=spare_ids, **fields)

    def sampled(self, count: int, seed: int) -> Self:
        """Of rows drawn at random. A larger sample holds a smaller one, and so reuses its replies."""
        if count >= self.total:
            return self
        chance = random.Random(seed)
        drawn = set(heapq.nsmallest(count, range(1, self.total + 1), key=lambda _: chance.random()))

        def rows() -> Iterator[Numbered]:
            return (row for row in self.rows() if row[0] in drawn)

        return replace(self, rows=rows, total=count, is_limited=True, is_sample=True)

    def work(self, purpose: Purpose) -> Work[Numbered]:
        """As the engine takes it: each row becomes a label line."""
        task, options, finished = self.task, self.task.options, self.finished
        limit_of, student = self.limit_of, self.student
        is_bounded = bool(options.max_calls or options.max_row_tokens)
        may_be_pending = purpose != "run" and not task.handles_pending
        masked_spans = task.span_fields() if options.mask else []

        async def process(numbered: Numbered, ask: Ask) -> tuple[Row | None, Outcome]:
            number, row = numbered
            if finished and (status := finished(number)):
                return None, Outcome(status)
            if shifts := masked_spans and row.get(SHIFTS):
                row = without_shifts(row)
            row_id = row["id"] if has_id(row) else await self.spare_ids.of(number)
            limit, answer = limit_of and limit_of(number), student and student(number)
            if answer:  # A label that is already paid for beats the student's.
                limit = RowLimit(None, None, makes_no_call=True)
            if limit or is_bounded:
                ask = _bounded(ask, limit or RowLimit(options.max_calls, options.max_row_tokens))
            if limit and limit.makes_no_call:
                unanswered: Unanswered | None = Unanswered(ask, guesses=False)
            else:
                unanswered = Unanswered(ask, guesses=purpose == "estimate") if may_be_pending else None
            try:
                labelled = await task.label(row, unanswered.ask if unanswered else ask)
            except RowError as error:
                labelled = Labelled(Outcome("error", reason=str(error)))
            if unanswered and unanswered.first is not None:
                labelled = Labelled(Outcome("pending"))
            if student:
                by, labelled = (
                    (BY_STUDENT, answer) if answer and labelled.outcome.status != "ok" else (BY_LLM, labelled)
                )
                labelled = Labelled(labelled.outcome, {"by": by} | (labelled.extra or {}))
            outcome = labelled.outcome
            if shifts:
                point_into_original(outcome.value, masked_spans, shifts)
            line = new_line(row_id, row, outcome.status, outcome.value, outcome.reason, outcome.raw, labelled.extra)
            return line, outcome

        return Work(self.step, self.rows, self.total, process)


def _bounded(ask: Ask, limit: RowLimit) -> Ask:
    """One question at a time, so that which of them meets the limit does not depend on the provider's timing."""
    turn = asyncio.Lock()

    async def ask_in_turn(request: Request, check: Check) -> Outcome:
        async with turn:
            await asyncio.sleep(0)  # A reply from the journal lets the others queue up, as a call does.
            return await ask(replace(request, limit=limit), check)

    return ask_in_turn


def _count_sound_rows(task: Task, source: Source) -> tuple[int, bool]:
    """Read the whole file once, so that a broken line or a misspelt field shows before any money is spent.

    Also says whether any row has an id.
    """
    count, problem, any_fits, any_id, unseen = 0, None, False, False, set(task.needs)
    for where, row in source.rows():
        count += 1
        any_id = any_id or has_id(row)
        if unseen:
            unseen.difference_update(row)
        if not any_fits:
            try:
                task.check(row)
                any_fits = True
            except RowError as error:
                problem = problem or f"{where}: {str(error).rstrip('.')}. Its fields are: {_listed(row)}."
    if not any_fits:
        raise InputError(
            f"{problem} No row fits, so check the task file." if problem else f"{source.name} has no rows."
        )
    if unseen:
        raise InputError(
            f"the task uses '{min(unseen)}', which no row of {source.name} has. The last has: {_listed(row)}."
        )
    return count, any_id


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"
