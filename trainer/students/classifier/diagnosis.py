"""What training finds out about the labels themselves: which look wrong, and whether more would help."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelwright.student import CurvePoint, Doubt, Example, Manifest, OutputField
from trainer.data.examples import Scores, Truth, truth_of
from trainer.students.blending import Blend
from trainer.students.classifier.blending import best_threshold
from trainer.students.classifier.lesson import Lesson
from trainer.students.classifier.ngrams import held_out_logits
from trainer.students.thresholds import confidence, decide

_MOST_DOUBTS = 50
_LEAST_SURENESS = 0.8
_FEWEST_CURVE_ROWS = 200


def doubts(model: Manifest, examples: Sequence[Example], scores: Scores) -> list[Doubt]:
    """The rows that `scores` most surely label otherwise, in any one field."""
    names = np.array(list(model.labels))
    truth, suggested = truth_of(examples, list(model.labels)), decide(scores, [0.5] * len(names), model.outputs)
    sureness = np.zeros(len(scores))
    for field in model.outputs:
        differs = (truth != suggested)[:, field.columns]
        if field.is_exclusive:
            sureness = np.maximum(sureness, differs.any(axis=1) * confidence(scores, suggested, [field]))
        else:
            sureness = np.maximum(sureness, (differs * abs(scores - truth)[:, field.columns]).max(axis=1))
    return [
        Doubt(
            ids=dict(examples[row].ids),
            given=names[truth[row]].tolist(),
            suggested=names[suggested[row]].tolist(),
            confidence=round(sureness[row], 4),
        )
        for row in np.argsort(-sureness, kind="stable")[:_MOST_DOUBTS]
        if sureness[row] >= _LEAST_SURENESS
    ]


def learning_curve(lesson: Lesson, features: Any, seed: int) -> list[CurvePoint]:
    """The first field's score on one fold, for n-grams that learned from more and more of the others."""
    field, scored = lesson.fields[0], lesson.folds == 0
    rows, truth = np.random.default_rng(seed).permutation(np.flatnonzero(~scored)), lesson.truth[:, field.columns]
    if len(rows) < _FEWEST_CURVE_ROWS:
        return []
    points = []
    for size in (len(rows) // part for part in (8, 4, 2, 1)):
        logits = held_out_logits(features, truth, [field], rows[:size], scored)
        scores = Blend.fit([logits], truth[scored], field.is_exclusive).scores([logits], field.is_exclusive)
        points.append(CurvePoint(rows=size, score=_measure(field, scores, truth[scored]), scored=int(scored.sum())))
    return points


def _measure(field: OutputField, scores: Scores, truth: Truth) -> float:
    if field.is_exclusive:
        given, levels = scores.argmax(axis=1), np.array(field.levels)
        errors = levels[given] - levels[truth.argmax(axis=1)]
        return float(np.mean(abs(errors) if field.kind == "ordered" else errors == 0))
    flagged = scores >= [best_threshold(*label) for label in zip(scores.T, truth.T, strict=True)]
    present = truth.any(axis=0)
    each = 2 * (flagged & truth).sum(axis=0)[present] / (flagged.sum(axis=0) + truth.sum(axis=0))[present]
    return float(each.mean()) if each.size else 0.0
