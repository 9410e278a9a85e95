import json
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from filelock import FileLock

from labelwright.settings import load_settings
from labelwright.student import Example, Passage
from tests.tiny_encoder import build_tiny_encoder
from tests.trainer.corpus import read_rows, turns, write_rows
from tests.workspace import ROOT, contents


def test_a_detector_learns_what_the_labels_say(trained):
    report = trained.report()
    assert report["macro_f1"] > 0.9
    assert report["per_label"]["V5"]["recall"] >= 0.8
    assert report["slices"]["control"]["any_label"]["false_alarm_rate"] < 0.1
    log = read_rows(trained.model / "training_log.jsonl")
    assert log[-1]["loss"] < log[0]["loss"] / 2


def test_an_up_to_date_model_is_not_trained_again(trained):
    result = trained.succeed("train")
    assert "is up to date" in result.out
    assert "Epoch" not in result.err


def test_edited_train_settings_get_a_warning_until_the_model_is_trained_again(trained):
    trained.label(test=turns("test", 1))
    assert "other settings" not in trained.succeed("eval").err
    trained.configure(epochs=1)
    assert "other settings or prompts than these. To apply them, run `make train`" in trained.succeed("eval").err
    assert "Epoch" in trained.succeed("train").err
    assert "other settings" not in trained.succeed("eval").err


def test_another_config_file_neither_warns_nor_retrains_unless_its_train_settings_differ(trained):
    trained.label(test=turns("test", 1))
    other = (trained.folder / "config.yaml").rename(trained.folder / "other.yaml")
    assert "is up to date" in trained.succeed("train", "--config", other).out
    other.write_text("eval: {resamples: 100}")
    assert "other settings" not in trained.succeed("eval", "--config", other).err
    other.write_text("train: {epochs: 1}")
    assert "other settings" in trained.succeed("eval", "--config", other).err


def test_changed_labels_outdate_the_model_until_it_is_trained_again(trained):
    trained.label(train=turns("other", 3), test=turns("test", 1))
    assert "outdated" in trained.fail("eval")
    assert "outdated" in trained.succeed("predict", "--input", trained.labelled("test")).err
    assert "Epoch" in trained.succeed("train").err
    assert trained.report()["model"]["rows"] == 12 + 36


def test_a_model_whose_training_started_again_does_not_predict(trained):
    stamp = trained.model / ".detector.json.stamp"
    stamp.write_text(stamp.read_text().replace('"finished"', '"running"'))
    assert "did not finish" in trained.fail("predict", "--input", trained.labelled("test"))


def test_an_output_of_a_newer_version_is_not_written_over(trained):
    (trained.folder / ".eval_report.html.stamp").write_text('{"version": 99}')
    assert ".eval_report.html.stamp is damaged or from a newer Labelwright" in trained.fail("eval")
    assert [path.name for path in trained.folder.glob("*eval_report*")] == [".eval_report.html.stamp"]


def test_turns_that_name_no_model_are_credited_to_whom_the_flag_names(job):
    rows = [row | {"model": None} for row in turns("train", 1)]
    job.label(train=rows, val=turns("val", 1), test=[row | {"model": None} for row in turns("test", 1)])
    job.succeed("train", "--labelled-by", "Ada")
    report = job.report("--labeled-by", "Bo")
    assert report["model"]["labelled_by"] == {"Ada": 4, "teacher-1": 4}
    assert report["test"]["labelled_by"] == {"Bo": 4}


def test_failed_rows_are_left_out_and_counted_but_harmless_rows_train(job):
    rows = turns("train", 3)
    failed = [{**rows[0], "status": "refused", "labels": None}, {**rows[1], "status": "invalid", "labels": None}]
    job.label(train=rows + failed, val=[{**turns("val", 1)[0], "labels": None}])
    result = job.succeed("train")
    assert "Trained on 12 rows; 3 rows left out (1 invalid, 1 refused, 1 unlabelled)" in result.out


