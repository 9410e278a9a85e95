"""Labels by people, from a file or from reviews, and the teacher's mistakes that they show."""

import json
import random
import re

import pytest

from labelwright.errors import InputError
from labelwright.student import Fields
from labelwright.tables import write_rows as write_table
from tests.review import line, record
from tests.trainer.corpus import MOODS, words, write_rows
from trainer import load
from trainer.data.tables import read_table

FIELDS = Fields(text="text", labels=["label"])


def test_a_teachers_systematic_mistake_is_corrected_on_rows_that_people_never_saw(job):
    chance, rows = random.Random(0), []
    for mood in chance.choices(list(MOODS), k=700):
        misleads = mood == "low" and chance.random() < 0.4
        text = f"{words(chance, 3)} {MOODS[mood]} {'safe safe safe' * misleads}"
        rows.append({"text": text, "label": "calm" if misleads else mood, "true": mood})
    table = write_rows(job.folder / "t.jsonl", rows[:500])
    gold = write_rows(job.folder / "gold.jsonl", [{"text": row["text"], "label": row["true"]} for row in rows[:100]])
    job.configure(table_encoders={str(job.encoder): [1]}, epochs=3)
    result = job.succeed("train", "--input", table, "--gold", gold)
    assert re.search(r"people agree with the teacher on [\d.]+% of rows, and with its corrections", result.err)
    seen = {row["text"] for row in rows[:500]}
    misled = [row["text"] for row in rows[500:] if row["label"] != row["true"] and row["text"] not in seen]
    assert len(misled) > 15
    assert sum(each.label == "low" for each in load(job.model).predict(misled)) > 0.9 * len(misled)
    assert re.search(r"agrees with people, \d+ rows.*\nagrees with the LLM, \d+ rows", result.out)
    assert "lower agreement with the teacher's labels is intended" in result.out
    assert "Next: Score it on 100 or more new rows that people labelled" in result.out
    first = json.loads((job.folder / "eval_report.json").read_text(encoding="utf-8"))
    assert job.report("--test-data", table, "--gold", gold)["by_source"] == first["by_source"]


def test_gold_rows_match_by_text_and_keep_what_the_teacher_said(tmp_path):
    lines = [line("One thing", {"label": 1}), line("one thing", {"label": 2}), line("two", {"label": 2})]
    table = write_rows(tmp_path / "t.jsonl", [*lines, line("failed", None, status="error")])
    gold = [{"text": " ONE  thing", "label": 2}, {"text": "failed", "label": 3}, {"text": "two", "label": ""}]
    write_table(tmp_path / "gold.csv", lambda: gold)
    rows = read_table(table, FIELDS, gold=tmp_path / "gold.csv")
    assert [(*row.labels, row.taught, row.gold) for row in rows.examples] == [
        ("2", {"1"}, "sample"),
        ("2", {"2"}, "chosen"),
        ("2", None, None),
        ("3", None, "sample"),
    ]
    assert (rows.outputs[0].values, rows.examples[0].labelled_by) == ({"1": 1, "2": 2, "3": 3}, "people (gold.csv)")


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ([{"text": "a", "label": "x"}, {"text": "A", "label": "y"}], "line 2 gives y to a text that has x at .*line 1"),
        ([{"text": "a", "label": "X"}], "'X' is also spelled 'x'"),
        ([{"text": "a", "tag": "x"}], "has no field 'label'"),
        ([{"text": "a", "label": None}], "has no labelled rows"),
    ],
)
def test_a_gold_file_that_cannot_be_meant_is_refused(tmp_path, gold, message):
    table = write_rows(tmp_path / "t.jsonl", [{"text": "a", "label": "x"}, {"text": "b", "label": "y"}])
    with pytest.raises(InputError, match=message):
        read_table(table, FIELDS, gold=write_rows(tmp_path / "gold.jsonl", gold))


def test_only_a_persons_review_is_gold_and_only_the_audits_are_a_sample(tmp_path):
    lines = [line(f"item {n}", {"label": "a"}) for n in range(4)]
    table = write_rows(tmp_path / "t.jsonl", lines)
    for row, queue, by in zip(lines, ("audit", "doubtful", "audit"), ("person", "person", "model"), strict=False):
        record(table, row["input"], {"label": "b"}, queue, by=by)
    found = [(row.gold, row.taught) for row in read_table(table, FIELDS).examples]
    assert found == [("sample", {"a"}), ("chosen", {"a"}), (None, None), (None, None)]


def test_a_changed_gold_file_trains_again_and_turns_take_none(quick):
    rows = [{"text": f"w{n % 2} n{n}", "label": "ab"[n % 2]} for n in range(20)]
    table, gold = write_rows(quick.folder / "t.jsonl", rows), quick.folder / "gold.jsonl"
    for count, said in ((2, "Trained on"), (2, "is up to date"), (3, "Trained on")):
        assert said in quick.succeed("train", "--input", table, "--gold", write_rows(gold, rows[:count])).out
    assert "--gold is for a table" in quick.fail("train", "--gold", gold)


@pytest.mark.parametrize("flags", [[], ["--multi-label"]])
def test_gold_rows_that_are_all_corrections_do_not_overturn_the_other_labels(job, flags):
    chance, names = random.Random(0), list(MOODS)
    rows = [{"text": f"{words(chance, 4)} {n}", "label": names[n % len(names)]} for n in range(150)]
    fixes = [row | {"label": names[(n + 1) % len(names)]} for n, row in enumerate(rows[:80])]
    table, gold = write_rows(job.folder / "t.jsonl", rows), write_rows(job.folder / "gold.jsonl", fixes)
    job.configure(table_encoders={str(job.encoder): [1]}, epochs=1)
    assert "not taken for random" in job.succeed("train", "--input", table, "--gold", gold, *flags).err
    assert not json.loads((job.model / "detector.json").read_text(encoding="utf-8"))["corrects"]
