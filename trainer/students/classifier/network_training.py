"""One of the classifier's networks, from a pretrained encoder to trained heads."""

import hashlib
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers.pre_tokenizers import ByteLevel
from torch import Tensor

from labelwright.errors import InputError
from labelwright.settings import Settings
from labelwright.terminal import ProgressBar, notice, warn
from trainer.data.examples import Scores, Truth
from trainer.students.classifier.compiling import compile_encoder, require_compilable
from trainer.students.classifier.encoders import Encoder, EncoderInfo, Floats, Reader, spread
from trainer.students.classifier.heads_training import train_heads
from trainer.students.classifier.network import Heads, Network
from trainer.students.detector.checkpoints import Checkpoints
from trainer.students.detector.network import load_encoder

_SETTING = "train.table_encoders"
_SHARD_ROWS = 256
_RANGE_ROWS = 32


class UntrainedNetwork:
    """Has its encoder at once, so that a wrong name costs no training."""

    def __init__(self, name: str, layers: list[int]) -> None:
        self._full, tokenizer, max_tokens = load_encoder(name, 0, _SETTING)
        require_compilable(self._full, name)
        if max(layers) > (count := len(self._full.encoder.layer)):
            raise InputError(f"{_SETTING}: '{name}' has {count} layers, so it has no layer {max(layers)}.")
        del self._full.encoder.layer[max(layers) :]
        # E5's card asks for its prefix. Byte-level tokenizers spell a word differently without the space before it.
        is_e5 = re.search(r"\be5-(small|base|large)", Path(name).name)
        prefix = "query: " if is_e5 else " " if isinstance(tokenizer.pre_tokenizer, ByteLevel) else ""
        self._reader = Reader(EncoderInfo(name=name, layers=layers, prefix=prefix, max_tokens=max_tokens), tokenizer)

    def learn(
        self,
        sides: Sequence[Sequence[str]],
        truth: Truth,
        folds: NDArray[np.int64],
        single_label: bool,
        settings: Settings,
        workdir: Path,
    ) -> tuple[Network, Scores]:
        """The network, and each row's logits from the head that did not learn from it."""
        info = self._reader.info
        tokens = [self._reader.tokens(texts, is_context=bool(n)) for n, texts in enumerate(sides)]
        notice(f"Training on {info.name}: {sum(len(ids) for side in tokens for ids in side.ids):,} tokens.")
        if cut := np.any([side.cut for side in tokens], axis=0).sum():
            warn(f"{cut:,} rows are longer than the encoder's {info.max_tokens} tokens, and were cut.")
        sample = [ids for texts in sides for ids in self._reader.tokens(spread(texts, _RANGE_ROWS)).ids]
        graph = compile_encoder(self._full, info.layers, sample)
        # An encoder's name may stand for other weights than it did before the kill.
        encoder, saved = Encoder(self._reader, graph), Checkpoints(workdir / hashlib.sha256(graph).hexdigest()[:8])
        states = [_encode_once(encoder, side.ids, saved, f"side{n}") for n, side in enumerate(tokens)]
        heads = train_heads(states, truth, folds, single_label, settings, saved)
        held_out = np.zeros(truth.shape)
        for start in range(0, len(truth), _SHARD_ROWS):
            rows = slice(start, start + _SHARD_ROWS)
            logits = heads.logits([[row.float().numpy() for row in side[rows]] for side in states])
            held_out[rows] = logits[folds[rows], np.arange(logits.shape[1])]
        return Network(encoder, heads), held_out

    @torch.no_grad()
    def unrounded_logits(self, heads: Heads, sides: Sequence[Sequence[str]]) -> Scores:
        """What the heads make of the encoder in full precision."""

        def states(ids: list[int]) -> Floats:
            by_layer = self._full(torch.tensor([ids]), output_hidden_states=True).hidden_states
            return torch.cat([by_layer[n][0] for n in self._reader.info.layers], dim=1).numpy()

        tokens = [self._reader.tokens(texts, is_context=bool(n)) for n, texts in enumerate(sides)]
        return np.asarray(heads.logits([list(map(states, side.ids)) for side in tokens]).mean(0), dtype=np.float64)


def _encode_once(encoder: Encoder, rows: Sequence[Sequence[int]], saved: Checkpoints, name: str) -> list[Tensor]:
    """The states lie in shards on disk, so that memory does not hold them and a kill loses only one shard."""

    def encode(shard: Sequence[Sequence[int]]) -> Tensor:
        return torch.from_numpy(np.concatenate(encoder.states(shard))).half()

    states = list[Tensor]()
    with ProgressBar("Encoding", len(rows)) as progress:
        for start in range(0, len(rows), _SHARD_ROWS):
            shard = rows[start : start + _SHARD_ROWS]
            states += saved.mapped(f"{name}-{start}", partial(encode, shard)).split([len(ids) for ids in shard])
            progress.advance(len(shard))
    return states
