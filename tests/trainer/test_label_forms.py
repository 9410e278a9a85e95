"""Labels as other tools save them are read for what they mean, or refused with the cause."""

import json
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labelwright.errors import InputError
from labelwright.student import Fields
from tests.trainer.corpus import read_rows, reviews, write_rows
from trainer import Detector
from trainer.data.tables import read_table

FIELDS = ("--text-field", "text", "--label-field", "label")
A, B, BOTH = {"a"}, {"b"}, {"a", "b"}


def save(folder, cells, form, field="label", **others):
    rows = [{"text": f"row {n}", field: cell} | {k: v[n] for k, v in others.items()} for n, cell in enumerate(cells)]
    if form == "jsonl":
        return write_rows(folder / "t.jsonl", rows)
    if form == "json in csv":
        rows = [row | {field: json.dumps(row[field])} if isinstance(row[field], list | dict) else row for row in rows]
    pd.DataFrame(rows).to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


def read(path, field="label", text="text", names=(), **fields):
    return read_table(path, Fields(text=text, labels=[field], **fields), names)


def labels(rows):
    return [set(row.labels) for row in rows.examples]


def studio(*choices, **annotation):
    return {"result": [{"type": "choices", "from_name": "topic", "value": {"choices": list(choices)}}], **annotation}


def argilla(*values, status="submitted"):
    return [{"user_id": str(n), "value": value, "status": status} for n, value in enumerate(values)]


every_form = pytest.mark.parametrize("form", ["jsonl", "json in csv", "pandas csv"])


@every_form
@pytest.mark.parametrize(
    ("cells", "expected", "multi_label"),
    [
        ([["a"], ["b"], []], [A, B], False),
        (["a", {"choices": ["a", "b"]}], [A, BOTH], True),
        ([{"choices": ["a"]}, "b"], [A, B], False),
        ([[{"taxonomy": [["a", "b"]]}], [{"taxonomy": [["b"]]}]], [{"a / b"}, B], False),
        ([[{"rating": 4}], [{"rating": 1}]], [{"4"}, {"1"}], False),
        ([[studio("a")], [studio("a", was_cancelled=True), studio("b")], [], [{"result": []}]], [A, B], False),
        ([[studio("a", "b")], [studio("a"), studio("a"), studio("b")]], [BOTH, A], True),
        ([argilla("a"), argilla("b", "b", "a"), argilla("a", status="discarded")], [A, B], False),
        ([argilla(["a", "b"]), argilla(["b"], ["b"])], [BOTH, B], True),
        ([{"user_id": ["u", "v"], "value": ["a", "b"], "status": ["draft", "submitted"]}, "a"], [B, A], False),
        ([{"value": "a", "score": 0.9, "agent": None}, {"value": "b", "score": None, "agent": "m"}], [A, B], False),
        ([{"a": 1.0, "b": 0.0}, {"a": False, "b": True}], [A, B], False),
        ([[0, 1, 0, 1], [0, 0, 0, 0], [1.0, 0.0, 0.0, 0.0]], [{"label_1", "label_3"}, set(), {"label_0"}], True),
        ([[0, 1], [1, 0], [True, False]], [{"label_1"}, {"label_0"}, {"label_0"}], False),
        (["__label__a", "__label__a __label__b"], [A, BOTH], True),
        ([["__label__a"], "__label__b"], [A, B], False),
        (["C#", "FOOD#PRICE", "(0, 5]", "[other]"], [{"C#"}, {"FOOD#PRICE"}, {"(0, 5]"}, {"[other]"}], False),
        ([-1, 0, 1], [{"-1"}, {"0"}, {"1"}], False),
    ],
)
def test_a_form_that_states_its_meaning_needs_no_flag(tmp_path, form, cells, expected, multi_label):
    path = save(tmp_path, cells, form)
    rows = read(path)
    assert (labels(rows), rows.multi_label) == (expected, multi_label)
    assert labels(read(path, names=rows.names, multi_label=multi_label))[: len(expected)] == expected


@pytest.mark.parametrize(
    "cell",
    [
        "['a' 'b']",
        "('a', 'b')",
        "{'b', 'a'}",
        "{a,b}",
        "[a, b]",
        "a#b",
        "[np.str_('a'), np.str_('b')]",
        "array(['a', 'b'], dtype=object)",
        "['a', None, 'b']",
        "['a'\n 'b']",
        '{"choices": ["a", "b"]}',
    ],
)
def test_several_labels_in_a_cell_are_read_however_they_were_printed(tmp_path, cell):
    assert labels(read(save(tmp_path, [cell, "a", "[]"], "pandas csv"), multi_label=True)) == [BOTH, A, set()]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([[0, 1], [0], [1, 27]], [{"0", "1"}, {"0"}, {"1", "27"}]),
        (["[0 1 0]", "[1. 1. 0.]"], [{"label_1"}, {"label_0", "label_1"}]),
        (["C##Java", "Java", "C#"], [{"C#", "Java"}, {"Java"}, {"C#"}]),
        (["['late, again', \"it's\"]", "x"], [{"late, again", "it's"}, {"x"}]),
    ],
)
def test_class_numbers_vectors_and_odd_names_are_told_apart(tmp_path, cells, expected):
    assert labels(read(save(tmp_path, cells, "pandas csv"), multi_label=True)) == expected


