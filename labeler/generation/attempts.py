"""One attempt: the user's task asked once, and each row of its reply checked on its own."""

import asyncio
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from labeler.engine.questions import FAILED_EARLIER, Ask, Check, Message, Outcome, Request
from labeler.generation.distinct import Excluded, Fields, scalars
from labeler.generation.judge import REJECTED, Judge
from labeler.generation.keys import WithGenerate
from labeler.tasks.own.task import OwnTask
from labeler.tasks.own.task_file import excluded_files
from labeler.tasks.replies.schema import as_json
from labeler.tasks.replies.schema_parts import resolved, types_of
from labeler.tasks.replies.spans import SpanField
from labeler.tasks.replies.stand_ins import Unanswered, made_up
from labeler.tasks.sources import masked
from labeler.tasks.task import Definition, Labelled, Task
from labelwright.errors import InputError
from labelwright.files import validated
from labelwright.files.text import open_text
from labelwright.labels.lines import canonical
from labelwright.schemas.common import Row, Schema
from labelwright.schemas.label_line import is_line
from labelwright.settings import Settings
from labelwright.tables import read_output
from labelwright.terminal import notice

_TEMPERATURE = 1.0
# Until replies show how long a list is. Too high a guess costs a round, and too low a one costs calls.
_LONG_LIST = 20


@dataclass(slots=True)
class Draft:
    """A row of a reply, or what stands for it if there is none. `dropped` says why it cannot be kept."""

    dropped: str | None = None
    value: Any = None
    text: bytes = b""
    verdict: Any = None
    detail: str | None = None

    @property
    def is_old_error(self) -> bool:
        return bool(self.detail and self.detail.endswith(FAILED_EARLIER))


