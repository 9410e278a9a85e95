"""What the schemas of several tasks are built from."""

from typing import Annotated, Any

from pydantic import StringConstraints

Schema = dict[str, Any]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def strict_object(**properties: Schema) -> Schema:
    """As providers' strict modes need it: every key required, and no others."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
