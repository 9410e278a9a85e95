"""`--batch`, against the simulator's Files and Batch APIs."""

import json
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from labeler.engine.batch import rounds
from labeler.engine.journal import file as journal
from labeler.providers.http import endpoint
from tests.simulator import BatchRules, Response, responses
from tests.workspace import JOURNAL, KEY, ROOT, RUN, contents, read_jsonl, results, wait_until, write_jsonl

DEAR = {"gpt-6-luna": {"input": 1000, "output": 4000}}
WINDOW = {"endpoint": "/v1/chat/completions", "completion_window": "24h"}


@pytest.fixture
def ws(ws):
    ws.configure(run={"batch_poll": 0.02}, prices=DEAR)
    ws.rows(30)
    return ws


def sizes(provider):
    return [len(provider.batches.requests(batch)) for batch in provider.batches.made.values()]


def spent():
    return sum(entry["usd"] for entry in read_jsonl(JOURNAL) if "model" in entry)


def quit_after_each_submission(provider):
    """Stands for a closed laptop: the first look at a new batch ends the run."""
    routes = []

    def script(route, _):
        routes.append(route)
        return responses.STOPS["401"][1] if routes[-2:-1] == ["create"] else None

    provider.batches.rules.script = script


def leave_a_batch_open(ws, provider):
    provider.batches.rules.is_held = True
    process = ws.start(*RUN, "--batch")
    wait_until(lambda: any(batch["status"] == "in_progress" for batch in provider.batches.made.values()), process)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def test_it_gives_what_calls_give_at_half_the_price_and_calls_reuse_it(ws):
    provider = ws.provider()
    write_jsonl("rows.jsonl", [{"text": f"line\u2028{n % 20} 한글"} for n in range(30)])
    assert ws.run("--checkpoints", "live").status == 0
    by_calls, full_price = ws.output(), provider.billed_dollars(1000, 4000)
    assert ws.run("--batch").status == 0
    assert (ws.output(), sizes(provider), spent()) == (by_calls, [20], pytest.approx(full_price / 2))
    assert (ws.run().status, ws.run("--batch").status, len(provider.calls)) == (0, 0, 40)
    assert "unconfirmed" not in ws.labeler("status").out


def test_rows_done_by_calls_stay_out_and_a_dry_run_halves_the_price(ws):
    provider = ws.provider()
    ws.run("--limit", 10)
    costs = [float(ws.run("--dry-run", *flags).out.split("$")[1].split()[0]) for flags in ((), ("--batch",))]
    assert costs[1] == pytest.approx(costs[0] / 2, rel=0.01)
    assert (ws.run("--batch").status, sizes(provider)) == (0, [20])


def test_an_invalid_reply_gets_one_more_try_in_the_next_round(ws):
    def script(call):
        return "No." if call.prompt.endswith(" 3") or (call.prompt.endswith(" 4") and not call.is_second_try) else None

    provider = ws.provider(script=script)
    assert ws.run("--batch").status == 0
    assert (sizes(provider), Counter(ws.statuses())) == ([30, 2], {"ok": 29, "invalid": 1})
    assert (ws.run("--batch", "--retry-failed").status, sizes(provider)[2:]) == (0, [1, 1])
    assert all(call.in_batch for call in provider.calls)


def test_an_expired_batch_keeps_its_finished_replies_and_only_the_rest_go_again(ws):
    provider = ws.provider(batch=BatchRules(expire_after=(12, 0)))
    assert ws.run("--batch").status == 0
    assert (sizes(provider), len(provider.calls), ws.statuses()) == ([30, 18, 18], 30, ["ok"] * 30)


def test_batches_that_never_get_anywhere_stop_the_run(ws):
    provider = ws.provider(batch=BatchRules(expire_after=(0,) * 9))
    ran = ws.run("--batch")
    assert (ran.status, "no request answered" in ran.err, sizes(provider)) == (3, True, [30, 30])


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 8), ("MOST_BYTES", 6000)])
def test_it_splits_within_the_limits_of_a_file(ws, monkeypatch, limit, value):
    monkeypatch.setattr(rounds, limit, value)
    provider = ws.provider(batch=BatchRules(most_requests=9))
    assert (ws.run("--batch").status, sum(sizes(provider))) == (0, 30)
    lengths = [len(provider.batches.files[batch["input_file_id"]]) for batch in provider.batches.made.values()]
    assert max(lengths if limit == "MOST_BYTES" else sizes(provider)) <= value