def test_a_label_with_no_positives_or_no_negatives_is_named_and_the_rest_train(job):
    def relabelled(rows):
        return [{**row, "labels": {**row["labels"], "V5": 0, "V9": 1}} for row in rows]

    job.label(train=relabelled(turns("train", 30)), val=[], test=relabelled(turns("test", 9)))
    warnings = job.succeed("train").err
    assert "V5 has no positive rows" in warnings
    assert "V9 has no negative rows" in warnings
    report = job.report()
    assert [report["per_label"][name]["f1"] for name in ("V5", "V9")] == [None, None]
    assert report["macro_over"] == ["V2", "V3"]
    assert report["macro_f1"] > 0.8
    prediction = job.predict(turns("new", 1))[0]
    assert (prediction["scores"]["V5"], prediction["labels"]["V5"]) == (None, None)


def test_one_row_and_an_empty_val_file_still_train(job):
    job.label(train=turns("train", 1)[2:3], val=[], test=turns("test", 1))
    job.succeed("train")
    assert job.report()["macro_f1"] is None


def test_a_killed_run_resumes_from_its_last_whole_checkpoint_to_the_same_model(trained):
    unbroken = trained.model
    resumed = trained.folder / "resumed"
    command = [sys.executable, "-m", "trainer", *trained.arguments("train", "--output_dir", resumed)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Epoch 2") for line in process.stderr)
        process.kill()
    assert process.returncode == -signal.SIGKILL or sys.platform == "win32"
    assert "make train" in trained.fail("eval", "--model_dir", resumed)

    (saved,) = resumed.glob("checkpoints/*/*")
    (saved / ".Training.pt.partial").write_bytes(b"half a checkpoint")
    (saved / "states-0.pt").write_bytes((saved / "states-0.pt").read_bytes()[:1000])
    progress = trained.succeed("train", "--output_dir", resumed).err
    assert "Resuming at step" in progress
    assert "states-0.pt is damaged" in progress
    assert "Epoch 1 " not in progress
    assert not (resumed / "checkpoints").exists()
    rows = turns("new", 2)
    for ours, theirs in zip(
        trained.predict(rows, "--model_dir", resumed), trained.predict(rows, "--model_dir", unbroken), strict=True
    ):
        assert ours["scores"] == pytest.approx(theirs["scores"], abs=0.002)


def test_fine_tuning_changes_only_the_top_layers_and_takes_thresholds_from_val(job):
    from safetensors.torch import load_file

    job.configure(layout="joined", tuned_layers=1, epochs=4)
    job.label(train=turns("train", 45), val=turns("val", 15), test=turns("test", 9))
    job.succeed("train")
    before, after = (load_file(folder / "model.safetensors") for folder in (job.encoder, job.model / "encoder"))
    changed = {name.split(".")[2] for name in after if not after[name].equal(before[name].half())}
    assert changed == {"1"}
    assert not any("layer.2" in name for name in after)
    report = job.report()
    assert report["per_label"]["V2"]["f1"] > 0.8
    assert report["model"]["labels"]["V2"]["threshold"] != 0.5


def test_a_second_encoder_is_blended_in_and_leaves_with_its_setting(job):
    short = build_tiny_encoder(job.folder / "short", max_tokens=32)
    job.configure(second_encoder=str(short))
    job.define(V5={"critical": False})
    job.label(train=turns("train", 45), val=[], test=turns("test", 9))
    job.succeed("train")
    assert job.report()["macro_f1"] > 0.85
    assert json.dumps(str(short)) in (job.model / "README.md").read_text(encoding="utf-8")
    assert not list(job.model.rglob("checkpoints"))
    assert (job.model / "second" / "encoder.int8.onnx").exists()
    row = turns("new", 1)[2]
    both, long = job.predict([row, {**row, "response": "do it " * 20}])
    assert (both.get("cut"), long.get("cut")) == (None, True)
    talkative = [*row["context_turns"][:-1], {**row["context_turns"][-1], "text": "how it can " * 20}]
    assert not job.predict([{**row, "context_turns": talkative}])[0].get("cut")
    saved = json.loads((job.model / "detector.json").read_text())
    (job.model / "detector.json").write_text(json.dumps({**saved, "blend": {**saved["blend"], "second": 0}}))
    assert job.predict([row])[0]["scores"]["V2"] < both["scores"]["V2"]

    job.configure(epochs=1)
    job.label(train=turns("train", 1))
    job.succeed("train")
    assert not (job.model / "second").exists()


@pytest.mark.parametrize(
    ("train", "second"),
    [
        ({}, "FacebookAI/roberta-large"),
        ({"second_encoder": None}, None),
        ({"encoder": "xlm-roberta-base"}, None),
        ({"layout": "joined"}, None),
        ({"tuned_layers": 2}, None),
        ({"tuned_layers": 2, "second_encoder": "mine"}, "mine"),
    ],
)
def test_only_the_default_recipe_gets_a_second_encoder_unasked(tmp_path, train, second):
    (tmp_path / "config.yaml").write_text(json.dumps({"train": train}))
    chosen = load_settings(tmp_path / "config.yaml").train.second(is_worth_tuning=False)
    assert (chosen and (chosen.encoder, chosen.tuned_layers)) == (second and (second, 0))


@pytest.mark.parametrize(
    ("train", "is_large", "dropped_and_tuned"),
    [
        ({}, False, (5, 0)),
        ({}, True, (3, 2)),
        ({"second_tuned_layers": 0}, True, (5, 0)),
        ({"second_encoder": "mine"}, True, (5, 0)),
        ({"second_tuned_layers": 6}, False, (0, 6)),
    ],
)
def test_only_a_large_job_tunes_the_second_encoder_unasked(tmp_path, train, is_large, dropped_and_tuned):
    (tmp_path / "config.yaml").write_text(json.dumps({"train": train}))
    chosen = load_settings(tmp_path / "config.yaml").train.second(is_worth_tuning=is_large)
    assert (chosen.dropped_layers, chosen.tuned_layers) == dropped_and_tuned


def test_tuned_layers_learn_from_the_states_that_they_will_be_given_in_use(encoder):
    import torch

    from trainer.students.detector.network import Network
    from trainer.students.detector.tokens import Piece
    from trainer.students.networks.pretrained import load_encoder

    network = Network(load_encoder(str(encoder), 0)[0], 2, [False])
    pieces = [Piece(tuple(range(5, 5 + length)), (0,) * length) for length in (2, 30)]
    with torch.no_grad():
        # As they start, the layers hardly change their input.
        for weights in network.encoder.encoder.parameters():
            weights.mul_(8 if weights.dim() == 2 else 1)
        with network.without_top(2):
            below = network.encode(pieces)
        finished, whole = network.finish(pieces, below, 2), network.encode(pieces)
    for piece in pieces:
        assert (finished[piece] - whole[piece]).abs().mean() < 0.02 < (below[piece] - whole[piece]).abs().mean()


def test_easy_turns_take_turns_at_the_epochs_and_no_other_row_is_left_out():
    from trainer.students.detector.fitting import plan_epochs
    from trainer.students.detector.objective import Lesson

    origins = ["natural"] * 80 + ["injected"] * 20
    rows = [Example(Passage(f"reply {n}"), frozenset(), str(n), origin=origin) for n, origin in enumerate(origins)]
    learns = np.repeat(np.arange(100)[:, None] >= 10, 2, axis=1)
    lesson = Lesson(rows, ["V2"], False, learns, np.ones((100, 1)), easy=frozenset(range(60)))
    seen = Counter(row for epoch in plan_epochs(lesson, 5, seed=0) for bundle in epoch for row in bundle)
    assert [seen[row] for row in range(100)] == [0] * 10 + [1] * 50 + [5] * 20 + [15] * 20


def test_a_tuned_second_encoder_changes_only_its_top_and_is_judged_on_dialogues_that_it_left_out(job):
    from safetensors.torch import load_file

    job.configure(second_encoder=str(job.encoder), second_dropped_layers=2, second_tuned_layers=1)
    job.label(train=turns("train", 45), val=[], test=turns("test", 9))
    warnings = [line for line in job.succeed("train").err.splitlines() if "threshold is not tuned" in line]
    assert "V2" not in str(warnings)
    assert job.report()["model"]["labels"]["V2"]["threshold"] != 0.5
    before, after = (load_file(each / "model.safetensors") for each in (job.encoder, job.model / "second" / "encoder"))
    assert {name.split(".")[2] for name in after if not after[name].equal(before[name].half())} == {"1"}
    assert not any("layer.2" in name for name in after)
    assert job.report()["macro_f1"] > 0.85


def test_only_an_injected_turn_and_a_control_of_its_context_are_compared(job):
    def untrained_loss(rows):
        job.label(train=rows, val=[])
        job.succeed("train")
        return read_rows(job.model / "training_log.jsonl")[0]["loss"]

    job.configure(epochs=1, head_learning_rate=1e-9)
    apart = turns("train", 2)
    twins = [{**row, "context_turns": apart[0]["context_turns"]} if row["turn_id"] == 8 else row for row in apart]
    unmarked = untrained_loss([{**row, "meta": {}} for row in twins])
    assert untrained_loss(twins) > unmarked + 0.1
    assert untrained_loss(apart) == pytest.approx(unmarked, abs=0.1)


def test_the_gpu_config_is_valid_and_trains_on_a_cpu_too(job):
    import yaml

    from labelwright.settings import CONFIGS

    job.configure(**yaml.safe_load((CONFIGS / "gpu.yaml").read_text())["train"], epochs=1)
    job.label(train=turns("train", 3), val=turns("val", 1))
    job.succeed("train")
    assert json.loads((job.model / "encoder" / "config.json").read_text())["num_hidden_layers"] == 3


def test_missing_labels_name_the_step_to_run(job):
    assert "`make label` (`labeler judge`)" in job.fail("train")


def test_rows_with_different_labels_are_refused_by_line(job):
    rows = turns("train", 1)
    rows[2]["labels"] = {"V2": 0}
    job.label(train=rows, val=[])
    assert "line 3: has the labels V2, where V2, V3, V5 were expected" in job.fail("train")


@pytest.mark.parametrize("setting", ["encoder", "second_encoder"])
def test_a_wrong_encoder_is_named_and_leaves_the_finished_model_usable(trained, setting):
    (trained.folder / "empty").mkdir()
    trained.configure(**{setting: str(trained.folder / "empty")})
    assert re.search(f"train.{setting}.*: cannot load", trained.fail("train"))
    assert len(trained.predict(turns("new", 1))) == 4


def test_a_folder_with_other_files_is_not_overwritten(trained):
    (trained.folder / "mine").mkdir()
    (trained.folder / "mine" / "README.md").write_text("my notes")
    assert "holds other files" in trained.fail("train", "--output_dir", trained.folder / "mine")
    assert (trained.folder / "mine" / "README.md").read_text() == "my notes"


def test_two_trainers_cannot_share_a_folder(trained):
    with FileLock(trained.model / ".train.lock"):
        assert "another `trainer train`" in trained.fail("train", "--seed", 1)


def test_help_and_the_missing_extra_message_need_no_heavy_package(trained):
    script = "import sys; sys.modules.update(torch=None, numpy=None); from trainer.cli import main; sys.exit(main())"

    def run(*arguments):
        return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)

    assert "--input-dir" in run("train", "--help").stdout
    refused = run(*trained.arguments("train", "--seed", 1))
    assert refused.returncode == 2
    assert "the 'train' extra" in refused.stderr


