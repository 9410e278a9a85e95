"""`--rows N` gives N rows that are checked and distinct, whatever the provider's timing and however often it is run."""

import asyncio
import hashlib
import json
import random
import signal
import unicodedata
from collections import Counter
from itertools import count, cycle
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

import labeler
from labeler.generation.distinct import Taken
from labeler.generation.grid import Grid, Seeds
from labeler.generation.keys import GenerateKeys
from labeler.generation.selection import Candidate, Selection
from labeler.web.sandbox.catalogue import choose
from labelwright.errors import InputError
from tests.simulator import responses
from tests.workspace import read_jsonl, wait_until, write_jsonl

TEXT = {"type": "string"}
JUDGE = {"user": "Judge: {{ output }}", "schema": {"properties": {"good": {"type": "boolean"}}, "required": ["good"]}}
COMMAND = ("run", "make.yaml", "--output", "out.jsonl", "--transport", "direct")


def fresh(call):
    digest = hashlib.sha256(f"{call.prompt} {call.attempt}".encode()).hexdigest()
    return " ".join(digest[at : at + 4] for at in range(0, 64, 4))


def repeating(call):
    return ["The same.", "the  SAME", "The, same!"][call.attempt % 9 // 3] if call.attempt % 3 == 0 else fresh(call)


def in_turn(*replies):
    """These replies, and then new ones."""
    left = iter(replies)
    return lambda call: next(left, None) or fresh(call)


def fields(**properties):
    return {"properties": properties, "required": list(properties)}


@pytest.fixture
def make(ws):
    def run(rows, *flags, seeds=None, **task):
        if task:
            Path("make.yaml").write_text(yaml.safe_dump(task, sort_keys=False, allow_unicode=True))
        if seeds:
            write_jsonl("seeds.jsonl", seeds)
        source = ["--input", "seeds.jsonl"] if Path("seeds.jsonl").exists() else []
        return ws.labeler(*COMMAND, "--rows", rows, *source, *flags)

    return run


def outputs(ws):
    return [line["output"] for line in ws.output()]


def counted(ws, name):
    return Counter(line["input"][name] for line in ws.output())


def state():
    return json.loads(Path(".out.jsonl.stamp").read_text())["state"]


def test_n_distinct_rows_come_evenly_from_the_seeds_and_none_is_paid_for_twice(ws, make):
    provider = ws.provider(script=repeating, latency=0.002, spread=1)
    ran = make(200, seeds=[{"topic": "cats"}, {"topic": "dogs"}], user="Write about {{ topic }}.", temperature=1)
    first, calls = ws.output(), len(provider.calls)
    assert (ran.status, len(set(outputs(ws))), counted(ws, "topic")) == (0, 200, {"cats": 100, "dogs": 100})
    assert sum("same" in text.lower() for text in outputs(ws)) == 1
    assert 295 <= calls <= 310
    assert all(word in ran.out for word in ("Generated 200/200", "Yield: 67%", "duplicate", "Variety"))
    assert len({json.dumps(line["input"]) for line in first}) == 200
    assert (make(200).status, ws.output(), len(provider.calls)) == (0, first, calls)
    assert (make(260).status, ws.output()[:200], len(set(outputs(ws)))) == (0, first, 260)
    assert len(provider.calls) <= 400
    assert not list(Path().glob("out.earlier*"))


@pytest.mark.parametrize("seed", range(12))
def test_the_rows_are_those_of_one_attempt_at_a_time_whatever_the_rounds_and_the_total(seed):
    chance = random.Random(seed)
    keys = GenerateKeys(quotas={"label": {"a": chance.randint(1, 3), "b": 1}})
    seeds, longest = Seeds([{"n": n} for n in range(chance.choice([1, 4, 150]))], None, None), chance.choice([1, 4])

    def reply(cell, attempt):
        own = random.Random(f"{seed} {cell} {attempt}")
        return [own.randrange(600) for _ in range(own.randint(1, longest))]

    def in_rounds(total, in_batches):
        selection = Selection(Grid(keys, seeds, total, 0), Taken(None), total, longest, in_batches=in_batches)
        selection.choose()
        while selection.short:
            for cell, attempt in selection.next_round():
                values = reply(cell, attempt)
                selection.add(cell, [Candidate(1 / len(values), digest=value, place=value) for value in values])
            selection.choose()
        return [place for _, place in selection.places()]

    def candidates(cell):
        return (value for attempt in count() for value in reply(cell, attempt))

    streams, expected = {}, []
    for cell in map(Grid(keys, seeds, 400, 0).cell_of, range(400)):
        expected.append(next(value for value in streams.setdefault(cell, candidates(cell)) if value not in expected))
    assert in_rounds(400, False) == in_rounds(400, True) == expected
    assert in_rounds(170, False) == expected[:170]


def test_every_quota_and_the_seeds_are_exact_at_once_and_all_their_pairings_occur():
    keys = GenerateKeys(quotas={"label": list("abcd"), "language": {"en": 0.75, "ko": 0.25}, "tone": list("xyzvw")})
    grid = Grid(keys, Seeds([{"n": 1}, {"n": 2}], None, None), 200, 0)
    cells = [grid.cell_of(position) for position in range(200)]
    shares = [sorted(Counter(part).values()) for part in zip(*cells, strict=True)]
    assert (shares, len(set(cells))) == ([[100] * 2, [50] * 4, [50, 150], [40] * 5], 2 * 4 * 2 * 5)


def test_a_kill_loses_only_the_calls_in_flight(ws, make):
    provider = ws.provider(script=repeating, latency=0.03)
    make(1, "--dry-run", user="Write.")
    process = ws.start(*COMMAND, "--rows", 150)
    wait_until(lambda: len(provider.calls) >= 120, process)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert (make(150).status, len(set(outputs(ws)))) == (0, 150)
    assert len(provider.calls) <= 225 + 16 + 16


def test_copies_of_one_seed_each_get_their_own_call_and_moving_seeds_costs_nothing(ws, make):
    provider, seeds = ws.provider(script=fresh), [{"topic": "cats"}] * 5 + [{"topic": "dogs"}]
    make(12, seeds=seeds, user="{{ topic }}")
    first = outputs(ws)
    make(12, seeds=seeds[::-1])
    assert (len(set(first)), sorted(outputs(ws)), len(provider.calls)) == (12, sorted(first), 12)
    assert {call.body["temperature"] for call in provider.calls} == {1}
    assert counted(ws, "source_id") == dict.fromkeys(range(1, 7), 2)


def test_a_task_draws_its_own_variety_and_quotas_hold_though_one_yield_is_poor(ws, make):
    chance = random.Random(0)
    provider = ws.provider(
        script=lambda call: "Dull." if "bug" in call.prompt and chance.random() < 0.8 else fresh(call)
    )
    section = {"quotas": {"label": ["billing", "bug"]}, "draw": {"tone": {"calm": 4, "angry": 1}}}
    assert make(100, user="A {{ tone }} {{ label }} ticket.", generate=section).status == 0
    assert counted(ws, "label") == {"billing": 50, "bug": 50}
    assert 70 <= counted(ws, "tone")["calm"] <= 90
    assert sum("billing" in call.prompt for call in provider.calls) <= 56
    asked = {fresh(call): call.prompt for call in provider.calls}
    for line in (line for line in ws.output() if line["output"] != "Dull."):
        made = line["generated"]
        assert asked[line["output"]] == f"A {made['drawn']['tone']} {made['quota']['label']} ticket."
    first = outputs(ws)
    make(10, "--seed", 7)
    assert len(set(outputs(ws)) & set(first)) <= 1


def test_a_collapse_in_one_cell_stops_the_run_names_it_and_writes_what_was_kept(ws, make):
    provider = ws.provider(script=lambda call: "Dull." if "bug" in call.prompt else fresh(call))
    ran = make(2000, user="{{ label }}", generate={"quotas": {"label": ["billing", "bug"]}})
    calls = len(provider.calls)
    assert (ran.status, state(), counted(ws, "label")["bug"]) == (3, "stopped", 1)
    assert ("label = bug" in ran.err, "duplicate" in ran.err, "resume" in ran.err) == (True, True, False)
    assert len(ws.output()) > 20 and calls <= 400
    assert (make(2000).status, len(provider.calls)) == (3, calls)


@pytest.mark.parametrize(("schema", "reason"), [(None, "duplicate"), (fields(text=TEXT), "invalid")])
def test_a_collapse_over_many_seeds_stops_after_one_round(ws, make, schema, reason):
    provider = ws.provider(script=lambda call: "Dull.")
    ran = make(5000, seeds=[{"n": n} for n in range(1000)], user="{{ n }}", schema=schema)
    assert (ran.status, reason in ran.err, len(provider.calls)) == (3, True, 200 if schema else 100)


def test_a_budget_stops_it_with_its_rows_written_and_more_money_finishes_it(ws, make):
    provider = ws.provider(script=fresh)
    ran = make(150, "--budget", 0.001, "--max-tokens", 40, user="Write.")
    assert (ran.status, state(), provider.billed_dollars() <= 0.001) == (3, "stopped", True)
    assert 0 < len(ws.output()) == len(provider.calls) < 150
    assert ws.labeler("export", "--output", "part.jsonl").status == 0
    assert read_jsonl("part.jsonl") == ws.output()
    assert (make(150, "--budget", "none").status, state(), len(provider.calls)) == (0, "finished", 150)


def test_an_attempt_that_failed_is_not_made_again_since_that_would_change_the_rows(ws, make):
    refusal = responses.error(400, "Something is wrong with this one.", "bad")
    provider = ws.provider(script=in_turn("One.", refusal, "Two."))
    make(8, user="Write.")
    first, calls = outputs(ws), len(provider.calls)
    assert (len(first), make(8).status, outputs(ws), len(provider.calls)) == (8, 0, first, calls)


def test_a_dry_run_counts_the_judge_and_follows_the_yield_of_a_trial(ws, make):
    def calls_in(ran):
        return int(next(line for line in ran.out.splitlines() if " of " in line and "run" in line).split()[4])

    provider = ws.provider(script=repeating)
    ran = make(300, "--dry-run", user="Write.", generate={"judge": JUDGE})
    assert (ran.status, calls_in(ran), provider.calls, Path("out.jsonl").exists()) == (0, 600, [], False)
    assert (make(300, "--limit", 40, user="Write.").status, state()) == (0, "limited")
    assert 360 <= calls_in(make(300, "--dry-run")) <= 410


def test_temperature_0_is_refused_before_any_call_unless_there_are_prompts_enough(ws, make):
    provider = ws.provider(script=fresh)
    ran = make(3, seeds=[{"n": 1}, {"n": 2}], user="{{ n }}", temperature=0)
    assert (ran.status, "temperature 0" in ran.err, provider.calls) == (2, True, [])
    assert make(2).status == 0


def test_korean_is_equal_whatever_its_spacing_punctuation_and_unicode_form(ws, make):
    same = ["환불해 주세요.", "환불해주세요~", unicodedata.normalize("NFD", "“환불 해 주세요”"), "\u200b환불해 주세요…"]
    ws.provider(script=in_turn(*same, "환불해 줘요.", "?!"))
    ran = make(6, user="Write.")
    assert sum("주세요" in unicodedata.normalize("NFC", text) for text in outputs(ws)) == 1
    assert ("환불해 줘요." in outputs(ws), "3 duplicate" in ran.out, "1 empty" in ran.out) == (True, True, True)


@pytest.mark.parametrize(("section", "same"), [({}, 2), ({"distinct_on": "text"}, 1)])
def test_only_free_text_or_the_named_fields_make_a_row_distinct(ws, make, section, same):
    replies = iter([("Hi", "x", "a"), ("hi!", "x", "b"), ("Hi", "y", "a")])

    def reply(call):
        return json.dumps(dict(zip(("text", "why", "kind"), next(replies, (fresh(call), "", "a")), strict=True)))

    ws.provider(script=reply)
    make(5, user="Write.", schema=fields(text=TEXT, why=TEXT, kind={"enum": ["a", "b"]}), generate=section)
    assert sum(len(output["text"]) < 4 for output in outputs(ws)) == same


ENGLISH = "My parcel was due on Monday, but the tracking page has not changed for a week and nobody answers the phone."
KOREAN = "지난주 월요일에 주문한 택배가 아직도 도착하지 않았고 고객센터는 전화를 받지 않아서 너무 답답합니다."


def test_near_duplicates_go_only_if_the_task_asks(ws, make):
    near = [ENGLISH, ENGLISH.replace("Monday", "Friday"), KOREAN, KOREAN.replace("월요일", "금요일")]
    ws.provider(script=in_turn(*near))
    make(6, user="Write.")
    assert len(set(near) & set(outputs(ws))) == 4
    ran = make(6, "--set", "generate.near_duplicates=0.7")
    assert (len(set(near) & set(outputs(ws))), len(ws.output()), "2 near-duplicate" in ran.out) == (2, 6, True)


def test_rows_that_overlap_a_test_set_go_and_are_not_judged(ws, make):
    Path("test.csv").write_text(f'text,label\n"{ENGLISH}",late\n{KOREAN},late\nToo short?,other\n')
    write = in_turn("too short", f"Hello. {ENGLISH[10:90]} Thanks.", f"안녕하세요. {KOREAN[4:40]}", "It is late.")
    provider = ws.provider(script=lambda call: '{"good": true}' if "Judge" in call.prompt else write(call))
    ran = make(4, user="Write.", generate={"exclude": "test.csv", "judge": JUDGE})
    assert ("3 overlapping" in ran.out, "It is late." in outputs(ws)) == (True, True)
    assert not any("short" in call.prompt for call in provider.calls)
    assert "both read and written" in make(4, "--output", "test.csv").err


@pytest.mark.parametrize(
    ("name", "lines"), [("test.csv", ["It is late", "It broke"]), ("test.txt", ["It is late", "Well, it broke"])]
)
def test_an_excluded_file_with_no_header_keeps_out_its_first_line_too(ws, make, name, lines):
    Path(name).write_text("\n".join(lines))
    ws.provider(script=in_turn(*lines))
    assert "2 overlapping" in make(3, user="Write.", generate={"exclude": name}).out


def test_each_row_of_a_list_is_judged_and_must_have_its_quotas_label(ws, make):
    numbers = count()

    def reply(call):
        if call.prompt.startswith("Judge"):
            return json.dumps({"score": 5 if int(call.prompt.split()[-1]) % 2 else 2})
        labels = [call.prompt] * 4 + ["other"]
        return json.dumps({"tickets": [{"text": f"Ticket {next(numbers)}", "label": label} for label in labels]})

    provider, ticket = ws.provider(script=reply), fields(text=TEXT, label={"enum": ["a", "b", "other"]})
    judge = {"user": "Judge {{ output.text }}", "schema": fields(score={"type": "integer"}), "keep_if": "score >= 4"}
    section = {"quotas": {"label": ["a", "b"]}, "each": "tickets", "judge": judge}
    ran = make(60, user="{{ label }}", schema=fields(tickets={"type": "array", "items": ticket}), generate=section)
    assert Counter(output["label"] for output in outputs(ws)) == {"a": 30, "b": 30}
    assert all(int(output["text"].split()[1]) % 2 for output in outputs(ws))
    assert ws.output()[0]["generated"]["verdict"] == {"score": 5}
    assert ("rejected by the judge" in ran.out, "another label" in ran.out) == (True, True)
    assert sum(call.body["temperature"] == 1 for call in provider.calls) <= 34
    assert "--user" in ws.labeler("export", "--messages", "--output", "chat.jsonl").err
    ws.labeler("export", "--user", "{{ output.text }}", "--assistant", "{{ label }}", "--output", "chat.jsonl")
    chats = [[turn["content"] for turn in chat["messages"]] for chat in read_jsonl("chat.jsonl")]
    assert chats == [[output["text"], output["label"]] for output in outputs(ws)]


def test_a_dataset_keeps_the_rewrites_of_a_few_labelled_seeds_in_one_split(ws, make):
    import pyarrow.parquet as pq

    ws.provider(script=fresh)
    make(48, seeds=[{"text": f"seed {n}", "label": "ab"[n % 2]} for n in range(8)], user="Rewrite {{ text }}")
    assert ws.labeler("export", "--format", "hf", "--output", "dataset").status == 0
    splits = [set(pq.read_table(file)["source_id"].to_pylist()) for file in Path("dataset").glob("*.parquet")]
    assert (len(splits), sum(map(len, splits))) == (3, 8)


def test_batches_make_the_rows_in_few_rounds(ws, make):
    ws.configure(run={"batch_poll": 0.01})
    provider = ws.provider(script=repeating)
    assert (make(300, "--batch", user="Write.").status, len(set(outputs(ws)))) == (0, 300)
    assert all(call.in_batch for call in provider.calls) and len(provider.calls) < 490


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"user": "{{ topic }}"}, "generate.draw"),
        ({"generate": {"quotas": {"label": ["a", "b"]}}}, "no prompt reads the list 'label'"),
        ({"labels": ["a", "b"]}, "2 distinct rows at most"),
        ({"tags": ["a", "b"]}, "4 distinct rows at most"),
        ({"scale": [1, 3], "system": "Rate it."}, "3 distinct rows at most"),
        ({"generate": {"quota": {}}}, "did you mean 'quotas'"),
        ({"user": "{{ a }}", "generate": {"draw": {"a": {"x": -1}}}}, "weight of x"),
        ({"user": "{{ a }}", "generate": {"draw": {"a": "x, y"}}}, "must list values"),
        ({"user": "{{ a.b }}", "generate": {"draw": {"a": [{"b": 1}, {"c": 2}]}}}, "missing"),
        ({"generate": {"each": "rows"}}, "`each` must name a list"),
        ({"generate": {"distinct_on": "txt"}}, "`distinct_on` names 'txt'"),
        ({"generate": {"exclude": "none.csv"}}, "none.csv"),
        ({"generate": {"judge": JUDGE | {"keep_if": "god"}}}, "`keep_if` reads 'god'"),
        ({"generate": {"judge": JUDGE | {"user": "{{ output.txt }}"}}}, "in the judge's prompt"),
        ({"generate": {"judge": {"user": "{{ output }}"}}}, "say which rows pass"),
        ({"user": "{{ n }}", "seeds": [{"n": "a"}, {"n": " "}]}, "line 2"),
        ({"user": "{{ n }}", "seeds": [{"n": "a"}], "generate": {"draw": {"n": [1]}}}, "both a column and a list"),
    ],
)
def test_a_slip_shows_before_any_call(ws, make, task, words):
    ran = make(5, **{"user": "Write."} | task)
    assert (ran.status, words in ran.err) == (2, True), ran.err


