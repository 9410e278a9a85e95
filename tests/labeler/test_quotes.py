"""A field that quotes a column: what is sent, what earns the retry, and the offsets that are kept."""

import json
import random
import unicodedata
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from labeler import label
from labeler.tasks.replies.spans import Span, places_of, span_fields
from labelwright.errors import InputError
from labelwright.outputs.provenance import provenance_of
from tests.workspace import write_jsonl

QUOTE = {"type": "string", "quotes": "text"}


def holding(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


ENTITIES = holding(entities={"type": "array", "items": holding(text=QUOTE, type={"enum": ["PER", "LOC"]})})


def entities(*quotes):
    return json.dumps({"entities": [{"text": quote, "type": "PER"} for quote in quotes]})


def run(ws, text, *replies, schema=ENTITIES, **keys):
    """Gives the row's line, and the requests that were sent."""
    sent = []

    def script(call):
        sent.append(call.body)
        return replies[len(sent) - 1]

    ws.provider(script=script)
    ws.task(**{"schema": schema, "user": "{{ text }}"} | keys)
    write_jsonl("rows.jsonl", [{"text": text}])
    ran = ws.run()
    assert ran.status != 2, ran.err
    return ws.output()[0], sent


def places(line):
    return [(each["start"], each["end"]) for each in line["output"]["entities"]]


def test_an_invented_quote_earns_the_retry_and_a_real_one_its_offsets_in_code_points(ws):
    line, sent = run(ws, "😀 Ann met Bob.", entities("Ann", "Carl"), entities("Ann", "Bob"))
    assert places(line) == [(2, 5), (10, 13)]
    assert '"Carl" is not in the text' in sent[1]["messages"][-1]["content"]
    assert "quotes" not in json.dumps(sent)
    assert "start" not in json.dumps(sent)
    [field] = span_fields(provenance_of(Path("out.jsonl")).output_schema)
    assert (field.name, field.column, field.types) == ("entities", "text", ("PER", "LOC"))
    assert field.spans(line["output"]) == [Span(2, 5, "PER", "Ann"), Span(10, 13, "PER", "Bob")]


@pytest.mark.parametrize("quote", ["Carl", " "])
def test_a_quote_that_is_invented_twice_fails_the_row(ws, quote):
    line, sent = run(ws, "Ann met Bob.", entities(quote), entities(quote))
    assert (line["status"], line["output"], len(sent)) == ("invalid", None, 2)


@pytest.mark.parametrize(
    ("text", "quotes", "expected"),
    [
        ("Ann and Ann", ["Ann", "Ann"], [(0, 3), (8, 11)]),
        ("Annual dues, Ann", ["Ann"], [(13, 16)]),
        ("New York Times, New York", ["New York", "New York Times"], [(16, 24), (0, 14)]),
        ("New York Times", ["New York", "New York Times"], [(0, 8), (0, 14)]),
        ("서울대학교는 서울에 있다", ["서울", "서울대학교"], [(7, 9), (0, 5)]),
        ("Mr\u00a0O\u2019Neil\nJr", ["Mr O'Neil Jr "], [(0, 12)]),
        (unicodedata.normalize("NFD", "Zoë left"), ["Zoë"], [(0, 4)]),
        ("in PARIS", ["Paris"], [(3, 8)]),
        ("business", ["US"], [None]),
        ("a (b) c*", ["(b) c*", "."], [(2, 8), None]),
    ],
)
def test_where_quotes_are_found(text, quotes, expected):
    assert places_of(quotes, text) == expected


def test_every_mention_of_a_word_is_found_where_it_stands():
    chance = random.Random(0)
    for _ in range(200):
        words = chance.choices(["Al", "Ali", "Alice", "ice", "é", "😀x"], k=8)
        wanted = set(chance.sample(words, 2))
        starts = [sum(len(word) + 1 for word in words[:n]) for n in range(8)]
        mentions = [(word, (at, at + len(word))) for word, at in zip(words, starts, strict=True) if word in wanted]
        assert places_of([word for word, _ in mentions], " ".join(words)) == [place for _, place in mentions]


def test_a_quote_is_kept_as_the_row_spells_it_and_no_more_often_than_it_occurs(ws):
    line, _ = run(ws, "ANN  LEE left", entities("Ann Lee", "Ann Lee"))
    assert line["output"] == {"entities": [{"text": "ANN  LEE", "type": "PER", "start": 0, "end": 8}]}


def test_offsets_of_the_models_own_are_not_asked_for_nor_believed(ws):
    schema = holding(evidence=QUOTE, start={"type": "integer"}, end={"type": "integer"})
    line, sent = run(ws, "so very good", '{"evidence": "good", "start": 1, "end": 2}', schema=schema)
    assert line["output"] == {"evidence": "good", "start": 8, "end": 12}
    assert "start" not in json.dumps(sent)


def test_a_list_of_quotes_is_checked_and_a_null_quote_has_no_offsets(ws):
    schema = holding(best=QUOTE | {"type": ["string", "null"]}, quotes={"type": "array", "items": QUOTE})
    replies = ('{"best": null, "quotes": ["bad"]}', '{"best": null, "quotes": ["good"]}')
    line, sent = run(ws, "good", *replies, schema=schema)
    assert (line["output"], len(sent)) == ({"best": None, "quotes": ["good"]}, 2)


def test_an_example_is_shown_without_its_offsets(ws):
    output = {"entities": [{"text": "Bob", "type": "PER", "start": 0, "end": 3}]}
    _, sent = run(ws, "Ann", entities("Ann"), examples=[{"input": {"text": "Bob left"}, "output": output}])
    assert sent[0]["messages"][2]["content"] == entities("Bob")


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (holding(a=QUOTE, b=QUOTE), "a and b both quote"),
        (holding(a=QUOTE | {"quotes": True}), "names the column"),
        (holding(a={"type": "string", "quote": "text"}), "did you mean 'quotes'"),
        (holding(a={"type": "array", "quotes": "text"}), "beside `type: string`"),
        ({"type": "object", "additionalProperties": QUOTE}, "under `properties` or `items`"),
        (holding(a=QUOTE, start={"type": "string"}), "another name"),
        (holding(a=QUOTE, parts={"type": "array", "items": {"$ref": "#"}}), "others of its kind"),
    ],
)
def test_a_quotes_that_could_not_work_is_refused(ws, schema, message):
    ws.task(schema=schema)
    ws.rows(1)
    ran = ws.run()
    assert (ran.status, message in ran.err) == (2, True), ran.err