def test_it_learns_the_size_of_the_queue_and_a_row_that_never_fits_fails_alone(ws):
    provider = ws.provider(batch=BatchRules(queue_tokens=500))
    write_jsonl("rows.jsonl", [{"text": f"{n} " + "long " * 900 * (n == 7)} for n in range(30)])
    assert ws.run("--batch").status == 0
    assert Counter(ws.statuses()) == {"ok": 29, "too_long": 1}
    assert [batch["status"] for batch in provider.batches.made.values()].count("failed") == 1
    assert (len(provider.calls), "unconfirmed" in ws.labeler("status").out) == (29, False)


def test_the_budget_holds_and_a_higher_one_finishes(ws):
    provider = ws.provider()
    ran = ws.run("--batch", "--budget", 1.8)
    assert (ran.status, "Raise --budget" in ran.err) == (3, True)
    assert 0 < provider.billed_dollars(1000, 4000) == pytest.approx(spent())
    assert spent() <= 1.8 and len(provider.calls) < 30
    assert (ws.run("--batch", "--budget", 100).status, len(provider.calls)) == (0, 30)


def test_one_can_quit_and_collect_later_and_calls_never_overtake_an_open_batch(ws):
    provider = ws.provider()
    leave_a_batch_open(ws, provider)
    assert "30 requests are in batch_0" in ws.labeler("status").out
    ran = ws.run()
    assert (ran.status, "--cancel-batches" in ran.err, provider.calls) == (3, True, [])
    provider.batches.rules.is_held = False
    assert (ws.run("--batch").status, sizes(provider), len(provider.calls)) == (0, [30], 30)


def test_cancelling_keeps_what_is_done_and_calls_do_the_rest(ws):
    provider = ws.provider()
    leave_a_batch_open(ws, provider)
    assert ws.run("--cancel-batches").status == 0
    assert Counter(call.in_batch for call in provider.calls) == {True: 15, False: 15}


@pytest.mark.parametrize("route", ["upload", "create", "retrieve", "content"])
def test_a_kill_at_any_point_never_submits_twice(ws, route):
    def script(name, response):
        if name == route and process.poll() is None:
            process.kill()
            process.wait()

    provider = ws.provider(batch=BatchRules(script=script))
    process = ws.start(*RUN, "--batch", "--budget", 100)
    assert process.wait() == -signal.SIGKILL
    for _ in range(3):  # A colleague's batches push ours off the list's first page.
        provider.batches.create({"input_file_id": "theirs", **WINDOW})
    assert (ws.run("--batch").status, ws.statuses(), len(provider.calls)) == (0, ["ok"] * 30, 30)
    assert (len(provider.batches.made), "unconfirmed" in ws.labeler("status").out) == (4, False)


def test_a_journal_that_ends_at_any_line_is_collected_with_each_reply_billed_once(ws):
    provider = ws.provider()
    ws.rows(4)
    ws.run("--batch")
    lines, whole, cost = JOURNAL.read_bytes().splitlines(keepends=True), ws.output(), spent()
    for kept in range(2, len(lines)):
        JOURNAL.write_bytes(b"".join(lines[:kept]) + lines[kept][:20])
        assert (ws.run("--batch").status, ws.output(), spent(), sizes(provider)) == (0, whole, cost, [4])


@pytest.mark.parametrize("route", ["upload", "create", "retrieve", "content"])
@pytest.mark.parametrize("fault", ["dropped", "502 page", "200 page", "200 with error"])
def test_a_passing_fault_of_the_api_costs_nothing(ws, route, fault):
    faults = [responses.PASSING[fault]]
    provider = ws.provider(batch=BatchRules(script=lambda name, _: name == route and faults and faults.pop()))
    assert (ws.run("--batch").status, faults, sizes(provider), len(provider.calls)) == (0, [], [30], 30)


