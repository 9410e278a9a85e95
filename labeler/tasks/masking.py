"""Replaces a row's personal details with placeholders such as [PHONE_1], one for each distinct detail."""

import html
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Literal

from labeler.tasks.masking_fields import NAME_PARTS, Field, field_of
from labeler.tasks.masking_names import Names
from labeler.tasks.masking_patterns import PLACEHOLDER, Found, Numbers, emails
from labelwright.files import parse_json

# A table's cell may hold messages as JSON text, and one of those a tool's JSON result.
_MOST_JSON_LAYERS = 2
_MOST_DIGITS = 19
_JSON_START = re.compile(r"""\s*(?:\{\s*["']|\[\s*[\[{"'])""")
# These remain in JSON that is broken, and in a list as Python prints it.
_ESCAPE = re.compile(r"\\(?:\\|[nrt]|u[0-9a-fA-F]{4})")
_ENTITY = re.compile(r"&#?\w{1,10};")
_PIECE = re.compile(r"\S{1,300}")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
# One character for one, so that what is found in the plain form has the same place in the text.
_PLAIN = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212, 0x30FC], ord("-")),
    **dict.fromkeys([0x9, 0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], ord(" ")),
    0x2019: ord("'"),
}


def mask_row(row: dict[str, Any]) -> dict[str, Any]:
    """A masked copy, which depends on this row alone. Its `id` is kept, and masking it again changes nothing."""
    details = {key: _opened(value, _MOST_JSON_LAYERS) for key, value in row.items() if key != "id"}
    masker = _Masker(details)
    return {
        masker.column(key): masker.value(details[key], field_of(key, None, details)) if key != "id" else value
        for key, value in row.items()
    }


class _JsonText:
    """Masked as the values that it holds: its escapes hide details, and a placeholder could break them."""

    def __init__(self, text: str, plain: Any, layers: int) -> None:
        self.text, self.plain, self.value = text, plain, _opened(plain, layers)


def _opened(value: Any, layers: int) -> Any:
    if isinstance(value, dict):
        return {key: _opened(item, layers) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_opened(item, layers) for item in value]
    if isinstance(value, str) and layers and _JSON_START.match(value):
        try:
            return _JsonText(value, parse_json(value), layers - 1)
        except ValueError:
            return value
    return value


def _leaves(value: Any, field: Field | None, record: object) -> Iterator[tuple[Field, object, str]]:
    """Each text or whole number with its field, and the object that holds it."""
    if isinstance(value, _JsonText):
        yield from _leaves(value.value, field, record)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield Field("key"), value, str(key)
            yield from _leaves(item, field_of(key, field, value), value)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, field, record)
    elif field and (text := _as_text(value)):
        yield field, record, text


def _as_text(value: object) -> str | None:
    if isinstance(value, str):
        return value
    # Spreadsheets and data frames hold whole numbers as floats.
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return str(whole) if type(whole) is int and 0 < whole < 10**_MOST_DIGITS else None


def _as_read(text: str) -> str:
    """Without what a reader does not see: HTML's spelling of a character, invisible marks, and split letters."""
    if "\\" in text and _JSON_START.match(text):
        text = _ESCAPE.sub(_unescaped, text)
    if "&" in text:
        text = _ENTITY.sub(_character, text)
    return text if text.isascii() else normalized("NFC", _INVISIBLE.sub("", text))


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """In pieces, since Python takes quadratic time over a long run of accents."""
    return _PIECE.sub(lambda piece: unicodedata.normalize(form, piece[0]), text)


def _unescaped(escape: re.Match[str]) -> str:
    character: str = json.loads(f'"{escape[0]}"')
    return character if character.isalnum() or character.isspace() else escape[0]


def _character(entity: re.Match[str]) -> str:
    character = html.unescape(entity[0])
    return entity[0] if character in '&<>"' else character


def _plain(text: str) -> str:
    return text.replace("\t", " ") if text.isascii() else text.translate(_PLAIN)


class _Masker:
    def __init__(self, row: dict[str, Any]) -> None:
        self._names, self._numbers = Names(), Numbers()
        self._placeholders: dict[tuple[str, Hashable], str] = {}
        self._counts: Counter[str] = Counter()
        self._taken: set[str] = set()
        listed: list[tuple[str, str]] = []
        split_names: dict[tuple[int, str], list[str]] = {}
        for field, record, text in _leaves(row, None, row):
            self._taken.update(PLACEHOLDER.findall(text))
            kind = field.kind_of(text)
            if kind in NAME_PARTS:
                split_names.setdefault((id(record), field.owner), []).append(_plain(_as_read(text)))
            elif kind in ("NAME", "USERNAME", "ADDRESS"):
                listed.append((kind, _plain(_as_read(text))))
            elif kind:
                self._numbers.add(kind, _plain(_as_read(text)))
        for kind, text in sorted(listed, key=lambda pair: -len(pair[1])):
            self._names.add(kind, text)
        for parts in split_names.values():
            self._names.add_parts(parts)

    def column(self, key: str) -> str:
        """A table that lacks its header has a row there. Names stay, since a template must find `Page` or `Price`."""
        return self._scanned(key, (emails, self._numbers.find)) if isinstance(key, str) else key

    def value(self, value: Any, field: Field) -> Any:
        if isinstance(value, _JsonText):
            masked = self.value(value.value, field)
            return value.text if masked == value.plain else json.dumps(masked, ensure_ascii=False)
        if isinstance(value, dict):
            record: dict[Any, Any] = {}
            for key, item in value.items():
                name = self.value(key, Field("key"))
                # Two spellings of one detail get one placeholder, and neither's value may be lost.
                record[f"{name} ({len(record)})" if name in record else name] = self.value(
                    item, field_of(key, field, value)
                )
            return record
        if isinstance(value, list):
            return [self.value(item, field) for item in value]
        if not (text := _as_text(value)):
            return value
        read = _as_read(text)
        masked = self._text(read, field.kind_of(text))
        return value if masked == read else masked

    def _text(self, text: str, kind: str | None) -> str:
        if kind and (listed := self._names.whole(kind, _plain(text))):
            return self._placeholder(*listed)
        # Emails hold names and digits, so they go first.
        return self._scanned(text, (emails, self._names.find, self._numbers.find))

    def _scanned(self, text: str, finders: Iterable[Callable[[str], Iterator[Found]]]) -> str:
        for find in finders:
            pieces, position = [], 0
            for found in find(_plain(text)):
                pieces += [text[position : found.start], self._placeholder(found.kind, found.identity)]
                position = found.end
            text = "".join([*pieces, text[position:]])
        return text

    def _placeholder(self, kind: str, identity: Hashable) -> str:
        while (kind, identity) not in self._placeholders:
            self._counts[kind] += 1
            if (placeholder := f"[{kind}_{self._counts[kind]}]") not in self._taken:
                self._placeholders[kind, identity] = placeholder
        return self._placeholders[kind, identity]
