"""`trainer triage`: keeps the rows that the student can label as well as promised, and passes on the rest."""

import tempfile
from array import array
from collections.abc import Sequence
from pathlib import Path
from statistics import mode

import numpy as np

from labelwright.files import atomic_write, check_writable, json_line
from labelwright.student import Example, Student
from trainer.data import rows_of
from trainer.data.examples import Scores, truth_of
from trainer.inference.certify import RISK, Certificate, certify, fewest_rows
from trainer.inference.predictions import record_of
from trainer.inference.scoring import judge_all, judge_file


def triage_file(
    student: Student,
    held_out: Sequence[Example],
    path: Path,
    kept: Path,
    sent: Path,
    agreement: float,
    encoding: str | None,
) -> str:
    """Write each row of `path` to `kept` or to `sent`, in order. Returns what to tell the user."""
    model, sureness, origins = student.manifest, array("d"), list[str | None]()
    kind = rows_of(model)
    check_writable(kept)
    with tempfile.TemporaryFile(dir=kept.parent) as spool:
        for window, verdicts in judge_file(student, path, encoding):
            sureness.extend(verdicts.confidence)
            for n, row in enumerate(window):
                origins.append(None if verdicts.empty[n] else row.origin)
                spool.write(json_line(record_of(verdicts.prediction(n, row.ids), kind.top_key)))
                spool.write(json_line({**row.ids, **row.record}))
        # Agreement on one origin promises nothing about another, nor about another mix of them.
        origin = kind.usual_origin if kind.usual_origin in origins or not any(origins) else mode(origins)
        covered = np.array([each == origin for each in origins], dtype=bool)
        alike = [example for example in held_out if example.origin == origin]
        certificate = _certificate(student, np.array(sureness)[covered], alike, agreement)
        stays = covered & (np.array(sureness) >= (certificate.cutoff if certificate else np.inf))
        spool.seek(0)
        with atomic_write(kept) as kept_file, atomic_write(sent) as sent_file:
            for keep, prediction, record in zip(stays, spool, spool, strict=True):
                (kept_file if keep else sent_file).write(prediction if keep else record)
    others = (
        ""
        if covered.all() or not origin
        else f"Only {origin} turns count: the other {(~covered).sum():,} are passed on.\n"
    )
    return (
        f"{others}{_explain(certificate, alike, agreement, kind.model_noun)}\n"
        f"Labelled by the {kind.model_noun}: {stays.sum():,} rows, in {kept}\n"
        f"For the labeler: {(~stays).sum():,} rows, in {sent}\n"
        f"Calls saved: {stays.sum() / max(1, len(stays)):.0%}"
    )


def _certificate(student: Student, new: Scores, held_out: Sequence[Example], agreement: float) -> Certificate | None:
    if len(held_out) < fewest_rows(agreement):
        return None
    verdicts, model = judge_all(student, held_out), student.manifest
    agrees = (verdicts.given == truth_of(held_out, list(model.labels))).min(axis=1)
    return certify(new, verdicts.confidence, agrees, [example.group for example in held_out], agreement)


def _explain(certificate: Certificate | None, held_out: Sequence[Example], agreement: float, noun: str) -> str:
    promise = f"{100 * agreement:g}% agreement"
    if certificate:
        return (
            f"Certified at {1 - RISK:.0%} confidence: at least {promise} with the teacher on the rows kept. "
            f"The {noun} agreed on {certificate.agreed:,} of the {certificate.checked:,} held-out rows "
            "that it was as sure of.\nThis holds for new rows that are like the held-out ones, and over all rows: it "
            "promises no recall of a rare label."
        )
    if len(held_out) < fewest_rows(agreement):
        return (
            f"Too few labels to certify anything: {promise} takes at least {fewest_rows(agreement):,} held-out rows "
            f"like the new ones, and there are {len(held_out):,}. Label more, or lower --agreement."
        )
    return (
        f"Nothing is certified: {len(held_out):,} held-out labels are too few, or the {noun} is wrong too often, to "
        f"show {promise} even on its surest rows. Label more, or lower --agreement."
    )
