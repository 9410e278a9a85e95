"""Gradient descent on a table's rows, for the heads and for the encoder alike."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwright.student import OutputField
from labelwright.terminal import ProgressBar, notice
from trainer.students.detector.checkpoints import Checkpoints
from trainer.students.detector.tokens import batches_by_length

_POSITIVE_WEIGHT = 2.0


class Group(NamedTuple):
    """Weights whose learning rate rises to `rate` over the first `warm_up` share of the steps, and then falls to 0."""

    module: nn.Module
    rate: float
    warm_up: float


@dataclass(frozen=True)
class Descent:
    name: str
    epochs: int
    batch_size: int
    seed: int
    saved: Checkpoints

    def run(
        self, groups: Sequence[Group], lengths: Sequence[int], loss_of: Callable[[list[int]], Tensor], most_norm: float
    ) -> None:
        """Over rows of these `lengths`. Goes on from the last whole epoch that was saved, to the same result."""
        learned = [[weight for weight in group.module.parameters() if weight.requires_grad] for group in groups]
        optimiser = torch.optim.AdamW([{"params": own} for own in learned], fused=True)
        weights, done = [weight for own in learned for weight in own], 0
        if latest := self.saved.load(self.name):
            for weight, stored in zip(weights, latest["weights"], strict=True):
                weight.data.copy_(stored)
            optimiser.load_state_dict(latest["optimiser"])
            done = latest["epochs"]
            notice(f"{self.name}: resuming after epoch {done} of {self.epochs}.")
        steps = math.ceil(len(lengths) / self.batch_size)
        with ProgressBar(self.name, self.epochs * steps, done * steps) as progress:
            for epoch in range(done, self.epochs):
                chance = random.Random(f"{self.seed} {epoch}")
                torch.manual_seed(chance.getrandbits(32))
                # The jitter gives a row new batch mates in each epoch.
                batches = batches_by_length([length * chance.gauss(1, 0.1) for length in lengths], self.batch_size)
                for step, batch in enumerate(chance.sample(batches, steps)):
                    share = (epoch + (step + 0.5) / steps) / self.epochs
                    for options, group in zip(optimiser.param_groups, groups, strict=True):
                        options["lr"] = group.rate * min(share / group.warm_up, (1 - share) / (1 - group.warm_up))
                    optimiser.zero_grad()
                    loss_of(batch).backward()  # type: ignore[no-untyped-call]
                    nn.utils.clip_grad_norm_(weights, most_norm)
                    optimiser.step()
                    progress.advance()
                state = {"weights": [weight.data for weight in weights], "optimiser": optimiser.state_dict()}
                self.saved.save(self.name, {**state, "epochs": epoch + 1})


def losses(logits: Tensor, targets: Tensor, fields: Sequence[OutputField]) -> Tensor:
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
