"""`labeler export`: the user's own columns, a dataset, spans, and the record that goes with each."""

import csv
import json
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from labeler.exports.bio import tagged
from labeler.tasks.replies.spans import Span
from labelwright.labels.lines import label_checksum
from labelwright.outputs.provenance import Provenance, provenance_of, write_provenance
from labelwright.outputs.sharing import write_shared
from labelwright.settings import load_settings
from labelwright.student import Fields
from labelwright.tables import read_rows
from tests.review import in_audit_order, record
from tests.workspace import KEY, contents, read_jsonl, write_jsonl
from trainer.data.table_source import TableSource
from trainer.data.tables import read_table

OUT, MODEL = Path("out.jsonl"), "teacher-7b"
ANN, BY_ANN = {"by": "person", "name": "Ann"}, "a person (Ann) in review"
CLASSES = ["other", "billing", "delivery", "unused"]


def holding(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def labelled(ws, rows, answer, source="rows.jsonl", **task):
    ws.provider(script=lambda call: json.dumps(answer(call.prompt)))
    ws.task(**{"user": "{{ text }}"} | task)
    if rows:
        write_jsonl(source, rows)
    ran = ws.labeler("run", "reviews.yaml", "--input", source, "--output", OUT, "--model", f"/srv/models/{MODEL}")
    assert ran.status in (0, 1), ran.err


def export(ws, output, *flags):
    ran = ws.labeler("export", "--output", output, *flags)
    assert ran.status == 0, ran.err
    return ran


def shared(name):
    return json.loads(Path(f"{name}.provenance.json").read_text())


def ticket(text):
    number = int(re.search(r"\d+", text)[0])
    return "no" if number == 3 else {"label": CLASSES[number % 3], "stars": 1 + number % 5, "tags": ["b"][: number % 2]}


@pytest.fixture
def tickets(ws):
    """Row 3 failed, 0 was corrected and 1 confirmed. The last ten say again what earlier ones said."""
    rows = [[f"=A{n}", f"Ticket {n % 60}".upper() if n >= 60 else f"ticket {n}", "mine", f"t{n}"] for n in range(74)]
    with Path("rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["Zone", "Ticket Text", "Label", "ID"], *rows[:60], *rows[64:]])
    stars, tags = {"type": "integer", "minimum": 1, "maximum": 5}, {"type": "array", "items": {"enum": ["a", "b"]}}
    schema = holding(label={"enum": CLASSES}, stars=stars, tags=tags)
    labelled(ws, None, ticket, "rows.csv", user="{{ ticket_text }}", schema=schema)
    lines = ws.output()
    record(OUT, lines[0], lines[0]["output"] | {"label": "billing"}, "search", **ANN)
    record(OUT, lines[1], lines[1]["output"], "search")
    return lines


@pytest.fixture
def load(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return lambda folder: datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "cache"))


def test_a_table_keeps_the_users_names_and_order_and_adds_labels_that_clash_with_none(ws, tickets):
    ran = export(ws, "mine.csv", "--format", "columns")
    assert "a column 'label' already, so the new one is 'label_new'" in ran.err
    header, *rows = csv.reader(Path("mine.csv").read_text(encoding="utf-8-sig").splitlines())
    added = ["label_new", "stars", "tags", "labelled_by", "label_review", "label_status"]
    assert header == ["Zone", "Ticket Text", "Label", "ID", *added]
    assert rows[:4] == [
        ["'=A0", "ticket 0", "mine", "t0", "billing", "1", "[]", BY_ANN, "corrected", "ok"],
        ["'=A1", "ticket 1", "mine", "t1", "billing", "2", '["b"]', "a model (tester) in review", "confirmed", "ok"],
        ["'=A2", "ticket 2", "mine", "t2", "delivery", "3", "[]", MODEL, "", "ok"],
        ["'=A3", "ticket 3", "mine", "t3", "", "", "", "", "", "invalid"],
    ]
    counts = {"rows": 70, "failed": 1, "reviewed_by_people": 1, "reviewed_by_models": 1, "corrected": 1}
    assert shared("mine.csv")["export"].items() >= counts.items()


@pytest.mark.parametrize("name", ["mine.csv", "mine.xlsx", "mine.parquet", "lines.csv", "out.jsonl"])
def test_training_names_the_model_from_the_record_that_was_handed_on(ws, tickets, name):
    path = OUT
    if name != OUT.name:
        export(ws, name, *(["--format", "columns"] if "mine" in name else []))
        Path("sent").mkdir()
        path = Path(shutil.copy(name, "sent"))
        shutil.copy(f"{name}.provenance.json", "sent")
    data = TableSource(path).read(load_settings(None, {}))
    sources = Counter(row.labelled_by for row in [*data.examples, *data.held_out])
    assert sources == {MODEL: 67, BY_ANN: 1, "a model (tester) in review": 1}
    assert [(field.kind, len(field.values)) for field in data.train.outputs][:2] == [("one", 3), ("ordered", 5)]
    assert (data.fields.text.lower().replace(" ", "_"), data.train.left_out) == ("ticket_text", {"invalid": 1})


def test_the_model_is_not_credited_with_the_users_own_column_or_with_edits(ws, tickets):
    def sources(label):
        rows = read_table(Path("mine.csv"), Fields(text="Ticket Text", labels=[label])).examples
        return Counter(row.labelled_by for row in rows).most_common(1)[0][0]

    export(ws, "mine.csv", "--format", "columns")
    assert (sources("Label"), sources("label_new")) == ("an unrecorded source", MODEL)
    Path("mine.csv").write_bytes(Path("mine.csv").read_bytes().replace(b"delivery", b"other", 1))
    assert sources("label_new") == f"{MODEL} (edited since)"


def test_a_dataset_opens_with_class_names_and_the_trainers_own_splits(ws, tickets, load):
    export(ws, "set", "--format", "hf")
    dataset = load("set")
    assert list(dataset) == ["train", "validation", "test"]
    features, rows = dataset["test"].features, {row["ID"]: row for part in dataset.values() for row in part}
    assert (features["label_new"].names, features["tags"].feature.names) == (CLASSES, ["a", "b"])
    assert (len(rows), "t3" in rows) == (69, False)
    first = {"label_new": 1, "stars": 1, "tags": [], "labelled_by": BY_ANN, "label_review": "corrected"}
    assert rows["t0"] == {"Zone": "=A0", "Ticket Text": "ticket 0", "Label": "mine", "ID": "t0"} | first

    data = TableSource(OUT).read(load_settings(None, {}))
    parts = [[row.ids["id"] for row in part] for part in (data.train.examples, data.val, data.held_out)]
    assert [list(part["ID"]) for part in dataset.values()] == parts
    again = TableSource(Path("set/train.parquet")).read(load_settings(None, {}))
    assert (again.train.outputs[0].classes, len(again.val) > 1) == (["billing", "delivery", "other"], True)

    card = Path("set/README.md").read_text()
    for said in (f"model-labelled**, by {MODEL}.", "people reviewed 1.", "Left out: 1 failed.", "There was no audit."):
        assert said in card
    everything = b"".join(contents("set").values())
    assert [secret for secret in (KEY, str(Path.cwd()), "/srv") if secret.encode() in everything] == []

    assert "is kept as" not in export(ws, "set", "--format", "hf", "--seed", "7").err
    record(OUT, tickets[2], tickets[2]["output"] | {"label": "unused"}, "search", **ANN)
    export(ws, "set", "--format", "hf")
    assert [row["label_new"] for part in load("set").values() for row in part if row["ID"] == "t2"] == [3]


def test_the_card_gives_the_figures_of_the_audit(ws, tickets):
    for number, row in enumerate(in_audit_order(OUT)[:12]):
        answer = row.line.label or ticket("0")
        record(OUT, row.key, answer | {"label": "other"} if number % 2 else answer, **ANN)
    Path("gold").mkdir()
    write_jsonl("gold/gold.jsonl", [{"id": f"t{n}", "label": "other"} for n in [*range(4, 30), 99]])
    for flags in ([], ["--gold", Path("gold/gold.jsonl").absolute(), "--labelled-by", "our team"]):
        export(ws, "set", "--format", "hf", *flags)
        card, printed = Path("set/README.md").read_text(), ws.labeler("audit", OUT, *flags).out
        meaning, figures, *_ = printed.split("\n\n")
        assert ("precision" in figures, meaning in card, figures in card) == (True, True, True)
        assert not re.search(f"no audit|ticket \\d|{Path.cwd()}", card)


def test_columns_of_any_shape_get_one_type_in_every_split(ws, load):
    odd = {"mixed": [1, "a"], "empty": [{}, {}], "meta": [{"a": 1}, {"b": [0.5]}], "big": [2**70, 1], "x": [True, 0.5]}
    rows = [{"text": f"row {n}"} | {name: values[n % 2] for name, values in odd.items()} for n in range(4)]
    labelled(ws, [*rows, {"text": "row 4", "late": 7}], lambda _: {"label": "positive"})
    export(ws, "set", "--format", "hf")
    found = {row["text"]: row for part in load("set").values() for row in part}
    expected = {"mixed": "1", "empty": "{}", "meta": {"a": 1, "b": None}, "big": str(2**70), "x": "true", "late": None}
    assert (found["row 0"].items() >= expected.items(), found["row 4"]["late"]) == (True, 7)


def test_a_students_answers_are_exported_marked_and_counted_but_never_learned(ws):
    labelled(ws, [{"text": f"row {n}"} for n in range(3)], lambda _: {"label": "positive"})
    answered = {"id": 4, "input": {"text": "row 3"}, "status": "ok", "output": {"label": "negative"}}
    lines = [line | {"by": "llm"} for line in ws.output()] + [answered | {"by": "student", "confidence": 0.99}]
    write_jsonl("rows.jsonl", [{"text": f"row {n}"} for n in range(5)])
    write_jsonl(OUT, lines)
    checksum = sum(label_checksum(line["id"], line["output"]) for line in lines)
    write_provenance(OUT, provenance_of(OUT).model_copy(update={"label_checksum": checksum}))
    assert "1 by the student" in export(ws, "all.jsonl").out
    assert read_jsonl("all.jsonl") == lines
    export(ws, "mine.csv", "--format", "columns")
    assert [row["labelled_by"] for _, row in read_rows(Path("mine.csv"))] == [MODEL] * 3 + ["student"]
    for name in ("all.jsonl", "mine.csv"):
        assert shared(name)["export"].items() >= {"by_student": 1, "left_out": {"not labelled yet": 1}}.items()
    assert read_table(Path("mine.csv"), Fields(text="text", labels=["label"])).left_out == {
        "answered by the student": 1
    }


def test_the_shared_record_has_no_path_and_no_secret_of_an_address(tmp_path):
    keys = {"user": "/ {{ text }}", "schema": "/home/kim/m.py:Row", "prompts": "kim/prompts"}
    keys |= {"generate": {"exclude": ["../kim/test.csv"], "judge": {"schema": "C:\\kim\\j.py:J"}}}
    stamp = Provenance(
        task="../kim/t.yaml",
        keys=keys,
        model="local:~/kim/qwen/",
        provider="https://kim:pw@gateway.test/v1/kim",
        parameters={"lora": {"path": "/home/kim/adapter"}},
        settings={"prompt": ["/home/kim"]},
        inputs={"../kim/rows.csv": "0"},
    )
    write_shared(tmp_path / "record", stamp, {})
    text = (tmp_path / "record").read_text()
    found = json.loads(text)
    assert "kim" not in text
    assert (found["model"], found["provider"], found["keys"]["user"]) == ("local:qwen", "gateway.test", keys["user"])


SENTENCES = {
    "😀 Ann Lee met Ann's Berliner.": [("Ann Lee", "PER"), ("Ann", "PER"), ("Berlin", "big city")],
    "서울에서 봐": [("서울", "big city")],
    "北京大学": [("北京大学", "ORG"), ("北京", "big city")],
    "Not JSON": None,
    "Bob left": [],
}


@pytest.fixture
def entities(ws):
    def answer(prompt):
        found = next(spans for text, spans in SENTENCES.items() if text in prompt)
        return "no" if found is None else {"entities": [{"text": text, "type": kind} for text, kind in found]}

    span = holding(text={"type": "string", "quotes": "text"}, type={"enum": ["PER", "ORG", "big city"]})
    schema = holding(entities={"type": "array", "items": span})
    labelled(ws, [{"text": text} for text in SENTENCES], answer, schema=schema)
    record(OUT, ws.output()[-1], {"entities": [{"text": "Bob", "type": "PER"}]}, "search", **ANN)


def test_conll_has_a_tag_for_each_token_and_its_record_says_what_was_reviewed_or_lost(ws, entities):
    ran = export(ws, "ner.conll")
    assert Path("ner.conll").read_text().replace("\t", "/").replace("\n", " ").split("  ") == [
        "😀/O Ann/B-PER Lee/I-PER met/O Ann/B-PER '/O s/O Berlin/B-big_city er/O ./O",
        "서/B-big_city 울/I-big_city 에/O 서/O 봐/O",
        "北/B-ORG 京/I-ORG 大/I-ORG 学/I-ORG",
        "Bob/B-PER left/O",
        "",
    ]
    told = shared("ner.conll")["export"]
    assert (told["reviewed"], told["left_out"]) == ({"corrected": [4]}, {"failed": 1, "overlapping spans": 1})
    assert "cannot hold spans that overlap" in ran.err


def test_offsets_keep_every_span_and_a_dataset_has_them_and_the_tags(ws, entities, load):
    rows = [json.loads(line) for line in export(ws, "-", "--format", "spans").out.splitlines()]
    assert [[(span["start"], span["end"]) for span in row["spans"]] for row in rows] == [
        [(2, 9), (14, 17), (20, 26)],
        [(0, 2)],
        [(0, 2), (0, 4)],
        [(0, 3)],
    ]
    bob, marks = {"text": "Bob", "start": 0, "end": 3}, {"labelled_by": BY_ANN, "label_review": "corrected"}
    assert rows[-1] == {"id": 5, "text": "Bob left", "spans": [bob | {"label": "PER"}]} | marks
    export(ws, "set", "--format", "hf")
    dataset = load("set")
    [row] = [row for part in dataset.values() for row in part if row["label_review"]]
    tags = dataset["train"].features["ner_tags"].feature.int2str(row["ner_tags"])
    assert (row["entities"], row["tokens"], tags) == ([bob | {"type": "PER"}], ["Bob", "left"], ["B-PER", "O"])


@pytest.mark.parametrize("seed", range(3))
def test_tags_give_back_exactly_the_spans_in_any_script(seed):
    chance = random.Random(seed)
    for _ in range(200):
        text = "".join(chance.choices("ab1 \n\u00a0.-가北😀e\u0301कि\u200d", k=12))
        edges = sorted(chance.sample(range(13), 4))
        spans = [Span(start, end, "X", text[start:end]) for start, end in (edges[:2], edges[1:3], edges[2:])]
        tokens, tags = tagged(text, spans, Counter())
        found = re.findall("B[^BO]*", "".join(tag[0] + token for token, tag in zip(tokens, tags, strict=True)))
        assert "".join(tokens) == "".join(text.split())
        assert [re.sub("[BI]", "", each) for each in found] == [w for s in spans if (w := "".join(s.text.split()))]


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(ws, tickets):
    Path("project").mkdir()
    Path("project/README.md").write_text("Mine.")
    before = contents(".")
    for flags, said in [
        (["x.conll"], "no field of this task quotes a column"),
        (["project", "--format", "hf"], "holds other files"),
        (["rows.csv", "--format", "hf"], "is a file"),
        (["-", "--format", "hf"], "writes a folder"),
        (["project"], "is a folder"),
        (["new/"], "names a folder"),
        (["set", "--format", "hf", "--group-field", "nope"], "the rows have no 'nope'"),
        (["x.csv", "--gold", "rows.csv"], "--gold is for --format hf"),
        (["x.jsonl", "--messages", "--format", "columns"], "a format of their own"),
    ]:
        ran = ws.labeler("export", "--output", *flags)
        assert (ran.status, said in ran.err) == (2, True), ran.err
    assert contents(".") == before


def test_masking_a_job_later_leaves_no_detail_in_the_copies_of_its_exports(ws):
    def answer(_):
        return {"entities": [{"text": "Paris", "type": "LOC"}]}

    rows = [{"text": f"Write to zebulon{n}@example.org in Paris", "status": "zebulon@example.org"} for n in range(3)]
    formats = {"a.csv": "columns", "b.xlsx": "columns", "c.jsonl": "spans", "d.conll": "conll", "set": "hf"}
    Path("to").mkdir()
    for mask in (False, True):
        labelled(ws, rows, answer, entities=["LOC"], schema=None, mask=mask)
        for name, form in formats.items():
            export(ws, f"to/{name}", "--format", form)
        export(ws, "to/e.jsonl", "--messages")
    copies = [*Path("to").glob("*.earlier-1.*"), *Path("to").glob("set.earlier-1/*.parquet")]
    assert {copy.name[0] for copy in copies} - {"v"} == {*"abcet"}
    for copy in copies:
        text = str([row for _, row in read_rows(copy)])
        assert ("zebulon" in text, "[EMAIL_" in text, "LOC" in text) == (False, True, True), copy


def test_a_runs_hint_names_every_earlier_run_of_the_same_rows(ws):
    ws.provider(script=lambda call: json.dumps({"label": call.prompt.split()[-1]}))
    write_jsonl("rows.jsonl", [{"text": f"row {n}"} for n in range(4)])
    for label, flags in [("a", ["--limit", "2"]), ("b", []), ("c", []), ("d", [])]:
        ws.task(user="{{ text }} " + label, schema=holding(label={"enum": [*"abcd"]}))
        ran = ws.labeler("run", "reviews.yaml", "--input", "rows.jsonl", "--output", OUT, *flags)
    assert "labeler compare out.earlier-2.jsonl out.earlier-3.jsonl out.jsonl" in ran.out


def test_generated_rows_have_their_quota_for_a_class(ws, load):
    chance = random.Random(0)
    ws.provider(script=lambda _: json.dumps({"text": " ".join(str(chance.random()) for _ in range(5))}))
    quotas = {"label": {"delivery": 3, "billing": 1}}
    ws.task(user="Write of {{ label }}", schema=holding(text={"type": "string"}), generate={"quotas": quotas})
    assert ws.labeler("run", "reviews.yaml", "--output", OUT, "--rows", "8").status == 0
    export(ws, "set", "--format", "hf")
    parts = load("set").values()
    found = Counter(part.features["label"].int2str(number) for part in parts for number in part["label"])
    assert found == {"delivery": 6, "billing": 2}
    assert "- label: what the model was asked to write" in Path("set/README.md").read_text()


def test_a_card_does_not_call_the_judges_grounds_input(ws):
    ws.provider()
    ws.esconv(6)
    ws.labeler("all", "--input", "ESConv.json", "--steps", "sample", "synth", "split", "turns", "judge")
    export(ws, "set", "--format", "hf")
    lines = Path("set/README.md").read_text().splitlines()
    [given], [notes] = ([line for line in lines if words in line] for words in ("from the input", "do not train"))
    assert ("response" in given, "top_violation" in given, "top_violation" in notes) == (True, False, True)
