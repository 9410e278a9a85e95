"""What every `labeler` and `trainer` command has in common: its flags, its errors and its exit statuses."""

import argparse
import io
import json
import re
import shlex
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import pytest

from labeler import cli as labeler
from labelwright.errors import InputError
from labelwright.esconv.layout import Layout
from labelwright.settings import CONFIGS, load_settings
from tests.labeler.conftest import ws  # noqa: F401
from tests.workspace import ROOT, Ran, contents
from trainer import cli as trainer

PROGRAMS = {"labeler": labeler, "trainer": trainer}
COMMANDS = {
    f"{program} {name}": command
    for program, cli in PROGRAMS.items()
    for name, command in cli.program().commands.items()
}
NEEDS = {
    "labeler run": "reviews.yaml --input in.csv --output out.csv",
    "labeler export": "--output out.csv",
    "labeler review": "out.csv",
    "labeler audit": "out.csv",
    "labeler compare": "a.csv b.csv",
    "labeler score": "grammar out.csv",
    "labeler convert": "grammar --input in.csv",
    "labeler distil": "reviews.yaml --input in.csv --output-dir out",
    "labeler generate": "netconfig --input . --output-dir out",
    "trainer predict": "--input in.csv",
    "trainer rerank": "--input in.csv",
    "trainer triage": "--input in.csv",
}
MODEL = ROOT / "tests/trainer/stored/model_v2"
TURN = {"session_id": "s", "turn_id": 2, "context_turns": [], "response": "You must do it."}


@pytest.fixture
def typed(ws, capsys):  # noqa: F811
    def run(line):
        program, *words = shlex.split(line)
        try:
            status = PROGRAMS[program].main(words)
        except SystemExit as leaving:
            status = leaving.code
        return Ran(status, *capsys.readouterr())

    return run


def flags():
    for name, command in COMMANDS.items():
        yield from ((name, action) for action in command._actions if action.option_strings)


def test_a_flag_takes_the_same_kind_of_value_in_every_command():
    kinds = defaultdict(set)
    for _, action in flags():
        kinds[action.option_strings[0]].add((action.metavar, action.nargs, type(action)))
    assert len(kinds) > 40
    kinds["--input"].remove(("DIR", None, argparse._StoreAction))  # `labeler generate` reads a folder of devices.
    assert {flag: found for flag, found in kinds.items() if len(found) > 1} == {}


def test_every_flag_has_help_and_both_spellings():
    for name, action in flags():
        assert action.help not in (None, argparse.SUPPRESS), (name, action.dest)
        assert "default" not in re.sub(r"\(default: [^()]+\)$|packaged defaults", "", action.help), (name, action.dest)
        assert COMMANDS[name]._option_string_actions[f"--{action.dest}"] is action
        assert action.option_strings[-1] == f"--{action.dest.replace('_', '-')}"


