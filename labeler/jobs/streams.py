"""Standard input and output in the place of files."""

import sys
from collections.abc import Iterator
from pathlib import Path

from labeler.engine.rows import Results
from labeler.tasks.sources import Source, file_source
from labeler.tasks.task import Row, Task
from labelwright.console import notice
from labelwright.files import atomic_write, read_records, write_jsonl
from labelwright.pipes import STANDARD, STANDARD_INPUT, as_file, is_stream
from labelwright.tables import check_output, is_table, write_rows


def source_of(task: Task, path: Path, encoding: str | None, spool: Path) -> Source:
    """A stream's rows go to `spool` as the task has read them, masked if it masks."""
    if not is_stream(path):
        return file_source(task, path, encoding)
    with as_file(path, in_memory=task.options.mask) as copy:
        write_jsonl(spool, (row for _, row in file_source(task, copy, encoding).rows()))
    return spooled(spool)


def spooled(spool: Path) -> Source:
    def rows() -> Iterator[tuple[str, Row]]:
        return ((f"{STANDARD_INPUT}, row {n}", row) for n, (_, row) in enumerate(read_records(spool), start=1))

    return Source(STANDARD_INPUT, rows)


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
