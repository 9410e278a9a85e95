"""Never pay twice, never reuse a stale answer, and lose only the calls in flight."""

import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from labeler.engine.journal import disk_map
from tests.simulator import Response, responses
from tests.workspace import JOURNAL, ROOT, RUN, TASK, read_jsonl, wait_until, write_jsonl


def test_a_second_run_makes_no_call_and_needs_no_key(ws, monkeypatch):
    provider = ws.provider(key="other")
    monkeypatch.setenv("OPENAI_API_KEY", "other")
    ws.rows(20)
    assert ws.run().status == 0
    first = Path("out.jsonl").read_bytes()
    monkeypatch.delenv("OPENAI_API_KEY")
    assert ws.run("--concurrency", 3, "--max-tokens", 900, "--transport", "direct").status == 0
    assert (len(provider.calls), Path("out.jsonl").read_bytes()) == (20, first)


def test_reordered_added_and_equal_rows_cost_only_the_new_ones(ws):
    provider = ws.provider(latency=0.05)
    ws.rows(10)
    ws.run()
    before = {row["id"]: row["output"] for row in ws.output()}
    write_jsonl("rows.jsonl", [{"id": "new", "text": "fresh"}] * 5 + read_jsonl("rows.jsonl")[::-1])
    ws.run()
    assert len(provider.calls) == 11
    assert [(row["id"], row["output"]) for row in ws.output()[5:]] == list(before.items())[::-1]


@pytest.mark.parametrize(
    "change",
    [
        lambda ws: ws.task(system="Another prompt."),
        lambda ws: ws.task(temperature=0.5),
        lambda ws: ws.task(schema={**TASK["schema"], "description": "changed"}),
        lambda ws: ws.configure(llm={"model": "another"}),
        lambda ws: ws.configure(llm={"extra_body": {"top_p": 0.5}}),
        lambda ws: ws.configure(llm={"provider_name": "another"}),
    ],
)
def test_whatever_shapes_a_reply_reruns_it(ws, change):
    provider = ws.provider()
    ws.rows(3)
    ws.run()
    change(ws)
    ws.run()
    assert len(provider.calls) == 6


def test_a_server_that_moves_keeps_its_replies_under_its_old_name(ws):
    old = ws.provider()
    ws.rows(3)
    ws.run()
    new = ws.provider()
    ws.configure(llm={"provider_name": old.url})
    assert (ws.run().status, len(new.calls)) == (0, 0)


def test_a_raised_cap_reruns_only_the_truncated_rows(ws):
    long = '{"label": "positive"}' + " " * 400
    provider = ws.provider(script=lambda call: long if call.prompt.endswith(" 3") else None)
    ws.rows(10)
    ws.run("--max-tokens", 20)
    assert ws.output()[3]["status"] == "truncated"
    assert "--max-tokens" in ws.output()[3]["reason"]
    ws.run("--max-tokens", 20)
    assert len(provider.calls) == 10
    ws.run("--max-tokens", 200)
    assert (len(provider.calls), ws.statuses()) == (11, ["ok"] * 10)


def test_a_changed_check_costs_only_the_rows_that_now_fail_it(ws):
    provider = ws.provider(script=lambda call: '{"n": 1}' if call.is_second_try else f'{{"n": {call.prompt[-1]}}}')
    source = """
from pydantic import BaseModel, field_validator
class Review(BaseModel):
    n: int
    @field_validator("n")
    @classmethod
    def small(cls, n):
        if n > LIMIT:
            raise ValueError("too large")
        return n
"""
    ws.task(schema="models.py:Review")
    ws.rows(10)
    for limit, calls in (("100", 10), ("7", 12)):
        Path("models.py").write_text(source.replace("LIMIT", limit))
        assert (ws.run().status, len(provider.calls)) == (0, calls)
    assert [row["output"]["n"] for row in ws.output()] == [0, 1, 2, 3, 4, 5, 6, 7, 1, 1]


