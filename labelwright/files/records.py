"""The objects in a JSON Lines file or a JSON array, each with where it stands."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from labelwright.errors import InputError, describe_problems
from labelwright.files.json_text import parse_json
from labelwright.text import MAX_ROW_CHARACTERS, open_text, row_too_long

MAX_ARRAY_BYTES = 256 * 2**20

Model = TypeVar("Model", bound=BaseModel)


def read_records(path: Path, encoding: str | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object of a JSON Lines file, or of a JSON array, with where it stands. JSON Lines are streamed."""
    with open_text(path, encoding) as file:
        first, name = True, str(path)
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), start=1):
            # Files that were joined with `cat` keep each part's byte-order mark.
            if not (text := line.lstrip("\ufeff").rstrip()):
                continue
            if first and _opens_document(line, path):
                yield from _read_document(line, file, path, number)
                return
            first, where = False, f"{name}, line {number}"
            if len(line) > MAX_ROW_CHARACTERS:
                raise row_too_long(where)
            yield where, as_record(_parse_at(text, path, number), where)


def as_record(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f'{where}: expected an object such as {{"text": "..."}}, found {str(value)[:40]!r}.')
    return value


def _opens_document(line: str, path: Path) -> bool:
    """Whether this first line starts one JSON value that fills the file."""
    if len(line) > MAX_ROW_CHARACTERS and path.suffix.lower() == ".json":
        return True
    text = line.strip()
    return text.startswith("[") or (text.endswith(("{", "[", ",")) and not text.endswith("},"))


def _read_document(start: str, file: IO[str], path: Path, first_line: int) -> Iterator[tuple[str, dict[str, Any]]]:
    if path.stat().st_size > MAX_ARRAY_BYTES:
        raise InputError(f"{path} is over {MAX_ARRAY_BYTES >> 20} MiB. Save it as JSON Lines instead.")
    whole = _parse_at(start + file.read(), path, first_line)
    for position, item in enumerate(whole if isinstance(whole, list) else [whole], start=1):
        where = f"{path}, item {position}"
        yield where, as_record(item, where)


def _parse_at(text: str, path: Path, first_line: int) -> Any:
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 30) : error.pos + 20]
        raise InputError(
            f"{path}, line {first_line + error.lineno - 1}, column {error.colno}: not valid JSON ({error.msg}, "
            f"near {near!r}). The file must hold one JSON object per line, or one JSON array of objects."
        ) from None
    except ValueError as error:
        raise InputError(f"{path}, line {first_line}: {error}. Simplify that record.") from None


def read_models(path: Path, model: type[Model]) -> Iterator[Model]:
    for where, record in read_records(path):
        yield validated(record, model, where)


def validated(record: object, model: type[Model], where: str) -> Model:
    try:
        return model.model_validate(record)
    except ValidationError as error:
        raise InputError(f"{where}: {describe_problems(error)}. Fix or remove it.") from None
