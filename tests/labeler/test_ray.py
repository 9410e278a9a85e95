"""`--ray`, on real Ray clusters on loopback."""

import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tests.simulator import Limits, responses
from tests.simulator.measures import peak_in_flight
from tests.workspace import JOURNAL, ROOT, RUN, contents, read_jsonl, wait_until, write_jsonl

PARTS = Path("checkpoints_jsonl/reviews.parts")
ON_ONE_MACHINE = ("--checkpoints", "alone", "--transport", "direct")


def lock_holders():
    """The processes that own a part's journal."""
    files = {path.stat().st_ino for path in PARTS.glob("*.lock")}
    locks = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    return [int(lock[4]) for lock in locks if lock[1] == "FLOCK" and int(lock[5].rpartition(":")[2]) in files]


def live_processes(session):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, its_session, *_ = path.read_text().rpartition(") ")[2].split()
            found += [path.parent.name] if int(its_session) == session and state != "Z" else []
    return found


def finish(process):
    err = process.communicate()[1]
    assert "Traceback" not in err
    return process.returncode, err


def spent():
    return sum(entry["usd"] for entry in read_jsonl(JOURNAL) if "model" in entry)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker to kill in /proc")
def test_two_nodes_lose_a_worker_a_node_and_the_driver_and_give_what_one_machine_gives(ws, monkeypatch):
    provider = ws.provider(script=lambda call: "No." if call.prompt.endswith("7") and not call.is_second_try else None)
    write_jsonl("rows.jsonl", [{"text": f"item {n % 500}"} for n in range(600)])
    assert ws.run(*ON_ONE_MACHINE).status == 0
    alone, calls = ws.output(), len(provider.calls)
    provider.calls.clear()
    provider.behaviour.latency = 0.2
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    cluster = ws.spawn([sys.executable, "-m", "tests.ray_cluster"], cwd=ROOT, stdin=subprocess.PIPE, stderr=None)
    on_ray = (*RUN, "--ray", cluster.stdout.readline().strip(), "--transport", "direct", "--concurrency", 8)

    driver = ws.start(*on_ray)
    wait_until(
        lambda: len(provider.calls) > 40 and len(lock_holders()) == 2 and driver.pid not in lock_holders(), driver
    )
    os.kill(lock_holders()[0], signal.SIGKILL)
    before = len(provider.calls)
    wait_until(lambda: len(provider.calls) > before + 80, driver)
    wait_until(lambda: len(lock_holders()) == 2 and driver.pid not in lock_holders(), driver)
    print(file=cluster.stdin, flush=True)
    before = len(provider.calls)
    wait_until(lambda: len(provider.calls) > before + 120, driver)
    driver.kill()
    assert driver.communicate()[0] == ""
    provider.behaviour.latency = 0.01
    assert "$0.00 over" not in ws.labeler("status").out

    assert finish(ws.start(*on_ray, "--workers", 1))[0] == 0
    cluster.communicate()
    assert (ws.output(), PARTS.exists()) == (alone, False)
    assert calls <= len(provider.calls) <= calls + 3 * 8
    assert max(Counter(entry["key"] for entry in read_jsonl(JOURNAL) if "key" in entry).values()) == 1
    assert peak_in_flight(provider) <= 2 * 8  # The simulator goes on with a dead worker's calls.


def test_local_workers_share_one_rate_limit_and_one_budget(ws):
    provider = ws.provider(latency=0.02, limits=Limits(rpm=2400, burst_seconds=3))
    ws.configure(run={"concurrency": None}, prices={"gpt-6-luna": {"input": 100, "output": 400}})
    ws.rows(900)
    ws.task(max_tokens=16)  # Small holds, or the first part could tie up the whole budget.
    status, err = finish(ws.start(*RUN, "--ray", "local", "--workers", 2, "--transport", "direct", "--budget", 3))
    assert (status, "the budget of $3.00" in err, "cost unknown" in err) == (3, True, False)
    assert "Limited by" in err
    assert 2.7 < provider.billed_dollars(100, 400) == pytest.approx(spent())
    assert spent() <= 3
    assert len({entry["part"] for entry in read_jsonl(JOURNAL) if "part" in entry}) >= 2
    assert [call for call in provider.calls if call.status == 429] == []
    assert b"SECRET" not in b"".join(contents(".").values())


