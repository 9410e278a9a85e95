"""One of the classifier's networks, from a pretrained encoder to trained heads."""

import ctypes
import hashlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers.pre_tokenizers import ByteLevel

from labelwright.errors import InputError
from labelwright.settings import Settings
from labelwright.terminal import notice, warn
from trainer.data.examples import Scores
from trainer.students.classifier.encoders import Encoder, EncoderInfo, Reader, spread
from trainer.students.classifier.heads_training import fine_tune, train_heads
from trainer.students.classifier.lesson import Lesson
from trainer.students.classifier.network import Heads, Network
from trainer.students.networks.checkpoints import Checkpoints, encode_once
from trainer.students.networks.compiled import Floats
from trainer.students.networks.compiling import compile_encoder, is_like_bert
from trainer.students.networks.descent import Descent
from trainer.students.networks.pretrained import load_encoder

_SETTING = "train.table_encoders"
_SHARD_ROWS = 256
_RANGE_ROWS = 32
_BATCH_ROWS = 32

# A large table needs fewer passes, and its heads overfit with more.
_MOST_ROWS_SEEN, _FEWEST_EPOCHS = 80_000, 3


class UntrainedNetwork:
    """Has its encoder at once, so that a wrong name costs no training."""

    def __init__(self, name: str, layers: list[int]) -> None:
        self._full, tokenizer, max_tokens = load_encoder(name, 0, _SETTING)
        if not is_like_bert(self._full):
            raise InputError(
                f"{_SETTING}: '{name}' is not built like BERT or RoBERTa. Give it as train.encoder instead."
            )
        self.tuning_epochs = 0
        if max(layers) > (count := len(self._full.encoder.layer)):
            raise InputError(f"{_SETTING}: '{name}' has {count} layers, so it has no layer {max(layers)}.")
        del self._full.encoder.layer[max(layers) :]
        self.size = sum(weight.numel() for weight in self._full.encoder.parameters())
        # E5's card asks for its prefix. Byte-level tokenizers spell a word differently without the space before it.
        is_e5 = re.search(r"\be5-(small|base|large)", Path(name).name)
        prefix = "query: " if is_e5 else " " if isinstance(tokenizer.pre_tokenizer, ByteLevel) else ""
        self._reader = Reader(EncoderInfo(name=name, layers=layers, prefix=prefix, max_tokens=max_tokens), tokenizer)

    def digest(self) -> str:
        """For a cache, since an encoder's name may stand for other weights tomorrow."""
        weights = self._full.encoder.layer[-1].output.dense.weight.detach().numpy().tobytes()
        return hashlib.sha256(self._reader.info.model_dump_json().encode() + weights).hexdigest()[:16]

    def work(self, sides: Sequence[Sequence[str]]) -> float:
        """Of one pass over these rows, in weights times tokens."""
        length = np.mean([len(ids) for ids in self._reader.tokens(*(spread(side, 2000) for side in sides)).ids])
        return float(self.size * length * len(sides[0]))

    def compiled(self, sides: Sequence[Sequence[str]]) -> Encoder:
        """As it is now, for texts like these."""
        sample = self._reader.tokens(*(spread(side, _RANGE_ROWS) for side in sides)).ids
        return Encoder(self._reader, compile_encoder(self._full, self._reader.info.layers, sample))

    def learn(
        self, lesson: Lesson, checked: Sequence[Sequence[str]], settings: Settings, workdir: Path
    ) -> tuple[Network, Scores, Scores]:
        """The network, its held-out logits, and those of the `checked` sides in full precision.

        It learns only once: the full weights take up to a gigabyte, which the next network needs.
        """
        _return_freed_memory()
        network, held_out = self._trained(lesson, settings, workdir)
        unrounded = self._unrounded_logits(network.heads, checked)
        del self._full
        return network, held_out, unrounded

    def _trained(self, lesson: Lesson, settings: Settings, workdir: Path) -> tuple[Network, Scores]:
        """The network, and each row's logits from a head that did not learn from it. If tuned: of those kept back."""
        info, recipe, tokens = self._reader.info, settings.train, self._reader.tokens(*lesson.sides)
        info.tuning_epochs = self.tuning_epochs
        notice(f"Training on {info.name}: {sum(map(len, tokens.ids)):,} tokens.")
        if cut := sum(tokens.cut):
            warn(f"{cut:,} rows are longer than the encoder's {info.max_tokens} tokens, and were cut.")
        saved, held_out = Checkpoints(workdir / self.digest()), np.zeros_like(lesson.targets)
        if self.tuning_epochs:
            descent = Descent("Fine-tuning", self.tuning_epochs, _BATCH_ROWS, settings.seed, saved)
            heads = fine_tune(self._full, info.layers, tokens, lesson, recipe, descent)
            network, unseen = Network(self.compiled(lesson.sides), heads), np.flatnonzero(lesson.kept_back)
            if unseen.size:
                held_out[unseen] = network.read([[side[row] for row in unseen] for side in lesson.sides])[0]
            return network, held_out
        encoder = self.compiled(lesson.sides)
        encoded = encode_once(list(map(len, tokens.ids)), lambda rows: encoder.states(tokens.ids[rows]), saved)
        states = tokens.sides(range(len(encoded)), encoded)
        epochs = min(recipe.epochs, max(_FEWEST_EPOCHS, round(_MOST_ROWS_SEEN / len(held_out))))
        descent = Descent("Training", epochs, recipe.batch_size, settings.seed, saved)
        heads = train_heads(states, lesson, recipe, descent)
        for start in range(0, len(held_out), _SHARD_ROWS):
            rows = slice(start, start + _SHARD_ROWS)
            logits = heads.logits([[row.float().numpy() for row in side[rows]] for side in states])
            held_out[rows] = logits[lesson.folds[rows], np.arange(logits.shape[1])]
        return Network(encoder, heads), held_out

    @torch.no_grad()
    def _unrounded_logits(self, heads: Heads, sides: Sequence[Sequence[str]]) -> Scores:
        """What the heads make of the encoder in full precision."""

        def states(ids: list[int]) -> Floats:
            by_layer = self._full(torch.tensor([ids]), output_hidden_states=True).hidden_states
            return torch.cat([by_layer[n][0] for n in self._reader.info.layers], dim=1).numpy()

        tokens = self._reader.tokens(*sides)
        logits = heads.logits(tokens.sides(range(len(tokens.ids)), list(map(states, tokens.ids))))
        return np.asarray(logits.mean(0), dtype=np.float64)


def _return_freed_memory() -> None:
    """Glibc keeps what an earlier network has freed, some 700 MB after fine-tuning, in pieces too small to reuse."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
