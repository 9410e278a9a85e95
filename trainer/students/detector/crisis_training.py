"""Trains the models that read for crises, and sets their label's threshold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import expit

from labelwright.settings import Settings, Train
from labelwright.student import Example
from trainer.data.examples import truth_of
from trainer.students.detector.built_in import BUILT_IN
from trainer.students.detector.crisis import QUESTIONS, CrisisReader, checked, is_hit
from trainer.students.detector.crisis_lesson import crisis_lesson
from trainer.students.detector.critical import critical_threshold
from trainer.students.detector.fitting import plan_folds
from trainer.students.detector.lexical import Lexical
from trainer.students.detector.manifest import CrisisInfo
from trainer.students.detector.network_training import TrainedNetwork
from trainer.students.detector.objective import Lesson

# Chosen on real messages, of which most sets of dialogues hold too few to choose by.
_THRESHOLD, _THRESHOLD_WITH_SECOND = 0.75, 0.87


class CrisisTraining:
    """Has its encoders at once. `host` is the detector's second network, which must learn first."""

    def __init__(self, label: str, settings: Settings, host: TrainedNetwork | None) -> None:
        def network(recipe: Train, setting: str, host: TrainedNetwork | None = None) -> TrainedNetwork:
            return TrainedNetwork(recipe, setting, 0, [False] * len(QUESTIONS), "alone", host)

        recipes = settings.train.for_crises()
        self._settings, self._recipe = settings, recipes["train.encoder"]
        self._quick = [network(recipe, setting) for setting, recipe in recipes.items()]
        self._second = network(self._recipe, "train.second_encoder", host) if host else None
        self.info = CrisisInfo(
            label=label,
            networks=[each.info for each in self._quick],
            second=self._second.info if self._second else None,
        )

    def learn(self, rows: Sequence[Example], workdir: Path) -> tuple[CrisisReader, float]:
        """With the threshold, whose recall and false alarms are those on single messages."""
        label, seed = self.info.label, self._settings.seed
        examples, weights = crisis_lesson(rows, label, seed)
        lesson = Lesson(examples, QUESTIONS, False, plan_folds(examples, [], self._recipe, seed), weights)
        truth = truth_of(examples, QUESTIONS)
        lexical, words = Lexical.fit(examples, truth, weights=weights)
        logits = np.mean([*(each.learn(lesson, seed, workdir) for each in self._quick), words.logits], axis=0)
        if self._second:
            hits = np.flatnonzero(((is_hit(logits) | truth) * weights).any(axis=1))
            own = Lesson([examples[n] for n in hits], QUESTIONS, False, lesson.learns[hits], weights[hits])
            logits[hits] = checked(logits[hits], self._second.learn(own, seed, workdir))
        messages, built_in = weights[:, 0] > 0, np.array([row.origin == BUILT_IN for row in examples])
        start = _THRESHOLD_WITH_SECOND if self._second else _THRESHOLD
        threshold = critical_threshold(
            label, start, expit(logits[messages, 0]), truth[messages, 0], built_in[messages], self._recipe
        )
        return CrisisReader(self._quick, lexical, self._second), threshold
