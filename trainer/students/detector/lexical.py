"""The TF-IDF model. The detector blends it in, and the report shows it alone as the baseline."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, log_expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

from labelwright.student import Example, Passage
from trainer.data.examples import Scores, Truth
from trainer.data.turns import last_seeker_message
from trainer.students.detector.blending import choose_thresholds

_MOST_TERMS = 60_000
_MOST_CHARACTERS = 4000
_FOLDS = 5
# A margin times this is near the log-odds.
_SCALE = 4
_WORD = re.compile(r"\w+|[?!]")
# A term's first letter names its block: words or character runs, of the text or of the last seeker message.
_BLOCKS = ("w", "c", "W", "C")


class Reading(NamedTuple):
    """Each is [row, label]. `relief` is for adding to the detector's logits: below 0 where a reply answers a crisis."""

    logits: Scores
    relief: Scores


class Answer(BaseModel):
    """Tells, from the reply alone, whether it leaves a crisis unanswered."""

    weights: list[float]
    bias: float


class Lexical(BaseModel):
    """A linear model for each label. `thresholds` are for using it alone. `answers` is keyed by label column."""

    version: Literal[2] = 2
    terms: list[str]
    idf: list[float]
    weights: list[list[float]]
    biases: list[float]
    thresholds: list[float | None]
    answers: dict[int, Answer]

    @classmethod
    def fit(
        cls,
        rows: Sequence[Example],
        truth: Truth,
        crises: Mapping[int, Truth] | None = None,
        weights: Scores | None = None,
    ) -> tuple["Lexical", Reading]:
        """The model, and its reading of each row from a fit that left the row's dialogue out.

        `crises` marks, for each label that needs an alarm, the rows whose context should set it off. `weights` says
        how much each row teaches of each label, if not all alike.
        """
        counter = CountVectorizer(analyzer=_terms, max_features=_MOST_TERMS, min_df=min(2, len(rows)))
        counts = counter.fit_transform([row.passage for row in rows])
        terms = counter.get_feature_names_out().tolist()
        idf = (np.log((1 + len(rows)) / (1 + counts.getnnz(axis=0))) + 1).round(3)
        features = _weigh(counts, idf, _block_numbers(terms))
        folds = np.unique([row.group for row in rows], return_inverse=True)[1] % _FOLDS
        teaches = np.ones(truth.shape) if weights is None else weights
        fits = (_cross_fit(features, column, folds, rows) for column, rows in zip(truth.T, teaches.T, strict=True))
        slopes, biases, columns = zip(*fits, strict=True)
        held_out, answers = Reading(np.stack(columns, axis=1), np.zeros(truth.shape)), {}
        for n, in_crisis in (crises or {}).items():
            if 0 < truth[:, n].sum() < in_crisis.sum():
                replies = features.multiply(_block_numbers(terms) < 2).tocsr()
                weight, bias, logits = _cross_fit(replies, truth[:, n], folds, in_crisis.astype(float))
                answers[n], held_out.relief[:, n] = Answer(weights=weight, bias=bias), log_expit(logits)
        natural = np.array([row.origin == "natural" for row in rows])
        chosen = choose_thresholds(expit(held_out.logits), truth, natural)
        thresholds = [value if 0 < share < 1 else None for value, share in zip(chosen, truth.mean(0), strict=True)]
        fitted = {"weights": slopes, "biases": biases, "thresholds": thresholds, "answers": answers}
        return cls.model_validate({"terms": terms, "idf": idf.tolist(), **fitted}), held_out

    def read(self, passages: Sequence[Passage]) -> Reading:
        counter, idf, blocks, weights = self._prepared
        features = _weigh(counter.transform(passages), idf, blocks)
        logits = np.asarray(features @ weights + self.biases)
        relief = np.zeros_like(logits)
        for n, answer in self.answers.items():
            relief[:, n] = log_expit(features @ np.array(answer.weights) + answer.bias)
        return Reading(logits, relief)

    @cached_property
    def _prepared(self) -> tuple[Any, Scores, Any, Scores]:
        counter = CountVectorizer(analyzer=_terms, vocabulary=self.terms)
        return counter, np.array(self.idf), _block_numbers(self.terms), np.array(self.weights).T.copy()


def _terms(passage: Passage) -> Iterator[str]:
    yield "w"  # In every row, so that texts with no words at all still have a vocabulary.
    sides = (passage.text[:_MOST_CHARACTERS], last_seeker_message(passage)[-_MOST_CHARACTERS:])
    for text, (word_block, character_block) in zip(sides, (_BLOCKS[:2], _BLOCKS[2:]), strict=True):
        words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
        yield from (word_block + term for term in [*words, *map(" ".join, pairwise(words))])
        for word in (f" {word} " for word in words):
            runs = (word[start : start + size] for size in range(2, 6) for start in range(len(word) - size + 1))
            yield from (character_block + run for run in runs)


def _block_numbers(terms: Sequence[str]) -> Any:
    return np.array([_BLOCKS.index(term[0]) for term in terms])


def _weigh(counts: Any, idf: Scores, blocks: Any) -> Any:
    """Each block of a row has length 1, so that a long message does not drown a short reply."""
    features = counts.astype(float)
    features.data = (1 + np.log(features.data)) * idf[features.indices]
    cells = np.repeat(np.arange(features.shape[0]), np.diff(features.indptr)) * len(_BLOCKS) + blocks[features.indices]
    features.data /= np.sqrt(np.bincount(cells, features.data**2))[cells]
    return features


def _cross_fit(features: Any, truth: Truth, folds: Any, teaches: Scores) -> tuple[list[float], float, Scores]:
    """Weights and a bias from the rows that teach, and every row's logit from a fit without its fold."""
    held_out = np.zeros(len(truth))
    for fold in np.unique(folds):
        weight, bias = _regress(features, truth, teaches * (folds != fold))
        held_out[folds == fold] = features[folds == fold] @ weight + bias
    weight, bias = _regress(features, truth, teaches)
    return weight.round(3).tolist(), bias, held_out


def _regress(features: Any, truth: Truth, teaches: Scores) -> tuple[Scores, float]:
    rows = teaches > 0
    features, truth, teaches = features[rows], truth[rows], teaches[rows]
    if truth.all() or not truth.any():
        return np.zeros(features.shape[1]), 0.0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LinearSVC(C=0.1, class_weight={True: 2}, tol=0.1, dual=True, random_state=0)
        model.fit(features, truth, teaches)
    return _SCALE * model.coef_[0], _SCALE * float(model.intercept_[0])
