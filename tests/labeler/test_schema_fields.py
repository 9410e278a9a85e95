"""A field's kind and values come from the recorded schema, for the form, the audit and a comparison alike."""

import json
from pathlib import Path

import pytest

from labeler.quality.labels import Labels
from labeler.web.review.display import blocks_of
from labelwright.outputs.provenance import Provenance, write_provenance
from tests.review import line
from tests.workspace import write_jsonl

CLASSES = [f"the card was declined, case {n}." for n in range(77)]


def stamped(path, properties, outputs):
    write_jsonl(path, [line(f"item {n}", output) for n, output in enumerate(outputs)])
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    write_provenance(path, Provenance(output_schema=schema))
    return path


@pytest.mark.parametrize(
    "part, given, expected",
    [
        ({"type": "integer", "minimum": 0, "maximum": 3}, [0, 1], ("choice", [0, 1, 2, 3], False)),
        ({"type": "integer", "exclusiveMinimum": -1, "exclusiveMaximum": 3.0}, [0, 1], ("choice", [0, 1, 2], False)),
        ({"type": "integer", "minimum": 0, "maximum": 100}, [80, 85], ("number", [], False)),
        ({"type": "integer", "minimum": 0, "maximum": 10**30}, [0, 1], ("number", [], False)),
        ({"type": "number"}, [0, 1], ("number", [], False)),
        ({"enum": CLASSES}, CLASSES[:60], ("choice", CLASSES, False)),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, ["b"], ("choice", ["a", "b"], False)),
        ({"anyOf": [{"enum": ["a", "b"]}, {"type": "string"}]}, ["c"], ("choice", ["a", "b", "c"], True)),
        ({"type": "array", "items": {"enum": ["a", "b"]}}, [[]], ("set", ["a", "b"], False)),
        ({"type": "string"}, ["good", "bad"], ("choice", ["bad", "good"], True)),
    ],
)
def test_the_values_decide_only_what_the_schema_leaves_open(tmp_path, part, given, expected):
    (field,) = Labels(stamped(tmp_path / "a.jsonl", {"it": part}, [{"it": each} for each in given])).fields
    assert (field.kind, field.options, field.is_open) == expected


def test_a_comparison_takes_many_classes_for_labels_and_a_repeated_reason_for_text(ws, tmp_path):
    properties = {"why": {"type": "string"}, "intent": {"enum": CLASSES}, "score": {"type": "number"}}
    outputs = [{"why": "Plain", "intent": name, "score": 1} for name in CLASSES[:60]]
    a = stamped(tmp_path / "a.jsonl", properties, outputs)
    b = stamped(tmp_path / "b.jsonl", properties, [outputs[1], *outputs[1:]])
    fields = json.loads(ws.labeler("compare", a, b, "--json").out)["fields"]
    assert {name: (each["kind"], each["is_label"]) for name, each in fields.items()} == {
        "why": ("text", False),
        "intent": ("choice", True),
        "score": ("number", False),
    }
    assert fields["intent"]["kappa"] == pytest.approx(58 / 59, abs=0.001)
    assert [field.kind for field in Labels(a).fields] == ["choice", "text", "number"]


@pytest.mark.parametrize("user, unread", [("Review: {{ text }}", ["truth"]), ("Review: {{ row }}", [])])
def test_a_column_that_the_prompt_does_not_read_is_set_apart(ws, user, unread):
    ws.provider()
    ws.task(user=user, examples=None)
    write_jsonl("rows.jsonl", [{"text": "Late again.", "truth": "negative"}])
    assert ws.run().status == 0
    (row,) = labels = Labels(Path("out.jsonl"))
    assert [block.title for block in blocks_of(row.line, labels) if block.place == "unread"] == unread
