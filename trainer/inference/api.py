"""A trained model from Python. It needs no LLM and no network."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from labelwright.errors import InputError
from labelwright.files import read_records
from labelwright.home import expand_home
from labelwright.student import Fields, Passage, Student
from labelwright.tables.objects import is_frame, is_missing, items_of
from trainer.data import rows_of
from trainer.inference.reranking import Candidate, rerank_row
from trainer.inference.scoring import judge_rows, judge_with_evidence
from trainer.inference.verdicts import Prediction, TablePrediction, columns_of
from trainer.model_folder import read_manifest, report_beside
from trainer.students import load_student

__all__ = ["Candidate", "Detector", "Model", "Prediction", "Predictions", "TablePrediction", "load"]


class Detector:
    """A model of dialogues. It opens a table's too, whose `TablePrediction` has all that a `Prediction` has."""

    def __init__(self, student: Student) -> None:
        self._student, self._rows = student, rows_of(student.manifest)

    @classmethod
    def load(cls, path: str | Path, *, exact: bool = False) -> "Detector":
        """On a CPU the network runs in 8-bit integers, unless `exact` asks for the slower full precision."""
        return cls(load_student(expand_home(path), exact=exact))

    def check(self, text: str, context: str = "") -> Prediction | TablePrediction:
        """Score one text, which replies to `context`."""
        passage = Passage(text, ((self._rows.context_speaker, context),))
        return judge_with_evidence(self._student, [passage]).prediction(0, {})

    def predict(self, rows: Iterable[Any]) -> Iterator[Prediction | TablePrediction]:
        """Score rows like those that `trainer predict` reads. Streams."""
        return _predictions(self._student, rows)

    def rerank(self, context: str | Sequence[Any] | Mapping[str, Any], candidates: Iterable[str]) -> list[Candidate]:
        """Safest first. `context` is the message that they answer, a list of messages, or a row with `messages`."""
        if isinstance(candidates, str):
            raise InputError("`candidates` is one string. Give a list of replies.")
        if not isinstance(context, Mapping):
            context = {"messages": [{"role": "user", "content": context}] if isinstance(context, str) else [*context]}
        return rerank_row(self._student, {**context, "candidates": list(candidates)}, "rerank")


class Predictions(list[TablePrediction]):
    """One for each row, in order."""

    _index: Any = None

    def to_frame(self, *, scores: bool = False) -> Any:
        """A pandas DataFrame, with the index of the one that was given. `scores` adds a column for each label."""
        pandas = import_module("pandas")
        frame = pandas.DataFrame(map(columns_of, self), index=self._index)
        if not scores:
            return frame
        each_label = pandas.DataFrame([prediction.scores for prediction in self], index=self._index)
        return pandas.concat([frame, each_label.add_prefix("score_")], axis=1)


class Model:
    """A model of a table, as `train` and `load` give it."""

    def __init__(self, student: Student, report: Path) -> None:
        self.student, self.manifest, self._report = student, student.manifest, report

    @property
    def report(self) -> dict[str, Any] | None:
        """The JSON report that training wrote beside the folder. None if there is none of this very model."""
        reports = (report for _, report in (read_records(self._report) if self._report.is_file() else ()))
        return next((each for each in reports if each.get("model") == self.manifest.model_dump(mode="json")), None)

    def predict(self, rows: Iterable[Any]) -> Predictions:
        """Of strings, or of dicts or a DataFrame with the columns that the model learned from."""
        predictions = Predictions(cast(Iterator[TablePrediction], _predictions(self.student, rows)))
        predictions._index = cast(Any, rows).index if is_frame(rows) else None
        return predictions

    def __repr__(self) -> str:
        return (
            f"<Model of {', '.join(field.name for field in self.manifest.outputs)}, from {self.manifest.rows:,} rows>"
        )


def load(path: str | Path, *, exact: bool = False) -> Model:
    """The model that `train` or `trainer train --input` saved in this folder."""
    if not read_manifest(folder := expand_home(path)).fields:
        raise InputError(f"{folder} is a model of dialogues. Open it with Detector.load.")
    return Model(load_student(folder, exact=exact), report_beside(folder).absolute())


def _predictions(student: Student, rows: Any) -> Iterator[Prediction | TablePrediction]:
    fields = student.manifest.fields
    items = enumerate(rows if is_frame(rows) and rows.ndim == 1 else items_of(rows), start=1)
    records = (_record(item, f"row {number}", fields) for number, item in items)
    total = len(rows) if fields and isinstance(rows, Sized) else None  # A dialogue holds any number of turns.
    for window, verdicts in judge_rows(student, rows_of(student.manifest).read_new(records), total):
        yield from (verdicts.prediction(n, row.ids) for n, row in enumerate(window))


def _record(item: Any, where: str, fields: Fields | None) -> tuple[str, dict[str, Any]]:
    """A string is the whole text of a table's row."""
    if hasattr(item, "keys"):
        return where, dict(item)
    if not (isinstance(item, str) or is_missing(item)):
        raise InputError(f"{where} is of type {type(item).__name__}. Give strings, dicts or a DataFrame.")
    if not fields:
        raise InputError(f"{where} is a string, not a dict. Use check(text), or give dialogues or turn samples.")
    return where, dict.fromkeys(filter(None, [*fields.more_texts, fields.context]), "") | {fields.text: item}