def test_each_failed_line_gets_its_outcome(ws):
    kinds = [responses.ROW_FAILURES[name] for name in ("context", "azure filter", "cut off")]
    kinds.append(("error", responses.PASSING["500"]))
    by_prompt = {f"Review: item {n}": response for n, (_, response) in enumerate(kinds)}
    provider = ws.provider(script=lambda call: by_prompt.get(call.prompt))
    ws.run("--batch")
    assert ws.statuses() == [status for status, _ in kinds] + ["ok"] * 26
    assert (sizes(provider), all(call.in_batch for call in provider.calls)) == ([30, 1, 1], True)


def test_running_out_of_credit_midway_keeps_the_replies_and_stops(ws):
    broke = responses.STOPS["no quota"][1]
    provider = ws.provider(script=lambda call: broke if 10 < len(provider.calls) <= 30 else None)
    ran = ws.run("--batch")
    assert (ran.status, "out of credit" in ran.err) == (3, True)
    assert (ws.run("--batch").status, sizes(provider)) == (0, [30, 20])


def test_a_reasoning_model_works_although_each_round_is_collected_by_a_new_process(ws):
    provider = ws.provider(reasoning_tokens=5000)
    quit_after_each_submission(provider)
    statuses = [ws.run("--batch", "--model", "gpt-5.4-mini").status for _ in range(5)]
    assert (statuses, ws.statuses()) == ([3, 3, 3, 3, 0], ["ok"] * 30)


def test_a_queue_that_refuses_a_batch_at_once_gets_smaller_ones(ws):
    provider = ws.provider(batch=BatchRules(queue_tokens=1000, refuses_at_once=True))
    ws.rows(60)
    assert (ws.run("--batch", "--budget", 1000).status, ws.statuses()) == (0, ["ok"] * 60)
    assert (sum(sizes(provider)), len(provider.calls)) == (60, 60)
    assert len(provider.batches.lifetimes) == len(sizes(provider)) + 1  # The refusal states the limit.
    assert set(provider.batches.lifetimes) == {"2592000"}
    assert "unconfirmed" not in ws.labeler("status").out


def test_a_queue_that_refuses_every_batch_stops_the_run(ws):
    provider = ws.provider(batch=BatchRules(queue_tokens=1, refuses_at_once=True))
    ran = ws.run("--batch")
    assert (ran.status, "no room for even one request" in ran.err, provider.calls) == (3, True, [])


def test_a_provider_that_knows_no_expiry_for_files_still_gets_them(ws):
    def script(route, _):
        return route == "upload" and provider.batches.lifetimes[-1] and responses.error(400, "Unknown field")

    provider = ws.provider(batch=BatchRules(script=script))
    assert (ws.run("--batch").status, sizes(provider)) == (0, [30])


def test_only_the_requests_whose_bill_is_unknown_keep_their_hold(ws):
    ws.provider(
        gateway=lambda call, _: call.prompt == "Review: item 7" and call.attempt == 1 and responses.PASSING["500"]
    )
    assert (ws.run("--batch", "--budget", 1000).status, ws.statuses()) == (0, ["ok"] * 30)
    entries = read_jsonl(JOURNAL)
    settled = {entry.get("settles") for entry in entries}
    holds = [entry for entry in entries if "hold" in entry]
    assert [hold["usd"] for hold in holds if hold["hold"] not in settled] == [pytest.approx(holds[0]["usd"] / 30, 0.01)]


def test_one_rows_long_reasoning_gets_its_own_cap_in_the_next_round(ws):
    provider = ws.provider(reasoning_tokens=lambda call: 9000 if call.prompt == "Review: item 7" else 50)
    ws.configure(run={"batch_poll": 0.02}, llm={"extra_body": {"reasoning_effort": "low", "service_tier": "flex"}})
    ws.task(temperature=None)
    quit_after_each_submission(provider)
    assert ([ws.run("--batch").status for _ in range(3)], sizes(provider)) == ([3, 3, 0], [30, 1])
    assert not any("service_tier" in call.body for call in provider.calls)
    ws.rows(31)
    provider.batches.rules.script = None
    assert (ws.run("--batch").status, provider.calls[-1].cap) == (0, provider.calls[0].cap)


