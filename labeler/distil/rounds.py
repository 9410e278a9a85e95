"""The rounds of `labeler distil`: what to ask the LLM next, and when to stop.

Two streams of rows never meet. The sample is the start of the reserved texts' random order, and only ever grows along
it. The rounds are chosen from the other texts, and neither a choice nor the stop reads a label of the sample.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, ValidationError

from labeler.distil.pool import Pool
from labeler.distil.teacher import Bills, Teacher
from labeler.runs.runner import Observer, Runner
from labelwright.errors import InputError
from labelwright.files import write_jsonl

if TYPE_CHECKING:
    from labeler.runs.students import Chooser

Stop = Literal["limit", "budget", "settled", "exhausted"]

# The sample's share of all labels: a larger one certifies more rows, but teaches less. A small job gives it more.
_SAMPLE_SHARE, _MOST_SAMPLE_SHARE = 0.22, 0.4
# In mistakes that the agreement allows: with fewer a sample seldom certifies anything, and more add little.
_FEWEST_MISTAKES, _MOST_MISTAKES = 15, 100
_FIRST_ROUND, _LEAST_ROUND = 200, 100
# How much a round adds. A round of batches may take a day, so those are few.
_GROWTH, _GROWTH_IN_BATCHES = 0.2, 1.0
_ROUNDS_TO_SETTLE = 2


class Choices(BaseModel):
    """What a job has chosen, by the texts' keys. It is saved before each round is asked, for a resume to follow.

    `held_out` are all the reserved texts that were asked. They are the `sample`, unless the pool has changed.
    """

    version: Literal[1] = 1
    boundary: int
    sample: list[int] = []
    held_out: list[int] = []
    rounds: list[list[int]] = []
    bills: Bills = Bills()
    # The limit under which labels stopped helping, and after how many rounds. A higher limit goes on.
    settled_under: int = 0
    settled_after: int = 0

    @classmethod
    def read(cls, path: Path, pool: Pool) -> Self:
        try:
            stored = cls.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise InputError(f"{path} is damaged or from a newer Labelwright. Delete it, or upgrade.") from None
        # A pool that has lost most of the chosen texts is another pool.
        is_same = stored and 2 * sum(key in pool for key in stored.asked) > len(stored.asked)
        return stored if stored and is_same else cls(boundary=pool.boundary())

    @property
    def taught(self) -> list[int]:
        return list(chain(*self.rounds))

    @property
    def asked(self) -> list[int]:
        return self.held_out + self.taught


def sample_size(labels: int, agreement: float) -> int:
    """How many of a job's labels go to certifying."""
    fewest, most = (mistakes / (1 - agreement) for mistakes in (_FEWEST_MISTAKES, _MOST_MISTAKES))
    return round(min(_MOST_SAMPLE_SHARE * labels, max(_SAMPLE_SHARE * labels, fewest), most))


