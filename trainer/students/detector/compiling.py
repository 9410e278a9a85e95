"""An encoder in 8 bits, for fast training and prediction on a CPU, if it keeps its output in that form."""

from collections.abc import Sequence

import numpy as np
import torch

from labelwright.terminal import notice
from trainer.students.detector.network import Network
from trainer.students.detector.tokens import Piece
from trainer.students.networks.compiled import CompiledEncoder
from trainer.students.networks.compiling import compile_encoder, is_like_bert

_SAMPLED_PIECES = 24
# Of a dimension's spread. RoBERTa's rounding comes to about a tenth.
_MOST_ERROR = 0.25


@torch.no_grad()
def compile_faithfully(network: Network, name: str, pieces: Sequence[Piece]) -> bytes | None:
    """The ONNX graph of the network's encoder, which must be on the CPU. None if 8 bits would not do."""
    step = max(1, len(pieces) // _SAMPLED_PIECES)
    sample, others = pieces[::step], pieces[step // 2 :: step]
    problem = "it is not built like BERT or RoBERTa"
    if is_like_bert(network.encoder):
        layers = [network.encoder.config.num_hidden_layers]
        graph = compile_encoder(network.encoder, layers, [piece.ids for piece in sample])
        exact = torch.cat(list(network.encode(others).values())).numpy()
        errors = np.concatenate(CompiledEncoder(graph).states([piece.ids for piece in others])) - exact
        error = (np.sqrt((errors**2).mean(axis=0)) / exact.std(axis=0).clip(min=1e-3)).mean()
        if error <= _MOST_ERROR:
            return graph
        problem = f"its output moves by {error:.0%}"
    notice(f"{name} does not run in 8 bits ({problem}), so on a CPU it will use slower full precision.")
    return None
