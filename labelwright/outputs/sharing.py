"""The record that goes with an export, for other people to read: no key, and no path of this machine."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from labelwright.files import digest_of, write_json
from labelwright.outputs.provenance import VERSION, Provenance

# A field that is added to the stamp stays at home until it is listed here.
_SHARED = {
    *("state", "is_sample", "started_at", "task", "kind", "keys", "prompts", "output_schema", "shown_columns"),
    *("is_masked", "examples", "label_checksum", "model", "provider", "parameters", "cost", "own_cost", "export"),
}
# The keys of a task that name files.
_FILE_KEYS = ("prompts", "schema", "exclude")
_PATH = re.compile(r"(local:)?((?:~\w*|\.\.?|[A-Za-z]:)?[/\\].*)")


def write_shared(target: Path, record: Provenance, files: Mapping[str, Path]) -> None:
    """`files` are those that it speaks of, under the names that their digests get."""
    fields = record.model_dump(mode="json", include=_SHARED, exclude_defaults=True)
    cleaners: dict[str, Callable[[Any], Any]]
    cleaners = {"task": _last_part, "keys": _bare_keys, "model": bare, "provider": _host, "parameters": bare}
    fields |= {name: clean(fields[name]) for name, clean in cleaners.items() if name in fields}
    digests = {name: digest_of(file) for name, file in files.items()}
    write_json(target, {"version": VERSION, "state": record.state} | fields | {"digests": digests})


def bare(value: Any) -> Any:
    """With each path cut down to its last part. A local server names a model by its folder."""
    if isinstance(value, dict):
        return {name: bare(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(bare, value))
    path = _PATH.fullmatch(value) if isinstance(value, str) else None
    return (path[1] or "") + _last_part(path[2]) if path else value


def _last_part(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _bare_keys(value: Any, names_file: bool = False) -> Any:
    if isinstance(value, list):
        return [_bare_keys(item, names_file) for item in value]
    if isinstance(value, dict) and not names_file:
        return {name: _bare_keys(item, name in _FILE_KEYS) for name, item in value.items()}
    return _last_part(value) if names_file and isinstance(value, str) else value


def _host(provider: str) -> str:
    """A gateway's address may hold an account or a token."""
    return (urlsplit(provider).hostname or "") if "://" in provider else str(bare(provider))
