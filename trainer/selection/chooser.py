"""Chooses the texts to label next: rare classes, the closest calls, and some that are unlike any so far.

It learns from the teacher's outputs alone. A text goes by its key, and `labels` map keys to outputs.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from labelwright.schemas.common import Schema
from labelwright.settings import Settings
from trainer.selection.embeddings import Embeddings
from trainer.selection.questions import Classes, Question
from trainer.selection.quick_model import Features, Featurizer, logits_of
from trainer.students.networks.compiled import Floats

Labels = Mapping[int, Any]

_FITTED_TEXTS = 20_000
# Shares of a round. The closest calls get the rest.
_MOST_FOR_RARE, _FOR_NOVELTY = 0.6, 0.05
# A class is rare while it has less than this part of an even share of the labels.
_RARE = 0.3
_MOST_BY_NAME = 30
# Labels have stopped helping when the model changes its mind on fewer of the other texts than this,
_SETTLED = 0.005
# and every rare class has this many rows, and has grown by no more than this share.
_FEWEST_ROWS, _SETTLED_GROWTH = 10, 0.02


class Chooser:
    """`texts` are the candidates, in a random order. Go through `preparing` before any choice."""

    def __init__(self, texts: Mapping[int, str], schema: Schema, settings: Settings, cache: Path) -> None:
        self._texts = texts
        self._keys, self._rows = list(texts), {key: row for row, key in enumerate(texts)}
        self._questions, self._seed = Question.all_of(schema), settings.seed
        self._embeddings = Embeddings(list(self._texts.values())[:_FITTED_TEXTS], settings.train, cache)
        self._last: tuple[Labels, list[Floats]] | None = None
        self._is_prepared = False

    def preparing(self) -> Iterator[None]:
        """Yields now and then, so that the caller can be stopped."""
        if self._is_prepared:
            return
        yield from self._embeddings.adding(self._texts)
        texts, vectors = list(self._texts.values()), self._embeddings.of(self._keys)
        self._featurizer = Featurizer(texts[:_FITTED_TEXTS], vectors[:_FITTED_TEXTS], self._embeddings.layers)
        self._features = self._featurizer.features(texts, vectors)
        self._is_prepared = True

    def choose(self, labels: Labels, asked: Collection[int], count: int) -> list[int]:
        """`asked` holds those that failed too. Each kind of choice is spread through the list, which may be cut."""
        is_free = np.ones(len(self._keys), bool)
        is_free[self._rows_of(asked)] = False
        count = min(count, int(is_free.sum()))
        picks = [self._rare(labels, is_free, int(_MOST_FOR_RARE * count))]
        if labels:
            picks.append(self._closest(labels, is_free, int((1 - _FOR_NOVELTY) * count) - len(picks[0])))
        picks.append(self._novel(is_free, count - sum(map(len, picks))))
        places = sorted((n / len(rows), row) for rows in picks for n, row in enumerate(rows))
        return [self._keys[row] for _, row in places]

    def has_settled(self, before: Labels, labels: Labels) -> bool:
        """Whether the labels that came since `before` have taught next to nothing. It reads no held-out row."""
        others = np.setdiff1d(np.arange(len(self._keys)), self._rows_of(labels))
        classes, now = self._classes(labels), self._logits(labels)
        if not len(others) or not any(len(np.unique(each)) > 1 for each in classes):
            return False
        for then, found, logits in zip(self._classes(before), classes, now, strict=True):
            counts, earlier = (np.bincount(each, minlength=logits.shape[1]) for each in (found, then))
            everywhere = counts + np.bincount(logits[others].argmax(axis=1), minlength=len(counts))
            is_rare = everywhere < _RARE * len(self._keys) / np.count_nonzero(counts)
            is_growing = (counts > (1 + _SETTLED_GROWTH) * earlier) | ((counts > 0) & (counts < _FEWEST_ROWS))
            if (is_rare & is_growing).any():
                return False
        pairs = zip(self._fitted(before, self._features), now, strict=True)
        changed = np.any([old.argmax(axis=1) != new.argmax(axis=1) for old, new in pairs], axis=0)
        return bool(changed[others].mean() < _SETTLED)

    def agreements(self, stages: Sequence[Labels], texts: Mapping[int, str], labels: Labels) -> list[int]:
        """For each stage, on how many of these other texts a model that learned from it gives their `labels`."""
        list(chain(self.preparing(), self._embeddings.adding(texts)))
        features = self._featurizer.features([texts[key] for key in labels], self._embeddings.of(list(labels)))
        right = self._classes(labels)
        given = ([logits.argmax(axis=1) for logits in self._fitted(stage, features)] for stage in stages)
        return [int(np.equal(classes, right).all(axis=0).sum()) for classes in given]

    def _rows_of(self, keys: Collection[int]) -> Classes:
        return np.array([self._rows[key] for key in keys], np.intp)

    def _classes(self, labels: Labels) -> list[Classes]:
        return [question.classes(list(labels.values())) for question in self._questions]

    def _fitted(self, labels: Labels, new: Features) -> list[Floats]:
        known, pairs = (
            self._features.of(self._rows_of(labels)),
            zip(self._questions, self._classes(labels), strict=True),
        )
        return [logits_of(known, classes, len(question.options), new) for question, classes in pairs]

    def _logits(self, labels: Labels) -> list[Floats]:
        if not self._last or self._last[0] != labels:
            self._last = labels, self._fitted(labels, self._features)
        return self._last[1]

    def _rare(self, labels: Labels, is_free: Any, most: int) -> list[int]:
        """The likeliest texts of each class that is short of rows. One that has none yet is looked for by its name."""
        wanted: list[tuple[int, Floats]] = []
        names: list[str] = []
        for question, classes, logits in zip(self._questions, self._classes(labels), self._logits(labels), strict=True):
            counts = np.bincount(classes, minlength=len(question.options))
            # The labels of one list share their rows out as the classes of one field do.
            rivals = sum(each.path == question.path for each in self._questions)
            fair = int(_RARE * (len(labels) + most) / max(int(np.count_nonzero(counts)), rivals))
            if short := [(n, fair - count) for n, count in enumerate(counts) if 0 < count < fair < len(labels)]:
                whole = np.logaddexp.reduce(logits, axis=1)
                wanted += [(lacking, logits[:, n] - whole) for n, lacking in short]
            names += filter(None, map(question.name_of, np.flatnonzero(counts == 0).tolist()))
        if names:
            queries = self._featurizer.features(names, self._embeddings.of_texts(names))
            each = max(1, min(_MOST_BY_NAME, most // (4 * len(names))))
            wanted += [(each, likeness) for likeness in self._features.likeness_to(queries)]
        free = np.flatnonzero(is_free)
        ranked = [free[np.argsort(-scores[free], kind="stable")[:count]].tolist() for count, scores in wanted]
        in_turn = dict.fromkeys(row for rows in zip_longest(*ranked) for row in rows if row is not None)
        return _taken(list(in_turn)[:most], is_free)

    def _closest(self, labels: Labels, is_free: Any, count: int) -> list[int]:
        """Those whose two likeliest classes are nearest, in any field."""
        margins = np.full(len(is_free), np.inf)
        for logits in self._logits(labels):
            second, first = np.partition(logits, -2, axis=1)[:, -2:].T
            margins = np.minimum(margins, first - second)
        free = np.flatnonzero(is_free & np.isfinite(margins))
        return _taken(free[np.argsort(margins[free], kind="stable")[:count]].tolist(), is_free)

    def _novel(self, is_free: Any, count: int) -> list[int]:
        """Drawn as k-means++ draws its seeds: the farther from every text taken so far, the likelier."""
        dense, taken, rows = self._features.dense, np.flatnonzero(~is_free), []
        chance, distances = np.random.default_rng([self._seed, len(taken)]), np.full(len(dense), 2.0)
        for start in range(0, len(taken), 256):
            distances = np.minimum(distances, 1 - (dense @ dense[taken[start : start + 256]].T).max(axis=1))
        for _ in range(count):
            weights = is_free * distances.clip(1e-6) ** 2
            rows += _taken([int(chance.choice(len(dense), p=weights / weights.sum()))], is_free)
            distances = np.minimum(distances, 1 - dense @ dense[rows[-1]])
        return rows


def _taken(rows: list[int], is_free: Any) -> list[int]:
    is_free[rows] = False
    return rows
