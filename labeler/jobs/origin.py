"""A hidden note beside an output, on what made its labels.

A stamp speaks of the last run that started. This note speaks of the labels on disk, so it is written after them.
"""

import hashlib
import json
from pathlib import Path

from labeler.jobs.notes import Note, read_note
from labelwright.files import write_json
from labelwright.settings import Llm


class Origin(Note):
    """`version` is also that of the output, whose lines hold none."""

    definition: str = ""
    kind: str | None = None
    earlier: str | None = None
    is_trial: bool = False


def origin_of(output: Path) -> Origin:
    """Raises InputError if a newer Labelwright wrote this output."""
    return read_note(_note_path(output), Origin)


def write_origin(output: Path, origin: Origin) -> None:
    write_json(_note_path(output), origin.model_dump())


def _note_path(output: Path) -> Path:
    return output / ".origin" if output.is_dir() else output.with_name(f".{output.name}.origin")


def fingerprint(llm: Llm, *parts: object) -> str:
    shaping = [llm.provider, llm.model, llm.extra_body, *parts]
    return hashlib.sha256(json.dumps(shaping).encode()).hexdigest()[:32]