@dataclass
class Rounds:
    pool: Pool
    teacher: Teacher
    choices: Choices
    path: Path
    limit: int
    agreement: float
    in_batches: bool

    @property
    def sample(self) -> list[int]:
        """Up to its first gap: where a run was stopped, the rows that were quick to answer are no random ones."""
        return list(takewhile(self.teacher.answers.__contains__, self.pool.reserved))

    def taught(self, rounds: int | None = None) -> list[int]:
        return self.pool.loaded(chain(*self.choices.rounds[:rounds]))

    def rest(self) -> list[int]:
        """Rows like those that are still to be asked, for a dry run to price."""
        open_keys = (key for key in self.pool.loaded(self.choices.asked) if key not in self.teacher.answers)
        if self.choices.settled_under >= self.limit:
            return list(open_keys)[: self.teacher.room]
        sample = self.pool.reserved[: sample_size(self._planned, self.agreement)]
        order = chain(sample, self.pool.candidates, self.pool.reserved)
        new = (key for key in order if key not in self.teacher.answers)
        return list(dict.fromkeys(chain(open_keys, new)))[: self.teacher.room]

    def follow_pool(self) -> None:
        """A sample of the pool as it was says nothing of texts that were added, so it takes in its share of them."""
        had = len(self.pool.loaded(self.choices.sample))
        if (needed := len(self._missing(had))) > self.teacher.room:
            raise InputError(
                f"the pool has new texts, and the random sample needs {needed:,} of them to stand for it. "
                f"Give --max-labels {self.teacher.calls + needed * self.teacher.calls_a_row} or more, or the old pool."
            )
        self._grow_sample(had)

    async def run(self, chooser: "Chooser", runner: Runner, observers: Sequence[Observer]) -> Stop:
        async def ask(title: str) -> None:
            self.save()
            await self.teacher.ask(self.pool.loaded(self.choices.asked), runner, observers, title)

        if not (self.choices.sample or self.in_batches):  # A wrong key or prompt shows before the long wait.
            self._grow_sample(self._sample_beside(self._next_size()))
        await ask("sample" if not self.choices.rounds else "resume")
        for _ in chooser.preparing():
            await asyncio.sleep(0)
        while not (stop := self._stop(chooser)):
            size, wanted = self._next_size(), sample_size(self._planned, self.agreement)
            left = self.teacher.room - len(self._missing(wanted))
            if left < 1.5 * size:
                # The last round leaves no room for second tries, so the sample is finished before it.
                if self._grow_sample(wanted):
                    await ask("sample")
                    continue
                size = self.teacher.room
            else:
                self._grow_sample(min(wanted, self._sample_beside(size)))
            taught = self.taught()
            self.choices.rounds.append(chooser.choose(self.teacher.outputs(taught), taught, size))
            await ask(f"round {len(self.choices.rounds)}")
        # With labels to spare, the sample may have more than its share.
        if stop != "limit":
            self._grow_sample(len(self.pool.reserved) if stop == "exhausted" else self._sample_once_settled())
        await ask("sample")
        return stop

    def save(self) -> None:
        self.teacher.note(self.pool.loaded(self.choices.asked))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_jsonl(self.path, [self.choices.model_dump(mode="json")])

    @property
    def _planned(self) -> int:
        """The rows that the job will have at its limit."""
        return len(self.teacher.answers) + self.teacher.room

    def _stop(self, chooser: "Chooser") -> Stop | None:
        choices, taught = self.choices, self.taught()
        if choices.settled_under >= self.limit:
            return "settled"
        if len(taught) == len(self.pool.candidates):
            return "exhausted"
        if not self.teacher.room:
            return "limit"
        if (before := len(choices.rounds) - _ROUNDS_TO_SETTLE) < max(1, choices.settled_after):
            return None
        if chooser.has_settled(self.teacher.outputs(self.taught(before)), self.teacher.outputs(taught)):
            choices.settled_under, choices.settled_after = self.limit, len(choices.rounds)
            return "settled"
        return None

    def _next_size(self) -> int:
        if not (taught := len(self.taught())):
            return max(1, min(_FIRST_ROUND, self._planned // 4))
        growth = _GROWTH_IN_BATCHES if self.in_batches else _GROWTH
        return max(1, min(_LEAST_ROUND, self._planned // 8), round(growth * taught))

    def _sample_beside(self, size: int) -> int:
        """It keeps pace with the rounds, so that a budget which runs out at any point leaves both."""
        taught = len(self.taught()) + size
        return min(sample_size(round(taught / (1 - _SAMPLE_SHARE)), self.agreement), self._planned // 3)

    def _sample_once_settled(self) -> int:
        return max(self._sample_beside(len(self.taught())), round(_FEWEST_MISTAKES / (1 - self.agreement)))

    def _missing(self, size: int) -> list[int]:
        asked = set(self.choices.held_out)
        return [key for key in self.pool.reserved[:size] if key not in asked]

    def _grow_sample(self, size: int) -> bool:
        """As far as the limit allows."""
        choices = self.choices
        size = max(size, len(self.pool.loaded(choices.sample)))
        if beyond := self._missing(size)[self.teacher.room :]:
            size = self.pool.reserved.index(beyond[0])
        missing = self._missing(size)
        choices.sample, choices.held_out = self.pool.reserved[:size], choices.held_out + missing
        return bool(missing)
