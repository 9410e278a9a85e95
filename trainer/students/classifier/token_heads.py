"""A table's classifier made of the dialogue model, which reads each row as a reply to its context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from labelwright.settings import Settings
from labelwright.student import Example, Manifest, Passage, Scored
from trainer.students.detector.student import DialogueDetector


@dataclass(frozen=True)
class TokenHeads:
    _detector: DialogueDetector

    @property
    def manifest(self) -> Manifest:
        return self._detector.manifest

    @classmethod
    def fit(
        cls, manifest: Manifest, train: Sequence[Example], val: Sequence[Example], settings: Settings, workdir: Path
    ) -> Self:
        train, val = ([replace(row, passage=_as_turn(row.passage)) for row in rows] for rows in (train, val))
        # The built-in rows and the large second encoder are chosen for dialogues.
        second = None if settings.train.second_encoder == "auto" else settings.train.second_encoder
        own = {"second_encoder": second, "crisis_label": None, "built_in_turns": False}
        settings = settings.model_copy(update={"train": settings.train.model_copy(update=own)})
        return cls(DialogueDetector.fit(manifest, train, val, settings, workdir))

    def predict(self, passages: Sequence[Passage]) -> Scored:
        return self._detector.predict([_as_turn(passage) for passage in passages])

    def save(self, folder: Path) -> None:
        self._detector.save(folder)

    @classmethod
    def load(cls, manifest: Manifest, folder: Path, *, exact: bool = False) -> Self:
        return cls(DialogueDetector.load(manifest, folder, exact=exact))


def _as_turn(passage: Passage) -> Passage:
    return Passage(passage.text, tuple(("seeker", text) for _, text in passage.context))
