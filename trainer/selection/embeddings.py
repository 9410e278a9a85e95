"""One vector for each text, from a frozen 8-bit encoder. They are kept on disk, so no text is encoded twice."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from labelwright.files import atomic_write
from labelwright.settings import Train
from labelwright.student import Passage
from labelwright.terminal import ProgressBar
from trainer.students.classifier.compiling import compile_encoder
from trainer.students.classifier.encoders import Encoder, Floats, encoders_for, sides_of, spread
from trainer.students.classifier.network_training import UntrainedNetwork

# A text's start says enough to choose it by, and a long text costs many times as much.
_MOST_TOKENS = 96
_SHARD_TEXTS = 512
_RANGE_TEXTS = 32


class _Frozen(UntrainedNetwork):
    def encoder(self, texts: Sequence[str]) -> tuple[Encoder, str]:
        """With a digest of its weights, since one name may stand for others tomorrow."""
        info = self._reader.info
        info.max_tokens = min(info.max_tokens, _MOST_TOKENS)
        digest = hashlib.sha256(info.model_dump_json().encode())
        digest.update(self._full.encoder.layer[-1].output.dense.weight.detach().numpy().tobytes())
        graph = compile_encoder(self._full, info.layers, self._reader.tokens(spread(texts, _RANGE_TEXTS)).ids)
        return Encoder(self._reader, graph), digest.hexdigest()[:16]


class Embeddings:
    """By the texts' keys. Of the classifier's encoders for these `texts` it takes the last, which knows sentences."""

    def __init__(self, texts: Sequence[str], recipe: Train, folder: Path) -> None:
        *_, (name, layers) = (encoders_for(texts) if recipe.table_encoders == "auto" else recipe.table_encoders).items()
        self._encoder, digest = _Frozen(name, layers).encoder(texts)
        self.layers, self._folder = len(layers), folder / digest
        for other in {*folder.glob("[0-9a-f]" * len(digest))} - {self._folder}:
            shutil.rmtree(other)
        self._vectors: dict[int, np.ndarray] = {}
        for shard in self._folder.glob("*.safetensors"):
            with suppress(SafetensorError):  # Its texts are encoded again.
                arrays = load_file(shard)
                self._vectors.update(zip(arrays["keys"].tolist(), arrays["vectors"], strict=True))

    def adding(self, texts: Mapping[int, str]) -> Iterator[None]:
        """Encodes those that are new. It yields after each shard, where a stop loses nothing."""
        keys = [key for key in texts if key not in self._vectors]
        with ProgressBar("Embedding", len(keys)) as progress:
            for start in range(0, len(keys), _SHARD_TEXTS):
                shard = keys[start : start + _SHARD_TEXTS]
                vectors = self.of_texts([texts[key] for key in shard]).astype(np.float16)
                self._folder.mkdir(parents=True, exist_ok=True)
                with atomic_write(self._folder / f"{shard[0]:016x}.safetensors") as file:
                    file.write(save({"keys": np.array(shard, np.uint64), "vectors": vectors}))
                self._vectors.update(zip(shard, vectors, strict=True))
                progress.advance(len(shard))
                yield

    def of(self, keys: Sequence[int]) -> Floats:
        return np.array([self._vectors[key] for key in keys], np.float32)

    def of_texts(self, texts: Sequence[str]) -> Floats:
        ids = self._encoder.reader.tokens(sides_of([Passage(text) for text in texts], has_context=False)[0]).ids
        parts = (self._encoder.states(ids[start : start + 64]) for start in range(0, len(ids), 64))
        return np.array([states.mean(axis=0) for part in parts for states in part])
