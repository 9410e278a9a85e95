"""The classifier of a table: heads on frozen 8-bit encoders and a model of n-grams, blended into probabilities."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelwright.settings import Settings
from labelwright.student import Example, Manifest, Passage, Scored
from labelwright.terminal import notice
from trainer.data.examples import Scores, Truth, truth_of
from trainer.students.classifier.blending import Blend
from trainer.students.classifier.encoders import EncoderInfo, encoders_for, sides_of, spread
from trainer.students.classifier.network import Network
from trainer.students.classifier.ngrams import Ngrams
from trainer.students.thresholds import choose_threshold, decide, probabilities, set_thresholds

_CHECKED_ROWS = 100


class ClassifierManifest(Manifest):
    """`blend` weighs the networks in their order, and then the n-grams. `baseline_thresholds` are for those alone."""

    networks: list[EncoderInfo]
    blend: Blend
    baseline_thresholds: list[float | None]

    @property
    def encoders(self) -> list[str]:
        return [network.name for network in self.networks]


@dataclass(frozen=True)
class Classifier:
    manifest: ClassifierManifest
    _networks: Sequence[Network]
    _ngrams: Ngrams

    @classmethod
    def fit(
        cls, manifest: Manifest, train: Sequence[Example], val: Sequence[Example], settings: Settings, workdir: Path
    ) -> Self:
        # Prediction does without torch.
        from trainer.students.classifier.network_training import UntrainedNetwork

        examples, single = [*train, *val], manifest.single_label
        sides, truth = _sides(manifest, [row.passage for row in examples]), truth_of(examples, list(manifest.labels))
        wanted, folds = settings.train.table_encoders, _folds(examples, settings.train.heads, settings.seed)
        chosen = encoders_for([text for side in sides for text in side]) if wanted == "auto" else wanted
        untrained = [UntrainedNetwork(name, layers) for name, layers in chosen.items()]
        learned = [each.learn(sides, truth, folds, single, settings, workdir) for each in untrained]
        ngrams, by_ngrams = Ngrams.fit(sides, truth, folds, single)

        # The blend and the thresholds come from logits of models that had not learned from the row.
        networks, held_out = [network for network, _ in learned], [*(logits for _, logits in learned), by_ngrams]
        model = ClassifierManifest(
            **manifest.model_dump(exclude={"version", "encoder"}),
            version=3,
            encoder=next(iter(chosen)),
            networks=[network.encoder.reader.info for network in networks],
            blend=Blend.fit(held_out, truth, single),
            baseline_thresholds=manifest.thresholds,
        )
        if not single:
            set_thresholds(model, _thresholds(model.blend.scores(held_out, single), truth), truth)
            alone = zip(_thresholds(probabilities(by_ngrams, single), truth), model.thresholds, strict=True)
            model.baseline_thresholds = [None if own is None else threshold for threshold, own in alone]

        sample = [spread(texts, _CHECKED_ROWS) for texts in sides]
        rounded = [network.read(sample)[0] for network in networks]
        full = [each.unrounded_logits(own.heads, sample) for each, own in zip(untrained, networks, strict=True)]
        scores = (model.blend.scores([*logits, ngrams.read(sample)], single) for logits in (rounded, full))
        changed = np.not_equal(*(decide(each, model.thresholds, single) for each in scores)).any(axis=1)
        notice(f"Encoders in full precision would change the labels of {changed.sum()} of {changed.size} sampled rows.")
        return cls(model, networks, ngrams)

    def predict(self, passages: Sequence[Passage]) -> Scored:
        model, sides = self.manifest, _sides(self.manifest, passages)
        logits, cut = zip(*(network.read(sides) for network in self._networks), strict=True)
        by_ngrams = self._ngrams.read(sides)
        baseline = decide(probabilities(by_ngrams, model.single_label), model.baseline_thresholds, model.single_label)
        scores = model.blend.scores([*logits, by_ngrams], model.single_label)
        return Scored(scores, np.any(cut, axis=0).tolist(), baseline)

    def save(self, folder: Path) -> None:
        for number, network in enumerate(self._networks, start=1):
            network.save(folder / f"network{number}")
        self._ngrams.save(folder)

    @classmethod
    def load(cls, manifest: Manifest, folder: Path, *, exact: bool = False) -> Self:
        """`exact` changes nothing: the heads learned from the 8-bit encoders, so those are the model."""
        model = ClassifierManifest.model_validate(manifest.model_dump())
        networks = [Network.load(info, folder / f"network{n}") for n, info in enumerate(model.networks, start=1)]
        return cls(model, networks, Ngrams.load(folder))


def _sides(manifest: Manifest, passages: Sequence[Passage]) -> list[list[str]]:
    return sides_of(passages, has_context=bool(manifest.fields and manifest.fields.context))


def _folds(examples: Sequence[Example], count: int, seed: int) -> NDArray[np.int64]:
    """Groups are dealt out label by label, so that each fold leaves most of a rare label's rows to learn from."""
    labels = {row.group: sorted(row.labels) for row in examples}
    groups = sorted(random.Random(seed).sample(sorted(labels), len(labels)), key=labels.__getitem__)
    fold = {group: n % count for n, group in enumerate(groups)}
    return np.array([fold[row.group] for row in examples])


def _thresholds(scores: Scores, truth: Truth) -> list[float]:
    return [choose_threshold(*label) for label in zip(scores.T, truth.T, strict=True)]
