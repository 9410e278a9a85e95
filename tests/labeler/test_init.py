"""`labeler init`."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest

from labeler.cli import init as starter
from labeler.tasks.definitions import read_definition
from labelwright.outputs.lineage import require_finished, snapshot
from labelwright.outputs.replacing import Output
from labelwright.settings import load_settings
from tests.workspace import contents, read_jsonl


def init(ws, *arguments):
    return shlex.split(re.search(r"^  labeler (.*)", ws.labeler("init", *arguments).out, re.MULTILINE)[1])


@pytest.mark.parametrize("arguments", [[], ["my labels"]])
def test_the_printed_command_labels_the_example(ws, arguments):
    Path("reviews.yaml").unlink()
    ws.provider()
    command = init(ws, *arguments)
    assert ws.labeler(*command, "--transport", "direct").status == 0
    assert [row["status"] for row in read_jsonl(command[-1])] == ["ok"] * 12


def test_it_never_overwrites(ws):
    before = contents(".")
    ran = ws.labeler("init")
    assert (ran.status, "reviews.yaml exists" in ran.err, contents(".")) == (2, True, before)


def test_it_lists_only_what_it_wrote(ws):
    init(ws, "mine")
    assert "Wrote" not in ws.labeler("init", "mine").out
    Path("mine/reviews.csv").unlink()
    assert ws.labeler("init", "mine").out.startswith("Wrote:\n  mine/reviews.csv\nWith")


@pytest.mark.parametrize(("kind", "calls_a_row"), [("grammar", 1), ("conversation", 2), ("netconfig", 1)])
def test_a_copy_of_a_built_in_task_runs_on_its_sample_with_its_edits(ws, kind, calls_a_row):
    command = init(ws, kind)
    for prompt in Path(kind, "prompts").iterdir():
        prompt.write_text("EDITED\n" + prompt.read_text(encoding="utf-8"), encoding="utf-8")
    ran = ws.labeler(*command, "--dry-run")
    rows, calls = map(int, re.search(r"run +\d+ of (\d+) +(\d+)", ran.out).groups())
    assert (ran.status, "EDITED" in ran.out, calls) == (0, True, rows * calls_a_row)
    packaged = ws.labeler("run", kind, *command[2:], "--dry-run")
    assert ("EDITED" in packaged.out, "To use your copy" in packaged.err) == (False, True)


@pytest.mark.parametrize("spelling", ["folder:", "folder:   ~  # None yet."])
def test_the_copy_names_its_sample_network_however_the_packaged_file_leaves_it_open(ws, monkeypatch, spelling):
    monkeypatch.setattr(starter, "CONFIGS", shutil.copytree(starter.CONFIGS, Path("packaged")))
    task = Path("packaged/tasks/netconfig.yaml")
    task.write_text(re.sub(r"(?m)^folder:.*", spelling, task.read_text()))
    assert ws.labeler(*init(ws, "netconfig"), "--dry-run").status == 0


def test_a_dry_run_counts_a_built_in_tasks_second_turn(ws):
    ran = ws.labeler(*init(ws, "grammar"), "--set", "variant=two_turns", "--dry-run")
    rows, calls = map(int, re.search(r"run +\d+ of (\d+) +(\d+)", ran.out).groups())
    assert calls == 2 * rows


def test_a_misspelt_task_is_not_taken_for_a_folder(ws):
    assert ("labeler init grammar" in ws.labeler("init", "grammer").err, Path("grammer").exists()) == (True, False)


def test_a_prompt_that_would_never_be_used_is_refused(ws):
    command = init(ws, "grammar", "mine")
    Path("mine/prompts/role.jinja").rename("mine/prompts/roll.jinja")
    assert "roll.jinja would never be used" in ws.labeler(*command, "--dry-run").err


@pytest.mark.parametrize(("text", "words"), [("{{ respons }}", "no field called 'respons'"), ("Hi", "never shows")])
def test_a_slip_in_the_judges_prompt_shows_before_the_first_step_is_paid(ws, text, words):
    provider = ws.provider()
    ws.esconv(4)
    command = init(ws, "esconv")
    Path("esconv/prompts/judge.user.jinja").write_text(text)
    ran = ws.labeler(*command)
    assert (ran.status, words in ran.err, provider.calls) == (2, True, [])


def test_another_config_notices_an_edit_to_the_copied_prompts_and_only_that(ws, capsys):
    init(ws, "esconv")
    prompt = Path("esconv/prompts/judge.user.jinja")
    prompt.write_text(prompt.read_text() + "One.")
    Path("labels.jsonl").write_text("{}")
    output = Output(Path("labels.jsonl"), "judge")
    output.save(output.new_record(settings=snapshot(load_settings(Path("esconv/esconv.yaml")), ["judge"], "judge")))
    for edit, is_noticed in (("", False), ("Two.", True)):
        prompt.write_text(prompt.read_text() + edit)
        require_finished([output.path], "judge", load_settings())
        assert ("other settings or prompts" in capsys.readouterr().err) == is_noticed


TEXTS = [f"My parcel number {n} has still not come" for n in range(6)]
SECRETS = {
    "ticket_id": [f"SECRET-{n}" for n in range(6)],
    "ref": [f"SECRET/{n}/{'a1' * 30}" for n in range(6)],
    "Y": ["billing", "other"] * 3,
    "label_text": [f"SECRET {'is long ' * 9}{n}" for n in range(6)],
    "Annotator notes": [f"SECRET {'is long ' * 9}{n}" for n in range(6)],
    "queue": ["SECRET desk"] * 6,
}


def table(columns):
    with Path("tickets.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize("name", ["text", "What's wrong? {{ x }}", "row", "not", "문의 내용", "2024", 'a\\b "c"'])
def test_a_task_for_ones_own_file_runs_as_it_is_and_sends_only_the_text(ws, name):
    sent = []
    ws.provider(script=lambda call: sent.append(call.body["messages"][-1]["content"]))
    table(SECRETS | ({"row": range(6)} if name == "문의 내용" else {}) | {name: TEXTS})
    command = init(ws, "--input", "tickets.csv", "--labels", "billing, other,no")
    assert ws.labeler(*command, "--transport", "direct").status == 0
    assert sorted(sent) == TEXTS
    assert {row["output"]["label"] for row in read_jsonl(command[-1])} <= {"billing", "other", "no"}


def test_a_subject_is_shown_beside_its_body_and_either_may_be_blank(ws):
    sent = []
    ws.provider(script=lambda call: sent.append(call.body["messages"][-1]["content"]))
    table({"Subject": ["Late", "", "Lost"], "Body": [*TEXTS[:2], ""], "answer": TEXTS[3:]})
    assert ws.labeler(*init(ws, "--input", "tickets.csv", "--tags", "urgent,rude")).status == 0
    assert {f"Subject: Late\nBody: {TEXTS[0]}", f"Subject: \nBody: {TEXTS[1]}", "Subject: Lost\nBody: "} == set(sent)


def test_the_labels_may_come_from_a_gold_column(ws):
    table({"text": TEXTS, "Kind": ["no", "a, b: #c", "No ", "", "null", "010"]})
    ran = ws.labeler("init", "tasks/mine.yaml", "--input", "tickets.csv", "--gold-field", "Kind")
    assert "labeler audit tasks/mine.labels.jsonl --gold-field Kind" in ran.out
    schema = read_definition(Path("tasks/mine.yaml"), {}).content["schema"]
    assert schema["properties"]["label"]["enum"] == ["010", "a, b: #c", "no"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--labels a,b", "--input"),
        ("--input tickets.csv", "name the labels"),
        ("--input tickets.csv --labels a", "at least 2"),
        ("--input tickets.csv --labels billing,other", "--text-field. It has: ticket_id, Y"),
        ("--input tickets.csv --labels a,b --text-field body", "called 'body'"),
        ("--input tickets.csv --gold-field Y --text-field Y", "must not read it"),
        ("reviews.yaml --input tickets.csv --labels a,b --text-field Y", "exists already"),
    ],
)
def test_a_task_that_cannot_be_written_says_why_and_writes_nothing(ws, flags, message):
    table({name: SECRETS[name] for name in ("ticket_id", "Y")})
    before = contents(".")
    ran = ws.labeler("init", *flags.split())
    assert (ran.status, message in ran.err, contents(".")) == (2, True, before), ran.err
