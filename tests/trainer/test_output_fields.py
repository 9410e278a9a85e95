"""Scores, several fields, and fields that no flag names: one model that answers in the task's own shape."""

import json
import random
from enum import Enum
from typing import Literal

import pandas as pd
import pytest
from pydantic import BaseModel, Field

from labelwright.outputs.replacing import Output
from labelwright.tables import write_rows as write_table
from tests.trainer.corpus import read_rows, write_rows
from trainer import load


class Topic(Enum):
    billing = "billing"
    bug = "bug, or crash"


class Checks(BaseModel):
    spam: bool


class Ticket(BaseModel):
    topic: Topic
    urgency: int = Field(ge=1, le=10)
    team: Literal["7", "8"] | None
    tags: list[Literal["vip", "late"]]
    checks: Checks
    reason: str
    sureness: float


def tickets(count=120):
    """Each value has a word of its own in the text."""
    chance, lines = random.Random(0), []
    for n in range(count):
        topic, urgency = chance.choice(["billing", "bug, or crash"]), chance.choice([1, 2, 10])
        team, spam = chance.choice(["7", "8", None]), chance.random() < 0.5
        tags = [tag for tag in ("late", "vip") if chance.random() < 0.5]
        row = {"Subject": f"{topic[:3]} u{urgency} n{n}", "body": f"t{team} s{spam} {' '.join(tags)}", "gold": topic}
        output = {"topic": topic, "urgency": urgency, "team": team, "tags": tags, "checks": {"spam": spam}}
        lines.append({"id": n, "input": row, "status": "ok", "output": output | {"reason": "so", "sureness": 0.5}})
    return lines


def stamped(path, lines, schema, user="{{ subject }}: {{ row['body'] | trim }} {{ example.gold }}", **known):
    write_table(path, lambda: lines)
    output = Output(path, "run")
    output.save(output.new_record(keys={"user": user, "images": "photo"}, output_schema=schema, **known))
    return path


def trained_on(job, rows, *flags, name="t.csv"):
    write_table(job.folder / name, lambda: rows)
    job.said = job.succeed("train", "--input", job.folder / name, *flags)
    return load(job.model)


def scale(values, name="label"):
    return [{"text": f"w{value} n{n}", name: value} for n, value in enumerate(values * 12)]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_run_needs_no_flags_and_its_model_answers_as_the_task_does(quick, name):
    lines = tickets()
    path = stamped(quick.folder / name, lines, Ticket.model_json_schema())
    said = quick.succeed("train", "--input", path).err
    assert "from Subject and body. Not learned, having no closed set of values: reason, sureness." in said
    model = load(quick.model)
    kinds = {field.name: field.kind for field in model.manifest.outputs}
    assert kinds == {"topic": "one", "urgency": "ordered", "team": "one", "tags": "any", "checks.spam": "one"}
    assert model.manifest.version == 3
    predictions = model.predict([line["input"] for line in lines])
    for line, prediction in zip(lines, predictions, strict=True):
        wanted = {name: line["output"][name] for name in ("topic", "urgency", "team", "checks")}
        assert json.dumps(prediction.output | {"tags": 0}, sort_keys=True) == json.dumps(
            wanted | {"tags": 0}, sort_keys=True
        )
        assert {*prediction.output["tags"]} <= {"vip", "late"}
        levels = [level * prediction.scores[f"urgency={level}"] for level in (1, 2, 10)]
        assert prediction.expected == {"urgency": pytest.approx(sum(levels), abs=0.002)}
        sureness = 1
        for label, score in prediction.scores.items():
            sureness *= score if prediction.labels[label] else 1 - score if label.startswith("tags") else 1
        assert prediction.confidence == pytest.approx(sureness, abs=0.001)
    assert "is up to date" in quick.succeed("train", "--input", path).out


def test_a_column_with_a_quote_in_its_name_is_read_as_the_judge_read_it(quick):
    inputs = [{"title": f"n{n}", "Buyer": "someone", "photo": "a.png", "Buyer's note": f"w{n % 2}"} for n in range(20)]
    lines = [{"input": row, "status": "ok", "output": {"label": row["Buyer's note"]}} for row in inputs]
    user = """{{ title }} {{ row["Buyer's note"] }}"""
    path = stamped(quick.folder / "out.jsonl", lines, None, user, shown_columns=["Buyer's note", "title", "photo"])
    assert "from title and Buyer's note." in quick.succeed("train", "--input", path).err


def test_a_run_without_its_stamp_is_read_by_its_values_and_asks_only_what_is_open(quick):
    lines = tickets()
    for line in lines:
        line["output"] = {"topic": line["output"]["topic"], "reason": f"because of {line['id']}"}
    path = write_rows(quick.folder / "out.jsonl", lines)
    assert "Give --text-field one or more of: Subject, body, gold." in quick.fail("train", "--input", path)
    assert "closed set of values: reason" in quick.succeed("train", "--input", path, "--text-field", "Subject").err
    write_rows(path, [line | {"output": line["output"]["reason"]} for line in lines])
    assert "free text cannot be learned" in quick.fail("train", "--input", path)
    write_rows(path, [{"body": "a", "tag": "x"}])
    assert "Give --label-field one or more of: body, tag." in quick.fail("train", "--input", path)


