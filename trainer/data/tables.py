"""A user's own rows: a table, or the output of `labeler run`, by the fields that a model reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple

from labelwright.errors import InputError
from labelwright.files.text import is_unicode
from labelwright.labels.lines import leaves, line_of, row_key
from labelwright.labels.reader import read_reviewed, reviews_beside
from labelwright.labels.reviews import reviews_path
from labelwright.labels.splits import group_of_text, splits_by_seed
from labelwright.outputs.provenance import Export
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import BY_STUDENT, LabelLine, is_line
from labelwright.student import UNRECORDED, Example, Fields, OutputField, Passage
from labelwright.tables import has_cells
from labelwright.terminal import warn
from trainer.data.examples import UNNAMED_MODEL, LabelledRows, NewRow, Records, is_blank
from trainer.data.exports import read_export
from trainer.data.gold import with_gold
from trainer.data.label_cells import FASTTEXT, Cell
from trainer.data.label_column import cell_of, value_of
from trainer.data.makers import export_of, recorded_judge
from trainer.data.output_fields import Expected, LabelColumns, read_outputs, typed
from trainer.data.reviewed import credited, is_person, is_reviewer, reviewer
from trainer.data.table_fields import RowIds, field_text, field_value, find_field, has_field, is_added


class Table:
    """All that the commands know of a model's kind of rows.

    `top_key` is where a prediction has its likeliest label. A report shows each of the `origins` apart.
    """

    model_noun, group_noun, top_key = "classifier", "groups", "top_label"
    context_speaker = "context"
    origins: Sequence[str] = ()
    usual_origin = ""

    def __init__(self, fields: Fields, outputs: Sequence[OutputField] = ()) -> None:
        self._fields, self._outputs = fields, outputs
        self.columns = [name for name in (fields.text, *fields.more_texts, fields.context, fields.group) if name]

    def read_labelled(
        self, path: Path, names: Sequence[str], labelled_by: str | None, encoding: str | None
    ) -> LabelledRows:
        return read_table(path, self._fields, names, labelled_by, encoding, Expected(known=self._outputs))

    def records(self, path: Path, encoding: str | None) -> Records:
        return read_export(path, self._fields, self.columns, encoding)

    def is_empty(self, passage: Passage) -> bool:
        """Whether there is nothing to judge, so that any label would be made up."""
        return is_blank(passage.text)

    def read_new(self, records: Records, again: Records = ()) -> Iterator[NewRow]:
        """`again` gives the same records once more, if they can be read twice, so that no two rows get one id."""
        ids, absent = RowIds(again), None
        for position, (where, record) in enumerate(records):
            looked_for = [self._fields.text, *self._fields.more_texts] if absent is None else absent
            absent = [name for name in looked_for if not has_field(record, name, "input")]
            yield NewRow(ids.of(record, position), _passage(record, self._fields, where), record)
        if absent:
            warn(f"no row has '{absent[0]}', which the model learned to read, so it was taken as empty.")

    def cells(self, row: NewRow) -> dict[str, str]:
        """What an export shows of a row."""
        names = [name for name in (self._fields.context, self._fields.text, *self._fields.more_texts) if name]
        record = dict(row.record)
        return {name: field_text(record, name, "") if has_field(record, name, "input") else "" for name in names}

    def count_model_written(self, examples: Sequence[Example]) -> int:
        return 0


def read_table(
    path: Path,
    fields: Fields,
    names: Sequence[str] = (),
    labelled_by: str | None = None,
    encoding: str | None = None,
    expected: Expected | None = None,
    gold: Path | None = None,
) -> LabelledRows:
    """With `names`, the labels of a model of one field, any other is an error. `expected` can say more than that.

    `gold` is a file of labels by people, which take the place of the table's.
    """
    if twice := [name for name in (fields.text, *fields.more_texts) if name in fields.labels]:
        raise InputError(f"'{twice[0]}' is named as both the text and the label. Check --label-field.")
    expected = expected or Expected(known=[OutputField.of(fields, names)] if names else ())
    rows, by_people, teacher = LabelledRows(), list[_Read](), labelled_by or (UNNAMED_MODEL if gold else None)
    own, is_judged = _read(path, fields, teacher, encoding, expected, rows.left_out)
    is_text = not is_judged and has_cells(path, encoding)
    if gold:
        ungrouped = fields.model_copy(update={"group": None})
        its_encoding = None if is_unicode(gold) else encoding
        by_people, _ = _read(gold, ungrouped, f"people ({gold.name})", its_encoding, expected, Counter())
        for row in by_people if not is_text and has_cells(gold, its_encoding) else ():
            row.values[:] = [typed(value, is_text=True) for value in row.values]

    def labels_of(read: Sequence[_Read], expected: Expected) -> tuple[list[OutputField], list[frozenset[str] | str]]:
        values = {name: [row.values[n] for row in read] for n, name in enumerate(fields.labels)}
        return read_outputs(LabelColumns([row.where for row in read], values, is_judged, is_text), fields, expected)

    # Together, so that a class which only people use is a class, and one that they spell otherwise is an error.
    rows.outputs, labels = labels_of(own + by_people, expected)
    rows.names = [name for output in rows.outputs for name in output.values]
    for row, found in zip(own, labels, strict=False):
        if isinstance(found, str):
            rows.left_out[found] += 1
            rows.unlabelled.add(row.example.group)
            continue
        taught = None
        with suppress(InputError):  # The judge's answer may be of an earlier shape.
            if row.taught:
                (taught,) = labels_of([row._replace(values=row.taught)], Expected(known=rows.outputs))[1]
        rows.examples.append(replace(row.example, labels=found, taught=None if isinstance(taught, str) else taught))
    if gold:
        answers = zip(by_people, labels[len(own) :], strict=True)
        usable = [
            (row.where, replace(row.example, labels=found)) for row, found in answers if not isinstance(found, str)
        ]
        rows.examples = with_gold(rows.examples, usable, str(gold))
    return rows


class _Read(NamedTuple):
    """A row whose label fields still hold their `values`. Where a person gave those, `taught` are the judge's."""

    where: str
    example: Example
    values: list[Any]
    taught: list[Any] | None


