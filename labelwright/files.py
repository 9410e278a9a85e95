"""Reading users' JSON, JSON Lines and YAML files, and writing files atomically."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import orjson
import yaml
from pydantic import BaseModel, ValidationError

from labelwright.errors import InputError, describe_problems
from labelwright.text import MAX_ROW_CHARACTERS, open_text

MAX_NESTING = 64
MAX_LINE_CHARACTERS = MAX_ROW_CHARACTERS
MAX_ARRAY_BYTES = 256 * 2**20
MAX_YAML_BYTES = 2**20
MAX_YAML_VALUES = 100_000

Model = TypeVar("Model", bound=BaseModel)

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# Python's own writer spells a missing number NaN, which is not JSON.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)


def parse_json(text: str) -> Any:
    """Parse JSON from outside. Raises ValueError; half an emoji, as cut-off tweets hold, becomes U+FFFD."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_NESTING} levels deep") from None
    if text.count("[") + text.count("{") > MAX_NESTING:
        _check_shape(value, most_values=len(text))
    if "\\u" in text and _SURROGATE_ESCAPE.search(text):
        unescaped = json.dumps(value, ensure_ascii=False)
        return json.loads(unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return value


def _check_shape(value: object, most_values: int) -> None:
    level, seen = [value], 0
    for _ in range(MAX_NESTING + 1):
        containers = [item.values() if isinstance(item, dict) else item for item in level if type(item) in (dict, list)]
        seen += sum(map(len, containers))  # type: ignore[arg-type]
        if seen > most_values:
            raise ValueError(f"holds more than {most_values:,} values")
        if not containers:
            return
        level = [child for container in containers for child in container]  # type: ignore[attr-defined]
    raise ValueError(f"nested more than {MAX_NESTING} levels deep")


def read_records(path: Path, encoding: str | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object of a JSON Lines file, or of a JSON array, with where it stands. JSON Lines are streamed."""
    for where, record in _read_values(path, encoding):
        yield where, as_record(record, where)


def as_record(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f'{where}: expected an object such as {{"text": "..."}}, found {str(value)[:40]!r}.')
    return value


def _read_values(path: Path, encoding: str | None) -> Iterator[tuple[str, Any]]:
    with open_text(path, encoding) as file:
        first, name = True, str(path)
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), start=1):
            if line.isspace():
                continue
            if first and (line.lstrip().startswith("[") or line.strip() == "{"):
                if path.stat().st_size > MAX_ARRAY_BYTES:
                    raise InputError(f"{path} is over {MAX_ARRAY_BYTES >> 20} MiB. Save it as JSON Lines instead.")
                whole = _parse_at(line + file.read(), path, number)
                for position, item in enumerate(whole if isinstance(whole, list) else [whole], start=1):
                    yield f"{path}, item {position}", item
                return
            first = False
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(f"{path}, line {number} is over {MAX_LINE_CHARACTERS:,} characters. Split that row.")
            # Files that were joined with `cat` keep each part's byte-order mark.
            yield f"{name}, line {number}", _parse_at(line.lstrip("\ufeff").rstrip(), path, number)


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


class _YamlLoader(yaml.SafeLoader):
    """Refuses a repeated key, and reads `yes`, `no`, `on`, `off` and dates as the text that people mean."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_word(self, node: yaml.ScalarNode) -> bool | str:
        return {"true": True, "false": False}.get(node.value.lower(), str(node.value))


_YamlLoader.add_constructor("tag:yaml.org,2002:bool", _YamlLoader.construct_word)
_YamlLoader.add_constructor("tag:yaml.org,2002:timestamp", _YamlLoader.construct_word)


def read_yaml(path: Path) -> dict[str, Any]:
    with open_text(path) as file:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path} is over {MAX_YAML_BYTES >> 20} MiB. Check that it is the YAML file you meant.")
        text = file.read()
    try:
        content = yaml.load(text, _YamlLoader)
        _check_shape(content, MAX_YAML_VALUES)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        near = "\n".join(text.split("\n")[max(0, number - 1) : number + 1])[-100:]
        raise InputError(
            f"{path}, line {number + 1}: not valid YAML ({error.problem}, near {near!r}). Use plain spaces, "
            "and put quotes around a value that starts with '{{' or holds ': '."
        ) from None
    except RecursionError:
        raise InputError(f"{path}: nested more than {MAX_NESTING} levels deep. Simplify it.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {error}. Fix the YAML.") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: expected 'key: value' lines at the top level. Check that it is the file you meant.")
    return content or {}


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """The file appears whole, by rename, or not at all."""
    check_writable(path)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Make the folder of an output file, so that a wrong path shows before any work is paid for."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Give the name of a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent} is not writable. Choose another folder.")


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, ensure_ascii=False, indent=1).encode() + b"\n")


def json_line(value: object) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError:  # orjson is much faster, but refuses integers beyond 64 bits.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def write_jsonl(path: Path, records: Iterable[object]) -> None:
    with atomic_write(path) as file:
        file.writelines(map(json_line, records))
