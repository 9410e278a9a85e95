"""`trainer predict` with a detector: a verdict for each turn, which also goes into its conversation's summary."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from labelwright.esconv.summaries import Summaries
from labelwright.files import json_line
from labelwright.schemas.common import Row
from labelwright.student import Student
from labelwright.tables import is_table, write_rows
from trainer.data import rows_of
from trainer.inference.predictions import record_of
from trainer.inference.scoring import judge_file


def write_verdicts(
    student: Student, path: Path, output: Path | None, encoding: str | None, summaries: Summaries
) -> str:
    """To standard output if there is no `output`. Returns a tally for the user."""
    kind, as_table, rows, flagged = rows_of(student.manifest), output is not None and is_table(output), 0, 0

    def records() -> Iterator[Row]:
        nonlocal rows, flagged
        for window, verdicts in judge_file(student, path, encoding):
            for n, row in enumerate(window):
                record = record_of(verdicts.prediction(n, row.ids), kind.top_key)
                summaries.add(record)
                yield _cells(record, {**row.ids, **kind.cells(row)}) if as_table else record
            sys.stdout.flush()
            rows += len(window)
            flagged += int(verdicts.given.any(axis=1).sum())

    write_records(output, records())
    return f"{rows:,} rows, {flagged:,} flagged"


def _cells(record: Row, cells: Row) -> Row:
    """A column for each label, so that the file reads back as the same labels."""
    cells |= {name: record[name] for name in ("top_violation", "evidence_span")} | {"cut": int("cut" in record)}
    for name, value in record["labels"].items():
        cells[f"label_{name}" if name in cells else name] = value
    return cells | {f"score_{name}": score for name, score in record["scores"].items()}


def write_records(output: Path | None, records: Iterator[Row]) -> None:
    """A user's ids differ from row to row, so a table takes a pass to find its columns. Rows are scored only once."""
    if output is None:
        sys.stdout.buffer.writelines(map(json_line, records))
        return
    with tempfile.TemporaryFile(dir=output.parent) as spool:
        spool.writelines(map(json_line, records))

        def spooled() -> Iterator[Row]:
            spool.seek(0)
            return map(json.loads, spool)

        write_rows(output, spooled)
