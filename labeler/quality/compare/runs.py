"""Reads the runs, and finds the rows that they share."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from labeler.quality.schema_fields import fields_of, recorded_schema
from labeler.quality.values import as_text, digest
from labeler.runs.state.variants import short_digest, wording_of
from labelwright.errors import InputError
from labelwright.files.pipes import as_file
from labelwright.labels.lines import adapter_of, row_key
from labelwright.labels.reader import is_overwritten, read_lines
from labelwright.labels.spool import Spool
from labelwright.outputs.provenance import provenance_of
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import LabelLine
from labelwright.tables.names import folded

# One row's line in each run.
Lines = tuple[LabelLine, ...]
_Twins = list[LabelLine | None]


def letter(place: int) -> str:
    """As a spreadsheet names its columns."""
    return (letter(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)


class Run:
    """`added` names the columns that a user added."""

    def __init__(self, given: Path, encoding: str | None) -> None:
        self.name, self.lines, self.failed = str(given), Spool[LabelLine](), 0
        self.inputs, self.added = dict[str, None](), dict[str, None]()
        with as_file(given) as path:
            self.record = record = provenance_of(path)
            self.is_overwritten = is_overwritten(path, encoding)
            for _, line in read_lines(path, encoding=encoding):
                self.lines.add(line, as_text(line.input.get("id")))
                self.failed += not line.is_ok
                self.inputs.update(dict.fromkeys(line.input))
                self.added.update(dict.fromkeys(line.added))
        if not self.lines:
            raise InputError(f"{self.name} has no rows. Check the path.")
        self.adapter = adapter_of(next(iter(self.lines)))
        self.declared = [field for field in fields_of(recorded_schema(record, self.adapter)) if not field.is_open]
        self.wording = wording_of(record.keys, record.prompts, record.parameters)
        self._examples = record.examples or {}
        self._example_columns = {tuple(names) for names in self._examples.values()}
        if self._examples and "examples" in self.wording:
            self.wording["examples"] += f", {short_digest(sorted(self._examples))}"

    @property
    def has_ids(self) -> bool:
        """Otherwise a line's `id` is only its position."""
        return "" not in self.lines and self.lines.count_keys() == len(self.lines)

    def had_as_example(self, line: LabelLine) -> bool:
        keys = (row_key({name: line.input.get(name) for name in names}) for names in self._example_columns)
        return any(key in self._examples for key in keys)


class Matching:
    """A row is the same row after its `gold` was corrected, and those are the rows on which the runs differ most.

    `changed_inputs` counts the rows that have one id, but not the same input.
    """

    def __init__(self, runs: Sequence[Run], gold: str | None) -> None:
        first, *others = runs
        if odd := next((run for run in others if run.adapter.noun != first.adapter.noun), None):
            raise InputError(
                f"a row of {first.name} is {first.adapter.noun}, but one of {odd.name} is {odd.adapter.noun}. "
                "Give runs over the same rows."
            )
        answers = folded((gold or "").removeprefix("input.")) + "."
        shared = [name for name in first.inputs if name != "id" and all(name in run.inputs for run in others)]
        asked = [name for name in shared if not f"{folded(name)}.".startswith(answers)]
        self._columns = first.adapter.identity or asked or shared
        self.by, self.rows, self.changed_inputs = first.adapter.identity_in_words, Spool[Lines](), 0
        if not first.adapter.identity and all(run.has_ids for run in runs):
            self._match_by_id(first, others)
        elif self._columns:
            self._match_by_content(first, others)
        if not self.rows:
            names = f"{', '.join(run.name for run in runs[:-1])} and {runs[-1].name}"
            raise InputError(f"{names} share no row, going by {self.by}. Give runs over the same rows.")

    def _content(self, row: Row) -> list[str]:
        return [as_text(row.get(name)) for name in self._columns]

    def _add(self, twins: _Twins) -> bool:
        if is_whole := all(twins):
            self.rows.add(tuple(filter(None, twins)))
        return is_whole

    def _match_by_id(self, first: Run, others: Sequence[Run]) -> None:
        self.by = "id"
        for line in first.lines:
            twins = [run.lines.get(as_text(line.input["id"])) for run in others]
            if self._add([line, *twins]):
                content = self._content(line.input)
                self.changed_inputs += any(self._content(twin.input) != content for twin in twins if twin)

    def _match_by_content(self, first: Run, others: Sequence[Run]) -> None:
        waiting, lacking = [_indexed(run.lines, self._content) for run in others], Spool[_Twins]()
        for line in first.lines:
            key = digest(self._content(line.input))
            if not self._add(twins := [line, *(rest.take(key) for rest in waiting)]):
                lacking.add(twins)
        if lacking and any(waiting) and not first.adapter.identity:
            self._match_masked(lacking, waiting)

    def _match_masked(self, lacking: Spool[_Twins], waiting: Sequence[Spool[LabelLine]]) -> None:
        from labeler.masking import mask_row
        from labeler.masking.found import PLACEHOLDER

        def masked(row: Row) -> list[str]:
            return self._content(mask_row(row))

        rests: list[Iterable[LabelLine | None]] = [(twins[0] for twins in lacking), *waiting]
        texts = (text for rest in rests for line in rest if line for text in self._content(line.input))
        if not any(map(PLACEHOLDER.search, texts)):
            return
        waiting = list(map(partial(_indexed, content=masked), waiting))
        for line, *twins in lacking:
            assert line
            key = digest(masked(line.input))
            self._add([line, *(twin or rest.take(key) for twin, rest in zip(twins, waiting, strict=True))])


def _indexed(lines: Spool[LabelLine], content: Callable[[Row], list[str]]) -> Spool[LabelLine]:
    index = Spool[LabelLine]()
    for line in lines:
        index.add(line, digest(content(line.input)))
    return index
