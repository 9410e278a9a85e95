"""Jinja prompt templates. A row's text is inserted once and unchanged, and is never read as a template."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from labelwright.console import warn
from labelwright.errors import InputError
from labelwright.files import open_text
from labelwright.settings import PROMPTS


class RowError(Exception):
    """No question can be made of this row, so it fails at no cost."""


class _Missing(jinja2.StrictUndefined):
    """May be tested with `{% if %}`, but never printed."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # A field called `items` or `values` must win over the method of that name.
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_text(value: object) -> object:
    return _quoted(value) if isinstance(value, dict | list | bool | None) else value


_ENVIRONMENT = _Environment(undefined=_Missing, finalize=_as_text, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.filters["quoted"] = _quoted
_ENVIRONMENT.globals = {"range": _ENVIRONMENT.globals["range"]}


class Template:
    def __init__(self, source: str, where: str) -> None:
        self.source = source
        try:
            self._template = _ENVIRONMENT.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{where}, template line {error.lineno}: {error.message} Fix the Jinja there.") from None
        except RecursionError:
            raise InputError(f"{where}: the template is nested too deeply. Simplify it.") from None
        is_plain = not any(mark in source for mark in ("{{", "{%", "{#"))
        self.constant = self._template.render() if is_plain else None

    @classmethod
    def packaged(cls, name: str) -> "Template":
        path = PROMPTS / f"{name}.jinja"
        return cls(path.read_text(encoding="utf-8"), str(path))

    def render(self, fields: Mapping[str, Any]) -> str:
        if self.constant is not None:
            return self.constant
        try:
            # A shared context skips a copy of the globals, which costs more than most templates do.
            context = self._template.new_context({**_ENVIRONMENT.globals, **fields}, shared=True)
            return "".join(self._template.root_render_func(context))
        except jinja2.UndefinedError as error:
            raise RowError(f"the template needs a field that is missing or null ({error})") from None
        except (jinja2.TemplateError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise RowError(f"the template fails on this row ({error})") from None


def read_prompts(task: str, own: Path | None) -> dict[str, str]:
    """A built-in task's templates by name. Files in the user's `own` folder take the place of the packaged ones."""
    files = {path.stem: path for path in sorted((PROMPTS / task).glob("*.jinja"))}
    if own is not None:
        if not (copies := {path.stem: path for path in sorted(own.glob("[!.]*.jinja"))}):
            raise InputError(f"{own} is not a folder of .jinja prompts. `labeler init {task}` makes one.")
        if unknown := sorted(copies.keys() - files.keys()):
            warn(f"{copies[unknown[0]]} replaces none of {task}'s prompts, which are: {', '.join(files)}.")
        files |= copies
    prompts = {}
    for name, path in files.items():
        with open_text(path) as file:
            prompts[name] = file.read()
    return prompts
