"""How far two runs agree, field by field, on the rows that both labelled."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from labeler.quality.compare.runs import Pair
from labeler.quality.fields import Field
from labeler.quality.values import looks_like_labels, parsed, spelled
from labelwright.errors import InputError
from labelwright.labels.lines import leaves
from labelwright.schemas.label_line import LabelLine
from labelwright.statistics import kappa_of

Figures = dict[str, Any]

_MOST_VALUES = 2000
_MOST_CHANGES = 10


@dataclass
class FieldAgreement:
    """`table` counts each pair of A's value and B's, and is emptied once there are too many values for a label.

    The `holds` flags speak of either run. Kappa says nothing about free text, so only a label has one.
    `declared` is what the runs' schemas say of it. Only where they say nothing do its values decide what it is.
    """

    name: str
    declared: list[Field] = field(default_factory=list)
    rows: int = 0
    flipped: int = 0
    holds_lists: bool = False
    holds_numbers: bool = False
    holds_null: bool = False
    table: Counter[tuple[str, str]] = field(default_factory=Counter)
    values: set[str] = field(default_factory=set)

    def add(self, a: str, b: str, times: int = 1) -> None:
        self.rows += times
        self.flipped += times * (a != b)
        self.holds_null |= not (a and b)
        if len(self.values) > _MOST_VALUES:
            self.table.clear()
        else:
            self.values.update((a, b))
            self.table[a, b] += times

    @cached_property
    def is_label(self) -> bool:
        if len(self.values) > _MOST_VALUES:
            return False
        if self.declared:
            return any(each.is_label for each in self.declared)
        return looks_like_labels(self.values, self.rows)

    @property
    def labels(self) -> list[Any]:
        values = sorted(self.values - {""}) if self.is_label else []
        allowed = [option for each in self.declared for option in each.options]
        return [*(parsed(value) if self.holds_lists else value for value in values), *allowed]

    @cached_property
    def flags(self) -> tuple[str, str] | None:
        """How it spells no and yes, if it holds nothing else."""
        values = self.values.union(*(map(spelled, each.options) for each in self.declared)) - {""}
        return next((words for words in (("false", "true"), ("0", "1")) if values <= set(words)), None)

    def figures(self) -> Figures:
        changes = Counter({(a, b): times for (a, b), times in self.table.items() if a != b and self.is_label})
        return {
            "is_label": self.is_label,
            "kind": self.declared[-1].kind if self.declared else None,
            "flipped": self.flipped,
            "kappa": kappa_of(self.table) if self.is_label else None,
            "changes": [{"a": a, "b": b, "rows": count} for (a, b), count in changes.most_common(_MOST_CHANGES)],
        }


def values_of(line: LabelLine) -> dict[str, Any]:
    output = line.output
    if isinstance(output, dict) and dict not in map(type, output.values()):
        return output
    return {name or "output": value for name, value in leaves(output)}


def compare_fields(
    pairs: Iterable[Pair], chosen: Sequence[str], declared: Sequence[Field]
) -> tuple[list[FieldAgreement], list[str], int]:
    """The fields that both runs have, the names of those that only one has, and the number of pairs."""
    fields: dict[str, FieldAgreement] = {}
    first, second, count = dict[str, None](), dict[str, None](), 0
    for pair in pairs:
        count += 1
        a, b = map(values_of, pair)
        first.update(dict.fromkeys(a))
        second.update(dict.fromkeys(b))
        for name in a | b:
            found = fields.get(name) or fields.setdefault(name, FieldAgreement(name))
            found.add(spelled(a.get(name)), spelled(b.get(name)))
            kinds = type(a.get(name)), type(b.get(name))
            found.holds_lists |= list in kinds
            found.holds_numbers |= int in kinds or float in kinds
    names, lone = [name for name in first if name in second], sorted(first.keys() ^ second.keys())
    if chosen and count:
        names, lone = list(dict.fromkeys(name for prefix in chosen for name in _under(names, prefix))), []
    for name in names:
        fields[name].declared = [each for each in declared if each.name == name]
        if absent := count - fields[name].rows:
            fields[name].add("", "", absent)
    return [fields[name] for name in names], lone, count


def _under(names: list[str], prefix: str) -> list[str]:
    if not (found := [name for name in names if f"{name}.".startswith(prefix.removeprefix("output.") + ".")]):
        raise InputError(f"--field {prefix} is not in both outputs. They share: {', '.join(names) or 'none'}.")
    return found
