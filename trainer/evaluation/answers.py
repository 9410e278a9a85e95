"""What a student said of one field of some labelled rows, and its scores beside those of two baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from labelwright.student import Example, LabelInfo, OutputField
from trainer.data.examples import Scores, Truth
from trainer.evaluation import MEASURES, TFIDF, Figures
from trainer.evaluation.metrics import Scorer
from trainer.inference.scoring import Verdicts


@dataclass(frozen=True)
class Answers:
    """The arrays have a row for each example, and a column for each of the field's `labels`."""

    field: OutputField
    labels: dict[str, LabelInfo]
    examples: Sequence[Example]
    truth: Truth
    scores: Scores
    given: Truth
    tfidf: Truth | None

    @classmethod
    def of(cls, field: OutputField, examples: Sequence[Example], truth: Truth, verdicts: Verdicts) -> Self:
        columns, labels = field.columns, [verdicts.model.labels[name] for name in field.values]
        tfidf = None if verdicts.baseline is None else verdicts.baseline[:, columns]
        arrays = truth[:, columns], verdicts.scores[:, columns], verdicts.given[:, columns]
        return cls(field, dict(zip(field.classes, labels, strict=True)), examples, *arrays, tfidf)

    def only(self, rows: Sequence[int]) -> Self:
        return replace(
            self,
            examples=[self.examples[n] for n in rows],
            truth=self.truth[rows],
            scores=self.scores[rows],
            given=self.given[rows],
            tfidf=None if self.tfidf is None else self.tfidf[rows],
        )

    @cached_property
    def names(self) -> list[str]:
        return list(self.labels)

    @cached_property
    def learned(self) -> Truth:
        return np.array([label.threshold is not None for label in self.labels.values()])

    @cached_property
    def scorable(self) -> list[int]:
        """The columns that were learned, and that have both positives and negatives here."""
        return np.flatnonzero(self.learned & self.truth.any(axis=0) & ~self.truth.all(axis=0)).tolist()

    @cached_property
    def right(self) -> Truth:
        """For each row, whether all its labels are."""
        return np.asarray((self.truth == self.given).all(axis=1))

    def names_in(self, marks: Truth) -> list[str]:
        return [self.names[n] for n in np.flatnonzero(marks)]


def compare(answers: Answers, resamples: int, *, by_label: bool = True) -> Figures:
    """The student's figures, with TF-IDF's as `baseline` and the best constant answer's as `trivial`."""
    scorer = Scorer([row.group for row in answers.examples], resamples)

    def figures(given: Truth) -> Figures:
        return _overall(scorer, answers, given) | (_by_label(scorer, answers, given) if by_label else {})

    trivial: Figures = {"answers": {}}
    for measure, constant in _best_constants(answers):
        overall = _overall(scorer, answers, np.broadcast_to(constant, answers.truth.shape))
        trivial |= {key: overall[key] for key in (measure, f"{measure}_ci")}
        trivial["answers"][measure] = answers.names_in(constant)
    if answers.tfidf is not None:
        name, baseline = TFIDF, answers.tfidf
    elif answers.field.is_exclusive:
        commonest = np.argmax([label.positives for label in answers.labels.values()])
        name, baseline = "always the commonest label", np.zeros_like(answers.given)
        baseline[:, commonest] = True
    else:
        name, baseline = "always every label", np.ones_like(answers.given)
    return figures(answers.given) | {"baseline": {"name": name, **figures(baseline)}, "trivial": trivial}


def _overall(scorer: Scorer, answers: Answers, given: Truth) -> Figures:
    truth = answers.truth
    return {
        "rows": len(truth),
        "groups": scorer.groups,
        **scorer.averages(truth, given, answers.scorable),
        "macro_over": [answers.names[n] for n in answers.scorable],
        **scorer.share("accuracy", np.asarray((truth == given).all(axis=1))),
        **(scorer.distances(truth, given, answers.field.levels) if answers.field.kind == "ordered" else {}),
    }


def _by_label(scorer: Scorer, answers: Answers, given: Truth) -> Figures:
    per_label = {
        name: figures if learned else dict.fromkeys(figures) | {"support": figures["support"], "flagged": 0}
        for name, learned, figures in zip(
            answers.names, answers.learned, scorer.labels(answers.truth, given), strict=True
        )
    }
    (any_label,) = scorer.labels(answers.truth.max(axis=1, keepdims=True), given.max(axis=1, keepdims=True))
    return {"any_label": None if answers.field.is_exclusive else any_label, "per_label": per_label}


def _best_constants(answers: Answers) -> Iterator[tuple[str, Truth]]:
    """For each measure, the one answer that scores best when given to every row. It is chosen with hindsight."""
    counts, rows = answers.truth.sum(axis=0), len(answers.truth)
    columns, commonest_first = np.arange(len(counts)), np.argsort(-counts, kind="stable")
    if not answers.field.is_exclusive:
        micro = counts[commonest_first].cumsum() / (counts.sum() + rows * (columns + 1))
        yield "macro_f1", np.ones(len(counts), dtype=bool)
        yield "micro_f1", np.isin(columns, commonest_first[: micro.argmax() + 1])
        return
    best = dict.fromkeys(MEASURES[answers.field.kind], commonest_first[0])
    if answers.field.kind == "ordered":
        best["mae"] = np.searchsorted(counts.cumsum(), rows / 2)
        best["within_one"] = np.convolve(counts, [1, 1, 1])[1:-1].argmax()
    for measure, column in best.items():
        yield measure, columns == column
