"""What the `labeler` and `trainer` commands share: notices, progress, tables and exit statuses."""

import io
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from labelwright.errors import DISK_FULL, InputError, Interrupted, LabelwrightError, Stopped, cannot_write

if TYPE_CHECKING:
    from rich.progress import Progress

_COPIES: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("copies", default=())
# Seconds until progress is first shown, and between showings. What ends sooner never has to load rich.
_ON_A_TERMINAL, _IN_A_LOG = (0.5, 0.2), (5.0, 10.0)
_BAR_WIDTH = 12
_bars_on_screen: list["Progress"] = []


def notice(message: str) -> None:
    message = as_known(message)
    if bars := _bars_on_screen[-1:]:
        bars[0].console.out(message, highlight=False)
    else:
        print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    notice(f"warning: {message}")


@cache
def announce(message: str) -> None:
    """Say how a file was read or written, once, however many passes are made over it."""
    notice(message)


@contextmanager
def known_as(copy: Path, name: str) -> Iterator[None]:
    """Notices and errors about a temporary copy name what it is a copy of."""
    token = _COPIES.set((*_COPIES.get(), (str(copy), name)))
    try:
        yield
    except InputError as error:
        raise InputError(as_known(str(error))) from None
    finally:
        _COPIES.reset(token)


def as_known(message: str) -> str:
    for copy, name in reversed(_COPIES.get()):
        message = message.replace(copy, name)
    return message


def exit_status_of(command: Callable[[], None]) -> int:
    """Run a command, turning what can go wrong into a message and the documented exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows pipe cannot take every character of a prompt.
    try:
        command()
        sys.stdout.flush()
    except KeyboardInterrupt:
        notice("Interrupted. Run the same command again to resume.")
        return Interrupted.exit_status
    except LabelwrightError as error:
        notice(f"{'error: ' if error.exit_status < 3 else ''}{error}")
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + 13
    except OSError as error:
        if error.errno in DISK_FULL:
            notice(f"Stopped: {cannot_write(error.filename or 'a file', error)} Then run the same command again.")
            return Stopped.exit_status
        where = f"{error.filename}: " if error.filename else ""
        notice(f"error: {where}{error.strerror or error}. Fix that, then run the same command again.")
        return 2
    return 0


def share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})" if whole else "-"


def one_line(text: str, width: int) -> str:
    """Cut to fit, and with no control character: a row's text must not drive the terminal."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text[: 4 * width]).split())
    return f"{line[: width - 3]}..." if len(line) > width or len(text) > 4 * width else line or "(empty)"


def table(rows: Iterable[Sequence[object]], indent: int = 2) -> str:
    """Plain text in columns, never wrapped or cut, whatever the terminal."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid, text = Table.grid(padding=(0, 2)), io.StringIO()
    for row in rows:
        grid.add_row(*(Text(str(cell).expandtabs()) for cell in row))
    Console(file=text, width=sys.maxsize, color_system=None, force_terminal=False, force_jupyter=False).print(grid)
    return "\n".join((" " * indent + line).rstrip() for line in text.getvalue().split("\n")[:-1])


class ProgressBar:
    """Progress on stderr, inside a `with`: a bar on a terminal, and a plain line now and then elsewhere."""

    def __init__(self, what: str, total: int | None = None, done: int = 0) -> None:
        self._what, self._total, self._done, self._done_before = what, total, done, done
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
        first, self._pause = _ON_A_TERMINAL if self._on_terminal else _IN_A_LOG
        self._started = time.monotonic()
        self._due = self._started + first
        self._bar: Progress | None = None
        self._logged = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            _bars_on_screen.remove(self._bar)
            self._bar.stop()

    def advance(self, count: int = 1) -> None:
        self.update(self._done + count, self._pace)

    def update(self, done: int, describe: Callable[[], str], *, may_stand_still: bool = False) -> None:
        """`describe` words the line when one is due. With `may_stand_still`, a log does not get the same one twice."""
        self._done = done
        if (now := time.monotonic()) < self._due:
            return
        self._due, line = now + self._pause, f"{self._what}: {describe()}"
        if self._on_terminal:
            self._draw(line)
        elif line != self._logged or not may_stand_still:
            self._logged = line
            notice(line)

    def _pace(self) -> str:
        rate = (self._done - self._done_before) / (time.monotonic() - self._started)
        if not (self._total and rate):
            return f"{self._done:,} rows, {rate:.0f} a second"
        minutes, seconds = divmod(round((self._total - self._done) / rate), 60)
        return f"{self._done / self._total:.0%}, {minutes}:{seconds:02d} left"

    def _draw(self, line: str) -> None:
        self._bar = self._bar or _start_bar(self._total)
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=line, refresh=True)


def _start_bar(total: int | None) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    line = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    bar = Progress(
        *([BarColumn(_BAR_WIDTH)] if total else []),
        line,
        console=Console(stderr=True, force_jupyter=False),
        auto_refresh=False,
        transient=True,
        expand=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=total)
    bar.start()
    bar.console.show_cursor()  # A run that is killed or suspended could not bring it back.
    _bars_on_screen.append(bar)
    return bar
