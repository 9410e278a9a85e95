"""What the detector adds to a model folder: its files, and its keys of the manifest."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from labelwright.student import Manifest

ENCODER = "encoder"
TOKENIZER = "encoder/tokenizer.json"
HEADS = "heads.safetensors"
COMPILED_ENCODER = "encoder.int8.onnx"
LEXICAL = "tfidf.json"
LOG = "training_log.jsonl"
SECOND = "second"
CRISIS = "crisis"

Layout = Literal["seeker", "joined", "pair", "alone"]


class InputFormat(BaseModel):
    """How a passage becomes tokens. Saved, so that prediction cuts text exactly as training did."""

    layout: Layout
    context_tokens: int
    summary: bool
    context_turns: int
    max_tokens: int


class Blend(BaseModel):
    """A label's logit is the weighted sum of each network's and the TF-IDF model's, plus its offset."""

    network: float
    second: float = 0
    lexical: float
    offsets: list[float]


class NetworkInfo(BaseModel):
    """Of one whose files lie in a folder of their own, under the same names as the first network's."""

    encoder: str
    input: InputFormat


class CrisisInfo(BaseModel):
    """The models in the `CRISIS` folder, which alone score `label`. `second` is heads on the second encoder."""

    label: str
    networks: list[NetworkInfo]
    second: NetworkInfo | None = None


class DetectorManifest(Manifest):
    """`cues` are the weights of `cues.with_cues`. The built-in turns taught the `primed` labels."""

    input: InputFormat
    second: NetworkInfo | None = None
    crisis: CrisisInfo | None = None
    blend: Blend
    cues: list[list[float]] = Field(default_factory=list)
    primed: list[str] = Field(default_factory=list)

    def model_post_init(self, _: Any) -> None:
        self.context_turns = self.input.context_turns

    @property
    def encoders(self) -> list[str]:
        others = [self.second, *(self.crisis.networks if self.crisis else ())]
        return list(dict.fromkeys([self.encoder, *(network.encoder for network in others if network)]))

    @property
    def built_in_labels(self) -> list[str]:
        return [*self.primed, *([self.crisis.label] if self.crisis else [])]
