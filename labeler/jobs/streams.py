"""Standard input and output in the place of files."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from labeler.engine.rows import Results
from labeler.tasks.sources import Source, file_source
from labeler.tasks.task import Row, Task
from labelwright.console import known_as, notice
from labelwright.errors import InputError, writing_to
from labelwright.files import atomic_write, read_records, write_jsonl
from labelwright.tables import check_output, is_table, write_rows

STANDARD = Path("-")
_NAME = "standard input"


def is_stream(path: Path) -> bool:
    return path == STANDARD or path.is_fifo()


@contextmanager
def as_file(path: Path, *, in_memory: bool = False) -> Iterator[Path]:
    """A stream can be read only once, so this gives a copy of it. Messages still name the stream."""
    if not is_stream(path):
        yield path
        return
    with ExitStack() as stack:
        copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "stdin" if path == STANDARD else path.name)
        if in_memory:
            if sys.platform != "linux":
                raise InputError("on this system, piped rows would touch the disk before masking. Give a file instead.")
            descriptor = os.memfd_create("rows")
            stack.callback(os.close, descriptor)
            copy.symlink_to(f"/proc/self/fd/{descriptor}")
        if path == STANDARD and sys.stdin.isatty():
            notice("Reading rows from the terminal. End them with Ctrl-D.")
        with writing_to(tempfile.gettempdir()), copy.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer if path == STANDARD else stack.enter_context(path.open("rb")), file)
        with known_as(copy, _NAME if path == STANDARD else str(path)):
            yield copy


def source_of(task: Task, path: Path, encoding: str | None, spool: Path) -> Source:
    """A stream's rows go to `spool` as the task has read them, masked if it masks."""
    if not is_stream(path):
        return file_source(task, path, encoding)
    with as_file(path, in_memory=task.options.mask) as copy:
        write_jsonl(spool, (row for _, row in file_source(task, copy, encoding).rows()))
    return spooled(spool)


def spooled(spool: Path) -> Source:
    def rows() -> Iterator[tuple[str, Row]]:
        return ((f"{_NAME}, row {n}", row) for n, (_, row) in enumerate(read_records(spool), start=1))

    return Source(_NAME, rows)


def check_results_fit(output: Path, rows: int) -> None:
    if output != STANDARD:
        check_output(output, rows)


def write_results(output: Path, results: Results, *, with_pending: bool = True) -> str:
    """Returns the name of where they went."""
    if output == STANDARD:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(results.lines(with_pending=with_pending))
        sys.stdout.buffer.flush()
        return "standard output"
    if is_table(output) or output.suffix.lower() == ".json":
        write_rows(output, lambda: results.records(with_pending=with_pending))
    else:
        with atomic_write(output) as file:
            file.writelines(results.lines(with_pending=with_pending))
    return str(output)


def tell(message: str, output: Path) -> None:
    """A result for the user, which must not end up among the rows."""
    if output == STANDARD:
        notice(message)
    else:
        print(message, flush=True)