def test_a_rerun_tries_errors_again_and_retry_failed_tries_the_rest(ws):
    bad = {"0": responses.error(400, "No"), "1": "not JSON", "2": responses.completion(None, refusal="No")}
    provider = ws.provider(script=lambda call: bad.get(call.prompt[-1]))
    ws.configure(llm={"logprobs": False})
    ws.rows(4)
    assert (ws.run().status, ws.statuses()) == (1, ["error", "invalid", "refused", "ok"])
    assert [row["output"] for row in ws.output()[:3]] == [None] * 3
    assert ws.output()[1]["raw_reply"] == "not JSON"
    bad.clear()
    assert (ws.run().status, ws.statuses()) == (1, ["ok", "invalid", "refused", "ok"])
    assert (ws.run("--retry-failed").status, ws.statuses()) == (0, ["ok"] * 4)
    assert len(provider.calls) == 5 + 1 + 2


def test_any_cut_or_damaged_byte_costs_only_the_lines_it_touches(ws):
    provider = ws.provider()
    ws.rows(8)
    ws.run("--transport", "direct")
    whole, expected, chance = JOURNAL.read_bytes(), ws.output(), random.Random(1)
    for _ in range(12):
        cut, spot = chance.randrange(len(whole) // 2, len(whole)), chance.randrange(len(whole) // 3)
        spot += whole[spot] == 10
        spoiled = whole[:spot] + b"~" + whole[spot + 1 : cut]
        JOURNAL.write_bytes(spoiled)
        intact = set(spoiled.splitlines()) & set(whole.splitlines()[1:])
        before = len(provider.calls)
        ran = ws.run("--transport", "direct")
        assert "skipped 1 damaged line" in ran.err
        assert (ran.status, ws.output(), len(provider.calls) - before) == (0, expected, 8 - len(intact))
        ws.run()
        assert len(provider.calls) - before == 8 - len(intact)


def test_a_last_line_that_lacks_only_its_newline_is_kept(ws):
    provider = ws.provider()
    ws.rows(3)
    ws.run()
    JOURNAL.write_bytes(JOURNAL.read_bytes().rstrip())
    ws.rows(4)
    ws.run()
    assert "damaged" not in ws.run().err
    assert len(provider.calls) == 4


def test_a_journal_of_format_1_still_opens(ws):
    shutil.copytree(ROOT / "tests/fixtures/checkpoints_v1", "checkpoints_jsonl")
    provider = ws.provider()
    ws.configure(llm={"provider_name": "fixture"})
    ws.rows(4)
    assert "4/4" in ws.labeler("status").out
    assert (ws.run().status, ws.statuses(), provider.calls) == (1, ["ok", "ok", "invalid", "ok"], [])


def test_one_process_owns_a_journal(ws):
    provider = ws.provider(script=lambda call: Response(wire="hang"))
    ws.rows(1)
    process = ws.start(*RUN, "--transport", "direct")
    wait_until(lambda: provider.calls, process)
    ran = ws.run()
    assert (ran.status, len(provider.calls)) == (2, 1)
    assert "in use by another run" in ran.err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_calls_in_flight_and_says_how_to_resume(ws, stop):
    provider = ws.provider(latency=0.2)
    ws.rows(200)
    process = ws.start(*RUN, "--transport", "direct")
    wait_until(lambda: len(provider.calls) > 20, process)
    process.send_signal(stop)
    _, err = process.communicate()
    assert (process.returncode, Path("out.jsonl").exists()) == (130, False)
    assert "run the same command again" in err
    assert "Traceback" not in err
    provider.behaviour.latency = 0
    assert (ws.run().status, len(provider.calls)) == (0, 200)


def test_kills_cost_only_the_calls_in_flight(ws):
    provider, chance = ws.provider(latency=0.01), random.Random(0)
    ws.rows(400)
    for _ in range(4):
        target = len(provider.calls) + chance.randint(1, 80)
        process = ws.start(*RUN, "--transport", "direct", "--concurrency", 8)
        wait_until(lambda: len(provider.calls) >= target, process)  # noqa: B023
        process.kill()
        process.wait()
    assert ws.run().status == 0
    assert [row["id"] for row in ws.output()] == [f"r{n}" for n in range(400)]
    assert max(Counter(line.get("key") for line in read_jsonl(JOURNAL)).values()) == 1
    assert len(provider.calls) <= 400 + 4 * 8


def test_a_failed_write_stops_the_run_and_it_resumes_whole(ws):
    provider = ws.provider()
    ws.rows(400)
    full_disk = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))  # noqa: E731
    process = ws.start(*RUN, "--transport", "direct", preexec_fn=full_disk)
    _, err = process.communicate()
    assert (process.returncode, "cannot write to" in err, "Traceback" in err) == (3, True, False)
    assert ("could not be saved" in err, "so far is saved" in err) == (True, False)
    assert len(provider.calls) < 200
    assert (ws.run().status, ws.statuses()) == (0, ["ok"] * 400)
    assert len(provider.calls) <= 400 + 16


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--checkpoints small --output out.jsonl", "small"),
        ("--checkpoints small --output out.jsonl --batch", "small"),
        ("--output small/out.jsonl", "small/out.jsonl"),
        ("--output out.xlsx", "TMPDIR"),
    ],
)
def test_a_disk_that_is_really_full_is_named_and_the_run_resumes_whole(ws, flags, named):
    Path("small").mkdir()
    on_a_small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=64k tmpfs small && eval "$0"']
    if not shutil.which("unshare") or subprocess.run([*on_a_small_disk, "true"]).returncode:
        pytest.skip("cannot mount a private tmpfs")
    provider = ws.provider()
    ws.configure(run={"batch_poll": 0.02})
    write_jsonl("rows.jsonl", [{"text": f"{n} " + "long " * 200} for n in range(100)])
    run = f'"{sys.executable}" -m labeler run reviews.yaml --input rows.jsonl --config config.yaml --transport direct'
    twice = f"{run} {flags}; echo exit $?; mount -o remount,size=9m small; {run} {flags}; echo exit $?"
    named = str(Path("small").absolute()) if named == "TMPDIR" else named
    out, err = ws.spawn([*on_a_small_disk, f"export TMPDIR=$PWD/small; {twice}"]).communicate()
    assert (out.startswith("exit 3\nLabelled 100/100"), out.endswith("exit 0\n")) == (True, True), out + err
    assert (f"cannot write to {named}" in err, "Traceback" in err) == (True, False), err
    assert len(provider.calls) <= 100 + 16


