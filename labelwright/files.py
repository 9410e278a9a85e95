"""Reading users' JSON, JSON Lines and YAML files, and writing files atomically."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import orjson
import yaml
from pydantic import BaseModel, ValidationError

from labelwright.errors import InputError, describe_problems, writing_to
from labelwright.text import MAX_ROW_CHARACTERS, open_text, row_too_long

MAX_NESTING = 64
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
    # Finding is far quicker than counting, and most rows are flat.
    if ("[" in text or text.rfind("{") > 0) and text.count("[") + text.count("{") > MAX_NESTING:
        _check_shape(value, most_values=len(text))
    if "\\u" in text and _SURROGATE_ESCAPE.search(text):
        return json.loads(_whole_characters(json.dumps(value, ensure_ascii=False)))
    return value


def _whole_characters(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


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


class _YamlLoader(yaml.SafeLoader):
    """Gives only what JSON can hold, refuses a repeated key, and reads `yes`, `no`, `on`, `off` and dates as text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        mapping = super().construct_mapping(node, deep)
        return {key if isinstance(key, str) else json.dumps(key): value for key, value in mapping.items()}

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return _whole_characters(str(self.construct_scalar(node)))

    def construct_word(self, node: yaml.ScalarNode) -> bool | str:
        return {"true": True, "false": False}.get(node.value.lower(), str(node.value))

    def construct_number(self, node: yaml.ScalarNode) -> float | str:
        number = self.construct_yaml_float(node)
        return number if math.isfinite(number) else str(number)


for _tag, _constructor in {
    "str": _YamlLoader.construct_text,
    "float": _YamlLoader.construct_number,
    **dict.fromkeys(["bool", "timestamp"], _YamlLoader.construct_word),
    **dict.fromkeys(["binary", "omap", "pairs", "set"], _YamlLoader.construct_undefined),
}.items():
    _YamlLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _constructor)


def read_yaml(path: Path) -> dict[str, Any]:
    with open_text(path) as file:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path} is over {MAX_YAML_BYTES >> 20} MiB. Check that it is the YAML file you meant.")
        content = parse_yaml(file.read(), str(path))
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: expected 'key: value' lines at the top level. Check that it is the file you meant.")
    return content or {}


def parse_yaml(text: str, where: str) -> Any:
    try:
        content = yaml.load(text, _YamlLoader)
        _check_shape(content, MAX_YAML_VALUES)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        near = "\n".join(text.split("\n")[max(0, number - 1) : number + 1])[-100:]
        raise InputError(
            f"{where}, line {number + 1}: not valid YAML ({error.problem}, near {near!r}). Use plain spaces, "
            "and put quotes around a value that starts with '{{' or holds ': '."
        ) from None
    except RecursionError:
        raise InputError(f"{where}: nested more than {MAX_NESTING} levels deep. Simplify it.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{where}: {error}. Fix the YAML.") from None
    return content


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """The file appears whole, by rename, or not at all."""
    check_writable(path)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with writing_to(path), partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """A new name survives a power cut only once its folder is synced."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
