"""The `train` and `eval` sections of the settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from labelwright.settings.section import Section

_MEASURED_PAIRS = dict.fromkeys(["distilroberta-base", "distilbert/distilroberta-base"], "intfloat/e5-small-v2")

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
    heads: Annotated[int, Field(ge=2, le=20)]
    epochs: PositiveInt
    batch_size: PositiveInt
    head_learning_rate: PositiveFloat
    encoder_learning_rate: PositiveFloat
    evidence_weight: NonNegativeFloat
    critical_recall: Annotated[float, Field(gt=0, le=1)]

    def second(self) -> Self | None:
        """The settings for the second encoder. `auto` adds none to a recipe of the user's own, as it may not suit."""
        name = self.second_encoder
        if name == "auto":
            name = _MEASURED_PAIRS.get(self.encoder) if self.layout == "seeker" and not self.tuned_layers else None
        frozen = {"encoder": name, "dropped_layers": self.second_dropped_layers, "tuned_layers": 0, "layout": "seeker"}
        return self.model_copy(update=frozen) if name else None


class Eval(Section):
    min_positives: PositiveInt
    resamples: Annotated[int, Field(ge=100)]
