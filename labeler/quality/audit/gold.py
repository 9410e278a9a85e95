"""A file or a column of right answers, as a sample of the judge's rows."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from labeler.quality.audit.gold_cells import answer_of, how_to_say_nothing, is_empty, is_option, output_cell, own_cell
from labeler.quality.audit.gold_rows import Finder, GoldRow
from labeler.quality.fields import ABSENT, Field
from labeler.quality.gold_check import GoldCheck
from labeler.quality.gold_column import GoldColumn, under
from labeler.quality.labels import Labels
from labeler.quality.sample import UNRECORDED, Sample, counted_as, without_free_text
from labeler.quality.values import as_text, looks_like_json
from labelwright.errors import InputError
from labelwright.labels.lines import leaves, line_of
from labelwright.labels.spool import Spool
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import RUN_KEYS, is_line
from labelwright.tables import read_output

_MOST_UNMATCHED_SHARE = 0.2


def gold_sample(labels: Labels, path: Path, encoding: str | None, labelled_by: str | None) -> Sample:
    finder = Finder(labels)
    file = _File(labels, path, encoding, finder.columns)
    reading = _FileReading(labels, file, labelled_by)
    for gold in finder.found(file.records):
        reading.add(gold)
    reading.require_sound(finder)
    return reading.sample


def column_sample(labels: Labels, name: str, chosen: Sequence[str], labelled_by: str | None) -> Sample:
    """`chosen` are the fields that the column may answer. A row whose cell is empty is not in the sample."""
    names = [field.name for field in labels.fields]
    if unknown := next((prefix for prefix in chosen if not under(names, prefix)), None):
        raise InputError(f"--field {unknown} is not in the output, which has: {', '.join(names)}.")
    wanted = {name for prefix in chosen for name in under(names, prefix)} or set(names)
    column = GoldColumn(name, labels.inputs, labels.added, [field for field in labels.fields if field.name in wanted])
    answered = {field.name for _, line in labels.lines() for field, _ in column.answers(line)}
    column.require_answers()
    reading = _Reading(labels, [field for field in labels.fields if field.name in answered])
    sample = reading.sample
    for key, line in labels.lines():
        cells, where = {field.name: cell for field, cell in column.answers(line)}, f"row {as_text(line.id)}"
        if not cells:
            reading.first_blank = reading.first_blank or f"{column.flag}, {where}"
        elif key in labels.example_keys:
            sample.examples += 1
        else:
            filled = [(field, cells.get(field.name, ABSENT)) for field in sample.fields]
            where = f"{column.flag}, {where}"
            sample.by[labelled_by or UNRECORDED] += reading.add_answer(key, answer_of(filled, where, line, {}), where)
    sample.warnings += column.leak(labels.provenance.shown_columns, str(labels.path))
    reading.require_answers(column.flag, "every answer is empty")
    reading.require_checks(column.flag)
    return sample


class _File:
    """Columns that are named as the fields are the gold. Only a file with none is read where a judge writes."""

    def __init__(self, labels: Labels, path: Path, encoding: str | None, inputs: list[str]) -> None:
        self.path, self.records = path, Spool[tuple[str, Row]]()
        self.added: dict[str, None] = {}
        names, first = [field.name for field in labels.fields], ""
        own, outputs, answering = set[str](), set[str](), dict[str, str]()
        keys = None
        for where, record in read_output(path, [*inputs, *names], encoding):
            self.records.add((where, record))
            first = first or ", ".join(record)
            # In a table every row has the same columns, so only a new set of them, or a cell of JSON, can add a field.
            if record.keys() == keys and not any(
                isinstance(cell, dict) or looks_like_json(cell) for cell in record.values()
            ):
                continue
            keys = dict.fromkeys(record).keys()
            for found, cell_of in ((own, own_cell), (outputs, output_cell)):
                found.update(f.name for f in labels.fields if f.name not in found and cell_of(record, f) is not ABSENT)
            for name in record.keys() - RUN_KEYS if is_line(record) and not own else ():
                self.added[name] = None
                if fitting := next((field for field in labels.fields if is_option(field, record[name])), None):
                    answering.setdefault(name, fitting.name)
        self.is_output = not own
        self.cell_of: Callable[[Row, Field], Any] = own_cell if own else output_cell
        self.fields = [field for field in labels.fields if field.name in (own or outputs)]
        if not self.fields:
            has = f"It has: {first}." if first else "It has no rows."
            raise InputError(f"{path} needs a column named as an output field is: {', '.join(names)}. {has}")
        if self.is_output and answering:
            name, field = next(iter(answering.items()))
            raise InputError(
                f"{path}: the added column '{name}' seems to hold answers. Name it {field} to have it read, "
                f"or remove it to have output.{field} read."
            )


class _Reading:
    """Gathers the answers, and refuses what would give figures that look like a result."""

    def __init__(self, labels: Labels, fields: list[Field]) -> None:
        self._labels, self.sample, self.first_blank = labels, Sample("gold", fields), ""
        options = (f.quoting.types if f.quoting else f.options if f.kind != "flag" else () for f in fields)
        self._checks = [(field, GoldCheck(field.name, each)) for field, each in zip(fields, options, strict=True)]

    def add_answer(self, key: str, answer: Any, where: str) -> bool:
        """False if the row has it already."""
        if other := self.sample.answers.get(key):
            # Rows that masking has made equal keep their own offsets.
            fields = (f for f in self.sample.fields if not (f.quoting and self._labels.provenance.is_masked))
            if not all(field.agrees(answer, other[0]) for field in fields):
                raise InputError(f"{where} and {other[1]} give one row two different answers. Keep one.")
            return False
        self.sample.answers.add((answer, where), key)
        for field, check in self._checks:
            if field.quoting:
                check.add([span.type for span in field.quoting.spans(field.value_in(answer, None))], [])
                continue
            # Any other kind of field was given its shape when its cell was read.
            label = self._labels[key].line.label if field.kind == "json" and not check.shapes_match else None
            judged = ABSENT if label is None else field.value_in(label)
            check.add(field.value_in(answer), [] if judged is ABSENT else [judged])
        return True

    def require_answers(self, gold: str, problem: str) -> None:
        sample, says_nothing = self.sample, any(check.says_nothing for _, check in self._checks)
        if self.first_blank and not says_nothing and all(map(how_to_say_nothing, sample.fields)):
            raise InputError(
                f"{self.first_blank}: {sample.fields[0].name} is empty, which may or may not be an answer. "
                f"{how_to_say_nothing(sample.fields[0])}: other empty cells then count as skipped. Or remove the row."
            )
        if not sample.answers:
            problem = "the judge was shown its rows as examples" if sample.examples else problem
            raise InputError(f"{gold}: {problem}. Give rows of the same input, each with its right answer.")

    def require_checks(self, gold: str) -> None:
        for _, check in self._checks:
            check.require(gold)


class _FileReading(_Reading):
    def __init__(self, labels: Labels, file: _File, labelled_by: str | None) -> None:
        super().__init__(labels, without_free_text(file.fields) if file.is_output else file.fields)
        self._file, self._labelled_by, self._first_unmatched = file, labelled_by, ""
        self._unmatched = self._without_id = self._marked = 0
        self._is_changed = False

    def add(self, gold: GoldRow) -> None:
        sample, cells = self.sample, [(field, self._file.cell_of(gold.record, field)) for field in self.sample.fields]
        is_failure = self._is_failure(gold.record, cells)
        is_answered = not is_failure and not all(is_empty(cell) for _, cell in cells)
        # A judge's line that is `ok` and holds only nulls has answered.
        is_answered |= self._file.is_output and gold.record.get("status") == "ok" and all(f.nullable for f, _ in cells)
        if gold.key is None:
            self._unmatched += is_answered
            self._without_id += is_answered and not gold.id
            self._first_unmatched = self._first_unmatched or (gold.where if is_answered else "")
        elif gold.key in self._labels.example_keys:
            sample.examples += is_answered
        elif is_answered:
            line = self._labels[gold.key].line if any(field.quoting for field, _ in cells) else None
            if self.add_answer(gold.key, answer := answer_of(cells, gold.where, line, gold.input), gold.where):
                self._credit(gold, gold.key, answer)
        elif is_failure and self._labels[gold.key].line.label is None:
            sample.unanswered.add(gold.key)
        else:
            sample.skipped += 1
            self.first_blank = self.first_blank or ("" if is_failure else gold.where)

    def _is_failure(self, record: Row, cells: list[tuple[Field, Any]]) -> bool:
        """Whether it is the line of a row that failed, and nobody has answered. A task may fall back on its input."""
        if not self._file.is_output or record.get("status", "ok") == "ok":
            return False
        given = [value for _, value in leaves(record["input"])] if is_line(record) else []
        return all(is_empty(cell) or (field.kind == "text" and cell in given) for field, cell in cells)

    def _credit(self, gold: GoldRow, key: str, answer: Any) -> None:
        sample = self.sample
        line = line_of(gold.record) if self._file.is_output else None
        review, model = line and line.review, line and self._labels.adapter.judge_of(line)
        sample.by[self._labelled_by or (review.by if review else f"a model ({model})" if model else UNRECORDED)] += 1
        self._marked += bool(review)
        if self._file.is_output and not (self._is_changed or review):
            self._is_changed = not all(field.agrees(self._labels[key].line.label, answer) for field in sample.fields)

    def require_sound(self, finder: Finder) -> None:
        sample, path = self.sample, str(self._file.path)
        self.require_answers(path, "no row is among the labels" if self._unmatched else "every answer is empty")
        self._require_other_answers()
        self.require_checks(path)
        if self._unmatched:
            self._account_for_unmatched(finder)
        if finder.by_id_alone:
            sample.warnings.append(
                f"{counted_as(finder.by_id_alone, 'gold row')} matched by id, with an input that is not the labels'."
            )

    def _require_other_answers(self) -> None:
        sample, file = self.sample, self._file
        if not file.is_output or self._is_changed or self._marked == len(sample.answers):
            return
        if self._marked:
            raise InputError(
                f"{file.path} holds the judge's own labels, but for {self._marked:,} reviewed rows. "
                "To score the judge against its reviews, leave out --gold."
            )
        if file.added or len(sample.answers) + len(sample.unanswered) + sample.examples == len(self._labels):
            unread = f" None of these is named so: {', '.join(file.added)}." if file.added else ""
            raise InputError(
                f"{file.path} holds the judge's own labels. Put the right answers in a column that is named as the "
                f"output field: {', '.join(field.name for field in self._labels.fields)}.{unread}"
            )

    def _account_for_unmatched(self, finder: Finder) -> None:
        """Rows that were not labelled may be left out. Rows whose text was garbled are seldom a random few."""
        sample, count = self.sample, self._unmatched
        problem = f"{counted_as(count, 'gold row')} not among the labels: see {self._first_unmatched}."
        are_unlabelled = finder.covers_all or (finder.ids_agree and not self._without_id and not finder.is_masked)
        if not are_unlabelled and count > _MOST_UNMATCHED_SHARE * (count + len(sample.answers) + sample.skipped):
            raise InputError(
                f"{problem} That is too many to leave out of the figures. "
                "Give each the labelled row's `id` or its exact text, or remove those that were never labelled."
            )
        sample.warnings.append(problem)
