"""The classifier of a table: heads on 8-bit encoders and a model of n-grams, blended into probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from labelwright.settings import Settings
from labelwright.student import Example, Manifest, OutputField, Passage, Scored
from labelwright.terminal import notice
from trainer.data.examples import Scores
from trainer.students.blending import Blend
from trainer.students.classifier.blending import Calibration, blended
from trainer.students.classifier.encoders import EncoderInfo, sides_of, spread
from trainer.students.classifier.lesson import Lesson, has_context, twice
from trainer.students.classifier.network import Network
from trainer.students.classifier.ngrams import Ngrams
from trainer.students.classifier.terms import Terms
from trainer.students.thresholds import decide

_CHECKED_ROWS = 100
_MOST_CALIBRATING_ROWS = 20_000
# A second encoder as slow as the first must lower the Brier score by this: about a quarter of a point of accuracy.
_LEAST_GAIN, _FEWEST_ROWS_TO_TELL = 0.00375, 500


class ClassifierManifest(Manifest):
    """`blends` weigh the networks in their order, and then the n-grams. `baseline` is for those alone.

    A model that `corrects` its teacher scores each field twice: as people would label it, and then as the teacher.
    """

    networks: list[EncoderInfo]
    corrects: bool
    blends: list[Blend]
    baseline: Calibration

    @property
    def encoders(self) -> list[str]:
        return [network.name for network in self.networks]

    @property
    def scored_fields(self) -> list[OutputField]:
        return twice(self.outputs) if self.corrects else self.outputs


@dataclass(frozen=True)
class Classifier:
    manifest: ClassifierManifest
    _networks: Sequence[Network]
    _ngrams: Ngrams

    @classmethod
    def fit(
        cls, manifest: Manifest, train: Sequence[Example], val: Sequence[Example], settings: Settings, workdir: Path
    ) -> Self:
        # Prediction does without these, and so without torch.
        from trainer.students.classifier.choosing import choose_networks
        from trainer.students.classifier.diagnosis import doubts, learning_curve
        from trainer.students.classifier.gold import with_corrections

        examples = [*train, *val]
        plain = Lesson.of(manifest, examples, settings.train.heads, settings.seed)
        untrained = choose_networks(plain, settings.train)
        lesson = with_corrections(plain, examples, list(manifest.labels), settings.train)
        # Calibration takes only the logits of models that had not learned from the row.
        everyone = spread(np.flatnonzero(lesson.testable).tolist(), _MOST_CALIBRATING_ROWS)
        is_tuned = any(each.tuning_epochs for each in untrained)
        unseen = np.flatnonzero(lesson.kept_back).tolist() if is_tuned else everyone
        rows = spread(unseen or range(len(examples)), _CHECKED_ROWS)
        checked = [[side[row] for row in rows] for side in lesson.sides]
        learned = (each.learn(lesson, checked, settings, workdir) for each in untrained)
        networks, by_networks, unrounded = zip(*learned, strict=True)
        notice("Weighing words and runs of characters.")
        terms = Terms.fit(lesson.sides)
        features = terms.features(lesson.sides)
        ngrams, by_ngrams = Ngrams.fit(terms, features, lesson)

        notice("Calibrating.")
        frozen = [logits for each, logits in zip(untrained, by_networks, strict=True) if not each.tuning_epochs]
        own = Calibration.fit([*by_networks, by_ngrams], lesson, unseen, manifest)
        of_all = Calibration.fit([*frozen, by_ngrams], lesson, everyone, manifest) if is_tuned else own
        if networks[1:] and settings.train.table_encoders == "auto" and len(unseen) >= _FEWEST_ROWS_TO_TELL:
            alone = Calibration.fit([by_networks[0], by_ngrams], lesson, unseen, manifest)
            gain, name = alone.brier - own.brier, networks[1].encoder.reader.info.name
            if gain < _LEAST_GAIN * untrained[1].size / untrained[0].size:
                own, networks, unrounded = alone, networks[:1], unrounded[:1]
            verdict = "too little for its size and time, so it is left out" if own is alone else "so it is kept"
            notice(f"{name} lowers the held-out Brier score by {gain:.4f} from {alone.brier:.4f}: {verdict}.")
        model = ClassifierManifest(
            **manifest.model_dump(exclude={"version", "encoder", "learning_curve"}),
            version=3,
            encoder=networks[0].encoder.reader.info.name,
            learning_curve=learning_curve(lesson, features, settings.seed),
            networks=[network.encoder.reader.info for network in networks],
            corrects=lesson is not plain,
            blends=own.blends,
            baseline=Calibration.fit([by_ngrams], lesson, everyone, manifest),
        )
        for label, threshold in zip(model.labels.values(), own.thresholds, strict=True):
            label.threshold = threshold
        scores = blended(of_all.blends, [*frozen, by_ngrams], model.outputs)
        model.doubted = doubts(model, list(compress(examples, lesson.testable)), scores[lesson.testable])
        student = cls(model, networks, ngrams)
        student._check_rounding(unrounded, checked)
        return student

    def _check_rounding(self, full: Sequence[Scores], sides: Sequence[Sequence[str]]) -> None:
        model, by_ngrams = self.manifest, self._ngrams.read(sides)
        rounded = [network.read(sides)[0] for network in self._networks]
        scores = (blended(model.blends, [*logits, by_ngrams], model.outputs) for logits in (rounded, full))
        changed = np.not_equal(*(decide(each, model.thresholds, model.outputs) for each in scores)).any(axis=1)
        notice(f"Encoders in full precision would change the labels of {changed.sum()} of {changed.size} sampled rows.")

    def predict(self, passages: Sequence[Passage]) -> Scored:
        model, sides = self.manifest, sides_of(passages, has_context(self.manifest))
        logits, cut = zip(*(network.read(sides) for network in self._networks), strict=True)
        by_ngrams, count = self._ngrams.read(sides), len(model.labels)
        alone = blended(model.baseline.blends, [by_ngrams], model.outputs)
        scores = blended(model.blends, [*logits, by_ngrams], model.scored_fields)
        return Scored(
            scores[:, :count],
            np.any(cut, axis=0).tolist(),
            baseline=decide(alone, model.baseline.thresholds, model.outputs),
            teacher=scores[:, count:] if model.corrects else None,
        )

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
