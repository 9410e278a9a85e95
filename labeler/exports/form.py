"""What a format of `labeler export` has to do, and the one that keeps the label lines as they are."""

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from labeler.exports.rows import CORRECTED, ExportedRows, Marked
from labeler.runs.earlier import holds_every_label
from labeler.tasks.task import Row, Task
from labelwright.errors import InputError
from labelwright.files import atomic_write, json_line
from labelwright.files.pipes import STANDARD
from labelwright.outputs.provenance import Export, Provenance, shared_path
from labelwright.outputs.replacing import Output
from labelwright.outputs.sharing import write_shared
from labelwright.tables import check_output, is_json_lines, write_rows

STEP = "export"


class Form:
    """Writes label lines. Each other format is a subclass."""

    name = "lines"
    # How the summary goes on.
    in_words = ""
    # A format with no place for a failure leaves such rows out, since they would read as rows with no label.
    keeps_failed = True

    def __init__(self, path: Path) -> None:
        self.path = path

    def output(self, reads: list[Path]) -> Output:
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder. Name a file, or give --format hf.")
        return Output(self.path, STEP, reads)

    def check(self, task: Task) -> None:
        """Refuse what could not be written, before the rows are gathered."""
        if self.path != STANDARD:
            check_output(self.path, 0)

    def note(self, row: Row) -> None:
        """Is shown each row of the input, as the task read it."""

    def write(self, rows: ExportedRows, export: Export) -> None:
        """`export` has the counts. A format adds what it alone knows."""
        write_records(self.path, lambda: (row.line.record() for row in rows))

    def covers(self, old: list[Path], new: list[Path]) -> bool:
        """Whether the files that were replaced need no copy."""
        return holds_every_label(old, new)

    def share(self, record: Provenance) -> None:
        write_shared(shared_path(self.path), record, {".": self.path})

    def counted(self, rows: ExportedRows) -> Export:
        export = Export(format=self.name)
        for line, by, review in rows:
            if not (line.is_ok or self.keeps_failed):
                export.left_out["failed"] = export.left_out.get("failed", 0) + 1
                continue
            export.rows += 1
            export.failed += not line.is_ok
            export.by_student += line.is_by_student and not (by or "").startswith("a ")
            export.corrected += review == CORRECTED
            if line.review:
                is_person = line.review.by.startswith("a person")
                export.reviewed_by_people += is_person
                export.reviewed_by_models += not is_person
        return export

    def require_json_lines(self, what: str) -> None:
        if self.path != STANDARD and not is_json_lines(self.path):
            raise InputError(f"{self.path}: {what} are written as JSON Lines. End the name in .jsonl.")


def noting_reviews(items: Iterable[tuple[Marked, bytes]], export: Export) -> Iterator[bytes]:
    """For a format that has no room for a mark."""
    for number, (row, item) in enumerate(items, start=1):
        if row.review:
            export.reviewed.setdefault(row.review, []).append(number)
        yield item


def write_records(path: Path, records: Callable[[], Iterable[Row]]) -> None:
    write_bytes(path, map(json_line, records())) if path == STANDARD else write_rows(path, records)


def write_bytes(path: Path, parts: Iterable[bytes]) -> None:
    if path == STANDARD:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(parts)
        sys.stdout.buffer.flush()
    else:
        with atomic_write(path) as file:
            file.writelines(parts)