def test_an_open_batch_under_a_key_of_version_0_1_is_paid_for_once(ws, monkeypatch):
    provider = ws.provider()
    quit_after_each_submission(provider)
    JOURNAL.parent.mkdir()
    JOURNAL.write_bytes(journal._encode({"journal": "labelwright", "version": 1}))
    with monkeypatch.context() as then:
        then.setattr(endpoint, "identity_of", lambda llm: {"provider": llm.provider, "model": llm.model})
        assert ws.run("--batch").status == 3
    assert (ws.run("--batch").status, sizes(provider)) == (0, [30])


def test_what_luna_needed_while_it_reasoned_is_forgotten_with_reasoning_off(ws):
    provider = ws.provider(reasoning_tokens=900)
    for fields in ({"reasoning_effort": "high"}, {}):
        ws.configure(run={"batch_poll": 0.02}, llm={"extra_body": fields})
        assert ws.run("--batch").status == 0
    last = provider.calls[-1]
    assert (last.body["reasoning_effort"], last.body["temperature"], last.cap) == ("none", 0, 512)


def test_a_batch_for_a_model_that_is_gone_names_the_flag(ws):
    gone = {"data": [{"code": "model_not_found", "message": "The model is not supported by the Batch API."}]}

    def script(route, response):
        return route == "retrieve" and Response(body=response.body | {"status": "failed", "errors": gone})

    ws.provider(batch=BatchRules(script=script))
    ran = ws.run("--batch")
    assert (ran.status, "retired" in ran.err, "--model" in ran.err) == (3, True, True)


def test_collecting_later_counts_a_rows_tries_and_retries_a_failed_row_once(ws):
    bad = {"Review: item 0": responses.PASSING["500"], "Review: item 1": "No."}
    bad["Review: item 2"] = responses.ROW_FAILURES["refusal"][1]
    provider = ws.provider(script=lambda call: bad.get(call.prompt))
    quit_after_each_submission(provider)
    assert [ws.run("--batch").status for _ in range(3)] == [3, 3, 3]
    assert "29/30" in ws.labeler("status").out
    assert (ws.run("--batch").status, sizes(provider)) == (0, [30, 2, 1])
    assert [ws.run("--batch", "--retry-failed").status for _ in range(4)] == [3, 3, 3, 0]
    assert (sizes(provider)[3:], ws.statuses()[:4]) == ([3, 2, 1], ["error", "invalid", "refused", "ok"])


def test_a_cap_raised_while_a_batch_is_open_reruns_its_truncated_rows(ws):
    provider = ws.provider()
    quit_after_each_submission(provider)
    ws.run("--batch", "--max-tokens", 2)
    assert "30 requests are in an open batch" in ws.run("--dry-run").out
    provider.batches.rules.script = None
    assert (ws.run("--batch").status, ws.statuses(), sizes(provider)) == (0, ["ok"] * 30, [30, 30])


@pytest.mark.parametrize(
    "refusal", [responses.error(400, "'temperature' is not supported."), responses.STOPS["404"][1]], ids=["400", "404"]
)
def test_what_an_earlier_model_refused_in_its_batch_says_nothing_of_this_one(ws, refusal):
    provider = ws.provider(script=lambda call: refusal if call.body["model"] == "earlier" else None)
    quit_after_each_submission(provider)
    ws.run("--batch", "--model", "earlier")
    provider.batches.rules.script = None
    assert (ws.run("--batch").status, sizes(provider)) == (0, [30, 30])
    assert "temperature" in provider.calls[-1].body


def test_prompts_that_never_repeat_are_refused_before_they_are_paid_for(ws):
    provider = ws.provider()
    steps = [{"name": "a", "user": "{{ text }}", "schema": "models.py:Review"}, {"name": "b", "user": "{{ steps.a }}"}]
    Path("reviews.yaml").write_text(json.dumps({"steps": steps}))
    Path("models.py").write_text(
        "import pydantic, uuid\nclass Review(pydantic.BaseModel):\n    label: str\n"
        "    def model_post_init(self, _):\n        self.label = uuid.uuid4().hex"
    )
    ran = ws.run("--batch")
    assert (ran.status, "differ each time" in ran.err, sizes(provider)) == (2, True, [30])


