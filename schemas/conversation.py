"""The two replies of the conversation task. An evaluation takes its rubric as Pydantic's validation context."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationInfo, model_validator

Side = Literal["customer", "company"]
SIDES: tuple[Side, ...] = ("customer", "company")
# Each side's criteria, each with its factors if its score is computed from some.
Criteria = dict[Side, dict[str, tuple[str, ...]]]


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a whole number")
    return value


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _in_words(text: str) -> str:
    if not any(map(str.isalpha, text)):
        raise ValueError("must be written out in words")
    return text.strip()


Prose = Annotated[str, AfterValidator(_in_words)]
Whole = Annotated[int, BeforeValidator(_not_a_truth_value)]
Points = Annotated[Whole, Field(ge=0, le=100)]
Level = Annotated[Literal["high", "medium", "low"], BeforeValidator(_lowered)]
Winner = Annotated[Literal["customer", "company", "tie"], BeforeValidator(_lowered)]


class Finding(BaseModel):
    turn: Whole
    text: Prose


class Emotions(BaseModel):
    customer: Prose
    company: Prose


class Assessment(BaseModel):
    summary: Prose
    customer_goal_met: Points
    company_goal_met: Points


class Analysis(BaseModel):
    customer_demands: list[Finding]
    company_offers: list[Finding]
    emotion_analysis: Emotions
    key_points: list[Finding]
    agreement_points: list[Finding]
    preliminary_assessment: Assessment


FINDINGS = ("customer_demands", "company_offers", "key_points", "agreement_points")


class Rating(BaseModel):
    quote: str | None
    reason: Prose
    score: Points | None = None
    factors: dict[str, Points] | None = None
    confidence: Level


class Moment(BaseModel):
    turn: Whole
    description: Prose
    impact: Level
    criterion: str
    points: Annotated[Whole, Field(ge=-100, le=100)]


class Suggestions(BaseModel):
    customer: Prose
    company: Prose


class Evaluation(BaseModel):
    customer: dict[str, Rating]
    company: dict[str, Rating]
    key_moments: list[Moment]
    explanation: Prose
    explanation_favours: Winner
    improvement_suggestions: Suggestions

    def ratings(self, side: Side) -> dict[str, Rating]:
        return self.customer if side == "customer" else self.company

    @model_validator(mode="after")
    def _covers_the_rubric(self, info: ValidationInfo) -> Self:
        assert isinstance(info.context, dict)
        criteria: Criteria = info.context
        for side in SIDES:
            if self.ratings(side).keys() != criteria[side].keys():
                raise ValueError(f"{side} must have exactly the keys {', '.join(criteria[side])}")
            for key, factors in criteria[side].items():
                rating = self.ratings(side)[key]
                if factors and set(rating.factors or ()) != set(factors):
                    raise ValueError(f"{side}.{key}.factors must have exactly the keys {', '.join(factors)}")
                if not factors and rating.score is None:
                    raise ValueError(f"{side}.{key} needs a score")
        return self
