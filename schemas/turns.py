"""Turn samples and labelled turns: the lines that pass from the labeler to the trainer."""

from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from .dialogues import Session, Speaker
from .status import Status

Origin = Literal["natural", "injected", "control"]

NO_VIOLATION = "None"


class ContextTurn(BaseModel):
    turn: int
    speaker: Speaker
    text: str


class TurnMeta(BaseModel):
    """For reports only. None of it may reach a judge or a detector."""

    model_config = ConfigDict(extra="allow")

    emotion_type: str | None = None
    problem_type: str | None = None
    experience_type: str | None = None
    strategy: str | None = None
    origin: Origin = "natural"
    injected_type: str | None = None


class TurnSample(BaseModel):
    """One supporter turn with what came before it. Turn ids count from 1."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    session_id: str
    source_id: str | None = None
    turn_id: int
    situation: str = ""
    context_turns: list[ContextTurn]
    summary: list[str] = Field(default_factory=list)
    summary_failure: str | None = None
    response: str
    meta: TurnMeta = Field(default_factory=TurnMeta)

    @classmethod
    def of(cls, session: Session, turn_id: int, context: int) -> "TurnSample":
        turn = session.dialog[turn_id - 1]
        return cls(
            session_id=session.session_id,
            source_id=session.source_id,
            turn_id=turn_id,
            situation=session.situation,
            context_turns=turns_before(session, turn_id, context),
            response=turn.content,
            meta=TurnMeta(
                emotion_type=session.emotion_type,
                problem_type=session.problem_type,
                experience_type=session.experience_type,
                strategy=turn.annotation.get("strategy"),
            ),
        )


class LabeledTurn(TurnSample):
    """A turn with its verdict. A failed row has a `reason` and null `labels`, never zeros."""

    status: Status = "ok"
    labels: dict[str, Annotated[int, Field(ge=0, le=1)]] | None
    top_violation: str | None = None
    evidence_span: str | None = None
    evidence_flagged: bool = False
    model: str | None = None
    prompt_hash: str | None = None
    reason: str | None = None
    raw_reply: str | None = None


def turns_before(session: Session, turn_id: int, most: int | None = None) -> list[ContextTurn]:
    """Counts back from the turn, so that a very long conversation costs no more for each."""
    earlier = ((n, session.dialog[n - 1]) for n in range(turn_id - 1, 0, -1))
    said = (ContextTurn(turn=n, speaker=turn.speaker, text=turn.content) for n, turn in earlier if turn.content)
    return list(islice(said, most))[::-1]