@every_form
@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([[], [[0, 5, "PER"]]], r"line \d: 'label' holds spans"),
        ([[{"start": 0, "end": 5, "text": "Maria", "labels": ["PER"]}]], "holds spans"),
        ([[{"id": 1, "label": "PER", "start_offset": 0, "end_offset": 5}]], "holds spans"),
        ([[{"result": [{"value": {"start": 0, "end": 5, "labels": ["PER"]}}]}]], "holds spans"),
        ([["B-PER", "O"], ["O"]], "a tag for each word"),
        ([[0, 0, 3], [0, 7, 0, 0]], "a tag for each word"),
        ([[0, 1, 0], [0, 1, 0, 0], [1, 0, 0]], "uneven lengths"),
        ([[0, 1, 0], "a"], "not a vector of 3"),
        ([[0.1, 0.9], [0.7, 0.3]], "holds scores"),
        ([n / 37 for n in range(30)] * 3, "30 different scores"),
        ([f"id-{n}" for n in range(30)], "Check that it is the label field"),
        ([0, 1, 2, -1], "write for no label"),
        ([{"label": "a", "score": 0.9}], "Name the field inside it"),
        ([[{"label": "a", "score": 0.9}, {"label": "b", "score": 0.1}]], "objects in a list"),
        ([[{"result": studio("a")["result"] * 2}]], r"several questions \(topic, topic\)"),
        (["a", '{"choices": ["b'], "cut short or damaged"),
        (["a", "[0 1 0 ... 0 0 1]"], "cut short or damaged"),
    ],
)
def test_what_is_no_label_is_refused_with_its_cause(tmp_path, form, multi_label, cells, cause):
    with pytest.raises(InputError, match=cause):
        read(save(tmp_path, cells, form), multi_label=multi_label)


@pytest.mark.parametrize("cell", ["a#b", "['a' 'b']", "('a', 'b')", "{'a': 1, 'b': 1}"])
def test_several_labels_in_a_form_that_may_be_a_slip_need_the_flag(tmp_path, cell):
    with pytest.raises(InputError, match=r"line 2: .*several labels in one cell. Pass --multi-label"):
        read(save(tmp_path, [cell, "a"], "pandas csv"))


@pytest.mark.parametrize("form", ["jsonl", "pandas csv"])
def test_argillas_flat_export_gives_the_majority_of_submitted_answers(tmp_path, form):
    answers = [["a"], ["a", "b", "b"], ["a", "b"], ["a", "b"], None]
    statuses = [["submitted"], ["submitted"] * 3, ["submitted"] * 2, ["submitted", "draft"], None]
    rows = read(
        save(tmp_path, answers, form, "label.responses", **{"label.responses.status": statuses}), "label.responses"
    )
    assert (labels(rows), rows.left_out) == ([A, B, A], {"disputed": 1, "unlabelled": 1})


def test_minus_one_from_a_judge_is_a_class(tmp_path):
    lines = [{"id": n, "input": {"text": "x"}, "status": "ok", "output": {"label": n}} for n in range(-1, 3)]
    assert read(write_rows(tmp_path / "run.jsonl", lines)).names == ["-1", "0", "1", "2"]


def test_a_row_without_the_label_field_is_unlabelled_if_others_have_it(tmp_path):
    rows = read(write_rows(tmp_path / "t.jsonl", [{"text": "x"}, {"text": "y", "label": "a"}]))
    assert (labels(rows), rows.left_out) == ([A], {"unlabelled": 1})


@pytest.mark.parametrize("name", ["train.txt", "cooking.train", "t.tsv"])
def test_a_fasttext_file_is_read_without_its_labels_in_the_text(tmp_path, name):
    (tmp_path / name).write_text('__label__a\tone, "two\n\n__label__a __label__b three\nfour __label__b\n')
    rows = read(tmp_path / name)
    assert [(row.passage.text, row.labels) for row in rows.examples] == [('one, "two', A), ("three", BOTH), ("four", B)]


def test_a_text_that_holds_its_label_is_refused(tmp_path):
    path = write_rows(tmp_path / "t.jsonl", [{"text": "__label__a one", "label": "a"}])
    with pytest.raises(InputError, match="gives it away"):
        read(path)
    with pytest.raises(InputError, match="both the text and the label"):
        read(path, text="label")


CLASSES = {"names": ["a", "b", "c, d"], "_type": "ClassLabel"}


