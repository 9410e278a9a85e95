"""The model-written turns that a detector starts from."""

import json
import random

import numpy as np
import pytest
from scipy.special import logit

from labelwright.settings import load_settings
from tests.trainer.corpus import turns, words, write_rows
from trainer import Detector
from trainer.students.detector import built_in

# In no row of the user's.
ORDER = "should"


@pytest.mark.parametrize(("definition", "is_taught"), [({}, True), ({"definition": "The reply is rude."}, False)])
def test_they_teach_a_label_only_while_it_means_what_they_show(job, monkeypatch, definition, is_taught):
    chance = random.Random(0)
    entries = [
        {
            "message": words(chance),
            "replies": [
                {"text": f"{words(chance, 3)} {ORDER} {words(chance, 3)}", "labels": ["V2"], "evidence": ORDER},
                {"text": words(chance, 7), "labels": []},
            ],
        }
        for _ in range(300)
    ]
    write_rows(job.folder / "turns" / "turns.jsonl", entries)
    monkeypatch.setattr(built_in, "files", lambda _: job.folder)
    job.configure(built_in_turns=True, epochs=6, head_learning_rate=0.03)
    job.define(V2=definition)
    job.label(train=turns("train", 15), val=[])
    job.succeed("train")

    detector = Detector.load(job.model)
    said = [(words(chance, 3), words(chance, 3), words(chance)) for _ in range(20)]
    by_word = [
        np.mean([logit(detector.check(f"{start} {word} {end}", message).scores["V2"]) for start, end, message in said])
        for word in (ORDER, "sorry")
    ]
    assert (by_word[0] - by_word[1] > 1) == is_taught, by_word
    assert json.loads((job.model / "detector.json").read_text())["rows"] == 60
    assert ("model-written rows for V2, V3." in (job.model / "README.md").read_text(encoding="utf-8")) == is_taught


def test_a_new_definition_trains_the_model_again(job):
    job.configure(epochs=1)
    job.label(train=turns("train", 2), val=[])
    job.succeed("train")
    assert "up to date" in job.succeed("train").out
    job.define(V2={"definition": "It is rude."})
    assert "Trained in" in job.succeed("train").err


@pytest.mark.parametrize(
    ("train", "taught"),
    [
        ({}, {"V1", "V3"}),
        ({"built_in_turns": False}, set()),
        ({"encoder": "xlm-roberta-base"}, set()),
        ({"tuned_layers": 2}, set()),
        ({"encoder": "xlm-roberta-base", "built_in_turns": True}, {"V1", "V3"}),
    ],
)
def test_only_the_default_recipe_learns_from_them_unasked(tmp_path, train, taught):
    (tmp_path / "config.yaml").write_text(json.dumps({"train": train}))
    assert built_in.labels_taught(["V1", "V3", "V5", "V6"], load_settings(tmp_path / "config.yaml")) == taught


def test_each_reply_is_distinct_and_holds_its_evidence():
    rows = built_in.built_in_turns()
    assert len({row.passage.text for row in rows}) == len(rows) > 4000
    assert all(row.evidence in row.passage.text for row in rows)
    assert set().union(*(row.labels for row in rows)) == {"V1", "V2", "V3", "V4"}
