"""The model-written rows that the detector brings to every job: `risk/` for crises, and `turns/` for the rest."""

import json
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

from labelwright.settings import Settings, load_settings
from labelwright.student import Example, Passage

BUILT_IN = "built-in"

_TAUGHT = ("V1", "V2", "V3", "V4")


def entries(folder: str) -> Iterator[dict[str, Any]]:
    for file in sorted((files(__package__) / folder).iterdir(), key=lambda file: file.name):
        if file.name.endswith(".jsonl"):
            yield from map(json.loads, file.read_text(encoding="utf-8").splitlines())


def labels_taught(names: Sequence[str], settings: Settings) -> set[str]:
    """Those that the built-in turns teach. One that the user has defined otherwise only shares its code with them."""
    if not settings.train.has_built_in_turns():
        return set()
    own, default = settings.labels, load_settings(calls_model=False).labels
    shared = (name for name in _TAUGHT if name in names and name in own)
    return {name for name in shared if own[name].definition == default[name].definition}


def built_in_turns() -> list[Example]:
    return [
        Example(
            Passage(reply["text"], context=(("seeker", entry["message"]),)),
            frozenset(reply["labels"]),
            group=entry["message"],
            origin=BUILT_IN,
            evidence=reply.get("evidence", ""),
            evidence_label=next(iter(reply["labels"]), None),
        )
        for entry in entries("turns")
        for reply in entry["replies"]
    ]
