"""Ways to run a saved network: tokens in, logits out."""

import shutil
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from trainer.students.detector import manifest
from trainer.students.detector.saved_heads import SavedHeads
from trainer.students.detector.tokens import Reader, Tokens, batches_by_length, distinct_pieces
from trainer.students.networks.compiled import CompiledEncoder, Floats

if TYPE_CHECKING:
    from trainer.students.detector.network import Network


class SavedNetwork:
    """One with a `host` is heads alone, which read the host's encoder."""

    def __init__(self, folder: Path, form: manifest.InputFormat, exact: bool, host: Self | None = None) -> None:
        self._folder, self._has_encoder = folder, host is None
        self.runtime: Compiled | FullPrecision = host.runtime.with_heads(folder) if host else _runtime(folder, exact)
        self._tokenizer: Tokenizer = host._tokenizer if host else Tokenizer.from_file(str(folder / manifest.TOKENIZER))
        self.reader = Reader(self._tokenizer, form)

    def save(self, folder: Path) -> None:
        """Its files are copied, since 8 bits cannot be turned back into the network."""
        folder.mkdir(parents=True, exist_ok=True)
        if self._has_encoder:
            shutil.copytree(self._folder / manifest.ENCODER, folder / manifest.ENCODER)
        for name in (manifest.HEADS, manifest.COMPILED_ENCODER, manifest.LOG):
            if (self._folder / name).exists():
                shutil.copy(self._folder / name, folder / name)


def _runtime(folder: Path, exact: bool) -> "Compiled | FullPrecision":
    if exact or not (folder / manifest.COMPILED_ENCODER).exists() or _has_gpu():
        from trainer.students.detector.network import Network
        from trainer.students.networks.pretrained import best_device

        return FullPrecision(Network.load(folder).to(best_device()))
    return Compiled(CompiledEncoder(folder / manifest.COMPILED_ENCODER), folder)


class Compiled:
    def __init__(self, encoder: CompiledEncoder, folder: Path) -> None:
        self._encoder, self._heads = encoder, SavedHeads(load_file(folder / manifest.HEADS))

    def with_heads(self, folder: Path) -> "Compiled":
        return Compiled(self._encoder, folder)

    def __call__(self, rows: Sequence[Tokens]) -> Floats:
        pieces = distinct_pieces(rows)
        own = self._encoder.states([piece.ids for piece in pieces], [piece.type_ids for piece in pieces])
        encoded = dict(zip(pieces, own, strict=True))
        states = (np.concatenate([encoded[piece] for piece in row.pieces]) for row in rows)
        return np.stack([self._heads(own, np.array(row.sides)) for own, row in zip(states, rows, strict=True)])


class FullPrecision:
    """PyTorch, on a GPU when there is one."""

    def __init__(self, network: "Network") -> None:
        self._network = network

    def with_heads(self, folder: Path) -> "FullPrecision":
        return FullPrecision(self._network.load(folder, self._network.encoder).to(self._network.device))

    def __call__(self, rows: Sequence[Tokens]) -> Floats:
        import torch

        network = self._network
        logits = np.zeros((len(rows), len(network.heads.gated)), dtype=np.float32)
        with torch.no_grad():
            encoded = network.encode(distinct_pieces(rows))
            for batch in batches_by_length([len(row.sides) for row in rows], 16):
                logits[batch] = network.heads(*network.head_inputs([rows[n] for n in batch], encoded)).cpu().numpy()
        return logits


def _has_gpu() -> bool:
    """Importing torch takes seconds, so a build that cannot use a GPU is not asked."""
    try:
        if version("torch").endswith("+cpu"):
            return False
    except PackageNotFoundError:
        return False
    import torch

    return torch.cuda.is_available()
