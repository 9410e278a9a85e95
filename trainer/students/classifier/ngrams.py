"""A linear model over TF-IDF of words and runs of characters. It is blended in, and alone it is the baseline."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file, save
from scipy import sparse

from labelwright.files import write_jsonl
from labelwright.student import OutputField
from labelwright.terminal import ProgressBar
from trainer.data.examples import Scores, Truth
from trainer.model_folder import read_part
from trainer.students.classifier.lesson import Lesson
from trainer.students.classifier.terms import Terms

_TERMS, _WEIGHTS = "ngrams.json", "ngrams.safetensors"
# A margin times this is near the log-odds, which is where the blend starts from.
_SCALE = 4
# Smaller weights are dropped, which keeps a model of many labels small.
_LEAST_WEIGHT = 0.02


class _Vocabulary(BaseModel):
    """A list for each side of a row and each kind of term."""

    terms: list[list[str]]


@dataclass(frozen=True)
class Ngrams:
    """`_weights` is a sparse [term, label]."""

    _terms: Terms
    _weights: Any
    _biases: Scores

    @classmethod
    def fit(cls, terms: Terms, features: Any, lesson: Lesson) -> tuple[Self, Scores]:
        """The model, and each row's logits from a fit that left the row's fold out."""
        truth, held_out, folds = lesson.truth, np.zeros_like(lesson.targets), np.unique(lesson.folds)
        with ProgressBar("Weighing words", len(folds) + 1) as progress:
            for own in (lesson.folds == fold for fold in folds):
                held_out[own] = held_out_logits(features, truth, lesson.fields, ~own, own)
                progress.advance()
            return cls(terms, *_separate(features, truth, lesson.fields)), held_out

    def read(self, sides: Sequence[Sequence[str]]) -> Scores:
        return np.asarray((self._terms.features(sides) @ self._weights).toarray() + self._biases)

    def save(self, folder: Path) -> None:
        write_jsonl(folder / _TERMS, [{"terms": [list(columns) for columns in self._terms.columns]}])
        arrays = {name: getattr(self._weights, name) for name in ("data", "indices", "indptr")}
        arrays |= {f"idf{n}": idf for n, idf in enumerate(self._terms.idfs)}
        (folder / _WEIGHTS).write_bytes(save(arrays | {"biases": self._biases}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays, blocks = load_file(folder / _WEIGHTS), read_part(folder / _TERMS, _Vocabulary).terms
        columns = [{term: n for n, term in enumerate(terms)} for terms in blocks]
        shape = sum(map(len, blocks)), len(arrays["biases"])
        weights = sparse.csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), shape)
        weights.check_format()
        return cls(Terms(columns, [arrays[f"idf{n}"] for n in range(len(blocks))]), weights, arrays["biases"])


def held_out_logits(features: Any, truth: Truth, fields: Sequence[OutputField], learned: Any, scored: Any) -> Scores:
    """Of the rows `scored`, by a model of the rows `learned`."""
    weights, biases = _separate(features[learned], truth[learned], fields)
    return np.asarray((features[scored] @ weights).toarray() + biases)


def _separate(features: Any, truth: Truth, fields: Sequence[OutputField]) -> tuple[Any, Scores]:
    """A support vector machine for each label. One with no positives, or no negatives, gets the margin's edge."""
    from sklearn.svm import LinearSVC  # Prediction does without.

    features = features.astype(np.float64)  # Or each machine would copy them.
    rows, biases = [sparse.csr_matrix((1, features.shape[1]))] * truth.shape[1], np.where(truth.any(axis=0), 1.0, -1.0)
    for field in fields:
        labels = np.arange(truth.shape[1])[field.columns]
        # One call separates all of a field's classes. Its answers are their columns, and -1 is "not this label".
        if field.is_exclusive:
            questions = [labels[truth[:, labels].argmax(axis=1)]]
        else:
            questions = [np.where(truth[:, label], label, -1) for label in labels]
        for answers in (answers for answers in questions if len({*answers}) > 1):
            # Where a row may have any labels, each is a vaguer thing, and takes a smoother model.
            machine = LinearSVC(C=0.3 if field.is_exclusive else 0.1, tol=0.1, dual=True, random_state=0)
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of convergence, or many classes.
                machine.fit(features, answers)
            found = list(zip(machine.coef_, machine.intercept_, strict=True))
            found = found if found[1:] else [(-found[0][0], -found[0][1]), *found]
            for label, (weights, bias) in zip(machine.classes_, found, strict=True):
                if label >= 0:
                    rows[label] = sparse.csr_matrix(_SCALE * weights * (abs(weights) >= _LEAST_WEIGHT / _SCALE))
                    biases[label] = bias
    return sparse.vstack(rows, dtype=np.float32).T.tocsr(), _SCALE * biases
