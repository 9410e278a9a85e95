"""What the three steps that call a model share: a pair of templates, and records that go to the job's files."""

import hashlib
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from labeler.engine.questions import Message
from labeler.runs.plan import Plan
from labeler.runs.runner import Run
from labeler.tasks.task import Row, Task
from labeler.tasks.templates.template import RowError, Template
from labelwright.errors import InputError
from labelwright.esconv.layout import Layout
from labelwright.files import write_jsonl
from labelwright.settings import Settings

# What each prompt's system and user templates are given. The last is what a prompt is useless without.
_FIELDS = {
    "rewrite": (("labels",), ("situation", "context", "code", "label", "words", "premise", "control", "response")),
    "summary": (("fewest", "most"), ("situation", "history")),
    "judge": (("labels", "evidence_words"), ("situation", "context", "response")),
}


def templates_of(name: str, settings: Settings) -> list[Template]:
    """The system and the user template, found sound as far as can be told without a row."""
    templates = []
    for role, fields in zip(("system", "user"), _FIELDS[name], strict=True):
        where = _where(name, role, settings)
        templates.append(Template(settings.prompts()[f"{name}.{role}"], where))
        used = {use.path[0] for use in templates[-1].uses}
        if unknown := used.difference(fields):
            raise InputError(f"{where}: there is no field called '{min(unknown)}'. It may use: {', '.join(fields)}.")
        if role == "user" and fields[-1] not in used:
            raise InputError(f"{where} never shows the model `{fields[-1]}`. Put that field back.")
    return templates


def _where(name: str, role: str, settings: Settings) -> str:
    return f"{settings.paths.prompts or 'prompts/esconv'}/{name}.{role}.jinja"


class StepTask(Task):
    """A row's output is its record in the step's file, whether it failed or not.

    `fixed` fills the system template, which comes first so that providers can cache it.
    """

    handles_pending = True

    def __init__(self, name: str, settings: Settings, layout: Layout, fixed: Mapping[str, Any]) -> None:
        self._name, self.settings, self.layout = name, settings, layout
        system, self._user = templates_of(name, settings)
        self._system = self._render(system, "system", fixed)
        self.hash = hashlib.sha256(f"{self._system}\0{self._user.source}".encode()).hexdigest()[:16]

    def prompts(self) -> dict[str, str]:
        return {file: text for file, text in self.settings.prompts().items() if file.startswith(f"{self._name}.")}

    def described(self, sections: Iterable[str]) -> dict[str, Any]:
        """What an output's record says of it. `sections` are the settings that shape the output."""
        keys = self.settings.sections(*sections)
        return {"keys": keys, "prompts": self.prompts(), "output_schema": self.output_schema()}

    @abstractmethod
    def plan(self, limit: int | None) -> Plan:
        """Reads the step's input."""

    @abstractmethod
    def write(self, records: Iterator[Row], run: Run) -> None:
        """Writes the step's files, and the run's summary."""

    def messages(self, **fields: Any) -> list[Message]:
        user = self._render(self._user, "user", fields)
        return [{"role": "system", "content": self._system}, {"role": "user", "content": user}]

    def _render(self, template: Template, role: str, fields: Mapping[str, Any]) -> str:
        try:
            return template.render(fields)
        except RowError as error:
            raise InputError(f"{_where(self._name, role, self.settings)}: {error}. Fix that template.") from None


def limited_sizes(sizes: Mapping[str, int], limit: int | None) -> dict[str, int]:
    """The first rows of each split, `limit` in all."""
    in_turn = (
        name for names in zip_longest(*([name] * size for name, size in sizes.items())) for name in names if name
    )
    kept = Counter(islice(in_turn, limit))
    return {name: kept[name] for name in sizes}


def write_splits(records: Iterable[Row], sizes: Mapping[str, int], files: Mapping[str, Path]) -> None:
    """The three splits run as one stream of rows, and are written apart again."""
    for name, size in sizes.items():
        write_jsonl(files[name], islice(records, size))