class _Sourced(NamedTuple):
    """A row as it was reviewed. Its `source` is nobody if it failed, or a student answered it."""

    where: str
    record: Row
    source: str | None
    gold: Literal["sample", "chosen"] | None = None
    judged: Row | None = None


def _read(
    path: Path,
    fields: Fields,
    labelled_by: str | None,
    encoding: str | None,
    expected: Expected,
    left_out: Counter[str],
) -> tuple[list[_Read], bool]:
    """The rows that have a text and a source, and whether they are lines of a run."""
    known = [name for output in expected.known for name in output.classes]
    ids, rows, seeds, first = RowIds(_records(path, fields, encoding)), list[_Read](), list[Any](), None
    absent = dict.fromkeys(fields.labels, "output") | dict.fromkeys([fields.text, *fields.more_texts], "input")
    for position, row in enumerate(_with_sources(path, fields, known, labelled_by, encoding)):
        where, record, source, gold, judged = row
        if source is None:
            left_out[str(record["status"])] += 1
            continue
        first = first or row
        absent = {name: side for name, side in absent.items() if not has_field(record, name, side)}
        passage = _passage(record, fields, where)
        if is_blank(passage.text):
            left_out["without text"] += 1
            continue
        if passage.text.lstrip().startswith(FASTTEXT):
            raise InputError(f"{where}: '{fields.text}' starts with its label, which gives it away. Take that out.")
        seeds.append(find_field(record, "input.source_id") if "generated" in record and not fields.group else None)
        group = _group(record, passage, fields, where)
        example = Example(passage, frozenset(), group, ids.of(record, position), labelled_by=source, gold=gold)
        taught = [value_of(judged, name) for name in fields.labels] if judged else None
        rows.append(_Read(where, example, [value_of(record, name) for name in fields.labels], taught))
    for name, side in absent.items():
        if first and (side == "output" or not expected.known):
            field_value(first.record, name, first.where, side)  # Which says what the row has instead.
    if splits_by_seed(zip(seeds, (row.values for row in rows), strict=True)):
        pairs = zip(rows, seeds, strict=True)
        rows = [row._replace(example=replace(row.example, group=f"seed {seed}")) for row, seed in pairs]
    return rows, bool(first and is_line(first.record))


