"""Neither a run nor an export destroys labels, reviews or a job's own files."""

import json
import shutil
from pathlib import Path

import pytest

from tests.workspace import ROOT, contents, read_jsonl, write_jsonl


@pytest.fixture
def job(ws):
    """One that has labelled four rows, into out.jsonl."""
    ws.provider()
    ws.configure(llm={"transport": "direct"})
    ws.rows(4)
    assert ws.run().status == 0
    return ws


def kept():
    return sorted(path.name for path in Path().glob("*.earlier-*"))


def test_a_trial_keeps_the_full_run_that_it_replaces_but_not_another_trial(job):
    full = job.output()
    job.run("--limit", 2)
    job.run("--limit", 3)
    assert (kept(), read_jsonl("out.earlier-1.jsonl"), len(job.output())) == (["out.earlier-1.jsonl"], full, 3)


def test_a_trial_of_the_esconv_steps_keeps_the_full_labels(ws):
    shutil.copytree(ROOT / "tests/fixtures/esconv_v1", ".", dirs_exist_ok=True)
    ws.provider()
    full = read_jsonl("data/labeled/labeled_turns_train.jsonl")
    assert ws.labeler("all", "--steps", "turns", "judge", "--limit", 1, "--transport", "direct").status == 0
    assert read_jsonl("data/labeled.earlier-1/labeled_turns_train.jsonl") == full


def test_a_run_and_an_export_refuse_the_files_of_any_job_and_reviews(job):
    before = contents(".")
    for name in ("other.journal.jsonl", "other.status.json", "other.stdin.jsonl", "out.reviews.jsonl"):
        for ran in (job.run("--output", name), job.labeler("export", "--output", name)):
            assert (ran.status, "Choose another output" in ran.err) == (2, True)
    assert contents(".") == before


def test_an_export_refuses_the_output_of_a_run_or_of_a_newer_version(job):
    Path("newer.jsonl").write_text("{}\n")
    Path(".newer.jsonl.origin").write_text('{"version": 99}')
    before = contents(".")
    for name, words in {"out.jsonl": "where a run writes", "newer.jsonl": "a newer Labelwright"}.items():
        ran = job.labeler("export", "--output", name)
        assert (ran.status, words in ran.err) == (2, True)
    assert contents(".") == before


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_repeated_export_keeps_the_last_one_only_if_it_would_lose_labels(job, suffix):
    output = Path(f"so_far{suffix}")
    write_jsonl("few.jsonl", read_jsonl("rows.jsonl")[::2])
    for source in ("few.jsonl", "rows.jsonl", "rows.jsonl"):
        assert job.labeler("export", "--input", source, "--output", output).status == 0
    assert kept() == []
    whole = output.read_bytes()
    assert f"so_far.earlier-1{suffix}" in job.labeler("export", "--input", "few.jsonl", "--output", output).out
    assert Path(f"so_far.earlier-1{suffix}").read_bytes() == whole


def test_exports_of_a_built_in_task_are_compared_by_its_score(job):
    write_jsonl("pairs.jsonl", [{"err_sentence": "나는 학교애 간다", "cor_sentence": "나는 학교에 간다"}])
    job.labeler("run", "grammar", "--input", "pairs.jsonl", "--output", "corrected.jsonl")
    job.labeler("export", "grammar", "--output", "a.jsonl")
    assert json.loads(job.labeler("compare", "a.jsonl", "a.jsonl", "--json").out)["scores"][0]["name"] == "recall"
