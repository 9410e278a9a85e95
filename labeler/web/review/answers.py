"""What may be recorded: an answer that the task's schema allows, and an undo of one's own."""

import json
from typing import Any

import jsonschema_rs

from labeler.quality.fields import Field, anchored, output_of
from labeler.quality.labels import JudgedRow, Labels
from labeler.quality.values import spelled
from labelwright.errors import InputError
from labelwright.files import parse_json
from labelwright.labels.reviews import Entry, Reviews
from labelwright.schemas.common import Schema


def checked(entry: Entry, labels: Labels, reviews: Reviews) -> Entry:
    """The entry as it may be stored."""
    row = row_in(labels, entry.row)
    if entry.undoes:
        if (undone := reviews.entries.get(entry.undoes)) is None or undone.action == "undo":
            raise InputError("`undoes` names no answer or skip. Reload the page.")
        if undone.tab not in (None, entry.tab):
            raise InputError("`undoes` names a review from another tab. Undo it there, or answer the row again.")
    if entry.action == "answer":
        output = anchored(_output(entry.output, row.line.label, labels), labels.fields, row.line)
        entry = entry.model_copy(update={"output": output, "seen": entry.seen or []})
    if reviews.entries.get(entry.id, entry) != entry:
        raise InputError("another review has that `id`. Give each its own.")
    return entry


def row_in(labels: Labels, key: str) -> JudgedRow:
    if key not in labels:
        raise InputError("that row is not among the labels, which may have been replaced. Reload the page.")
    return labels[key]


def _output(given: Any, judged: Any, labels: Labels) -> Any:
    try:
        given = parse_json(json.dumps([given]))[0]
    except ValueError as error:
        raise InputError(f"the answer is {error}. Simplify it.") from None
    values = [(field, _as_judged(field.value_in(given), field.value_in(judged))) for field in labels.fields]
    for field, value in values:
        field.require(value)
    if labels.schema:
        _require_allowed([pair for pair in values if pair[1] is not None], labels.schema)
    return output_of(values)


def _as_judged(value: Any, judged: Any) -> Any:
    """JavaScript spells 1.0 as 1 and sorts some keys, and a value that was accepted must not change."""
    is_same = isinstance(value, int | float | list | dict) and value == judged and spelled(value) == spelled(judged)
    return judged if is_same else value


def _require_allowed(values: list[tuple[Field, Any]], schema: Schema) -> None:
    """Bounds, lengths, patterns and the inside of a JSON field. That no field is missing is known by now."""
    for error in _validator(schema).iter_errors(output_of(values)) if values else ():
        place = tuple(error.instance_path)
        if field := next((field for field, _ in values if field.path == place[: len(field.path)]), None):
            name = ".".join([field.name, *map(str, place[len(field.path) :])])
            raise InputError(f"the task's schema does not allow this {name}: {error.message[:200]}.")


def _validator(schema: Schema) -> jsonschema_rs.Validator:
    def never_fetch(uri: str) -> Any:
        raise ValueError(uri)

    # The service admits only patterns that the first engine, which cannot backtrack, can run.
    for patterns in (jsonschema_rs.RegexOptions(), None):
        try:
            return jsonschema_rs.validator_for(schema, retriever=never_fetch, pattern_options=patterns)
        except (ValueError, jsonschema_rs.ReferencingError):
            continue
    return jsonschema_rs.validator_for({})  # A Pydantic class may hold a pattern that only Python reads.
