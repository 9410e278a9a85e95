"""Runs a student over rows, a window at a time, and turns its scores into labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from labelwright.files import Unchanged
from labelwright.student import Example, Passage, Student
from labelwright.terminal import ProgressBar, warn
from trainer.data import rows_of
from trainer.data.examples import NewRow
from trainer.inference.evidence import evidence_spans
from trainer.inference.verdicts import Verdicts
from trainer.students.thresholds import decide

__all__ = ["CUT_ROWS", "Verdicts", "judge", "judge_all", "judge_file", "judge_rows", "judge_with_evidence", "windows"]

CUT_ROWS = "{:,} rows were longer than the encoder can read, and were cut as in training."

_WINDOW_ROWS = 256

Item = TypeVar("Item")


def windows(rows: Iterable[Item]) -> Iterator[list[Item]]:
    pending = iter(rows)
    while window := list(islice(pending, _WINDOW_ROWS)):
        yield window


def judge(student: Student, passages: Sequence[Passage]) -> Verdicts:
    model, scored = student.manifest, student.predict(passages)
    empty = np.fromiter(map(rows_of(model).is_empty, passages), dtype=bool)
    given = decide(scored.scores, model.thresholds, model.outputs) & ~empty[:, None]
    return Verdicts(model, scored.scores, given, scored.cut, scored.baseline, empty, teacher=scored.teacher)


def judge_with_evidence(student: Student, passages: Sequence[Passage]) -> Verdicts:
    """A detector's flagged replies are scored again, a sentence at a time."""
    verdicts = judge(student, passages)
    if student.manifest.fields:
        return verdicts
    tops = [top if given.any() else None for top, given in zip(verdicts.top_labels, verdicts.given, strict=True)]
    return replace(verdicts, evidence=evidence_spans(student, passages, tops))


def judge_rows(
    student: Student, rows: Iterable[NewRow], total: int | None = None
) -> Iterator[tuple[list[NewRow], Verdicts]]:
    """Shows progress, against the `total` if that is known."""
    cut = empty = 0
    with ProgressBar("Scoring", total) as progress:
        for window in windows(rows):
            verdicts = judge_with_evidence(student, [row.passage for row in window])
            yield window, verdicts
            cut, empty = cut + sum(verdicts.cut), empty + int(verdicts.empty.sum())
            progress.advance(len(window))
    if cut:
        warn(CUT_ROWS.format(cut))
    if empty:
        warn(f"{empty:,} rows have no text, and so get no label.")


def judge_file(student: Student, path: Path, encoding: str | None) -> Iterator[tuple[list[NewRow], Verdicts]]:
    kind, unchanged = rows_of(student.manifest), Unchanged(path)
    records = partial(kind.records, path, encoding)
    return judge_rows(student, kind.read_new(unchanged.rows(records), unchanged.rows(records)))


def judge_all(student: Student, examples: Sequence[Example]) -> Verdicts:
    parts = []
    with ProgressBar("Scoring", len(examples)) as progress:
        for window in windows(examples):
            parts.append(judge(student, [example.passage for example in window]))
            progress.advance(len(window))
    baselines = [part.baseline for part in parts if part.baseline is not None]
    return Verdicts(
        student.manifest,
        scores=np.vstack([part.scores for part in parts]),
        given=np.vstack([part.given for part in parts]),
        cut=[bool(cut) for part in parts for cut in part.cut],
        baseline=np.vstack(baselines) if baselines else None,
        empty=np.concatenate([part.empty for part in parts]),
    )
