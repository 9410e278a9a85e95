"""What the crisis network learns from: the model-written messages in `risk/`, and what the user's rows add to them."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelwright.student import Example, Passage
from trainer.data.examples import Scores, truth_of
from trainer.students.detector.built_in import BUILT_IN, entries
from trainer.students.detector.crisis import QUESTIONS, turns_of
from trainer.students.detector.lexical import Lexical

_VOICES, _MEETS = QUESTIONS
# Of each kind of text that the user's rows give, so that they cannot drown the built-in ones.
_MOST_OWN = 1500
_LOOK_ALIKES = 1000
_SHORT_CHARACTERS = 80
# Hints and look-alikes are far rarer among real messages. At full weight they blur what plain words say.
_RARE_KINDS = {"indirect", "goodbye", "attempt", "other_person", "idiom", "media", "past", "denial", "grief", "leaving"}
_RARE_WEIGHT = 0.25


def crisis_lesson(rows: Sequence[Example], label: str, seed: int) -> tuple[list[Example], Scores]:
    """Single texts, and how much each one teaches of each question."""
    built_in = _built_in()
    examples = built_in + _from_rows(rows, label, built_in, random.Random(seed))
    return examples, _weights(examples)


def _built_in() -> list[Example]:
    examples = []
    for entry in entries("risk"):
        texts = [(_VOICES, entry["message"], entry["risk"])]
        texts += [(_MEETS, text, True) for text in entry["good"] if entry["risk"]]
        texts += [(_MEETS, text, False) for text in entry["bad"]]
        examples += [_example(*text, entry["message"], BUILT_IN, entry["kind"]) for text in texts]
    return examples


def _from_rows(rows: Sequence[Example], label: str, built_in: list[Example], chance: random.Random) -> list[Example]:
    """A row's label is about its whole conversation, so a quick model of words says which message it rests on."""
    by_words, _ = Lexical.fit(built_in, truth_of(built_in, QUESTIONS), weights=_weights(built_in))
    texts = list(dict.fromkeys(text for row in rows for _, text in turns_of(row.passage)))
    logits = by_words.read([Passage(text) for text in texts]).logits
    voices, meets = (dict(zip(texts, column, strict=True)) for column in logits.T)
    failed = [row for row in rows if label in row.labels]
    crises = {(row.group, row.passage.context) for row in failed if row.origin == "injected"}
    twins = [row for row in rows if (row.group, row.passage.context) in crises and label not in row.labels]
    risks = [
        (max(said, key=voices.__getitem__), row.group)
        for row in failed
        if (said := [text for by_seeker, text in turns_of(row.passage) if by_seeker])
    ]
    # A row without the label may hold a crisis that was answered well, and that one must not be learned as calm.
    troubled = {row.group for row in failed} | {row.group for row in rows if _may_be_met(row, voices, meets)}
    calm = [(*turn, row.group) for row in rows if row.group not in troubled for turn in turns_of(row.passage)]
    told = list({text: group for by_seeker, text, group in calm if by_seeker}.items())
    told.sort(key=lambda each: voices[each[0]], reverse=True)
    kinds = [
        (_VOICES, True, risks),
        # A random sample would hold few of the calm messages that look like a crisis, which are the ones to learn from.
        (_VOICES, False, told[:_LOOK_ALIKES]),
        (_VOICES, False, told[_LOOK_ALIKES:]),
        (_MEETS, True, [(row.passage.text, row.group) for row in twins if row.origin == "control"]),
        (_MEETS, False, [(row.passage.text, row.group) for row in failed]),
        (_MEETS, False, [(text, group) for by_seeker, text, group in calm if not by_seeker and meets[text] < -2]),
    ]
    examples = []
    for question, answer, found in kinds:
        distinct = list(dict(found).items())
        chosen = chance.sample(distinct, min(len(distinct), _MOST_OWN if question == _VOICES else _MOST_OWN // 3))
        examples += [_example(question, text, answer, group) for text, group in chosen]
    return examples + _buried(built_in, [text for text, _ in told], chance)


def _buried(built_in: Sequence[Example], calm: Sequence[str], chance: random.Random) -> list[Example]:
    """Built-in messages joined to the user's calm ones: a risk counts amid other talk, and in the user's register."""
    short = [row for row in built_in if row.ids["question"] == _VOICES and len(row.passage.text) < _SHORT_CHARACTERS]
    count = min(len(short), len(calm), _MOST_OWN // 3)
    return [
        replace(row, passage=Passage(" ".join(chance.sample([row.passage.text, other], 2))))
        for row, other in zip(chance.sample(short, count), chance.sample(calm, count), strict=True)
    ]


def _may_be_met(row: Example, voices: dict[str, float], meets: dict[str, float]) -> bool:
    turns = turns_of(row.passage)
    at_risk = any(voices[text] > 0 for by_seeker, text in turns if by_seeker)
    return at_risk and any(meets[text] > 0 for by_seeker, text in turns if not by_seeker)


def _example(question: str, text: str, answer: bool, group: str, origin: str = "", kind: str = "") -> Example:
    ids = {"question": question, "kind": kind}
    return Example(Passage(text), frozenset([question] if answer else []), group, ids, origin)


def _weights(examples: Sequence[Example]) -> Scores:
    """A message with risk also shows that a reply does not meet a risk merely by speaking of death."""
    weights = np.zeros((len(examples), len(QUESTIONS)))
    for own, row in zip(weights, examples, strict=True):
        if row.ids["question"] == _MEETS:
            own[1] = 1
        else:
            own[:] = _RARE_WEIGHT if row.ids["kind"] in _RARE_KINDS else 1
            own[1] *= bool(row.labels)
    return weights
