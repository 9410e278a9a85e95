"""How many rows got each label, for a run's summary: a label that took all, or none, shows a bad prompt at once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from labeler.tasks.replies.schema_parts import alternatives, resolved, types_of
from labeler.tasks.replies.spans import values_at
from labelwright.schemas.common import Schema

_MOST_FIELDS, _MOST_LEVELS, _MOST_SHOWN = 12, 4, 100
_LONGEST_SCALE = 11
_WIDTH = 100


@dataclass
class _Field:
    path: tuple[str, ...]
    labels: list[Any]
    rows: Counter[Any] = field(default_factory=Counter)

    def entries(self, total: int) -> list[str]:
        is_scale = all(type(label) is int for label in self.labels)
        ranked = self.labels if is_scale else sorted(self.labels, key=lambda label: -self.rows[label])
        entries = [_entry(label, self.rows[label], total) for label in ranked[:_MOST_SHOWN]]
        return entries + ([f"and {len(ranked) - _MOST_SHOWN:,} more"] if ranked[_MOST_SHOWN:] else [])


class LabelCounts:
    """Of the fields whose values the schema lists. A row counts once for a label, however often it has it."""

    def __init__(self, schema: Schema | None) -> None:
        self._fields = list(_fields(schema, schema or {}, (), 0))[:_MOST_FIELDS]
        self._total = 0

    def add(self, output: Any) -> None:
        self._total += 1
        for each in self._fields:
            values = (value.value if isinstance(value, Enum) else value for value in values_at(output, each.path))
            for label in {value for value in values if isinstance(value, str | int | float | None)}:
                each.rows[label] += 1

    def lines(self) -> list[str]:
        lines = []
        for each in self._fields if self._total else ():
            first, *rest = each.entries(self._total)
            lines.append(f"  {'.'.join(each.path) or 'output'}: {first}")
            for entry in rest:
                lines[-1] += ","
                if len(lines[-1]) + len(entry) < _WIDTH:
                    lines[-1] += f" {entry}"
                else:
                    lines.append(f"    {entry}")
        return lines


def _entry(label: Any, rows: int, total: int) -> str:
    name = {True: "true", False: "false", None: "null"}[label] if isinstance(label, bool | None) else label
    percent = "<1%" if 200 * rows <= total else ">99%" if 0 < 200 * (total - rows) <= total else f"{rows / total:.0%}"
    return f"{name}{':' * isinstance(name, int | float)} {rows:,}" + (f" ({percent})" if rows else "")


def _fields(given: Any, root: Schema, path: tuple[str, ...], level: int) -> Iterator[_Field]:
    part = resolved(given, root)
    if len(labels := _labels(alternatives(given, root))) > 1 or (labels and level > len(path)):
        yield _Field(path, labels)
    elif level < _MOST_LEVELS and not part.get("readOnly"):
        for name, child in part.get("properties", {}).items():
            yield from _fields(child, root, (*path, name), level + 1)
        if "items" in part:
            yield from _fields(part["items"], root, path, level + 1)


def _labels(choices: list[Schema]) -> list[Any]:
    labels: list[Any] = []
    for part in choices:
        low, high = part.get("minimum"), part.get("maximum")
        if "enum" in part or "const" in part:
            labels += part.get("enum", [part.get("const")])
        elif "boolean" in types_of(part):
            labels += [True, False]
        elif "integer" in types_of(part) and type(low) is int and type(high) is int and high - low < _LONGEST_SCALE:
            labels += range(low, high + 1)
    labels += [None] * (bool(labels) and any("null" in types_of(part) for part in choices))
    return list(dict.fromkeys(label for label in labels if not isinstance(label, dict | list)))
