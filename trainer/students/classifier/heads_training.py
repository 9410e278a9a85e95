"""Trains the heads on an encoder's states. Each head leaves one fold of the rows out."""

import math
import random
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from labelwright.settings import Settings
from labelwright.terminal import ProgressBar, notice
from trainer.data.examples import Truth
from trainer.students.classifier.network import Heads
from trainer.students.detector.checkpoints import Checkpoints
from trainer.students.detector.network import best_device
from trainer.students.detector.tokens import batches_by_length

# For each side of a row, each row's [token, state].
States = Sequence[Sequence[Tensor]]

_WIDTH = 128
_DROPOUT = 0.1
_POSITIVE_WEIGHT = 2.0
_WARM_UP_SHARE = 0.08
_STANDARDISING_ROWS = 512


def train_heads(
    states: States, truth: Truth, folds: NDArray[np.int64], single_label: bool, settings: Settings, saved: Checkpoints
) -> Heads:
    """Goes on from the last whole epoch in `saved`, to the same result."""
    recipe, device = settings.train, best_device()
    torch.manual_seed(settings.seed)
    heads = _LearningHeads(states, truth, recipe.heads).to(device)
    optimiser = torch.optim.AdamW(heads.parameters(), fused=True)
    targets = torch.from_numpy(truth).to(device)
    learns = torch.from_numpy(folds != np.arange(recipe.heads)[:, None]).to(device)
    done = 0
    if latest := saved.load("heads"):
        heads.load_state_dict(latest["weights"])
        optimiser.load_state_dict(latest["optimiser"])
        done = latest["epochs"]
        notice(f"Resuming after epoch {done} of {recipe.epochs}.")
    lengths = [sum(map(len, row)) for row in zip(*states, strict=True)]
    steps = math.ceil(len(lengths) / recipe.batch_size)
    with ProgressBar("Training", recipe.epochs * steps, done * steps) as progress:
        for epoch in range(done, recipe.epochs):
            chance = random.Random(f"{settings.seed} {epoch}")
            torch.manual_seed(chance.getrandbits(32))
            # The jitter gives a row new batch mates in each epoch.
            batches = batches_by_length([length * chance.gauss(1, 0.1) for length in lengths], recipe.batch_size)
            for step, batch in enumerate(chance.sample(batches, steps)):
                share = (epoch + (step + 0.5) / steps) / recipe.epochs
                rate = min(share / _WARM_UP_SHARE, (1 - share) / (1 - _WARM_UP_SHARE))
                optimiser.param_groups[0]["lr"] = recipe.head_learning_rate * rate
                logits = heads([[side[row] for row in batch] for side in states])
                optimiser.zero_grad()
                loss = (_losses(logits, targets[batch].float(), single_label) * learns[:, batch]).mean()
                loss.backward()  # type: ignore[no-untyped-call]
                nn.utils.clip_grad_norm_(heads.parameters(), recipe.heads**-0.5)
                optimiser.step()
                progress.advance()
            state = {"weights": heads.state_dict(), "optimiser": optimiser.state_dict()}
            saved.save("heads", {**state, "epochs": epoch + 1})
    return heads.cpu().finished()


def _losses(logits: Tensor, truth: Tensor, single_label: bool) -> Tensor:
    """As [head, row]."""
    if single_label:
        return -(logits.log_softmax(2) * truth).sum(2)
    return functional.binary_cross_entropy_with_logits(
        logits, truth.expand_as(logits), reduction="none", pos_weight=logits.new_tensor(_POSITIVE_WEIGHT)
    ).sum(2)


class _LearningHeads(nn.Module):
    """`Heads` with gradients and dropout."""

    centre: Tensor
    spread: Tensor

    def __init__(self, states: States, truth: Truth, count: int) -> None:
        super().__init__()
        # A few of an encoder's dimensions are many times larger than the rest, and would drown them.
        every = math.ceil(len(truth) / _STANDARDISING_ROWS)
        sample = torch.cat([row for side in states for row in side[::every]]).float()
        self.register_buffer("centre", sample.mean(0))
        self.register_buffer("spread", sample.std(0).clamp(min=1e-3))
        pooled, shares = 2 * _WIDTH * len(states), (truth.sum(axis=0) + 0.5) / (len(truth) + 1)
        self.features = nn.Linear(sample.shape[1], count * _WIDTH)
        self.verdict = nn.Parameter(torch.randn(count, pooled, truth.shape[1]) * 0.1 / math.sqrt(3 * pooled))
        self.verdict_bias = nn.Parameter(torch.tensor(shares).float().logit().repeat(count, 1))

    def forward(self, sides: States) -> Tensor:
        pools = functional.dropout(torch.cat([self._pools(rows) for rows in sides], dim=2), _DROPOUT)
        return pools.transpose(0, 1) @ self.verdict + self.verdict_bias[:, None]

    def _pools(self, rows: Sequence[Tensor]) -> Tensor:
        states = pad_sequence(list(rows), batch_first=True).to(self.centre)
        inside = (torch.arange(states.shape[1]) < torch.tensor([[len(row)] for row in rows])).to(states)
        scale = functional.dropout(torch.ones_like(states[:, :1]), _DROPOUT) / self.spread
        features = functional.gelu(self.features(states.sub_(self.centre).mul_(scale)))
        features = torch.unflatten(features, 2, (-1, _WIDTH))
        kept = inside[:, :, None, None] * (torch.rand_like(features[..., :1]) > _DROPOUT)
        features = features * kept
        return torch.cat([features.sum(1) / kept.sum(1).clamp(min=1), features.max(1).values.clamp(min=0)], dim=2)

    @torch.no_grad()
    def finished(self) -> Heads:
        """With the standardising folded into the weights."""
        weight = self.features.weight / self.spread
        bias = self.features.bias - weight @ self.centre
        parts = weight.T.reshape(len(self.centre), -1, _WIDTH), bias.view(-1, _WIDTH), self.verdict, self.verdict_bias
        return Heads(*(part.detach().contiguous().numpy() for part in parts))
