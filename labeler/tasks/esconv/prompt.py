"""A pair of templates, with the part that is the same for every row first, so that providers can cache it."""

import hashlib
from collections.abc import Mapping
from typing import Any

from labeler.engine.questions import Message
from labeler.tasks.templates import RowError, Template
from labelwright.errors import InputError
from labelwright.settings import Settings


class Prompt:
    def __init__(self, name: str, settings: Settings, fixed: Mapping[str, Any]) -> None:
        prompts, folder = settings.esconv_prompts(), settings.paths.prompts or "prompts/esconv"
        self._where = f"{folder}/{name}"
        system, self._user = (
            Template(prompts[f"{name}.{role}"], f"{self._where}.{role}.jinja") for role in ("system", "user")
        )
        self._system = self._render(system, "system", fixed)
        self.hash = hashlib.sha256(f"{self._system}\0{self._user.source}".encode()).hexdigest()[:16]

    def messages(self, **fields: Any) -> list[Message]:
        user = self._render(self._user, "user", fields)
        return [{"role": "system", "content": self._system}, {"role": "user", "content": user}]

    def _render(self, template: Template, role: str, fields: Mapping[str, Any]) -> str:
        try:
            return template.render(fields)
        except RowError as error:
            raise InputError(f"{self._where}.{role}.jinja: {error}. It may use: {', '.join(fields)}.") from None
