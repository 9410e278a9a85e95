"""What a run's summary says of its lines: how many got another row's reply, and how a pairwise task's came out."""

from array import array

from labeler.runs.runner import Run, Sink
from labeler.tasks.own.pairwise import PairCounts
from labeler.tasks.own.task import OwnTask
from labeler.tasks.sources import without_id
from labeler.tasks.task import Row, Task
from labelwright.files import json_line
from labelwright.schemas.label_line import BY_STUDENT

# The hashes are kept in parts, since a set of them all would take ten times the memory.
_PARTS = 64


class CountingEqualRows(Sink):
    """In front of another sink."""

    def __init__(self, sink: Sink, task: Task, how_to_generate: str) -> None:
        self._sink, self._task, self._how_to_generate = sink, task, how_to_generate
        self._hashes = [array("q") for _ in range(_PARTS)]
        self._pairs = PairCounts() if isinstance(task, OwnTask) and task.pair else None
        self.note = ""

    def start(self, run: Run) -> None:
        self._sink.start(run)

    def add(self, number: int, line: Row) -> None:
        self._sink.add(number, line)
        if self._pairs:
            self._pairs.add(line)
        if line["status"] == "ok" and line.get("by") != BY_STUDENT:
            row, shown = line["input"], self._task.shown
            key = hash(json_line(without_id(row) if shown is None else [*map(row.get, shown)]))
            self._hashes[key % _PARTS].append(key)

    def finish(self, run: Run) -> None:
        self._sink.finish(run)
        figures = self._pairs.win_rate(run.tally.failed) if self._pairs else None
        self.note = "\n".join(filter(None, [figures.in_words() if figures else "", self._sharing()]))

    def _sharing(self) -> str:
        if not (shared := sum(len(part) - len(set(part)) for part in self._hashes)):
            return ""
        note = f"{shared:,} row{'s' * (shared > 1)} shared a call with an equal row, and so got the same reply."
        is_sampled = isinstance(self._task, OwnTask) and self._task.is_sampled
        return f"{note} For different replies, use {self._how_to_generate}." if is_sampled else note
