"""The fields of an output: those of its schema, with a guess from its values only where that is open or missing."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from labeler.quality.fields import Field, Keys, Kind, distinct, sort_of
from labeler.quality.schema_fields import MOST_FIELDS, WIDEST_SCALE, field_of, fields_of, is_offset
from labeler.quality.values import as_text, looks_like_labels
from labelwright.schemas.common import Schema

_MOST_OPTIONS = 200


class _Values:
    """What one place in the outputs has held. `items` stops growing once there are too many for labels."""

    def __init__(self) -> None:
        self.count = self.nulls = self.filled = 0
        self.sorts: set[Kind] = set()
        self.items: dict[str, Any] = {}
        self.are_lists = True

    def add(self, value: Any) -> None:
        self.count += 1
        if value is None:
            self.nulls += 1
            return
        self.sorts.add(sort := sort_of(value))
        self.are_lists &= isinstance(value, list)
        if sort != "json" and len(self.items) <= _MOST_OPTIONS + 1:
            for item in value if sort == "set" else [value]:
                self.items[text := as_text(item)] = item
                self.filled += bool(text)

    def kind(self, is_text_free: bool) -> Kind:
        if len(self.sorts) != 1:
            are_plain = self.sorts and self.sorts <= {"flag", "number", "text"}
            return "choice" if are_plain and self._are_labels() else "json"
        values = self.items.values()
        match sort := next(iter(self.sorts)):
            case "number" if all(isinstance(value, int) for value in values):
                is_scale = max(values) - min(values) <= WIDEST_SCALE
                return "flag" if {*values} <= {0, 1} else "choice" if is_scale else sort
            case "text" if not is_text_free and self._are_labels():
                return "choice"
            case "set" if values and not self._are_labels():
                return "json"
        return sort

    def _are_labels(self) -> bool:
        unique = self.items.keys() - {""}
        are_sentences = len(unique) > self.filled / 2 and any(len(t.split()) > 3 or t[-1:] == "." for t in unique)
        return 0 < len(unique) <= _MOST_OPTIONS and not are_sentences and looks_like_labels(unique, self.filled)


class Survey:
    """Takes the outputs one at a time. With `is_text_free`, text is no label however often it recurs."""

    def __init__(self, is_text_free: bool) -> None:
        self.outputs, self._is_text_free, self._found = 0, is_text_free, defaultdict[Keys, _Values](_Values)

    def add(self, output: Any) -> None:
        self.outputs += 1
        if len(self._found) <= MOST_FIELDS:
            self._add(output, ())

    def _add(self, value: Any, path: Keys) -> None:
        if isinstance(value, dict) and value:
            for key, item in value.items():
                self._add(item, (*path, key))
        else:
            self._found[path].add(value)

    def fields(self, schema: Schema | None, field_schema: Callable[[Keys], Schema | None]) -> list[Field]:
        """The labels come first. `field_schema` is an adapter's."""
        # A file that lacks what its schema requires has been replaced, and only its values can tell.
        declared = {
            field.path: field
            for field in fields_of(schema)
            if not field.is_required or any(field.path == seen[: len(field.path)] for seen in self._found)
        }
        paths = [*declared, *(p for p in self._found if p not in declared and not is_offset(p, declared.values()))]
        if len(paths) > MOST_FIELDS or (len(paths) > 1 and () in paths):
            return [Field(name="output", path=(), kind="json")]
        # An object that is null in some rows is one field.
        objects = {path[:depth] for path in paths for depth in range(len(path))} & {*paths}
        fields = [
            declared[path] if path in declared and not known else field_of(path, known, {})
            for path in paths
            if not any(path[:depth] in objects for depth in range(len(path)))
            and (known := field_schema(path)) is not None
        ]
        for place, field in enumerate(fields):
            field.place = place
            self._complete(field, field.path in objects)
        return sorted(fields, key=lambda field: not field.is_label)

    def _complete(self, field: Field, is_object: bool) -> None:
        values = self._found.get(field.path, _Values())
        may_be_null, is_optional = values.nulls > 0 or field.nullable, values.count < self.outputs and not is_object
        field.nullable, field.omitted_when_null = may_be_null or is_optional, is_optional and not may_be_null
        field.holds_lists |= values.are_lists and bool(values.sorts)
        if field.is_open and not is_object:
            self._guess(field, values)
        if field.kind == "flag" and field.nullable:
            field.kind = "choice"

    def _guess(self, field: Field, values: _Values) -> None:
        guess = values.kind(self._is_text_free)
        if field.kind == "json":
            field.kind = guess
        elif not field.is_label and guess in ("flag", "choice"):
            field.kind = "choice"
        if field.kind == "flag":
            field.options = [False, True] if "flag" in values.sorts else [0, 1]
        elif field.is_label:
            field.options = [*field.options, *distinct(v for v in values.items.values() if v not in field.options)]
