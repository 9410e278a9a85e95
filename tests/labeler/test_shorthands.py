"""A task in one line: `labels`, `tags`, `scale` and `entities`, from a file and from Python."""

import json
from enum import Enum
from pathlib import Path
from typing import Literal

import pytest

from labeler import label
from labeler.tasks.definitions import read_definition
from labeler.tasks.own.task_file import own_definition
from labelwright.errors import InputError
from labelwright.outputs.provenance import provenance_of
from tests.workspace import write_jsonl


def written(ws, text):
    Path("reviews.yaml").write_text(text, encoding="utf-8")
    return read_definition(Path("reviews.yaml"), {}).content


def answering(ws, answer):
    """Gives the requests, as they are sent."""
    sent = []
    ws.provider(script=lambda call: sent.append(call.body) or json.dumps(answer(call.body["messages"][-1]["content"])))
    return sent


def test_one_line_is_a_task_and_the_summary_counts_each_label(ws):
    written(ws, "labels: [billing, delivery, other]")
    answering(ws, lambda text: {"label": "billing" if text == "item 0" else "other"})
    ws.rows(4)
    assert ws.run().out == "Labelled 4/4 (100%) rows: out.jsonl\n  label: other 3 (75%), billing 1 (25%), delivery 0\n"
    assert ws.output()[0]["output"] == {"label": "billing"}
    record = provenance_of(Path("out.jsonl"))
    assert record.keys["schema"] == record.output_schema
    assert record.output_schema["properties"]["label"]["enum"] == ["billing", "delivery", "other"]


def test_the_words_that_are_sent_never_change_since_they_are_in_the_journals_keys(ws):
    text = "system: Be strict.\nlabels: {a: 'has {{ braces }} {# kept', b: }\ntags: [x]\n"
    written(ws, text + "scale: {1: bad, 3: good}\nentities: [PER]")
    sent = answering(
        ws, lambda _: {"label": "a", "tags": ["x"], "score": 2, "entities": [{"text": "item", "type": "PER"}]}
    )
    ws.rows(1)
    assert ws.run().out.splitlines()[1:] == [
        "  label: a 1 (100%), b 0",
        "  tags: x 1 (100%)",
        "  score: 1: 0, 2: 1 (100%), 3: 0",
        "  entities.type: PER 1 (100%)",
    ]
    assert sent[0]["messages"][0]["content"] == (
        "Be strict.\n\nChoose the one label that fits best.\nThe labels:\n- a: has {{ braces }} {# kept\n- b\n\n"
        "List every tag that applies, which may be none.\n\nGive a score on the scale.\nThe scale:\n- 1: bad\n- 3: good"
        "\n\nList the entities in the order in which they appear, once for each mention. Copy each one's text exactly."
        "\n\nAnswer with JSON that follows this JSON Schema, and nothing else:\n"
        '{"type": "object", "properties": {"label": {"type": "string", "enum": ["a", "b"]}, "tags": {"type": "array", '
        '"items": {"type": "string", "enum": ["x"]}, "uniqueItems": true}, "score": {"type": "integer", "enum": '
        '[1, 2, 3]}, "entities": {"type": "array", "items": {"type": "object", "properties": {"text": {"type": '
        '"string"}, "type": {"type": "string", "enum": ["PER"]}}, "required": ["text", "type"]}}}, "required": '
        '["label", "tags", "score", "entities"]}'
    )
    assert ws.output()[0]["output"]["entities"] == [{"text": "item", "type": "PER", "start": 0, "end": 4}]


@pytest.mark.parametrize(
    ("words", "labels"),
    [
        ("yes, no", ["yes", "no"]),
        ("Yes, NO, on, off, null, ~, true", ["Yes", "NO", "on", "off", "null", "~", "true"]),
        ("0, 1", [0, 1]),
        ("true, false", [True, False]),
        ("01, 02, 3", ["01", "02", "3"]),
        ("1.1, 1.10, 12:30, 2024-01-01", ["1.1", "1.10", "12:30", "2024-01-01"]),
        ("1, 2, unsure", ["1", "2", "unsure"]),
        ("type, enum, 배송", ["type", "enum", "배송"]),
    ],
)
def test_labels_are_as_written_however_they_are_listed(ws, words, labels):
    each = words.split(", ")
    forms = [f" [{words}]", f" {words}", *("".join(map(form.format, each)) for form in ("\n- {}", "\n  {}: it is"))]
    for form in forms:
        assert repr(written(ws, f"labels:{form}")["schema"]["properties"]["label"]["enum"]) == repr(labels), form


