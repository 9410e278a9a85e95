"""The `schema` of a task: a JSON Schema, or a Pydantic class, which a task file names as `file.py:Class`."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jsonschema_rs
from pydantic import BaseModel, TypeAdapter

from labeler.engine.questions import Check, Invalid
from labeler.tasks.replies.answer import json_answer, model_answer, plain_answer
from labeler.tasks.replies.class_file import class_file, imported_class
from labeler.tasks.replies.old_wording import schema_problem
from labeler.tasks.replies.quotes import Quoting, as_kept, as_sent, has_quotes, require_sound
from labeler.tasks.replies.schema_parts import slips
from labeler.tasks.replies.shape import Shape
from labelwright.errors import InputError
from labelwright.schemas.common import Row, Schema
from labelwright.terminal import warn


@dataclass(frozen=True)
class ReplySchema:
    """`sent` is None for plain text. A class's check gives its instance, and shows the row to its validators."""

    sent: Schema | None
    check_for: Callable[[Row], Check]
    model: type[BaseModel] | None = None
    quoting: Quoting | None = None
    kept: Schema | None = None

    def shape(self) -> Schema:
        """The schema of the value that is kept, which aliases, computed fields and offsets set apart from `sent`."""
        if self.kept:
            return self.kept
        if self.model:
            return TypeAdapter(self.model).json_schema(mode="serialization", by_alias=False)
        return self.sent or {"type": "string"}


def as_json(value: Any) -> Any:
    return value.model_dump(mode="json", by_alias=False) if isinstance(value, BaseModel) else value


def load_schema(schema: Schema | str | type[BaseModel] | None, folder: Path, where: str) -> ReplySchema:
    if schema is None:
        return ReplySchema(None, lambda _: plain_answer)
    if isinstance(schema, dict):
        return from_json_schema(schema, where)
    if isinstance(schema, str):
        path = class_file(schema, folder)
        return _from_class(imported_class(path, schema.rpartition(":")[2], where), str(path))
    return _from_class(schema, where)


def from_json_schema(
    schema: Schema, where: str, patterns: jsonschema_rs.RegexOptions | None = None, longest_explained: int = sys.maxsize
) -> ReplySchema:
    """A reply of over `longest_explained` characters is checked, but its errors are not listed."""
    if "properties" in schema:
        schema = {"type": "object", **schema}
    if not schema.keys() & {"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}:
        raise InputError(f"{where}: this schema would accept any reply. Put its fields under `properties:`.")
    try:
        validator = jsonschema_rs.validator_for(schema, retriever=_never_fetch, pattern_options=patterns)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InputError(f"{where}: not a valid JSON Schema ({str(error).splitlines()[0]}). Fix `schema`.") from None
    if slip := next(slips(schema), None):
        raise InputError(f"{where}: {slip}. Fix `schema`.")
    if has_quotes(schema):
        require_sound(schema, where, is_class=False)
        return _with_quotes(from_json_schema(as_sent(schema), where, patterns, longest_explained), schema)
    if schema.get("properties") and "required" not in schema and validator.is_valid({}):
        names = ", ".join(schema["properties"])
        warn(f"{where}: a reply may leave out any of its fields. Add `required: [{names}]` to `schema`.")

    shape = Shape(schema)

    def accept(value: Any, text: str) -> Any:
        if not validator.is_valid(value):
            if len(text) > longest_explained:
                raise Invalid("the reply does not follow the schema")
            errors = sorted(_path(error) + schema_problem(error, text)[:200] for error in validator.iter_errors(value))
            raise Invalid("; ".join(errors[:4]))
        return value

    check = partial(json_answer, shape=shape, accept=accept)
    return ReplySchema(schema, lambda _: check)


def _with_quotes(plain: ReplySchema, written: Schema) -> ReplySchema:
    kept = as_kept(written)
    quoting = Quoting(kept)
    return replace(
        plain, check_for=lambda row: quoting.check_for(row, plain.check_for(row)), quoting=quoting, kept=kept
    )


def _path(error: jsonschema_rs.ValidationError) -> str:
    return ".".join(map(str, error.instance_path)) + ": " if error.instance_path else ""


def _never_fetch(uri: str) -> Any:
    raise ValueError("a schema may refer only to its own parts")


def _from_class(model: type[BaseModel], where: str) -> ReplySchema:
    name = model.__name__
    try:
        schema = json.loads(json.dumps(model.model_json_schema()))
    except Exception as error:
        problem = f"{type(error).__name__}: {str(error).splitlines()[0]}"
        raise InputError(f"{where}: {name} has no JSON Schema ({problem}). Give its fields JSON's types.") from None

    if is_quoting := has_quotes(schema):
        require_sound(schema, where, is_class=True)
        schema = as_sent(schema)
    shape = Shape(schema)

    def check(row: Row, text: str) -> BaseModel:
        try:
            return model_answer(text, model, row, shape)
        except Invalid:
            raise
        except Exception as error:
            raise InputError(f"{where}: a validator of {name} raised {error!r}. Have it raise ValueError.") from None

    plain = ReplySchema(schema, lambda row: partial(check, row), model)
    return _with_quotes(plain, plain.shape()) if is_quoting else plain
