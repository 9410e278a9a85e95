"""A question's device files: read from one folder, with REMOVED_1, REMOVED_2 and so on in place of their secrets.

Equal secrets get equal numbers, so a model can still tell whether one is set, how many there are, and who shares one.
"""

import html
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

from labeler.masking.shapes import Span, key_spans
from labeler.netconfig.secret_lines import line_secrets
from labeler.netconfig.secret_names import could_be_secret
from labeler.netconfig.secret_trees import json_secrets, xml_secrets
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError
from labelwright.files.text import open_text
from labelwright.schemas.common import Row

_SSH_KEY = re.compile(r"\bAAAA[B-Z][A-Za-z\d+/]{30,}+=*")
# A tab, or the no-break space that a web page leaves, parts words as a space does.
_ODD_SPACE = re.compile("[\t\u00a0\u2000-\u200a\u202f\u3000]")
PLACEHOLDER = re.compile(r"REMOVED_\d+")
_HAS_XML = re.compile(r"""</[\w:.-]+>|["']\s*/>""")
_HAS_JSON = re.compile(r'\{\s*"|\A\[\s*"')
# Unlike `cisco` or `65000`, such a secret is no other thing's name or number, wherever it stands.
_DISTINCT = re.compile(r"(?=.*[A-Za-z])(?=.*(?:[^a-zA-Z]|[a-z][A-Z]))\S{6,200}|[a-zA-Z]{12,200}")
_ABOUT_SECRETS = re.compile("communit|passw|secret|snmp|커뮤니티|비밀|암호|패스워드", re.IGNORECASE)
_QUOTING_FIELDS = ("question", "ground_truth", "ground_truth_raw", "explanation", "evidence_hint")


class DeviceFolder:
    """A question names its files, but cannot reach past the folder."""

    def __init__(self, path: Path, suffixes: Sequence[str], most_bytes: int) -> None:
        self._path, self._root = path if path.parts else "the working folder", path.resolve()
        self._suffixes, self._most_bytes = tuple(suffix.lower() for suffix in suffixes), most_bytes

    def names(self) -> list[str]:
        names = sorted(path.name for path in self._root.glob("[!.]*") if path.name.lower().endswith(self._suffixes))
        if not names:
            raise RowError(f"{self._path} has no {' or '.join(self._suffixes)} file")
        return names

    def read(self, names: Sequence[str]) -> dict[str, str]:
        """Each file's text by its name. Raises RowError unless all of them can be given whole."""
        try:
            paths = {name: self._locate(name) for name in names}
            size = sum(path.stat().st_size for path in paths.values())
            if size > self._most_bytes:
                raise RowError(f"its files hold {size:,} bytes, and max_source_bytes allows {self._most_bytes:,}")
            return {name: _text(path) for name, path in paths.items()}
        except OSError as error:
            raise RowError(f"a source file cannot be read ({error})") from None

    def _locate(self, name: str) -> Path:
        # Windows's rules take in both kinds of slash, so a dataset behaves alike everywhere.
        given = PureWindowsPath(name)
        if given.anchor or ".." in given.parts or "\0" in name:
            raise RowError(f"source file {name!r} must be a path inside the folder, with no '..'")
        path = Path(os.path.realpath(self._root.joinpath(*given.parts)))
        if not path.is_relative_to(self._root):
            raise RowError(f"source file {name!r} is a link that leaves {self._path}; copy the file there")
        if not path.name.lower().endswith(self._suffixes):
            raise RowError(f"source file {name!r} is not {' or '.join(self._suffixes)}; `suffixes` sets that")
        if not path.is_file():
            raise RowError(f"source file {name!r} is not in {self._path}")
        return path


def _text(path: Path) -> str:
    try:
        with open_text(path) as file:
            text = file.read().strip()
    except InputError:
        # The reader's own message may quote the file, and so a secret.
        raise RowError(f"source file {path.name!r} cannot be read as text; save it as UTF-8") from None
    if not text:
        # A model would answer "none" to every question about it, and often be counted right.
        raise RowError(f"source file {path.name!r} is empty")
    return text


class Blanked:
    def __init__(self, files: dict[str, str]) -> None:
        taken = {found for text in files.values() for found in PLACEHOLDER.findall(text)}
        unused = (f"REMOVED_{number}" for number in count(1) if f"REMOVED_{number}" not in taken)
        self._placeholders: dict[str, str] = {}
        self.files = {}
        for name, text in files.items():
            pieces, position = [], 0
            for start, end in _secret_spans(text):
                if (secret := text[start:end]) not in self._placeholders:
                    self._placeholders[secret] = next(unused)
                    self._placeholders.setdefault(html.unescape(secret), self._placeholders[secret])
                pieces += [text[position:start], self._placeholders[secret]]
                position = end
            self.files[name] = "".join([*pieces, text[position:]])
        if distinct := [secret for secret in self._placeholders if _DISTINCT.fullmatch(secret)]:
            self.files = {name: self._replaced(text, distinct) for name, text in self.files.items()}

    def row(self, row: Row) -> Row:
        """A question or its answer may quote a secret. With the files' placeholders, the answer is still right."""
        if not self._placeholders:
            return row
        fields = {name: row[name] for name in _QUOTING_FIELDS if name in row}
        said, is_about_secrets = str(fields), _ABOUT_SECRETS.search(str(row.get("question")))
        # A weak password may be a user's name too, and a question about users must keep it.
        secrets = [
            secret
            for secret in self._placeholders
            if _DISTINCT.fullmatch(secret) or (is_about_secrets and secret in said and not self._still_shows(secret))
        ]
        return row | {name: self._replaced(value, secrets) for name, value in fields.items()}

    def _still_shows(self, secret: str) -> bool:
        return any(map(_whole([secret]).search, self.files.values()))

    def _replaced(self, value: Any, secrets: list[str]) -> Any:
        if isinstance(value, dict):
            return {self._replaced(key, secrets): self._replaced(item, secrets) for key, item in value.items()}
        if isinstance(value, list):
            return [self._replaced(item, secrets) for item in value]
        if isinstance(value, str) and (present := [secret for secret in secrets if secret in value]):
            return _whole(present).sub(lambda found: self._placeholders[found[0]], value)
        return value


@lru_cache(maxsize=8)
def blanked(files: tuple[tuple[str, str], ...]) -> Blanked:
    return Blanked(dict(files))


def _whole(secrets: list[str]) -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
    return re.compile(rf"(?<![A-Za-z\d<])(?<!</)(?:{longest_first})(?![A-Za-z\d])")


@lru_cache(maxsize=64)
def _secret_spans(text: str) -> list[Span]:
    """In order and apart. The content decides the form, since a file's ending may be anything."""
    text = _ODD_SPACE.sub(" ", text)
    spans = [*key_spans(text), *(found.span() for found in _SSH_KEY.finditer(text))]
    is_xml, is_json = _HAS_XML.search(text), _HAS_JSON.search(text)
    if is_xml or text.startswith("<"):
        spans += xml_secrets(text)
    if is_json:
        spans += json_secrets(text)
    if not ((is_xml and text.startswith("<")) or (is_json and text.startswith(("{", "[")))):
        spans += line_secrets(text)
    merged: list[Span] = []
    for start, end in sorted(span for span in spans if could_be_secret(text[span[0] : span[1]])):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
