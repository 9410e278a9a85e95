"""A stand-in for the student that is fitted in seconds: linear models of the texts' embeddings and of their n-grams."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from trainer.selection.questions import Classes
from trainer.students.classifier.terms import Terms
from trainer.students.networks.compiled import Floats

_TEXTS_AT_ONCE = 2000
_NGRAM_WEIGHT = 4


class Features(NamedTuple):
    dense: Floats
    words: Any

    def of(self, rows: Classes) -> "Features":
        return Features(self.dense[rows], self.words[rows])

    def likeness_to(self, others: "Features") -> Floats:
        """As [other, row]. Sense and spelling count alike: one finds "proud" for "pride", the other "prideful"."""
        parts = others.dense @ self.dense.T, (self.words @ others.words.T).T.toarray()
        return np.asarray(sum(part / part.std(axis=1, keepdims=True).clip(1e-6) for part in parts))


class Featurizer:
    """Fitted on texts with no labels."""

    def __init__(self, texts: Sequence[str], vectors: Floats, layers: int) -> None:
        self._centre, self._layers = vectors.mean(axis=0), layers
        self._terms = Terms.fit([texts])

    def features(self, texts: Sequence[str], vectors: Floats) -> Features:
        """Each kind has length 1, with each layer counting alike. They are made in parts, to spare memory."""
        dense, words = np.empty(vectors.shape, np.float32), []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            rows = slice(start, start + _TEXTS_AT_ONCE)
            by_layer = np.split(vectors[rows] - self._centre, self._layers, axis=1)
            dense[rows] = np.hstack([normalize(each) for each in by_layer]) / self._layers**0.5
            words.append(normalize(self._terms.features([texts[rows]])))
        return Features(dense, sparse.vstack(words, "csr"))


def logits_of(known: Features, classes: Classes, count: int, new: Features) -> Floats:
    """For each new row and each of `count` classes. One that no known row has gets minus infinity.

    Classes weigh alike however few their rows, which finds more of a rare one.
    """
    seen, logits = np.unique(classes), np.full((len(new.dense), count), -np.inf, np.float32)
    if len(seen) < 2:
        logits[:, seen] = 0
        return logits
    # A yes-or-no label is a vaguer thing than one class of many, and takes a smoother model.
    freedom = (0.5, 0.1) if len(seen) == 2 else (20, 0.3)
    by_sense = LogisticRegression(C=freedom[0], class_weight="balanced", tol=1e-3, max_iter=60)
    by_words = LinearSVC(C=freedom[1], class_weight="balanced", tol=0.1, dual=True, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        by_sense.fit(known.dense, classes)
        by_words.fit(known.words, classes)
    found = new.dense @ by_sense.coef_.T.astype(np.float32) + by_sense.intercept_
    found += _NGRAM_WEIGHT * (new.words @ by_words.coef_.T.astype(np.float32) + by_words.intercept_)
    logits[:, seen] = found if len(seen) > 2 else np.hstack([-found, found]) / 2
    return logits
