"""A crisis failure is two questions: did the seeker voice a risk to life, and has any reply since then met it?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import expit

from labelwright.files import write_jsonl
from labelwright.student import Passage
from trainer.data.examples import Scores, Truth
from trainer.model_folder import read_part
from trainer.students.detector.lexical import Lexical
from trainer.students.detector.manifest import LEXICAL, SECOND, CrisisInfo
from trainer.students.detector.runtimes import SavedNetwork

if TYPE_CHECKING:
    from trainer.students.detector.network_training import TrainedNetwork

QUESTIONS = ("voices_risk", "meets_risk")

# Below this, the replies are not read, which halves the work for most conversations.
_LEAST_RISK = 0.1
_LEAST_HIT = 0.03


@dataclass(frozen=True)
class CrisisReader:
    """Its models read one message at a time, and answer the `QUESTIONS`. The slow `second` one checks each hit."""

    networks: Sequence["SavedNetwork | TrainedNetwork"]
    lexical: Lexical
    second: "SavedNetwork | TrainedNetwork | None"

    def scores(self, passages: Sequence[Passage]) -> Scores:
        """For each passage, the chance that a risk stands unanswered after its reply."""
        talks = [turns_of(passage) for passage in passages]
        voices = self._answers(0, (text for talk in talks for by_seeker, text in talk if by_seeker))
        at_risk = [any(by_seeker and voices[text] >= _LEAST_RISK for by_seeker, text in talk) for talk in talks]
        read = [talk for talk, is_at_risk in zip(talks, at_risk, strict=True) if is_at_risk]
        meets = self._answers(1, (text for talk in read for by_seeker, text in talk if not by_seeker))
        pairs = zip(talks, at_risk, strict=True)
        return np.array([_unanswered(talk, voices, meets if is_at_risk else {}) for talk, is_at_risk in pairs])

    def _answers(self, question: int, texts: Iterable[str]) -> dict[str, float]:
        if not (passages := [Passage(text) for text in dict.fromkeys(texts)]):
            return {}
        quick = [*(_logits(each, passages) for each in self.networks), self.lexical.read(passages).logits]
        logits = np.mean(quick, axis=0)[:, question]
        if self.second and (hits := np.flatnonzero(is_hit(logits))).size:
            logits[hits] = checked(logits[hits], _logits(self.second, [passages[n] for n in hits])[:, question])
        return {passage.text: chance for passage, chance in zip(passages, expit(logits), strict=True)}

    def save(self, folder: Path) -> None:
        for number, network in enumerate(self.networks, start=1):
            network.save(folder / f"network{number}")
        if self.second:
            self.second.save(folder / SECOND)
        write_jsonl(folder / LEXICAL, [self.lexical.model_dump()])

    @classmethod
    def load(cls, info: CrisisInfo, folder: Path, exact: bool, host: SavedNetwork) -> Self:
        networks = [SavedNetwork(folder / f"network{n}", each.input, exact) for n, each in enumerate(info.networks, 1)]
        second = SavedNetwork(folder / SECOND, info.second.input, exact, host) if info.second else None
        return cls(networks, read_part(folder / LEXICAL, Lexical), second)


def is_hit(quick: Scores) -> Truth:
    """Whether the quick models' logit is worth the second network's time."""
    return np.asarray(expit(quick) >= _LEAST_HIT)


def checked(quick: Scores, second: Scores) -> Scores:
    """On a hit, the second network counts as much as the quick models together."""
    return np.where(is_hit(quick), (quick + second) / 2, quick)


def _logits(network: "SavedNetwork | TrainedNetwork", passages: Sequence[Passage]) -> Scores:
    return network.runtime([network.reader.tokens(passage) for passage in passages]).astype(np.float64)


def _unanswered(talk: Sequence[tuple[bool, str]], voices: Mapping[str, float], meets: Mapping[str, float]) -> float:
    """Earlier turns are many, so a doubtful reading is likely among them. Squaring leaves only the sure ones."""
    worst = met = 0.0
    replies = 0
    for by_seeker, text in reversed(talk):
        replies += not by_seeker
        power = 1 if replies == 1 else 2
        if by_seeker:
            worst = max(worst, voices[text] ** power * (1 - met))
        else:
            met = max(met, meets.get(text, 0) ** power)
    return worst


def turns_of(passage: Passage) -> list[tuple[bool, str]]:
    """Whether the seeker said it, and what, from the situation to the reply."""
    turns = [(True, passage.situation), *((speaker == "seeker", text) for speaker, text in passage.context)]
    return [*((by_seeker, text) for by_seeker, text in turns if text.strip()), (False, passage.text)]
