"""What a service does across kills, signals and restarts."""

import json
import shutil
import signal
from collections import Counter

import pytest

from tests.service import CONCURRENCY, Server, form, provider, rows
from tests.workspace import ROOT, TASK, wait_until

STORED = ROOT / "tests/fixtures/service_v1"
KEYED = form(b"text\nitem\n", task='user: "{{ text }}"', budget="2")
KEYED[1]["Idempotency-Key"] = "once"
KEYED_IN_VERSION_1 = {
    "key_digest": "200651a8b2d5912f692db89468a7d47d86a3ed6844f48f1b15f2be1d9c9a7e5e",
    "body_digest": "b0bcc006a9ef316c170b16574801656797e49c192ec864204daf7f23289cf714",
}


@pytest.fixture
def simulator():
    with provider() as simulator:
        yield simulator


def test_jobs_go_on_after_a_kill_and_after_sigterm_and_a_cancelled_one_does_not(tmp_path, simulator):
    (tag, given), (other, unwanted) = rows(40), rows(9)
    order, key, allowed = {"task": TASK, "rows": given}, {"Idempotency-Key": "once"}, [12]
    simulator.holds.append(lambda prompt: other in prompt and allowed[0] == 12)
    simulator.holds.append(lambda prompt: tag in prompt and simulator.arrived.index(prompt) >= allowed[0])
    with Server(tmp_path, simulator, token=None) as server:
        job = server.start().call("POST", "/jobs", order, key).headers["location"]
        wait_until(lambda: len(simulator.sent(tag)) == 12 + CONCURRENCY)
        server.until(job, lambda status: status["progress"]["done"] == 12)
        seen = server.call("GET", f"{job}/results?wait=false").lines
        cancelled = server.submit(unwanted)
        server.call("POST", f"{cancelled}/cancel")
        server.kill()
        with (server.state / job[1:] / "results.jsonl").open("ab") as results:
            results.write(b'{"cursor":torn')

        server.start()
        wait_until(lambda: len(simulator.sent(tag)) == 12 + 2 * CONCURRENCY)
        with server.opened("GET", f"{job}/results") as stream:
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: "calls in flight" in server.log())
            allowed[0] = 99
            assert len(stream.read().splitlines()) == 12 + CONCURRENCY
        assert server.process.wait(120) == 0

        rest = server.start().call("GET", f"{job}/results?after={seen[-1]['cursor']}").lines
        assert sorted(line["row"] for line in seen + rest) == list(range(1, 41))
        assert Counter(Counter(simulator.sent(tag)).values()) == {1: 40 - CONCURRENCY, 2: CONCURRENCY}
        assert server.call("POST", "/jobs", order, key).json["id"] in job
        assert (server.status(cancelled)["state"], simulator.sent(other)) == ("cancelled", [])
        assert server.token not in server.log()
        assert (server.state / "token").stat().st_mode & 0o077 == 0


def stored_state(tmp_path):
    shutil.copytree(STORED, tmp_path / "service_state")
    [folder] = (tmp_path / "service_state/jobs").iterdir()
    return folder, f"/jobs/{folder.name}"


def test_stored_jobs_go_on_and_expire_but_never_under_another_model(tmp_path, simulator):
    folder, job = stored_state(tmp_path)
    damaged = shutil.copytree(folder, folder.with_name("job_" + "0" * 20))
    (damaged / "job.json").write_text("{")
    moved = shutil.copytree(folder, folder.with_name("job_" + "1" * 20))
    record = json.loads((folder / "job.json").read_text())
    (moved / "job.json").write_text(json.dumps(record | {"provider_digest": "another", "model": "earlier-model"}))
    expired = shutil.copytree(folder, folder.with_name("job_" + "2" * 20))
    (expired / "job.json").write_text(json.dumps(record | {"state": "stopped", "ended_at": "2020-01-01T00:00:00Z"}))
    (expired / "output.reviews.jsonl").write_text("")
    reviewed = shutil.copytree(expired, folder.with_name("job_" + "3" * 20))
    shutil.copy(ROOT / "tests/fixtures/reviews_v1/labels.reviews.jsonl", reviewed / "output.reviews.jsonl")
    keyed = shutil.copytree(folder, folder.with_name("job_" + "4" * 20))
    ended = {"state": "cancelled", "ended_at": "2999-01-01T00:00:00Z"}
    (keyed / "job.json").write_text(json.dumps(record | ended | KEYED_IN_VERSION_1))
    [paused] = (STORED.with_name("service_v2") / "jobs").iterdir()
    trial = f"/jobs/{shutil.copytree(paused, folder.with_name(paused.name)).name}"
    llm = {"transport": "direct", "provider_name": "stored"}
    with Server(tmp_path, simulator, llm=llm, run={"rpm": 600}) as server:
        assert [line["id"] for line in server.start().output(job)] == ["r0", "r1", "r2"]
        assert simulator.arrived == ["Review: item 2"]
        assert server.status(job)["spend"]["calls"] == 3
        [field] = server.call("GET", f"{job}/queue").json["fields"]
        assert (field["options"], field["is_open"]) == (["positive", "negative"], False)
        assert [server.status(each)["name"] for each in (job, trial)] == ["Job e68e3c", "A trial"]
        assert server.status(trial)["state"] == "paused"
        server.call("POST", f"{trial}/resume")
        assert (len(server.output(trial)), len(simulator.arrived)) == (3, 2)
        assert server.call("POST", "/jobs", *KEYED).json["id"] == keyed.name
        status = server.ended(f"/jobs/{moved.name}")
        assert (status["state"], status["spend"]["calls"]) == ("stopped", 2)
        assert "earlier-model" in status["reason"]
        wait_until(lambda: not list(server.state.rglob(expired.name)))
        assert damaged.exists()
        assert server.status(f"/jobs/{reviewed.name}")["expires_at"] is None
        assert f"{damaged.name}/job.json cannot be read" in server.log()
        assert 'labeler_limit_per_minute{unit="requests"} 600' in server.call("GET", "/metrics").body.decode()


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"run": {"batch": True}}, "run.batch"),
        ({"service": {"tasks": {"mine": "absent.yaml"}}}, "absent.yaml"),
        ({"run": {"budget": 1}, "llm": {"model": "unpriced"}}, "prices"),
    ],
)
def test_a_server_that_could_not_work_does_not_start(ws, config, said):
    ws.configure(**config)
    ran = ws.labeler("serve", "--port", "0")
    assert (ran.status, said in ran.err) == (2, True)


def test_a_job_from_a_newer_version_is_left_alone(ws, tmp_path):
    folder, _ = stored_state(tmp_path)
    (folder / "job.json").write_text('{"version": 3}')
    assert "newer Labelwright" in ws.labeler("serve", "--port", "0").err
    assert (folder / "replies.journal.jsonl").exists()
