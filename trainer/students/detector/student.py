"""The detector: one or two networks and a TF-IDF model, blended, and models of their own for crises."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from labelwright.files import write_jsonl
from labelwright.settings import Settings
from labelwright.student import Example, Manifest, Passage, Scored
from trainer.data.examples import Scores
from trainer.model_folder import read_part
from trainer.students.detector.blending import blended
from trainer.students.detector.crisis import CrisisReader
from trainer.students.detector.cues import with_cues
from trainer.students.detector.lexical import Lexical
from trainer.students.detector.manifest import CRISIS, LEXICAL, SECOND, DetectorManifest
from trainer.students.detector.runtimes import SavedNetwork
from trainer.students.thresholds import decide, probabilities

if TYPE_CHECKING:
    from trainer.students.detector.network_training import TrainedNetwork


@dataclass(frozen=True)
class DialogueDetector:
    manifest: DetectorManifest
    _networks: Sequence["SavedNetwork | TrainedNetwork"]
    _lexical: Lexical
    _crisis: CrisisReader | None

    @classmethod
    def fit(
        cls, manifest: Manifest, train: Sequence[Example], val: Sequence[Example], settings: Settings, workdir: Path
    ) -> Self:
        # Prediction on a CPU does without torch.
        from trainer.students.detector.recipe import train_detector

        return cls(*train_detector(manifest, train, val, settings, workdir))

    def predict(self, passages: Sequence[Passage]) -> Scored:
        model, (lexical, relief) = self.manifest, self._lexical.read(passages)
        logits, cut = list[Scores](), np.zeros(len(passages), dtype=bool)
        for network in self._networks:
            tokens = [network.reader.tokens(passage) for passage in passages]
            logits.append(network.runtime(tokens).astype(np.float64))
            cut |= [row.cut for row in tokens]
        mixed = with_cues(model.cues, blended(model.blend, logits[0], lexical, *logits[1:]), passages)
        scores = probabilities(mixed + relief, model.single_label)
        if model.crisis and self._crisis:
            scores[:, list(model.labels).index(model.crisis.label)] = self._crisis.scores(passages)
        by_words = decide(probabilities(lexical, single_label=False), self._lexical.thresholds, model.single_label)
        return Scored(scores, cut.tolist(), by_words)

    def save(self, folder: Path) -> None:
        for network, place in zip(self._networks, (folder, folder / SECOND), strict=False):
            network.save(place)
        if self._crisis:
            self._crisis.save(folder / CRISIS)
        write_jsonl(folder / LEXICAL, [self._lexical.model_dump()])

    @classmethod
    def load(cls, manifest: Manifest, folder: Path, *, exact: bool = False) -> Self:
        model = DetectorManifest.model_validate(manifest.model_dump(exclude_unset=True))
        networks = [SavedNetwork(folder, model.input, exact)]
        if model.second:
            networks.append(SavedNetwork(folder / SECOND, model.second.input, exact))
        crisis = CrisisReader.load(model.crisis, folder / CRISIS, exact, networks[-1]) if model.crisis else None
        return cls(model, networks, read_part(folder / LEXICAL, Lexical), crisis)
