"""Learns a teacher's systematic mistakes from a few rows that people labelled, and corrects all the other rows.

Three things hint at a row's true label: what the teacher says of it and of rows like it, what people said where the
teacher said the same, and what people said of rows like it (label spreading; Zhou et al., 2003). The people's rows
weigh the three, each judged without its own label.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from labelwright.settings import Train
from labelwright.student import Example, OutputField
from labelwright.terminal import notice
from trainer.data.examples import Scores, Truth, truth_of
from trainer.students.blending import Blend
from trainer.students.classifier.choosing import sentence_network
from trainer.students.classifier.lesson import Lesson, twice
from trainer.students.networks.compiled import Floats

FEWEST_GOLD_ROWS = 50

_NEIGHBOURS = 10
_FOLDS = 5
# People who agree with the teacher on fewer rows than this were shown its mistakes, and not a random sample.
_LEAST_AGREEMENT, _LEAST_AGREEMENT_ON_SETS = 1 / 3, 1 / 10


def with_corrections(lesson: Lesson, examples: Sequence[Example], names: Sequence[str], recipe: Train) -> Lesson:
    """The same lesson, unless there are mistakes to learn. Then each field is there twice: corrected, and as taught."""
    sample = np.array([row.gold == "sample" for row in examples])
    if sample.sum() < FEWEST_GOLD_ROWS or sample.all():
        return lesson
    by_people = np.array([row.gold is not None for row in examples])
    taught = [row if row.taught is None else replace(row, labels=row.taught) for row in examples]
    teacher, untaught = truth_of(taught, names), by_people & [row.taught is None for row in examples]
    notice(f"Looking for the teacher's mistakes, by {sample.sum():,} rows that people labelled.")
    texts = [" ".join(row) for row in zip(*lesson.sides, strict=True)]
    graph = _neighbours(sentence_network(texts, recipe).compiled([texts]).vectors(texts))
    targets, people = lesson.targets.copy(), lesson.truth
    for field in lesson.fields:
        said = _choices(teacher[:, field.columns], field.is_exclusive) * ~untaught[:, None, None]
        if (better := _corrected(field, people[:, field.columns], said, sample, graph)) is not None:
            targets[~by_people, field.columns] = better[~by_people]
    if (targets == lesson.targets).all():
        return lesson
    return replace(lesson, fields=twice(lesson.fields), targets=np.hstack([targets, teacher]))


def _neighbours(vectors: Floats) -> Any:
    """A sparse [row, row] that averages over the rows most like each one."""
    graph = kneighbors_graph(vectors - vectors.mean(axis=0), _NEIGHBOURS, mode="distance", metric="cosine")
    graph.data = (1 - graph.data).clip(min=1e-3) ** 3
    return normalize(graph + graph.T, "l1").astype(np.float32)


def _corrected(field: OutputField, people: Truth, said: Scores, sample: Truth, graph: Any) -> Scores | None:
    """The chance that people would give each of the field's labels to each row. None if the teacher's are as good.

    `people` is read on the rows of `sample` alone. `said` holds the teacher's choices, where it made any.
    """
    one, gold = field.is_exclusive, np.flatnonzero(sample)
    wanted, around = _choices(people, one), _shares(_spread(graph, said, 0.5, 5))

    def hints(known: np.ndarray) -> list[Scores]:
        count = said.shape[2]
        confusions = _shares(np.einsum("nqs,nqt->qst", said[known], wanted[known]) + np.eye(count) + 0.5 / count)
        seeds = np.zeros_like(said)
        seeds[known] = wanted[known]
        reached = _spread(graph, seeds, 0.9, 20)
        chances = [
            around + 0.01,
            (around.swapaxes(0, 1) @ confusions).swapaxes(0, 1),
            _shares(reached / (reached.sum(axis=0) + 1e-9)) + 0.003,
        ]
        return [np.log(each[:, 0] if one else each[..., 1] / each[..., 0]) for each in chances]

    unseen = np.zeros((3, len(gold), people.shape[1]))
    for fold in range(_FOLDS):
        left_out = np.arange(len(gold)) % _FOLDS == fold
        unseen[:, left_out] = [hint[gold[left_out]] for hint in hints(gold[~left_out])]
    blend = Blend.fit(list(unseen), people[gold], one)
    guesses = (around[gold], _choices(blend.scores(list(unseen), one), one))
    right, corrected = (each.argmax(axis=2) == wanted[gold].argmax(axis=2) for each in guesses)
    before, after = right.mean(), corrected.mean()
    unit = "rows" if one else "yes-or-no answers"
    agreement = f"{field.name}: people agree with the teacher on {before:.1%} of {unit}"
    if (whole := right.all(axis=1).mean()) < (_LEAST_AGREEMENT if one else _LEAST_AGREEMENT_ON_SETS):
        notice(f"{field.name}: people agree on only {whole:.1%} of their rows, so those are not taken for random.")
    elif after <= before:
        notice(f"{agreement}, and show no mistakes to learn.")
    else:
        notice(f"{agreement}, and with its corrections on {after:.1%}.")
        return blend.scores(hints(gold), one)
    return None


def _choices(labels: Scores | Truth, one: bool) -> Any:
    """As [row, question, answer]. Any labels are a question each, of no or yes."""
    values = labels.astype(np.float32)
    return values[:, None] if one else np.stack([1 - values, values], axis=2)


def _spread(graph: Any, seeds: Scores, reach: float, steps: int) -> Scores:
    found = start = seeds.reshape(len(seeds), -1)
    for _ in range(steps):
        found = start + reach * (graph @ found)
    return found.reshape(seeds.shape)


def _shares(counts: Scores) -> Scores:
    return np.asarray((counts + 1e-9) / (counts + 1e-9).sum(axis=-1, keepdims=True))
