"""A trained network: an encoder, and small classifiers over its token states, which predict without torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save

from trainer.data.examples import Scores, Truth
from trainer.students.classifier.encoders import ROWS_AT_ONCE, Encoder, EncoderInfo
from trainer.students.networks.compiled import Floats

_HEADS = "heads.safetensors"


class Heads(NamedTuple):
    """Each head turns a token's state into features, and reads their mean and maximum over the text and the context.

    `features` is [state, head, feature], and `verdict` is [head, pooled feature, label].
    """

    features: Floats
    feature_bias: Floats
    verdict: Floats
    verdict_bias: Floats

    def logits(self, sides: Sequence[Sequence[Floats]]) -> Floats:
        """As [head, row, label], from each side's states of each row."""
        pools = np.concatenate([self._pools(rows) for rows in sides], axis=2)
        return np.asarray(pools.swapaxes(0, 1) @ self.verdict + self.verdict_bias[:, None])

    def _pools(self, rows: Sequence[Floats]) -> Floats:
        features = np.tensordot(np.concatenate(rows), self.features, 1) + self.feature_bias
        features *= 0.5 + 0.5 * np.tanh(features * (0.7978846 + 0.0356774 * features * features))  # GELU
        by_row = np.split(features, np.cumsum([len(row) for row in rows[:-1]], dtype=int))
        return np.stack([np.concatenate([row.mean(0), row.max(0).clip(min=0)], axis=1) for row in by_row])


@dataclass(frozen=True)
class Network:
    encoder: Encoder
    heads: Heads

    def read(self, sides: Sequence[Sequence[str]]) -> tuple[Scores, Truth]:
        """Each row's logits, as the mean of the heads, and whether it was cut."""
        tokens, logits = self.encoder.reader.tokens(*sides), []
        for start in range(0, len(tokens.ids), ROWS_AT_ONCE):
            rows = range(len(tokens.ids))[start : start + ROWS_AT_ONCE]
            states = self.encoder.states([tokens.ids[row] for row in rows])
            logits.append(self.heads.logits(tokens.sides(rows, states)).mean(0))
        return np.concatenate(logits, dtype=np.float64), np.array(tokens.cut)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        self.encoder.save(folder)
        # Safetensors' own writer leaves a file readable by its owner alone.
        (folder / _HEADS).write_bytes(save(self.heads._asdict()))

    @classmethod
    def load(cls, info: EncoderInfo, folder: Path) -> Self:
        return cls(Encoder.load(info, folder), Heads(**load_file(folder / _HEADS)))