@pytest.mark.skipif(sys.platform != "linux", reason="looks for stray processes in /proc")
def test_ctrl_c_saves_the_workers_calls_in_flight_and_leaves_no_process(ws):
    provider = ws.provider(latency=0.5)
    ws.rows(400)
    driver = ws.start(*RUN, "--ray", "local", "--workers", 2, "--transport", "direct", start_new_session=True)
    wait_until(lambda: len(provider.calls) > 40, driver)
    os.killpg(driver.pid, signal.SIGINT)
    status, err = finish(driver)
    assert (status, "same command again" in err, PARTS.exists()) == (130, True, False)
    assert f"{len(provider.calls)}/400 rows in" in err
    assert f"{len(provider.calls)}/400" in ws.labeler("status").out
    wait_until(lambda: not live_processes(driver.pid))
    provider.behaviour.latency = 0
    assert (ws.run("--transport", "direct").status, len(provider.calls)) == (0, 400)


def test_the_failures_in_a_killed_runs_parts_are_tried_again_as_its_own_would_be(ws):
    provider = ws.provider(script=lambda call: responses.error(400, "No") if call.prompt.endswith("1") else None)
    ws.configure(llm={"logprobs": False})
    ws.rows(3)
    ws.run("--checkpoints", "worker")
    PARTS.mkdir(parents=True)
    Path("worker", JOURNAL.name).rename(PARTS / "0.journal.jsonl")
    provider.behaviour.script = None
    assert (ws.run().status, ws.statuses(), len(provider.calls)) == (0, ["ok"] * 3, 4)


def test_stored_parts_are_taken_in_once_by_a_run_without_ray(ws):
    stored = ROOT / "tests/fixtures/parts_v1"
    provider = ws.provider()
    ws.configure(llm={"provider_name": "fixture"})
    ws.rows(3)
    for _ in range(2):  # The second time is as if the first had been killed before it removed the part.
        shutil.copytree(stored, PARTS)
        assert (ws.run().status, len(provider.calls), PARTS.exists()) == (0, 1, False)
        assert sum("model" in entry for entry in read_jsonl(JOURNAL)) == 3
        assert sum("hold" in entry for entry in read_jsonl(JOURNAL)) == 1


def test_an_export_and_a_dry_run_read_open_parts_and_leave_them_alone(ws):
    provider = ws.provider()
    ws.configure(llm={"provider_name": "fixture", "model": "gpt-4o-mini"})
    ws.rows(3)
    assert ws.run("--budget", 0).status == 3
    shutil.copytree(ROOT / "tests/fixtures/parts_v1", PARTS)
    before = contents(PARTS), JOURNAL.read_bytes()
    estimate = ws.run("--dry-run").out
    assert ("1 of 3" in estimate, "so far: $0.000024 (up to $0.000367 more" in estimate) == (True, True)
    assert ws.labeler("export", "--output", "so-far.jsonl").status == 0
    assert [line["output"] for line in read_jsonl(Path("so-far.jsonl"))] == [{"label": "negative"}] * 2
    assert ((contents(PARTS), JOURNAL.read_bytes()), provider.calls) == (before, [])

    assert ws.run("--budget", 1).status == 0
    spent = ws.run("--dry-run").out
    shutil.copytree(ROOT / "tests/fixtures/parts_v1", PARTS)  # Taken in, but not yet removed: no bill counts twice.
    assert ws.run("--dry-run").out == spent


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--ray", "local", "--batch"), "--batch"),
        (("--ray", "local", "--model", "local:any"), "serve it"),
        (("--workers", "2"), "--ray"),
    ],
)
def test_what_cannot_go_with_it_is_refused(ws, flags, words):
    ws.rows(3)
    ran = ws.run(*flags)
    assert (ran.status, words in ran.err) == (2, True)


def test_a_wrong_address_is_refused_at_once(ws):
    ws.rows(3)
    status, err = finish(ws.start(*RUN, "--ray", "127.0.0.1:1"))
    assert (status, "cannot reach Ray" in err) == (2, True)
