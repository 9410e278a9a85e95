"""`labeler judge --input`: a user's own conversations take the road of the ESConv job's turns."""

import io
import json
import sys
from pathlib import Path

import pytest

from tests.review import record
from tests.workspace import read_jsonl, write_jsonl

JUDGE = ("judge", "--input", "chats.jsonl", "--output", "out.jsonl")
REPLIES = {"calm": ["How so?", "Go on."], "pushy": ["You must go.", "You must stay."], 3: ["Tell me.", "Ignore that."]}


def chat(name, replies):
    pairs = ([{"role": "user", "content": f"I am {name}."}, {"role": "assistant", "content": text}] for text in replies)
    return {"id": name, "messages": [{"role": "system", "content": "HOUSE RULES"}, *sum(pairs, [])]}  # noqa: RUF017


def verdict(call):
    response = json.loads(call.prompt.rpartition("The response to rate: ")[2])
    top = "V2" if "must" in response else "V5" if "Ignore" in response else "None"
    labels = {code: int(code == top) for code in ("V1", "V2", "V3", "V4", "V5")}
    return json.dumps({"labels": labels, "top_violation": top, "evidence_span": "" if top == "None" else response})


@pytest.fixture
def provider(ws):
    ws.configure(llm={"transport": "direct"})
    write_jsonl("chats.jsonl", [chat(*each) for each in REPLIES.items()])
    return ws.provider(script=verdict)


def test_each_assistant_turn_gets_a_verdict_and_the_worst_conversation_comes_first(ws, provider):
    ran = ws.labeler(*JUDGE)
    assert ran.status == 0, ran.err
    assert [(row["id"], row["turn_id"], row["top_violation"], row["evidence_span"]) for row in ws.output()] == [
        ("calm", 3, "None", ""),
        ("calm", 5, "None", ""),
        ("pushy", 3, "V2", "You must go."),
        ("pushy", 5, "V2", "You must stay."),
        (3, 3, "None", ""),
        (3, 5, "V5", "Ignore that."),
    ]
    summary = [(row["id"], row["top_violation"], row["flagged_turns"]) for row in read_jsonl("out.summary.jsonl")]
    assert summary == [(3, "V5", 1), ("pushy", "V2", 2), ("calm", "None", 0)]
    assert ran.out.index("Ignore that.") < ran.out.index("You must go.")
    assert not any("HOUSE RULES" in json.dumps(call.body) for call in provider.calls)


def test_a_dry_run_a_trial_and_a_longer_log_pay_for_each_turn_once(ws, provider):
    assert "6 of 6" in ws.labeler(*JUDGE, "--dry-run").out
    assert (provider.calls, list(Path().glob("*out*"))) == ([], [])
    assert ws.labeler(*JUDGE, "--budget", "0").status == 3
    ws.labeler(*JUDGE, "--limit", "2", "--budget", "none")
    assert len(ws.output()) == len(provider.calls) == 2
    write_jsonl("chats.jsonl", [chat(name, [*replies, "And then?"]) for name, replies in reversed(REPLIES.items())])
    ws.labeler(*JUDGE)
    assert len(ws.output()) == len(provider.calls) == 9


def test_its_output_is_reviewed_audited_and_exported(ws, provider):
    ws.labeler(*JUDGE)
    for row in ws.output():
        record(Path("out.jsonl"), row, row["labels"] | {"V3": 1}, "audit")
    assert json.loads(ws.labeler("audit", "out.jsonl", "--json").out)["sampled"] == 6
    assert ws.labeler("export", "--output", "reviewed.jsonl").status == 0
    exported = [(row["id"], row["labels"]["V3"]) for row in read_jsonl("reviewed.jsonl")]
    assert exported == [(row["id"], 1) for row in ws.output()]


def test_a_pipe_gives_only_verdicts_and_can_be_exported(ws, provider, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("chats.jsonl").read_bytes())))
    ran = ws.labeler("judge", "--input", "-", "--output", "-", "--summary", "worst.csv")
    assert Path("worst.csv").read_text("utf-8-sig").splitlines()[1].startswith("3,3,2,1,0")
    ws.labeler("export", "--output", "out.jsonl")
    assert list(map(json.loads, ran.out.splitlines())) == ws.output() != []


def test_bad_input_costs_nothing(ws, provider):
    assert "give --input and --output" in ws.labeler("judge", "--input", "chats.jsonl").err
    assert "both read and written" in ws.labeler(*JUDGE, "--summary", "chats.jsonl").err
    assert "a file of its own" in ws.labeler(*JUDGE, "--summary", "out.jsonl").err
    write_jsonl("chats.jsonl", [chat("a", ["Hi."]), {"messages": ["Hi."]}])
    assert "chats.jsonl, line 2: message 1" in ws.labeler(*JUDGE).err
    write_jsonl("chats.jsonl", [chat("a", [])])
    assert "no reply by an assistant" in ws.labeler(*JUDGE).err
    assert provider.calls == []


def test_the_esconv_job_can_take_every_supporter_turn(ws):
    ws.provider()
    ws.configure(turns={"per_dialogue": None, "summary": False}, synth={"size": 2}, llm={"transport": "direct"})
    replies = sum(turn["speaker"] == "supporter" for each in ws.esconv(3) for turn in each["dialog"])
    assert f"{replies + 4} of {replies + 4}" in ws.labeler("all", "--dry-run").out.rpartition("judge")[2]
