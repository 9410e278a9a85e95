"""Ways to run a saved network: tokens in, logits out."""

import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from trainer.students.detector import manifest
from trainer.students.detector.saved_heads import SavedHeads
from trainer.students.detector.tokens import Piece, Reader, Tokens, batches_by_length, distinct_pieces

if TYPE_CHECKING:
    from trainer.students.detector.network import Network

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

Logits = NDArray[np.float32]
Runtime = Callable[[Sequence[Tokens]], Logits]


class SavedNetwork:
    def __init__(self, folder: Path, form: manifest.InputFormat, exact: bool) -> None:
        self._folder, self.runtime = folder, _load_runtime(folder, exact)
        self.reader = Reader(Tokenizer.from_file(str(folder / manifest.TOKENIZER)), form)

    def save(self, folder: Path) -> None:
        """Its files are copied, since 8 bits cannot be turned back into the network."""
        shutil.copytree(self._folder / manifest.ENCODER, folder / manifest.ENCODER)
        for name in (manifest.HEADS, manifest.COMPILED_ENCODER, manifest.LOG):
            if (self._folder / name).exists():
                shutil.copy(self._folder / name, folder / name)


def _load_runtime(folder: Path, exact: bool) -> Runtime:
    if exact or not (folder / manifest.COMPILED_ENCODER).exists() or _has_gpu():
        from trainer.students.detector.network import Network, best_device

        return FullPrecision(Network.load(folder).to(best_device()))
    return Compiled(CompiledEncoder(folder / manifest.COMPILED_ENCODER), SavedHeads(load_file(folder / manifest.HEADS)))


class CompiledEncoder:
    """8-bit ONNX on the CPU, one piece to a core.

    A batch would share one scale for its activations, and then a row's score would depend on its neighbours.
    """

    def __init__(self, graph: Path | bytes) -> None:
        self._session = open_session(graph)
        self._reads = [entry.name for entry in self._session.get_inputs()]

    def states(self, pieces: Sequence[Piece]) -> list[Logits]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(self._encode, pieces))

    def _encode(self, piece: Piece) -> Logits:
        inputs = {name: np.array([getattr(piece, name)], dtype=np.int64) for name in self._reads}
        return np.asarray(self._session.run(None, inputs)[0][0])


class Compiled:
    def __init__(self, encoder: CompiledEncoder, heads: SavedHeads) -> None:
        self._encoder, self._heads = encoder, heads

    def __call__(self, rows: Sequence[Tokens]) -> Logits:
        pieces = distinct_pieces(rows)
        encoded = dict(zip(pieces, self._encoder.states(pieces), strict=True))
        states = (np.concatenate([encoded[piece] for piece in row.pieces]) for row in rows)
        return np.stack([self._heads(own, np.array(row.sides)) for own, row in zip(states, rows, strict=True)])


class FullPrecision:
    """PyTorch, on a GPU when there is one."""

    def __init__(self, network: "Network") -> None:
        self._network = network

    def __call__(self, rows: Sequence[Tokens]) -> Logits:
        import torch

        network = self._network
        logits = np.zeros((len(rows), len(network.heads.gated)), dtype=np.float32)
        with torch.no_grad():
            encoded = network.encode(distinct_pieces(rows))
            for batch in batches_by_length([len(row.sides) for row in rows], 16):
                logits[batch] = network.heads(*network.head_inputs([rows[n] for n in batch], encoded)).cpu().numpy()
        return logits


def open_session(graph: Path | bytes) -> Any:
    import onnxruntime  # type: ignore[import-untyped]

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _has_gpu() -> bool:
    """Importing torch takes seconds, so a build that cannot use a GPU is not asked."""
    try:
        if version("torch").endswith("+cpu"):
            return False
    except PackageNotFoundError:
        return False
    import torch

    return torch.cuda.is_available()
