"""`--gold-field`: each run's score against right answers that its rows carry."""

from collections.abc import Sequence
from typing import Any

from labeler.quality.compare.agreement import FieldAgreement, Figures, values_of
from labeler.quality.compare.classes import Classes
from labeler.quality.compare.runs import Lines, Run
from labeler.quality.compare.scores import Marks
from labeler.quality.gold_check import GoldCheck
from labeler.quality.gold_column import GoldColumn
from labeler.quality.overlap import MEASURES, overlap
from labeler.quality.spans import PLACEHOLDER
from labeler.quality.values import NO, NOTHING, YES, as_list, as_text, is_blank, loosely, parsed
from labeler.tasks.scoring import percent
from labelwright.errors import InputError
from labelwright.statistics import Value


class GoldField:
    """A failed row counts as wrong, or else a prompt could gain by failing on the hard rows."""

    def __init__(self, name: str, runs: Sequence[Run], fields: Sequence[FieldAgreement]) -> None:
        inputs, added = ({key: None for run in runs for key in getattr(run, part)} for part in ("inputs", "added"))
        self._column = GoldColumn(name, inputs, added, fields)
        self._fields, self._runs = {field.name: field for field in fields}, len(runs)
        self._checks, self._classes, self._blank = dict[str, GoldCheck](), dict[str, Classes](), 0
        # The later run's answers may have been corrected, but a masked run's may have lost their words.
        self._order = sorted(range(len(runs)), key=lambda place: (runs[place].record.is_masked, -place))
        self.warnings = [each for run in runs for each in self._column.leak(run.record.shown_columns, run.name)]
        self.measures: dict[str, Value] = {}
        for field in fields:
            named = {f"span {title}": value for title, value in MEASURES.items()} if field.quoting else {}
            self.measures |= {f"{title} of {field.name}": v for title, v in (named or {"accuracy": percent}).items()}

    def mark(self, lines: Lines) -> tuple[dict[str, Any], Marks]:
        """A row's right answers by field, and its counts."""
        cells = next(filter(None, (self._column.answers(lines[place]) for place in self._order)), [])
        answers, marks = {}, Marks()
        outputs = [values_of(line) if line.is_ok else None for line in lines]
        for field, cell in cells:
            if is_blank(cell) and not field.holds_null:  # Beside other answers, an empty one means null.
                continue
            if field.name not in self._checks:
                self._checks[field.name] = GoldCheck(field.name, field.labels)
                if field.is_label or field.quoting:
                    self._classes[field.name] = Classes(field, self._runs)
            answer = None if is_blank(cell) else self._typed(cell, field)
            mark = self._mark_spans if field.quoting else self._mark
            answers[field.name] = mark(field, answer, lines, outputs, marks)
        self._blank += not answers
        return answers, marks

    def _mark(self, field: FieldAgreement, answer: Any, _: Lines, outputs: list[Figures | None], marks: Marks) -> Any:
        name, right = field.name, loosely(answer)
        self._checks[name].add(answer, [output.get(name) for output in outputs if output is not None])
        marks[f"accuracy of {name}"] = [(int(o is not None and loosely(o.get(name)) == right), 1) for o in outputs]
        if classes := self._classes.get(name):
            classes.add_labels(answer, outputs)
        return answer

    def _mark_spans(
        self, field: FieldAgreement, answer: Any, lines: Lines, outputs: list[Figures | None], marks: Marks
    ) -> Any:
        quoting = field.quoting
        assert quoting
        values = [(output or {}).get(field.name) for output in outputs]
        texts = [quoting.source(line.input) for line in lines]
        # Where only some runs were masked, the offsets of all point into the text of the others.
        own = min(texts, key=lambda text: bool(PLACEHOLDER.search(text)))
        try:
            placed = quoting.placed(answer, own, values)
        except InputError as error:
            raise InputError(f"{self._column.flag}: in row {as_text(lines[0].id)}, {error}") from None
        right, given = quoting.spans(placed), list(map(quoting.spans, values, texts))
        self._checks[field.name].add([span.type for span in right], [])
        counts = [overlap(spans, right) for spans in given]
        marks.update({f"span {title} of {field.name}": counts for title in MEASURES})
        self._classes[field.name].add_spans(right, given)
        return placed

    def classes(self) -> Figures:
        return {name: classes.figures() for name, classes in self._classes.items()}

    def require_sound(self) -> None:
        """Once every row is marked, refuses gold that gives no sound score."""
        self._column.require_answers()
        for name, check in self._checks.items():
            check.require(self._column.flag)
            field = self._fields[name]
            nothing = "[]" if "[]" in field.values else NOTHING if field.holds_null else None
            if self._blank and nothing and self._column.is_one_answer and not check.says_nothing:
                raise InputError(
                    f"{self._column.flag} is empty in {self._blank:,} rows, which may or may not be their answer. "
                    f"Write {nothing} where {name} should be empty: the other empty cells are then left out."
                )

    def _typed(self, cell: Any, field: FieldAgreement) -> Any:
        word = loosely(cell)
        if word == NOTHING and field.holds_null and not any(loosely(value) == NOTHING for value in field.values):
            return None
        if field.flags and word in (*YES, *NO):
            return field.flags[word in YES]
        if field.holds_lists:
            return as_list(cell)
        # Where the judge gives no list, a list is refused for its shape.
        return parsed(cell) if field.holds_numbers or isinstance(parsed(cell), list) else cell