def _with_sources(
    path: Path, fields: Fields, names: Sequence[str], labelled_by: str | None, encoding: str | None
) -> Iterator[_Sourced]:
    records = partial(_records, path, fields, encoding, names)
    added, columns = added_labels(path, fields, encoding), [*Table(fields).columns, *fields.labels]
    first = (record for _, record in islice(records(), 1))
    is_judged = any(is_line(record) or (line_of(record) and reviews_path(path).exists()) for record in first)
    given = None if labelled_by == UNNAMED_MODEL else labelled_by
    if not is_judged and (export := export_of(path, fields.labels)):
        judge = given or recorded_judge(path, encoding) or UNNAMED_MODEL
        yield from (_marked(where, record, export, judge) for where, record in records())
        return
    if len(added) == len(fields.labels) or not is_judged:
        for where, record in records():
            yield _Sourced(where, _with_columns(record, added), labelled_by or UNRECORDED)
        return
    are_own = all(name.startswith("input.") or name in added for name in fields.labels)
    judge = given or (None if are_own else recorded_judge(path, encoding)) or UNNAMED_MODEL
    audited = cache(lambda: reviews_beside(path, columns, encoding).audited())
    for where, line in read_reviewed(path, columns, encoding):
        read = partial(_labels_in_output, fields, _with_columns(line.added | {"input": {}, "status": "ok"}, added))
        judged = line.as_judged()
        line, source = credited(line, judge, read)
        record, is_reviewed = _with_columns(line.record(), added), line.review and source == reviewer(line.review.by)
        if judged.is_by_student and not is_reviewed:
            yield _Sourced(where, record | {"status": "answered by the student"}, None)
        elif is_reviewed and is_person(source):
            # Rows that were doubted or searched for would overstate the judge's mistakes.
            gold: Literal["sample", "chosen"] = "sample" if row_key(line.input) in audited() else "chosen"
            is_taught = judged.is_ok and not judged.is_by_student
            yield _Sourced(where, record, source, gold, _with_columns(judged.record(), added) if is_taught else None)
        elif line.is_ok:
            yield _Sourced(where, record, source)
        else:
            yield _Sourced(where, record, UNRECORDED if _is_answered_by_hand(line, read) else None)


def _marked(where: str, record: Row, export: Export, judge: str) -> _Sourced:
    """A row of the user's own columns, by the marks that the export gave it."""
    marks = {mark: str(record.get(column) or "") for mark, column in export.marks.items()}
    by, status = marks.get("labelled_by", ""), marks.get("label_status") or "ok"
    if status != "ok" and all(record.get(column) in (None, "") for column in export.labels.values()):
        return _Sourced(where, record | {"status": status}, None)
    if by.partition(", ")[0] == BY_STUDENT:
        return _Sourced(where, record | {"status": "answered by the student"}, None)
    if marks.get("label_review") and is_reviewer(by):
        return _Sourced(where, record, by, "chosen" if is_person(by) else None)
    return _Sourced(where, record, judge if status == "ok" else UNRECORDED)


def _records(path: Path, fields: Fields, encoding: str | None, names: Sequence[str] = ()) -> Iterator[tuple[str, Row]]:
    return read_export(path, fields, [*Table(fields).columns, *fields.labels], encoding, names)


def added_labels(path: Path, fields: Fields, encoding: str | None) -> list[str]:
    """The label fields that are columns which the user added to the output of `labeler run`."""
    lines = takewhile(is_line, (record for _, record in _records(path, fields, encoding)))
    return sorted({name for line in lines for name in fields.labels if is_added(line, name)})


def _with_columns(record: Row, added: list[str]) -> Row:
    """A line that lacks an added column has no label there, and must not fall back on the judge's."""
    return record | {name: None for name in added if not is_added(record, name)}


def _labels_in_output(fields: Fields, record: Row, output: Any) -> list[Cell] | None:
    """In a form that can be compared. None unless the output has every label field."""
    if not all(has_field(record | {"output": output}, name, "output") for name in fields.labels):
        return None
    cells = [cell_of(value_of(record | {"output": output}, name), name, "") for name in fields.labels]
    if all(cell in (None, "") for cell in cells):
        return None
    return [sorted(cell) if isinstance(cell, list) and not {*cell} <= {"0", "1"} else cell for cell in cells]


def _is_answered_by_hand(line: LabelLine, read: partial[list[Cell] | None]) -> bool:
    """A row that failed has no output, or its own input again, unless someone has typed one in."""
    if all(value in line.input.values() for _, value in leaves(line.output) if value not in (None, "")):
        return False
    try:
        return read(line.output) is not None
    except InputError:
        return False


def _passage(record: Row, fields: Fields, where: str) -> Passage:
    context = ((Table.context_speaker, field_text(record, fields.context, where)),) if fields.context else ()
    # A row may lack some of several columns, as a task's template may allow.
    held = [
        name for name in (fields.text, *fields.more_texts) if fields.more_texts and has_field(record, name, "input")
    ]
    texts = [field_text(record, name, where) for name in held or [fields.text]]
    return Passage("\n".join(filter(None, texts)), context)


def _group(record: Row, passage: Passage, fields: Fields, where: str) -> str:
    named = field_text(record, fields.group, where).strip() if fields.group else ""
    context = "".join(text for _, text in passage.context)
    return named or group_of_text(context.strip() or passage.text)
