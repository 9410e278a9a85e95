"""Parsing JSON that came from outside: whole, or a value at a time, so that an array takes the memory of one item."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from labelwright.errors import InputError
from labelwright.files.text import MAX_ROW_CHARACTERS

MAX_NESTING = 64
# Python's parser takes a hundred times the text's size in memory.
LONGEST_PYTHON_VALUE = 200_000

_TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# Python's own writer spells a missing number NaN, which is not JSON.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
_BLOCK = 2**16
_SPACE = re.compile(r"[ \t\r\n]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
# A value that a block's end cuts short fails, or seems to end, within this many characters of that end.
_LONGEST_TOKEN = 16


def parse_json(text: str) -> Any:
    """Parse JSON from outside. Raises ValueError; half an emoji, as cut-off tweets hold, becomes U+FFFD."""
    try:
        return _checked(_DECODER.decode(text), text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def parse_python(text: str) -> Any:
    """The list or dict that pandas wrote into a cell, or None."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = ast.literal_eval(text) if len(text) <= LONGEST_PYTHON_VALUE else None
        # Only what Python would write again: NumPy's `['a' 'b']` is read as `['ab']`.
        if type(data) in (list, dict) and repr(data).replace(" ", "") == text.replace(" ", ""):
            return parse_json(json.dumps(data))
    return None


def _parse_at(text: str, start: int) -> tuple[Any, int]:
    """As `parse_json`, for the value that starts there. Also gives where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    return _checked(value, text[start:end]), end


def _checked(value: Any, text: str) -> Any:
    # Finding is far quicker than counting, and most rows are flat.
    if ("[" in text or text.rfind("{") > 0) and text.count("[") + text.count("{") > MAX_NESTING:
        check_shape(value, most_values=len(text))
    if "\\" in text and "\\u" in text and _SURROGATE_ESCAPE.search(text):
        return json.loads(whole_characters(json.dumps(value, ensure_ascii=False)))
    return value


def whole_characters(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def check_shape(value: object, most_values: int) -> None:
    level, seen = [value], 0
    for _ in range(MAX_NESTING + 1):
        containers = [item.values() if isinstance(item, dict) else item for item in level if type(item) in (dict, list)]
        seen += sum(map(len, containers))  # type: ignore[arg-type]
        if seen > most_values:
            raise ValueError(f"holds more than {most_values:,} values")
        if not containers:
            return
        level = [child for container in containers for child in container]  # type: ignore[attr-defined]
    raise ValueError(_TOO_DEEP)


class TooLong(Exception):
    pass


def not_json(path: Path, line: int, column: int, error: json.JSONDecodeError) -> InputError:
    near = error.doc[max(0, error.pos - 30) : error.pos + 20]
    return InputError(
        f"{path}, line {line}, column {column}: not valid JSON ({error.msg}, near {near!r}). "
        "The file must hold one JSON object per line, or one JSON array of objects."
    )


class JsonStream:
    def __init__(self, file: IO[str], path: Path) -> None:
        self._file, self._path = file, path
        self._text, self._at = "", 0
        # Where `_text` starts.
        self._line, self._column = 1, 0

    def peek(self) -> str:
        """The next character that is not a space. Empty at the end of the file."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def value(self, most_characters: int = MAX_ROW_CHARACTERS) -> Any:
        self.peek()
        while True:
            try:
                value, end = _parse_at(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(self._text) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                if is_cut and len(self._text) - self._at > most_characters:
                    raise TooLong from None
                if not (is_cut and self._read_on()):
                    raise self._invalid(error) from None
            except ValueError as error:
                line = self._line + self._text.count("\n", 0, self._at)
                raise InputError(f"{self._path}, line {line}: {error}. Simplify that record.") from None
            else:
                if end - self._at > most_characters:
                    raise TooLong
                if end <= len(self._text) - _LONGEST_TOKEN or not self._read_on():
                    self._at = end
                    return value

    def items(self) -> Iterator[Any]:
        """The values of an array."""
        for _ in self._steps("[", "]"):
            yield self.value()
            # Most items lie whole in what is held. The first that does not is left to `value`.
            text, limit = self._text, min(len(self._text) - _LONGEST_TOKEN, self._at + MAX_ROW_CHARACTERS)
            while comma := _COMMA.match(text, self._at):
                try:
                    item, end = _parse_at(text, comma.end())
                except ValueError:
                    break
                if end > limit:
                    break
                self._at = end
                yield item

    def keys(self) -> Iterator[str]:
        """Steps through an object. The caller reads each key's value."""
        for _ in self._steps("{", "}"):
            self._expect('"')
            key = self.value(_BLOCK)
            self._take(":")
            yield key

    def end(self) -> None:
        if self.peek():
            raise self._invalid(json.JSONDecodeError("Extra data", self._text, self._at))

    def _steps(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        is_first = True
        while self.peek() != closing:
            if not is_first:
                self._take(",")
            is_first = False
            yield
        self._at += 1

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._invalid(json.JSONDecodeError(f"Expecting {mark!r}", self._text, self._at))

    def _take(self, mark: str) -> None:
        self._expect(mark)
        self._at += 1

    def _read_on(self) -> bool:
        """Reads as much again as is held, so that a long value is parsed only a few times."""
        if not (block := self._file.read(max(_BLOCK, len(self._text) - self._at))):
            return False
        self._line, self._column = self._place(self._at)
        self._text, self._at = self._text[self._at :] + block, 0
        return True

    def _place(self, position: int) -> tuple[int, int]:
        if lines := self._text.count("\n", 0, position):
            return self._line + lines, position - self._text.rfind("\n", 0, position) - 1
        return self._line, self._column + position

    def _invalid(self, error: json.JSONDecodeError) -> InputError:
        line, column = self._place(error.pos)
        return not_json(self._path, line, column + 1, error)
