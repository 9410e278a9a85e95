"""How far the runs agree with the first, field by field, on the rows that all of them labelled."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from labeler.quality import spans
from labeler.quality.compare.runs import Lines, letter
from labeler.quality.fields import Field
from labeler.quality.gold_column import under
from labeler.quality.values import looks_like_labels, parsed, spelled
from labelwright.errors import InputError
from labelwright.labels.lines import leaves
from labelwright.schemas.label_line import LabelLine
from labelwright.statistics import kappa_of

Figures = dict[str, Any]

_MOST_VALUES = 2000
_MOST_CHANGES = 10


class FieldAgreement:
    """`declared` is what the runs' schemas say of it. Only where they say nothing do its values decide what it is.

    The `holds` flags speak of any run. Kappa says nothing about free text, so only a label has one.
    """

    def __init__(self, name: str, declared: list[Field], runs: int) -> None:
        self.name, self.declared = name, declared
        self.quoting = next((each.quoting for each in reversed(declared) if each.quoting), None)
        self.rows = self.flipped = 0
        self.holds_lists = self.holds_numbers = self.holds_null = False
        self.values: set[str] = set()
        # For each later run: its flips, and each pair of A's value and its own, until there are too many for a label.
        self._flips = [0] * (runs - 1)
        self._tables = [Counter[tuple[str, str]]() for _ in range(runs - 1)]

    def spelled(self, value: Any, line: LabelLine) -> str:
        if self.quoting:
            return str(sorted(self.spans_in(value, line)))
        return spelled(value)

    def spans_in(self, value: Any, line: LabelLine) -> dict[spans.Span, str]:
        assert self.quoting
        return self.quoting.spans(value, self.quoting.source(line.input))

    def add(self, values: Sequence[str], times: int = 1) -> None:
        first, is_counted = values[0], len(self.values) <= _MOST_VALUES
        self.rows += times
        self.flipped += times * (values.count(first) < len(values))
        self.holds_null |= "" in values
        if is_counted:
            self.values.update(values)
        for place, value in enumerate(values[1:]):
            self._flips[place] += times * (value != first)
            if is_counted:
                self._tables[place][first, value] += times

    @cached_property
    def is_label(self) -> bool:
        if len(self.values) > _MOST_VALUES:
            return False
        if self.declared:
            return any(each.is_label for each in self.declared)
        return looks_like_labels(self.values, self.rows)

    @property
    def labels(self) -> list[Any]:
        if self.quoting:
            return self.quoting.types
        values = sorted(self.values - {""}) if self.is_label else []
        allowed = [option for each in self.declared for option in each.options]
        return [*(parsed(value) if self.holds_lists else value for value in values), *allowed]

    @cached_property
    def flags(self) -> tuple[str, str] | None:
        """How it spells no and yes, if it holds nothing else."""
        values = self.values.union(*(map(spelled, each.options) for each in self.declared)) - {""}
        return next((words for words in (("false", "true"), ("0", "1")) if values <= set(words)), None)

    def figures(self) -> Figures:
        later = {letter(place + 1): self._against_first(place) for place in range(len(self._flips))}
        kind = "spans" if self.quoting else self.declared[-1].kind if self.declared else None
        figures = {"is_label": self.is_label, "kind": kind, "flipped": self.flipped}
        return figures | (later["B"] if len(later) == 1 else {}) | {"against_a": later}

    def _against_first(self, place: int) -> Figures:
        table = self._tables[place] if self.is_label else Counter()
        changes = Counter({(a, b): times for (a, b), times in table.items() if a != b})
        return {
            "flipped": self._flips[place],
            "kappa": kappa_of(table),
            "changes": [{"a": a, "b": b, "rows": count} for (a, b), count in changes.most_common(_MOST_CHANGES)],
        }


def values_of(line: LabelLine) -> dict[str, Any]:
    output = line.output
    if isinstance(output, dict) and dict not in map(type, output.values()):
        return output
    return {name or "output": value for name, value in leaves(output)}


def compare_fields(
    rows: Iterable[Lines], runs: int, chosen: Sequence[str], declared: Sequence[Field]
) -> tuple[list[FieldAgreement], list[str], int]:
    """The fields that all runs have, the names of those that only some have, and the number of rows."""
    fields: dict[str, FieldAgreement] = {}
    seen, count = [dict[str, Any]() for _ in range(runs)], 0
    for lines in rows:
        count += 1
        outputs, anywhere = list(map(values_of, lines)), dict[str, Any]()
        for names, output in zip(seen, outputs, strict=True):
            names.update(output)
            anywhere.update(output)
        for name in anywhere:
            if not (field := fields.get(name)):
                field = fields[name] = FieldAgreement(name, [each for each in declared if each.name == name], runs)
            values = [output.get(name) for output in outputs]
            field.add(list(map(field.spelled, values, lines)))
            kinds = set(map(type, values))
            field.holds_lists |= list in kinds
            field.holds_numbers |= int in kinds or float in kinds
    shared = [name for name in seen[0] if all(name in names for names in seen)]
    lone = sorted(fields.keys() - set(shared))
    if chosen and count:
        shared, lone = list(dict.fromkeys(name for prefix in chosen for name in _under(shared, prefix))), []
    for name in shared:
        if absent := count - fields[name].rows:
            fields[name].add([""] * runs, absent)
    return [fields[name] for name in shared], lone, count


def _under(names: list[str], prefix: str) -> list[str]:
    if not (found := under(names, prefix)):
        raise InputError(f"--field {prefix} is not in every output. They share: {', '.join(names) or 'none'}.")
    return found
