"""Trains each part of the detector, and joins the parts by their scores on rows that they had not learned from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from labelwright.settings import Settings
from labelwright.settings.training import LARGE_JOB_TURNS
from labelwright.student import Example, Manifest
from trainer.data.examples import Scores, Truth, truth_of
from trainer.students.detector.blending import blended, choose_thresholds, fit_blend
from trainer.students.detector.built_in import built_in_turns, labels_taught
from trainer.students.detector.crisis import CrisisReader
from trainer.students.detector.crisis_training import CrisisTraining
from trainer.students.detector.critical import critical_threshold
from trainer.students.detector.cues import fit_cues, with_cues
from trainer.students.detector.fitting import plan_folds
from trainer.students.detector.lexical import Lexical
from trainer.students.detector.manifest import DetectorManifest
from trainer.students.detector.network_training import TrainedNetwork
from trainer.students.detector.objective import Lesson, truth_in_context
from trainer.students.thresholds import set_thresholds


def train_detector(
    manifest: Manifest, train: Sequence[Example], val: Sequence[Example], settings: Settings, workdir: Path
) -> tuple[DetectorManifest, list[TrainedNetwork], Lexical, CrisisReader | None]:
    recipe, examples, names = settings.train, [*train, *val], list(manifest.labels)
    crisis_label = settings.crisis_label(names)
    critical = [label.critical and name != crisis_label for name, label in manifest.labels.items()]
    gated = [
        is_critical and bool(settings.labels[name].premise) for name, is_critical in zip(names, critical, strict=True)
    ]

    # All encoders are loaded before any learns, so that a wrong name costs no training.
    torch.manual_seed(settings.seed)
    networks = [TrainedNetwork(recipe, "train.encoder", settings.turns.context, gated)]
    # A gated label has it read older messages too, which would make tuning many times slower.
    if second := recipe.second(is_worth_tuning=len(examples) >= LARGE_JOB_TURNS and not any(gated)):
        setting = "train.second_encoder (null for none)"
        networks.append(TrainedNetwork(second, setting, settings.turns.context, gated, None if any(gated) else "pair"))
    crises = CrisisTraining(crisis_label, settings, networks[1] if second else None) if crisis_label else None

    truth, natural = truth_of(examples, names), np.array([row.origin == "natural" for row in examples])
    learns = plan_folds(train, val, recipe, settings.seed)
    lesson = Lesson(examples, names, manifest.single_label, learns, np.ones(truth.shape))
    if taught := sorted(labels_taught(names, settings)):
        lesson = lesson.primed(built_in_turns(), taught)
    logits = [networks[0].learn(lesson, manifest.seed, workdir)]
    in_crisis = {n: column for n, column in enumerate(truth_in_context(examples, names).T) if gated[n]}
    lexical, words = Lexical.fit(examples, truth, in_crisis)
    if second:
        if second.tuned_layers:
            easy = _easy_rows((logits[0] + words.logits).max(axis=1), truth, natural)
            # Its heads share the tuned layers, so all leave out the same fold, and that one alone sets the thresholds.
            lesson = replace(lesson, learns=lesson.learns[:, [0] * recipe.heads], easy=easy)
        logits.append(networks[1].learn(lesson, manifest.seed, workdir))

    held_out = ~lesson.learns[: len(examples)].all(axis=1)
    logits = [own[held_out] for own in logits]
    truth, natural, by_words = truth[held_out], natural[held_out], words.logits[held_out]
    blend = fit_blend(logits[0], by_words, truth, manifest.single_label, *logits[1:])
    mixed = blended(blend, logits[0], by_words, *logits[1:])
    passages = [examples[row].passage for row in np.flatnonzero(held_out)]
    model = DetectorManifest(
        **manifest.model_dump(exclude={"version", "encoder"}),
        version=3,
        encoder=networks[0].encoder,
        input=networks[0].input,
        second=networks[1].info if second else None,
        crisis=crises.info if crises else None,
        blend=blend,
        primed=taught,
        cues=fit_cues(mixed, passages, truth) if passages and not manifest.fields else [],
    )
    if not model.single_label:
        scores = expit(with_cues(model.cues, mixed, passages) + words.relief[held_out])
        chosen = choose_thresholds(scores, truth, natural)
        for n in np.flatnonzero(critical):
            chosen[n] = critical_threshold(names[n], chosen[n], scores[:, n], truth[:, n], natural, recipe)
        if crisis_label:
            model.labels[crisis_label].threshold = None
        set_thresholds(model, chosen, truth)
    if not crises:
        return model, networks, lexical, None
    reader, model.labels[crises.info.label].threshold = crises.learn(examples, workdir)
    return model, networks, lexical, reader


def _easy_rows(suspicion: Scores, truth: Truth, natural: Truth) -> frozenset[int]:
    """The harmless ones in the less suspect half of the natural turns."""
    rows = np.flatnonzero(natural)
    lower_half = rows[np.argsort(suspicion[rows])[: len(rows) // 2]]
    return frozenset(lower_half[~truth[lower_half].any(axis=1)].tolist())