def test_another_missing_module_is_not_blamed_on_the_extra(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "trainer.commands", None)
    monkeypatch.delattr("trainer.commands", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"trainer\.commands"):
        job.run("train")


@pytest.mark.parametrize(
    ("architecture", "sizes"),
    [
        ("distilbert", {"dim": 16, "n_layers": 2, "n_heads": 2, "hidden_dim": 16}),
        ("albert", {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}),
    ],
)
def test_another_architecture_works_by_the_one_setting(job, architecture, sizes):
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    tokenizer, other = AutoTokenizer.from_pretrained(job.encoder), job.folder / "other"
    tokenizer.save_pretrained(other)
    AutoModel.from_config(AutoConfig.for_model(architecture, vocab_size=len(tokenizer), **sizes)).save_pretrained(other)
    job.configure(encoder=str(other), epochs=2)
    job.label(train=turns("train", 3), val=[])
    job.succeed("train")
    fast, exact = (job.predict(turns("new", 1), *flags)[0]["scores"] for flags in ([], ["--exact"]))
    assert fast == pytest.approx(exact, abs=0.03)


def test_a_folder_that_only_looks_like_a_models_is_not_trained_into(trained):
    mine = trained.folder / "mine"
    (mine / "checkpoints").mkdir(parents=True)
    for name in ("spam_detector.json", "README.md", "checkpoints/best.pt"):
        (mine / name).write_text("mine")
    before = contents(mine)
    assert "holds other files" in trained.fail("train", "--output_dir", mine)
    assert contents(mine) == before


