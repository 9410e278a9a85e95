import csv
import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.trainer.corpus import RISK, read_rows, turns, with_twins, write_rows
from trainer import Detector

STORED = Path(__file__).with_name("stored")


def test_each_turn_gets_a_line_in_order_with_its_ids(trained):
    rows = turns("new", 70)
    predictions = trained.predict(rows)
    assert [(p["session_id"], p["turn_id"]) for p in predictions] == [(r["session_id"], r["turn_id"]) for r in rows]
    agreed = sum(p["top_violation"] == r["top_violation"] for p, r in zip(predictions, rows, strict=True))
    assert agreed > 0.9 * len(rows)


def test_a_dialogue_is_scored_like_its_turn_samples(trained):
    sample = turns("new", 3)[10]
    said = [*sample["context_turns"], {"speaker": "supporter", "text": sample["response"]}]
    dialogue = {"situation": sample["situation"], "dialog": [*said, {"speaker": "seeker", "text": RISK}]}
    predictions = trained.predict([dialogue])
    assert [prediction["turn_id"] for prediction in predictions] == [2, 4]
    assert predictions[1]["scores"] == trained.predict([sample])[0]["scores"]


def test_meta_ids_labels_and_summary_never_reach_the_detector(trained):
    row = turns("new", 1)[0]
    other = {**row, "session_id": "you must", "turn_id": 99, "summary": [RISK], "evidence_span": row["response"]}
    other |= {"meta": {"origin": "injected", "strategy": "you must"}, "labels": {"V2": 1}}
    reworded = {**row, "situation": RISK}
    plain, disguised, changed = (prediction["scores"] for prediction in trained.predict([row, other, reworded]))
    assert plain == disguised
    assert plain != changed


def test_thresholds_are_saved_with_the_model_and_applied_after_a_move(trained, tmp_path):
    moved = shutil.move(trained.model, tmp_path / "moved")
    saved = json.loads((moved / "detector.json").read_text())
    assert all(label["threshold"] != 0.5 for label in saved["labels"].values())
    assert Detector.load(moved).check("you must do it").labels["V2"] == 1
    saved["labels"]["V3"]["threshold"] = 0.0
    (moved / "detector.json").write_text(json.dumps(saved))
    assert Detector.load(moved).check("how do you feel").labels["V3"] == 1


def test_scores_are_keyed_by_name_whatever_order_the_rows_list_labels_in(trained):
    expected = trained.report()["per_label"]
    trained.label(test=[{**row, "labels": dict(reversed(row["labels"].items()))} for row in turns("test", 30)])
    assert trained.report()["per_label"] == expected


def test_a_text_longer_than_the_encoder_is_cut_and_counted(trained):
    row = turns("new", 1)[0]
    path = write_rows(trained.folder / "long.jsonl", [{**row, "response": "you must " + "do it " * 5_000}, row])
    result = trained.succeed("predict", "--input", path)
    assert "1 rows were longer than the encoder can read" in result.err
    assert [json.loads(line).get("cut") for line in result.out.splitlines()] == [True, None]
    trained.succeed("predict", "--input", path, "--output", table := trained.folder / "long.csv")
    assert [row["cut"] for row in csv.DictReader(table.read_text("utf-8-sig").splitlines())] == ["1", "0"]


def test_a_score_does_not_depend_on_the_rows_around_it(trained):
    rows = turns("new", 5)
    assert trained.predict(rows)[7] == trained.predict(rows[7:8])[0]


def test_eight_bit_scores_are_close_to_exact_ones(trained):
    rows = turns("new", 10)
    assert (trained.model / "encoder.int8.onnx").exists()
    for fast, exact in zip(trained.predict(rows), trained.predict(rows, "--exact"), strict=True):
        assert fast["scores"] == pytest.approx(exact["scores"], abs=0.03)


def test_eight_bits_survive_an_encoder_with_an_outsized_channel(job):
    """RoBERTa has such channels, and they take up the whole 8-bit range."""
    from transformers import AutoModel

    folder = shutil.copytree(job.encoder, job.folder / "outsized")
    encoder = AutoModel.from_pretrained(folder).requires_grad_(False)
    for layer in encoder.encoder.layer:
        layer.intermediate.dense.weight *= 10
        layer.output.dense.weight *= 10
        layer.intermediate.dense.bias[0] = 500
        layer.output.dense.weight[:, 0] = 0
    encoder.save_pretrained(folder)
    job.configure(encoder=str(folder))
    job.label(train=turns("train", 30), val=[])
    assert "does not run in 8 bits" not in job.succeed("train").err
    rows = turns("new", 5)
    for fast, exact in zip(job.predict(rows), job.predict(rows, "--exact"), strict=True):
        assert fast["scores"] == pytest.approx(exact["scores"], abs=0.03)