class Attempts(Task):
    """As a task, its rows hold an attempt's `fields` and `repeat`, and its outputs are lists of drafts."""

    handles_pending = True
    # In a dry run, the judge is asked about made-up rows, so that its calls are counted.
    guesses = False

    def __init__(self, definition: Definition, settings: Settings, *, has_input: bool, keeps_instances: bool = False):
        where, content = str(definition.path), dict(definition.content)
        if kind := content.get("kind"):
            raise InputError(f"{kind} labels rows, and generates none. Leave out --rows, or write a task of your own.")
        if content.get("pairwise"):
            raise InputError(f"{where}: a pairwise task judges rows, and generates none. Leave out --rows.")
        section = content.pop("generate", None) or {}
        keys = self.keys = validated({"generate": section}, WithGenerate, where).generate
        own = replace(definition, content={"temperature": _TEMPERATURE} | content).with_cap(settings.llm.max_tokens)
        writer = self.writer = OwnTask(own, settings, keeps_instances=keeps_instances, has_input=has_input)
        self.judge = Judge(section["judge"], definition, settings) if keys.judge else None
        self.options, self.where = writer.options, where
        tasks = [writer, *([self.judge.task] if self.judge else [])]
        lists = [*keys.quotas, *keys.draw]
        self.fields = [name for task in tasks for name in task.fields if name not in (*lists, "output", "steps")]
        self.shown = None if writer.shown is None else [*writer.shown, *self.fields]
        self.reads_cells = any(task.reads_cells for task in tasks)
        if unread := [name for name in lists if writer.shown is not None and name not in writer.shown]:
            raise InputError(
                f"{where}: no prompt reads the list '{unread[0]}', so rows would be marked with a value that the model "
                f"never saw. Add {{{{ {unread[0]} }}}} to the prompt."
            )
        self._root = writer.output_schema()
        self._list = self._list_part()
        self._row_part = resolved(self._list.get("items"), self._root) if self._list else self._root
        self.most_rows: int = self._list.get("maxItems", _LONG_LIST) if self._list else 1
        self.made_up_rows = self._rows_in(made_up(self._root, self.options.max_tokens))
        self.compared = Fields(self._row_part, self._root, keys.distinct_on, where)
        self._excluded = None
        if files := excluded_files(definition.path, section):
            self._excluded = Excluded((text for file in files for text in self._texts_of(file)), keys.near_duplicates)

    def _list_part(self) -> Schema | None:
        part, name = resolved(self._root, self._root), self.keys.each
        if name is None:
            return part if "array" in types_of(part) else None
        fields = {name: resolved(child, self._root) for name, child in part.get("properties", {}).items()}
        if name not in (lists := [name for name, child in fields.items() if "array" in types_of(child)]):
            raise InputError(
                f"{self.where}: `each` must name a list in the schema, and '{name}' is none. "
                f"Its lists are: {', '.join(lists) or 'none'}."
            )
        return fields[name]

    def _rows_in(self, reply: Any) -> list[Any]:
        if not self._list:
            return [reply]
        if name := self.keys.each:
            return list((reply.get(name) if isinstance(reply, dict) else getattr(reply, name)) or ())
        return list(getattr(reply, "root", reply) or ())

    def _texts_of(self, file: Path) -> Iterator[str]:
        """Masked too if the rows are, since a row made from a masked seed has the placeholders."""
        rows, is_empty = partial(read_output, file), True
        for read in (rows, partial(masked, rows)) if self.options.mask else (rows,):
            for _, row in read():
                if is_empty:  # In a table with no header, the first row has been taken for one.
                    yield from row
                is_empty = False
                side = "output" if "generated" in row else "input"
                yield from (cell for cell in scalars(row.get(side) if is_line(row) else row) if isinstance(cell, str))
        if file.suffix.lower() == ".txt":  # A text on each line, whose commas do not part columns.
            with open_text(file) as lines:
                for line in filter(str.strip, lines):
                    is_empty = False
                    yield line
        if is_empty:
            raise InputError(f"{file} has no rows, so it would exclude nothing. Check `exclude` in {self.where}.")

    def span_fields(self) -> list[SpanField]:
        """A generated row stands on its own, so its offsets are into its seed as that is kept beside it."""
        return []

    def output_schema(self) -> Schema:
        shared = {key: self._root[key] for key in ("$defs", "definitions") if key in self._root}
        return self._row_part | shared

    def prompt_of(self, row: Row, steps: Row | None) -> list[Message] | None:
        """A prompt that asks for a list is not answered by one of its rows."""
        return None if self._list else self.writer.prompt_of(row, steps)

    def explain(self) -> None:
        self.writer.explain()
        if self.judge and (rule := self.judge.explain()):
            notice(rule)
        if self.compared.has_several and not self.keys.distinct_on:
            names = " or ".join(map(".".join, self.compared.paths))
            notice(f"Rows are distinct if they differ in {names}. `distinct_on` changes that.")

    def check(self, row: Row) -> None:
        self.writer.check(row)
        if self.judge and self.made_up_rows and "steps" not in self.judge.task.fields:
            self.judge.check(_with(row, {"output": self.made_up_rows[0]}))

    async def label(self, row: Row, ask: Ask) -> Labelled:
        fields, repeat = row["fields"], row["repeat"]
        unanswered = Unanswered(ask, guesses=True) if self.guesses else None
        ask = unanswered.ask if unanswered else ask
        written = await self.writer.label(fields, partial(_ask_anew, ask, repeat))
        if (outcome := written.outcome).status != "ok":
            return Labelled(outcome)
        is_made_up = bool(unanswered and unanswered.first is not None)
        rows = self._rows_in(outcome.value)
        drafts = [Draft(value=each) if is_made_up else self._draft(each, fields) for each in rows]
        if self.judge:
            seen = _with(fields, {"steps": steps}) if (steps := (written.extra or {}).get("steps")) else fields
            # Equal rows share a verdict, but made-up ones are equal only for now.
            judging = [
                self._judge(draft, seen, partial(_ask_anew, ask, repeat + at if is_made_up else 0, always=True))
                for at, draft in enumerate(drafts)
                if not draft.dropped
            ]
            await (judging[0] if len(judging) == 1 else asyncio.gather(*judging))
        if unanswered and unanswered.first is not None:
            return Labelled(Outcome("pending"))
        return Labelled(Outcome("ok", drafts or [Draft("empty")]), written.extra)

    def _draft(self, value: Any, fields: Row) -> Draft:
        row = as_json(value)
        texts = self.compared.essences(row)
        if not any(texts):
            return Draft("empty")
        for name in self.keys.quotas if isinstance(row, dict) else ():
            if name in row and _spelling(row[name]) != _spelling(fields[name]):
                return Draft(f"with another {name} than was asked for")
        if self._excluded and self._excluded.overlaps(texts):
            return Draft("overlapping an excluded file")
        return Draft(None, value, b"\x1f".join(texts))

    async def _judge(self, draft: Draft, fields: Row, ask: Ask) -> None:
        assert self.judge
        outcome, passes = await self.judge.ask(_with(fields, {"output": as_json(draft.value)}), ask)
        draft.verdict = outcome.value
        if outcome.status != "ok":
            draft.dropped = "pending" if outcome.status == "pending" else f"{outcome.status} at the judge"
            draft.detail = outcome.reason
        elif not passes:
            draft.dropped = REJECTED


async def _ask_anew(ask: Ask, repeat: int, request: Request, check: Check, *, always: bool = False) -> Outcome:
    """At temperature 0 another call would only repeat the first, so equal prompts share it."""
    offset = repeat if always or request.temperature != 0 else 0
    return await ask(replace(request, repeat=request.repeat + offset, is_expendable=True, odds_of=()), check)


def _with(fields: Row, more: Row) -> Row:
    """A table's row stays one."""
    fields = copy(fields)
    fields.update(more)
    return fields


def _spelling(value: Any) -> Any:
    return text.casefold().replace("_", " ") if isinstance(text := canonical(value), str) else text
