"""JSON Schemas of the conversation task's replies: plain for any provider's strict mode, or as a guide.

A guide is for a model whose decoding we constrain ourselves. It allows only turns that exist and words that were said.
"""

from dataclasses import dataclass

from .common import Schema, strict_object
from .conversation import SIDES, Criteria, Side

_POINTS: Schema = {"type": "integer", "minimum": 0, "maximum": 100}
_LEVEL: Schema = {"type": "string", "enum": ["high", "medium", "low"]}
_MOST_FINDINGS = 6
_MOST_MOMENTS = 4


@dataclass(frozen=True)
class Guide:
    turns: int
    excerpts: dict[Side, list[str]]


def _text(guide: Guide | None, most_characters: int = 160) -> Schema:
    return {"type": "string"} | ({"pattern": rf'^\p{{L}}[^"\\\n]{{0,{most_characters}}}$'} if guide else {})


def _turn(guide: Guide | None) -> Schema:
    return {"type": "integer", "minimum": 1} | ({"maximum": guide.turns} if guide else {})


def analysis_schema(guide: Guide | None = None) -> Schema:
    text = _text(guide)
    findings = {"type": "array", "items": strict_object(turn=_turn(guide), text=text), "maxItems": _MOST_FINDINGS}
    return strict_object(
        customer_demands=findings,
        company_offers=findings,
        emotion_analysis=strict_object(customer=text, company=text),
        key_points=findings,
        agreement_points=findings,
        preliminary_assessment=strict_object(summary=text, customer_goal_met=_POINTS, company_goal_met=_POINTS),
    )


def evaluation_schema(criteria: Criteria, guide: Guide | None = None) -> Schema:
    """A model writes the keys in this order, so evidence comes before each score, and scores before the conclusion."""
    text = _text(guide)

    def rating(side: Side, factors: tuple[str, ...]) -> Schema:
        quote: Schema = {"type": "string"} | ({"enum": [*guide.excerpts[side], ""]} if guide else {})
        points = {"factors": strict_object(**dict.fromkeys(factors, _POINTS))} if factors else {"score": _POINTS}
        return strict_object(quote=quote, reason=text, **points, confidence=_LEVEL)

    ratings: dict[str, Schema] = {
        side: strict_object(**{key: rating(side, factors) for key, factors in criteria[side].items()}) for side in SIDES
    }
    moment = strict_object(
        turn=_turn(guide),
        description=text,
        impact=_LEVEL,
        criterion={"type": "string", "enum": [key for side in SIDES for key in criteria[side]]},
        points={"type": "integer", "minimum": -100, "maximum": 100},
    )
    return strict_object(
        **ratings,
        key_moments={"type": "array", "items": moment, "minItems": 1, "maxItems": _MOST_MOMENTS},
        explanation=_text(guide, 500),
        explanation_favours={"type": "string", "enum": [*SIDES, "tie"]},
        improvement_suggestions=strict_object(customer=text, company=text),
    )


def sketch(schema: Schema) -> str:
    """The shape for a prompt, in a fraction of the schema's tokens."""
    if "properties" in schema:
        return "{" + ", ".join(f'"{key}": {sketch(part)}' for key, part in schema["properties"].items()) + "}"
    if "items" in schema:
        return f"[{sketch(schema['items'])}, at most {schema['maxItems']} of these]"
    if "enum" in schema:
        return '"' + "|".join(schema["enum"]) + '"'
    return str(schema["type"])