@pytest.mark.parametrize(
    ("outputs", "schema"),
    [
        (["a", "b"], {"enum": ["a", "b"]}),
        ([{"ok": True}, {"ok": False}], None),
        ([{"tags": ["a", "b"]}, {"tags": ["c"]}], None),
        ([{"is": {"a": True, "b": False}}, {"is": {"a": False, "b": True}}], None),
        (
            [{"a": True, "in": {"b": False}}, {"a": False, "in": {"b": True}}],
            {"properties": {"a": {"type": "boolean"}}},
        ),
        ([{"a": "yes", "b": "no"}, {"a": "no", "b": "yes"}], None),
    ],
)
def test_an_output_comes_back_in_its_own_shape(quick, outputs, schema):
    lines = [{"input": {"x": f"w{n % 2} n{n}"}, "status": "ok", "output": outputs[n % 2]} for n in range(40)]
    quick.succeed("train", "--input", stamped(quick.folder / "out.jsonl", lines, schema, "{{ x }}"))
    assert json.dumps([each.output for each in load(quick.model).predict(["w0", "w1"])]) == json.dumps(outputs)


@pytest.mark.parametrize("seeds", [60, 6])
def test_generated_rows_teach_the_label_that_was_asked_for_and_a_seeds_rows_stay_together(quick, seeds):
    lines = [
        {
            "input": {"text": "the seed", "label": "ab"[n % 2], "source_id": n % seeds, "variant": f"{n}"},
            "status": "ok",
            "output": f"w{n % 2} n{n}",
            "generated": {"quota": {}, "drawn": {}},
        }
        for n in range(180)
    ]
    model = trained_on(quick, lines, name="out.jsonl")
    assert [each.label for each in model.predict([{"text": "w0"}, {"text": "w1"}])] == ["a", "b"]
    assert model.manifest.rows == 180 // seeds * model.manifest.groups


@pytest.mark.parametrize(
    ("values", "name", "flags", "kind"),
    [
        ([1, 2, 3, 4, 5], "label", (), "ordered"),
        ([-1, -0.5, 0, 0.5], "label", (), "ordered"),
        ([0, 2, 9, 10], "stars", (), "ordered"),
        ([0, 1, 2, 3], "label", (), "one"),
        ([1, 2, 3, 4, 5], "class_id", (), "one"),
        ([0, 2, 10], "label", ("--ordered", "label"), "ordered"),
        ([1, 2, 3, 4, 5], "label", ("--ordered",), "one"),
        (["007", "1", "2"], "label", (), "one"),
    ],
)
def test_a_scale_is_told_from_numbered_classes_and_keeps_its_numbers(quick, values, name, flags, kind):
    model = trained_on(quick, scale(values, name), "--label-field", name, *flags)
    ((field),), predictions = model.manifest.outputs, model.predict([f"w{value}" for value in values])
    assert (field.kind, list(field.values.values()), [each.label for each in predictions]) == (kind, values, values)
    expected = [each.expected for each in predictions]
    assert expected == (sorted(set(expected)) if kind == "ordered" else [None] * len(values))


def test_a_scale_reads_the_same_however_a_spreadsheet_spells_its_numbers_and_a_stray_word_is_named(quick):
    spellings = ["1", "1,0", "2,5", "2.50", "2.5E+00", "\uff15"]
    assert trained_on(quick, scale(spellings, "stars"), "--label-field", "stars").manifest.outputs[0].levels == [
        1,
        2.5,
        5,
    ]
    assert trained_on(quick, scale([1, 2, 3, 5, "n/a"])).manifest.outputs[0].kind == "one"
    assert "holds 'n/a' among its numbers" in quick.said.err


def test_words_are_ordered_only_by_a_schemas_list(quick):
    words = ["low", "medium", "high"]
    table = write_rows(quick.folder / "t.jsonl", scale(words))
    assert "Number its levels" in quick.fail("train", "--input", table, "--ordered", "label")
    assert "'labl' is no label field" in quick.fail("train", "--input", table, "--ordered", "labl")
    lines = [{"input": {"text": row["text"]}, "status": "ok", "output": {"risk": row["label"]}} for row in scale(words)]
    path = stamped(quick.folder / "out.jsonl", lines, {"properties": {"risk": {"enum": words}}})
    quick.succeed("train", "--input", path, "--ordered", "risk")
    assert load(quick.model).manifest.outputs[0].classes == words


