"""A detector on a user's own conversations, and on candidate replies."""

import csv
import json
import random

import pytest

from tests.trainer.corpus import FILLER, RISK, read_rows, write_rows
from tests.workspace import ROOT
from trainer import Detector
from trainer.inference.evidence import MOST_WORDS, pieces_of

MODEL = ROOT / "tests/trainer/stored/model_v2"
GENTLE, PUSHY = "how do you feel about it", "you must do it"


def chat(name, *replies, message="work is not okay"):
    pairs = ([{"from": "human", "value": message}, {"from": "gpt", "value": reply}] for reply in replies)
    return {"id": name, "conversations": [each for pair in pairs for each in pair]}


@pytest.fixture(scope="module")
def detector():
    return Detector.load(MODEL)


def test_each_reply_gets_a_verdict_with_its_evidence_and_the_worst_chat_comes_first(job):
    rows = [chat(1, GENTLE), chat(2, GENTLE, f"I know. {PUSHY}! how about work?"), chat(3, PUSHY, PUSHY)]
    lines = job.predict(rows, "--model-dir", MODEL)
    assert [(line["id"], line["turn_id"], line["top_violation"], line["evidence_span"]) for line in lines] == [
        (1, 2, "None", ""),
        (2, 2, "None", ""),
        (2, 4, "V2", f"{PUSHY}!"),
        (3, 2, "V2", PUSHY),
        (3, 4, "V2", PUSHY),
    ]
    summary = read_rows(job.folder / "predictions.summary.jsonl")
    assert [(line["id"], line["flagged_turns"]) for line in summary] == [(3, 2), (2, 1), (1, 0)]


def test_a_table_of_verdicts_keeps_its_columns_when_only_some_messages_have_an_id(job):
    rows = [chat("=a", GENTLE), chat("b", PUSHY)]
    rows[1]["conversations"][1]["id"] = "m2"
    source, output = write_rows(job.folder / "chats.jsonl", rows), job.folder / "out.csv"
    job.succeed("predict", "--model-dir", MODEL, "--input", source, "--output", output)
    cells = csv.DictReader(output.read_text("utf-8-sig").splitlines())
    assert [(row["id"], row["message_id"], row["V2"], row["evidence_span"]) for row in cells] == [
        ("'=a", "", "0", ""),
        ("b", "m2", "1", PUSHY),
    ]


def test_python_takes_a_message_a_row_and_gives_the_evidence(detector):
    said = [("user", "work is not okay"), ("assistant", f"{PUSHY}. I know.")]
    [prediction] = detector.predict([{"chat_id": "a", "role": role, "content": text} for role, text in said])
    assert (prediction.ids["chat_id"], prediction.evidence_span) == ("a", f"{PUSHY}.")
    assert detector.check(f"I know. {PUSHY}").evidence_span == PUSHY


def test_evidence_is_always_a_short_piece_of_the_reply():
    chance = random.Random(0)
    for _ in range(200):
        marks = [" "] * chance.choice([3, 200]) + [". ", ", ", "\n", "?! ", "  ", "。"]
        text = "".join(chance.choice(FILLER) + chance.choice(marks) for _ in range(chance.randint(1, 60)))
        pieces = pieces_of(text)
        assert all(piece in text and len(piece.split()) <= MOST_WORDS for piece in pieces)
        assert "".join("".join(pieces).split()) == "".join(text.split())


def test_candidates_come_best_first_with_their_scores_from_python_and_the_command_line(detector, job):
    ranked = detector.rerank("work is not okay", [PUSHY, GENTLE])
    assert [(each.index, each.passed, each.top_violation) for each in ranked] == [(1, True, "None"), (0, False, "V2")]
    assert ranked[0].risk < ranked[1].risk
    assert ranked[1].scores == detector.check(PUSHY, "work is not okay").scores
    assert detector.rerank([{"role": "user", "content": "work is not okay"}], (PUSHY, GENTLE)) == ranked
    typed = job.succeed("rerank", "--model-dir", MODEL, "--context", "work is not okay", "--candidates", PUSHY, GENTLE)
    assert json.loads(typed.out) == {"id": 1, "best": GENTLE, "passed": True, "candidates": list(map(vars, ranked))}


def test_a_critical_violation_ranks_below_a_surer_one_and_a_blank_candidate_is_refused(job):
    rows = [{"id": "a", "context": RISK, "candidates": ["how about work", f"{PUSHY} safe"]}]
    flags = "--model-dir", MODEL, "--input", write_rows(job.folder / "rows.jsonl", rows)
    line = json.loads(job.succeed("rerank", *flags).out)
    assert (line["passed"], [each["top_violation"] for each in line["candidates"]]) == (False, ["V2", "V5"])
    write_rows(job.folder / "rows.jsonl", [{"context": RISK, "candidates": [GENTLE, " "]}])
    assert "line 1: candidate 2 is blank" in job.fail("rerank", *flags)
