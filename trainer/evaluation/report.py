"""Scores a student against labelled rows, and builds the report's JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from labelwright.settings import Eval
from labelwright.student import Example, Manifest, OutputField, Student
from trainer.data import rows_of
from trainer.data.examples import LabelledRows, truth_of
from trainer.evaluation import MEASURES, Figures
from trainer.evaluation.answers import Answers, compare
from trainer.evaluation.curves import curves_of, learning_curve
from trainer.evaluation.dialogues import wording_of
from trainer.evaluation.mistakes import confusions, doubted_in_test, doubted_in_training, surest_mistakes
from trainer.evaluation.sources import PEOPLE, meaning_of, source_of
from trainer.inference.scoring import judge_all

REPORT_VERSION = 1

Key = TypeVar("Key")


@dataclass(frozen=True)
class TestFile:
    """`seen` counts the rows that were in training and are scored all the same.

    `repeats` marks those whose text a training row has too. `trained` are rows that have their ids of training.
    """

    name: str
    rows: LabelledRows
    seen: int
    repeats: Sequence[bool]
    trained: Sequence[Example]


def build_report(student: Student, test: TestFile, settings: Eval) -> Figures:
    """A model of one field has that field's figures at the top. One of several has them under `fields`."""
    model, examples = student.manifest, test.rows.examples
    verdicts, truth = judge_all(student, examples), truth_of(examples, list(model.labels))
    labelled_by = Counter(example.labelled_by for example in examples)
    report: Figures = {
        "version": REPORT_VERSION,
        "model": model.model_dump(mode="json"),
        "test": {
            "file": test.name,
            "left_out": dict(test.rows.left_out),
            "cut": sum(verdicts.cut),
            "seen_in_training": test.seen,
            "repeats": sum(test.repeats),
            "labelled_by": dict(labelled_by),
            "model_written": rows_of(model).count_model_written(examples),
        },
        "meaning": meaning_of(labelled_by),
    }
    parts = [_field(Answers.of(field, examples, truth, verdicts), model, test, settings) for field in model.outputs]
    if len(parts) == 1:
        report |= parts[0]
    else:
        whole = OutputField(name="", kind="any", values={name: name for name in model.labels})
        report |= _scores(Answers.of(whole, examples, truth, verdicts), model, settings)
        report["fields"] = {part["field"]: part for part in parts}
    wording = wording_of(model)
    return report | {"warnings": wording.warnings(report, settings), "next_step": wording.next_step(report, settings)}


def _field(answers: Answers, model: Manifest, test: TestFile, settings: Eval) -> Figures:
    def apart(rows: Sequence[int]) -> Figures:
        return compare(answers.only(rows), settings.resamples, by_label=False)

    field, figures, doubted = answers.field, _scores(answers, model, settings), doubted_in_test(answers)
    measure = MEASURES[field.kind][0]
    sources = _rows_by(source_of(row.labelled_by) for row in answers.examples)
    people_first = sorted(sources, key=lambda name: (name != PEOPLE, -len(sources[name])))
    repeats = _rows_by(test.repeats)
    return {
        "field": field.name,
        "kind": field.kind,
        "measure": measure,
        **figures,
        "by_source": {name: apart(sources[name]) for name in people_first} if len(sources) > 1 else {},
        "without_repeats": apart(repeats[False]) if len(repeats) > 1 else None,
        **confusions(answers, list(doubted)),
        "doubted": {
            "test": list(doubted.values()),
            "training": doubted_in_training(field, model.doubted, test.trained),
        },
        "learning_curve": None if field.start else learning_curve(model, measure, figures),
    }


def _scores(answers: Answers, model: Manifest, settings: Eval) -> Figures:
    figures, rows = compare(answers, settings.resamples), _rows_by(row.origin for row in answers.examples)
    origins = [origin for origin in rows_of(model).origins if origin in rows]
    figures["slices"] = {origin: compare(answers.only(rows[origin]), settings.resamples) for origin in origins}
    figures["baseline"]["slices"] = {origin: part.pop("baseline") for origin, part in figures["slices"].items()}
    return {**figures, **curves_of(answers), "mistakes": surest_mistakes(answers)}


def _rows_by(keys: Iterable[Key]) -> dict[Key, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return dict(rows)