def test_no_room_for_the_index_stops_the_run_and_costs_no_reply(ws, monkeypatch):
    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.executescript("PRAGMA page_size = 512; PRAGMA max_page_count = 2")
        return database

    provider, connect = ws.provider(latency=0.05, spread=1), sqlite3.connect
    ws.rows(150)
    monkeypatch.setattr(disk_map, "_MOST_IN_MEMORY", 20)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        ran = ws.run("--transport", "direct")
    assert (ran.status, "TMPDIR" in ran.err) == (3, True)
    assert (ws.run("--transport", "direct").status, len(provider.calls)) == (0, 150)
    assert [row["id"] for row in ws.output()] == [f"r{n}" for n in range(150)]


def test_memory_does_not_grow_with_the_rows(ws):
    source = """
import gc, itertools, sys, pydantic
from labeler.engine.journal import disk_map
disk_map._MOST_IN_MEMORY, replies = 32, itertools.count()
class Review(pydantic.BaseModel):
    label: str
    def model_post_init(self, _):
        if next(replies) % 1600 in range(200, 264, 8):
            gc.collect()
            print(sys.getallocatedblocks())
"""
    Path("models.py").write_text(source)
    ws.task(schema="models.py:Review")
    ws.provider()
    ws.rows(2000)
    blocks = [int(line) for line in ws.start(*RUN, "--transport", "direct").communicate()[0].splitlines()[:16]]
    assert min(blocks[8:]) - min(blocks[:8]) < 1600
