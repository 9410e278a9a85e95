"""The network: a pretrained encoder, and the heads that read its output."""

import copy
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel

from trainer.students.detector import manifest
from trainer.students.detector.heads import Heads
from trainer.students.detector.tokens import PADDING, Piece, Tokens, padded
from trainer.students.networks.pretrained import layers_of, quietly

_LENGTH_STEP = 8


class Network(nn.Module):
    def __init__(self, encoder: Any, heads: int, gated: list[bool]) -> None:
        super().__init__()
        self.encoder = encoder
        self.heads = Heads(heads, encoder.config.hidden_size, gated)

    @property
    def device(self) -> torch.device:
        return self.heads.centre.device

    def forward(self, ids: Tensor, type_ids: Tensor, mask: Tensor | None = None) -> Tensor:
        """The encoder's state for each token."""
        typed = {"token_type_ids": type_ids} if getattr(self.encoder.config, "type_vocab_size", 0) > 1 else {}
        states: Tensor = self.encoder(input_ids=ids, attention_mask=mask, **typed).last_hidden_state
        return states

    def encode(self, pieces: Sequence[Piece]) -> dict[Piece, Tensor]:
        """Quickest when the pieces come in order of length."""
        encoded = {}
        size = 16 if self.device.type == "cpu" else 64
        for batch in (pieces[start : start + size] for start in range(0, len(pieces), size)):
            ids = self.table([piece.ids for piece in batch], getattr(self.encoder.config, "pad_token_id", 0) or 0)
            type_ids = self.table([piece.type_ids for piece in batch])
            for piece, states in zip(batch, self(ids, type_ids, self._mask(batch)), strict=True):
                encoded[piece] = states[: len(piece.ids)]
        return encoded

    def finish(self, pieces: Sequence[Piece], below: Mapping[Piece, Tensor], layers: int) -> dict[Piece, Tensor]:
        """What `encode` gives, from the states `below` the top `layers` of an encoder that is built like BERT."""
        states = pad_sequence([below[piece] for piece in pieces], batch_first=True).to(self.device).float()
        # oneDNN keeps kernels for each shape, and among those the freed memory is never used again.
        extra = -states.shape[1] % _LENGTH_STEP
        states = nn.functional.pad(states, (0, 0, 0, extra))
        mask = nn.functional.pad(self._mask(pieces), (0, extra)).float().log()[:, None, None]
        # Twice as quick where the CPU has the instructions, and many times slower where it has not.
        with torch.autocast("cpu", torch.bfloat16, enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
            for layer in layers_of(self.encoder)[-layers:]:
                states = layer(states, mask)
        return {piece: own[: len(piece.ids)] for piece, own in zip(pieces, states, strict=True)}

    @contextmanager
    def without_top(self, count: int) -> Iterator[None]:
        if not count:  # Some architectures refuse to have their depth set.
            yield
            return
        layers = layers_of(self.encoder)
        top = layers[-count:]
        del layers[-count:]
        self.encoder.config.num_hidden_layers -= count
        yield
        layers.extend(top)
        self.encoder.config.num_hidden_layers += count

    def head_inputs(self, rows: Sequence[Tokens], encoded: Mapping[Piece, Tensor]) -> tuple[Tensor, Tensor]:
        """Each token's state, and its side."""
        joined = [torch.cat([encoded[piece] for piece in row.pieces]) for row in rows]
        states = pad_sequence(joined, batch_first=True).to(self.device).float()
        return states, self.table([row.sides for row in rows])

    def table(self, rows: Sequence[Sequence[int]], fill: int = PADDING) -> Tensor:
        return torch.from_numpy(padded(rows, fill)).to(self.device)

    def _mask(self, pieces: Sequence[Piece]) -> Tensor:
        return self.table([[1] * len(piece.ids) for piece in pieces])

    def save_encoder(self, folder: Path) -> None:
        with quietly():
            copy.deepcopy(self.encoder).half().save_pretrained(folder / manifest.ENCODER)
        # Safetensors leaves its files readable by their owner alone, which a service's account would trip over.
        for weights in (folder / manifest.ENCODER).glob("*.safetensors"):
            shutil.copymode(folder / manifest.ENCODER / "config.json", weights)

    def save_heads(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / manifest.HEADS).write_bytes(save(self.heads.state_dict()))

    @classmethod
    def load(cls, folder: Path, encoder: Any = None) -> "Network":
        """With the folder's own encoder, unless one is given."""
        weights = load_file(folder / manifest.HEADS)
        if encoder is None:
            with quietly():
                encoder = AutoModel.from_pretrained(folder / manifest.ENCODER, dtype=torch.float32)
        network = cls(encoder, len(weights["verdict.bias"]), weights["gated"].tolist())
        network.heads.load_state_dict(weights)
        return network.eval()
