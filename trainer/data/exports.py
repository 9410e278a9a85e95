"""A table's rows, with what two tools keep outside its cells: fastText's labels, and Hugging Face's class names."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from labelwright.files.text import open_text
from labelwright.formats import FORMATS
from labelwright.outputs.provenance import provenance_of
from labelwright.schemas.common import Row
from labelwright.student import Fields
from labelwright.tables import format_of, read_output
from labelwright.tables.names import folded
from trainer.data.examples import Records
from trainer.data.label_cells import FASTTEXT

_FIRST_LINE_CHARACTERS = 2**16


def read_export(
    path: Path, fields: Fields, columns: Sequence[str], encoding: str | None, known: Sequence[str] = ()
) -> Iterator[tuple[str, Row]]:
    """`columns` are those that the caller will read. A class number that is one of the `known` labels stays one.

    Several columns of another's dataset are flags, whose class names would only be "no" and "yes".
    """
    found = format_of(path, encoding)
    if found.module == "delimited" and _is_fasttext(path, encoding):
        yield from _fasttext_rows(path, fields, encoding)
        return
    names, is_ours = None, provenance_of(path).export is not None
    for where, record in read_output(path, columns, encoding):
        if names is None:  # By now the file is known to be readable.
            labels = {*fields.labels} & {*columns}
            is_named = found == FORMATS["Parquet"] and (len(labels) == 1 or is_ours)
            names = _class_names(path, labels) if is_named else {}
            names = {field: classes for field, classes in names.items() if "0" not in known or "0" in classes}
        yield where, record | {field: _named(record.get(field), classes, is_ours) for field, classes in names.items()}


def _is_fasttext(path: Path, encoding: str | None) -> bool:
    with open_text(path, encoding) as file:
        words = file.read(_FIRST_LINE_CHARACTERS).lstrip().partition("\n")[0].split()
    return any(word.startswith(FASTTEXT) and "," not in word.rstrip(",") for word in words[:1] + words[-1:])


def _fasttext_rows(path: Path, fields: Fields, encoding: str | None) -> Records:
    """The file has no header, so its text and labels go under whatever names were asked for."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, start=1):
            if words := line.split():
                labels = " ".join(word for word in words if word.startswith(FASTTEXT))
                text = " ".join(word for word in words if not word.startswith(FASTTEXT)).removeprefix(", ")
                yield f"{path}, line {number}", {fields.text: text, fields.labels[0]: labels}


def _class_names(path: Path, fields: set[str]) -> dict[str, list[str]]:
    """Of each field that is a `ClassLabel`, or a list of them."""
    from pyarrow.parquet import read_schema

    names = {}
    for field in fields:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            features = json.loads(read_schema(path).metadata[b"huggingface"])["info"]["features"]
            feature = {folded(name): each for name, each in features.items()}[folded(field)]
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if feature["_type"] == "ClassLabel":
                names[field] = list(map(str, feature["names"]))
    return names


def _named(value: Any, classes: list[str], is_declared: bool) -> Any:
    """As a list, so that no name is taken for several, unless a schema says so. -1 stands for no label."""
    numbers = value if isinstance(value, list) else [value]
    if not all(type(number) is int and number < len(classes) for number in numbers):
        return value
    if is_declared and type(value) is int and value >= 0:
        return classes[value]
    return None if value == -1 else [classes[number] for number in numbers if number >= 0]
