"""The labels that a run replaces: whether they need a copy, and masking the copies."""

import hashlib
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

from labeler.engine.journal.disk_map import DiskMap, number_of
from labeler.tasks.task import Row
from labelwright.errors import InputError
from labelwright.files import digest_of, json_line
from labelwright.labels.lines import line_of
from labelwright.outputs.provenance import Provenance, is_edited
from labelwright.outputs.replacing import Output
from labelwright.schemas.label_line import is_line
from labelwright.schemas.status import Status
from labelwright.tables import read_output, write_rows

_FAILED = [status for status in get_args(Status) if status != "ok"]


def holds_every_label(old: list[Path], new: list[Path]) -> bool:
    """In any order. A journal may be gone, so nothing else shows that a label can be had again."""
    labels = DiskMap()
    try:
        for record in _labelled(new):
            labels.put(_number(record), 1)
            if record.get("review") and (line := line_of(record)):
                labels.put(_number(line.as_judged().record()), 1)
        return all(labels.get(_number(record)) for record in _labelled(old))
    except InputError:
        return False


def _labelled(files: list[Path]) -> Iterator[Row]:
    return (record for file in files for _, record in read_output(file) if record.get("status") not in _FAILED)


def _number(record: Row) -> int:
    label = _without_blanks(record | {"id": None, "field_confidence": None})
    return number_of(hashlib.sha256(json_line(label)).hexdigest())


def _without_blanks(value: Any) -> Any:
    """A table has an empty cell wherever another of its rows has a value."""
    if not isinstance(value, dict):
        return value
    return {name: _without_blanks(item) for name, item in sorted(value.items()) if item is not None and item != ""}


def mask_copies(output: Output, unmasked: Collection[str]) -> None:
    """Each is noted as it is done, so that a kill leaves the rest to the next run."""
    from labeler.masking import mask_line

    def masked(copy: Path) -> Iterator[Row]:
        return (mask_line(line, number, unmasked) for number, (_, line) in enumerate(read_output(copy), start=1))

    record = output.provenance()
    for copy in output.all_kept():
        if (its := record.kept.setdefault(copy.name, Provenance())).is_masked:
            continue
        if _holds_lines(copy):
            was_edited = is_edited(copy)
            write_rows(copy, partial(masked, copy))
            if its.digests and not was_edited:
                its.digests = {".": digest_of(copy)}
        its.is_masked = True
        output.save(record)


def _holds_lines(file: Path) -> bool:
    """False for some file of the user's that stood in the output's place."""
    try:
        return all(is_line(record) for _, record in read_output(file))
    except InputError:
        return False
