"""`trainer predict`: streams a file through a student, to JSON Lines or a table."""

import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from labelwright.files import atomic_write, json_line
from labelwright.formats import SUFFIXES
from labelwright.student import Manifest, Student
from labelwright.tables import is_table, write_rows
from labelwright.tables.cells import Spelling
from labelwright.tables.delimited import write_cells
from trainer.data import rows_of
from trainer.data.examples import NewRow
from trainer.inference.scoring import judge_file
from trainer.inference.verdicts import Prediction, TablePrediction, columns_of

Predicted = Iterator[tuple[NewRow, Prediction | TablePrediction]]


def write_predictions(student: Student, path: Path, output: Path | None, encoding: str | None = None) -> str:
    """To standard output if there is no `output`. Returns a tally for the user."""
    model, rows, flagged = student.manifest, 0, 0
    top_key = rows_of(model).top_key

    def predicted() -> Predicted:
        nonlocal rows, flagged
        for window, verdicts in judge_file(student, path, encoding):
            yield from ((row, verdicts.prediction(n, row.ids)) for n, row in enumerate(window))
            sys.stdout.flush()
            rows += len(window)
            flagged += int(verdicts.given.any(axis=1).sum())

    records = (record_of(prediction, top_key) for _, prediction in predicted())
    if output is None:
        sys.stdout.buffer.writelines(map(json_line, records))
    elif is_table(output):
        _write_table(output, _grid(model, predicted()))
    else:
        write_rows(output, lambda: records)  # JSON takes one pass.
    return f"{rows:,} rows" + ("" if any(field.is_exclusive for field in model.outputs) else f", {flagged:,} flagged")


def record_of(prediction: Prediction | TablePrediction, top_key: str) -> dict[str, Any]:
    record = dict(prediction.ids)
    if isinstance(prediction, TablePrediction):
        record |= {"label": prediction.label, "confidence": prediction.confidence}
        record |= {} if prediction.expected is None else {"expected": prediction.expected}
    record |= {"scores": prediction.scores, "labels": prediction.labels, top_key: prediction.top_label}
    record |= {"evidence_span": prediction.evidence_span} if isinstance(prediction, Prediction) else {}
    return record | {"cut": True} if prediction.cut else record


def _grid(model: Manifest, predicted: Predicted) -> Iterator[tuple[list[Any], list[Any]]]:
    """The header and each row, in two parts, of which the second holds the many columns of numbers.

    There is a column for each label, or for each of several fields, so that the file reads back as the same labels.
    """
    kind, is_several = rows_of(model), len(model.outputs) > 1
    for number, (row, prediction) in enumerate(predicted):
        cells = {**prediction.ids, **kind.cells(row)}
        answers = columns_of(prediction) if isinstance(prediction, TablePrediction) else {}
        if not is_several:
            answers.pop("label", None)
            cells[kind.top_key] = prediction.top_label
        cells |= {_apart(name, cells): value for name, value in (answers | {"cut": int(prediction.cut)}).items()}
        labels = {} if is_several else prediction.labels
        if not number:
            yield list(cells), [*(_apart(name, cells) for name in labels), *(f"score_{name}" for name in model.labels)]
        yield list(cells.values()), [*labels.values(), *prediction.scores.values()]


def _apart(name: str, cells: dict[str, Any]) -> str:
    return f"label_{name}" if name in cells else name


def _write_table(output: Path, grid: Iterator[tuple[list[Any], list[Any]]]) -> None:
    header = [*chain(*next(grid, (["id"], [])))]
    if SUFFIXES[output.suffix.lower()].module == "delimited":
        # `write_rows` would take two passes, and look at every number in each.
        spell = Spelling(typed=False).write
        with atomic_write(output) as file:
            rows = ([*map(spell, cells), *numbers] for cells, numbers in grid)
            write_cells(file, chain([map(spell, header)], rows), output)
        return
    with tempfile.TemporaryFile(dir=output.parent) as spool:
        spool.writelines(json_line(cells + numbers) for cells, numbers in grid)

        def spooled() -> Iterator[dict[str, Any]]:
            spool.seek(0)
            return (dict(zip(header, json.loads(line), strict=True)) for line in spool)

        write_rows(output, spooled)
