"""Takes the schemas and examples that a user's task file names into its definition, and writes its shorthands out."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from labeler.tasks.own.shorthands import written_out
from labeler.tasks.replies.class_file import class_file, with_its_imports
from labeler.tasks.sources import masked, without_id
from labeler.tasks.task import Definition
from labeler.tasks.templates.template import TEXT_COLUMNS, Template
from labeler.tasks.templates.values import as_table
from labelwright.errors import InputError
from labelwright.files import parse_json, read_yaml
from labelwright.files.text import open_text
from labelwright.home import expand_home
from labelwright.schemas.common import Row
from labelwright.tables import has_cells, read_output

_MOST_EXAMPLES = 1000


def own_definition(path: Path, content: dict[str, Any]) -> Definition:
    """Examples are masked if the rows are."""
    files: list[Path] = []

    def with_files(keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        keys = written_out(keys, f"{path}, step {keys['name']}" if "name" in keys else str(path))
        if isinstance(schema := keys.get("schema"), str) and schema.lower().endswith((".json", ".yaml", ".yml")):
            files.append(path.parent / expand_home(schema))
            keys = keys | {"schema": _read_schema(files[-1])}
        elif isinstance(schema, str):
            files.extend(with_its_imports(class_file(schema, path.parent)))
        examples = keys.get("examples")
        found: Iterable[tuple[str, Row]]
        if isinstance(examples, str):
            files.append(path.parent / expand_home(examples))
            found = read_output(files[-1])
        elif isinstance(examples, list) and all(isinstance(example, dict) for example in examples):
            found = [("", example) for example in examples]
        else:
            return keys
        if content.get("mask"):
            rows = [without_id(row) for _, row in masked(lambda: iter(found))]
        else:
            rows = [row for _, row in found]
        if isinstance(examples, str) and not 0 < len(rows) <= _MOST_EXAMPLES:
            raise InputError(
                f"{files[-1]} has {len(rows):,} examples. Give 1 to {_MOST_EXAMPLES:,}: every call sends all."
            )
        if isinstance(examples, str) and _reads_cells(files[-1], keys.get("user"), str(path)):
            inputs = (("", given if isinstance(given := row.get("input"), dict) else row) for row in rows)
            rows = [
                row | {TEXT_COLUMNS: cells.text_columns} for row, (_, cells) in zip(rows, as_table(inputs), strict=True)
            ]
        return keys | {"examples": rows}

    content = with_files(content)
    if isinstance(content.get("steps"), list):
        content = content | {"steps": [with_files(step) for step in content["steps"]]}
    if isinstance(section := content.get("generate"), dict):
        files += excluded_files(path, section)
        if "judge" in section:
            content = content | {"generate": section | {"judge": with_files(section["judge"])}}
    return Definition(path, content, files=tuple(files))


def excluded_files(task_file: Path, generate: dict[str, Any]) -> list[Path]:
    names = given if isinstance(given := generate.get("exclude"), list) else [given]
    return [task_file.parent / expand_home(name) for name in names if isinstance(name, str)]


def _reads_cells(path: Path, user: Any, where: str) -> bool:
    """A table's cells are read as they are for the rows."""
    return isinstance(user, str) and has_cells(path, None) and Template(user, f"{where}, `user`").reads_cells


def _read_schema(path: Path) -> Any:
    if path.suffix.lower() != ".json":
        return read_yaml(path)
    with open_text(path) as file:  # Not as YAML, which refuses the tabs that often indent JSON.
        try:
            return parse_json(file.read())
        except ValueError as error:
            raise InputError(f"{path}: not valid JSON ({error}). Fix the schema there.") from None
