"""`--model local:...`, on a tiny random model."""

import json
import re
from pathlib import Path

import pytest

from tests.tiny_chat_model import build_tiny_chat_model
from tests.tiny_encoder import build_tiny_encoder
from tests.workspace import JOURNAL, read_jsonl, write_jsonl
from trainer.cli import main as trainer_main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build_tiny_chat_model(tmp_path_factory.mktemp("chat"))


def test_even_a_random_model_follows_the_schema_with_no_key_and_no_cost(ws, folder, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    ws.rows(20)
    ran = ws.run("--model", f"local:{folder}", "--budget", 0)
    assert (ran.status, ws.statuses(), "$0.00." in ran.err) == (0, ["ok"] * 20, True)
    assert "Loading" not in ws.run("--model", f"local:{folder}").err


def test_batches_with_a_shared_prefix_give_what_transformers_gives_one_by_one(ws, folder):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    texts = [f"{n} " + "word " * (n * 7 % 11) for n in range(11)]
    write_jsonl("rows.jsonl", [{"text": text} for text in texts])
    ws.task(schema=None, max_tokens=10)
    ws.run("--model", f"local:{folder}")
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    expected = []
    for text in texts:
        chat = [
            {"role": "system", "content": "You label product reviews."},
            {"role": "user", "content": f"Review: {text}"},
        ]
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**prompt, max_new_tokens=10, do_sample=False)[0, prompt["input_ids"].shape[1] :]
        expected.append(tokenizer.decode(tokens, skip_special_tokens=True))
    assert len(set(expected)) > 5
    assert [row.get("raw_reply") or row["output"] for row in ws.output()] == expected


def test_a_prompt_past_the_context_fails_alone(ws, folder):
    write_jsonl("rows.jsonl", [{"text": "short"}, {"text": "long " * 2000}])
    ws.run("--model", f"local:{folder}")
    assert ws.statuses() == ["ok", "too_long"]


def test_a_label_has_the_models_own_confidence(ws, folder):
    ws.rows(3)
    ws.task(schema={"properties": {"label": {"enum": ["좋음", "좋지 않음", "bad"]}}, "required": ["label"]})
    ws.run("--model", f"local:{folder}")
    assert all(0 < row["confidence"] < 0.99 for row in ws.output())


def test_a_folder_with_no_model_is_bad_input(ws):
    ws.rows(1)
    Path("empty").mkdir()
    ran = ws.run("--model", "local:empty")
    assert (ran.status, "cannot load local:empty" in ran.err, len(read_jsonl(JOURNAL))) == (2, True, 1)


def test_the_demo_ends_with_a_detector_and_says_whose_labels_it_learned(ws, folder, monkeypatch):
    def run_trainer(command, **flags):
        """In this process, which has imported torch already. The test of `make all` covers the subprocess."""
        assert trainer_main([command, *(f"--{name}={value}" for name, value in flags.items())]) == 0

    monkeypatch.setattr("labeler.cli.demo.run_trainer", run_trainer)
    encoder = str(build_tiny_encoder(Path("encoder").resolve()))
    config = {
        "sample": {"size": 3},
        "synth": {"size": 1, "max_tokens": 20},
        "turns": {"summary": False, "per_dialogue": 1},
        "run": {"max_failed_share": 1},
        "split": {"train": 0.1, "val": 0.1, "test": 0.8},
        "train": {"encoder": encoder, "heads": 2, "epochs": 1, "crisis_label": None},
        "eval": {"resamples": 100},
    }
    Path("demo.yaml").write_text(json.dumps(config))
    ran = ws.labeler("demo", "--config", "demo.yaml", "--model", f"local:{folder}")
    assert ran.status == 0, ran.err
    assert Path("data/demo/eval_report.json").exists(), "a config is laid over the demo's own"
    assert re.search("agrees with the starter labels|valid verdict on none", ran.out)
    assert "learns from the starter set's labels" in ran.out
    assert (ran.out.count("    -> "), "make all DATA=" in ran.out) == (5, True)


def test_even_a_random_judge_gives_verdicts_that_pass_the_checks_first_time(ws, folder):
    ws.configure(judge={"temperature": 2, "max_tokens": 400})
    responses = [f'Take step {n}, then "rest". ' + "very " * 30 + "well!" for n in range(4)]
    samples = [{"session_id": "s", "turn_id": 1, "context_turns": [], "response": text} for text in responses]
    Path("data/turn_samples").mkdir(parents=True)
    for split, part in (("train", samples), ("val", []), ("test", [])):
        write_jsonl(f"data/turn_samples/turn_samples_{split}.jsonl", part)
    assert "0 failed, 4 calls" in ws.labeler("judge", "--model", f"local:{folder}").err
    assert any(row["evidence_span"] for row in read_jsonl("data/labeled/labeled_turns_train.jsonl"))
