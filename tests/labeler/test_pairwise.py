"""Two columns are judged in both orders, so that a judge's taste for a position wins nothing."""

import json
from pathlib import Path

import pandas
import pytest

import labeler
from labeler.quality.labels import doubts_of
from labelwright.labels.lines import line_of
from tests.workspace import write_jsonl

TASK = {"user": "{{ question }}|{{ first }}|{{ second }}", "pairwise": ["old", "new"]}
PAIRS = [*[("bad", "good")] * 9, ("good", "bad"), ("so", "so-so"), ("even", "level"), ("same", "same"), ("", "good")]
ROWS = [{"question": f"q{n}", "old": old, "new": new} for n, (old, new) in enumerate(PAIRS)]


def judge(call):
    """Where neither is good, it likes what it reads first."""
    _, *shown = call.prompt.split("|")
    winner = "tie" if "even" in shown else "second" if shown[1] == "good" else "first"
    return json.dumps({"reason": f"{shown[0]} and {shown[1]}", "winner": winner})


@pytest.fixture
def provider(ws):
    ws.configure(llm={"transport": "direct"}, run={"batch_poll": 0.01})
    ws.task(schema=None, **TASK)
    write_jsonl("rows.jsonl", ROWS)
    return ws.provider(script=judge)


@pytest.mark.parametrize("flags", [[], ["--batch"]])
def test_a_column_wins_only_in_both_orders_and_the_summary_says_how_sure_its_lead_is(ws, provider, flags):
    assert " 24 " in ws.run("--dry-run").out
    ran = ws.run(*flags)
    lines = ws.output()
    assert [line["output"] and line["output"]["winner"] for line in lines] == [*["new"] * 9, "old", *["tie"] * 3, None]
    assert [number for number, line in enumerate(lines) if line.get("order_changed")] == [10]
    assert lines[10]["orders"] == [
        {"first": "old", "winner": "old", "reason": "so and so-so"},
        {"first": "new", "winner": "new", "reason": "so-so and so"},
    ]
    assert doubts_of(line_of(lines[10])) == ["The verdict changed with the order, so it counts as a tie."]
    assert ("'old' is missing or empty" in lines[13]["reason"], len(provider.calls)) == (True, 24)
    assert "Win rate of old: 19.2%" in ran.out
    # Clopper and Pearson's interval for 1 of 10.
    assert "Without ties: 10.0% (95% interval 0.3% to 44.5%). new leads beyond noise." in ran.out
    assert "1 leant to the one shown first" in ran.out


def test_python_gives_the_figures_and_swapping_the_columns_costs_nothing(provider):
    one = labeler.win_rate(labeler.label(ROWS, **TASK))
    other = labeler.win_rate(labeler.label(pandas.DataFrame(ROWS), **TASK | {"pairwise": ["new", "old"]}))
    assert (one.pairs, one.failed, one.wins, one.ties, one.order_changed) == (13, 1, {"old": 1, "new": 9}, 3, 1)
    assert (other.wins, other.favoured_first, len(provider.calls)) == (one.wins, 1, 24)
    assert (1 - other.win_rate, 1 - other.interval[1]) == pytest.approx((one.win_rate, one.interval[0]))


def test_one_order_alone_gives_no_verdict(ws, provider):
    write_jsonl("rows.jsonl", ROWS[:1])
    ws.provider(script=lambda call: "Hm." if call.prompt.endswith("bad") else judge(call))
    ws.run()
    (line,) = ws.output()
    assert (line["status"], line["output"], line["reason"].startswith("with new first:")) == ("invalid", None, True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"user": "{{ old }} {{ first }} {{ second }}"}, "uses `old`, which stays in one place"),
        ({"user": "{{ row }} {{ first }} {{ second }}"}, "uses `row`"),
        ({"user": "{{ first }}"}, "never shows {{ second }}"),
        ({"pairwise": ["old", "old"]}, "two different columns"),
        ({"pairwise": ["old", "newer"]}, "'newer' is missing"),
        ({"schema": {"enum": ["A", "B"]}}, "leave `schema` out"),
        ({"max_calls": 1}, "needs 2 calls"),
    ],
)
def test_a_task_that_could_not_be_fair_is_refused_before_any_call(ws, provider, changes, words):
    ws.task(**{"schema": None} | TASK | changes)
    ran = ws.run()
    assert (ran.status, words in ran.err, provider.calls, Path("out.jsonl").exists()) == (2, True, [], False)
