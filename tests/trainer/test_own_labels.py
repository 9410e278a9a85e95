import csv
import random

import pytest

from labelwright.errors import InputError
from labelwright.outputs.replacing import Output
from labelwright.student import Example, Fields, Passage
from tests.trainer.corpus import MOODS, reviews, words, write_rows
from trainer import Detector
from trainer.data.held_out import split_by_group
from trainer.data.tables import read_table

SINGLE = Fields(text="text", labels=["label"])
MULTI = Fields(text="text", labels=["label"], multi_label=True)
FIELDS = ("--text-field", "text", "--label-field", "label")


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read(tmp_path, content, fields=SINGLE, encoding="utf-8"):
    (tmp_path / "table.csv").write_bytes(content.encode(encoding))
    return [(row.passage.text, set(row.labels)) for row in read_table(tmp_path / "table.csv", fields).examples]


def test_a_table_is_read_in_the_encoding_that_is_named(job):
    rows = [row | {"label": {"calm": "тихо", "low": "грусть"}.get(row["label"], "напор")} for row in reviews(60)]
    table = write_csv(job.folder / "reviews.csv", rows)
    table.write_bytes(table.read_text(encoding="utf-8").encode("cp1251"))
    flags = ["--input", table, "--text-field", "text", "--label-field", "label", "--encoding", "cp1251"]
    assert "грусть" in job.succeed("train", *flags).out
    assert "грусть" in job.succeed("eval", "--test-data", table, "--encoding", "cp1251").out
    assert "not UTF-8" not in job.succeed("predict", "--input", table, "--encoding", "cp1251").err
    for labelled in (table, write_rows(job.folder / "run.jsonl", rows)):
        triaged = job.succeed("triage", "--input", table, "--test-data", labelled, "--encoding", "cp1251")
        assert "that training did not see" in triaged.err


def test_a_single_label_table_trains_and_is_scored_on_its_held_out_groups_only(job):
    table = write_csv(job.folder / "reviews.csv", reviews(150))
    flags = ["--input", table, "--text-field", "text", "--label-field", "label", "--group-field", "author"]
    assert "rows were held out" in job.succeed("train", *flags, "--labelled-by", "our support team").out
    assert "learned from a table. Give --test-data" in job.fail("eval")
    report = job.report("--test_data", table)
    assert report["rows"] + report["model"]["rows"] == 150
    assert report["rows"] == 3 * report["groups"]
    assert report["accuracy"] > 0.9
    assert "made by our support team" in report["meaning"]
    (prediction,) = job.predict([{"id": "r1", "text": "it must work"}])
    assert (prediction["id"], prediction["top_label"]) == ("r1", "pushy")
    assert prediction["labels"] == {"calm": 0, "low": 0, "pushy": 1}
    assert Detector.load(job.model).check("it must work").top_label == "pushy"
    assert sum(prediction["scores"].values()) == pytest.approx(1, abs=0.001)


def test_labeler_run_output_trains_multi_label_and_its_csv_export_survives_a_round_trip(job):
    chance, rows = random.Random(0), []
    for n in range(200):
        tags = [mood for mood in MOODS if chance.random() < 0.4]
        body = " ".join([words(chance), *(MOODS[tag] for tag in tags)])
        rows.append({"id": n, "input": {"body": body}, "status": "ok", "output": {"tags": tags}})
    rows.append({"id": 200, "input": {"body": "it"}, "status": "refused", "output": None})
    table = write_rows(job.folder / "run.jsonl", rows)
    result = job.succeed("train", "--input", table, "--text_field", "body", "--label_field", "tags", "--multi_label")
    assert "1 failed rows left out (1 refused)" in result.out

    new = [{"body": 'it, "alone"\nmust'}, {"body": "=know how to work {{ name }}"}]
    export = job.folder / "export.csv"
    job.succeed("predict", "--input", write_rows(job.folder / "in.jsonl", new), "--output", export)
    back = read_table(export, Fields(text="body", labels=list(MOODS), multi_label=True)).examples
    predicted = [{name for name, on in row["labels"].items() if on} for row in job.predict(new)]
    assert [row.passage.text for row in back] == [row["body"] for row in new]
    assert [row.labels for row in back] == predicted
    assert predicted[0] == {"low", "pushy"}
    assert ",=" not in export.read_text()


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ('text,label\n"café, ok",calm\nno,low\n', "utf-8"),
        ('text,label\r\n"café, ok",calm\r\nno,low\r\n', "utf-8-sig"),
        ("text\tlabel\ncafé, ok\tcalm\nno\tlow", "utf-16"),
        ("sep=;\ntext;label\ncafé, ok;calm\n;\nno;low\n\n", "utf-8"),
        ('Exported reviews\n\n Text , Label ,\n"café, ok", calm ,\nno,low,\nunread,,\n', "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, encoding):
    assert read(tmp_path, content, encoding=encoding) == [("café, ok", {"calm"}), ("no", {"low"})]


@pytest.mark.parametrize("cell", ["a;b", "a | b", '"a, b"', "\"['a', 'b']\"", '"[""a"", ""b""]"'])
def test_labels_joined_in_a_cell_are_never_read_as_one_label(tmp_path, cell):
    content = f"text,label\none,{cell}\ntwo,a\nthree,\n"
    assert read(tmp_path, content, MULTI) == [("one", {"a", "b"}), ("two", {"a"}), ("three", set())]
    with pytest.raises(InputError, match=r"line 2: .* several labels in one cell. Pass --multi-label"):
        read(tmp_path, content)


def test_numbers_and_flags_mean_the_same_in_every_spelling(tmp_path):
    assert read(tmp_path, "text,label\na,1\nb,1.0\nc,0\n") == [("a", {"1"}), ("b", {"1"}), ("c", {"0"})]
    columns = Fields(text="text", labels=["x", "y"], multi_label=True)
    assert read(tmp_path, "text,x,y\na,TRUE,0\nb,,1.0\nc,,\n", columns) == [("a", {"x"}), ("b", {"y"})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("body,label\na,b\n", "line 2: has no field 'text', only body, label"),
        ("text,tag\na,b\n", "line 2: has no field 'label', only text, tag"),
        ("text,label\na, b,c\n", "line 2: has 3 cells"),
        ('text,label\na,b\n"c,d\ne,f\n', "line 3: unexpected end of data"),
        ("text,label\na,Safe\nb,safe\n", "line 3: the label 'safe' is also spelled 'Safe'"),
        ("text,label\na,safe\nb,safe.\n", "line 3: the label 'safe.' is also spelled 'safe'"),
        ("text,label,label\na,b,c\n", "two columns are called 'label'"),
    ],
)
def test_a_table_that_could_be_misread_is_refused_by_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def mark(raw, labels, state):
    output = Output(labels, "run")
    output.save(output.new_record([raw], state=state))


