"""Replaces a row's personal details with placeholders such as [PHONE_1], one for each distinct detail."""

import json
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any

from labeler.masking import shapes
from labeler.masking.cues import cued, spoken_phones
from labeler.masking.fields import NAME_PARTS, Field, field_of
from labeler.masking.found import PLACEHOLDER, Found, Literals, identity_of
from labeler.masking.names import Names
from labeler.masking.numbers import Numbers
from labeler.masking.shifts import Shift, shifts_between
from labeler.masking.spelling import JSON_START, as_read, plain_form
from labeler.masking.words import COMMON
from labelwright.files import parse_json
from labelwright.schemas.common import Row

# A table's cell may hold messages as JSON text, and one of those a tool's JSON result.
_MOST_JSON_LAYERS = 2
_MOST_DIGITS = 19
_MOST_PASSES = 8
_TAKEN_WHOLE = ("NATIONAL_ID", "BANK_ACCOUNT", "BIRTH_DATE", "SECRET", "POSTCODE")
_DIGIT = re.compile(r"\d")
_ID_PREFIX = re.compile(r"(?:[a-z]+[:_/ ])?", re.IGNORECASE)
_KEY = Field("key")
# These need no word around them, so they are found in an id or a column's name too.
_BY_SHAPE = (shapes.keys, shapes.emails, shapes.ip_addresses, shapes.checked_ids)


def mask_row(row: Row, keep: Collection[str] = ()) -> dict[str, Any]:
    """A masked copy, which depends on this row alone. Masking it again changes nothing.

    An `id` that is a personal detail becomes None, so that the row goes by its number. `keep` names kinds to leave.
    """
    return _Masker(keep).row(row)


def mask_with_shifts(row: Row, keep: Collection[str], columns: Iterable[str]) -> tuple[Row, dict[str, list[Shift]]]:
    """`mask_row`, and how the text has moved in each of these columns that it changed."""
    masker = _Masker(keep)
    masked = masker.row(row)
    changed = (name for name in columns if isinstance(row.get(name), str) and masked.get(name, row[name]) != row[name])
    return masked, {name: shifts_between(masked[name], row[name], masker.hidden) for name in changed}


def mask_line(line: Row, number: int, keep: Collection[str] = ()) -> dict[str, Any]:
    """A finished line of labels, as `mask_row` masks its `input`, with the same placeholders in all the rest.

    `number` is the line's place in its file, from 1. It stands in for an `id` that is a personal detail.
    """
    masker = _Masker(keep)
    masked: dict[str, Any] = {"input": masker.row(line["input"])} if isinstance(line.get("input"), dict) else {}
    rest = {key: value for key, value in line.items() if key not in masked and key != "status"}
    masked |= masker.row(rest)
    if masked.get("id") is None and line.get("id") is not None:
        masked["id"] = number
    return {key: masked.get(key, line.get(key)) for key in map(masker.column, line)}


class _JsonText:
    """Masked as the values that it holds: its escapes hide details, and a placeholder could break them."""

    def __init__(self, text: str, plain: Any, layers: int) -> None:
        self.text, self.plain, self.value = text, plain, _opened(plain, layers)


def _opened(value: Any, layers: int) -> Any:
    if isinstance(value, dict):
        return {key: _opened(item, layers) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_opened(item, layers) for item in value]
    if isinstance(value, str) and layers and JSON_START.match(value):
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
            yield _KEY, value, str(key)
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


