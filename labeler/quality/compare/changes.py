"""The rows on which the runs differ, and what each later run did to them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from labeler.quality import spans
from labeler.quality.compare.agreement import FieldAgreement, Figures, values_of
from labeler.quality.compare.classes import FAILED
from labeler.quality.compare.runs import Lines, Run, letter
from labeler.quality.compare.scores import Marks
from labeler.quality.labels import text_of
from labeler.quality.values import spelled
from labelwright.labels.spool import Spool
from labelwright.statistics import Value

_RIGHT = 100 - 1e-9


class Changes:
    """Of the `flips` every run has a label, and of the `failures` only some. `verdicts` counts each run's."""

    def __init__(
        self,
        runs: Sequence[Run],
        fields: Sequence[FieldAgreement],
        deciding: Sequence[FieldAgreement],
        measures: Mapping[str, Value],
    ) -> None:
        self._run, self._fields, self._deciding, self._measures = runs[0], fields, deciding, measures
        self._letters = [letter(place) for place in range(len(runs))]
        self.flips, self.failures = Spool[Figures](), Spool[Figures]()
        self.verdicts = {run: Counter[str]() for run in self._letters[1:]}

    def add(self, lines: Lines, answers: Mapping[str, Any], marks: Marks) -> None:
        first = lines[0]
        if all(line.label == first.label for line in lines):
            return
        outputs = [values_of(line) if line.is_ok else None for line in lines]
        fields, keys = {}, []
        for field in (field for field in self._fields if field in self._deciding or field.name in answers):
            values = [
                FAILED if o is None else field.spelled(o.get(field.name), x)
                for o, x in zip(outputs, lines, strict=True)
            ]
            if len(set(values)) > 1:
                fields[field.name] = self._shown(field, values, lines, outputs, answers)
                keys.append(values)
        if not fields:
            return
        changed = [n for n in range(1, len(lines)) if any(values[n] != values[0] for values in keys)]
        verdicts = {self._letters[n]: verdict for n in changed if (verdict := self._verdict(marks, n))}
        for run, verdict in verdicts.items():
            self.verdicts[run][verdict] += 1
        subject = self._run.adapter.subject(first)
        text = text_of(subject, self._run.record.shown_columns)
        change = {"id": first.id, "input": subject, "text": text, "fields": fields, "verdicts": verdicts}
        (self.failures if None in outputs else self.flips).add(change)

    def _shown(
        self,
        field: FieldAgreement,
        values: list[str],
        lines: Lines,
        outputs: list[Figures | None],
        answers: Mapping[str, Any],
    ) -> dict[str, str]:
        """Each run's value under its letter, and the `gold`."""
        name, keys = field.name, [run.lower() for run in self._letters]
        shown = dict(zip(keys, values, strict=True)) | ({"gold": spelled(answers[name])} if name in answers else {})
        if not field.quoting:
            return shown
        given = zip(keys, outputs, lines, strict=True)
        found = {key: field.spans_in(output.get(name), line) for key, output, line in given if output is not None}
        found |= {"gold": field.quoting.spans(answers[name])} if name in answers else {}
        shared = set.intersection(*map(set, found.values()))
        return shown | {key: spans.in_words(each, shared) for key, each in found.items()}

    def _verdict(self, marks: Marks, place: int) -> str | None:
        """Against the first run. A row with several answers or spans can get `better` and yet not be `fixed`."""
        scores = [
            (self._measures[name](counts[0]), self._measures[name](counts[place])) for name, counts in marks.items()
        ]
        # A score is undefined where there was nothing to get wrong.
        pairs = [(100 if a is None else a, 100 if b is None else b) for a, b in scores]
        if not pairs:
            return None
        was_right, is_right = (min(side) >= _RIGHT for side in zip(*pairs, strict=True))
        if was_right or is_right:
            return "still right" if was_right and is_right else "fixed" if is_right else "broken"
        defined = [(a, b) for a, b in scores if a is not None and b is not None]
        rose, fell = any(b > a for a, b in defined), any(b < a for a, b in defined)
        return "still wrong" if rose == fell else "better" if rose else "worse"
