"""Several reviewers on one output, and the search, over HTTP."""

import json
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import pytest

from labelwright.files import hidden_beside
from labelwright.labels.reader import read_reviewed
from tests.review import entry, in_audit_order, line, moods, viewing
from tests.workspace import write_jsonl

GOOD, BAD = {"label": "good"}, {"label": "bad"}
ANN, BO = ({"name": name, "tab": secrets.token_hex(16)} for name in ("Ann", "Bo"))


@pytest.fixture(scope="module")
def _viewer(tmp_path_factory):
    write_jsonl(labels := tmp_path_factory.mktemp("reviewers") / "labels.jsonl", moods(1))
    with viewing(labels) as viewer:
        yield viewer


@pytest.fixture
def viewer(_viewer):
    _viewer.cleared().show(moods(12))
    return _viewer


def given_to(viewer, tab):
    return viewer.get("queue", tab=tab)["row"]["key"]


def stands(viewer, sent):
    return viewer.call("/jobs/local/reviews", sent)[2]["answer-stands"] == "true"


def test_tabs_that_ask_at_once_share_out_the_start_of_the_random_order(viewer):
    with ThreadPoolExecutor(6) as pool:
        given = list(pool.map(lambda _: given_to(viewer, secrets.token_hex(16)), range(6)))
    order = [row.key for row in in_audit_order(viewer.labels)]
    assert (sorted(given), viewer.get("queue")["row"]["key"]) == (sorted(order[:6]), order[6])


@pytest.mark.parametrize("how", ["given back", "left open"])
def test_a_quick_reviewers_rows_count_only_once_the_slow_ones_row_is_answered(viewer, how):
    """Otherwise the sample would lack the rows that are hard to answer."""
    hard = given_to(viewer, ANN["tab"])
    for _ in range(3):
        viewer.post(entry(given_to(viewer, BO["tab"]), GOOD, **BO))
    figures = viewer.get("audit")
    assert (figures["sampled"], "3 audited rows are not counted yet" in figures["warnings"][0]) == (0, True)
    if how == "given back":
        assert viewer.call(f"/jobs/local/queue?tab={ANN['tab']}&row={hard}", method="DELETE")[0] == 204
    else:
        held = hidden_beside(viewer.store, "held")
        held.write_text(json.dumps({tab: [row, at - 601] for tab, (row, at) in json.loads(held.read_text()).items()}))
    assert given_to(viewer, BO["tab"]) == hard
    viewer.post(entry(hard, GOOD, **BO))
    assert viewer.get("audit")["sampled"] == 4


@pytest.mark.parametrize("second", [BO, {"name": "Ann", "tab": BO["tab"]}, {"name": "Bo"}])
def test_an_answer_is_replaced_only_by_one_that_has_seen_it(viewer, second):
    row = moods(1)[0]
    first = viewer.post(entry(row, GOOD, note="Look again.", **ANN))
    assert not stands(viewer, entry(row, BAD, **second))
    viewer.post(entry(row, **second))
    undo = entry(row, action="undo", undoes=first["id"], **second)
    assert viewer.call("/jobs/local/reviews", undo)[0] == 422
    assert next(read_reviewed(viewer.labels))[1].output == GOOD
    assert stands(viewer, entry(row, BAD, seen=[first["id"]], **second))
    assert next(read_reviewed(viewer.labels))[1].output == BAD
    assert viewer.get("queue", row=first["row"])["row"]["reviews"][0]["note"] == "Look again."


def test_the_audit_counts_a_shared_row_once_and_reports_blind_agreement_apart(viewer, ws):
    keys = [row.key for row in in_audit_order(viewer.labels)]
    for key, (ann, bo) in zip(keys, [(GOOD, GOOD), (GOOD, GOOD), (BAD, BAD), (BAD, GOOD)], strict=False):
        first = viewer.post(entry(key, ann, **ANN))
        viewer.post(entry(key, bo, **BO))
    viewer.post(entry(keys[3], BAD, seen=[first["id"]], **BO))  # Giving in later does not raise it.
    viewer.post(entry(keys[4], GOOD, seen=[viewer.post(entry(keys[4], GOOD, **ANN))["id"]], **BO))
    figures = viewer.get("audit")
    pairs = [(each["is_blind"], each["rows"], each["fields"][0]["same"]) for each in figures["reviewers"]]
    assert (figures["sampled"], pairs) == (5, [(False, 1, 1), (True, 4, 3)])
    said = ws.labeler("audit", viewer.labels).out
    assert "Between a model (Ann) and a model (Bo), where neither saw" in said
    assert "label: the same in 3 of 4, 75.0% (19.4% to 99.4%), kappa 0.50" in said


