"""The Make targets, run as a user runs them."""

import json
import os
import random
import signal
import sys
from pathlib import Path

import pytest

from tests.tiny_encoder import build_tiny_encoder
from tests.workspace import ROOT, results, wait_until


@pytest.fixture
def make(ws, monkeypatch):
    for inherited in ("MAKEFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(inherited, raising=False)
    ws.esconv()
    ws.configure(llm={"transport": "direct"})

    def start(*arguments):
        command = ["make", "-f", ROOT / "Makefile", "-o", "install", f"VENV={sys.prefix}", "CONFIG=config.yaml"]
        return ws.spawn([*command, *arguments], start_new_session=True)

    def run(*arguments):
        process = start(*arguments)
        return "".join(process.communicate()), process.returncode

    run.start = start
    return run


def test_make_all_goes_from_dialogues_to_a_report(ws, make):
    ws.provider()
    ws.esconv(12)
    train = {
        "encoder": str(build_tiny_encoder(Path("encoder").resolve())),
        "heads": 2,
        "epochs": 1,
        "crisis_label": None,
    }
    ws.configure(llm={"transport": "direct"}, train=train, eval={"resamples": 100})
    printed, status = make("all", "DATA=ESConv.json", "OUT=it's $5 data")
    assert status == 0, printed
    assert set(json.loads(Path("it's $5 data/eval_report.json").read_text())["per_label"]) == {
        "V1",
        "V2",
        "V3",
        "V4",
        "V5",
    }
    assert "sample.size" in printed
    Path("it's $5 data/labeled").rename("my labels")
    printed, status = make("eval", "OUT=it's $5 data", "LABELED=my labels")
    assert (status, "macro-F1" in printed) == (0, True)


def test_a_killed_make_label_gives_the_same_files_as_an_unbroken_one(ws, make):
    provider, chance = ws.provider(latency=0.01), random.Random(0)
    assert make("synth", "label", "OUT=whole", "CHECKPOINTS=other")[1] == 0
    needed = len(provider.calls)
    make("synth")
    for _ in range(4):
        target, process = len(provider.calls) + chance.randint(20, 80), make.start("label", "CONCURRENCY=6")
        wait_until(lambda: len(provider.calls) >= target, process)  # noqa: B023
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    assert "make label" in make("train")[0]
    assert make("label")[1] == 0
    assert results("data") == results("whole")
    calls = len(provider.calls)
    assert calls <= 2 * needed + 4 * 6
    assert (make("label")[1], len(provider.calls)) == (0, calls)


@pytest.mark.parametrize(("target", "first"), [("label", "make synth"), ("train", "make label"), ("eval", "make ")])
def test_a_target_with_no_inputs_names_the_one_to_run_first(make, target, first):
    printed, status = make(target)
    assert (status != 0, f"Run `{first}" in printed) == (True, True)


def test_a_misspelt_variable_is_refused_before_any_call(ws, make):
    provider = ws.provider()
    printed, status = make("synth", "BUGDET=2")
    assert (status, "BUGDET: no such variable" in printed, provider.calls) == (2, True, [])


@pytest.mark.parametrize(
    ("target", "given"), [("demo", "DRY_RUN=1"), ("demo", "BUDGET=0"), ("demo", "LIMIT=1"), ("all", "LABELED=x")]
)
def test_a_variable_that_the_target_would_ignore_is_refused(make, target, given):
    printed, status = make("-n", target, "MODEL=gpt-4o-mini", given)
    assert (status, f"`make {target}` does not take {given.partition('=')[0]}." in printed) == (2, True)
    assert make("-n", target, "MODEL=gpt-4o-mini", "OUT=elsewhere")[1] == 0


def test_limited_or_outdated_output_never_counts_as_finished(ws, make):
    provider = ws.provider()
    assert make("synth", "label", "LIMIT=4")[1] == 0
    assert len(provider.calls) <= 12
    assert "cut short" in make("label")[0]
    assert "cut short" in make("train")[0]
    make("synth", "label")
    make("synth", "SEED=1")
    assert "outdated" in make("train")[0]
    ws.configure(synth={"controls": False})
    assert "other settings" in make("label", "DRY_RUN=1")[0]