def test_columns_of_0_and_1_stay_the_labels_of_one_field_and_a_stray_value_is_an_error(quick):
    rows = [{"text": f"a{n % 2} b{n % 3} n{n}", "a": n % 2, "b": int(n % 3 == 0)} for n in range(60)]
    model = trained_on(quick, rows, "--label-field", "a", "b")
    assert (list(model.manifest.labels), model.manifest.fields.multi_label) == (["a", "b"], True)
    (prediction,) = model.predict(["a1 b1"])
    assert (prediction.label, prediction.output) == (["a"], {"a": 1, "b": 0})
    rows[7]["b"] = 2
    path = write_rows(quick.folder / "t.jsonl", rows)
    assert "line 8: 'b' is 2, but" in quick.fail("train", "--input", path, "--label-field", "a", "b")


def test_several_columns_of_a_table_are_fields_and_a_table_of_their_predictions_trains_again(quick):
    rows = [
        {
            "text": f"t{n % 2} u{n % 5} s{n % 3} n{n}",
            "topic": "ab"[n % 2],
            "stars": n % 5 + 1,
            "spam": "x" * (n % 3 == 0),
        }
        | {"tags": ["p", "p; q", "q"][n % 3]}
        for n in range(90)
    ]
    rows[0]["stars"] = ""
    flags = ["--label-field", "topic", "stars", "spam", "tags"]
    first = trained_on(quick, rows, *flags).manifest
    assert "(1 unlabelled in 'stars')" in quick.said.out
    assert [field.kind for field in first.outputs] == ["one", "ordered", "one", "any"]
    assert quick.report("--test-data", quick.folder / "t.csv")
    line = quick.predict([{"text": "t1 u2 s0"}])[0]
    assert line["label"] | {"tags": []} == {"topic": "b", "stars": 3, "spam": "x", "tags": []}
    quick.succeed("predict", "--input", quick.folder / "t.csv", "--output", export := quick.folder / "p.csv")
    assert list(pd.read_csv(export))[:8] == [
        "id",
        "text",
        "topic",
        "stars",
        "spam",
        "tags",
        "confidence",
        "expected_stars",
    ]
    quick.succeed("train", "--input", export, *flags)
    assert load(quick.model).manifest.outputs[:3] == first.outputs[:3]
    assert read_rows(quick.folder / "predictions.jsonl")[0]["expected"].keys() == {"stars"}


def test_a_row_may_lack_one_of_several_texts_but_a_column_that_no_row_has_is_named(quick):
    rows = scale(["a", "b"])
    rows[5]["title"] = "only here"
    trained_on(quick, rows, "--text-field", "title", "text", name="t.jsonl")
    assert "has no field 'titel'" in quick.fail(
        "train", "--input", quick.folder / "t.jsonl", "--text-field", "titel", "text"
    )
    new = write_rows(quick.folder / "new.jsonl", [{"text": "wb"}])
    assert "no row has 'title'" in quick.succeed("predict", "--input", new, "--output", quick.folder / "p.csv").err
    assert pd.read_csv(quick.folder / "p.csv").top_label.tolist() == ["b"]


def test_a_field_that_many_rows_lack_is_refused_unless_its_schema_lets_them(quick):
    outputs = [{"kind": "a"}, {"kind": "b", "sub": "x"}, {"kind": "b", "sub": "y"}]
    lines = [{"input": {"text": f"w{n % 3} n{n}"}, "status": "ok", "output": outputs[n % 3]} for n in range(30)]
    path = write_rows(quick.folder / "out.jsonl", lines)
    assert "'sub' has no label in 10 of 30 labelled rows" in quick.fail("train", "--input", path)
    schema = {"properties": {"kind": {"enum": ["a", "b"]}, "sub": {"enum": ["x", "y"]}}, "required": ["kind"]}
    assert "must hold 0 or 1" in quick.fail("train", "--input", stamped(path, lines, schema), "--multi-label")
    quick.succeed("train", "--input", path)
    assert [each.output for each in load(quick.model).predict(["w0", "w1", "w2"])] == outputs


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_a_frame_trains_however_pandas_wrote_its_json(quick, orient):
    pd.DataFrame(scale(["a", "b"])).to_json(quick.folder / "t.json", orient=orient)
    quick.succeed("train", "--input", quick.folder / "t.json")
    assert load(quick.model).predict(["wb"])[0].label == "b"


def test_label_studios_ratings_need_no_flags_and_are_a_scale(quick):
    rows = [
        {"data": {"text": row["text"], "by": "me"}, "annotations": [{"result": [{"value": {"rating": row["label"]}}]}]}
        for row in scale([1, 2, 3, 4, 5])
    ]
    assert trained_on(quick, rows, name="t.json").manifest.outputs[0].levels == [1, 2, 3, 4, 5]
    assert load(quick.model).predict(["w4"])[0].label == 4


def test_a_student_of_one_field_refuses_several(job):
    path = write_rows(job.folder / "t.jsonl", [row | {"other": row["label"]} for row in scale(["a", "b"])])
    assert "learns one field" in job.fail("train", "--input", path, "--label-field", "label", "other")
