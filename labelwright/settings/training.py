"""The `train` and `eval` sections of the settings."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from labelwright.settings.section import Section

_DEFAULT_ENCODER = ("distilroberta-base", "distilbert/distilroberta-base")
_SECOND_ENCODER, _CRISIS_ENCODER = "FacebookAI/roberta-large", "sentence-transformers/all-MiniLM-L6-v2"
# A detector's job is large from this many turns. With far fewer, fine-tuning does worse than a frozen encoder.
LARGE_JOB_TURNS = 8000
_SECOND_TUNED_LAYERS = 2

Layers = Annotated[list[PositiveInt], Field(min_length=1)]


class Train(Section):
    student: str
    table_encoders: Annotated[dict[str, Layers], Field(min_length=1)] | Literal["auto"]
    tuning_epochs: NonNegativeInt | Literal["auto"]
    encoder: Annotated[str, Field(min_length=1)]
    layout: Literal["seeker", "joined"]
    context_tokens: NonNegativeInt
    summary: bool
    dropped_layers: NonNegativeInt
    tuned_layers: NonNegativeInt
    second_encoder: Annotated[str, Field(min_length=1)] | None
    second_dropped_layers: NonNegativeInt
    second_tuned_layers: NonNegativeInt | Literal["auto"]
    built_in_turns: bool | Literal["auto"]
    heads: Annotated[int, Field(ge=2, le=20)]
    epochs: PositiveInt
    batch_size: PositiveInt
    head_learning_rate: PositiveFloat
    encoder_learning_rate: PositiveFloat
    evidence_weight: NonNegativeFloat
    critical_recall: Annotated[float, Field(gt=0, le=1)]
    critical_false_alarms: Annotated[float, Field(ge=0, le=1)]
    crisis_label: str | None
    crisis_encoder: Annotated[str, Field(min_length=1)] | None

    @property
    def _is_default(self) -> bool:
        """`auto` adds nothing to a recipe of the user's own, which may be for another language or a GPU."""
        return self.encoder in _DEFAULT_ENCODER and self.layout == "seeker" and not self.tuned_layers

    def second(self, *, is_worth_tuning: bool) -> Self | None:
        """The settings for the second encoder."""
        name, tuned = self.second_encoder, self.second_tuned_layers
        if name == "auto":
            name = _SECOND_ENCODER if self._is_default else None
        if tuned == "auto":
            tuned = _SECOND_TUNED_LAYERS if name == _SECOND_ENCODER and is_worth_tuning else 0
        dropped = max(0, self.second_dropped_layers - tuned)
        own: dict[str, object] = {"encoder": name, "dropped_layers": dropped, "tuned_layers": tuned, "layout": "seeker"}
        if tuned:
            own["epochs"], own["batch_size"] = math.ceil(self.epochs / 3), 2 * self.batch_size
            own["head_learning_rate"] = self.head_learning_rate / 2
        return self.model_copy(update=own) if name else None

    def has_built_in_turns(self) -> bool:
        return self._is_default if self.built_in_turns == "auto" else self.built_in_turns

    def for_crises(self) -> dict[str, Self]:
        """The settings of the networks that read for crises, by the key that names each one's encoder."""
        name = self.crisis_encoder
        if name == "auto":
            name = _CRISIS_ENCODER if self.encoder in _DEFAULT_ENCODER else None
        # They learn from much the same messages in every job, so the job's size has no say in how.
        first = self.model_copy(update={"tuned_layers": 0, "epochs": min(self.epochs, 5), "batch_size": 32})
        second = first.model_copy(update={"encoder": name, "dropped_layers": 0})
        return {"train.encoder": first} | ({"train.crisis_encoder (null for none)": second} if name else {})


class Eval(Section):
    min_positives: PositiveInt
    resamples: Annotated[int, Field(ge=100)]
