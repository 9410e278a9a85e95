"""The spans of a task that quotes its rows: as offsets in JSON Lines, or as CoNLL."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from labeler.exports.bio import INSIDE_WORDS, OVERLAPPING, tagged
from labeler.exports.form import Form, noting_reviews, write_bytes
from labeler.exports.rows import ExportedRows, Marked
from labeler.tasks.replies.spans import Span, SpanField, places_of, span_fields
from labeler.tasks.task import Row, Task
from labelwright.errors import InputError
from labelwright.files import json_line
from labelwright.formats import SUFFIXES
from labelwright.outputs.provenance import Export
from labelwright.schemas.label_line import LabelLine
from labelwright.terminal import notice, warn

_NOT_FOUND = "not in their text"


class Quoted:
    """A task's spans, by the column that they quote. `odd` counts those that a format could not take as they are.

    A span with no enum beside it has its field's name for a type.
    """

    def __init__(self, fields: Sequence[SpanField]) -> None:
        self.columns = {each.column: [other for other in fields if other.column == each.column] for each in fields}
        self.odd = Counter[str]()

    def types(self, column: str) -> list[object]:
        fields = self.columns[column]
        return [kind for each in fields for kind in each.types or [each.name]]

    def of(self, line: LabelLine, column: str) -> tuple[str, list[Span]]:
        text, spans = self.columns[column][0].text_in(line.input) or "", list[Span]()
        for each in self.columns[column]:
            found = each.spans(line.output, text)
            spans += [span._replace(type=each.name) if span.type is None else span for span in found]
            if len(found) < len(holders := each.holders(line.output)):
                quotes = [holder[each.quote] for holder in holders if holder[each.quote].strip()]
                self.odd[_NOT_FOUND] += places_of(quotes, text).count(None)
        return text, sorted(spans, key=lambda span: span[:2])

    def report(self, export: Export, whole: str = "--format spans") -> None:
        if lost := self.odd[_NOT_FOUND]:
            warn(f"Quotes that are {_NOT_FOUND}, and so are left out: {lost:,}.")
            export.left_out[f"spans {_NOT_FOUND}"] = lost
        if overlapping := self.odd[OVERLAPPING]:
            warn(f"BIO cannot hold spans that overlap, so {overlapping:,} inner ones have no tags. {whole} has all.")
            export.left_out[f"{OVERLAPPING} spans"] = overlapping
        if cutting := self.odd[INSIDE_WORDS]:
            notice(f"Spans that start or end inside a word, which is cut there: {cutting:,}.")


class Offsets(Form):
    name, in_words, keeps_failed = "spans", ". The ok ones, as spans", False

    def check(self, task: Task) -> None:
        self._require_spans(task)
        self.require_json_lines("spans")

    def write(self, rows: ExportedRows, export: Export) -> None:
        quoted = Quoted(span_fields(rows.record.output_schema))

        def records() -> Iterator[Row]:
            for row in rows.labelled():
                for column in quoted.columns:
                    text, spans = quoted.of(row.line, column)
                    named = {"column": rows.spellings.get(column, column)} if len(quoted.columns) > 1 else {}
                    found = [{"start": s.start, "end": s.end, "label": s.type, "text": s.text} for s in spans]
                    yield {"id": row.line.id} | named | {"text": text, "spans": found} | row.marks

        write_bytes(self.path, map(json_line, records()))
        quoted.report(export)

    def _require_spans(self, task: Task) -> None:
        if not span_fields(task.output_schema()):
            raise InputError(
                f"--format {self.name} writes spans, and no field of this task quotes a column. "
                "In its schema, give the string that holds the quote `quotes: COLUMN`, and run it again."
            )


class Conll(Offsets):
    """Two columns and no comments, which every reader of CoNLL takes."""

    name, in_words = "conll", ". The ok ones, as CoNLL"

    def check(self, task: Task) -> None:
        self._require_spans(task)
        if (named := SUFFIXES.get(self.path.suffix.lower())) and self.path.suffix.lower() != ".tsv":
            raise InputError(f"{self.path}: CoNLL is plain text, not {named.suffixes[0]}. End the name in .conll.")

    def write(self, rows: ExportedRows, export: Export) -> None:
        quoted = Quoted(span_fields(rows.record.output_schema))

        def sentences() -> Iterator[tuple[Marked, bytes]]:
            for row in rows.labelled():
                for column in quoted.columns:
                    tokens, tags = tagged(*quoted.of(row.line, column), quoted.odd)
                    if tokens:
                        yield row, ("".join(map("{}\t{}\n".format, tokens, tags)) + "\n").encode()

        write_bytes(self.path, noting_reviews(sentences(), export))
        quoted.report(export)

    def covers(self, old: list[Path], new: list[Path]) -> bool:
        """While a run is going, each export goes on from the last."""
        with old[0].open("rb") as before, new[0].open("rb") as now:
            return all(line in now for line in before)
