"""A batch asks exactly what calls would, whatever the task."""

import json

import pytest

from labeler import label
from tests.labeler.test_conversation import ANALYSIS, evaluation, is_evaluation
from tests.labeler.test_grammar import echo
from tests.labeler.test_netconfig import knows_the_answers
from tests.labeler.test_python import QUICK, Review
from tests.workspace import ROOT

SAMPLES = ROOT / "configs/samples"
TASKS = {
    "grammar": (echo, "grammar/sentences.csv", "variant=json"),
    "grammar in two turns": (lambda call: call.prompt, "grammar/sentences.csv", "variant=two_turns"),
    "conversation": (
        lambda call: json.dumps(evaluation() if is_evaluation(call) else ANALYSIS),
        "conversation/chats.jsonl",
        "language=Korean",
    ),
    "netconfig": (knows_the_answers, "netconfig/questions.json", f"folder={SAMPLES / 'netconfig/network'}"),
}


@pytest.fixture(autouse=True)
def _quick_rounds(ws):
    ws.configure(run={"batch_poll": 0.02})


def bodies(provider, in_batch):
    return sorted(json.dumps(call.body) for call in provider.calls if call.in_batch == in_batch)


@pytest.mark.parametrize("name", TASKS)
def test_a_built_in_task_asks_and_gives_the_same_and_calls_reuse_its_batches(ws, name):
    answer, source, setting = TASKS[name]
    # A third of the first tries fail, so that second tries are compared too.
    provider = ws.provider(script=lambda call: answer(call) if call.is_second_try or len(call.prompt) % 3 else "{")
    command = ("run", name.split()[0], "--input", SAMPLES / source, "--output", "out.jsonl", "--set", setting)
    assert ws.labeler(*command, "--checkpoints", "live").status == 0
    by_calls = ws.output()
    for flags in (["--batch"], []):
        assert (ws.labeler(*command, *flags).status, ws.output()) == (0, by_calls)
        assert bodies(provider, in_batch=True) == bodies(provider, in_batch=False)
    assert any(call.is_second_try for call in provider.calls)


def test_label_asks_and_gives_the_same_with_steps_and_votes(ws):
    provider = ws.provider(script=lambda call: "No." if call.prompt == "item 1" and not call.is_second_try else None)
    steps = [
        {"name": "first", "user": "{{ text }}", "schema": Review},
        {"name": "last", "user": "{{ text }} is {{ steps.first.label }}", "schema": Review},
    ]
    texts, keys = [f"item {n}" for n in range(4)], {"steps": steps, "votes": 3, **QUICK}
    by_calls = label(texts, name="live", **keys)
    assert label(texts, batch=True, **keys) == label(texts, **keys) == by_calls
    assert bodies(provider, in_batch=True) == bodies(provider, in_batch=False)
    assert ({type(row["output"]) for row in by_calls}, len(provider.calls)) == ({Review}, 2 * 17)
