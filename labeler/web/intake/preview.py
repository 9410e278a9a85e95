"""What a table holds, for someone who is about to write a task for it. Nothing is kept."""

import io
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labeler.web.bodies import Column, Preview, Upload
from labeler.web.intake.forms import read_form, upload_path, uploaded
from labeler.web.workers import Begin
from labelwright.errors import InputError
from labelwright.files import json_line
from labelwright.tables import read_rows

_SHOWN_ROWS, _SHOWN_CHARACTERS = 5, 500
_MOST_COLUMNS = 500
_MOST_VALUES, _LONGEST_VALUE = 200, 80
_MOST_NOTICES = 10


@dataclass
class _Survey:
    filled: int = 0
    characters: int = 0
    # None once they are too many, or too long, to be labels.
    values: dict[str, None] | None = field(default_factory=dict)

    def add(self, text: str) -> None:
        self.filled += 1
        self.characters += len(text)
        if self.values is not None:
            self.values[text] = None
            if len(self.values) > _MOST_VALUES or len(text) > _LONGEST_VALUE or "\n" in text:
                self.values = None

    def column(self, name: str) -> Column:
        recurring = sorted(self.values) if self.values and 1 < len(self.values) <= self.filled / 2 else []
        return Column(
            name=name, filled=self.filled, mean_length=self.characters // (self.filled or 1), values=recurring
        )


def preview_of(content_type: str, folder: Path, body: bytes, _: Begin) -> Preview:
    form, filename = read_form(body, content_type, Upload)
    path, surveys, first, total = upload_path(folder, filename), dict[str, _Survey](), list[dict[str, str]](), 0
    with redirect_stderr(io.StringIO()) as said, uploaded(form.file, path):
        for total, (where, row) in enumerate(read_rows(path, (), form.encoding), start=1):
            for name, value in row.items():
                survey = surveys.get(name) or surveys.setdefault(name, _Survey())
                if text := _as_text(value).strip():
                    survey.add(text)
            if len(surveys) > _MOST_COLUMNS:
                raise InputError(f"{where}: there are over {_MOST_COLUMNS} columns. Remove those that no task needs.")
            if total <= _SHOWN_ROWS:
                first.append({name: _as_text(value)[:_SHOWN_CHARACTERS] for name, value in row.items()})
        if not total:
            raise InputError(f"{path} has no rows. A table needs a line of column names, and rows under it.")
    return Preview(
        total=total,
        columns=[survey.column(name) for name, survey in surveys.items()],
        rows=first,
        notices=said.getvalue().replace(str(path), "file").splitlines()[:_MOST_NOTICES],
    )


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json_line(value).decode().strip()
