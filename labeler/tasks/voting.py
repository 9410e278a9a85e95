"""`votes` for a built-in task: each vote takes the row through all of the task's calls."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from labeler.engine.questions import Ask, Check, Outcome, Request
from labeler.tasks.own.votes import VOTING_TEMPERATURE, Ballot, as_vote
from labeler.tasks.task import Labelled, Task
from labelwright.schemas.common import Row, Rows


class VotingTask(Task):
    """The line is that of the earliest vote with the commonest answer. The task's bounds hold for each vote."""

    def __init__(self, task: Task, votes: int) -> None:
        self._task, self._votes, self._ballot = task, votes, Ballot.exact(task.vote_on)
        bounds = {key: most * votes for key in ("max_calls", "max_row_tokens") if (most := getattr(task.options, key))}
        self.options = task.options.model_copy(update=bounds)
        self.fields, self.shown, self.needs = task.fields, task.shown, task.needs
        self.unmasked_kinds, self.reads_cells = task.unmasked_kinds, task.reads_cells

    def read(self, source: Path, encoding: str | None) -> Rows:
        return self._task.read(source, encoding)

    def explain(self) -> None:
        self._task.explain()

    def output_schema(self) -> dict[str, Any] | None:
        return self._task.output_schema()

    def check(self, row: Row) -> None:
        self._task.check(row)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        async def ask_as(number: int, request: Request, check: Check) -> Outcome:
            return await ask(as_vote(request, number, request.temperature or VOTING_TEMPERATURE), check)

        votes = [await self._task.label(row, partial(ask_as, 0))]
        for number in range(1, self._votes):
            is_hopeless = votes[0].outcome.status == "too_long"
            votes.append(votes[0] if is_hopeless else await self._task.label(row, partial(ask_as, number)))
        majority = self._ballot.count([vote.outcome for vote in votes])
        winner = next(vote for vote in votes if vote.outcome is majority.outcome)
        return replace(winner, extra=(winner.extra or {}) | majority.keys())
