"""One vector for each text, from a frozen 8-bit encoder. They are kept on disk, so no text is encoded twice."""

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
from trainer.students.classifier.choosing import sentence_network
from trainer.students.classifier.encoders import sides_of
from trainer.students.networks.compiled import Floats

_SHARD_TEXTS = 512


class Embeddings:
    """By the texts' keys, from an encoder that suits these `texts`."""

    def __init__(self, texts: Sequence[str], recipe: Train, folder: Path) -> None:
        network = sentence_network(texts, recipe)
        self._encoder, digest = network.compiled([texts]), network.digest()
        self.layers, self._folder = len(self._encoder.reader.info.layers), folder / digest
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
        return self._encoder.vectors(sides_of([Passage(text) for text in texts], has_context=False)[0])
