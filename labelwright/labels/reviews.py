"""Reviews of a judge's labels: an append-only JSON Lines file beside them, keyed by each row's content."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from filelock import FileLock
from pydantic import BaseModel, Field, StringConstraints, model_validator

from labelwright.errors import InputError
from labelwright.files import json_line, parse_json, sync_folder, validated
from labelwright.labels.lines import FOLDER_STEM, folder_files, row_key
from labelwright.labels.reviewed_task import ReviewedTask, fields_in
from labelwright.outputs.provenance import original_name
from labelwright.schemas.label_line import LabelLine

VERSION = 3
SUFFIX = ".reviews.jsonl"

Key = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
Queue = Literal["audit", "doubtful", "search"]

_LOCK_SECONDS = 30


class Entry(BaseModel):
    """What a reviewer did. `output` has the shape of the judge's, and an undo names the `id` that it takes back.

    `seen` holds the `id` of each answer to the row that its sender was shown, and `tab` is as for the queue.
    """

    id: Key
    action: Literal["answer", "skip", "undo"]
    row: Key
    queue: Queue
    by: Literal["person", "model"]
    name: str = Field("", max_length=100, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")
    output: Any = None
    note: str = Field("", max_length=4000)
    undoes: Key | None = None
    tab: Key | None = None
    # Lines before version 3 have none, and count as having seen all.
    seen: list[Key] | None = Field(None, max_length=10_000)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.action == "answer") != (self.output is not None):
            raise ValueError("an answer needs an `output`, and nothing else has one")
        if (self.action == "undo") != (self.undoes is not None):
            raise ValueError("an undo needs `undoes`, and nothing else has it")
        return self

    @property
    def author(self) -> str:
        return f"a {self.by}" + (f" ({self.name})" if self.name else "")

    def has_seen(self, earlier: "Entry") -> bool:
        return self.seen is None or earlier.id in self.seen or (self.tab, self.author) == (earlier.tab, earlier.author)

    def replaces(self, earlier: "Entry") -> bool:
        """If it does not, it is kept beside it."""
        return self.has_seen(earlier) if self.by == earlier.by else self.by == "person"


def standing_answers(entries: Iterable[Entry]) -> dict[str, Entry]:
    """By row. This is settled on reading, so two servers that write at once need not know of each other."""
    found: dict[str, Entry] = {}
    for entry in entries:
        if entry.action == "answer" and (entry.row not in found or entry.replaces(found[entry.row])):
            found[entry.row] = entry
    return found


@dataclass
class Reviews:
    """What stands once the undone entries are taken out.

    An entry whose row has changed is stored again under the row's new key, with the same `id`: those are its `copies`.
    """

    path: Path
    entries: dict[str, Entry] = field(default_factory=dict)
    copies: dict[str, list[Entry]] = field(default_factory=dict)
    undone: set[str] = field(default_factory=set)
    # The numbers of lines that were cut short.
    damaged: list[int] = field(default_factory=list)
    # Each entry's task, where that was recorded.
    made_for: dict[str, ReviewedTask] = field(default_factory=dict)
    # Set by `of`, with the answers that it left out.
    task: ReviewedTask = field(default_factory=ReviewedTask)
    foreign: list[Entry] = field(default_factory=list)
    # Set by `attached`: the entries under the keys of the rows at hand, the copies among them that are not stored yet,
    # and how many reviewed rows are not at hand.
    placed: list[Entry] | None = None
    moves: list[Entry] = field(default_factory=list)
    detached: int = 0

    def of(self, task: ReviewedTask) -> "Reviews":
        """Those that were made for this task."""
        groups = defaultdict[int, list[Entry]](list)
        for entry in self.entries.values():
            groups[id(self.made_for.get(entry.id))].append(entry)
        others: set[str] = set()
        for entries in groups.values():
            answers = [entry.output for entry in entries if entry.action == "answer"]
            if not task.takes(self.made_for.get(entries[0].id), answers):
                others.update(entry.id for entry in entries)
        own = {name: entry for name, entry in self.entries.items() if name not in others}
        foreign = [entry for entry in self.standing() if entry.id in others and entry.action == "answer"]
        return replace(self, entries=own, task=task, foreign=foreign)

    def rows(self) -> set[str]:
        return {each.row for entry in self.standing() for each in self._versions(entry)}

    def lost(self, keys: Container[str]) -> list[Entry]:
        """Every version of each entry that belongs to none of these rows."""
        versions = map(self._versions, self.standing())
        return [each for found in versions if not any(each.row in keys for each in found) for each in found]

    def attached(self, keys: Container[str], moves: Sequence[Entry]) -> "Reviews":
        """For the rows with these keys. `moves` are new copies of the entries that were `lost`."""
        placed, detached, new = list[Entry](), set[str](), defaultdict[str, dict[str, Entry]](dict)
        for move in moves:
            new[move.id][move.row] = move
        for entry in self.standing():
            found = [each for each in self._versions(entry) if each.row in keys] or list(new[entry.id].values())
            placed += found
            detached.update([entry.row] if entry.action == "answer" and not found else ())
        unsaved = [move for found in new.values() for move in found.values()]
        return replace(self, placed=placed, moves=unsaved, detached=len(detached))

    def save_moves(self) -> None:
        if self.moves:
            _append(self.path, b"".join(_encoded(move, self.made_for.get(move.id)) for move in self.moves))

    def standing(self) -> list[Entry]:
        if self.placed is not None:
            return self.placed
        return [entry for entry in self.entries.values() if entry.action != "undo" and entry.id not in self.undone]

    @cached_property
    def _answers(self) -> dict[str, Entry]:
        return standing_answers(self.standing())

    @cached_property
    def by_row(self) -> dict[str, list[Entry]]:
        """Every answer and skip, oldest first."""
        found: dict[str, list[Entry]] = {}
        for entry in self.standing():
            found.setdefault(entry.row, []).append(entry)
        return found

    def answers(self) -> dict[str, Entry]:
        """By row: the latest answer, but never a model's over a person's, nor one over an answer unseen."""
        return self._answers

    def audited(self) -> set[str]:
        return {entry.row for entry in self.standing() if entry.queue == "audit"}

    def apply(self, line: LabelLine) -> LabelLine:
        """The line with its reviewer's answer, if it has one."""
        entry = self._answers.get(row_key(line.input)) if self._answers else None
        return line.corrected(entry.output, entry.author, self.task.fields) if entry else line

    def _versions(self, entry: Entry) -> list[Entry]:
        return [entry, *self.copies.get(entry.id, ())]

    def warnings(self) -> list[str]:
        lines = ", ".join(map(str, self.damaged[:5])) + (", ..." if len(self.damaged) > 5 else "")
        found = [f"{self.path.name}, line {lines}: cut short or damaged, so ignored. Delete it."] if lines else []
        if self.foreign:
            names = {task.name for entry in self.foreign if (task := self.made_for.get(entry.id))} - {self.task.name}
            answered = {name for entry in self.foreign for name in fields_in(entry.output)}
            lacking = [name for name in self.task.fields if name not in answered]
            count = "1 review is" if len(self.foreign) == 1 else f"{len(self.foreign):,} reviews are"
            how = f"without {lacking[0]}, being " if lacking else ""
            named = f" ({', '.join(sorted(filter(None, names)))})" if any(names) else ""
            found.append(f"In {self.path.name}, {count} {how}for another task{named}, and so not used.")
        if self.detached:
            found.append(
                f"Reviews that match no row here, and so are not used: {self.detached:,} of "
                f"{self.detached + len(self._answers):,}. Their rows were left out or edited, or lost a column that "
                "told them apart."
            )
        return found


