"""Jinja prompt templates. A row's text is inserted once and unchanged, and is never read as a template."""

import json
from collections.abc import Mapping
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from labeler.tasks.template_fields import uses_in
from labelwright.errors import InputError


class RowError(Exception):
    """No question can be made of this row, so it fails at no cost."""


class _Missing(jinja2.StrictUndefined):
    """May be tested with `{% if %}`, but never printed."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


class Environment(ImmutableSandboxedEnvironment):
    def __init__(self) -> None:
        super().__init__(undefined=_Missing, finalize=_as_text, trim_blocks=True, lstrip_blocks=True)
        self.filters["quoted"] = _quoted
        del self.filters["random"]  # A prompt that differs on each run would be paid for on each run.
        self.globals = {"range": self.globals["range"]}

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A field called `items` or `values` must win over the method of that name.
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_text(value: object) -> object:
    return _quoted(value) if isinstance(value, dict | list | bool | None) else value


_ENVIRONMENT = Environment()


def _refuse_what_fails_later(tree: nodes.Template) -> None:
    """Jinja itself finds these only once a row reaches them."""
    for node in tree.find_all((nodes.Filter, nodes.Test, nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
        if not isinstance(node, nodes.Filter | nodes.Test):
            raise jinja2.TemplateSyntaxError("A prompt cannot read other files.", node.lineno)
        kind, known = (
            ("filter", _ENVIRONMENT.filters) if isinstance(node, nodes.Filter) else ("test", _ENVIRONMENT.tests)
        )
        if node.name not in known:
            raise jinja2.TemplateSyntaxError(f"No {kind} named '{node.name}'.", node.lineno)


def fields_of(row: dict[str, Any]) -> dict[str, Any]:
    """What a user's template sees of a row."""
    return {"row": row, **{name: value for name, value in row.items() if value is not None}}


class Template:
    _environment = _ENVIRONMENT

    def __init__(self, source: str, where: str) -> None:
        self.source = source
        try:
            self.uses = uses_in(self._parsed())
            self._template = self._compiled()
        except jinja2.TemplateSyntaxError as error:
            problem = f"{where}, template line {error.lineno}: {str(error.message).rstrip('.')}"
            advice = "Fix the Jinja there. A column `My Field` is {{ my_field }}."
            raise InputError(f"{problem}. {advice}") from None
        except RecursionError:
            raise InputError(f"{where}: the template is nested too deeply. Simplify it.") from None
        is_plain = not any(mark in source for mark in ("{{", "{%", "{#"))
        self.constant = self._template.render() if is_plain else None

    def _parsed(self) -> nodes.Template:
        tree = self._environment.parse(self.source)
        _refuse_what_fails_later(tree)
        return tree

    def _compiled(self) -> jinja2.Template:
        return self._environment.from_string(self.source)

    def render(self, fields: Mapping[str, Any]) -> str:
        if self.constant is not None:
            return self.constant
        try:
            # Jinja's own `render` walks its globals for every row, which costs more than most templates do.
            context = Context(self._environment, {**_ENVIRONMENT.globals, **fields}, None, self._template.blocks)
            return "".join(self._template.root_render_func(context))
        except jinja2.UndefinedError as error:
            raise RowError(f"the template needs a field that is missing or null ({error})") from None
        except (jinja2.TemplateError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise RowError(f"the template fails on this row ({error})") from None
