"""The training loop. Each head leaves one fold of the dialogues out, and its scores there choose the thresholds."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from labelwright.settings import Train
from labelwright.student import Example
from trainer.students.detector.network import Network
from trainer.students.detector.objective import Lesson, Objective
from trainer.students.detector.tokens import Piece, Tokens, batches_by_length, distinct_pieces
from trainer.students.networks.checkpoints import Checkpoints
from trainer.students.networks.descent import Bundles, Descent, Group
from trainer.students.networks.pretrained import layers_of

WARM_UP_SHARE = 0.08
_STANDARDISING_ROWS = 256
# Past this many, natural turns take turns at the epochs. Else they would drown the rewrites, and be learned by heart.
NATURAL_TURNS_AN_EPOCH = 6000
# Where a lesson names its easy rows, it is those that take turns, and the rewrites are repeated.
EASY_SHARE, REWRITES_AN_EPOCH = 0.2, 3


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


def plan_epochs(lesson: Lesson, count: int, seed: int) -> list[Bundles]:
    """The rows of each. Twins stand side by side, to be compared."""
    first_primer = len(lesson.examples) - lesson.primers
    twins, primers = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for row in np.flatnonzero(lesson.learns.any(axis=1)).tolist():
        (twins if row < first_primer else primers)[lesson.twins[row]].append(row)
    natural = [rows for rows in twins.values() if all(lesson.examples[n].origin == "natural" for n in rows)]
    always = [rows for rows in twins.values() if any(lesson.examples[n].origin != "natural" for n in rows)]
    taken = min(len(natural), max(NATURAL_TURNS_AN_EPOCH, math.ceil(2 * len(natural) / count)))
    if easy := lesson.easy:
        always = always * REWRITES_AN_EPOCH + [rows for rows in natural if not easy.issuperset(rows)]
        natural = [rows for rows in natural if easy.issuperset(rows)]
        taken = math.ceil(EASY_SHARE * len(natural))
    waiting = cycle(random.Random(seed).sample(natural, len(natural)))
    return [
        [*always, *islice(waiting, taken), *(primers.values() if epoch < max(1, count // 2) else ())]
        for epoch in range(count)
    ]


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

    def run(self, frozen: dict[Piece, Tensor] | None) -> list[dict[str, float]]:
        """Train, or go on from the last checkpoint to the same result. Returns each epoch's mean loss.

        `frozen` has the states below the tuned layers. Without it, every step runs the whole encoder.
        """
        self._frozen, network, settings = frozen, self._network, self._settings
        epochs = plan_epochs(self._lesson, settings.epochs, self._seed)
        self._standardise([row for rows in epochs[0] for row in rows])
        # A few tuned layers do well without dropout, which is slow.
        nn.ModuleList([network.heads] if frozen else [network.heads, self._tuned]).train()
        groups = [
            Group(network.heads, settings.head_learning_rate, WARM_UP_SHARE),
            Group(self._tuned, settings.encoder_learning_rate, WARM_UP_SHARE),
        ]
        descent = Descent("Training", settings.epochs, settings.batch_size, self._seed, self._checkpoints, True)
        losses = descent.run(
            groups, [len(row.sides) for row in self._tokens], self._loss, settings.heads**-0.5, epochs.__getitem__
        )
        network.eval()
        return [{"epoch": epoch, "loss": loss} for epoch, loss in enumerate(losses, start=1)]

    @torch.no_grad()
    def held_out_logits(self) -> NDArray[np.float64]:
        """For each row, the mean of the heads that never learned from it, or 0 if all did."""
        rows = [n for n, learns in enumerate(self._lesson.learns) if not learns.all()]
        logits = np.zeros((len(self._tokens) - self._lesson.primers, len(self._lesson.names)))
        for batch in self._batches(rows):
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

    @torch.no_grad()
    def _standardise(self, rows: list[int]) -> None:
        """A few of an encoder's dimensions are many times larger than the rest, and would drown them."""
        chosen = random.Random(self._seed).sample(rows, min(len(rows), _STANDARDISING_ROWS))
        sample = torch.cat([states[sides > 0] for states, sides in map(self._states, self._batches(chosen))])
        self._network.heads.centre.copy_(sample.mean(0))
        self._network.heads.spread.copy_(sample.std(0).clamp(min=1e-3))

    def _batches(self, rows: Sequence[int]) -> list[list[int]]:
        places = batches_by_length([len(self._tokens[n].sides) for n in rows], self._settings.batch_size)
        return [[rows[place] for place in batch] for batch in places]

    def _loss(self, batch: list[int]) -> Tensor:
        states, sides = self._states(batch)
        losses = self._objective.losses(batch, self._network.heads.logits(states, sides), sides)
        return (losses * self._learns[batch]).mean()


def _tuned_part(network: Network, count: int) -> nn.Module:
    """The top layers, with gradients on for them alone. The embeddings stay frozen unless layers share weights."""
    network.encoder.requires_grad_(False)
    if not count:
        return nn.ModuleList()
    part: nn.Module = layers_of(network.encoder)[-count:] or network.encoder
    return part.requires_grad_(True)
