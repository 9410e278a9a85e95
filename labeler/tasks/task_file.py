"""A user's own task: one YAML file, run over the rows of a JSON Lines file."""

import json
from typing import Any

from pydantic import Field

from labeler.engine.questions import Ask, Check, Request
from labeler.tasks.reply_schema import load_schema
from labeler.tasks.reply_text import plain_answer
from labeler.tasks.task import Definition, Labelled, Options, Row, Task
from labeler.tasks.templates import Template
from labelwright.errors import InputError
from labelwright.files import validated
from labelwright.settings import Settings

# Some servers ignore `response_format`, so the prompt states the shape too.
_SHAPE = "Answer with JSON that follows this JSON Schema, and nothing else:\n"


class TaskFile(Options):
    system: str | None = None
    user: str = Field(min_length=1)
    reply_schema: dict[str, Any] | str | None = Field(None, alias="schema")


class OwnTask(Task):
    def __init__(self, definition: Definition, settings: Settings) -> None:
        path = definition.path
        file = self.options = validated(json.loads(json.dumps(definition.content, default=str)), TaskFile, str(path))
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

    def check(self, row: Row) -> None:
        self.request(row)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        return Labelled(await ask(self.request(row), self._check))
