"""Takes any task over its rows, under the options that all tasks share."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from labeler.engine.questions import Ask, Check, Outcome, Request, Work
from labeler.engine.row_limit import RowLimit
from labeler.engine.rows import Results
from labeler.tasks.plan import Plan, Report, share, too_many_failed
from labeler.tasks.sources import Source
from labeler.tasks.task import Labelled, Row, Task
from labeler.tasks.templates import RowError
from labelwright.errors import InputError
from labelwright.settings import Settings

STEP = "run"


def plan_task(
    task: Task, source: Source, write: Callable[[Results], str], settings: Settings, limit: int | None
) -> Plan:
    """`write` stores the results, and says where."""
    available = _count_sound_rows(task, source)
    total, options = min(available, limit or available), task.options
    is_bounded = bool(options.max_calls or options.max_row_tokens)

    async def process(numbered: tuple[int, Row], ask: Ask) -> tuple[dict[str, Any], Outcome]:
        number, row = numbered
        if is_bounded:
            ask = _bounded(ask, RowLimit(options.max_calls, options.max_row_tokens))
        try:
            labelled = await task.label(row, ask)
        except RowError as error:
            labelled = Labelled(Outcome("error", reason=str(error)))
        outcome = labelled.outcome
        record = {"id": row.get("id", number), "input": row, "status": outcome.status, "output": outcome.value}
        if outcome.status != "ok":
            record |= {"reason": outcome.reason, "raw_reply": outcome.raw}
        if labelled.extra:
            record |= labelled.extra
        return record, outcome

    def rows() -> Iterator[tuple[int, Row]]:
        yield from enumerate((row for _, row in islice(source.rows(), total)), start=1)

    def finish(results: Results) -> Report:
        text = f"Labelled {share(results.statuses['ok'], results.total)} rows: {write(results)}"
        return Report(text, too_many_failed(results, settings.run.max_failed_share))

    return Plan(Work(STEP, rows(), total, process), finish, is_limited=total < available)


def _bounded(ask: Ask, limit: RowLimit) -> Ask:
    """One question at a time, so that which of them meets the limit does not depend on the provider's timing."""
    turn = asyncio.Lock()

    async def ask_in_turn(request: Request, check: Check) -> Outcome:
        async with turn:
            await asyncio.sleep(0)  # A reply from the journal lets the others queue up, as a call does.
            return await ask(replace(request, limit=limit), check)

    return ask_in_turn


def _count_sound_rows(task: Task, source: Source) -> int:
    """Read the whole file once, so that a broken line or a misspelt field shows before any money is spent."""
    count, problem, any_fits = 0, None, False
    for where, row in source.rows():
        count += 1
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
    return count


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names) or "none"
