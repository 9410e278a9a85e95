"""What a released version stored still opens, and what a newer one stored is refused.

Never edit a fixture: add another beside it. `docs/reference/compatibility.md` lists them all.
"""

import json
import re
import shutil
import zlib
from pathlib import Path

import pytest

from tests.labeler.conftest import ws  # noqa: F401
from tests.trainer.corpus import turns
from tests.workspace import JOURNAL, ROOT, RUN, contents, read_jsonl, write_jsonl
from trainer.cli import main as trainer

FIXTURES = ROOT / "tests/fixtures"
MODELS = ROOT / "tests/trainer/stored"
SPLITS = ("train", "val", "test")
TRAINED = ("--model-dir", str(MODELS / "model_v2"))


@pytest.fixture
def stored(ws):  # noqa: F811
    """Copies a fixture into the working folder, and gives the workspace."""

    def copy(name):
        shutil.copytree(FIXTURES / name, ".", dirs_exist_ok=True)
        return ws

    return copy


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def assert_only_added(new, old, tolerance=1e-9, wording=None):
    """The field named by `wording` holds a message, which a release may reword."""
    now, then = ({path: "" if path[-1] == wording else value for path, value in leaves(each)} for each in (new, old))
    assert then
    assert {path: now.get(path, "gone") for path in then} == pytest.approx(then, abs=tolerance)


def field_names(path):
    records = json.loads(path.read_bytes()) if path.suffix == ".json" else read_jsonl(path)
    return {tuple(key for key in keys if isinstance(key, str)) for keys, _ in leaves(records)}


def test_the_docs_list_every_fixture():
    listed = set(
        re.findall(r"`(\w+_v\d+)[\w./]*`", (ROOT / "docs/reference/compatibility.md").read_text(encoding="utf-8"))
    )
    assert listed == {path.stem for folder in (FIXTURES, MODELS) for path in folder.iterdir()}


def test_a_stored_run_is_repeated_at_no_cost_and_is_not_taken_for_another_prompts(stored):
    job = stored("run_v1")
    provider, before = job.provider(), job.output()
    assert (job.run().status, provider.calls) == (0, [])
    assert_only_added(job.output(), before)
    assert [path.name for path in Path().glob("*.earlier-*")] == ["out.earlier-1.jsonl"]


def test_a_run_of_version_2_keeps_its_memory_its_record_and_its_output(stored):
    job = stored("run_v2")
    provider, before = job.provider(), Path("out.jsonl").read_bytes()
    ran = job.run()
    assert (ran.status, provider.calls, Path("out.jsonl").read_bytes()) == (0, [], before)
    assert ("budget is still $1.00" in ran.err, len(list(Path().glob("*.earlier-*")))) == (True, 1)
    now, then = (json.loads((folder / ".out.jsonl.stamp").read_bytes()) for folder in (Path(), FIXTURES / "run_v2"))
    assert_only_added(now, then)


def test_a_stored_run_on_piped_rows_is_exported(stored):
    job = stored("run_v1")
    assert_only_added(list(map(json.loads, job.labeler("export", "--output", "-").out.splitlines())), job.output())


@pytest.mark.parametrize("table", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_stored_table_holds_the_same_labels_as_its_lines(stored, table):
    figures = json.loads(stored("run_v1").labeler("compare", "out.jsonl", table, "--json").out)
    assert [figures[name] for name in ("matched", "changed_inputs", "compared", "flipped")] == [4, 0, 3, 0]


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("compare", "compare out.earlier-1.jsonl out.jsonl --gold-field right"),
        ("audit", "audit out.jsonl --gold gold.csv"),
        ("grammar", "score grammar grammar.jsonl"),
        ("netconfig", "score netconfig netconfig.jsonl"),
    ],
)
def test_printed_json_keeps_its_keys_and_figures(stored, name, command):
    printed = json.loads(stored("run_v1").labeler(*command.split(), "--json").out)
    before = json.loads(Path("printed", f"{name}.json").read_bytes())
    for label in before["slices"][0]["labels"] if name == "audit" else ():
        # Its interval once held the failed row against every label.
        label["kappa"] = {"value": label["kappa"]["value"]}
    assert_only_added(printed, {key: before[key] for key in before.keys() - {"meaning", "notes", "warnings"}})


@pytest.mark.parametrize(
    ("step", "output"),
    [
        ("sample --input ESConv.json", "sessions_original_3.json"),
        ("synth", "sessions_synth_2.json"),
        ("split", "splits/sessions_train.json"),
        ("turns", "turn_samples/turn_samples_train.jsonl"),
        ("judge", "labeled/labeled_turns_train.jsonl"),
    ],
)
def test_each_esconv_step_reads_the_stored_files_and_keeps_the_fields_of_its_own(stored, step, output):
    job = stored("esconv_v1")
    job.provider()
    Path("data", output).unlink()
    assert job.labeler(*step.split()).status == 0
    assert field_names(Path("data", output)) >= field_names(FIXTURES / "esconv_v1/data" / output)


def test_a_stored_esconv_job_is_exported_from_its_journal(stored):
    exported = stored("esconv_v1").labeler("export", "--output", "-").out
    labelled = [row for split in SPLITS for row in read_jsonl(f"data/labeled/labeled_turns_{split}.jsonl")]
    assert_only_added(list(map(json.loads, exported.splitlines())), labelled)


