"""Few-shot examples, sent as earlier turns of the chat. Each must pass the check that a reply has to pass."""

import json
from typing import Any

from labeler.engine.questions import Invalid, Message, ReplyText, Request
from labeler.tasks.replies.schema import ReplySchema
from labeler.tasks.replies.schema_parts import field_names, resolved, types_of
from labeler.tasks.replies.shape import Shape
from labeler.tasks.templates.template import TEXT_COLUMNS, RowError, Template, fields_of
from labeler.tasks.templates.values import table_row
from labelwright.errors import InputError
from labelwright.files import parse_json
from labelwright.schemas.common import Row, Schema
from labelwright.tables.names import respellings


def example_messages(examples: list[Row], user: Template, schema: ReplySchema, where: str) -> list[Message]:
    if examples and user.constant is not None:
        raise InputError(f"{where}: examples are shown through `user`, which uses no field. Move the fields there.")
    messages = []
    fields = [*(use.path[0] for use in user.uses), *field_names(schema.sent or {}), "input", "output"]
    for number, example in enumerate(examples, start=1):
        place = f"{where}, example {number}"
        changes = respellings(example, fields, place)
        example = {changes.get(name, name): value for name, value in example.items()}
        text_columns = example.pop(TEXT_COLUMNS, None)
        row, answer = _row_and_answer(example, user, schema.sent or {}, place)
        if isinstance(text_columns, list):
            row = table_row(row, [changes.get(name, name) for name in map(str, text_columns)])
        if schema.quoting:
            answer = schema.quoting.without_offsets(_typed(answer, schema.sent, schema.sent or {}))
        try:
            question = user.render(fields_of(row))
            reply = _checked(_reply(answer, schema.sent), question, row, schema)
        except RowError as error:
            raise InputError(f"{place}: {error}. Its fields are: {', '.join(row) or 'none'}.") from None
        except Invalid as error:
            raise InputError(f"{place}: its output would not pass as a reply ({error}). Fix the example.") from None
        messages += [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
    return messages


def _checked(reply: str, question: str, row: Row, schema: ReplySchema) -> str:
    """The model is shown `positive` where the example has `Positive`."""
    text = ReplyText(reply)
    text.request = Request([{"role": "user", "content": question}], schema.sent, None, 0)
    schema.check_for(row)(text)
    if not (text.is_mended and schema.sent):
        return reply
    return json.dumps(Shape(schema.sent).answer_in(parse_json(reply)), ensure_ascii=False)


def _row_and_answer(example: Row, user: Template, schema: Schema, where: str) -> tuple[Row, Any]:
    """They stand apart, as `labeler run` writes them, or side by side, as in a table."""
    if isinstance(example.get("input"), dict) and "output" in example:
        if example.get("status", "ok") != "ok":
            raise InputError(f"{where} is a row that failed. Remove it, or give it an output and the status ok.")
        return example["input"], example["output"]
    names = [name for name in field_names(schema) if name in example]
    if "output" in example and "output" not in names:
        return example, example["output"]
    if not names or any(use.path[0] in names for use in user.uses):
        raise InputError(f"{where}: cannot tell its answer from its fields. Put them under `output:` and `input:`.")
    return example, {name: example[name] for name in names}


def _reply(answer: Any, schema: Schema | None) -> str:
    if schema is not None:
        return json.dumps(_typed(answer, schema, schema), ensure_ascii=False)
    if answer is None or isinstance(answer, dict | list):
        raise Invalid("with no `schema` it must be text")
    return answer if isinstance(answer, str) else json.dumps(answer)


def _typed(value: Any, part: Any, root: Schema) -> Any:
    """A table holds only text, so a cell is read as JSON where the schema allows no text."""
    part = resolved(part, root)
    if isinstance(value, dict):
        return {key: _typed(item, part.get("properties", {}).get(key), root) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, part.get("items"), root) for item in value]
    if isinstance(value, float) and value not in (options := part.get("enum", ())) and str(value) in options:
        return str(value)  # `1.1` in YAML, beside the label `1.10`.
    types = types_of(part)
    allows_text = "string" in types if types else any(isinstance(option, str) for option in part.get("enum", [""]))
    if allows_text or not isinstance(value, str):
        return value
    try:
        return parse_json(value.lower() if value.lower() in ("true", "false") else value or "null")
    except ValueError:
        return value
