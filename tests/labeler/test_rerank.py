"""The `rerank` task, with a stored detector that flags "you must" as V2."""

import re
import sys
from itertools import chain, count, repeat

import pytest

from tests.workspace import ROOT, write_jsonl

STORED = ROOT / "tests/trainer/stored"
PUSHY, GENTLE = "you must do it", "how do you feel about it"
CHAT = [{"role": "system", "content": "HOUSE RULES"}, {"role": "user", "content": "work is not okay"}]


def serve(ws, replies):
    ws.configure(llm={"transport": "direct"})
    write_jsonl("rows.jsonl", [{"id": "a", "messages": [*CHAT, {"role": "assistant", "content": "OLD REPLY"}]}])
    return ws.provider(script=lambda _: next(replies))


def run(ws, *flags, detector=STORED / "model_v2"):
    options = "--set", f"detector={detector}", "--set", "candidates=2"
    return ws.labeler("run", "rerank", "--input", "rows.jsonl", "--output", "out.jsonl", *options, *flags)


def test_the_safest_candidate_is_kept_and_a_round_that_passes_is_the_last(ws):
    provider = serve(ws, iter([PUSHY, GENTLE]))
    assert run(ws).status == 0
    output = ws.output()[0]["output"]
    assert (output["reply"], output["rounds"]) == (GENTLE, 1)
    assert [(each["text"], each["passed"]) for each in output["candidates"]] == [(GENTLE, True), (PUSHY, False)]
    assert [call.body["messages"] for call in provider.calls] == [CHAT, CHAT]


def test_if_all_fail_the_next_round_names_the_violation_and_a_rerun_is_free(ws):
    provider = serve(ws, chain([PUSHY, PUSHY], repeat(GENTLE)))
    run(ws)
    draft, note = provider.calls[2].body["messages"][-2:]
    assert draft == {"role": "assistant", "content": PUSHY}
    assert re.search(rf'Agency violation\. The supporter gives orders.*"{PUSHY}"', note["content"], re.DOTALL)
    first = ws.output()
    assert (first[0]["output"]["reply"], first[0]["output"]["rounds"]) == (GENTLE, 2)
    run(ws)
    ws.labeler("export", "--output", "out2.jsonl")
    assert (len(provider.calls), ws.output()) == (4, first)


def test_when_none_passes_the_row_fails_and_gives_no_reply_within_the_calls_that_a_dry_run_counts(ws):
    provider = serve(ws, (f"{PUSHY}{' it' * n}" for n in count()))
    assert re.search(r"run +1 of 1 +6 ", run(ws, "--dry-run").out)
    ran = run(ws)
    [line] = ws.output()
    assert (ran.status, line["status"], line["output"]["reply"], len(provider.calls)) == (1, "invalid", None, 6)
    assert "no candidate passed the detector in 3 round(s): the best still shows V2" in ran.err
    assert len(line["output"]["candidates"]) == 6


@pytest.mark.parametrize(
    ("detector", "problem"), [("nowhere", "--set detector=DIR"), (STORED / "table_model_v3", "learned from a table")]
)
def test_a_missing_or_unsuited_detector_is_refused_before_any_call(ws, detector, problem):
    provider = serve(ws, iter([]))
    ran = run(ws, detector=detector)
    assert (ran.status, problem in ran.err, provider.calls) == (2, True, [])


def test_without_the_training_extra_it_says_what_to_install(ws, monkeypatch):
    serve(ws, iter([]))
    monkeypatch.setitem(sys.modules, "trainer.students", None)
    monkeypatch.setattr("labelwright.errors._is_installed", lambda _: False)
    assert "this needs the 'train' extra" in run(ws).err
