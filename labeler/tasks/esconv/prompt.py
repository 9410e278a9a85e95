"""A packaged pair of templates, with the part that is the same for every row first, so that providers can cache it."""

import hashlib
from collections.abc import Mapping
from typing import Any

from labeler.engine.questions import Message
from labeler.tasks.templates import RowError, Template
from labelwright.errors import InputError


class Prompt:
    def __init__(self, name: str, fixed: Mapping[str, Any]) -> None:
        self._name = name
        self._user = Template.packaged(f"esconv/{name}.user")
        self._system = self._render(Template.packaged(f"esconv/{name}.system"), fixed)
        self.hash = hashlib.sha256(f"{self._system}\0{self._user.source}".encode()).hexdigest()[:16]

    def messages(self, **fields: Any) -> list[Message]:
        user = self._render(self._user, fields)
        return [{"role": "system", "content": self._system}, {"role": "user", "content": user}]

    def _render(self, template: Template, fields: Mapping[str, Any]) -> str:
        try:
            return template.render(fields)
        except RowError as error:
            raise InputError(f"prompts/esconv/{self._name}: {error}. It may use: {', '.join(fields)}.") from None