class Mention(BaseModel, frozen=True):
    words: str = Field(alias="text", json_schema_extra={"quotes": "text"})
    type: Literal["PER", "LOC"]
    start: int | None = None
    end: int | None = None


class Mentions(BaseModel):
    entities: list[Mention]


def test_a_class_gets_its_offsets_filled_in(ws):
    sent = []
    ws.provider(script=lambda call: sent.append(call.body) or entities("Bob" if len(sent) > 1 else "Carl"))
    [line] = label(["Ann met Bob"], Mentions, config="config.yaml")
    assert line["output"].entities == [Mention(text="Bob", type="PER", start=8, end=11)]
    assert "quotes" not in json.dumps(sent)
    assert "start" not in json.dumps(sent)


def test_a_class_with_no_place_for_offsets_is_told_what_to_add(ws):
    class Evidence(BaseModel):
        quote: str = Field(json_schema_extra={"quotes": "text"})

    with pytest.raises(InputError, match="Evidence quotes a column, so give it `start"):
        label(["a"], Evidence, config="config.yaml")


def test_a_reader_finds_quotes_whose_offsets_are_missing_or_stale():
    [field] = span_fields(ENTITIES)
    given = [{"text": "Ann", "start": 8, "end": 11}, {"text": "Ann", "start": 1, "end": 4}, {"text": "Carl"}]
    assert field.spans({"entities": given}, "Ann and Ann") == [Span(0, 3, None, "Ann"), Span(8, 11, None, "Ann")]
