"""The sections of the ESConv job: its labels, and one for each step up to the judge."""

import math
from typing import Self

from pydantic import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from labelwright.settings.running import Share, Temperature
from labelwright.settings.section import Section


class Label(Section):
    name: str
    definition: str
    inject: str
    share: NonNegativeFloat
    turns: tuple[PositiveInt, PositiveInt]
    premise: str | None = None
    control: str | None = None
    critical: bool = False

    @field_validator("turns")
    @classmethod
    def _ascending(cls, turns: tuple[int, int]) -> tuple[int, int]:
        if turns[0] > turns[1]:
            raise ValueError("must be [first, last]")
        return turns


class Sample(Section):
    size: PositiveInt


class Synth(Section):
    size: PositiveInt | None
    premises: bool
    controls: bool
    length_tolerance: Share
    length_slack_words: NonNegativeInt
    dialogues_per_rewrite: PositiveInt
    min_quota_share: Share
    temperature: Temperature | None
    max_tokens: PositiveInt


class Split(Section):
    train: Share
    val: Share
    test: Share

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if not math.isclose(self.train + self.val + self.test, 1):
            raise ValueError("train, val and test must add up to 1")
        return self


class Turns(Section):
    per_dialogue: PositiveInt | None
    context: PositiveInt
    summary: bool
    summary_bullets: tuple[PositiveInt, PositiveInt]
    temperature: Temperature | None
    max_tokens: PositiveInt


class Judge(Section):
    evidence_words: PositiveInt
    votes: PositiveInt = 1
    temperature: Temperature | None
    max_tokens: PositiveInt
