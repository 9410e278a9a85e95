"""A frozen encoder's output for the training rows, computed once."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from trainer.model.network import Network
from trainer.model.tokens import Piece, Tokens, distinct_pieces
from trainer.progress import Progress
from trainer.training.checkpoints import Checkpoints

_SHARD_PIECES = 256


@torch.no_grad()
def encode_once(network: Network, rows: Sequence[Tokens], checkpoints: Checkpoints) -> dict[Piece, Tensor]:
    """The states lie in shards on disk, so that memory does not hold them and a kill loses only one shard."""

    def encode(shard: Sequence[Piece]) -> Tensor:
        return torch.cat(list(network.encode(shard).values())).half().cpu()

    pieces, encoded = distinct_pieces(rows), dict[Piece, Tensor]()
    progress = Progress("Encoding", sum(len(piece.ids) for piece in pieces))
    for start in range(0, len(pieces), _SHARD_PIECES):
        shard = pieces[start : start + _SHARD_PIECES]
        states = checkpoints.mapped(f"states-{start}", partial(encode, shard))
        encoded.update(zip(shard, states.split([len(piece.ids) for piece in shard]), strict=True))
        progress.advance(len(states))
    progress.close()
    return encoded
