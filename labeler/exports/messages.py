"""Label lines as chat `messages`, the form that fine-tuning takes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from labeler.engine.questions import Message
from labeler.exports.form import Form, noting_reviews, write_bytes
from labeler.exports.rows import ExportedRows
from labeler.tasks.task import Row, Task
from labeler.tasks.templates.template import RowError, Template, fields_of
from labeler.tasks.templates.values import TableRow, table_row
from labelwright.errors import InputError
from labelwright.files import json_line
from labelwright.outputs.provenance import Export

ROLES = ("system", "user", "assistant")


class Chats(Form):
    """A row's chat is the task's prompt and the row's output, but for the roles that `templates` give."""

    name, in_words, keeps_failed = "messages", ". The ok ones, as chat messages", False

    def __init__(self, path: Path, templates: Mapping[str, str]) -> None:
        super().__init__(path)
        self._templates = {role: Template(text, f"--{role}") for role, text in templates.items()}
        self._text_columns: list[str] | None = None

    def check(self, task: Task) -> None:
        self.require_json_lines("chat messages")
        self._prompt_of = getattr(task, "prompt_of", lambda *_: None)

    def note(self, row: Row) -> None:
        """As it was read: once it has been written, it no longer shows that it is a table's."""
        self._text_columns = row.text_columns if type(row) is TableRow else None

    def write(self, rows: ExportedRows, export: Export) -> None:
        """Providers refuse a line with a key that they do not know, so no row is marked."""
        chats = ((row, self._encoded(row.line.record())) for row in rows.labelled())
        write_bytes(self.path, noting_reviews(chats, export))

    def _encoded(self, line: Row) -> bytes:
        try:
            return json_line({"messages": self._messages(line)})
        except RowError as error:
            raise InputError(f"row {line['id']}: {error}. It has: {', '.join(line['input'])}, output.") from None

    def _messages(self, line: Row) -> list[Message]:
        row, output = line["input"], line["output"]
        if not self._templates and (chat := _chat_in(output)):
            return chat
        row = row if self._text_columns is None else table_row(row, self._text_columns)
        texts = {"assistant": output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)}
        if "user" not in self._templates:
            if not (prompt := self._prompt_of(row, line.get("steps"))):
                raise InputError(
                    "no one prompt gave each of this task's rows. Say what the user writes, and what the answer is: "
                    "--user '{{ output.question }}' --assistant '{{ output.answer }}'."
                )
            texts |= {message["role"]: message["content"] for message in prompt}
        fields = fields_of(row) | {"output": output} | ({"steps": line["steps"]} if "steps" in line else {})
        texts |= {role: template.render(fields) for role, template in self._templates.items()}
        return [{"role": role, "content": texts[role]} for role in ROLES if texts.get(role) or role != "system"]


def _chat_in(output: Any) -> list[Message] | None:
    """A generated conversation is its own chat."""
    turns = output.get("messages") if isinstance(output, dict) else None
    if not isinstance(turns, list) or not all(isinstance(turn, dict) and "content" in turn for turn in turns):
        return None
    chat = [{"role": turn.get("role"), "content": turn["content"]} for turn in turns]
    return chat if all(turn["role"] in ROLES for turn in chat) else None
