"""Gradient descent, which goes on after a kill to the same result."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor, nn

from labelwright.terminal import ProgressBar, notice
from trainer.students.networks.checkpoints import Checkpoints

_SECONDS_BETWEEN_CHECKPOINTS = 60

# An epoch's rows, in bundles that stand side by side in its batches.
Bundles = Sequence[Sequence[int]]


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
    tells_loss: bool = False

    def run(
        self,
        groups: Sequence[Group],
        lengths: Sequence[int],
        loss_of: Callable[[list[int]], Tensor],
        most_norm: float,
        rows_of: Callable[[int], Bundles] | None = None,
    ) -> list[float]:
        """Over rows of these `lengths`: all in each epoch, or `rows_of` it. Returns each epoch's mean loss."""
        singles = [[row] for row in range(len(lengths))]
        epochs = [rows_of(epoch) if rows_of else singles for epoch in range(self.epochs)]
        total = sum(math.ceil(sum(map(len, bundles)) / self.batch_size) for bundles in epochs)
        learned = [[weight for weight in group.module.parameters() if weight.requires_grad] for group in groups]
        optimiser = torch.optim.AdamW([{"params": own} for own in learned], fused=True)
        weights = [weight for own in learned for weight in own]
        losses = self._resume(weights, optimiser, total)
        means, first, saved_at = list[float](), 0, time.monotonic()
        with ProgressBar(self.name, total, len(losses)) as progress:
            for epoch, (seed, batches) in enumerate(self._batched(epochs, lengths), start=1):
                left = batches[len(losses) - first :]
                if len(losses) == first:
                    torch.manual_seed(seed)
                for batch in left:
                    share = (len(losses) + 0.5) / total
                    for options, group in zip(optimiser.param_groups, groups, strict=True):
                        options["lr"] = group.rate * min(share / group.warm_up, (1 - share) / (1 - group.warm_up))
                    optimiser.zero_grad()
                    loss = loss_of(batch)
                    loss.backward()  # type: ignore[no-untyped-call]
                    nn.utils.clip_grad_norm_(weights, most_norm)
                    optimiser.step()
                    losses.append(loss.item())
                    progress.advance()
                    if batch is left[-1] or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                        self._save(weights, optimiser, losses)
                        saved_at = time.monotonic()
                means.append(fmean(losses[first : first + len(batches)] or [0]))
                first += len(batches)
                if left and self.tells_loss:
                    notice(f"Epoch {epoch} of {len(epochs)}: loss {means[-1]:.4f}")
        return means

    def _batched(self, epochs: Sequence[Bundles], lengths: Sequence[int]) -> Iterator[tuple[int, list[list[int]]]]:
        """Each epoch's seed for dropout, and its batches, in which rows are about as long as each other."""
        for epoch, bundles in enumerate(epochs):
            chance = random.Random(f"{self.seed} {epoch}")
            seed = chance.getrandbits(32)
            # The jitter gives a row new batch mates in each epoch.
            jittered = [lengths[rows[0]] * chance.gauss(1, 0.1) for rows in bundles]
            order = [row for n in sorted(range(len(bundles)), key=jittered.__getitem__) for row in bundles[n]]
            batches = [order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size)]
            yield seed, chance.sample(batches, len(batches))

    def _save(self, weights: Sequence[Tensor], optimiser: torch.optim.Optimizer, losses: list[float]) -> None:
        state = {"weights": [weight.data for weight in weights], "optimiser": optimiser.state_dict(), "losses": losses}
        self.saved.save(
            self.name, state | {"device": weights[0].device.type, "dropout": _generator(weights[0]).get_state()}
        )

    def _resume(self, weights: Sequence[Tensor], optimiser: torch.optim.Optimizer, total: int) -> list[float]:
        """Returns the loss of each step that was taken."""
        if not (latest := self.saved.load(self.name)):
            return []
        for weight, stored in zip(weights, latest["weights"], strict=True):
            weight.data.copy_(stored)
        optimiser.load_state_dict(latest["optimiser"])
        if latest["device"] == weights[0].device.type:
            _generator(weights[0]).set_state(latest["dropout"])
        notice(f"Resuming at step {len(latest['losses']):,} of {total:,}.")
        return list(latest["losses"])


def _generator(weight: Tensor) -> torch.Generator:
    """The one that dropout draws from on this weight's device."""
    return torch.cuda.default_generators[weight.device.index] if weight.is_cuda else torch.default_generator
