"""From the labeler's commands to a detector: a sixth label, and a user's own conversations."""

# ruff: noqa: F811

import json
from pathlib import Path

import yaml

from tests.labeler.conftest import ws  # noqa: F401
from tests.workspace import ROOT, read_jsonl
from trainer import Detector
from trainer.cli import main


def configure(ws, encoder, **config):
    quick = {"encoder": str(encoder), "heads": 2, "epochs": 1, "crisis_label": None}
    ws.configure(**config | {"train": config.get("train", {}) | quick}, llm={"transport": "direct"})
    ws.esconv(12)
    return ws.provider()


def test_v6_runs_through_synth_label_and_train_and_the_detector_reads_the_supporters_earlier_turns(ws, encoder):
    provider = configure(ws, encoder, **yaml.safe_load((ROOT / "configs/v6.yaml").read_text()))
    assert ws.labeler("all", "--no-summary", "--steps", "sample", "synth", "split", "turns", "judge").status == 0
    assert any("Target violation: V6, Inconsistency" in call.prompt for call in provider.calls)
    rows = read_jsonl("data/labeled/labeled_turns_train.jsonl")
    assert {row["meta"]["origin"] for row in rows if row["meta"]["injected_type"] == "V6"} == {"injected", "control"}
    assert main(["train", "--config", "config.yaml"]) == 0

    def chat(earlier):
        said = ["work is not okay", earlier, "I know", "do it"]
        return {"messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]}

    _, agrees, _, differs = Detector.load("data/models/detector").predict(map(chat, ["do it", "no no you must not"]))
    assert agrees.scores["V6"] != differs.scores["V6"]


def test_a_detector_learns_from_a_judged_file_and_is_scored_on_the_conversations_held_out(ws, encoder, capsys):
    configure(ws, encoder, eval={"resamples": 100})
    chats = [{"messages": each["dialog"][:6]} for each in json.loads(Path("ESConv.json").read_text())]
    Path("chats.json").write_text(json.dumps(chats))
    assert ws.labeler("judge", "--input", "chats.json", "--output", "out.jsonl").status == 0
    assert main(["train", "--input", "out.jsonl", "--config", "config.yaml"]) == 0
    model = json.loads(Path("data/models/detector/detector.json").read_text())
    assert list(model["labels"]) == ["V1", "V2", "V3", "V4", "V5"]
    assert f"Using the {len(ws.output()) - model['rows']} rows of out.jsonl that" in capsys.readouterr().err