def test_a_queue_that_other_batches_fill_stops_the_run(ws):
    provider = ws.provider(batch=BatchRules(queue_tokens=500))
    provider.batches.files["theirs"] = json.dumps({"body": {"messages": [{"content": "x" * 2000}]}}).encode()
    provider.batches.made["theirs"] = {"input_file_id": "theirs", "status": "in_progress"}
    ws.rows(3)
    ran = ws.run("--batch")
    assert (ran.status, "queue has no room" in ran.err) == (3, True)
    provider.batches.made["theirs"]["status"] = "completed"
    assert (ws.run("--batch").status, len(provider.calls)) == (0, 3)


@pytest.mark.parametrize(
    ("route", "response", "words"),
    [
        ("upload", responses.error(404, "Not found"), "no Batch API"),
        ("upload", responses.error(401, f"Incorrect API key provided: {KEY}"), "Check the key"),
        ("upload", responses.PASSING["200 page"], "does not answer"),
        ("create", responses.error(400, "Billing hard limit", "billing_hard_limit_reached"), "Billing hard limit"),
    ],
)
def test_a_refusal_stops_the_run_and_holds_no_money(ws, route, response, words):
    ws.provider(batch=BatchRules(script=lambda name, _: name == route and response))
    ran = ws.run("--batch")
    assert (ran.status, words in ran.err, "unconfirmed" in ws.labeler("status").out) == (3, True, False)
    assert KEY.encode() not in ran.err.encode() + b"".join(contents(".").values())


def test_results_that_are_gone_are_asked_for_again_and_stay_counted(ws):
    gone = [responses.error(404, "No such File object")]
    provider = ws.provider(batch=BatchRules(script=lambda name, _: name == "content" and gone and gone.pop()))
    ran = ws.run("--batch")
    assert (ran.status, "30 days" in ran.err, "unconfirmed" in ran.err, sizes(provider)) == (0, True, True, [30, 30])


def test_the_main_job_makes_the_same_files_with_the_same_requests(ws):
    provider = ws.provider()
    ws.esconv(12)
    steps = ("all", "--steps", "sample", "synth", "split", "turns", "judge")
    assert ws.labeler(*steps, "--out-dir", "live", "--checkpoints", "journal").status == 0
    calls = len(provider.calls)
    assert ws.labeler(*steps, "--batch").status == 0
    assert results("data/labeled") == results("live/labeled")
    assert [call.in_batch for call in provider.calls] == [False] * calls + [True] * calls


@pytest.mark.parametrize("options", [{"votes": 3}, {"votes": 3, "max_calls": 4}])
def test_steps_and_votes_ask_what_calls_would(ws, options):
    provider = ws.provider(script=lambda call: "No." if "item 1" in call.prompt and not call.is_second_try else None)
    last = {"name": "b", "user": "{{ text }} {{ steps.a }}", "schema": {"properties": {"label": {"enum": ["x", "y"]}}}}
    steps = [{"name": "a", "user": "{{ text }}"}, last]
    Path("reviews.yaml").write_text(json.dumps({"steps": steps, "temperature": 1, **options}))
    ws.rows(3)
    ws.run("--checkpoints", "live")
    by_calls, calls = ws.output(), len(provider.calls)
    ws.run("--batch")
    assert (ws.output(), [call.in_batch for call in provider.calls]) == (by_calls, [False] * calls + [True] * calls)


def test_a_stored_journal_with_an_open_batch_is_collected(ws):
    stored = ROOT / "tests/fixtures/open_batch_v1"
    JOURNAL.parent.mkdir()
    shutil.copy(stored / JOURNAL.name, JOURNAL)
    ws.configure(run={"batch_poll": 0.02}, llm={"provider_name": "fixture"})
    ws.rows(2)
    provider = ws.provider()
    provider.batches.files["file-1"] = (stored / "requests.jsonl").read_bytes()
    provider.batches.create({"input_file_id": "file-1", **WINDOW})
    assert (ws.run("--batch").status, ws.statuses(), sizes(provider)) == (0, ["ok"] * 2, [2])


def test_a_local_model_has_no_batches(ws):
    ran = ws.run("--batch", "--model", "local:any")
    assert (ran.status, "Leave out --batch" in ran.err) == (2, True)
