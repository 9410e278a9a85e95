"""Label lines on their way to a file: in input order, and with their record."""

import json
import shlex
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from labeler.engine.journal.disk_map import DiskMap
from labeler.engine.rows import discard
from labeler.providers.models import shaping_fields
from labeler.runs.earlier import holds_every_label, mask_copies
from labeler.runs.label_counts import LabelCounts
from labeler.runs.plan import STEP
from labeler.runs.runner import InRounds, Run, Sink
from labeler.tasks.task import Definition, Row, Task
from labelwright.errors import cannot_write, writing_to
from labelwright.files import atomic_write, json_line
from labelwright.files.pipes import STANDARD
from labelwright.labels.lines import example_keys, label_checksum
from labelwright.outputs.lineage import STEPS
from labelwright.outputs.provenance import Cost, Provenance
from labelwright.outputs.replacing import Output
from labelwright.schemas.label_line import BY_STUDENT
from labelwright.tables import is_json_lines, write_rows
from labelwright.terminal import notice, share

_MOST_COMPARED = 4


class SpooledSink(Sink):
    """Keeps lines on disk as they finish, so that a slow row holds up no others, and then writes them in order.

    A subclass says how in `write`. `output` is claimed, and is None for standard output or a scratch file.
    """

    # Whether `labeler compare` can read what it writes.
    is_comparable = True

    def __init__(self, output: Output | None = None, record: Provenance | None = None, folder: Path | None = None):
        self._output, self._record, self._folder = output, record or Provenance(), folder
        self._offsets, self._end, self._last = DiskMap(), 0, 0

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, discard, file)
        return file

    def write(self, run: Run) -> None:
        raise NotImplementedError

    def start(self, run: Run) -> None:
        self._file.seek(self._end)  # An earlier round's lines have been read since.
        if self._output and self._record.step in STEPS:
            self._output.begin(self._record)

    def add(self, number: int, line: Row) -> None:
        self._offsets.put(number, self._end)
        self._last = max(self._last, number)
        try:
            self._end += self._file.write(json_line(line))
        except OSError as error:
            raise cannot_write(self._folder or tempfile.gettempdir(), error) from None

    def encoded(self) -> Iterator[bytes]:
        with writing_to(self._folder or tempfile.gettempdir()):
            self._file.flush()
        for number in range(1, self._last + 1):
            if (offset := self._offsets.get(number)) is not None:
                self._file.seek(offset)
                yield self._file.readline()

    def lines(self) -> Iterator[Row]:
        return map(json.loads, self.encoded())

    def finish(self, run: Run) -> None:
        output, record = self._output, self._record
        before = output.provenance().digests if output else None
        with output.replacing(record, holds_every_label) if output else nullcontext():
            self.write(run)
            describe(record, run)
        if output is None:
            return
        if record.step == STEP and any(output.path.parent.glob("*.reviews.jsonl")):
            from labelwright.labels.reader import keep_reviews_attached

            keep_reviews_attached(output.path, mask_of(run.plan.task))
        if record.is_masked:
            mask_copies(output, run.plan.task.unmasked_kinds)
        kept = output.last_kept() if output.provenance().digests != before else None
        if (
            self.is_comparable
            and not isinstance(run.plan, InRounds)
            and kept
            and output.provenance().kept.get(kept.name, record).definition
        ):
            command = shlex.join(["labeler", "compare", *map(str, _alike(output, kept)), str(kept), str(output.path)])
            run.summary += f"\nEarlier labels are kept. To see what changed:\n  {command}"


def _alike(output: Output, last: Path) -> list[Path]:
    """The latest other copies that are of as many rows. `compare` takes only the rows that all have."""

    def shape(its: Provenance) -> tuple[Any, ...]:
        return its.task, its.own_cost and its.own_cost.rows, list((its.output_schema or {}).get("properties", ()))

    record = output.provenance()
    names = [name for name, its in record.kept.items() if name != last.name and shape(its) == shape(record)]
    return [last.with_name(name) for name in names if record.kept[name].definition][-_MOST_COMPARED:]