def reviews_path(labels: Path) -> Path:
    """The files of a folder share one, as do an output and the earlier labels that it replaced."""
    if labels.is_dir() or labels in folder_files(labels.parent):
        folder = labels if labels.is_dir() else labels.parent
        folder = folder.with_name(original_name(folder.name)) if folder.name else folder
        return folder / (FOLDER_STEM + SUFFIX)
    return labels.with_name(Path(original_name(labels.name)).stem + SUFFIX)


def read_reviews(path: Path) -> Reviews:
    """Every task's."""
    reviews, tasks = Reviews(path), dict[str, ReviewedTask]()
    try:
        *lines, last = path.read_bytes().split(b"\n")
    except (FileNotFoundError, NotADirectoryError):
        return reviews
    for number, line in enumerate([*lines, last], start=1):
        try:
            record = parse_json(line.decode("utf-8-sig"))
        except ValueError:
            # With no line end, it may be one that another process is writing.
            reviews.damaged += [number] if line.strip() and number <= len(lines) else []
            continue
        where = f"{path}, line {number}"
        if not isinstance(record, dict) or "version" not in record:
            raise InputError(f"{where} is not a review. Move the file away, or remove that line.")
        if record["version"] not in range(1, VERSION + 1):
            raise InputError(f"{where} is from a newer Labelwright (version {record['version']}). Upgrade.")
        entry = validated(record, Entry, where)
        if reviews.entries.setdefault(entry.id, entry).row != entry.row:
            reviews.copies.setdefault(entry.id, []).append(entry)
        if record.get("task") is not None:
            if (spelled := repr(record["task"])) not in tasks:
                tasks[spelled] = validated(record["task"], ReviewedTask, where)
            reviews.made_for[entry.id] = tasks[spelled]
        reviews.undone.update(filter(None, [entry.undoes]))
    return reviews


def append_review(path: Path, entry: Entry, task: ReviewedTask | None = None) -> None:
    """On disk when this returns, and not there if it raises OSError. A repeated `id` counts once on reading."""
    _append(path, _encoded(entry, task))


def _encoded(entry: Entry, task: ReviewedTask | None) -> bytes:
    stamp = {"version": VERSION, "at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
    return json_line(stamp | entry.model_dump(exclude_defaults=True) | ({"task": task.in_brief()} if task else {}))


def _append(path: Path, line: bytes) -> None:
    path.parent.stat()  # The lock would bring a deleted job's folder back.
    with FileLock(path.with_name(f".{path.name}.lock"), _LOCK_SECONDS), path.open("ab+", buffering=0) as file:
        if size := file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            line = line if file.read(1) == b"\n" else b"\n" + line
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
            if not size:
                sync_folder(path.parent)
        except OSError:
            file.truncate(size)
            raise