@pytest.mark.parametrize("scale", ["[1, 5]", "1-5", "1 to 5", "[1, 2, 3, 4, 5]", "{5: good, 1: bad}"])
def test_a_scale_has_every_point_between_its_ends(ws, scale):
    schema = written(ws, f"system: Rate it.\nscale: {scale}")["schema"]
    assert schema["properties"] == {"score": {"type": "integer", "enum": [1, 2, 3, 4, 5]}}


def test_a_programs_null_is_no_shorthand():
    nulls, step = dict.fromkeys(["labels", "tags", "scale", "entities"]), {"name": "a", "user": "{{ text }}"}
    assert own_definition(Path("task"), nulls | {"steps": [nulls | step]}).content == {"steps": [step]}


def test_a_step_takes_a_shorthand(ws):
    steps = written(ws, "steps:\n- {name: a, labels: [null, no]}\n- {name: b, user: '{{ body }}', entities: [PER]}")[
        "steps"
    ]
    assert steps[0]["schema"]["properties"]["label"]["enum"] == ["null", "no"]
    assert steps[1]["schema"]["properties"]["entities"]["items"]["properties"]["text"]["quotes"] == "body"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("labels:", "is empty"),
        ("classes: [a, b]", "mean `labels`"),
        ("labels: billing delivery", "at least 2"),
        ("labels: [a, b, a]", "'a' twice"),
        ("labels: [[a], b]", "cannot be a label"),
        ("labels: [a, b]\nschema: {enum: [a]}", "one already"),
        ("labels: [a, b]\nsteps: [{name: s}]", "Move it into a step"),
        ("labels:\n  a: a #refund request\n  b: no", "drop the rest"),
        ("labels: {a: cards, fees, b: other}", "comma before 'fees'"),
        ("labels: [under 1,000, more]", "comma"),
        ("scale: [1, 5]", "what the scale measures"),
        ("scale: [low, high]", "whole numbers"),
        ("scale: [0, 5, 10]", "has gaps"),
        ("entities: [PER]\nuser: '{{ a }} {{ b }}'", "shows a, b"),
    ],
)
def test_a_slip_is_named(ws, text, message):
    with pytest.raises(InputError, match=message):
        written(ws, text)


def test_a_task_without_shorthands_is_left_as_it_is():
    content = {"user": "{{ labels }}", "schema": {"properties": {"labels": {"enum": ["a"]}}}}
    assert own_definition(Path("task.yaml"), content).content == content


def test_python_takes_a_list_a_literal_or_an_enum_and_asks_the_same_of_each(ws):
    sent = answering(ws, lambda _: {"label": "b"})
    for schema in (["a", "b"], Literal["a", "b"], {"b", "a"}, Enum("Kind", {"A": "a", "B": "b"})):
        assert label(["one"], schema, config="config.yaml")[0]["output"] == {"label": "b"}
    assert label([{"body": "one"}], labels=("a", "b"), config="config.yaml")[0]["output"] == {"label": "b"}
    assert len(sent) == 1


def test_python_takes_several_labels_and_a_scale(ws):
    answering(ws, lambda _: {"tags": ["b", "B"], "score": 5})
    [line] = label(["one"], list[Literal["a", "b"]], scale=range(1, 6), system="Rate it.", config="config.yaml")
    assert line["output"] == {"tags": ["b"], "score": 5}


@pytest.mark.parametrize("before", ["", "caf&eacute; \u200b"])
def test_a_masked_runs_offsets_point_into_the_users_own_text(ws, before):
    written(ws, "entities: [X]\nmask: true\nuser: '{{ text }}'")
    quotes = ["[NAME_1]", "[PHONE_1]", "Acme", "EMAIL_1", "Acme"]
    sent = answering(ws, lambda _: {"entities": [{"text": quote, "type": "X"} for quote in quotes]})
    text = before + "Maria de Souza +1 415 555 0134 of Acme, maria@example.org, Acme"
    write_jsonl("rows.jsonl", [{"name": "Maria de Souza", "text": text}])
    assert ws.run().status == 0
    [line] = ws.output()
    found = [text[each["start"] : each["end"]] for each in line["output"]["entities"]]
    assert found == ["Maria de Souza", "+1 415 555 0134", "Acme", "maria@example.org", "Acme"]
    assert list(line["input"]) == ["name", "text"]
    assert "Souza" not in json.dumps([line, sent])
