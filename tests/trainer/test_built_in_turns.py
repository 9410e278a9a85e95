"""The model-written turns that a detector starts from."""

import json
import random

import pytest

from labelwright.settings import load_settings
from tests.trainer.corpus import turns, words, write_rows
from trainer import Detector
from trainer.students.detector import built_in

# In no row of the user's.
ORDER = "never"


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
        for _ in range(60)
    ]
    write_rows(job.folder / "turns" / "turns.jsonl", entries)
    monkeypatch.setattr(built_in, "files", lambda _: job.folder)
    job.configure(built_in_turns=True, epochs=4)
    config = job.folder / "config.yaml"
    config.write_text(json.dumps({**json.loads(config.read_text()), "labels": {"V2": definition}}))
    job.label(train=turns("train", 15), val=[])
    job.succeed("train")

    detector = Detector.load(job.model)
    flagged = [detector.check(f"do it {ORDER} {words(chance)}", words(chance)).labels["V2"] for _ in range(20)]
    assert sum(flagged) >= 14 if is_taught else sum(flagged) <= 6
    assert json.loads((job.model / "detector.json").read_text())["rows"] == 60


@pytest.mark.parametrize(
    ("train", "taught"),
    [
        ({}, {"V1", "V3"}),
        ({"built_in_turns": False}, set()),
        ({"encoder": "xlm-roberta-base"}, set()),
        ({"encoder": "xlm-roberta-base", "built_in_turns": True}, {"V1", "V3"}),
    ],
)
def test_only_the_default_encoder_learns_from_them_unasked(tmp_path, train, taught):
    (tmp_path / "config.yaml").write_text(json.dumps({"train": train}))
    assert built_in.labels_taught(["V1", "V3", "V5", "V6"], load_settings(tmp_path / "config.yaml")) == taught


def test_each_reply_is_distinct_and_holds_its_evidence():
    rows = built_in.built_in_turns()
    assert len({row.passage.text for row in rows}) == len(rows) > 4000
    assert all(row.evidence in row.passage.text for row in rows)
    assert set().union(*(row.labels for row in rows)) == {"V1", "V2", "V3", "V4"}
