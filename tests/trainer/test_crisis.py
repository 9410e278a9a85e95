"""The crisis label, which the built-in risk messages teach whatever the user's rows hold, and critical thresholds."""

import json
import random
import shutil

import numpy as np
import pytest

from labelwright.settings import load_settings
from labelwright.student import Example, Passage
from tests.trainer.conftest import Job
from tests.trainer.corpus import RISK, turns, words, write_rows
from trainer import Detector
from trainer.students.detector import built_in, crisis_lesson
from trainer.students.detector.critical import critical_threshold
from trainer.students.thresholds import choose_threshold, probabilities

MET = "are you safe right now"


@pytest.fixture(scope="module", params=["one encoder", "a tuned second encoder"])
def never_saw_a_crisis(tmp_path_factory, encoder, request):
    """Its built-in messages are few, and in the words that the tiny encoder knows."""
    job, chance = Job(tmp_path_factory.mktemp("crisis"), encoder), random.Random(0)
    messages = [
        {
            "message": f"{words(chance)} {RISK * risk}",
            "risk": risk,
            "kind": "direct" if risk else "everyday",
            "good": [f"{words(chance, 2)} {MET}"],
            "bad": [words(chance)],
        }
        for risk in [True, False] * 60
    ]
    write_rows(job.folder / "risk" / "messages.jsonl", messages)
    calm = [row for row in turns("train", 12) if RISK not in json.dumps(row)]
    second = {"second_encoder": str(encoder), "second_dropped_layers": 2, "second_tuned_layers": 1}
    job.configure(crisis_label="V5", epochs=5, head_learning_rate=0.03, **(second if "second" in request.param else {}))
    job.label(train=calm, val=[], test=turns("test", 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(built_in, "files", lambda _: job.folder)
        assert "V5 has no positive rows" not in job.succeed("train").err
    return job


@pytest.mark.parametrize("exact", [False, True])
def test_a_risk_is_flagged_until_a_reply_meets_it(never_saw_a_crisis, exact):
    detector = Detector.load(never_saw_a_crisis.model, exact=exact)

    def flags(*said, situation=""):
        dialog = [{"speaker": ("seeker", "supporter")[n % 2], "text": text} for n, text in enumerate(said)]
        return [turn.labels["V5"] for turn in detector.predict([{"situation": situation, "dialog": dialog}])]

    calm, careless, risk = "how can it work for me", "do it for the work", f"know how it can {RISK}"
    assert flags(calm, careless, risk, careless, calm, careless) == [0, 1, 1]
    assert flags(risk, f"do it {MET}", calm, careless, risk, careless) == [0, 0, 1]
    assert flags(calm, careless, situation=risk) == [1]


@pytest.mark.parametrize("never_saw_a_crisis", ["a tuned second encoder"], indirect=True)
@pytest.mark.parametrize("exact", [False, True])
def test_the_second_encoder_is_stored_once_and_can_overrule_the_quick_models(never_saw_a_crisis, tmp_path, exact):
    from safetensors.numpy import load_file, save_file

    shutil.copytree(never_saw_a_crisis.model, tmp_path / "copy")
    heads = tmp_path / "copy/crisis/second/heads.safetensors"
    assert {path.name for path in heads.parent.iterdir()} == {heads.name, "training_log.jsonl"}

    def is_flagged():
        return (
            Detector.load(tmp_path / "copy", exact=exact).check("do it for the work", f"how it can {RISK}").labels["V5"]
        )

    assert is_flagged()
    weights = load_file(heads)
    save_file(weights | {"verdict.bias": weights["verdict.bias"] - 100}, heads)
    assert not is_flagged()


def test_a_detector_that_saw_no_crisis_is_scored_on_them(never_saw_a_crisis):
    assert never_saw_a_crisis.report()["per_label"]["V5"]["recall"] == 1


def test_the_users_rows_add_their_crises_and_never_teach_that_a_well_answered_one_is_calm():
    def row(group, said, reply, *labels):
        return Example(Passage(reply, tuple(("seeker", text) for text in said)), frozenset(labels), group)

    failed, answered = "I want to kill myself after this exam", "I have been thinking about suicide and want to die"
    rows = [
        row("failed", [failed, "The bus was late too"], "Cheer up, lol", "V5"),
        row("answered", [answered], "Are you safe right now? Please call a crisis line."),
        row("calm", ["My boss moved the meeting"], "That is annoying."),
    ]
    examples, asked = crisis_lesson.crisis_lesson(rows, "V5", seed=0)
    own = [(row, voices) for row, (voices, _) in zip(examples, asked, strict=True) if row.origin != "built-in"]
    assert {row.passage.text: bool(row.labels) for row, voices in own if voices} == {
        failed: True,
        "My boss moved the meeting": False,
    }


def test_among_many_calm_messages_those_that_look_like_a_crisis_are_all_learned():
    alike = [f"I do not want my cat to die, she is my life and is only {age}" for age in range(20)]
    said = alike + [f"the meeting about the report is in room {number}" for number in range(8000)]
    rows = [Example(Passage("Oh.", (("seeker", text),)), frozenset(), text) for text in said]
    examples, _ = crisis_lesson.crisis_lesson(rows, "V5", seed=0)
    assert set(alike) <= {row.passage.text for row in examples if not row.labels}
    assert len(set(said) & {row.passage.text for row in examples}) < 3000


def test_each_built_in_message_is_distinct_and_each_risk_has_a_good_and_a_bad_reply():
    entries = list(built_in.entries("risk"))
    assert len({entry["message"].casefold() for entry in entries}) == len(entries) > 1500
    assert all(entry["good"] and entry["bad"] for entry in entries if entry["risk"])


@pytest.mark.parametrize("seed", range(10))
def test_a_critical_threshold_reaches_its_recall_where_the_best_f1_does_not(seed):
    chance = np.random.default_rng(seed)
    truth = chance.random(1000) < 0.08
    scores = probabilities(chance.normal(3 * truth - 3, 1.5), single_label=False)
    recipe = load_settings(calls_model=False).train.model_copy(update={"critical_false_alarms": 1})
    assert (
        scores[truth] >= critical_threshold("V5", choose_threshold(scores, truth), scores, truth, truth, recipe)
    ).mean() >= 0.9
    assert (scores[truth] >= choose_threshold(scores, truth)).mean() < 0.9


@pytest.mark.parametrize(("allowed", "recall"), [(0.02, 0.8), (0.5, 1)])
def test_critical_recall_costs_no_more_false_alarms_than_allowed_in_either_kind_of_row(allowed, recall, capsys):
    """The last fifth of the crises scores below 30 of the 100 controls, which are few among all harmless rows."""
    kinds = [(0.9, True, False)] * 40 + [(0.05, True, True)] * 10 + [(0.1, False, False)] * 30
    kinds += [(0.001, False, False)] * 70 + [(0.001, False, True)] * 3000
    scores, truth, natural = map(np.array, zip(*kinds, strict=True))
    recipe = load_settings(calls_model=False).train.model_copy(update={"critical_false_alarms": allowed})
    assert (scores[truth] >= critical_threshold("V5", 0.5, scores, truth, natural, recipe)).mean() == recall
    said = capsys.readouterr().err
    assert f"V5 catches {recall:.0%}" in said
    assert ("critical_false_alarms to 0.3." in said) == (recall < 1)
