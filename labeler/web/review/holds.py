"""Which row each open tab has been given, so that no other is given it too.

They are kept in a file beside the reviews, since two servers may share those. Losing it loses no work.
"""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from labelwright.files import hidden_beside

# A row that is held is a gap in the audit's sample, so a tab that was left open must not keep it for long.
HELD_SECONDS = 600

_LOCK_SECONDS = 30
# By tab: its row, and when it was given.
_HELD = TypeAdapter(dict[str, tuple[str, float]])


class Holds:
    """As one tab sees them. A caller with no `tab` is kept off the others' rows, and holds none."""

    def __init__(self, file: Path, tab: str | None) -> None:
        self._file, self.tab, self._held = file, tab, dict[str, tuple[str, float]]()
        with suppress(OSError, ValueError):
            found = _HELD.validate_json(file.read_bytes())
            self._held = {name: held for name, held in found.items() if abs(time.time() - held[1]) < HELD_SECONDS}
        self.others = {row for name, (row, _) in self._held.items() if name != tab}

    def take(self, row: str | None) -> None:
        """In place of the one that the tab had."""
        if self.tab:
            self._held.pop(self.tab, None)
            self._held |= {self.tab: (row, time.time())} if row else {}
            with suppress(OSError):  # The first save says what is wrong with the folder.
                self._file.write_text(json.dumps(self._held), encoding="ascii")

    def release(self, row: str) -> None:
        if self.tab in self._held and self._held[self.tab][0] == row:
            self.take(None)


@contextmanager
def holding(reviews: Path, tab: str | None) -> Iterator[Holds]:
    """Read the reviews inside this, or a row that was answered and let go meanwhile would look free."""
    with ExitStack() as stack:
        with suppress(OSError):
            reviews.parent.stat()  # The lock would bring a deleted job's folder back.
            stack.enter_context(FileLock(hidden_beside(reviews, "held.lock"), _LOCK_SECONDS, poll_interval=0.01))
        yield Holds(hidden_beside(reviews, "held"), tab)
