"""What a report plots: precision against recall, calibration, and the learning curve."""

import math
from dataclasses import asdict

import numpy as np
from sklearn.metrics import precision_recall_curve

from labelwright.pages.chart import Point
from labelwright.pages.learning import trend_of
from labelwright.statistics import exact_interval
from labelwright.student import Manifest
from trainer.data.examples import Scores, Truth
from trainer.evaluation import Figures
from trainer.evaluation.answers import Answers

_CURVE_POINTS = 120
_CALIBRATION_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
_CUTOFFS = (0.5, 0.7, 0.9, 0.95, 0.99)


def curves_of(answers: Answers) -> Figures:
    """`calibration` is of every label's score, and `confidence` of the one that is given, where there is just one."""
    scores, truth, columns = answers.scores, answers.truth, answers.scorable
    figures = {
        "curves": {answers.names[n]: _precision_and_recall(scores[:, n], truth[:, n]) for n in columns},
        "calibration": _bins(scores[:, columns].ravel(), truth[:, columns].ravel()),
    }
    if not answers.field.is_exclusive:
        return figures
    sureness = (scores * answers.given).sum(axis=1)
    kept = {cutoff: answers.right[sureness >= cutoff] for cutoff in _CUTOFFS}
    return figures | {
        "confidence": _bins(sureness, answers.right),
        "cutoffs": [{"cutoff": cutoff, **_share(right)} for cutoff, right in kept.items() if right.size],
    }


def _precision_and_recall(scores: Scores, truth: Truth) -> Figures:
    precision, recall, _ = precision_recall_curve(truth, scores, drop_intermediate=True)
    kept = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).round().astype(int))
    return {
        "average_precision": float(-np.diff(recall) @ precision[:-1]),
        "recall": recall[kept].round(4).tolist(),
        "precision": precision[kept].round(4).tolist(),
    }


def _bins(scores: Scores, truth: Truth) -> list[Figures]:
    bins = np.digitize(scores, _CALIBRATION_EDGES)
    return [{"score": scores[bins == n].mean(), **_share(truth[bins == n])} for n in np.flatnonzero(np.bincount(bins))]


def _share(marks: Truth) -> Figures:
    interval = exact_interval(int(marks.sum()), marks.size)
    return {"positive_share": marks.mean(), "positive_share_ci": interval, "count": marks.size}


def learning_curve(model: Manifest, measure: str, tested: Figures) -> Figures | None:
    """The noise of a point is not known, so it is that of the `tested` figure, scaled to the point's held-out rows."""
    curve = sorted({point.rows: point for point in model.learning_curve if point.rows}.values(), key=lambda p: p.rows)
    if len(curve) < 2:
        return None
    last = curve[-1]
    scored = last.scored or max(last.rows // 10, 1)
    spread = last.score if measure == "mae" else math.sqrt(max(last.score * (1 - last.score), 1 / scored))
    margin = 1.96 * spread / math.sqrt(scored)
    # Accuracy is a plain share. The noise of a mean over rare labels shows only in resampling.
    if measure == "macro_f1" and (interval := tested["macro_f1_ci"]):
        margin = max(margin, (interval[1] - interval[0]) / 2 * math.sqrt(tested["rows"] / scored))
    trend = trend_of([Point(point.rows, point.score) for point in curve], margin, lower_is_better=measure == "mae")
    top = math.inf if measure == "mae" else 1
    points = [
        {
            "rows": each.rows,
            "score": each.score,
            "score_ci": [max(each.score - margin, 0), min(each.score + margin, top)],
        }
        for each in curve
    ]
    return {"points": points, **asdict(trend), "conclusion": trend.sentence}
