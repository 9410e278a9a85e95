"""The fields of a judge's output and how each is answered. An output holds no schema, so its values must tell."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from labeler.comparing.agreement import looks_like_labels
from labeler.comparing.runs import as_text
from labelwright.errors import InputError

Kind = Literal["flag", "choice", "set", "number", "text", "json"]
Keys = tuple[str, ...]

ABSENT: Any = object()

_MOST_FIELDS = 100
_MOST_OPTIONS = 200
_WIDEST_SCALE = 10
_NEEDS = {"set": "a list of labels", "number": "a number", "text": "text"}


class Field(BaseModel):
    """`path` leads to it inside an output. `options` are the values seen so far; a flag's are no and yes."""

    name: str
    path: Keys
    kind: Kind
    options: list[Any] = []
    nullable: bool = False
    omitted_when_null: bool = False
    title: str = ""
    description: str = ""

    @property
    def is_label(self) -> bool:
        return self.kind in ("flag", "choice", "set")

    def value_in(self, output: Any) -> Any:
        for key in self.path:
            output = output.get(key, ABSENT) if isinstance(output, dict) else ABSENT
        return output

    def marks(self, value: Any) -> set[str]:
        """The yes-or-no labels that a value stands for."""
        if self.kind == "flag":
            return {self.name} if as_text(value) in ("1", "true") else set()
        return {f"{self.name}: {as_text(item) or 'null'}" for item in self.items(value)}

    def marks_in(self, output: Any) -> set[str]:
        value = self.value_in(output)
        return self.marks(None if value is ABSENT else value)

    def items(self, value: Any) -> list[Any]:
        if value is ABSENT:
            value = None
        return value if isinstance(value, list) else [] if self.kind == "set" and value is None else [value]

    def require(self, value: Any) -> None:
        if value is ABSENT:
            raise InputError(f"the answer has no {self.name}. Give every field.")
        if not (self.nullable if value is None else self._fits(value)):
            needed = _NEEDS.get(self.kind) or f"a value such as {' or '.join(map(as_text, self.options[:2]))}"
            raise InputError(f"{self.name} is {as_text(value)[:40]!r}, but it must be {needed}.")

    def _fits(self, value: Any) -> bool:
        match self.kind:
            case "flag":
                return type(value) is type(self.options[0]) and value in self.options
            case "choice":
                return _sort_of(value) in map(_sort_of, self.options) and (value != "" or value in self.options)
            case "set":
                return _sort_of(value) == "set"
            case "json":
                return True
        return _sort_of(value) == self.kind


def find_fields(outputs: Sequence[Any], task: str | None) -> list[Field]:
    """`task` names the built-in task that made the outputs, if one did."""
    found: defaultdict[Keys, list[Any]] = defaultdict(list)
    for output in outputs:
        for path, value in _leaves(output, ()):
            found[path].append(value)
    if len(found) > _MOST_FIELDS or (len(found) > 1 and () in found):
        return [Field(name="output", path=(), kind="json")]
    # An object that is null in some rows is one field.
    objects = {path[:depth] for path in found for depth in range(len(path))} & found.keys()
    fields = []
    for path, values in found.items():
        if any(path[:depth] in objects for depth in range(len(path))):
            continue
        if task == "conversation" and path != ("winner",) and not (path[0].endswith("_scores") and path[-1] != "total"):
            continue
        given = [value for value in values if value is not None]
        kind = "json" if path in objects else _kind(given, task)
        field = Field(name=".".join(path) or "output", path=path, kind=kind, nullable=len(given) < len(outputs))
        field.omitted_when_null = field.nullable and len(given) == len(values)
        if kind == "flag":
            field.options = [False, True] if isinstance(given[0], bool) else [0, 1]
            field.kind = "choice" if field.nullable else kind
        elif field.is_label:
            field.options = distinct(item for value in given for item in field.items(value))
        if task == "conversation" and field.is_label:
            field.options = ["customer", "company", "tie"]
        fields.append(field)
    return sorted(fields, key=lambda field: not field.is_label)


def distinct(values: Iterable[Any]) -> list[Any]:
    unique = {as_text(value): value for value in values}.values()
    return sorted(unique, key=lambda value: (0, value, "") if _sort_of(value) == "number" else (1, 0, as_text(value)))


def output_of(values: Iterable[tuple[Field, Any]]) -> Any:
    root: dict[str, Any] = {}
    for field, value in values:
        *outer, last = "output", *field.path
        place = root
        for key in outer:
            place = place.setdefault(key, {})
        place[last] = value
    return root.get("output")


def _leaves(value: Any, path: Keys) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


def _sort_of(value: Any) -> Kind:
    if isinstance(value, list):
        return "set" if all(isinstance(item, str | int | float) for item in value) else "json"
    sorts: dict[type, Kind] = {bool: "flag", int: "number", float: "number", str: "text"}
    return sorts.get(type(value), "json")


def _kind(values: list[Any], task: str | None) -> Kind:
    sorts = set(map(_sort_of, values))
    if len(sorts) != 1:
        return "choice" if sorts and sorts <= {"flag", "number", "text"} and _are_labels(values) else "json"
    match sort := sorts.pop():
        case "number" if task != "conversation" and all(isinstance(value, int) for value in values):
            return "flag" if {*values} <= {0, 1} else "choice" if max(values) - min(values) <= _WIDEST_SCALE else sort
        case "text" if task not in ("grammar", "netconfig") and _are_labels(values):
            return "choice"
        case "set" if not _are_labels([item for value in values for item in value] or ["none"]):
            return "json"
    return sort


def _are_labels(values: list[Any]) -> bool:
    texts = [text for value in values if (text := as_text(value))]
    unique = set(texts)
    are_sentences = len(unique) > len(texts) / 2 and any(len(text.split()) > 3 or text[-1:] == "." for text in unique)
    return (
        0 < len(unique) <= _MOST_OPTIONS and not are_sentences and looks_like_labels([(text, text) for text in texts])
    )