def test_a_service_callers_task_cannot_name_a_file_to_exclude_or_a_judges_files():
    for section in ({"exclude": "test.csv"}, {"judge": {"user": "{{ output }}", "schema": "models.py:Verdict"}}):
        with pytest.raises(InputError, match="unknown key 'generate'"):
            choose({"user": "{{ text }}", "generate": section}, {})


@pytest.mark.parametrize("temperature", [0, 1])
def test_without_rows_the_summary_counts_the_rows_that_shared_a_call(ws, temperature):
    provider = ws.provider()
    ws.task(temperature=temperature)
    write_jsonl("rows.jsonl", [{"id": n, "text": text} for n, text in zip(range(10), cycle("abc"))])
    out = ws.run().out
    assert (len(provider.calls), "7 rows shared a call" in out, "--rows" in out) == (3, True, temperature > 0)


def test_labels_are_exported_as_the_chats_that_made_them(ws):
    provider = ws.provider(script=lambda call: "No." if "item 1" in call.prompt else None)
    ws.rows(3)
    ws.run()
    assert ws.labeler("export", "--messages", "--output", "chat.jsonl").status == 0
    sent = {call.prompt: call.body["messages"] for call in provider.calls}
    chats = [chat["messages"] for chat in read_jsonl("chat.jsonl")]
    assert [json.loads(chat[-1]["content"]) for chat in chats] == [output for output in outputs(ws) if output]
    assert [chat[:-1] for chat in chats] == [sent[chat[1]["content"]] for chat in chats] and len(chats) == 2


class Joke(BaseModel):
    text: str


class Jokes(BaseModel):
    jokes: list[Joke]


def test_python_gets_instances_and_at_a_stop_the_rows_so_far(ws):
    provider = ws.provider(script=lambda call: json.dumps({"jokes": [{"text": f"{call.attempt % 9} {call.prompt}"}]}))
    keys = {"user": "{{ text }} {{ stars }}", "seeds": ["a", "b"], "quotas": {"stars": {1: 1}}, "each": "jokes"}
    keys |= {"config": "config.yaml", "give_up_after": 10}
    lines = labeler.generate(6, Jokes, **keys)
    assert [(type(line["output"]), line["input"]["stars"]) for line in lines] == [(Joke, 1)] * 6
    assert (asyncio.run(labeler.agenerate(6, Jokes, **keys)), len(provider.calls)) == (lines, 6)
    with pytest.raises(labeler.LabelwrightError, match="seed row") as stop:
        labeler.generate(40, Jokes, **keys)
    assert (stop.value.exit_status, len(stop.value.rows), stop.value.rows[:6]) == (3, 18, lines)
