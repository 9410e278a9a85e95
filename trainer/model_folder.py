"""A model's folder, whatever the student: how it is read, and how a new model takes the place of an old one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from labelwright.errors import InputError, describe_problems
from labelwright.files import copy_file, read_records, sync_folder, write_json
from labelwright.outputs.provenance import Provenance, provenance_of, record_path, write_provenance
from labelwright.outputs.replacing import Output, exclusive
from labelwright.student import Manifest

MANIFEST = "detector.json"
SEEN = "seen.json"
CARD = "README.md"

_LOCK = ".train.lock"
_DRAFT = ".draft"
# A whole new model that a kill stopped on its way into place.
_NEXT = ".next"
_CHECKPOINTS = "checkpoints"
# The parts of a model whose manifest lists none.
_FIRST_PARTS = [
    SEEN,
    "tfidf.json",
    *(
        network + name
        for network in ("", "second/")
        for name in ("heads.safetensors", "heads.onnx", "encoder.int8.onnx", "training_log.jsonl", "encoder/**/*")
    ),
]

Part = TypeVar("Part", bound=BaseModel)


def current(folder: Path) -> Path:
    """Where the folder's whole model is."""
    return folder / _NEXT if (folder / _NEXT).is_dir() else folder


def report_beside(folder: Path) -> Path:
    """A report quotes rows, so it goes beside the model's folder and not into it."""
    return Path(f"{folder.resolve() if folder.name in ('', '..') else folder}_report.json")


def read_manifest(folder: Path) -> Manifest:
    path = current(folder) / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} holds no finished model (no {MANIFEST}). Run `trainer train`, to the end.")
    return read_part(path, Manifest)


def read_part(path: Path, part: type[Part]) -> Part:
    """One of the folder's JSON files."""
    try:
        return part.model_validate(next((record for _, record in read_records(path)), {}))
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged or from a newer Labelwright ({describe_problems(error)}). Upgrade, or train again."
        ) from None


def files_in(folder: Path) -> list[Path]:
    """Those of its model and of one that is on its way in, with the manifest last, whether it is there or not."""
    files = {folder / name for place in {folder, current(folder)} for name in _parts_in(place)}
    return [*sorted(filter(Path.is_file, files)), folder / MANIFEST]


def _parts_in(place: Path) -> list[str]:
    with suppress(InputError, OSError):
        if (parts := read_part(place / MANIFEST, Manifest).parts) is not None:
            return parts
    return [file.relative_to(place).as_posix() for pattern in _FIRST_PARTS for file in place.glob(pattern)]


class ModelFolder:
    """The new model is written to `draft`, renamed once it is whole, and read from there until it is in place.

    So one model or the other predicts, wherever a kill falls.
    """

    def __init__(self, path: Path, step: str, reads: list[Path]) -> None:
        self.path, self.draft = path, path / _DRAFT
        self._output = Output(path, step, reads, partial(files_in, path), [path / MANIFEST])
        self._card = Output(path / CARD, "card", reads)
        self.new_record = self._output.new_record

    def check(self) -> None:
        if not record_path(self.path / MANIFEST).exists() and not self._is_model() and any(self.path.glob("[!.]*")):
            raise InputError(f"{self.path} holds other files, which training could overwrite. Choose an empty folder.")

    @contextmanager
    def claimed(self, record: Provenance) -> Iterator[None]:
        self.check()
        self.path.mkdir(parents=True, exist_ok=True)
        refusal = f"another `trainer train` is writing to {self.path}. Wait, or choose another folder."
        with exclusive(self.path / _LOCK, refusal), self._output.claimed(), self._card.claimed():
            if current(self.path) != self.path:
                self._install()
            shutil.rmtree(self.draft, ignore_errors=True)
            if not (self.path / MANIFEST).exists():  # A finished model stays usable until the new one is whole.
                self._output.begin(record)
            yield

    def workdir(self, key: str) -> Path:
        """For a run's checkpoints. `key` names its data and settings, and what another key left is thrown away."""
        folder = self.path / _CHECKPOINTS / f"v3-{key}"
        if not folder.is_dir():
            self._remove_checkpoints()
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def adopt_draft(self, manifest: Manifest, record: Provenance) -> None:
        names = (file.relative_to(self.draft) for file in self.draft.rglob("*") if file.is_file())
        parts = [name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts)]
        write_json(self.draft / MANIFEST, manifest.model_dump(mode="json") | {"parts": sorted({*parts} - {CARD})})
        write_provenance(self.draft / MANIFEST, record)
        self.draft.rename(self.path / _NEXT)
        sync_folder(self.path)
        self._install()

    def _install(self) -> None:
        new = self.path / _NEXT
        self._remove_checkpoints()
        kept_before = self._output.all_kept()
        with self._output.replacing(provenance_of(new / MANIFEST)):
            for file in files_in(self.path):
                if not (new / (name := file.relative_to(self.path))).exists():
                    file.unlink()
                    with suppress(OSError):
                        for folder in name.parents[:-1]:
                            (self.path / folder).rmdir()
            # The manifest goes first and comes last, so that nothing takes a mix of two models for one.
            (self.path / MANIFEST).unlink(missing_ok=True)
            for file in files_in(new):
                copy_file(file, self.path / file.relative_to(new))
        for kept in {*self._output.all_kept()} - {*kept_before} if self._card.path.is_file() else ():
            copy_file(self._card.path, kept / CARD)
        with self._card.replacing():
            copy_file(new / CARD, self._card.path)
        shutil.rmtree(self.draft, ignore_errors=True)
        shutil.rmtree(new.rename(self.draft))

    def _remove_checkpoints(self) -> None:
        """Whatever else their folder holds is someone else's."""
        for folder in (self.path / _CHECKPOINTS).glob("v[0-9]-" + "[0-9a-f]" * 16):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            (self.path / _CHECKPOINTS).rmdir()

    def _is_model(self) -> bool:
        try:
            return bool(read_manifest(self.path))
        except InputError:
            return False
