"""The `generate` section of a task file."""

from dataclasses import dataclass
from fractions import Fraction
from math import gcd, lcm
from typing import Annotated, Any

from pydantic import Field, PlainValidator, field_validator, model_validator

from labeler.tasks.own.step import StepKeys
from labelwright.files import json_line
from labelwright.settings.section import Section

# What a generated row's `input` gets from the run, and what templates have under these names.
_TAKEN = ("id", "source_id", "variant", "row", "steps", "output")


@dataclass(frozen=True)
class Choices:
    """Values, each with its weight as the smallest whole number that keeps the proportions."""

    values: list[Any]
    weights: list[int]


def _choices(given: Any) -> Choices:
    if not (given and isinstance(given, list | dict)):
        raise ValueError("must list values, as in [calm, angry], or give each a weight, as in {calm: 3, angry: 1}")
    pairs = list(given.items()) if isinstance(given, dict) else [(value, 1) for value in given]
    seen = set()
    for value, weight in pairs:
        if value is None or (isinstance(value, str) and not value.strip()):
            raise ValueError("has a blank value")
        if type(weight) not in (int, float) or not 0 < weight < float("inf"):
            raise ValueError(f"the weight of {value} must be a number above 0, not {weight!r}")
        if (spelling := json_line(value)) in seen:
            raise ValueError(f"lists {value} twice. To favour a value, give weights, as in {{calm: 3, angry: 1}}")
        seen.add(spelling)
    shares = [Fraction(str(weight)) for _, weight in pairs]
    scale = Fraction(lcm(*(share.denominator for share in shares)), gcd(*(share.numerator for share in shares)))
    return Choices([value for value, _ in pairs], [int(share * scale) for share in shares])


_Lists = dict[str, Annotated[Choices, PlainValidator(_choices)]]


class JudgeKeys(StepKeys):
    keep_if: str | None = Field(None, min_length=1)


class GenerateKeys(Section):
    quotas: _Lists = Field(default_factory=dict)
    draw: _Lists = Field(default_factory=dict)
    each: str | None = None
    distinct_on: list[str] | None = Field(None, min_length=1)
    # Below this, MinHash's bands would miss too many pairs.
    near_duplicates: float | None = Field(None, ge=0.5, le=1, strict=True)
    exclude: list[str] = Field(default_factory=list)
    judge: JudgeKeys | None = None
    give_up_after: int = Field(100, ge=10)

    @field_validator("distinct_on", "exclude", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _names_are_free(self) -> "GenerateKeys":
        for name in (*self.quotas, *self.draw):
            if name in _TAKEN:
                raise ValueError(f"a list cannot be called '{name}', which the run uses itself")
            if name in self.quotas and name in self.draw:
                raise ValueError(f"'{name}' is under both `quotas` and `draw`")
        return self


class WithGenerate(Section):
    """So that an error names the section."""

    generate: GenerateKeys
