"""Reads two runs, and finds the rows that they share."""

from collections.abc import Callable
from pathlib import Path

from labeler.quality.schema_fields import fields_of, recorded_schema
from labeler.quality.values import as_text, digest
from labelwright.errors import InputError
from labelwright.files.pipes import as_file
from labelwright.labels.lines import adapter_of
from labelwright.labels.reader import is_overwritten, read_lines
from labelwright.labels.spool import Spool
from labelwright.outputs.provenance import provenance_of
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import LabelLine
from labelwright.tables.names import folded

Lines = Spool[LabelLine]
Pair = tuple[LabelLine, LabelLine]


class Run:
    """`kind` is the built-in task that made it, if that is recorded. `added` names the columns that a user added."""

    def __init__(self, given: Path, encoding: str | None) -> None:
        self.name, self.lines, self.failed = str(given), Lines(), 0
        self.inputs, self.added = dict[str, None](), dict[str, None]()
        with as_file(given) as path:
            record = provenance_of(path)
            self.kind, self.is_overwritten = record.kind, is_overwritten(path, encoding)
            for _, line in read_lines(path, encoding=encoding):
                self.lines.add(line, as_text(line.input.get("id")))
                self.failed += not line.is_ok
                self.inputs.update(dict.fromkeys(line.input))
                self.added.update(dict.fromkeys(line.added))
        if not self.lines:
            raise InputError(f"{self.name} has no rows. Check the path.")
        self.adapter = adapter_of(next(iter(self.lines)))
        self.declared = [field for field in fields_of(recorded_schema(record, self.adapter)) if not field.is_open]

    @property
    def has_ids(self) -> bool:
        """Otherwise a line's `id` is only its position."""
        return "" not in self.lines and self.lines.count_keys() == len(self.lines)


class Matching:
    """A row is the same row after its `gold` was corrected, and those are the rows on which the runs differ most.

    `changed_inputs` counts the pairs that have one id, but not the same input.
    """

    def __init__(self, a: Run, b: Run, gold: str | None) -> None:
        if a.adapter.noun != b.adapter.noun:
            raise InputError(
                f"a row of {a.name} is {a.adapter.noun}, but one of {b.name} is {b.adapter.noun}. "
                "Give two runs over the same rows."
            )
        answers = folded((gold or "").removeprefix("input.")) + "."
        shared = [name for name in a.inputs if name in b.inputs and name != "id"]
        asked = [name for name in shared if not f"{folded(name)}.".startswith(answers)]
        self._columns = a.adapter.identity or asked or shared
        self.by, self.pairs, self.changed_inputs = a.adapter.identity_in_words, Spool[Pair](), 0
        if not a.adapter.identity and a.has_ids and b.has_ids:
            self._pair_by_id(a.lines, b.lines)
        elif self._columns:
            rests = self._pair_by(self._content, a.lines, b.lines)
            if all(rests) and not a.adapter.identity:
                self._pair_masked(*rests)
        if not self.pairs:
            raise InputError(
                f"{a.name} and {b.name} share no row, going by {self.by}. Give two runs over the same rows."
            )

    def _content(self, row: Row) -> list[str]:
        return [as_text(row.get(name)) for name in self._columns]

    def _pair_by_id(self, a: Lines, b: Lines) -> None:
        self.by = "id"
        for line in a:
            if twin := b.get(as_text(line.input["id"])):
                self.pairs.add((line, twin))
                self.changed_inputs += self._content(line.input) != self._content(twin.input)

    def _pair_masked(self, a: Lines, b: Lines) -> None:
        from labeler.masking import mask_row
        from labeler.masking.found import PLACEHOLDER

        if any(PLACEHOLDER.search(text) for rest in (a, b) for line in rest for text in self._content(line.input)):
            self._pair_by(lambda row: self._content(mask_row(row)), a, b)

    def _pair_by(self, content: Callable[[Row], list[str]], a: Lines, b: Lines) -> tuple[Lines, Lines]:
        """Gives the lines of each that are left over."""
        alone, waiting = Lines(), Lines()
        for line in b:
            waiting.add(line, digest(content(line.input)))
        for line in a:
            if twin := waiting.take(digest(content(line.input))):
                self.pairs.add((line, twin))
            else:
                alone.add(line)
        return alone, waiting