def test_stored_answers_of_two_reviewers_keep_their_standing(ws):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/reviews_v3", ".", dirs_exist_ok=True)
    reviewed = [(line.review.by, line.output) for _, line in read_reviewed(Path("labels.jsonl")) if line.review]
    assert reviewed == [("a model (Ann)", GOOD), ("a model (Bo)", BAD)]


@pytest.mark.parametrize(
    "asked, expected",
    [
        ({"text": "row 55"}, [55, 155]),
        ({"text": "55"}, [55, 155]),
        ({"text": "LATE parcel"}, [155, 3]),
        ({"text": '"parcel came"'}, [155]),
        ({"text": "sarcasm"}, [3]),
        ({"text": "mixed"}, [3]),
        ({"label": "label: mixed"}, [3]),
        ({"label": "label: good", "text": "parcel"}, [155]),
        ({"state": "corrected"}, [3]),
        ({"state": "accepted"}, [55]),
        ({"state": "skipped"}, [4]),
        ({"state": "unreviewed"}, [155]),
        ({"state": "student"}, [4]),
        ({"text": "by:student"}, [4]),
    ],
)
def test_a_search_finds_words_ids_notes_and_labels(viewer, asked, expected):
    texts = {155: "The parcel\ncame late.", 55: "Fine.", 3: "Late, my parcel!", 4: "Hm."}
    rows = {n: line(text, GOOD, id=n, by="student" if n == 4 else "llm") for n, text in texts.items()}
    viewer.show(list(rows.values()))
    for sent in (entry(rows[3], {"label": "mixed"}, note="Sarcasm."), entry(rows[55], GOOD), entry(rows[4])):
        viewer.post(sent)
    assert [hit["title"] for hit in viewer.get("search", **asked)["hits"]] == [f"Row {n}" for n in expected]


def test_a_students_rows_are_scored_apart_and_the_audit_is_blind_to_who_labelled(viewer):
    viewer.show(rows := [row | {"by": "student" if n else "llm"} for n, row in enumerate(moods(3))])
    keys = [viewer.post(entry(row, GOOD))["row"] for row in rows]
    slices = [(part["name"], part["agreement"][0]["share"]["value"]) for part in viewer.get("audit")["slices"]]
    assert slices == [("all", pytest.approx(2 / 3)), ("student", 1), ("llm", 0)]
    shown = [json.dumps(viewer.get("queue", queue=queue, row=keys[1])["row"]) for queue in ("search", "audit")]
    assert ["student" in each for each in shown] == [True, False]


def test_examples_keep_the_tasks_order_and_no_reason_for_a_label_that_was_taken_away(viewer):
    properties = {"why": {"type": "string"}, "label": {"enum": ["good", "bad"]}}
    viewer.record(output_schema={"properties": properties, "required": list(properties)})
    rows = [line(f"item {n}", {"why": f"It praises part {n} of it.", "label": "good"}) for n in range(3)]
    viewer.show(rows := [*rows, line("item 3", GOOD, by="student")])
    for row, changes in zip(rows, [{}, BAD, BAD | {"why": "It is sarcasm."}, {"why": None}], strict=True):
        viewer.post(entry(row, row["output"] | changes, "search"))
    _, body, headers = viewer.call("/jobs/local/examples")
    assert [list(json.loads(each)["output"].values()) for each in body.splitlines()] == [
        ["It praises part 0 of it.", "good"],
        ["It is sarcasm.", "bad"],
    ]
    assert "1 corrected, but with the judge's text" in (notice := unquote(headers["examples-notice"]))
    assert "1 lacking a field" in notice
