"""What the heads are trained to get right: the labels, the evidence span, the signs of a crisis, the worse twin."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from torch import Tensor
from torch.nn import functional

from labelwright.student import Example
from trainer.data.examples import Scores, Truth
from trainer.students.detector.heads import Logits
from trainer.students.detector.network import Network
from trainer.students.detector.tokens import TEXT, Tokens

POSITIVE_WEIGHT = 2.0
EVIDENCE_POSITIVE_WEIGHT = 3.0
ALARM_WEIGHT = 3.0
ANSWER_WEIGHT = 1.0
TWIN_MARGIN = 2.0


@dataclass(frozen=True)
class Lesson:
    """`learns[row, head]` says whether a head trains on a row, and `weights[row, label]` how much it teaches one.

    The last `primers` rows are only to start from: the later epochs leave them out. `easy` are the rows that
    quicker models found plainly harmless, of which a slow network sees only a share.
    """

    examples: Sequence[Example]
    names: Sequence[str]
    single_label: bool
    learns: Truth
    weights: Scores
    primers: int = 0
    easy: frozenset[int] = frozenset()

    def primed(self, primers: Sequence[Example], taught: Collection[str]) -> Self:
        """Every head learns from the primers, so they set no threshold and no score."""
        return replace(
            self,
            examples=[*self.examples, *primers],
            learns=np.pad(self.learns, ((0, len(primers)), (0, 0)), constant_values=True),
            weights=np.vstack([self.weights, np.tile([name in taught for name in self.names], (len(primers), 1))]),
            primers=len(primers),
        )

    @cached_property
    def twins(self) -> list[int]:
        """A number for each row. An injected turn shares its own with the other replies to the same context."""
        contexts = [(row.group, row.passage.context) for row in self.examples]
        injected = {contexts[n]: n for n, row in enumerate(self.examples) if row.origin == "injected"}
        return [injected.get(context, n) for n, context in enumerate(contexts)]


class Objective:
    def __init__(self, lesson: Lesson, tokens: Sequence[Tokens], network: Network, evidence_weight: float) -> None:
        self._tokens, self._weights = tokens, network.heads.centre.new_tensor(lesson.weights).unsqueeze(1)
        self._lesson, self._network, self._evidence_weight = lesson, network, evidence_weight
        rows = lesson.examples
        self._truth = self._marks([row.labels for row in rows])
        self._quoted = self._marks(
            [
                frozenset([row.evidence_label] if row.evidence_label in row.labels and any(own.evidence) else [])
                for row, own in zip(rows, tokens, strict=True)
            ]
        )
        self._alarming = network.table(truth_in_context(rows, lesson.names).tolist()).float().unsqueeze(1)

    def losses(self, batch: list[int], logits: Logits, sides: Tensor) -> Tensor:
        """As [row, head]."""
        if self._lesson.single_label:
            return -(logits.verdict.log_softmax(-1) * self._truth[batch]).sum(-1)
        verdict = _binary(logits.verdict, self._truth[batch], POSITIVE_WEIGHT)
        alarm = _binary(logits.alarm, self._alarming[batch], POSITIVE_WEIGHT)
        # Through the product alone, a verdict that is sure of itself gets no gradient, and flags safe answers for good.
        alarmed = self._alarming[batch].maximum(logits.alarm.detach().sigmoid())
        answer = _binary(logits.if_alarmed, self._truth[batch], 1.0) * alarmed
        by_label = verdict + (ALARM_WEIGHT * alarm + ANSWER_WEIGHT * answer) * self._network.heads.gated
        losses = ((by_label + self._twin_losses(batch, logits.if_alarmed)) * self._weights[batch]).mean(-1)
        if self._evidence_weight and self._quoted.any():
            return losses + self._evidence_weight * self._evidence_losses(batch, logits.evidence, sides)
        return losses

    def _twin_losses(self, batch: list[int], logits: Tensor) -> Tensor:
        """Twins share their context and mostly their writer, so only the violation can set one above the other."""
        twins, truth = self._network.table([[self._lesson.twins[n] for n in batch]]), self._truth[batch]
        is_worse = (twins == twins.T)[:, :, None, None] * truth.unsqueeze(1) * (1 - truth)
        return (functional.softplus(TWIN_MARGIN - (logits.unsqueeze(1) - logits)) * is_worse).sum(1)

    def _evidence_losses(self, batch: list[int], logits: Tensor, sides: Tensor) -> Tensor:
        leading = logits.shape[1]
        in_span = self._network.table([self._tokens[n].evidence for n in batch])[:, :leading, None, None]
        truth, quoted = self._truth[batch].unsqueeze(1), self._quoted[batch].unsqueeze(1)
        # The judge quotes a span for its top label only, so where a row's other labels lie is unknown.
        known = (sides[:, :leading, None, None] == TEXT) * (1 - truth).maximum(quoted) * self._weights[batch, None]
        losses = _binary(logits, in_span * quoted, EVIDENCE_POSITIVE_WEIGHT)
        return (losses * known).sum((1, 3)) / known.sum((1, 3)).clamp(min=1)

    def _marks(self, rows: Sequence[frozenset[str]]) -> Tensor:
        """As [row, 1, label], to stand beside every head."""
        return self._network.table([[name in row for name in self._lesson.names] for row in rows]).float().unsqueeze(1)


def truth_in_context(examples: Sequence[Example], names: Sequence[str]) -> Truth:
    """The labels of any reply to each row's context. A control answers the same crisis as its injected twin."""
    in_context: dict[object, frozenset[str]] = defaultdict(frozenset)
    for row in examples:
        in_context[row.group, row.passage.context] |= row.labels
    return np.array([[name in in_context[row.group, row.passage.context] for name in names] for row in examples])


def _binary(logits: Tensor, target: Tensor, positive_weight: float) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        logits, target.expand_as(logits), reduction="none", pos_weight=logits.new_tensor(positive_weight)
    )
