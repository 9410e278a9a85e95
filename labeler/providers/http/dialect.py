"""Builds request bodies, and learns from a server's complaints which parameters it takes."""

import re
from typing import Any

import orjson

from labeler.engine.questions import Request
from labeler.providers.http.breakpoints import Breakpoints
from labeler.providers.http.logprobs import Logprobs
from labeler.providers.http.room import Room
from labeler.providers.models import default_fields, is_luna, needs_cache_breakpoint
from labelwright.settings import Llm
from labelwright.terminal import notice

_ABOUT_FORMAT = re.compile(r"response[_ ]format|json[_ ]schema|json_object|structured output|guided|grammar", re.I)
_ABOUT_MARKS = re.compile(r"prompt_cache_(options|breakpoint)|\bcontent\b.{0,80}\bstring\b")
_UNKNOWN = re.compile(r"unknown|unrecognized|support|not permitted|not allowed|extra")
# Strict mode may refuse these. Leaving them out is safe, because every reply is checked against the full schema.
_LEFT_OUT = {"minLength", "maxLength", "uniqueItems", "default", "examples", "$schema", "$id", "$comment"}
_COPIED = {
    *("type", "enum", "const", "title", "description", "$ref", "required", "pattern", "format", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"),
}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_MOST_LEVELS = 10


class Dialect:
    def __init__(self, settings: Llm) -> None:
        self._settings = settings
        self._defaults = default_fields(settings)
        # Ollama ignores `max_completion_tokens` without a word, while servers that want it say so.
        self._is_cap_assumed = is_luna(settings.model)
        self._cap_parameter = "max_completion_tokens" if self._is_cap_assumed else "max_tokens"
        self._takes_temperature = True
        self.logprobs = Logprobs(settings)
        self._formats = ["json_schema", "json_object"]
        self._schema_formats: dict[bytes, orjson.Fragment] = {}
        self._refused_schemas: set[bytes] = set()
        self._breakpoints = Breakpoints() if needs_cache_breakpoint(settings.model) else None
        self.room = Room(settings.model, is_exact=settings.max_tokens is not None)
        if is_luna(settings.model) and self.may_reason:
            self.room.expect_reasoning(quietly=True)

    @property
    def may_reason(self) -> bool:
        return (self._defaults | self._settings.extra_body).get("reasoning_effort") != "none"

    @property
    def habits(self) -> dict[str, Any]:
        """What has been learned. A batch is collected by another process than sent it, so the journal keeps this."""
        return {
            "cap_parameter": self._cap_parameter,
            "takes_temperature": self._takes_temperature,
            "formats": list(self._formats),
            "room": self.room.extra,
            "may_reason": self.may_reason,
            "takes_defaults": self._defaults == default_fields(self._settings),
            "takes_marks": self._breakpoints is not None,
            "takes_logprobs": self.logprobs.are_taken,
        }

    def adopt(self, habits: dict[str, Any]) -> None:
        self._cap_parameter, self._formats = habits["cap_parameter"], list(habits["formats"])
        self._defaults = self._defaults if habits.get("takes_defaults", True) else {}
        self._breakpoints = self._breakpoints if habits.get("takes_marks", True) else None
        self.logprobs.are_taken &= habits.get("takes_logprobs", True)
        # What a model needed while it reasoned says nothing of it with reasoning off.
        if self.may_reason == habits.get("may_reason", True):
            self._takes_temperature, self.room.extra = habits["takes_temperature"], habits["room"]

    def sent_with(self, habits: dict[str, Any]) -> dict[str, Any]:
        """A body with every parameter that a request may have had under these habits."""
        other = Dialect(self._settings)
        other.adopt(habits)
        other._takes_temperature = habits["takes_temperature"]
        marks: dict[str, Any] = {"prompt_cache_options": {}} if other._breakpoints else {}
        logprobs = {"logprobs": True} if habits.get("takes_logprobs") else {}
        return other.body(Request([], {"type": "object"}, 0, 1), 1) | marks | logprobs

    def body(self, request: Request, cap: int, *, in_batch: bool = False) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self._settings.model, "messages": request.messages, **self._defaults}
        if request.temperature is not None and self._takes_temperature:
            body["temperature"] = request.temperature
        key = orjson.dumps(request.schema)
        if request.schema and request.schema.get("type") == "object" and (wanted := self._format(request.schema, key)):
            body["response_format"] = wanted
        if self._breakpoints and (marked := self._breakpoints.marked(request, key)):
            # Even with no mark: the provider's own, after the last message, costs a surcharge and saves nothing.
            body["messages"], body["prompt_cache_options"] = marked, {"mode": "explicit"}
        elif self._breakpoints and request.images:
            body["prompt_cache_options"] = {"mode": "explicit"}
        if request.images:
            body["messages"] = _with_images(body["messages"], request)
        if request.odds_of:
            body |= self.logprobs.fields(request, in_batch=in_batch)
        body.update(self._settings.extra_body)
        body[self._cap_parameter] = cap
        return body

    def _format(self, schema: dict[str, Any], key: bytes) -> orjson.Fragment | dict[str, str] | None:
        if "json_schema" not in self._formats or key in self._refused_schemas:
            return {"type": "json_object"} if "json_object" in self._formats else None
        if key not in self._schema_formats:
            if len(self._schema_formats) > 256:
                self._schema_formats.clear()
            strict = _strict_schema(schema)
            described = {"name": "reply", "strict": strict is not None, "schema": strict or schema}
            self._schema_formats[key] = orjson.Fragment(orjson.dumps({"type": "json_schema", "json_schema": described}))
        return self._schema_formats[key]

    def adapt(self, body: dict[str, Any], schema: dict[str, Any] | None, complaint: str) -> bool:
        """Stop sending what a 400 complains of. Returns whether the request is worth sending again."""
        chosen = self._settings.extra_body
        if "max_tokens" in body and "max_completion_tokens" in complaint and "support" in complaint:
            self._cap_parameter, self._is_cap_assumed = "max_completion_tokens", False
            if self.may_reason:
                self.room.expect_reasoning()
            return True
        if "max_completion_tokens" in body and "max_completion_tokens" in complaint and _UNKNOWN.search(complaint):
            self.doubt_the_cap_parameter()
            return self._cap_parameter == "max_tokens"
        if "temperature" in body and "temperature" not in chosen and "temperature" in complaint:
            if self._takes_temperature:
                notice(f"{self._settings.model} refuses this temperature, so it runs at its own default.")
            self._takes_temperature = False
            return True
        if "reasoning_effort" in body and "reasoning_effort" not in chosen and "reasoning_effort" in complaint:
            if self._defaults:
                notice(f"The server refuses reasoning_effort, so {self._settings.model} runs at its own default.")
            self._defaults = {}
            return True
        if "prompt_cache_options" in body and _ABOUT_MARKS.search(complaint):
            if self._breakpoints:
                notice("The server refuses cache breakpoints, so the shared part of the prompt may not be cached.")
            had_marks, self._breakpoints = self._breakpoints is not None, None
            return had_marks or "prompt_cache_options" not in chosen
        if "response_format" in body and "response_format" not in chosen and _ABOUT_FORMAT.search(complaint):
            refused = "json_object" if isinstance(body["response_format"], dict) else "json_schema"
            # One odd schema must not cost the other steps, or a server's other jobs, their structured output.
            if refused == "json_schema" and schema and "invalid schema" in complaint:
                if orjson.dumps(schema) not in self._refused_schemas:
                    notice("The server refuses this schema. The prompt still states it, and replies are checked.")
                self._refused_schemas.add(orjson.dumps(schema))
            elif refused in self._formats:
                self._formats.remove(refused)
                notice(f"The server refuses {refused}. The prompt still states the shape, and replies are checked.")
            return True
        return False

    def doubt_the_cap_parameter(self) -> None:
        """It went by the model's name alone, and your own server answers to any name."""
        if self._is_cap_assumed:
            self._cap_parameter = "max_tokens"