class FileSink(SpooledSink):
    """In the format that the file's name asks for."""

    def __init__(self, path: Path, output: Output | None, record: Provenance | None, folder: Path | None = None):
        super().__init__(output, record, folder)
        self.path = path
        self.name = "standard output" if path == STANDARD else str(path)
        self._checksum = self._by_student = 0
        self._label_counts = LabelCounts(None)

    def start(self, run: Run) -> None:
        super().start(run)
        self._label_counts = LabelCounts(run.plan.task.output_schema())

    def add(self, number: int, line: Row) -> None:
        super().add(number, line)
        if line.get("status") == "ok":
            self._checksum += label_checksum(line.get("id"), line.get("output"))
            self._label_counts.add(line.get("output"))
            self._by_student += line.get("by") == BY_STUDENT

    def write(self, run: Run) -> None:
        if self.path == STANDARD:
            sys.stdout.flush()
            sys.stdout.buffer.writelines(self.encoded())
            sys.stdout.buffer.flush()
        elif not is_json_lines(self.path):
            write_rows(self.path, self.lines)
        else:
            with atomic_write(self.path) as file:
                file.writelines(self.encoded())
        self._record.label_checksum = self._checksum
        by = f", {share(self._by_student, run.tally.total)} by the student" if run.plan.student else ""
        run.summary = f"Labelled {share(run.tally.statuses['ok'], run.tally.total)} rows{by}: {self.name}"
        run.summary = "\n".join([run.summary, *self._label_counts.lines()])
        if isinstance(run.plan, InRounds):
            run.summary = run.plan.rounds.summary(run, self.name)


def tell(message: str, output: Path | None = None) -> None:
    """A result for the user, which must not end up among the rows."""
    if output == STANDARD:
        notice(message)
    else:
        print(message, flush=True)


def task_fields(definition: Definition, task: Task) -> dict[str, Any]:
    """What an output's record says of its task. Examples may be a user's rows, so they are only counted and hashed."""

    def without_rows(keys: dict[str, Any]) -> dict[str, Any]:
        counted = {"examples": f"{len(keys['examples'])} rows"} if keys.get("examples") else {}
        if judge := (keys.get("generate") or {}).get("judge"):
            keys = keys | {"generate": keys["generate"] | {"judge": without_rows(judge)}}
        return keys | counted | ({"steps": list(map(without_rows, keys["steps"]))} if keys.get("steps") else {})

    return {
        "kind": task.options.kind,
        "keys": without_rows(definition.content),
        "prompts": definition.prompts,
        "output_schema": task.output_schema(),
        "shown_columns": None if task.shown is None else list(task.shown),
        "examples": example_keys(definition.content, task.fields),
        "is_masked": task.options.mask,
    }


def mask_of(task: Task) -> Callable[[Row], Row] | None:
    """How a line from before the task was masked is made to match."""
    if not task.options.mask:
        return None
    from labeler.masking import mask_line

    return partial(mask_line, number=0, keep=task.unmasked_kinds)


def describe(record: Provenance, run: Run) -> None:
    """Adds to an output's record what only its run can say."""
    llm = run.settings.llm
    record.state = "limited" if run.tally.statuses["pending"] else run.state
    record.is_sample = run.plan.is_sample and not run.failure
    record.model, record.provider = llm.model, llm.provider
    record.parameters = shaping_fields(llm) | ({"max_tokens": llm.max_tokens} if llm.max_tokens else {})
    spend = run.ledger.steps[run.plan.step]
    record.cost = Cost(
        usd=None if spend.unpriced_calls else round(spend.usd, 9),
        calls=spend.calls,
        input_tokens=spend.input_tokens,
        output_tokens=spend.output_tokens,
    )
    record.own_cost = run.cost
    if record.step == "serve":  # A resumed job does not read its finished rows again, but its journal is all its own.
        record.own_cost = record.own_cost.model_copy(update=record.cost.model_dump(exclude_unset=True))
