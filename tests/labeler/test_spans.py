"""Spans against gold, in `labeler audit` and `labeler compare`."""

import json
from pathlib import Path

import pytest

from labelwright.outputs.provenance import Provenance, write_provenance
from labelwright.tables import write_rows

ENTITY = {
    "type": "object",
    "properties": {"text": {"type": "string", "quotes": "text"}, "type": {"enum": ["PER", "LOC"]}}
    | {name: {"type": "integer", "readOnly": True} for name in ("start", "end")},
    "required": ["text", "type"],
    "additionalProperties": False,
}
SCHEMA = {"type": "object", "properties": {"entities": {"type": "array", "items": ENTITY}}, "required": ["entities"]}
TEXT = "😀 Parisians say Paris Hilton left Paris for 서울."


def span(start, end, kind):
    return {"text": TEXT[start:end], "type": kind, "start": start, "end": end}


HILTON, PARIS, SEOUL = RIGHT = [span(16, 28, "PER"), span(34, 39, "LOC"), span(44, 46, "LOC")]


def saved(name, outputs, gold, text=TEXT):
    lines = [
        {
            "id": n,
            "input": {"id": n, "text": text + " " * n + str(n), "gold": gold},
            "status": "invalid" if spans is None else "ok",
            "output": None if spans is None else {"entities": spans},
        }
        for n, spans in enumerate(outputs)
    ]
    write_rows(Path(name), lambda: lines)
    write_provenance(Path(name), Provenance(output_schema=SCHEMA, shown_columns=["text"]))
    return name


@pytest.mark.parametrize(
    "gold",
    [
        RIGHT,
        json.dumps(RIGHT[::-1]),
        "[(16, 28, 'PER'), (34, 39, 'LOC'), (44, 46, 'LOC')]",
        [{"start_offset": each["start"], "end_offset": each["end"], "label": each["type"].lower()} for each in RIGHT],
        [each | {"start": each["start"] + 1, "end": each["end"] + 1} for each in RIGHT],
        [["paris  hilton", "PER"], ["Paris", "LOC"], ["서울", "LOC"]],
    ],
    ids=["own", "text", "spaCy", "doccano", "UTF-16", "no offsets"],
)
def test_precision_recall_and_f1_by_type_however_the_gold_is_written(ws, gold):
    # The wrong one of two equal words, the wrong end, and a row that failed.
    a = saved("a.csv", [RIGHT, [span(16, 21, "LOC"), SEOUL], [span(16, 21, "PER")], None], gold)
    b = saved("b.jsonl", [RIGHT[:2], RIGHT, RIGHT[1:], RIGHT], gold)
    audit = json.loads(ws.labeler("audit", a, "--gold-field", "gold", "--json").out)
    counts = {each["type"]: (each["right"], each["given"], each["gold"]) for each in audit["slices"][0]["spans"]}
    assert counts == {None: (4, 6, 12), "LOC": (3, 4, 8), "PER": (1, 2, 4)}
    assert audit["slices"][0]["spans"][0]["f1"]["value"] == pytest.approx(8 / 18)
    assert audit["wrong_rows"][0]["mistakes"][0]["judged"] == "Paris (LOC, 16-21); 1 in common"

    found = json.loads(ws.labeler("compare", a, b, "--gold-field", "gold", "--json").out)
    scores = {score["name"]: (round(score["a"]), round(score["b"])) for score in found["scores"]}
    assert list(scores.values()) == [(44, 91), (67, 100), (33, 83)], scores
    assert found["by_class"]["entities"]["classes"]["PER"]["runs"]["B"]["recall"] == 75
    assert found["verdicts"] == {"B": {"broken": 1, "fixed": 2, "better": 1}}


@pytest.mark.parametrize(
    "gold",
    [[[16, 28, "PER"], [34, 39, "LOC"], [44, 46, "LOC"]], [["[NAME_1]", "PER"], ["Paris", "LOC"], ["서울", "LOC"]]],
)
def test_a_masked_run_is_scored_though_its_offsets_point_into_another_text(ws, gold):
    path = saved("a.jsonl", [[HILTON | {"text": "[NAME_1]"}, PARIS]], gold, TEXT.replace("Paris Hilton", "[NAME_1]"))
    [found, *_] = json.loads(ws.labeler("audit", path, "--gold-field", "gold", "--json").out)["slices"][0]["spans"]
    assert (found["right"], found["given"], found["gold"]) == (2, 2, 3)
    assert json.loads(ws.labeler("compare", path, path, "--gold-field", "gold", "--json").out)["scores"][0]["a"] == 80


def test_rows_that_masking_made_equal_count_once_though_their_offsets_differ(ws):
    given = {"text": "[NAME_1] left Paris", "gold": [["Paris", "LOC"]]}
    outputs = ({"entities": [PARIS | {"start": start, "end": start + 5}]} for start in (9, 12))
    lines = [{"id": n, "input": given, "status": "ok", "output": output} for n, output in enumerate(outputs)]
    write_rows(Path("a.jsonl"), lambda: lines)
    write_provenance(Path("a.jsonl"), Provenance(output_schema=SCHEMA, is_masked=True))
    found = json.loads(ws.labeler("audit", "a.jsonl", "--gold-field", "gold", "--json").out)
    assert (found["sampled"], found["duplicates"], found["wrong"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("gold", "words"),
    [
        ([["Rome", "LOC"]], "'Rome' is not in text"),
        ([[40, 400, "LOC"]], "40 to 400 is no span"),
        ([{"text": "Paris"}], "has no type"),
        ([["Paris", "city"]], "Spell the two alike"),
    ],
)
def test_gold_spans_that_could_match_nothing_are_refused(ws, gold, words):
    path = saved("a.jsonl", [RIGHT], gold)
    for command in (("audit", path), ("compare", path, path)):
        ran = ws.labeler(*command, "--gold-field", "gold")
        assert (ran.status, words in ran.err) == (2, True), ran.err
