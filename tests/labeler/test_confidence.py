"""A label's confidence: from logprobs where they come, from votes, and otherwise none."""

import json
import math
import random
from pathlib import Path

import pytest

from labeler.quality.labels import doubts_of
from labelwright.labels.lines import line_of
from tests.simulator.responses import error
from tests.workspace import JOURNAL, read_jsonl, write_jsonl


def token(piece, chance=1.0, others=()):
    def entry(piece, chance):
        piece = piece if isinstance(piece, bytes) else piece.encode()
        return {"token": piece.decode(errors="replace"), "bytes": list(piece), "logprob": math.log(chance)}

    return entry(piece, chance) | {"top_logprobs": [entry(*each) for each in [(piece, chance), *dict(others).items()]]}


def tokens_of(*pieces):
    return [token(*piece) if isinstance(piece, tuple) else token(piece) for piece in pieces]


def speaking(ws, tokens, text=None, **behaviour):
    """A provider whose reply is made of these tokens, or of those that a function gives for the call."""
    of = tokens if callable(tokens) else lambda _: tokens

    def with_logprobs(call, response):
        if call.body.get("logprobs"):
            response.body["choices"][0]["logprobs"] = {"content": of(call)}
        return response

    def reply(call):
        return text or b"".join(bytes(each["bytes"]) for each in of(call)).decode()

    return ws.provider(**{"script": reply, "gateway": with_logprobs} | behaviour)


def labelled(**fields):
    return {"properties": fields, "required": list(fields)}


@pytest.fixture(autouse=True)
def one_row(ws):
    ws.configure(llm={"transport": "direct"})
    ws.task(schema=labelled(label={"enum": ["positive", "negative"]}))
    ws.rows(1)


OPEN = '{"label":"'
USUAL = tokens_of(OPEN, ("positive", 0.7, {"negative": 0.3}), '"}')
GOOD, BAD = "좋음".encode(), "좁음".encode()
CASES = {
    "one token": (["positive", "negative"], [OPEN, ("positive", 0.7, {"negative": 0.3}), '"}'], 0.7),
    "other ways to spell it": (
        ["positive", "no"],
        [OPEN, ("positive", 0.5, {"pos": 0.2, "Pos": 0.1, "n": 0.2}), '"}'],
        0.8,
    ),
    "a shared first token": (
        ["very_good", "very_bad", "fair"],
        [OPEN, ("very", 0.8, {"fair": 0.2}), ("_good", 0.5, {"_bad": 0.5}), '"}'],
        0.4,
    ),
    "the start of another": (["card", "card_lost"], [OPEN, "card", ('"}', 0.5, {'"\n': 0.1, "_lost": 0.4})], 0.6),
    "layout is no doubt": (
        ["a", "b"],
        [('{"', 0.5, {"{\n": 0.5}), 'label":"', ("a", 0.9, {"b": 0.1}), ('"}', 0.5)],
        0.9,
    ),
    "a value that is not allowed": (["a", "b"], [OPEN, ("a", 0.3, {"maybe": 0.6, "b": 0.1}), '"}'], 0.75),
    "what is not listed counts against": (["a", "b", "c"], [OPEN, ("a", 0.6), '"}'], 0.6),
    "split characters": (["좋음", "좁음"], [OPEN, GOOD[:2], (GOOD[2:3], 0.6, {BAD[2:3]: 0.4}), GOOD[3:], '"}'], 0.6),
    "escapes": (["é", "è"], [OPEN, "\\u00", ("e9", 0.6, {"e8": 0.4}), '"}'], 0.6),
    "begun in the key's token": (["a", "b"], ['{"label', ('":"a', 0.6, {'":"b': 0.2, '":': 0.2}), '"}'], 0.75),
    "null": (["a", None], ['{"label":', (' "', 0.7, {" null": 0.3}), "a", '"}'], 0.7),
    "a flag": ([True, False], ['{"label":', (" true", 0.6, {"true": 0.2, " false": 0.2}), "}"], 0.8),
    "1 or 10": (list(range(1, 11)), ['{"label":', ("1", 0.8, {"2": 0.2}), ("}", 0.5, {"0": 0.5})], 0.4),
    "after empty thinking, in a fence": (
        ["a", "b"],
        ["<think>\n\n", ("</think>", 0.1), "```json\n", OPEN, ("a", 0.8, {"b": 0.2}), '"}\n```'],
        0.8,
    ),
    "a bare label": (["positive", "negative"], [("Positive", 0.7, {"Negative": 0.3})], 0.7),
    "nearly sure": (["a", "b"], [OPEN, ("a", 1, {"b": 1e-9}), '"}'], 0.9999),
}


