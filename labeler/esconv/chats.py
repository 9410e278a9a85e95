"""The judge on a file of a user's own conversations: every assistant turn, under the user's ids."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from labeler.engine.questions import Ask
from labeler.esconv.judge import Judge
from labeler.runs.export import Exportable
from labeler.runs.job import Mode, conclude, open_job
from labeler.runs.plan import Numbered, Plan
from labeler.runs.runner import Run, Sink
from labeler.runs.sinks import FileSink, tell
from labeler.runs.state.files import JobFiles
from labeler.runs.state.memory import recall, remembered
from labeler.tasks.task import Labelled, Row
from labelwright.errors import InputError
from labelwright.esconv.dialogues import Turn, read_turn_rows, turns_in
from labelwright.esconv.layout import Layout
from labelwright.esconv.summaries import Summaries
from labelwright.files import Unchanged, atomic_write
from labelwright.files.pipes import STANDARD, as_file, is_stream
from labelwright.outputs.lineage import snapshot
from labelwright.outputs.provenance import Provenance
from labelwright.outputs.replacing import Output
from labelwright.settings import Settings
from labelwright.tables import check_output

# A job of its own, so that the ESConv job keeps its budget and its status.
JOB = f"{Settings.job}-chats"

_STEP = "judge"


@dataclass(frozen=True)
class ChatFiles:
    source: Path
    encoding: str | None
    output: Path
    summary: Path | None


class ChatJudge(Judge):
    """Asks what step 5 asks."""

    def __init__(self, settings: Settings, source: Path, encoding: str | None) -> None:
        super().__init__(settings, Layout.of(settings))
        self._source, self._encoding = source, encoding

    def _turns(self) -> Iterator[Turn]:
        return turns_in(read_turn_rows(self._source, self._encoding), self.settings.turns.context)

    def plan(self, limit: int | None) -> Plan:
        """Reads the whole file first, so that a bad conversation shows before any money is spent."""
        if not (available := sum(1 for _ in self._turns())):
            raise InputError(f"{self._source} has no reply by an assistant to judge. Check that it is the right file.")
        total = min(available, limit or available)

        def rows() -> Iterator[Numbered]:
            turns = islice(self._turns(), total)
            return enumerate(({"ids": turn.ids, "sample": turn.sample.model_dump()} for turn in turns), start=1)

        return Plan(self, rows, total, _STEP, is_limited=total < available)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        labelled = await super().label(row["sample"], ask)
        labelled.outcome.value = row["ids"] | labelled.outcome.value
        return labelled


class _Verdicts(FileSink):
    def __init__(
        self, path: Path, output: Output | None, record: Provenance | None, folder: Path, summary: Output | None
    ) -> None:
        super().__init__(path, output, record, folder)
        self._summary = summary

    def add(self, number: int, line: Row) -> None:
        super().add(number, line["output"])

    def finish(self, run: Run) -> None:
        super().finish(run)
        summaries = Summaries(run.settings.labels)
        for verdict in self.lines():
            summaries.add(verdict)
        with self._summary.replacing() if self._summary else nullcontext():
            run.summary += f"\n{summaries.report(self._summary.path if self._summary else None)}"


async def judge_chats(files: ChatFiles, settings: Settings, mode: Mode) -> None:
    job_files, is_piped = JobFiles(settings.paths.checkpoints, JOB), is_stream(files.source)
    memory = recall(job_files)
    settings = remembered(memory, settings, is_trial=mode.limit is not None)
    inputs = [] if is_piped else [files.source]
    output = None if files.output == STANDARD else Output(files.output, _STEP, [*inputs, *settings.files])
    summary = Output(files.summary, "summary", [*inputs, *settings.files]) if files.summary else None
    claims = [claim for claim in (output, summary) if claim]
    for claim in claims:
        claim.check()
    async with AsyncExitStack() as stack:
        source = stack.enter_context(as_file(files.source))
        task, unchanged = ChatJudge(settings, source, files.encoding), Unchanged(source)
        plan = task.plan(mode.limit)
        plan.rows = partial(unchanged.rows, plan.rows)
        plan.recipe = {
            "settings": settings.model_dump(mode="json"),
            "prompts": settings.prompts(),
            "input": str((job_files.spool if is_piped else source).resolve()),
            "encoding": files.encoding,
            "output": str(files.output.resolve()) if output else None,
        }
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for claim in claims:
            check_output(scratch / claim.path.name if mode.dry_run else claim.path, plan.total)
        sink = Sink()
        if not mode.dry_run:
            for claim in claims:
                stack.enter_context(claim.claimed())
            made_with = {"settings": snapshot(settings, task.sections, _STEP), "definition": task.definition()}
            record = output.new_record(inputs, **made_with, **task.described(task.sections)) if output else None
            sink = _Verdicts(files.output, output, record, settings.paths.checkpoints, summary)
        opened = await stack.enter_async_context(open_job(job_files, memory, settings, mode))
        if is_piped and not mode.dry_run:  # `labeler export` needs the rows, and a pipe cannot give them again.
            with source.open("rb") as piped, atomic_write(job_files.spool, is_private=True) as kept:
                shutil.copyfileobj(piped, kept)
        run = await opened.runner.run(plan, sink, opened.observers + opened.on_signals)
        if not mode.dry_run:
            tell(run.summary, files.output)
            conclude(run)


def plan_chats(recipe: dict[str, Any], settings: Settings) -> Exportable:
    task = ChatJudge(settings, Path(recipe["input"]), recipe["encoding"])
    reviewed = [Path(recipe["output"])] if recipe["output"] else []
    return Exportable(task.plan(None), reviewed, task.described(task.sections), itemgetter("output"))
