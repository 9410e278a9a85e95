"""A pair of templates, with the part that is the same for every row first, so that providers can cache it."""

import hashlib
from collections.abc import Mapping
from typing import Any

from labeler.engine.questions import Message
from labeler.tasks.templates import RowError, Template
from labelwright.errors import InputError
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
        templates.append(Template(settings.esconv_prompts()[f"{name}.{role}"], where))
        used = {use.path[0] for use in templates[-1].uses}
        if unknown := used.difference(fields):
            raise InputError(f"{where}: there is no field called '{min(unknown)}'. It may use: {', '.join(fields)}.")
        if role == "user" and fields[-1] not in used:
            raise InputError(f"{where} never shows the model `{fields[-1]}`. Put that field back.")
    return templates


def _where(name: str, role: str, settings: Settings) -> str:
    return f"{settings.paths.prompts or 'prompts/esconv'}/{name}.{role}.jinja"


class Prompt:
    def __init__(self, name: str, settings: Settings, fixed: Mapping[str, Any]) -> None:
        self._name, self._settings = name, settings
        system, self._user = templates_of(name, settings)
        self._system = self._render(system, "system", fixed)
        self.hash = hashlib.sha256(f"{self._system}\0{self._user.source}".encode()).hexdigest()[:16]

    def messages(self, **fields: Any) -> list[Message]:
        user = self._render(self._user, "user", fields)
        return [{"role": "system", "content": self._system}, {"role": "user", "content": user}]

    def _render(self, template: Template, role: str, fields: Mapping[str, Any]) -> str:
        try:
            return template.render(fields)
        except RowError as error:
            raise InputError(f"{_where(self._name, role, self._settings)}: {error}. Fix that template.") from None