@pytest.mark.parametrize(
    ("task", "command", "output"),
    [
        ("grammar", "run grammar.yaml --input sentences.csv", "labels.jsonl"),
        ("grammar", "run grammar.yaml --input sentences.csv --set variant=two_turns", "two_turns.jsonl"),
        ("conversation", "run conversation.yaml --input chats.jsonl", "labels.jsonl"),
        ("netconfig", "run netconfig.yaml --input converted.json", "labels.jsonl"),
        ("few_shot", "run few_shot.yaml --input rows.jsonl", "labels.jsonl"),
    ],
)
def test_a_task_with_copied_prompts_is_repeated_at_no_cost_and_keeps_its_lines(stored, task, command, output):
    job = stored(f"tasks_v1/{task}")
    provider = job.provider()
    assert (job.labeler(*command.split(), "--output", "out.jsonl").status, provider.calls) == (0, [])
    assert_only_added(job.output(), read_jsonl(output), wording="detail")


def test_esconv_with_copied_prompts_is_repeated_at_no_cost_and_keeps_its_list_of_failures(stored):
    job, name = stored("tasks_v1/esconv"), "sessions_synth_2.failures.jsonl"
    provider = job.provider()
    ran = job.labeler("all", "--input", "ESConv.json", "--steps", "sample", "synth", "split", "turns", "judge")
    assert (ran.status, provider.calls) == (0, [])
    assert_only_added(read_jsonl(f"data/{name}"), read_jsonl(name), wording="reason")


@pytest.mark.parametrize(
    ("task", "source", "output"),
    [
        ("grammar", "labels.jsonl", "submission.csv"),
        ("netconfig", "questions.json", "converted.csv"),
        ("netconfig", "questions.json", "converted.json"),
    ],
)
def test_convert_keeps_its_columns_and_fields(stored, task, source, output):
    job, new = stored(f"tasks_v1/{task}"), Path(f"new-{output}")
    assert job.labeler("convert", task, "--input", source, "--output", new).status == 0
    if new.suffix == ".json":
        assert_only_added(json.loads(new.read_bytes()), json.loads(Path(output).read_bytes()))
    else:
        assert new.read_bytes() == Path(output).read_bytes()


def test_reviewed_examples_keep_their_fields(stored):
    assert stored("reviews_v1").labeler("review", "labels.jsonl", "--examples", "examples.jsonl").status == 0
    assert_only_added(read_jsonl("examples.jsonl"), read_jsonl(FIXTURES / "tasks_v1/few_shot/examples.jsonl"))


def test_a_stored_detector_reads_stored_esconv_turns(stored):
    stored("esconv_v1")
    labelled = "data/labeled/labeled_turns_val.jsonl"
    assert trainer(["predict", *TRAINED, "--input", labelled, "--output", "out.jsonl"]) == 0
    assert [row["session_id"] for row in read_jsonl("out.jsonl")] == [row["session_id"] for row in read_jsonl(labelled)]


def test_triage_keeps_the_fields_of_its_lines(stored):
    stored("triage_v1")
    write_jsonl("held_out.jsonl", turns("test", 30))
    write_jsonl("new.jsonl", turns("new", 2))
    assert trainer(["triage", *TRAINED, "--input=new.jsonl", "--test-data=held_out.jsonl", "--agreement=0.8"]) == 0
    name = "labeled_by_detector.jsonl"
    natural = [row for row in read_jsonl(name) if row["session_id"].endswith("natural")]
    assert_only_added(read_jsonl(f"data/triage/{name}"), natural, tolerance=0.02)


def make_newer(path):
    if path.name.endswith(".journal.jsonl"):
        rest = b'"journal":"labelwright","version":99}'
        path.write_bytes(b'{"crc":"%08x",%b\n' % (zlib.crc32(rest), rest))
    else:
        path.write_text('{"version": 99}\n')


@pytest.mark.parametrize(
    ("fixture", "file", "command"),
    [
        ("run_v1", JOURNAL, " ".join(RUN)),
        ("run_v1", JOURNAL, "status"),
        ("run_v1", "checkpoints_jsonl/reviews.parts/a.journal.jsonl", "status"),
        ("run_v1", "checkpoints_jsonl/reviews.status.json", " ".join(RUN)),
        ("run_v1", "checkpoints_jsonl/reviews.status.json", "export --output -"),
        ("run_v1", ".out.jsonl.origin", " ".join(RUN)),
        ("run_v1", ".out.jsonl.origin", "compare out.earlier-1.jsonl out.jsonl"),
        ("run_v1", ".out.jsonl.origin", "audit out.jsonl"),
        ("run_v1", ".grammar.jsonl.origin", "score grammar grammar.jsonl"),
        ("run_v2", ".out.jsonl.stamp", " ".join(RUN)),
        ("run_v1", "out.reviews.jsonl", "audit out.jsonl"),
        ("esconv_v1", "data/.sessions_original_3.json.stamp", "synth"),
        ("esconv_v1", "data/labeled/.origin", "audit data/labeled"),
    ],
)
def test_a_file_from_a_newer_version_is_named_and_nothing_is_changed(stored, fixture, file, command):
    job, path = stored(fixture), Path(file)
    path.parent.mkdir(exist_ok=True)
    make_newer(path)
    before = contents(".")
    ran = job.labeler(*command.split())
    assert (ran.status, "newer Labelwright" in ran.err, path.name in ran.err) == (2, True, True)
    assert {name: text for name, text in contents(".").items() if not name.endswith(".lock")} == before
