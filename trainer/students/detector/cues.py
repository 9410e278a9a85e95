"""Where a reply stands in its conversation, which an encoder that reads one message at a time cannot see."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from math import log1p

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from labelwright.student import Passage
from trainer.data.examples import Scores, Truth

_MOST_CHARACTERS = 4000
_STEM_LETTERS = 5
# How firmly a few positives are kept from giving a cue weight.
_PULL = 30


def with_cues(weights: Sequence[Sequence[float]], logits: Scores, passages: Sequence[Passage]) -> Scores:
    """The logits, each moved by the cues and by the other labels' logits."""
    return logits + _inputs(logits, passages) @ np.array(weights) if weights else logits


def fit_cues(logits: Scores, passages: Sequence[Passage], truth: Truth) -> list[list[float]]:
    """As [input, label], from held-out logits."""
    inputs = _inputs(logits, passages)
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0).clip(min=0.1)
    centre[0], spread[0] = 0, 0.1  # The constant, which is thereby nearly free.
    even = (inputs - centre) / spread

    def cost_and_slope(guess: Scores) -> tuple[float, Scores]:
        moved = logits + even @ guess.reshape(-1, truth.shape[1])
        slope = (even.T @ (expit(moved) - truth)).ravel() + 2 * _PULL * guess
        return _PULL * guess @ guess - log_expit(np.where(truth, moved, -moved)).sum(), slope

    best = minimize(cost_and_slope, np.zeros(even.shape[1] * truth.shape[1]), jac=True, method="L-BFGS-B").x
    weights = best.reshape(-1, truth.shape[1]) / spread[:, None]
    weights[0] -= centre @ weights
    return list(weights.tolist())


def _inputs(logits: Scores, passages: Sequence[Passage]) -> Scores:
    return np.hstack([[_cues(passage) for passage in passages], logits])


def _cues(passage: Passage) -> list[float]:
    """Saved weights go by this order."""
    turns = [(speaker == "seeker", text[-_MOST_CHARACTERS:]) for speaker, text in reversed(passage.context)]
    told, own = ([text for by_seeker, text in turns if by_seeker == wanted] for wanted in (True, False))
    before_own = list(dropwhile(lambda turn: not turn[0], turns))
    just_told = " ".join(text for _, text in takewhile(lambda turn: turn[0], before_own))
    reply, all_told = passage.text[:_MOST_CHARACTERS], " ".join(told)
    stems = _stems(reply)
    shared = len(stems & _stems(all_told))
    return [
        1,
        min(len(turns), 8),
        min(len(turns) - len(before_own), 2),
        *(log1p(min(len(text.split()), 200)) for text in (reply, just_told, all_told)),
        "?" in reply,
        "?" in just_told,
        bool(own) and "?" in own[0],
        min(sum("?" in text for text in own), 4),
        log1p(len(stems & _stems(just_told))),
        log1p(shared),
        shared / (1 + len(stems)),
    ]


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in re.findall(r"\w{3,}", text.lower()) if word not in ENGLISH_STOP_WORDS}
