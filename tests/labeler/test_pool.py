"""Several endpoints or keys that serve one model."""

import pytest

from tests.simulator import Behaviour, Limits, Response, responses
from tests.simulator.measures import peak_in_flight, seconds
from tests.simulator.virtual_time import run_virtually
from tests.workspace import KEY, contents

OTHER_KEY = "sk-other-0123456789abcdefSECRET"


def limited(rpm, headers=True, **more):
    return Behaviour(latency=0.3, spread=0.2, limits=Limits(rpm=rpm, headers=headers), **more)


def answered(simulator, start=0, end=10**9):
    return sum(call.status == 200 and start <= call.at < end for call in simulator.calls)


def test_each_member_is_used_up_to_its_own_limit(tmp_path):
    first = run_virtually(limited(600), 4200, tmp_path, others=[limited(2400), limited(1200, headers=False)])
    members = [first, *first.others]
    assert 60 / max(map(seconds, members)) >= 0.95
    assert [round(answered(member) / 600) for member in members] == [1, 4, 2]


def test_servers_that_only_slow_down_get_work_by_their_speed(tmp_path):
    fast = run_virtually(Behaviour(latency=0.5, slots=24), 3200, tmp_path, others=[Behaviour(latency=1, slots=16)])
    assert max(seconds(fast), seconds(fast.others[0])) <= 3200 / (48 + 16) / 0.9


@pytest.mark.parametrize(
    "fault",
    [responses.PASSING["500"], responses.STOPS["no quota"][1], responses.STOPS["long wait"][1], Response(wire="hang")],
    ids=["errors", "no credit", "long wait", "hangs"],
)
def test_no_row_is_lost_when_a_member_dies(tmp_path, fault):
    dying = run_virtually(
        limited(1200, script=lambda call: fault if call.at > 5 else None), 2500, tmp_path, others=[limited(1200)]
    )
    assert (dying.raised, dying.results.statuses) == (None, {"ok": 2500})
    assert answered(dying.others[0], 10, 100) >= 0.95 * 90 * 20
    assert sum(call.at > 5 for call in dying.calls) < 100


def test_a_member_that_recovers_is_used_again(tmp_path):
    down = responses.PASSING["503 overloaded"]
    flaky = run_virtually(
        limited(1200, script=lambda call: down if 5 < call.at < 25 else None), 2600, tmp_path, others=[limited(1200)]
    )
    assert answered(flaky, 45, 65) >= 0.9 * 20 * 20


def test_replies_that_were_on_their_way_do_not_bring_back_a_member_that_is_out_of_credit(tmp_path, capsys):
    broke = responses.STOPS["no quota"][1]
    dying = Behaviour(latency=2, limits=Limits(rpm=600), script=lambda call: broke if call.at > 8 else None)
    assert run_virtually(dying, 300, tmp_path, others=[limited(600)]).raised is None
    notices = capsys.readouterr().err
    assert (notices.count("Leaving out"), notices.count("is back")) == (1, 0)


def test_ceilings_hold_for_the_whole_pool(tmp_path):
    first = run_virtually(Behaviour(latency=1), 400, tmp_path, {"run.concurrency": 8}, others=[Behaviour(latency=1)])
    assert (seconds(first) >= 49, peak_in_flight(first) < 8) == (True, True)
    first = run_virtually(Behaviour(), 800, tmp_path, {"run.rpm": 600}, others=[Behaviour()])
    assert 39 <= seconds(first) <= 42


def test_each_member_gets_its_own_key_and_the_first_names_the_replies(ws, monkeypatch, transport):
    monkeypatch.setenv("KEY_2", OTHER_KEY)
    second, first = ws.provider(key=OTHER_KEY, latency=0.01), ws.provider(key=KEY, latency=0.01)
    ws.configure(llm={"pool": [{}, {"base_url": second.url, "key_env": "KEY_2"}]})
    ws.rows(60)
    assert ws.run(*transport).status == 0
    assert (answered(first) + answered(second), answered(first) > 0, answered(second) > 0) == (60, True, True)
    ws.configure()
    assert (ws.run().status, len(first.calls) + len(second.calls)) == (0, 60)


def test_unreachable_and_refused_members_are_named_and_their_keys_are_not(ws, monkeypatch):
    monkeypatch.setenv("KEY_2", OTHER_KEY)
    ws.provider(key=KEY)
    ws.configure(llm={"pool": [{"base_url": "http://127.0.0.1:1/v1"}, {"key_env": "KEY_2"}, {}]})
    ws.rows(60)
    ran = ws.run()
    assert (ran.status, ws.statuses()) == (0, ["ok"] * 60)
    assert (ran.err.count("Leaving out"), "Check KEY_2" in ran.err, "127.0.0.1:1/v1" in ran.err) == (2, True, True)
    assert b"SECRET" not in ran.err.encode() + b"".join(contents(".").values())


def test_a_pool_that_is_all_dead_stops_resumably(ws):
    broke = responses.STOPS["no quota"][1]
    members = [ws.provider(script=lambda call: broke) for _ in range(2)]
    ws.configure(llm={"pool": [{"base_url": member.url} for member in members]})
    ws.rows(60)
    ran = ws.run()
    assert (ran.status, "out of credit" in ran.err) == (3, True)


@pytest.mark.parametrize(("key_env", "words"), [("KEY_2", "KEY_2 is not set"), (OTHER_KEY, "and not the key")])
def test_a_missing_or_pasted_key_is_caught_before_any_call(ws, key_env, words):
    provider = ws.provider()
    ws.configure(llm={"pool": [{}, {"key_env": key_env}]})
    ws.rows(3)
    ran = ws.run()
    assert (ran.status, words in ran.err, "SECRET" in ran.err, provider.calls) == (2, True, False, [])
