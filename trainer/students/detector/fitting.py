"""The training loop. Each head leaves one fold of the dialogues out, and its scores there choose the thresholds."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, cycle, islice, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from labelwright.settings import Train
from labelwright.student import Example
from labelwright.terminal import ProgressBar, notice
from trainer.students.detector.checkpoints import Checkpoints
from trainer.students.detector.network import Network, layers_of
from trainer.students.detector.objective import Lesson, Objective
from trainer.students.detector.tokens import Piece, Tokens, batches_by_length, distinct_pieces

WARM_UP_SHARE = 0.08
PRIMED_SHARE = 0.5
SECONDS_BETWEEN_CHECKPOINTS = 60
# Past this many, natural turns take turns at the epochs. Else they would drown the rewrites, and be learned by heart.
NATURAL_TURNS_AN_EPOCH = 6000


def plan_folds(train: Sequence[Example], val: Sequence[Example], settings: Train, seed: int) -> NDArray[np.bool_]:
    """Which heads learn from each row of `train`, then of `val`."""
    if settings.tuned_layers and val:
        # The heads share the encoder, so once that learns from a row, the row is new to none of them.
        return np.repeat(np.arange(len(train) + len(val))[:, None] < len(train), settings.heads, axis=1)
    groups = sorted({example.group for example in (*train, *val)})
    if settings.tuned_layers or len(groups) < settings.heads:
        return np.ones((len(train) + len(val), settings.heads), dtype=bool)
    random.Random(seed).shuffle(groups)
    fold = {group: n % settings.heads for n, group in enumerate(groups)}
    folds = np.array([fold[example.group] for example in (*train, *val)])
    return np.asarray(folds[:, None] != np.arange(settings.heads))


class Fitting:
    def __init__(
        self,
        network: Network,
        lesson: Lesson,
        tokens: Sequence[Tokens],
        settings: Train,
        seed: int,
        checkpoints: Checkpoints,
    ) -> None:
        self._network, self._lesson, self._settings = network, lesson, settings
        self._tokens, self._seed, self._checkpoints = tokens, seed, checkpoints
        self._frozen: dict[Piece, Tensor] | None = None
        self._objective = Objective(lesson, tokens, network, settings.evidence_weight)
        self._learns = torch.tensor(lesson.learns, dtype=torch.float32, device=network.device)
        self._tuned = _tuned_part(network, settings.tuned_layers)
        self._learning = nn.ModuleList([network.heads, self._tuned])
        self._rates = (settings.head_learning_rate, settings.encoder_learning_rate)
        self._optimiser = torch.optim.AdamW(
            [{"params": list(part.parameters())} for part in self._learning], fused=True
        )

    def run(self, frozen: dict[Piece, Tensor] | None) -> list[dict[str, float]]:
        """Train, or go on from the last checkpoint to the same result. Returns each epoch's mean loss.

        `frozen` has the states below the tuned layers. Without it, every step runs the whole encoder.
        """
        self._frozen = frozen
        epochs = self._schedule()
        steps, ends = [batch for epoch in epochs for batch in epoch], [0, *accumulate(map(len, epochs))]
        losses = self._resume(steps)
        saved = time.monotonic()
        # A few tuned layers do well without dropout, which is slow.
        (self._network.heads if frozen else self._learning).train()
        with ProgressBar("Training", len(steps), len(losses)) as progress:
            for number in range(len(losses), len(steps)):
                losses.append(self._step(steps[number], number, len(steps)))
                progress.advance()
                if len(losses) in ends or time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                    state = {"weights": self._learning.state_dict(), "optimiser": self._optimiser.state_dict()}
                    self._checkpoints.save("latest", {**state, "losses": losses})
                    saved = time.monotonic()
                if len(losses) in ends:
                    epoch = ends.index(len(losses))
                    notice(f"Epoch {epoch} of {len(epochs)}: loss {np.mean(losses[ends[epoch - 1] :]):.4f}")
        self._network.eval()
        means = [np.mean(losses[start:end]) for start, end in pairwise(ends)]
        return [{"epoch": epoch, "loss": float(loss)} for epoch, loss in enumerate(means, start=1)]

    @torch.no_grad()
    def held_out_logits(self) -> NDArray[np.float64]:
        """For each row, the mean of the heads that never learned from it, or 0 if all did."""
        rows = [n for n, learns in enumerate(self._lesson.learns) if not learns.all()]
        logits = np.zeros((len(self._tokens) - self._lesson.primers, len(self._lesson.names)))
        for places in batches_by_length([len(self._tokens[n].sides) for n in rows], self._settings.batch_size):
            batch = [rows[place] for place in places]
            unseen = 1 - self._learns[batch].unsqueeze(-1)
            by_head = self._network.heads.logits(*self._states(batch)).verdict
            logits[batch] = ((by_head * unseen).sum(1) / unseen.sum(1)).cpu().numpy()
        return logits

    def _states(self, batch: list[int]) -> tuple[Tensor, Tensor]:
        rows = [self._tokens[n] for n in batch]
        states = self._frozen or self._network.encode(distinct_pieces(rows))
        if self._frozen and self._settings.tuned_layers:
            states = self._network.finish(distinct_pieces(rows), states, self._settings.tuned_layers)
        return self._network.head_inputs(rows, states)

    def _schedule(self) -> list[list[list[int]]]:
        """Each epoch's batches of rows."""
        chance, first_primer = random.Random(self._seed), len(self._tokens) - self._lesson.primers
        twins, primers = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        for row in np.flatnonzero(self._lesson.learns.any(axis=1)).tolist():
            (twins if row < first_primer else primers)[self._lesson.twins[row]].append(row)
        natural = [rows for rows in twins.values() if all(self._lesson.examples[n].origin == "natural" for n in rows)]
        always = [rows for rows in twins.values() if any(self._lesson.examples[n].origin != "natural" for n in rows)]
        count = min(len(natural), max(NATURAL_TURNS_AN_EPOCH, math.ceil(2 * len(natural) / self._settings.epochs)))
        waiting = cycle(chance.sample(natural, len(natural)))
        epochs, size = [], self._settings.batch_size
        for epoch in range(self._settings.epochs):
            is_early = epoch < PRIMED_SHARE * self._settings.epochs
            # Twins stand side by side, to be compared. The jitter gives them new batch mates in each epoch.
            by_length = sorted(
                [*always, *islice(waiting, count), *(primers.values() if is_early else ())],
                key=lambda rows: len(self._tokens[rows[0]].sides) * chance.gauss(1, 0.1),
            )
            order = [row for rows in by_length for row in rows]
            batches = [order[start : start + size] for start in range(0, len(order), size)]
            epochs.append(chance.sample(batches, len(batches)))
        return epochs

    def _resume(self, steps: list[list[int]]) -> list[float]:
        if (saved := self._checkpoints.load("latest")) is None:
            self._standardise(steps[:16])
            return []
        self._learning.load_state_dict(saved["weights"])
        self._optimiser.load_state_dict(saved["optimiser"])
        notice(f"Resuming at step {len(saved['losses']):,} of {len(steps):,}.")
        return list(saved["losses"])

    @torch.no_grad()
    def _standardise(self, batches: list[list[int]]) -> None:
        """A few of an encoder's dimensions are many times larger than the rest, and would drown them."""
        sample = torch.cat([states[sides > 0] for states, sides in map(self._states, batches)])
        self._network.heads.centre.copy_(sample.mean(0))
        self._network.heads.spread.copy_(sample.std(0).clamp(min=1e-3))

    def _step(self, batch: list[int], number: int, total: int) -> float:
        # Seeding each step makes a resumed run drop the same features as an unbroken one.
        torch.manual_seed(self._seed + 7919 * number)
        done = (number + 0.5) / total
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))
        states, sides = self._states(batch)
        losses = self._objective.losses(batch, self._network.heads.logits(states, sides), sides)
        loss = (losses * self._learns[batch]).mean()
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self._learning.parameters(), self._settings.heads**-0.5)
        self._optimiser.step()
        return loss.item()


def _tuned_part(network: Network, count: int) -> nn.Module:
    """The top layers, with gradients on for them alone. The embeddings stay frozen unless layers share weights."""
    network.encoder.requires_grad_(False)
    if not count:
        return nn.ModuleList()
    part: nn.Module = layers_of(network.encoder)[-count:] or network.encoder
    return part.requires_grad_(True)