@pytest.mark.parametrize("case", CASES)
def test_a_labels_confidence_is_the_chance_of_its_value_however_it_is_split(ws, case):
    values, pieces, confidence = CASES[case]
    ws.task(schema=labelled(label={"enum": values}))
    speaking(ws, tokens_of(*pieces))
    assert ws.run().status == 0
    assert ws.output()[0]["confidence"] == confidence
    assert len(doubts_of(line_of(ws.output()[0]))) == (confidence < 0.9)


def test_each_field_has_its_own_wherever_the_tokens_are_cut_and_prose_stays_out_of_the_journal(ws):
    side = labelled(tone={"enum": ["따뜻함", "차가움"]})
    ws.task(schema=labelled(why={"type": "string"}, a=side, b=side))
    ws.rows(30)
    ws.configure(llm={"transport": "direct", "logprobs": True})
    reply = {"why": 'so 😀 {"tone": "차가움"}', "a": {"tone": "따뜻함"}, "b": {"tone": "차가움"}}
    text = json.dumps(reply, ensure_ascii=False).encode()
    doubted = {text.index("따".encode()): 0.8, text.rindex("차".encode()): 0.5, text.index(b"so"): 0.1}

    def cut(call):
        cuts = sorted({0, len(text), *random.Random(call.prompt).sample(range(len(text)), 25), *doubted})
        return [token(text[start:end], doubted.get(start, 1)) for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007

    speaking(ws, cut)
    ws.run()
    assert {json.dumps([row["confidence"], row["field_confidence"]]) for row in ws.output()} == {
        '[0.4, {"a.tone": 0.8, "b.tone": 0.5}]'
    }
    assert {name for entry in read_jsonl(JOURNAL) for name in entry.get("odds", ())} == {"a.tone", "b.tone"}
    assert doubts_of(line_of(ws.output()[0])) == ["The model was unsure of b.tone (50%), a.tone (80%)."]


@pytest.mark.parametrize(
    "tokens",
    [
        None,
        "nonsense",
        [{"token": OPEN + 'positive"}', "logprob": None}],
        tokens_of(OPEN, "positive", '"}'),
        tokens_of(OPEN, ("negative", 0.9), '"}'),
        [token(OPEN, 0.9), token("positive") | {"logprob": -9999.0}, token('"}')],
        tokens_of(OPEN, ("positive", 0.9, {"negative": 7}), '"}'),
        tokens_of("The buyer sounds pleased, so it must be positive.", OPEN, ("positive", 0.999), '"}'),
    ],
    ids=["none", "nonsense", "null", "all zero", "of another reply", "not measured", "over 1", "after thinking"],
)
def test_a_confidence_that_is_not_known_is_absent(ws, tokens):
    provider = speaking(ws, tokens, OPEN + 'positive"}')
    assert (ws.run().status, len(provider.calls)) == (0, 1)
    assert list(ws.output()[0]) == ["id", "input", "status", "output"]


@pytest.mark.parametrize("spoilt", [b"-Infinity", b"NaN", b'"\\ud83d"', b'"\xed"'])
def test_logprobs_that_are_not_even_json_cost_no_second_call(ws, spoilt):
    def spoil(call, response):
        response.body["choices"][0]["logprobs"] = {"content": [*USUAL[:2], USUAL[2] | {"logprob": "spoilt"}]}
        response.body = response.encoded().replace(b'"spoilt"', spoilt)
        return response

    provider = ws.provider(gateway=spoil)
    assert (ws.run().status, ws.statuses(), len(provider.calls)) == (0, ["ok"], 1)


def test_a_second_try_has_none_and_a_list_of_labels_leaves_only_the_other_fields(ws):
    speaking(ws, lambda call: USUAL if call.is_second_try else tokens_of(("Hm.", 0.5)))
    ws.run()
    assert (ws.statuses(), "confidence" in ws.output()[0]) == (["ok"], False)
    ws.task(
        schema=labelled(label={"enum": ["positive", "negative"]}, tags={"type": "array", "items": {"enum": [1, 2]}})
    )
    speaking(ws, [*USUAL[:2], token('","tags":[1]}')])
    ws.run()
    assert (ws.output()[0]["field_confidence"], "confidence" in ws.output()[0]) == ({"label": 0.7}, False)


def test_no_reply_is_paid_for_again_to_get_or_to_keep_a_confidence(ws):
    provider = speaking(ws, USUAL)
    ws.configure(llm={"logprobs": False})
    ws.run()
    ws.configure()
    ws.rows(2)
    for _ in range(2):
        ws.run()
        assert [row.get("confidence") for row in ws.output()] == [None, 0.7]
    assert [call.body.get("top_logprobs") for call in provider.calls] == [None, 5]


@pytest.mark.parametrize(
    ("refusal", "field", "confidence"),
    [
        (error(403, "You are not allowed to request logprobs from this model"), "logprobs", None),
        (error(400, "Logprobs is not enabled for models/gemini-2.5-pro"), "logprobs", None),
        (error(429, "You've reached the maximum number of requests with logprobs for a day"), "logprobs", None),
        (error(400, "Unknown parameter: 'top_logprobs'."), "top_logprobs", 0.7),
    ],
)
def test_a_server_that_refuses_logprobs_is_asked_without_them(ws, refusal, field, confidence):
    ws.rows(4)
    provider = speaking(ws, USUAL, script=lambda call: refusal if field in call.body else OPEN + 'positive"}')
    assert ws.run("--concurrency", 1).status == 0
    assert ([row.get("confidence") for row in ws.output()], len(provider.calls)) == ([confidence] * 4, 5)


@pytest.mark.parametrize("status", [400, 403, 404, 422, 500])
def test_a_server_that_fails_on_logprobs_without_naming_them_fails_no_row(ws, status):
    ws.rows(8)
    refusal = error(status, "The request is not valid.")
    provider = ws.provider(script=lambda call: refusal if "logprobs" in call.body else None)
    assert (ws.run("--concurrency", 1).status, ws.statuses()) == (0, ["ok"] * 8)
    assert ("logprobs" in provider.calls[-1].body, sum("logprobs" not in call.body for call in provider.calls)) == (
        False,
        8,
    )


def test_a_crash_on_one_rows_logprobs_costs_only_its_confidence(ws):
    def reply(call):
        crashes = "item 1" in call.prompt and "logprobs" in call.body
        return error(500, "Out of range float values are not JSON compliant") if crashes else OPEN + 'positive"}'

    ws.rows(4)
    speaking(ws, USUAL, script=reply)
    assert (ws.run().status, [row.get("confidence") for row in ws.output()]) == (0, [0.7, None, 0.7, 0.7])


def test_a_model_that_reasons_has_no_confidence_and_is_not_asked_again(ws):
    ws.rows(3)
    provider = speaking(ws, tokens_of("<think>Good.</think>", OPEN, ("positive", 0.999), '"}'))
    ws.run("--concurrency", 1)
    assert [row.get("confidence") for row in ws.output()] == [None] * 3
    assert ("logprobs" in provider.calls[0].body, "logprobs" in provider.calls[-1].body) == (True, False)


@pytest.mark.parametrize(
    ("task", "asked"),
    [
        ({"schema": labelled(label={"enum": ["a", "b"]}, price={"type": "number"})}, [True]),
        ({"schema": labelled(why={"type": "string"}, label={"enum": ["a", "b"]})}, [False]),
        ({"schema": labelled(unit={"enum": ["M", "m"]})}, [False]),
        ({"steps": [{"name": "a", "labels": [1, 2]}, {"name": "b", "labels": [3, 4]}]}, [False, True]),
        (
            {"steps": [{"name": "a", "user": "{{ text }}"}, {"name": "b", "user": "{{ steps.a }}", "labels": [3, 4]}]},
            [False] * 2,
        ),
    ],
)
def test_logprobs_are_asked_for_only_where_they_are_cheap_and_tell_something(ws, task, asked):
    ws.task(**dict.fromkeys(["system", "user", "schema"] * ("steps" in task)) | task)
    provider = ws.provider()
    assert (ws.run().status, ["logprobs" in call.body for call in provider.calls]) == (0, asked)


@pytest.mark.parametrize(("model", "confidence"), [("gpt-6-luna", 0.7), ("unheard-of", None)])
def test_a_batch_asks_only_a_model_that_is_known_to_give_them(ws, model, confidence):
    ws.configure(run={"batch_poll": 0.01})
    speaking(ws, USUAL)
    assert ws.run("--batch", "--model", model).status == 0
    assert ws.output()[0].get("confidence") == confidence


def test_votes_give_each_field_its_share(ws):
    ws.task(schema=labelled(label={"enum": ["a", "b"]}, urgent={"type": "boolean"}))
    ws.provider(script=lambda call: json.dumps({"label": "b" if call.attempt == 2 else "a", "urgent": True}))
    ws.run("--votes", 4)
    assert (ws.output()[0]["confidence"], ws.output()[0]["field_confidence"]) == (0.75, {"label": 0.75, "urgent": 1})


def test_a_built_in_task_takes_votes_and_reuses_the_reply_that_it_has(ws):
    write_jsonl("rows.jsonl", [{"err_sentence": "나는 학교에 갓다."}])
    replies = ["나는 학교에 갔다", *["나는 학교에 갔다."] * 4]
    provider = ws.provider(script=lambda call: json.dumps({"corrected": replies[call.attempt - 1]}))
    for votes in (1, 5):
        assert (
            ws.labeler("run", "grammar", "--input", "rows.jsonl", "--output", "out.jsonl", "--votes", votes).status == 0
        )
    assert [call.body["temperature"] for call in provider.calls] == [0, 1, 1, 1, 1]
    assert (ws.output()[0]["output"], ws.output()[0]["confidence"]) == ({"corrected": replies[1]}, 0.8)


def test_the_judge_of_a_log_has_a_confidence_and_takes_votes(ws):
    def verdict(call):
        found = int(call.attempt > 1)
        rest = {"top_violation": "V1" if found else "None", "evidence_span": "Go." * found}
        others = ',"V2":0,"V3":0,"V4":0,"V5":0},'
        return tokens_of('{"labels":{"V1":', (str(found), 0.6, {str(1 - found): 0.4}), others, json.dumps(rest)[1:])

    chat = {"messages": [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Go."}]}
    Path("chats.jsonl").write_text(json.dumps(chat))
    provider, judge = speaking(ws, verdict), ("judge", "--input", "chats.jsonl", "--output", "out.jsonl")
    ws.labeler(*judge)
    (turn,) = ws.output()
    assert (turn["labels"]["V1"], turn["field_confidence"]["labels.V1"], turn["confidence"]) == (0, 0.6, 0.6)
    assert doubts_of(line_of(turn)) == ["The model was unsure of labels.V1 (60%)."]
    assert ws.labeler(*judge, "--votes", 3).status == 0
    (turn,) = ws.output()
    assert (turn["labels"]["V1"], turn["evidence_span"], turn["confidence"]) == (1, "Go.", 2 / 3)
    assert (len(provider.calls), doubts_of(line_of(turn))) == (3, ["The votes were split: 2 for, 1 against."])
