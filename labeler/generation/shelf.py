"""Where seed rows and replies wait, so that memory holds only their places."""

import json
import tempfile
import weakref
from pathlib import Path
from typing import Any

from labeler.engine.rows import discard
from labelwright.errors import cannot_write
from labelwright.files import json_line


class Shelf:
    """A nameless file of JSON values, in `folder` if that exists."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder if folder and folder.is_dir() else Path(tempfile.gettempdir())
        self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, discard, self._file)
        self._end, self._is_at_end = 0, True

    def put(self, value: Any) -> int:
        place = self._end
        try:
            if not self._is_at_end:
                self._file.seek(place)
            self._end += self._file.write(json_line(value))
        except OSError as error:
            raise cannot_write(self._folder, error) from None
        self._is_at_end = True
        return place

    def get(self, place: int) -> Any:
        self._is_at_end = False
        try:
            self._file.seek(place)
            return json.loads(self._file.readline())
        except OSError as error:
            raise cannot_write(self._folder, error) from None


class ShelfInMemory:
    """For Python, whose caller gets every row anyway, as an instance of their class."""

    def __init__(self) -> None:
        self._values: list[Any] = []

    def put(self, value: Any) -> int:
        self._values.append(value)
        return len(self._values) - 1

    def get(self, place: int) -> Any:
        return self._values[place]
