"""The user's own columns, under their own names and in their order, and after them the labels."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import count
from typing import Any

from labeler.exports.form import Form, write_records
from labeler.exports.rows import ExportedRows, Marked
from labeler.tasks.replies.spans import places_of, span_fields
from labelwright.outputs.provenance import Export
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import LabelLine
from labelwright.tables import is_table
from labelwright.tables.columns import columns_of
from labelwright.tables.names import folded
from labelwright.terminal import notice


class Layout:
    """The columns of these rows. `labels` and `marks` give each added column its name, which is none of the user's."""

    def __init__(self, rows: ExportedRows, marks: Iterable[str]) -> None:
        names: dict[str, None] = {}
        extras: set[str] = set()

        def outputs() -> Iterator[Row]:
            for line, *_ in rows:
                if not line.input.keys() <= names.keys():
                    names.update(dict.fromkeys(line.input))
                extras.update(line.extra)
                yield {"output": line.label}

        found, total = columns_of(outputs())
        # A built-in job's line may be one flat record, with its labels and their status among its fields.
        stale = ("labels", "status", "reason", "raw_reply", "review") if rows.adapter.stem else ()
        self.own = {name: rows.spellings.get(name, name) for name in names if name not in stale}
        self._quoting = span_fields(rows.record.output_schema)
        self._taken = set(map(folded, self.own.values()))
        self.fields = {".".join(column.keys[1:]) or "output": column for column in found if total}
        self.labels = {name: self.free(name if name != "output" else _whole(rows)) for name in self.fields}
        self.marks = {mark: self.free(mark) for mark in [*extras & {"confidence"}, *marks]}

    def free(self, name: str) -> str:
        """Names that differ only in case or spaces clash too, since readers take them for one."""
        spare = (f"{name}_new{f'_{number}' * (number > 1)}" if number else name for number in count())
        chosen = next(each for each in spare if folded(each) not in self._taken)
        if chosen != name:
            notice(f"The rows have a column '{name}' already, so the new one is '{chosen}'.")
        self._taken.add(folded(chosen))
        return chosen

    def record(self, row: Marked, *, is_padded: bool = True) -> Row:
        """Unless it `is_padded`, it lacks the user's columns that the row lacked."""
        line = row.line
        own = {column: line.input.get(name) for name, column in self.own.items() if is_padded or name in line.input}
        output = {"output": self._fitted(line) if self._quoting else line.label}
        labels = {self.labels[name]: column.value_in(output) for name, column in self.fields.items()}
        # It was the judge's, in the judge's answer.
        confidence = None if line.review else line.extra.get("confidence")
        marks = row.marks | {"label_status": line.status, "confidence": confidence}
        return own | labels | {column: marks[mark] for mark, column in self.marks.items()}

    def _fitted(self, line: LabelLine) -> Any:
        """With offsets into the text beside them, which may be masked. A reviewer's quote may have come with none."""
        output = deepcopy(line.label)
        for field in self._quoting:
            text, holders = field.text_in(line.input) or "", field.holders(output)
            stated = [(each.get("start") or 0, each.get("end") or 0) for each in holders]
            quotes = [each[field.quote] for each in holders]
            fitting = [
                at if quote and text[at[0] : at[1]] == quote else None for at, quote in zip(stated, quotes, strict=True)
            ]
            for holder, place in zip(holders, places_of(quotes, text, fitting), strict=True):
                holder["start"], holder["end"] = place or (None, None)
        return output

    def describe(self, export: Export) -> None:
        export.labels, export.marks = self.labels, self.marks


def _whole(rows: ExportedRows) -> str:
    """The name of an output that is no object."""
    return "label" if any(each.is_label for each in rows.fields) else "answer"


class Columns(Form):
    name, in_words = "columns", ", as your own columns"

    def write(self, rows: ExportedRows, export: Export) -> None:
        layout, is_padded = Layout(rows, ["labelled_by", "label_review", "label_status"]), is_table(self.path)
        layout.describe(export)
        write_records(self.path, lambda: (layout.record(row, is_padded=is_padded) for row in rows))
