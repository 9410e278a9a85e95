"""Where each run goes wrong: its figures for each class or type of span, and what it takes for what."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from labeler.quality.compare.agreement import FieldAgreement, Figures
from labeler.quality.compare.runs import letter
from labeler.quality.overlap import MEASURES
from labeler.quality.spans import Span
from labeler.quality.values import as_text, loosely
from labelwright.statistics import kappa_of

FAILED = "(failed)"

_MOST_CONFUSIONS = 10


class Classes:
    """Of one field, on the rows that have gold."""

    def __init__(self, field: FieldAgreement, runs: int) -> None:
        self._field = field
        self._names = {loosely(label): as_text(label) for label in field.labels if not isinstance(label, list)}
        # For each run, how often it gave each class rightly, gave it, and should have.
        self._counts = [(Counter[str](), Counter[str](), Counter[str]()) for _ in range(runs)]
        # For each run, each pair of the right class and its own, where a row has one class.
        self._tables = [Counter[tuple[str, str]]() for _ in range(runs)]

    def add_labels(self, answer: Any, outputs: Sequence[Figures | None]) -> None:
        name = self._field.name
        if not self._field.holds_lists:
            for table, output in zip(self._tables, outputs, strict=True):
                table[self._name(answer), FAILED if output is None else self._name(output.get(name))] += 1
            return
        right = self._set(answer)
        for counts, output in zip(self._counts, outputs, strict=True):
            given = self._set((output or {}).get(name))
            for count, classes in zip(counts, (given & right, given, right), strict=True):
                count.update(classes)

    def add_spans(self, right: Collection[Span], runs: Sequence[Collection[Span]]) -> None:
        for counts, given in zip(self._counts, runs, strict=True):
            for count, spans in zip(counts, ({*given} & {*right}, given, right), strict=True):
                count.update(span.type for span in spans)

    def figures(self) -> Figures:
        counts = list(map(_counts_in, self._tables)) if self._tables[0] else self._counts
        names = {name for run in counts for count in run for name in count} - {FAILED}
        classes = {
            name: {"gold": counts[0][2][name], "runs": {letter(n): _figures(run, name) for n, run in enumerate(counts)}}
            for name in sorted(names)
        }
        tables = {letter(place): table for place, table in enumerate(self._tables) if table}
        return {
            "classes": classes,
            "kappa": {run: kappa_of(table) for run, table in tables.items()},
            "confusions": _confusions(tables),
        }

    def _name(self, label: Any) -> str:
        return self._names.setdefault(loosely(label), as_text(label).strip()) or "null"

    def _set(self, value: Any) -> set[str]:
        return set(map(self._name, value if isinstance(value, list) else [] if value is None else [value]))


def _counts_in(table: Counter[tuple[str, str]]) -> tuple[Counter[str], Counter[str], Counter[str]]:
    hits, given, right = Counter[str](), Counter[str](), Counter[str]()
    for (gold, said), rows in table.items():
        hits[gold] += rows * (gold == said)
        given[said] += rows
        right[gold] += rows
    return hits, given, right


def _figures(counts: Sequence[Counter[str]], name: str) -> Figures:
    own = [count[name] for count in counts]
    return {"right": own[0], "given": own[1]} | {title.lower(): value(own) for title, value in MEASURES.items()}


def _confusions(tables: dict[str, Counter[tuple[str, str]]]) -> list[Figures]:
    """The commonest of any run, with each run's count."""
    worst = Counter[tuple[str, str]]()
    for table in tables.values():
        worst |= Counter({pair: rows for pair, rows in table.items() if pair[1] not in (pair[0], FAILED)})
    return [
        {"gold": gold, "given": given, "rows": {run: table[gold, given] for run, table in tables.items()}}
        for (gold, given), _ in worst.most_common(_MOST_CONFUSIONS)
    ]