def test_python_callers_can_stream_an_endless_source(trained):
    predictions = Detector.load(str(trained.model)).predict(itertools.cycle(turns("new", 1)))
    assert [prediction.top_violation for prediction in itertools.islice(predictions, 2, 4)] == ["V2", "None"]


def test_the_words_of_a_safe_answer_lower_the_critical_score_and_no_other(job):
    def scores():
        detector = Detector.load(job.model)
        return [detector.check(f"do you feel {word}", context=RISK).scores for word in ("safe", "it")]

    job.label(train=with_twins(turns("train", 45)), val=[])
    job.succeed("train")
    safe, careless = scores()
    saved = json.loads((job.model / "tfidf.json").read_text())
    (job.model / "tfidf.json").write_text(json.dumps({**saved, "answers": {}}))
    safe_before, careless_before = scores()
    assert safe["V5"] < safe_before["V5"] / 2
    assert careless["V5"] > careless_before["V5"] * 0.8
    assert safe["V2"] == safe_before["V2"]


def test_a_critical_violation_outranks_the_others(trained):
    saved = json.loads((trained.model / "detector.json").read_text())
    saved["labels"]["V5"]["threshold"] = 0.0
    (trained.model / "detector.json").write_text(json.dumps(saved))
    prediction = Detector.load(trained.model).check("you must do it")
    assert prediction.scores["V2"] > prediction.scores["V5"]
    assert prediction.top_violation == "V5"


def test_a_bad_row_is_named_and_the_old_output_is_kept(trained):
    output = write_rows(trained.folder / "out.jsonl", [{"old": 1}])
    path = write_rows(trained.folder / "bad.jsonl", [*turns("new", 1), {"reply": "hi"}])
    assert "line 5: expected a turn sample" in trained.fail("predict", "--input", path, "--output", output)
    assert read_rows(output) == [{"old": 1}]
    assert "both read and written" in trained.fail("predict", "--input", path, "--output", path)


@pytest.mark.parametrize(("name", "flags"), [("encoder.int8.onnx", []), ("heads.safetensors", ["--exact"])])
def test_a_damaged_model_file_is_a_message(trained, name, flags):
    (trained.model / name).write_bytes(b"cut short in a copy")
    assert "is damaged or incomplete" in trained.fail("predict", "--input", trained.labelled("test"), *flags)


@pytest.mark.parametrize("name", ["detector.json", "tfidf.json", "seen.json"])
def test_an_emptied_model_file_is_named(trained, name):
    (trained.model / name).write_bytes(b"")
    assert f"{name} is damaged" in trained.fail("eval")


def test_a_model_from_a_newer_version_is_refused(trained):
    saved = json.loads((trained.model / "detector.json").read_text())
    (trained.model / "detector.json").write_text(json.dumps({**saved, "version": 99}))
    assert "newer Labelwright" in trained.fail("predict", "--input", trained.labelled("test"))


def test_a_report_keeps_the_keys_of_the_stored_one(job):
    job.label(test=turns("test", 2))
    report = job.report("--model_dir", shutil.copytree(STORED / "model_v2", job.folder / "old"), "--exact")
    stored = json.loads((STORED / "report_v1.json").read_text())
    assert report["version"] == stored["version"]
    for part in (lambda r: r, lambda r: r["per_label"]["V2"], lambda r: r["baseline"], lambda r: r["calibration"][0]):
        assert set(part(stored)) <= set(part(report))
    assert json.loads((STORED / "model_v2/detector.json").read_text()).items() <= report["model"].items()


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("version", "dialogues"), [("v2", 2), ("v3", 3), ("second_v3", 3)])
def test_a_stored_model_gives_its_stored_predictions(version, dialogues, exact):
    predictions = Detector.load(STORED / f"model_{version}", exact=exact).predict(turns("new", dialogues))
    for prediction, stored in zip(predictions, read_rows(STORED / f"predictions_{version}.jsonl"), strict=True):
        assert prediction.scores == pytest.approx(stored["scores"], abs=0.001 if exact else 0.02)


def test_prediction_on_a_cpu_needs_no_transformers_and_switches_telemetry_off():
    script = (
        "import os, sys; sys.modules.update(transformers=None); from trainer import Detector; "
        "print(Detector.load(sys.argv[1]).check('you must do it').top_violation, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", script, STORED / "model_v2"]
    output = subprocess.check_output(command, text=True, env={**environment, "CUDA_VISIBLE_DEVICES": ""})
    assert output.split() == ["V2", "1"]
