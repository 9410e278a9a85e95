"""`trainer eval`: scores a detector against labelled rows and builds the report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_curve

from labelwright.schemas.turns import Origin
from labelwright.settings import Eval
from labelwright.starter import starter_dialogues
from trainer.manifest import Manifest
from trainer.model.detector import Detector, Verdicts
from trainer.predicting.scoring import judge_all
from trainer.report.caveats import meaning_of, warnings_for
from trainer.report.metrics import Scorer
from trainer.report.wording import Figures
from trainer.rows.examples import Example, LabelledRows
from trainer.rows.truth import Scores, Truth, truth_of

REPORT_VERSION = 1

_CURVE_POINTS = 120
_CALIBRATION_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
_MISTAKES_OF_EACH_KIND = 8


def build_report(folder: Path, path: Path, rows: LabelledRows, seen: int, settings: Eval, exact: bool) -> Figures:
    """`seen` counts the rows that were in training and are scored all the same."""
    detector, examples = Detector.load(folder, exact=exact), rows.examples
    model = detector.manifest
    verdicts, truth = judge_all(detector, examples), truth_of(examples, rows.names)
    labelled_by = Counter(example.labelled_by for example in examples)
    report = {
        "version": REPORT_VERSION,
        "model": model.model_dump(mode="json"),
        "test": {
            "file": path.name,
            "left_out": dict(rows.left_out),
            "cut": sum(verdicts.cut),
            "seen_in_training": seen,
            "labelled_by": dict(labelled_by),
            "model_written": _count_model_written(examples),
        },
        "meaning": meaning_of(labelled_by),
        **_with_slices(examples, truth, verdicts.given, model, settings.resamples),
        "baseline": _with_slices(examples, truth, verdicts.given_by_baseline, model, settings.resamples),
        "curves": {name: _curve(verdicts.scores[:, n], truth[:, n]) for n, name in _scorable(model, truth).items()},
        "calibration": _calibration(verdicts.scores, truth, list(_scorable(model, truth))),
        "mistakes": _mistakes(examples, truth, verdicts),
    }
    return {**report, "warnings": warnings_for(report, model, settings)}


def _count_model_written(examples: Sequence[Example]) -> int:
    """The turns that were not rewritten, and yet that nobody typed: those of the starter set, whoever labelled them."""
    situations = {session.situation for session in starter_dialogues()}
    return sum(row.origin == "natural" and row.passage.situation in situations for row in examples)


def _scorable(model: Manifest, truth: Truth) -> dict[int, str]:
    """The labels that were learned, and that have both positives and negatives here, by column."""
    labels = enumerate(model.labels.items())
    return {n: name for n, (name, label) in labels if label.threshold is not None and 0 < truth[:, n].mean() < 1}


def _with_slices(examples: Sequence[Example], truth: Truth, given: Truth, model: Manifest, resamples: int) -> Figures:
    def figures(chosen: list[int]) -> Figures:
        return _figures([examples[n].group for n in chosen], truth[chosen], given[chosen], model, resamples)

    slices = {origin: [n for n, row in enumerate(examples) if row.origin == origin] for origin in get_args(Origin)}
    by_origin = {} if model.fields else {origin: figures(chosen) for origin, chosen in slices.items() if chosen}
    return {**figures(list(range(len(examples)))), "slices": by_origin}


def _figures(groups: Sequence[str], truth: Truth, given: Truth, model: Manifest, resamples: int) -> Figures:
    scorer, scorable = Scorer(groups, resamples), _scorable(model, truth)
    per_label = {name: scorer.label(truth[:, n], given[:, n]) for n, name in enumerate(model.labels)}
    for name, label in model.labels.items():
        if label.threshold is None:
            per_label[name] = {**dict.fromkeys(per_label[name]), "support": per_label[name]["support"], "flagged": 0}
    return {
        "rows": len(groups),
        "groups": len(set(groups)),
        **scorer.averages(truth, given, list(scorable)),
        "macro_over": list(scorable.values()),
        **scorer.agreement(truth, given),
        "any_label": None if model.single_label else scorer.label(truth.max(axis=1), given.max(axis=1)),
        "per_label": per_label,
    }


def _curve(scores: Scores, truth: Truth) -> Figures:
    precision, recall, _ = precision_recall_curve(truth, scores, drop_intermediate=True)
    kept = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).round().astype(int))
    return {
        "average_precision": float(average_precision_score(truth, scores)),
        "recall": recall[kept].round(4).tolist(),
        "precision": precision[kept].round(4).tolist(),
    }


def _calibration(scores: Scores, truth: Truth, columns: list[int]) -> list[Figures]:
    scores, truth = scores[:, columns], truth[:, columns]
    bins = np.digitize(scores, _CALIBRATION_EDGES)
    return [
        {"score": scores[bins == n].mean(), "positive_share": truth[bins == n].mean(), "count": int((bins == n).sum())}
        for n in np.unique(bins)
    ]


def _mistakes(examples: Sequence[Example], truth: Truth, verdicts: Verdicts) -> list[Figures]:
    """The misses and false alarms that the detector was surest of."""
    names = list(verdicts.model.labels)
    learned = np.array([threshold is not None for threshold in verdicts.model.thresholds])
    kinds = {"false alarm": verdicts.given & ~truth, "miss": truth & ~verdicts.given}
    if verdicts.model.single_label:
        kinds = {"wrong label": kinds["false alarm"]}
    mistakes = []
    for kind, wrong in kinds.items():
        sureness = np.where(wrong & learned, np.abs(verdicts.scores - truth), -1)
        for row in np.argsort(-sureness.max(axis=1), kind="stable")[:_MISTAKES_OF_EACH_KIND]:
            column, example = sureness[row].argmax(), examples[row]
            if sureness[row, column] >= 0:
                mistake: dict[str, Any] = {"kind": kind, "label": names[column], "score": verdicts.scores[row, column]}
                mistake |= {"ids": dict(example.ids), "origin": example.origin, "labels": sorted(example.labels)}
                mistake |= {"situation": example.passage.situation, "context": example.passage.context}
                mistakes.append(mistake | {"text": example.passage.text, "evidence": example.evidence})
    return mistakes