@pytest.mark.parametrize(
    ("feature", "cells", "expected"),
    [
        (CLASSES, [1, -1, 0, 2], [B, A, {"c, d"}]),
        ({"feature": CLASSES, "_type": "Sequence"}, [[0, 1], [1, 0], []], [BOTH, BOTH, set()]),
        ({"dtype": "int64", "_type": "Value"}, [1, 0], [{"1"}, {"0"}]),
    ],
)
def test_hugging_faces_class_numbers_get_their_names(tmp_path, feature, cells, expected):
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
    pq.write_table(pa.table({"text": ["x"] * len(cells), "label": cells}, metadata=metadata), tmp_path / "t.parquet")
    assert labels(read(tmp_path / "t.parquet", multi_label="feature" in feature)) == expected


def test_a_model_that_learned_its_labels_as_they_were_spelled_is_still_scored(tmp_path):
    names = ['["a"]', "__label__b"]
    assert labels(read(save(tmp_path, names, "pandas csv"), names=names)) == [{name} for name in names]
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": CLASSES}}})}
    pq.write_table(pa.table({"text": ["x", "y"], "label": [0, 1]}, metadata=metadata), tmp_path / "t.parquet")
    assert labels(read(tmp_path / "t.parquet", names=["0", "1"])) == [{"0"}, {"1"}]


@pytest.mark.parametrize("seed", range(5))
def test_any_cell_is_read_or_refused_without_a_crash(tmp_path, seed):
    chance, outcomes = random.Random(seed), set()
    keys = ["choices", "taxonomy", "result", "value", "user_id", "status", "start", "end", "rating", "a"]

    def value(depth):
        items = range(chance.randrange(4))
        match chance.randrange(3) if depth else 0:
            case 1:
                return [value(depth - 1) for _ in items]
            case 2:
                return {chance.choice(keys): value(depth - 1) for _ in items}
        return chance.choice([0, 1, 2.5, None, True, "a", "", "[", "(1", "{[1]}", "[" * 500, "np.x()", "#"])

    for _ in range(150):
        path = save(tmp_path, [value(3), value(1)], chance.choice(["jsonl", "pandas csv"]))
        try:
            outcomes.add(bool(read(path, multi_label=chance.random() < 0.5).examples))
        except InputError:
            outcomes.add("refused")
    assert outcomes >= {True, "refused"}


def test_label_studios_export_trains_and_is_scored_with_no_flag(quick):
    rows = [row | {"label": {"choices": ["calm", "low"]}} if n % 9 == 0 else row for n, row in enumerate(reviews(90))]
    table = write_rows(quick.folder / "t.jsonl", rows)
    assert "read as with --multi-label" in quick.succeed("train", "--input", table, *FIELDS).err
    report = quick.report("--test-data", table)
    assert (list(report["per_label"]), report["model"]["fields"]["multi_label"]) == (["calm", "low", "pushy"], True)


def test_a_label_that_is_an_object_in_every_row_is_found_with_no_flag(quick):
    rows = [row | {"label": {"choices": [row["label"]]}} for row in reviews(30)]
    assert (
        "Learning label from text" in quick.succeed("train", "--input", write_rows(quick.folder / "t.jsonl", rows)).err
    )


def test_a_blank_text_is_not_learned_labelled_or_kept_by_triage(quick):
    blanks = [{"text": text, "label": "calm"} for text in ("", " \n", "\u200b\ufeff", None)]
    table = write_rows(quick.folder / "t.jsonl", reviews(700) + blanks)
    assert "4 without text" in quick.succeed("train", "--input", table, *FIELDS).out
    for row in quick.predict(blanks):
        assert ({*row["scores"].values(), *row["labels"].values()}, row["top_label"]) == ({None}, "None")
    assert next(Detector.load(quick.model).predict([{"text": float("nan")}])).top_label == "None"
    result = quick.succeed("triage", "--input", table, "--test-data", table, "--agreement", 0.8)
    assert ("4 rows have no text" in result.err, "turns" in result.out) == (True, False)
    assert [row["text"] for row in read_rows(quick.folder / "triage/for_labeler.jsonl")[-4:]] == [
        row["text"] for row in blanks
    ]


def test_a_thousand_classes_train_with_no_test_part_and_rare_ones_are_named(quick):
    rows = [{"text": f"word{n} take{m}", "label": f"c{n:03}"} for n in range(1000) for m in range(1 if n < 2 else 7)]
    table = write_rows(quick.folder / "t.jsonl", rows)
    config = {"train": {"student": "word_counts"}, "split": {"train": 0.9, "val": 0.1, "test": 0}}
    (quick.folder / "config.yaml").write_text(json.dumps(config))
    result = quick.succeed("train", "--input", table, *FIELDS)
    assert f"Trained on {len(rows):,} rows" in result.out
    assert "Under 5 rows to learn from for c000 (1), c001 (1):" in result.err
    assert [row["top_label"] for row in quick.predict([{"text": "word0"}, {"text": "word999"}])] == ["c000", "c999"]
    table = write_rows(table, [*rows, {"text": "more", "label": "one too many"}])
    assert "The most is 1,000" in quick.fail("train", "--input", table, *FIELDS)