def test_the_defaults_in_help_are_those_of_the_packaged_config():
    settings = load_settings()
    said = {
        (name, action.dest): default[1].replace("OUT", str(settings.paths.out_dir))
        for name, action in flags()
        if (default := re.search(r"\(default: (.+)\)$", action.help))
    }
    layout = Layout.of(settings)
    expected = {
        ("labeler all", "seed"): settings.seed,
        ("labeler all", "out_dir"): settings.paths.out_dir,
        ("labeler all", "checkpoints"): settings.paths.checkpoints,
        ("labeler demo", "out_dir"): load_settings(CONFIGS / "demo.yaml").paths.out_dir,
        ("trainer train", "input_dir"): layout.labeled,
        ("trainer train", "output_dir"): layout.model,
        ("trainer eval", "output"): layout.report,
    }
    for name, command in COMMANDS.items():
        fields = command.get_default("layout_fields") or {}
        expected |= {(name, flag): getattr(layout, field) for flag, field in fields.items()}
    assert {key: said[key] for key in expected} == {key: str(value) for key, value in expected.items()}


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_program_gives_its_version_and_its_exit_statuses(typed, program):
    assert typed(f"{program} --version") == Ran(0, f"{program} (Labelwright) {version('labelwright')}\n", "")
    ran = typed(f"{program} --help")
    assert (ran.status, "3 stopped and resumable" in " ".join(ran.out.split())) == (0, True)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_checks_its_config_first(typed, name):
    assert typed(f"{name} --help").out.startswith(f"usage: {name} ")
    before = contents(".")
    ran = typed(f"{name} {NEEDS.get(name, '')} --config gone.yaml")
    assert (ran, contents(".")) == (Ran(2, "", "error: gone.yaml does not exist. Check the path.\n"), before)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("labeler", "start with a command: demo, init, run"),
        ("trainer --config x train", "start with a command: train"),
        ("labeler rnu", "did you mean run?"),
        ("labeler train", "Run `trainer train`"),
        ("trainer audit", "Run `labeler audit`"),
        ("labeler run reviews.yaml --inptu in.csv --output out.csv", "did you mean --input?"),
        ("labeler run reviews.yaml --input in.csv", "required: --output. See `labeler run --help`."),
        ("labeler run reviews.yaml --input in.csv --output labels/", "labels/ names a folder"),
        ("labeler run reviews.yaml --input= --output out.csv", "--input: the path is empty"),
        ("labeler run reviews.yaml --input ~$open.xlsx --output out.csv", "~$open.xlsx does not exist"),
        ("labeler run reviews.yaml --input reviews.csv --output out.csv --set schema=~data/s.json", "~data/s.json"),
        ("labeler run reviews.yaml --input reviews.csv --output out.csv --set examples=~data/e.csv", "~data/e.csv"),
        ("labeler status --checkpoints ~data/journals", "~data/journals holds no job"),
        ("labeler audit --input out.csv", "no flag --input. See `labeler audit --help`."),
        ("labeler all --bugdet=2", "did you mean --budget?"),
        ("labeler all --budget $2", "'$2' is not a number of dollars"),
        ("labeler all --budget nan", "'nan' is not a number of dollars"),
        ("labeler all --rpm inf", "'inf' is not a number above 0"),
        ("labeler all --concurrency 0", "'0' is not a whole number above 0"),
        ("labeler all --input a.json --data_dir raw", "not allowed with"),
        ("labeler all --out-dir reviews.yaml", "reviews.yaml is a file, and a folder is needed"),
        ("labeler review out.csv --port 99999", "not a port"),
        ("labeler status", "holds no job. Start one"),
        ("trainer train --input-dir reviews.yaml", "reviews.yaml is a file"),
        ("trainer predict --model m --input in.csv", "did you mean --model-dir?"),
    ],
)
def test_a_slip_gets_one_line_and_status_2(typed, line, words):
    ran = typed(line)
    assert (ran.status, ran.out, ran.err.count("\n"), ran.err[:7]) == (2, "", 1, "error: ")
    assert words in ran.err


def test_steps_may_be_repeated_and_run_in_their_own_order(ws):  # noqa: F811
    ws.esconv(12)
    ws.provider()
    assert ws.labeler("all", "--steps", "synth", "--steps", "sample", "--transport", "direct").status == 0
    assert (Path("data/sessions_synth_200.json").exists(), Path("data/splits").exists()) == (True, False)


def test_a_column_name_with_a_space_is_explained(ws):  # noqa: F811
    ws.rows(1)
    ws.task(user="{{ Review text }}")
    assert "got 'text'. Fix the Jinja there. A column `My Field` is {{ my_field }}." in ws.run().err


def test_a_dash_is_a_standard_stream_to_the_trainer_too(typed, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(TURN).encode())))
    ran = typed(f"trainer predict --model-dir {shlex.quote(str(MODEL))} --input - --output -")
    assert (ran.status, json.loads(ran.out)["session_id"], Path("-").exists()) == (0, "s", False)


def test_a_report_is_not_written_under_another_formats_name(typed):
    Path("test.jsonl").write_text(json.dumps(TURN))
    ran = typed(f"trainer eval --model-dir {shlex.quote(str(MODEL))} --test-data test.jsonl --output report.csv")
    assert (ran.status, "Try report.json" in ran.err, Path("report.csv").exists()) == (2, True, False)


def test_a_detector_given_plain_strings_says_what_takes_them():
    from trainer import Detector

    with pytest.raises(InputError, match=r"row 1 is a string.*check\(text\)"):
        list(Detector.load(MODEL).predict(["You must do it."]))


@pytest.mark.parametrize("theirs", ["labeled/labeled_turns_train.jsonl", "models/detector/detector.json", "splits/a"])
def test_the_demo_keeps_out_of_a_real_jobs_folder(typed, theirs):
    Path("data", theirs).parent.mkdir(parents=True)
    Path("data", theirs).write_text("{}")
    before = contents(".")
    ran = typed("labeler demo --out-dir data --model local:nowhere")
    assert (ran.status, "holds a real job" in ran.err, contents(".")) == (2, True, before)
