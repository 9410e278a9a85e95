"""The route from `trainer triage` back to the judge, as docs/how-to/triage.md gives it."""

from pathlib import Path

from tests.trainer.corpus import read_rows, turns, write_rows
from tests.workspace import ROOT
from trainer.cli import main

STORED_MODEL = ROOT / "tests/trainer/stored/model_v2"


def test_the_judge_labels_the_dialogue_turns_that_are_passed_on(ws):
    ws.provider()
    ws.configure(llm={"transport": "direct"})
    ws.esconv(1)
    flags = ["--model-dir", STORED_MODEL, "--test-data", write_rows(Path("held_out.jsonl"), turns("test", 1))]
    assert main(["triage", "--input", "ESConv.json", *map(str, flags)]) == 0
    sent = read_rows(Path("data/triage/for_labeler.jsonl"))
    assert ws.labeler("judge", "--input", "data/triage/for_labeler.jsonl", "--output", "out.jsonl").status == 0
    judged = ws.output()
    assert [(row["turn_id"], row["status"]) for row in judged] == [(row["turn_id"], "ok") for row in sent] != []
