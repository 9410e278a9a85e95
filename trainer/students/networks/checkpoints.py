"""What a killed training run leaves for the next one: encoded rows and the state of the optimiser."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelwright.files import atomic_write
from labelwright.terminal import ProgressBar, warn
from trainer.students.networks.compiled import Floats

_SHARD_ROWS = 256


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


def encode_once(
    lengths: Sequence[int], encode: Callable[[slice], Sequence[Floats]], checkpoints: Checkpoints
) -> list[Tensor]:
    """The states of rows of these `lengths`, in shards on disk: memory does not hold them, and a kill loses one."""
    states = list[Tensor]()
    with ProgressBar("Encoding", sum(lengths)) as progress:
        for start in range(0, len(lengths), _SHARD_ROWS):
            rows, name = slice(start, start + _SHARD_ROWS), f"states-{start}"
            if (shard := checkpoints.load(name, mapped=True)) is None:
                checkpoints.save(name, torch.from_numpy(np.concatenate(encode(rows))).half())
                shard = checkpoints.load(name, mapped=True)
            states += shard.split(lengths[rows])
            progress.advance(len(shard))
    return states
