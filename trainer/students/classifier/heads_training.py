"""Trains heads on an encoder's states, and fine-tunes the encoder itself under a head of its own."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from labelwright.settings import Train
from labelwright.student import OutputField
from trainer.data.examples import Scores
from trainer.students.classifier.encoders import Tokens, spread
from trainer.students.classifier.lesson import Lesson
from trainer.students.classifier.network import Heads
from trainer.students.networks.descent import Descent, Group
from trainer.students.networks.pretrained import best_device

# For each side of a row, each row's [token, state].
States = Sequence[Sequence[Tensor]]

_WIDTH, _TUNING_WIDTH = 128, 512
_DROPOUT = 0.1
_POSITIVE_WEIGHT = 2.0
_STANDARDISING_ROWS, _TUNING_STANDARDISING_ROWS = 512, 64
# A wider encoder takes smaller steps: 2e-4 for one of 384 dimensions, and 5e-5 for one of 768.
_RATE_TIMES_WIDTH_SQUARED = 30


def train_heads(states: States, lesson: Lesson, recipe: Train, descent: Descent) -> Heads:
    """Each head leaves one fold of the rows out."""
    device = best_device()
    torch.manual_seed(descent.seed)
    sample = [spread(side, _STANDARDISING_ROWS) for side in states]
    heads = _LearningHeads(sample, lesson.targets, recipe.heads, _WIDTH).to(device)
    targets = torch.from_numpy(lesson.targets).float().to(device)
    learns = torch.from_numpy(lesson.folds != np.arange(recipe.heads)[:, None]).to(device)

    def loss_of(batch: list[int]) -> Tensor:
        logits = heads([[side[row] for row in batch] for side in states])
        return (_losses(logits, targets[batch], lesson.fields) * learns[:, batch]).mean()

    lengths = [sum(map(len, row)) for row in zip(*states, strict=True)]
    descent.run([Group(heads, recipe.head_learning_rate, 0.08)], lengths, loss_of, recipe.heads**-0.5)
    return heads.cpu().finished()


def fine_tune(
    encoder: Any, layers: Sequence[int], tokens: Tokens, lesson: Lesson, recipe: Train, descent: Descent
) -> Heads:
    """In place, and returns its head. Dropout stays off and word vectors frozen, which saves much time on a CPU."""
    device, rows = best_device(), np.flatnonzero(~lesson.kept_back).tolist()
    encoder.to(device).embeddings.requires_grad_(False)

    def states_of(batch: Sequence[int]) -> States:
        ids = pad_sequence([torch.tensor(tokens.ids[row]) for row in batch], True, -1).to(device)
        padded = ids.where(ids >= 0, encoder.config.pad_token_id or 0)
        by_layer = encoder(padded, ids >= 0, output_hidden_states=True).hidden_states
        states = torch.cat([by_layer[n] for n in layers], dim=2)
        return tokens.sides(batch, [own[: len(tokens.ids[row])] for row, own in zip(batch, states, strict=True)])

    torch.manual_seed(descent.seed)
    with torch.no_grad():
        sample = states_of(spread(rows, _TUNING_STANDARDISING_ROWS))
    head = _LearningHeads(sample, lesson.targets, 1, _TUNING_WIDTH).to(device)
    targets = torch.from_numpy(lesson.targets).float().to(device)

    def loss_of(places: list[int]) -> Tensor:
        batch = [rows[place] for place in places]
        return _losses(head(states_of(batch)), targets[batch], lesson.fields).mean()

    rate = min(2e-4, _RATE_TIMES_WIDTH_SQUARED / encoder.config.hidden_size**2)
    groups = [Group(encoder, rate, 0.2), Group(head, recipe.head_learning_rate, 0.03)]
    descent.run(groups, [len(tokens.ids[row]) for row in rows], loss_of, 1)
    encoder.cpu().zero_grad()
    return head.cpu().finished()


def _losses(logits: Tensor, targets: Tensor, fields: Sequence[OutputField]) -> Tensor:
    """As [head, row], summed over the fields."""
    total = logits.new_zeros(logits.shape[:2])
    for field in fields:
        own, wanted = logits[..., field.columns], targets[:, field.columns]
        if field.is_exclusive:
            total = total - (own.log_softmax(2) * wanted).sum(2)
        else:
            total = total + functional.binary_cross_entropy_with_logits(
                own, wanted.expand_as(own), reduction="none", pos_weight=own.new_tensor(_POSITIVE_WEIGHT)
            ).sum(2)
        if field.kind == "ordered":  # The ranked probability score: a far level costs more than a near one.
            total = total + (own.softmax(2) - wanted).cumsum(2).square().sum(2)
    return total


class _LearningHeads(nn.Module):
    """`Heads` with gradients and dropout."""

    centre: Tensor
    spread: Tensor

    def __init__(self, sample: States, targets: Scores, count: int, width: int) -> None:
        super().__init__()
        # A few of an encoder's dimensions are many times larger than the rest, and would drown them.
        tokens = torch.cat([row for side in sample for row in side]).float()
        self.register_buffer("centre", tokens.mean(0))
        self.register_buffer("spread", tokens.std(0).clamp(min=1e-3))
        pooled, shares = 2 * width * len(sample), (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
        self.width, self.features = width, nn.Linear(tokens.shape[1], count * width)
        self.verdict = nn.Parameter(torch.randn(count, pooled, len(shares)) * 0.1 / math.sqrt(3 * pooled))
        self.verdict_bias = nn.Parameter(torch.tensor(shares).float().logit().repeat(count, 1))

    def forward(self, sides: States) -> Tensor:
        pools = functional.dropout(torch.cat([self._pools(rows) for rows in sides], dim=2), _DROPOUT)
        return pools.transpose(0, 1) @ self.verdict + self.verdict_bias[:, None]

    def _pools(self, rows: Sequence[Tensor]) -> Tensor:
        states = pad_sequence(list(rows), batch_first=True).to(self.centre)
        inside = (torch.arange(states.shape[1]) < torch.tensor([[len(row)] for row in rows])).to(states)
        scale = functional.dropout(torch.ones_like(states[:, :1]), _DROPOUT) / self.spread
        features = functional.gelu(self.features((states - self.centre) * scale), approximate="tanh")
        features = torch.unflatten(features, 2, (-1, self.width))
        kept = inside[:, :, None, None] * (torch.rand_like(features[..., :1]) > _DROPOUT)
        features = features * kept
        return torch.cat([features.sum(1) / kept.sum(1).clamp(min=1), features.max(1).values.clamp(min=0)], dim=2)

    @torch.no_grad()
    def finished(self) -> Heads:
        """With the standardising folded into the weights."""
        weight = self.features.weight / self.spread
        bias = self.features.bias - weight @ self.centre
        shape = -1, self.width
        parts = weight.T.reshape(len(self.centre), *shape), bias.view(shape), self.verdict, self.verdict_bias
        return Heads(*(part.detach().contiguous().numpy() for part in parts))