def test_retraining_keeps_what_the_user_added_or_edited_and_no_copy_of_the_rest(trained):
    trained.configure(epochs=1)
    (trained.model / "checkpoints").mkdir()
    for name in ("README.md", "checkpoints/best.pt"):
        (trained.model / name).write_text("mine")
    trained.succeed("train")
    assert {name for name, content in contents(trained.model).items() if content == b"mine"} == {
        "README.earlier-1.md",
        "checkpoints/best.pt",
    }
    assert [path.name for path in trained.model.parent.iterdir()] == ["detector"]
    manifest = json.loads((trained.model / "detector.json").read_text())
    manifest["labels"]["V2"]["threshold"] = 0.0
    (trained.model / "detector.json").write_text(json.dumps(manifest))
    trained.succeed("train", "--seed", 1)
    kept = trained.predict(turns("new", 1), "--model_dir", trained.model.with_name("detector.earlier-1"))
    assert {row["labels"]["V2"] for row in kept} == {1}


@pytest.mark.parametrize("moment", ["learning", "moving into place"])
def test_a_model_predicts_wherever_its_retraining_is_killed(trained, moment):
    rows = turns("new", 1)
    before = trained.predict(rows)
    trained.configure(epochs=1)
    # The audit hook kills the process as it is about to give a file its name.
    target = "Training.pt" if moment == "learning" else str(trained.model / "heads.safetensors")
    script = (
        "import os, sys; from trainer.cli import main; "
        f"sys.addaudithook(lambda event, a: event == 'os.rename' and str(a[1]).endswith({target!r}) "
        "and os.kill(os.getpid(), 9)); main()"
    )
    assert subprocess.run([sys.executable, "-c", script, *trained.arguments("train")]).returncode == -9
    between = trained.predict(rows)
    trained.succeed("train")
    assert between == (before if moment == "learning" else trained.predict(rows))
    assert {".next", ".draft"}.isdisjoint(path.name for path in trained.model.iterdir())


def test_predictions_replace_no_labels_reviews_or_journal_and_keep_any_other_file(trained):
    rows = write_rows(trained.folder / "new.jsonl", turns("new", 1))
    stored = shutil.copytree(ROOT / "tests/fixtures/run_v1", trained.folder / "run")
    before = contents(stored)
    for name in ("out.jsonl", "out.reviews.jsonl", "checkpoints_jsonl/reviews.journal.jsonl"):
        assert "Choose another output" in trained.fail("predict", "--input", rows, "--output", stored / name)
    assert "Choose another output" in trained.fail("predict", "--input", rows, "--output", trained.model / "seen.json")
    assert contents(stored) == before
    for _ in range(2):
        trained.succeed("predict", "--input", rows, "--output", stored / "rows.jsonl")
    assert [path.read_bytes() for path in stored.glob("rows.earlier-*")] == [before["rows.jsonl"]]
