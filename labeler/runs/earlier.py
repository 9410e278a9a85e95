"""The labels that a run replaces: whether they need a copy, and masking the copies."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

from labeler.engine.journal.disk_map import DiskMap, number_of
from labeler.tasks.replies.spans import span_fields
from labeler.tasks.task import Row
from labelwright.errors import InputError
from labelwright.files import digest_of, json_line
from labelwright.labels.lines import line_of
from labelwright.outputs.provenance import Provenance
from labelwright.outputs.replacing import Output
from labelwright.schemas.label_line import is_line
from labelwright.schemas.status import Status
from labelwright.tables import read_output, write_rows
from labelwright.terminal import notice, warn

_TOKENS = re.compile(r"(^|_)(tokens|ner_tags)(_new(_\d+)?)?$")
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
    record = output.provenance()
    for copy in output.all_kept():
        if (its := record.kept.setdefault(copy.name, Provenance())).is_masked:
            continue
        is_untouched = bool(its.digests) and its.digests == _digests(copy, its.digests)
        if copy.is_file() and its.export and its.export.format == "conll":
            if not is_untouched:
                warn(f"{copy} is not masked, since CoNLL cannot be. It was edited, so delete it yourself.")
                continue
            copy.unlink()
            notice(f"{copy} is deleted, since CoNLL cannot be masked. The run's own output keeps the labels.")
            continue
        for file in sorted(copy.glob("*.parquet")) if copy.is_dir() else [copy]:
            if _holds_lines(file):
                write_rows(file, partial(_masked_lines, file, unmasked))
            elif its.export:
                try:
                    write_rows(file, partial(_masked_rows, file, its, unmasked))
                except InputError as error:
                    warn(f"{file} could not be masked, so delete it yourself: {error}")
        if is_untouched:
            its.digests = _digests(copy, its.digests)
        its.is_masked = True
        output.save(record)


def _digests(copy: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: digest_of(copy / name) for name in names if (copy / name).is_file()}


def _masked_lines(file: Path, unmasked: Collection[str]) -> Iterator[Row]:
    from labeler.masking import mask_line

    return (mask_line(line, number, unmasked) for number, (_, line) in enumerate(read_output(file), start=1))


def _masked_rows(file: Path, its: Provenance, unmasked: Collection[str]) -> Iterator[Row]:
    """A detail that is cut into tokens cannot be found, so a dataset's tokens go. Its spans say the same."""
    from labeler.masking import mask_row

    has_tokens = its.export and its.export.format == "hf" and span_fields(its.output_schema)
    for _, row in read_output(file):
        yield mask_row({name: it for name, it in row.items() if not (has_tokens and _TOKENS.search(name))}, unmasked)


def _holds_lines(file: Path) -> bool:
    """False for some file of the user's that stood in the output's place."""
    try:
        return all(is_line(record) for _, record in read_output(file))
    except InputError:
        return False
