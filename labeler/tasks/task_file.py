"""A user's own task: one YAML file, run over the rows of a JSON Lines file."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from labeler.engine.questions import Ask, Check, Outcome, Request, Work
from labeler.engine.rows import Results
from labeler.tasks.plan import Plan, Report, share, too_many_failed
from labeler.tasks.reply_schema import load_schema
from labeler.tasks.reply_text import plain_answer
from labeler.tasks.templates import RowError, Template
from labelwright.errors import InputError
from labelwright.files import atomic_write, read_records, validated
from labelwright.section import Section
from labelwright.settings import Settings, Temperature

STEP = "run"

# Some servers ignore `response_format`, so the prompt states the shape too.
_SHAPE = "Answer with JSON that follows this JSON Schema, and nothing else:\n"


class TaskFile(Section):
    system: str | None = None
    user: str = Field(min_length=1)
    reply_schema: dict[str, Any] | str | None = Field(None, alias="schema")
    temperature: Temperature | None = 0
    max_tokens: PositiveInt = 512


class Task:
    def __init__(self, content: dict[str, Any], path: Path, settings: Settings) -> None:
        file = validated(json.loads(json.dumps(content, default=str)), TaskFile, str(path))
        self._system, self._user = (
            Template(file.system or "", f"{path}, `system`"),
            Template(file.user, f"{path}, `user`"),
        )
        if self._user.constant is not None and self._system.constant is not None:
            raise InputError(
                f"{path}: the prompt uses no field of the row. Write one in double braces: {{{{ text }}}}."
            )
        self._temperature, self._max_tokens = file.temperature, settings.llm.max_tokens or file.max_tokens
        self._schema: dict[str, Any] | None = None
        self._check: Check = plain_answer
        self._shape = ""
        if file.reply_schema is not None:
            self._schema, self._check = load_schema(file.reply_schema, path)
            self._shape = ("\n\n" if file.system else "") + _SHAPE + json.dumps(self._schema, ensure_ascii=False)

    def request(self, row: dict[str, Any]) -> Request:
        fields = {"row": row, **{name: value for name, value in row.items() if value is not None}}
        messages = [{"role": "user", "content": self._user.render(fields)}]
        if system := self._system.render(fields) + self._shape:
            messages.insert(0, {"role": "system", "content": system})
        return Request(messages, self._schema, self._temperature, self._max_tokens)

    async def label(self, numbered: tuple[int, dict[str, Any]], ask: Ask) -> tuple[dict[str, Any], Outcome]:
        number, row = numbered
        try:
            outcome = await ask(self.request(row), self._check)
        except RowError as error:
            outcome = Outcome("error", reason=str(error))
        record = {"id": row.get("id", number), "input": row, "status": outcome.status, "output": outcome.value}
        if outcome.status != "ok":
            record |= {"reason": outcome.reason, "raw_reply": outcome.raw}
        return record, outcome


def plan_task(task: Task, source: Path, output: Path, settings: Settings, limit: int | None) -> Plan:
    available = _count_sound_rows(task, source)
    total = min(available, limit or available)

    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        return enumerate((row for _, row in islice(read_records(source), total)), start=1)

    def finish(results: Results) -> Report:
        with atomic_write(output) as file:
            file.writelines(results.lines())
        text = f"Labelled {share(results.statuses['ok'], results.total)} rows: {output}"
        return Report(text, too_many_failed(results, settings.run.max_failed_share))

    return Plan(Work(STEP, rows(), total, task.label), finish, is_limited=total < available)


def _count_sound_rows(task: Task, source: Path) -> int:
    """Read the whole file once, so that a broken line or a misspelt field shows before any money is spent."""
    count, problem, any_fits = 0, None, False
    for where, row in read_records(source):
        count += 1
        if not any_fits:
            try:
                task.request(row)
                any_fits = True
            except RowError as error:
                problem = problem or f"{where}: {error}. Its fields are: {', '.join(row)}."
    if not any_fits:
        raise InputError(f"{problem} No row fits, so check the task file." if problem else f"{source} has no rows.")
    return count