def labeler_run(job, state):
    raw, labels = (write_rows(job.folder / name, reviews(30)) for name in ("raw.jsonl", "labels.jsonl"))
    mark(raw, labels, state)
    return raw, labels


@pytest.mark.parametrize("state", ["limited", "failed"])
def test_an_unfinished_run_is_refused_before_training_with_a_way_to_use_it(job, state):
    _, labels = labeler_run(job, state)
    refusal = job.fail("train", "--input", labels, *FIELDS)
    assert f"Run `labeler run` first, to the end. Or, to use it as it is, delete {job.folder}/.labels" in refusal
    assert not job.model.exists()


def test_a_model_keeps_working_with_a_warning_when_its_rows_grow(job):
    raw, labels = labeler_run(job, "finished")
    job.succeed("train", "--input", labels, *FIELDS)
    write_rows(raw, reviews(31))
    assert "labels.jsonl is outdated" in job.succeed("predict", "--input", raw).err
    assert "labels.jsonl is outdated" in job.succeed("triage", "--input", raw, "--test-data", labels).err
    write_rows(labels, reviews(31))
    mark(raw, labels, "limited")
    assert "run `trainer train --input` again" in job.succeed("predict", "--input", raw).err


def test_a_table_replaces_a_model_or_report_of_turns_only_when_told_to(trained):
    table = write_rows(trained.folder / "t.jsonl", reviews(30))
    trained.succeed("eval")
    assert "Name another folder with --output-dir" in trained.fail("train", "--input", table, *FIELDS)
    trained.succeed("train", "--input", table, *FIELDS, "--output-dir", trained.model)
    assert "is up to date" in trained.succeed("train", "--input", table, *FIELDS).out
    assert "Name another file with --output" in trained.fail("eval", "--test-data", table)
    trained.succeed("eval", "--test-data", table, "--output", trained.folder / "eval_report.json")
    trained.succeed("eval", "--test-data", table)


def test_a_table_needs_more_than_one_label(job):
    table = write_csv(job.folder / "t.csv", [{"text": "a", "label": "x"}, {"text": "b", "label": "x"}])
    assert "only the label 'x'" in job.fail("train", "--input", table, "--text-field", "text", "--label-field", "label")


def grouped(chance, count):
    """Two labels are in one group each, and one is in a few."""
    names = ["one", "other", *["rare"] * 4, *chance.choices(["a", "b"], k=count - 6)]
    return [
        Example(Passage(""), frozenset([name]), str(chance.randrange(900)), {"id": n}) for n, name in enumerate(names)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_split_keeps_groups_whole_and_trains_on_every_label(seed):
    examples = grouped(random.Random(seed), 2000)
    parts = split_by_group(examples, 0.1, 0.1, seed)
    assert sorted(row.ids["id"] for part in parts for row in part) == list(range(2000))
    assert sum(len({row.group for row in part}) for part in parts) == len({row.group for row in examples})
    assert [len(part) / 2000 for part in parts] == pytest.approx([0.8, 0.1, 0.1], abs=0.05)
    assert {name for row in parts[0] for name in row.labels} == {"one", "other", "rare", "a", "b"}
    assert split_by_group(examples, 0.1, 0, seed)[2] == []


@pytest.mark.parametrize("seed", range(20))
def test_rows_stay_in_their_part_when_others_are_added_anywhere(seed):
    chance = random.Random(seed)
    examples = grouped(chance, 600)
    before = split_by_group(examples[:300], 0.1, 0.1, seed)
    after = split_by_group(chance.sample(examples, 600), 0.1, 0.1, seed)
    for old, new in zip(before, after, strict=True):
        assert {row.ids["id"] for row in old} == {row.ids["id"] for row in new if row.ids["id"] < 300}


@pytest.mark.parametrize("seed", range(10))
def test_a_table_of_few_groups_has_rows_in_every_part(seed):
    examples = [Example(Passage(""), frozenset("ab"[n % 2]), str(n // 10)) for n in range(50)]
    assert all(split_by_group(examples, 0.1, 0.1, seed))
