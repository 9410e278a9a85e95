"""`--gold-field`: the right answers that a run's rows carry, and the output field that each belongs to."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, Generic, Protocol, TypeVar

from labeler.quality.values import is_blank, looks_like_json, parsed
from labelwright.errors import InputError
from labelwright.labels.lines import leaves
from labelwright.schemas.label_line import LabelLine
from labelwright.tables.names import folded


class Answered(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def is_label(self) -> bool: ...
    @property
    def holds_lists(self) -> bool: ...


Target = TypeVar("Target", bound=Answered)


class GoldColumn(Generic[Target]):
    """A column that the user `added` comes before an input field of that name, unless `input.` is given."""

    def __init__(self, name: str, inputs: Collection[str], added: Collection[str], fields: Sequence[Target]) -> None:
        self.flag, self._fields = f"--gold-field {name}", fields
        self._name = name.removeprefix("input.")
        self._is_named = lru_cache(maxsize=1024)(self._names_it)
        self._known = list(dict.fromkeys([*inputs, *added]))
        own = [key for key in added if self._is_named(key) and name == self._name]
        self._is_added, self._keys = bool(own), own or [key for key in inputs if self._is_named(key)]
        self._targets: dict[str, Target | None] = {}

    @property
    def is_one_answer(self) -> bool:
        """And not an object of them."""
        return "" in self._targets

    def answers(self, line: LabelLine) -> list[tuple[Target, Any]]:
        """Each cell with its field, or nothing if all are empty."""
        cells = self._cells(line)
        if all(map(is_blank, cells.values())):
            return []
        found = []
        for key, cell in cells.items():
            if not key and is_blank(cell):
                continue
            if key not in self._targets:
                self._targets[key] = self._target(key, cell)
            if field := self._targets[key]:
                found.append((field, cell))
        return found

    def require_answers(self) -> None:
        """Once every line has been read."""
        if not self._targets:
            raise InputError(f"{self.flag}: no row's input has a value there. It has: {', '.join(self._known)}.")
        if not any(self._targets.values()):
            raise InputError(f"{self.flag} holds none of the output's fields, which are: {self._listed()}.")

    def leak(self, shown_columns: Iterable[str] | None, run: str) -> list[str]:
        """A warning, if that run's prompt read the answers."""
        if self._is_added or not any(map(self._names_it, shown_columns or ())):
            return []
        return [f"The prompt of {run} reads {self._name}, so the model saw the answers. Do not trust its score."]

    def _listed(self) -> str:
        return ", ".join(field.name for field in self._fields)

    def _names_it(self, key: str) -> bool:
        """The gold itself, a column under it, or an object around it."""
        ours, theirs = f"{folded(self._name)}.", f"{folded(key)}."
        return theirs.startswith(ours) or ours.startswith(theirs)

    def _cells(self, line: LabelLine) -> dict[str, Any]:
        """By their names under the gold. A single answer has the empty name."""
        scope, cells, depth = line.extra if self._is_added else line.input, {}, self._name.count(".") + 1
        for key in self._keys:
            cell = scope.get(key)
            if isinstance(cell, str) and cell.lstrip().startswith("{"):
                cell = parsed(cell)
            if isinstance(cell, str) and looks_like_json(cell) and looks_like_json(parsed(cell)):
                raise InputError(f"{self.flag}: in row {line.id}, {cell[:40]!r} is not valid JSON. Fix the cell.")
            for name, value in leaves(cell, key):
                if self._is_named(name) and name.count(".") + 1 >= depth:
                    cells[".".join(name.split(".")[depth:])] = value
        return cells

    def _target(self, key: str, cell: Any) -> Target | None:
        by_name = {folded(field.name): field for field in self._fields}
        if key:
            inside = [by_name[name] for name in by_name if name.partition(".")[2] == folded(key)]
            found = by_name.get(folded(f"{self._name}.{key}")) or by_name.get(folded(key))
            return found or (inside[0] if len(inside) == 1 else None)
        named = [by_name[name]] if (name := folded(self._name.rpartition(".")[2])) in by_name else []
        lists = [field for field in self._fields if field.holds_lists and isinstance(parsed(cell), list)]
        candidates = named or lists or [field for field in self._fields if field.is_label] or self._fields
        if len(candidates) != 1:
            raise InputError(
                f"say with --field which output field {self.flag} is the answer to. There are: {self._listed()}."
            )
        return candidates[0]


def under(names: Sequence[str], prefix: str) -> list[str]:
    """The fields that `--field` chooses."""
    return [name for name in names if f"{name}.".startswith(prefix.removeprefix("output.") + ".")]