class _Masker:
    def __init__(self, keep: Collection[str]) -> None:
        self._keep = keep
        self._names, self._numbers, self._literals = Names(), Numbers(), Literals()
        self._placeholders: dict[tuple[str, Hashable], str] = {}
        # The placeholder of each detail that was found within a text, as it was spelled there.
        self.hidden: dict[str, str] = {}
        self._counts: dict[str, int] = {}
        self._taken: set[str] = set()
        # Texts with nothing to mask, as far as is known. Keys and short replies come again and again.
        self._clean: set[str] = set()
        self._has_address = self._has_changed = False

    def row(self, row: Row) -> dict[str, Any]:
        """A text may give away a detail that an earlier one holds too, so it goes on until nothing more is found."""
        for turn in range(_MOST_PASSES):
            details = {key: _opened(value, _MOST_JSON_LAYERS) for key, value in row.items() if key != "id"}
            if not turn:
                self._learn(details)
            self._has_changed = False
            row = {
                self.column(key): self.value(details[key], field_of(key, None, details))
                if key != "id"
                else self._id(value)
                for key, value in row.items()
            }
            if not self._has_changed:
                break
        return row

    def _id(self, value: Any) -> Any:
        """Ids are full of digits that a phone number or a card could have, so those count only as the whole id."""
        if not (text := _as_text(value)):
            return value
        text = plain_form(as_read(text)).strip()
        if text.isdigit():
            return None if self._numbers.is_personal(text) else value
        for find in (*_BY_SHAPE, self._names.find, self._numbers.find):
            for found in find(text):
                is_whole = found.end == len(text) and _ID_PREFIX.fullmatch(text, 0, found.start)
                is_sure = is_whole or found.kind == "EMAIL" or text[found.start] == "+"
                if is_sure and found.kind not in self._keep:
                    return None
        return value

    def _learn(self, row: Row) -> None:
        self._clean.clear()
        listed: list[tuple[str, str]] = []
        whole: list[tuple[str, str]] = []
        split_names: dict[tuple[int, str], list[str]] = {}
        for field, record, text in _leaves(row, None, row):
            if "[" in text:
                self._taken.update(PLACEHOLDER.findall(text))
            if not (kind := field.kind_of(text)):
                continue
            text = plain_form(as_read(text))
            if kind in NAME_PARTS:
                split_names.setdefault((id(record), field.owner), []).append(text)
            elif kind in ("NAME", "USERNAME", "ADDRESS"):
                listed.append((kind, text))
                self._has_address |= kind == "ADDRESS" and bool(text.strip())
            elif kind in _TAKEN_WHOLE:
                whole.append((kind, text.strip()))
            else:
                self._numbers.add(kind, text)
        for kind, text in sorted(listed, key=lambda pair: -len(pair[1])):
            self._names.add(kind, text)
        for parts in split_names.values():
            self._names.add_parts(parts)
        for kind, text in whole:
            if found := self._whole(kind, text):
                self._literals.add(text, found)
                if kind in ("NATIONAL_ID", "BANK_ACCOUNT") and not any(map(str.isalpha, text)):
                    self._numbers.add(kind, text)

    def _whole(self, kind: str, text: str) -> Found | None:
        """A field's value as the detail that its key names, unless it only says "yes", or is of another kind."""
        if kind in self._keep or (kind == "POSTCODE" and not self._has_address) or PLACEHOLDER.search(text):
            return None
        if kind == "SECRET":
            is_detail = len(text) > 2 and text.lower() not in COMMON and text.lower() != "n/a" and text.count(" ") < 6
        else:
            is_detail = sum(map(str.isdigit, text)) > 1 and len(text) < 50
        if not is_detail or any(
            found[:2] == (0, len(text)) and found.kind != kind for found in self._numbers.find(text)
        ):
            return None
        return Found(0, len(text), kind, identity_of(kind, text))

    def column(self, key: str) -> str:
        """A table that lacks its header has a row there. Names stay, since a template must find `Page` or `Price`."""
        if not isinstance(key, str) or not ("@" in key or _DIGIT.search(key)):
            return key
        return self._scanned(key, (*_BY_SHAPE, self._numbers.find))

    def value(self, value: Any, field: Field) -> Any:
        if isinstance(value, _JsonText):
            masked = self.value(value.value, field)
            return value.text if masked == value.plain else json.dumps(masked, ensure_ascii=False)
        if isinstance(value, dict):
            record: dict[Any, Any] = {}
            for key, item in value.items():
                name = self.value(key, _KEY)
                # Two spellings of one detail get one placeholder, and neither's value may be lost.
                name = f"{name} ({len(record)})" if name in record else name
                record[name] = self.value(item, field_of(key, field, value))
            return record
        if isinstance(value, list):
            return [self.value(item, field) for item in value]
        if not (text := _as_text(value)) or (text[0] == "[" and PLACEHOLDER.fullmatch(text)):
            return value
        if not (kind := field.kind_of(text)) and text in self._clean:
            return value
        read = as_read(text)
        if (masked := self._text(read, kind)) != read:
            return masked
        self._clean.add(text)
        return value

    def _text(self, text: str, kind: str | None) -> str:
        if kind in _TAKEN_WHOLE and (found := self._whole(kind, plain_form(text).strip())):
            return self._placeholder(found.kind, found.identity)
        if kind and (listed := self._names.whole(kind, plain_form(text))):
            return self._placeholder(*listed)
        if text.isdigit():
            return self._scanned(text, (self._literals.find, self._checked, self._numbers.find))
        # What may hold a name or a number goes before those.
        first = (shapes.keys, shapes.emails, shapes.spelt_emails, self._literals.find, self._cued)
        names = (self._names.find, self._mentioned, spoken_phones)
        if not _DIGIT.search(text):
            return self._scanned(text, (*first, *names))
        last = (self._numbers.find, shapes.streets, shapes.korean_streets)
        return self._scanned(text, (*first, shapes.ip_addresses, self._checked, *names, *last))

    def _mentioned(self, text: str) -> Iterator[Found]:
        for found in self._names.find_new(text):
            self._clean.clear()
            yield found

    def _cued(self, text: str) -> Iterator[Found]:
        return self._remembered(text, cued(text))

    def _checked(self, text: str) -> Iterator[Found]:
        return self._remembered(text, shapes.checked_ids(text))

    def _remembered(self, text: str, details: Iterator[Found]) -> Iterator[Found]:
        """Leaves a number that is a phone's or a card's, and a listed username, to be masked as that."""
        others = None
        for found in details:
            if others is None:
                others = {other[:2] for find in (self._numbers.find, self._names.find) for other in find(text)}
            if found[:2] not in others and found.kind not in self._keep:
                self._literals.add(text[found.start : found.end], found)
                self._clean.clear()
                yield found

    def _scanned(self, text: str, finders: Iterable[Callable[[str], Iterator[Found]]]) -> str:
        plain = plain_form(text)
        for find in finders:
            pieces, position = [], 0
            for found in find(plain):
                if found.start >= position and found.kind not in self._keep:
                    pieces += [text[position : found.start], self._placeholder(found.kind, found.identity)]
                    self.hidden[text[found.start : found.end]] = pieces[-1]
                    position = found.end
            if pieces:
                text = "".join([*pieces, text[position:]])
                plain = plain_form(text)
        return text

    def _placeholder(self, kind: str, identity: Hashable) -> str:
        self._has_changed = True
        while (kind, identity) not in self._placeholders:
            self._counts[kind] = self._counts.get(kind, 0) + 1
            if (placeholder := f"[{kind}_{self._counts[kind]}]") not in self._taken:
                self._placeholders[kind, identity] = placeholder
        return self._placeholders[kind, identity]
