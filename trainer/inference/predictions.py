"""`trainer predict`: streams a file through a student, to JSON Lines or a table."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labelwright.files import json_line
from labelwright.student import Manifest, Student
from labelwright.tables import is_table, write_rows
from trainer.data import rows_of
from trainer.inference.scoring import judge_file
from trainer.inference.verdicts import Prediction, TablePrediction, columns_of


def write_predictions(student: Student, path: Path, output: Path | None, encoding: str | None = None) -> str:
    """To standard output if there is no `output`. Returns a tally for the user."""
    model, rows, flagged = student.manifest, 0, 0
    kind, as_table = rows_of(model), output is not None and is_table(output)

    def records() -> Iterator[dict[str, Any]]:
        nonlocal rows, flagged
        for window, verdicts in judge_file(student, path, encoding):
            for n, row in enumerate(window):
                prediction = verdicts.prediction(n, row.ids)
                yield (
                    _cells(prediction, kind.cells(row), kind.top_key, model)
                    if as_table
                    else record_of(prediction, kind.top_key)
                )
            sys.stdout.flush()
            rows += len(window)
            flagged += int(verdicts.given.any(axis=1).sum())

    if output is None:
        sys.stdout.buffer.writelines(map(json_line, records()))
    else:
        _write_scoring_once(output, records())
    return f"{rows:,} rows" + ("" if any(field.is_exclusive for field in model.outputs) else f", {flagged:,} flagged")


def _write_scoring_once(output: Path, records: Iterator[dict[str, Any]]) -> None:
    with tempfile.TemporaryFile(dir=output.parent) as spool:
        spool.writelines(map(json_line, records))

        def spooled() -> Iterator[dict[str, Any]]:
            spool.seek(0)
            return map(json.loads, spool)

        write_rows(output, spooled)


def record_of(prediction: Prediction | TablePrediction, top_key: str) -> dict[str, Any]:
    record = dict(prediction.ids)
    if isinstance(prediction, TablePrediction):
        record |= {"label": prediction.label, "confidence": prediction.confidence}
        record |= {} if prediction.expected is None else {"expected": prediction.expected}
    record |= {"scores": prediction.scores, "labels": prediction.labels, top_key: prediction.top_label}
    return record | {"cut": True} if prediction.cut else record


def _cells(
    prediction: Prediction | TablePrediction, texts: dict[str, str], top_key: str, model: Manifest
) -> dict[str, Any]:
    """A column for each label, or for each of several fields, so that the file reads back as the same labels."""
    answers = columns_of(prediction) if isinstance(prediction, TablePrediction) else {}
    cells = {**prediction.ids, **texts}
    if model.output_fields[1:]:
        cells |= {f"label_{name}" if name in cells else name: value for name, value in answers.items()}
        cells.setdefault("cut", int(prediction.cut))
    else:
        cells |= {top_key: prediction.top_label} | {name: answers[name] for name in list(answers)[1:]}
        cells.setdefault("cut", int(prediction.cut))
        for name, value in prediction.labels.items():
            cells[f"label_{name}" if name in cells else name] = value
    return cells | {f"score_{name}": score for name, score in prediction.scores.items()}
