"""Builds request bodies, and learns from a server's complaints which parameters it takes."""

import re
from typing import Any

import orjson

from labeler.engine.questions import Request
from labeler.providers.strict_schema import strict_schema
from labelwright.console import notice
from labelwright.settings import Llm

# Tokens added to each cap for a model that reasons, since its reasoning counts against the cap.
_REASONING_ROOM = (0, 4096, 16384)
_ABOUT_FORMAT = re.compile(r"response[_ ]format|json[_ ]schema|json_object|structured output|guided|grammar", re.I)


class Dialect:
    def __init__(self, settings: Llm) -> None:
        self._settings = settings
        # Ollama ignores `max_completion_tokens` without a word, while servers that want it say so.
        self._cap_parameter = "max_tokens"
        self._takes_temperature = True
        self._formats = ["json_schema", "json_object"]
        self._room = 0
        self._schema_formats: dict[bytes, orjson.Fragment] = {}
        self._refused_schemas: set[bytes] = set()

    @property
    def habits(self) -> dict[str, Any]:
        """What has been learned. A batch is collected by another process than sent it, so the journal keeps this."""
        return {
            "cap_parameter": self._cap_parameter,
            "takes_temperature": self._takes_temperature,
            "formats": list(self._formats),
            "room": self._room,
        }

    def adopt(self, habits: dict[str, Any]) -> None:
        self._cap_parameter, self._takes_temperature = habits["cap_parameter"], habits["takes_temperature"]
        self._formats = list(habits["formats"])
        self._room = habits["room"] if self._settings.max_tokens is None else 0

    def with_habits(self, habits: dict[str, Any]) -> "Dialect":
        other = Dialect(self._settings)
        other.adopt(habits)
        return other

    def cap_for(self, request: Request) -> int:
        cap = request.max_tokens + self._room
        return cap if request.ceiling is None else min(cap, request.ceiling)

    def body(self, request: Request, cap: int) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self._settings.model, "messages": request.messages}
        if request.temperature is not None and self._takes_temperature:
            body["temperature"] = request.temperature
        if request.schema and request.schema.get("type") == "object" and (wanted := self._format(request.schema)):
            body["response_format"] = wanted
        body.update(self._settings.extra_body)
        body[self._cap_parameter] = cap
        return body

    def _format(self, schema: dict[str, Any]) -> orjson.Fragment | dict[str, str] | None:
        key = orjson.dumps(schema)
        if "json_schema" not in self._formats or key in self._refused_schemas:
            return {"type": "json_object"} if "json_object" in self._formats else None
        if key not in self._schema_formats:
            if len(self._schema_formats) > 256:
                self._schema_formats.clear()
            strict = strict_schema(schema)
            described = {"name": "reply", "strict": strict is not None, "schema": strict or schema}
            self._schema_formats[key] = orjson.Fragment(orjson.dumps({"type": "json_schema", "json_schema": described}))
        return self._schema_formats[key]

    def adapt(self, body: dict[str, Any], schema: dict[str, Any] | None, complaint: str) -> bool:
        """Stop sending what a 400 complains of. Returns whether the request is worth sending again."""
        chosen = self._settings.extra_body
        if "max_tokens" in body and "max_completion_tokens" in complaint and "support" in complaint:
            self._cap_parameter = "max_completion_tokens"
            self._grow_room(0)
            return True
        if "temperature" in body and "temperature" not in chosen and "temperature" in complaint:
            if self._takes_temperature:
                notice(f"{self._settings.model} refuses this temperature, so it runs at its own default.")
            self._takes_temperature = False
            return True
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

    def make_room_to_reason(self, request: Request, cap: int) -> bool:
        """Reasoning used up `cap`. Returns whether the next call has a larger one."""
        self._grow_room(cap - request.max_tokens)
        return self.cap_for(request) > cap

    def _grow_room(self, too_small: int) -> None:
        larger = next((room for room in _REASONING_ROOM if room > too_small), 0)
        if larger > self._room and self._settings.max_tokens is None:
            self._room = larger
            notice(f"{self._settings.model} reasons before it answers, so a call gets up to {larger:,} tokens more.")
