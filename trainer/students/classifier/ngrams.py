"""A linear model over TF-IDF of words and runs of characters. It is blended in, and alone it is the baseline."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors.numpy import load_file, save
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer

from labelwright.files import write_jsonl
from labelwright.terminal import ProgressBar
from trainer.data.examples import Scores, Truth
from trainer.model_folder import read_part

_TERMS, _WEIGHTS = "ngrams.json", "ngrams.safetensors"
_KINDS = (
    {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2), "max_features": 20_000},
    {"analyzer": "char_wb", "ngram_range": (2, 5), "max_features": 40_000},
)
_MOST_CHARACTERS = 4000
# A margin times this is near the log-odds, which is where the blend starts from.
_SCALE = 4
# Smaller weights are dropped, which keeps a model of many labels small.
_LEAST_WEIGHT = 0.02


class _Terms(BaseModel):
    """A list for each side of a row and each kind of term."""

    terms: list[list[str]]


@dataclass(frozen=True)
class Ngrams:
    """`_weights` is a sparse [term, label]."""

    _vectorizers: Sequence[Any]
    _weights: Any
    _biases: Scores

    @classmethod
    def fit(
        cls, sides: Sequence[Sequence[str]], truth: Truth, folds: NDArray[np.int64], single_label: bool
    ) -> tuple[Self, Scores]:
        """The model, and each row's logits from a fit that left the row's fold out."""
        blocks = _blocks(sides)
        vectorizers = [_vectorizer(n, min_df=min(2, len(truth))) for n in range(len(blocks))]
        features = sparse.hstack([each.fit_transform(texts) for each, texts in zip(vectorizers, blocks, strict=True)])
        features, held_out = features.tocsr(), np.zeros(truth.shape)
        # Where a row may have any labels, each is a vaguer thing, and takes a smoother model.
        cost, count = 0.3 if single_label else 0.1, int(folds.max()) + 1
        with ProgressBar("Weighing words", truth.shape[1] * (count + 1)) as progress:
            for fold in range(count):
                weights, biases = _separate(features[folds != fold], truth[folds != fold], cost, progress)
                held_out[folds == fold] = (features[folds == fold] @ weights).toarray() + biases
            model = cls(vectorizers, *_separate(features, truth, cost, progress))
        return model, held_out

    def read(self, sides: Sequence[Sequence[str]]) -> Scores:
        blocks = [each.transform(texts) for each, texts in zip(self._vectorizers, _blocks(sides), strict=True)]
        return np.asarray((sparse.hstack(blocks, "csr", np.float32) @ self._weights).toarray() + self._biases)

    def save(self, folder: Path) -> None:
        write_jsonl(folder / _TERMS, [{"terms": [each.get_feature_names_out().tolist() for each in self._vectorizers]}])
        arrays = {name: getattr(self._weights, name) for name in ("data", "indices", "indptr")}
        arrays |= {f"idf{n}": each.idf_ for n, each in enumerate(self._vectorizers)}
        (folder / _WEIGHTS).write_bytes(save(arrays | {"biases": self._biases}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays, blocks = load_file(folder / _WEIGHTS), read_part(folder / _TERMS, _Terms).terms
        vectorizers = [_vectorizer(n, vocabulary=terms) for n, terms in enumerate(blocks)]
        for n, each in enumerate(vectorizers):
            each.idf_ = arrays[f"idf{n}"]
        shape = sum(map(len, blocks)), len(arrays["biases"])
        weights = sparse.csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), shape)
        weights.check_format()
        return cls(vectorizers, weights, arrays["biases"])


def _vectorizer(block: int, **options: Any) -> Any:
    return TfidfVectorizer(sublinear_tf=True, **_KINDS[block % len(_KINDS)], **options)


def _blocks(sides: Sequence[Sequence[str]]) -> list[list[str]]:
    # The mark is in every row, so that texts which share no word still have a vocabulary.
    return [[f"^ {text[:_MOST_CHARACTERS]}" for text in texts] for texts in sides for _ in _KINDS]


def _separate(features: Any, truth: Truth, cost: float, progress: ProgressBar) -> tuple[Any, Scores]:
    """A support vector machine for each label. One with no positives, or no negatives, gets the margin's edge."""
    from sklearn.svm import LinearSVC

    rows, biases = [], np.where(truth.any(axis=0), 1.0, -1.0)
    for n, column in enumerate(truth.T):
        weights = np.zeros((1, features.shape[1]))
        if column.any() and not column.all():
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                machine = LinearSVC(C=cost, tol=0.1, dual=True, random_state=0).fit(features, column)
            weights, biases[n] = _SCALE * machine.coef_, machine.intercept_[0]
        rows.append(sparse.csr_matrix(np.where(abs(weights) < _LEAST_WEIGHT, 0, weights), dtype=np.float32))
        progress.advance()
    return sparse.vstack(rows).T.tocsr(), _SCALE * biases