def _with_images(messages: list[dict[str, Any]], request: Request) -> list[dict[str, Any]]:
    """Each message's images follow its text."""
    parts = {
        image.mark: {"type": "image_url", "image_url": {"url": image.url(), "detail": image.detail}}
        for image in request.images
    }

    def shown(message: dict[str, Any]) -> dict[str, Any]:
        text = message["content"]
        text = text if isinstance(text, list) else [{"type": "text", "text": text}] * bool(text.strip())
        return {"role": message["role"], "content": [*text, *(parts[mark] for mark in message["images"].split())]}

    return [shown(message) if "images" in message else message for message in messages]


class _NotStrict(Exception):
    pass


def _strict_schema(schema: dict[str, Any]) -> dict[str, Any] | None:
    """The schema fitted to OpenAI's strict structured output, if that can be done without changing its meaning."""
    try:
        return _strict(schema, 0)
    except _NotStrict:
        return None


def _strict(schema: Any, level: int) -> dict[str, Any]:
    if not isinstance(schema, dict) or level > _MOST_LEVELS:
        raise _NotStrict
    strict: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs"):
            strict[keyword] = {name: _strict(part, level + 1) for name, part in value.items()}
        elif keyword == "items":
            strict[keyword] = _strict(value, level + 1)
        elif keyword == "anyOf" and level:
            strict[keyword] = [_strict(part, level) for part in value]
        elif keyword in _COPIED or (keyword == "additionalProperties" and value is False):
            strict[keyword] = value
        elif keyword not in _LEFT_OUT:
            raise _NotStrict
    if "$ref" in strict:
        return {"$ref": strict["$ref"]}
    if "anyOf" not in strict:
        strict.setdefault("type", _implied_type(strict))
    types = strict.get("type", [])
    if "object" in types:
        if not strict.get("properties") or set(strict.get("required", ())) != set(strict["properties"]):
            raise _NotStrict
        strict["additionalProperties"] = False
    if "array" in types and "items" not in strict:
        raise _NotStrict
    return strict


def _implied_type(schema: dict[str, Any]) -> str | list[str]:
    if "type" in schema or "properties" in schema:
        return "object"
    values = schema.get("enum", [schema["const"]] if "const" in schema else [])
    types = list(dict.fromkeys(_JSON_TYPES.get(type(value), "") for value in values))
    if not types or "" in types:
        raise _NotStrict
    return types[0] if len(types) == 1 else types
