"""Any student that is registered works in every command."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from labelwright.settings import load_settings
from labelwright.student import Example, Manifest, Passage
from tests.trainer.corpus import read_rows, reviews, write_rows
from tests.workspace import ROOT, contents
from trainer import Detector
from trainer.model_folder import read_manifest
from trainer.students import STUDENTS, student_class

STORED = ROOT / "tests/trainer/stored"
FIELDS = ("--text-field", "text", "--label-field", "label")


def test_a_new_student_is_trained_scored_and_used_by_the_name_in_its_folder(quick):
    table = write_rows(quick.folder / "t.jsonl", reviews(700))
    quick.succeed("train", "--input", table, *FIELDS)
    (quick.folder / "config.yaml").write_text("eval: {resamples: 100}")
    report = quick.report("--test-data", table)
    assert (report["model"]["student"], report["baseline"]["name"]) == ("word_counts", "always the commonest label")
    assert report["baseline"]["accuracy"] < 0.5 < 0.95 < report["accuracy"]
    assert quick.predict([{"text": "it must work"}])[0]["top_label"] == "pushy"
    assert Detector.load(quick.model).check("me alone").top_label == "low"
    assert "Certified" in quick.succeed("triage", "--input", table, "--test-data", table, "--agreement", 0.8).out


@pytest.mark.parametrize(("student", "flags"), [("token_heads", ()), ("classifier", ("--multi-label",))])
def test_nothing_about_a_table_speaks_of_dialogues(job, student, flags):
    rows = [row | {"asked": f"about {n}"} for n, row in enumerate(reviews(80))]
    table, job_files = write_rows(job.folder / "t.jsonl", rows), ("eval_report.html", "models/detector/README.md")
    job.configure(epochs=1, student=student, table_encoders={str(job.encoder): [2]})
    results = [
        job.succeed("train", "--input", table, *FIELDS, "--context-field", "asked", *flags),
        job.succeed("eval", "--test-data", table),
        job.succeed("predict", "--input", table),
        job.succeed("triage", "--input", table, "--test-data", table),
        job.run("eval", "--test-data", write_rows(job.folder / "seen.jsonl", rows[:1])),
    ]
    report = json.loads((job.folder / "eval_report.json").read_text())
    said = [text for result in results for text in (result.out, result.err)] + [json.dumps(report["mistakes"])]
    said += [(job.folder / name).read_text(encoding="utf-8") for name in job_files]
    text = "\n".join(said).replace(str(job.folder), "")
    assert "Classifier report" in text
    assert re.findall(r"(?i)clinical|safeguard|dialog|seeker|supporter|violation|natural|\bturns?\b|\bV5", text) == []


def test_one_student_takes_the_place_of_another_and_leaves_the_users_files(quick):
    table = write_rows(quick.folder / "t.jsonl", reviews(30))
    shutil.copytree(STORED / "table_model_v2", quick.model)
    (quick.model / "counts.json").write_text("mine")
    (quick.model / "notes.txt").write_text("mine")
    quick.succeed("train", "--input", table, *FIELDS)
    left = {path.name for path in quick.model.glob("[!.]*")} - {"README.earlier-1.md"}
    assert left == {"README.md", "counts.json", "detector.json", "notes.txt", "seen.json"}
    kept = quick.model.with_name("detector.earlier-1")
    assert (kept / "counts.json").read_text() == "mine"
    assert Detector.load(kept).check("it must work").top_label == "pushy"


def test_a_model_is_kept_with_its_card_unless_its_rows_are_still_there(quick):
    def train_on(rows):
        quick.succeed("train", "--input", write_rows(quick.folder / "t.jsonl", rows), *FIELDS)
        return sorted(path.name for path in quick.model.parent.iterdir())

    assert train_on(reviews(60)) == train_on(reviews(60)[2:] + reviews(60, seed=2)) == ["detector"]
    before = contents(quick.model)
    assert train_on(reviews(60, seed=1)) == train_on(reviews(60, seed=1)[1:]) == ["detector", "detector.earlier-1"]
    kept = contents(quick.model.with_name("detector.earlier-1"))
    assert kept == {name: content for name, content in before.items() if not name.startswith(".")}


def test_a_model_predicts_wherever_another_student_is_stopped_in_taking_its_place(quick, monkeypatch):
    table = write_rows(quick.folder / "t.jsonl", reviews(30))
    for stop in range(0, 200, 4):
        shutil.rmtree(quick.model.parent, ignore_errors=True)
        shutil.copytree(STORED / "table_model_v2", quick.model)
        steps = iter(range(stop))

        def counted(real, steps=steps):
            def call(*arguments, **options):
                if next(steps, None) is None:
                    raise KeyboardInterrupt
                return real(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("unlink", "replace", "rename"):
                patch.setattr(os, name, counted(getattr(os, name)))
            status = quick.run("train", "--input", table, *FIELDS).status
        assert Detector.load(quick.model).check("it must work").top_label == "pushy"
        quick.succeed("train", "--input", table, *FIELDS)
        assert {path.name for path in quick.model.glob("[!.R]*")} == {"counts.json", "detector.json", "seen.json"}
        if not status:
            break
    assert 10 < stop < 190


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"student": "oracle"}, "no student called 'oracle'"),
        ({"parts": ["../notes.txt"]}, "detector.json is damaged"),
        ({"version": 1}, "detector.json is damaged"),
        ({"blend": None}, "is damaged or incomplete"),
    ],
)
def test_a_folder_that_no_student_can_read_is_a_message(job, change, message):
    shutil.copytree(STORED / "table_model_v2", job.model)
    manifest = job.model / "detector.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert message in job.fail("predict", "--input", write_rows(job.folder / "new.jsonl", []))


def test_a_student_for_other_rows_is_refused(job):
    job.configure(student="detector")
    refusal = job.fail("train", "--input", write_rows(job.folder / "t.jsonl", reviews(9)), *FIELDS)
    assert re.search("train.student: 'detector' cannot learn from these rows. Choose auto, .*token_heads", refusal)


@pytest.mark.parametrize("exact", [False, True])
def test_a_stored_model_of_a_table_gives_its_stored_predictions(exact):
    stored = read_rows(STORED / "table_predictions_v2.jsonl")
    predictions = Detector.load(STORED / "table_model_v2", exact=exact).predict(row["input"] for row in stored)
    for prediction, row in zip(predictions, stored, strict=True):
        assert prediction.scores == pytest.approx(row["scores"], abs=0.0002 if exact else 0.02)
        assert (prediction.labels, prediction.top_label) == (row["labels"], row["top_label"])


@pytest.mark.parametrize("name", [name for name, (rows, _) in STUDENTS.items() if rows == "table"])
def test_a_student_predicts_the_same_when_fitted_loaded_and_saved_again(job, name):
    job.configure(epochs=1, table_encoders={str(job.encoder): [2]})
    manifest = read_manifest(STORED / "table_model_v2").model_copy(update={"student": name})
    manifest = Manifest(**manifest.model_dump(include=set(Manifest.model_fields)))
    rows = [Example(Passage(row["text"]), frozenset([row["label"]]), row["author"]) for row in reviews(40)]
    member, passages = student_class(manifest), [row.passage for row in rows[:5]]
    folders = [job.folder / each for each in ("work", "first", "second")]
    for folder in folders:
        folder.mkdir()
    student = member.fit(manifest, rows[:30], rows[30:], load_settings(job.folder / "config.yaml"), folders[0])
    fitted = student.predict(passages).scores
    for folder in folders[1:]:
        student.save(folder)
        student = member.load(Manifest(**student.manifest.model_dump(mode="json")), folder, exact=True)
        assert student.predict(passages).scores == pytest.approx(fitted, abs=0.01)


def test_the_protocol_needs_neither_torch_nor_numpy():
    script = "import sys; sys.modules.update(torch=None, numpy=None); import labelwright.student"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
