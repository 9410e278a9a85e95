"""The fields of a judge's output and how each is answered."""

from collections.abc import Iterable
from functools import reduce
from operator import getitem
from typing import Any, Literal
from unicodedata import normalize

import pydantic

from labeler.quality.spans import Quoting
from labeler.quality.values import as_text, loosely, spelled
from labeler.tasks.replies.spans import OFFSETS
from labelwright.errors import InputError
from labelwright.schemas.label_line import LabelLine, from_leaves

Kind = Literal["flag", "choice", "set", "number", "text", "json"]
Keys = tuple[str, ...]

ABSENT: Any = object()

_SORTS: dict[type, Kind] = {bool: "flag", int: "number", float: "number", str: "text"}
_MOST_NAMED = 8
_NEEDS = {"set": "a list of labels", "number": "a number", "text": "text"}


class Field(pydantic.BaseModel):
    """`path` leads to it inside an output. `options` are its labels; a flag's are no and yes.

    Where it `is_open`, no schema lists its labels: `options` are those that were given, and any other is allowed.
    """

    name: str
    path: Keys
    kind: Kind
    options: list[Any] = []
    added: int = 0
    is_open: bool = False
    nullable: bool = False
    omitted_when_null: bool = False
    title: str = ""
    description: str = ""
    # Set if it holds spans.
    quoting: Quoting | None = None
    holds_lists: bool = pydantic.Field(default=False, exclude=True)
    # The column that a lone text quotes. Its offsets stand beside it, and are no fields.
    quotes: str | None = pydantic.Field(default=None, exclude=True)
    is_required: bool = pydantic.Field(default=True, exclude=True)
    # Where it stands in an output.
    place: int = pydantic.Field(default=0, exclude=True)

    @property
    def is_label(self) -> bool:
        return self.kind in ("flag", "choice", "set")

    def value_in(self, output: Any, default: Any = ABSENT) -> Any:
        for key in self.path:
            output = output.get(key, default) if isinstance(output, dict) else default
        return output

    def agrees(self, first: Any, second: Any) -> bool:
        """Whether two outputs hold the same answer here. Text is taken exactly, since a task may correct its case."""
        a, b = self.value_in(first, None), self.value_in(second, None)
        if self.quoting:
            return self.quoting.spans(a).keys() == self.quoting.spans(b).keys()
        if self.kind == "json":
            return loosely(a) == loosely(b)
        if self.kind == "text":
            return normalize("NFC", as_text(a)).strip() == normalize("NFC", as_text(b)).strip()
        return spelled(a) == spelled(b)

    def as_asked(self, value: Any) -> Any:
        """As the model would write it: offsets are worked out for it."""
        if not (self.quoting and isinstance(value, list)):
            return value
        return [{key: cell for key, cell in item.items() if key not in OFFSETS} for item in value]

    def marks(self, value: Any) -> set[str]:
        """The yes-or-no labels that a value stands for."""
        if self.kind == "flag":
            return {self.name} if as_text(value) in ("1", "true") else set()
        return {f"{self.name}: {as_text(item) or 'null'}" for item in self.items(value)}

    def marks_in(self, output: Any) -> set[str]:
        return self.marks(self.value_in(output, None))

    def items(self, value: Any) -> list[Any]:
        return value if isinstance(value, list) else [] if self.kind == "set" and value is None else [value]

    def with_labels_of(self, outputs: Iterable[Any]) -> "Field":
        """With the labels that reviewers have added to an open field. They go last, and are counted in `added`."""
        if not self.is_open or self.kind not in ("choice", "set"):
            return self
        items = (item for output in outputs for item in self.items(self.value_in(output)))
        added = distinct(item for item in items if isinstance(item, str | int | float) and item not in self.options)
        return self.model_copy(update={"options": [*self.options, *added], "added": len(added)})

    def require(self, value: Any) -> None:
        if value is ABSENT:
            raise InputError(f"the answer has no {self.name}. Give every field.")
        if not (self.nullable if value is None else self._fits(value)):
            raise InputError(f"{self.name} is {as_text(value)[:40]!r}, but it must be {self._needed()}.")

    def _needed(self) -> str:
        if self.is_open or not self.is_label:
            return _NEEDS.get(self.kind) or f"a value such as {' or '.join(map(as_text, self.options[:2]))}"
        listed = ", ".join(map(as_text, self.options[:_MOST_NAMED])) + ", ..." * (len(self.options) > _MOST_NAMED)
        return f"{'a list from' if self.kind == 'set' else 'one of'}: {listed}"

    def _allows(self, item: Any) -> bool:
        return self.is_open or any(item == option and sort_of(item) == sort_of(option) for option in self.options)

    def _fits(self, value: Any) -> bool:
        match self.kind:
            case "flag":
                return type(value) is type(self.options[0]) and value in self.options
            case "choice":
                is_alike = sort_of(value) in map(sort_of, self.options) and (value != "" or value in self.options)
                return is_alike and self._allows(value)
            case "set":
                return sort_of(value) == "set" and all(map(self._allows, value))
            case "json":
                return True
        return sort_of(value) == self.kind


def distinct(values: Iterable[Any]) -> list[Any]:
    unique = {as_text(value): value for value in values}.values()
    return sorted(unique, key=lambda value: (0, value, "") if sort_of(value) == "number" else (1, 0, as_text(value)))


def output_of(values: Iterable[tuple[Field, Any]]) -> Any:
    """With its fields in the task's order, which a model follows: a reason before a label is thought out first."""
    in_order = sorted(values, key=lambda pair: pair[0].place)
    return from_leaves((("output", *field.path), value) for field, value in in_order).get("output")


def anchored(output: Any, fields: Iterable[Field], line: LabelLine) -> Any:
    """A reviewer's answer, with each quote checked against the row and given its offsets."""
    root, judged = {"": output}, {"": line.label}
    for field in (field for field in fields if field.quoting or field.quotes):
        *outer, key = "", *field.path
        holder, is_kept = reduce(getitem, outer, root), field.value_in(output) == field.value_in(line.label)
        if field.quoting and holder[key] and not is_kept:
            text = field.quoting.source(line.input)
            holder[key] = field.quoting.placed(holder[key], text, [field.value_in(line.label, None)])
        elif field.quotes:
            quoting, found = Quoting(column=field.quotes, text_key=key), {}
            if is_kept:
                found = reduce(getitem, outer, judged)
            elif holder[key]:
                [found] = quoting.placed(holder[key], quoting.source(line.input))
                holder[key] = found[key]
            holder |= {name: found.get(name) for name in OFFSETS}
    return root[""]


def sort_of(value: Any) -> Kind:
    if isinstance(value, list):
        return "set" if all(isinstance(item, str | int | float) for item in value) else "json"
    return _SORTS.get(type(value), "json")
