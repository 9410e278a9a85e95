"""Describes to /docs what FastAPI cannot see: bodies that a route reads for itself, and answers that are files."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

_SCHEMAS = "#/components/schemas/"


def reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _SCHEMAS + model.__name__}


def describe_bodies(app: FastAPI, *models: type[BaseModel]) -> dict[str, Any]:
    """Returns their schemas, by name."""
    described = models_json_schema([(model, "validation") for model in models], ref_template=_SCHEMAS + "{model}")
    schemas: dict[str, Any] = described[1]["$defs"]
    app.state.body_schemas |= schemas
    return schemas


def takes(models: dict[str, type[BaseModel]]) -> dict[str, Any]:
    """A route's `openapi_extra`, from the model of each media type. A model's examples can be chosen and sent."""

    def content(model: type[BaseModel]) -> dict[str, Any]:
        extra: Any = model.model_config.get("json_schema_extra") or {}
        examples = {", ".join(example): {"value": example} for example in extra.get("examples", ())}
        return {"schema": reference(model)} | ({"examples": examples} if examples else {})

    return {"requestBody": {"required": True, "content": {media: content(model) for media, model in models.items()}}}


def gives(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    return {200: {"content": {media: {} for media in media_types}}}
