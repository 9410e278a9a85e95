"""One of the detector's networks, from a pretrained encoder to saved files."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from tokenizers import Tokenizer

from labelwright.files import write_jsonl
from labelwright.settings import Train
from labelwright.terminal import notice, warn
from trainer.data.examples import Scores
from trainer.students.detector.compiling import compile_faithfully
from trainer.students.detector.fitting import Fitting
from trainer.students.detector.manifest import COMPILED_ENCODER, LOG, TOKENIZER, InputFormat, Layout, NetworkInfo
from trainer.students.detector.network import Network
from trainer.students.detector.objective import Lesson
from trainer.students.detector.runtimes import FullPrecision
from trainer.students.detector.tokens import Piece, Reader, distinct_pieces
from trainer.students.networks.checkpoints import Checkpoints, encode_once
from trainer.students.networks.compiled import CompiledEncoder, Floats
from trainer.students.networks.compiling import is_like_bert
from trainer.students.networks.pretrained import best_device, load_encoder


class TrainedNetwork:
    """Has its encoder at once, and is trained by `learn`. `setting` is the one to name if the encoder is wrong.

    A `layout` takes the place of the settings' own. With a `host`, it is heads alone on the host's encoder, and
    learns after the host has.
    """

    def __init__(
        self,
        settings: Train,
        setting: str,
        context_turns: int,
        gated: list[bool],
        layout: Layout | None = None,
        host: Self | None = None,
    ) -> None:
        self._settings, self._setting, self._host = settings, setting, host
        self.encoder: str = host.encoder if host else settings.encoder
        self._loaded: tuple[Any, Tokenizer, int] = (
            host._loaded if host else load_encoder(settings.encoder, settings.dropped_layers, setting)
        )
        encoder, self._tokenizer, max_tokens = self._loaded
        self._network = Network(encoder, settings.heads, gated)
        self.input = InputFormat(
            layout=layout or settings.layout,
            # Older messages that are encoded apart are read by the alarm alone.
            context_tokens=settings.context_tokens if settings.layout == "joined" or any(gated) else 0,
            summary=settings.summary,
            context_turns=context_turns,
            max_tokens=max_tokens,
        )
        self.reader, self.runtime = Reader(self._tokenizer, self.input), FullPrecision(self._network)

    @property
    def info(self) -> NetworkInfo:
        return NetworkInfo(encoder=self.encoder, input=self.input)

    def learn(self, lesson: Lesson, seed: int, workdir: Path) -> Scores:
        """Returns each row's logits by the heads that did not learn from it."""
        tokens = [self.reader.tokens(example.passage, example.evidence) for example in lesson.examples]
        device, tuned = best_device(), self._settings.tuned_layers
        notice(
            f"Training {self.encoder} on {device.type.upper()}: "
            f"{np.mean([len(row.sides) for row in tokens]):.0f} tokens a row."
        )
        if cut := sum(row.cut for row in tokens):
            warn(f"{cut:,} rows are longer than the encoder's {self.input.max_tokens} tokens, and were cut.")
        pieces = distinct_pieces(tokens)
        compile_now = partial(compile_faithfully, self._network, self.encoder, pieces)
        # An encoder's name may stand for another tokenizer than it did before the kill.
        key = hashlib.sha256(json.dumps([self._setting, [row.pieces for row in tokens]]).encode())
        saved = Checkpoints(workdir / key.hexdigest()[:8])
        encoder, frozen = self._network.encoder, None
        if not tuned or (is_like_bert(encoder) and tuned < encoder.config.num_hidden_layers):
            with self._network.without_top(tuned):
                self._graph: bytes | None = self._host._graph if self._host else compile_now()
                frozen = self._encoded(pieces, device, saved)
        fitting = Fitting(self._network.to(device), lesson, tokens, self._settings, seed, saved)
        self._log = fitting.run(frozen)
        logits = fitting.held_out_logits()
        self._network.cpu()
        if tuned:
            self._graph = compile_now()
        return logits

    @torch.no_grad()
    def _encoded(self, pieces: Sequence[Piece], device: torch.device, saved: Checkpoints) -> dict[Piece, torch.Tensor]:
        compiled = CompiledEncoder(self._graph) if self._graph and device.type == "cpu" else None

        def encode(rows: slice) -> list[Floats]:
            if compiled:
                return compiled.states([piece.ids for piece in pieces[rows]])
            return [states.cpu().numpy() for states in self._network.to(device).encode(pieces[rows]).values()]

        return dict(zip(pieces, encode_once([len(piece.ids) for piece in pieces], encode, saved), strict=True))

    def save(self, folder: Path) -> None:
        self._network.save_heads(folder)
        write_jsonl(folder / LOG, self._log)
        if not self._host:
            self._network.save_encoder(folder)
            self._tokenizer.save(str(folder / TOKENIZER))
            if self._graph:
                (folder / COMPILED_ENCODER).write_bytes(self._graph)
