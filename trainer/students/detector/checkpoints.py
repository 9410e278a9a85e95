"""What a killed training run leaves for the next one: encoded rows and the state of the optimiser."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelwright.files import atomic_write
from labelwright.terminal import ProgressBar, warn
from trainer.students.detector.network import Network
from trainer.students.detector.runtimes import CompiledEncoder
from trainer.students.detector.tokens import Piece, Tokens, distinct_pieces

_SHARD_PIECES = 256


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, name: str, value: object) -> None:
        with atomic_write(self._folder / f"{name}.pt") as file:
            torch.save(value, file)

    def load(self, name: str, *, mapped: bool = False) -> Any:
        """None when there is no complete checkpoint of that name. `mapped` leaves the tensors on disk."""
        path = self._folder / f"{name}.pt"
        if not path.exists():
            return None
        try:
            return torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            warn(f"{path} is damaged, so that part is done again.")
            return None

    def mapped(self, name: str, compute: Callable[[], object]) -> Any:
        """A value that is computed once for all runs with this key, and read from disk as it is needed."""
        if (value := self.load(name, mapped=True)) is None:
            self.save(name, compute())
            value = self.load(name, mapped=True)
        return value


@torch.no_grad()
def encode_once(
    encoder: Network | CompiledEncoder, rows: Sequence[Tokens], checkpoints: Checkpoints
) -> dict[Piece, Tensor]:
    """The states lie in shards on disk, so that memory does not hold them and a kill loses only one shard."""

    def encode(shard: Sequence[Piece]) -> Tensor:
        if isinstance(encoder, CompiledEncoder):
            return torch.from_numpy(np.concatenate(encoder.states(shard))).half()
        return torch.cat(list(encoder.encode(shard).values())).half().cpu()

    pieces, encoded = distinct_pieces(rows), dict[Piece, Tensor]()
    with ProgressBar("Encoding", sum(len(piece.ids) for piece in pieces)) as progress:
        for start in range(0, len(pieces), _SHARD_PIECES):
            shard = pieces[start : start + _SHARD_PIECES]
            states = checkpoints.mapped(f"states-{start}", partial(encode, shard))
            encoded.update(zip(shard, states.split([len(piece.ids) for piece in shard]), strict=True))
            progress.advance(len(states))
    return encoded
