"""`labeler run`: one task over one file."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self

from labeler.engine.engine import Spread
from labeler.runs.equal_rows import CountingEqualRows
from labeler.runs.job import Job, Mode, conclude, open_job
from labeler.runs.plan import STEP, Plan
from labeler.runs.runner import Front, Sink
from labeler.runs.sinks import FileSink, task_fields, tell
from labeler.runs.state.files import JobFiles
from labeler.runs.state.identity import TaskJob, fingerprint, job_of
from labeler.runs.state.memory import remembered, stays_masked
from labeler.tasks.definitions import build_task, read_definition
from labeler.tasks.sources import Source, file_source
from labeler.tasks.task import Definition, Row, Task
from labelwright.errors import InputError
from labelwright.files import Unchanged, atomic_write, digest_of, read_records, write_jsonl
from labelwright.files.pipes import STANDARD, STANDARD_INPUT, as_file, is_stream
from labelwright.outputs.provenance import provenance_of, sources_of
from labelwright.outputs.replacing import Output
from labelwright.settings import Settings
from labelwright.tables import check_output


class Generating(Protocol):
    """Stands for `--rows`: the input's rows, if there are any, are then only seeds."""

    @property
    def rows(self) -> int: ...

    def task(self, definition: Definition, settings: Settings, *, has_input: bool) -> Task: ...

    def plan(self, task: Task, source: Source | None, limit: int | None, settings: Settings) -> Plan: ...


@dataclass
class FoundTask:
    """A task file with its job, and the settings that the job remembers. `inputs` are the files that a run reads."""

    name: Path
    definition: Definition
    task: Task
    job: TaskJob
    settings: Settings
    inputs: list[Path]
    generating: Generating | None = None

    @classmethod
    def of(
        cls,
        name: Path,
        changes: dict[str, Any],
        source: Path | None,
        output: Path,
        settings: Settings,
        mode: Mode,
        generating: Generating | None = None,
    ) -> Self:
        """`name` is a task file or a built-in task, and `changes` are to its keys."""
        definition = read_definition(name, changes)
        job = job_of(definition, source or name, settings.paths.checkpoints)
        settings = remembered(job.memory, settings, is_trial=bool(mode.limit or mode.sample))
        if job.is_new and output.is_file():  # After a purge, or for an edited copy of a task, the output still knows.
            before, task_file = provenance_of(output), digest_of(name) if name.is_file() else None
            job.memory.mask |= before.is_masked
            sources = sources_of(output).items()
            if any(file.resolve() == name.resolve() or digest == task_file for file, digest in sources):
                job.memory.task_name = before.task or job.memory.task_name
        if stays_masked(job.memory, changes.get("mask"), bool(definition.content.get("mask"))):
            definition = read_definition(name, changes | {"mask": True})
        beside = [source.absolute().parent] if source and not is_stream(source) else []
        definition = replace(definition, image_folders=(*beside, Path.cwd()))
        inputs = [file for file in (source, name, *definition.files) if file and file.is_file()]
        task = (generating.task if generating else build_task)(definition, settings, has_input=source is not None)
        return cls(name, definition, task, job, settings, inputs, generating)

    def plan(self, source: Path | None, encoding: str | None, rows: Source | None, limit: int | None = None) -> Plan:
        recipe: dict[str, Any] = {
            "settings": self.settings.model_dump(mode="json"),
            "task": self.definition.content,
            "prompts": self.definition.prompts,
            "task_file": str(self.name.absolute()),
            "input": None if not source or is_stream(source) else str(source.resolve()),
            "encoding": encoding,
            "image_folders": list(map(str, self.definition.image_folders)),
            "is_table": bool(rows and rows.is_table),
        }
        if self.generating:
            plan = self.generating.plan(self.task, rows, limit, self.settings)
            plan.recipe = recipe | {"rows": plan.total, "has_input": source is not None}
        else:
            assert rows
            plan = Plan.of_source(self.task, rows, limit, recipe=recipe)
        self.task.explain()
        return plan

    def output(self, path: Path) -> Output:
        return Output(path, STEP, [*self.inputs, *self.settings.files])

    def sink(self, claimed: Output) -> FileSink:
        fields = task_fields(self.definition, self.task)
        record = claimed.new_record(self.inputs, task=self.job.memory.task_name, **fields)
        record.definition = _fingerprint(self.definition, self.settings)
        self.job.note_output(claimed.path)
        return FileSink(claimed.path, claimed, record, self.settings.paths.checkpoints)

    @asynccontextmanager
    async def opened(self, mode: Mode, spool: Path, spread: Spread | None = None) -> AsyncIterator[Job]:
        """`spool` lies in a scratch folder, and holds the rows if they came from a stream."""
        job = self.job
        if not mode.dry_run:
            job.reserve()
        elif job.related:  # It would start with their replies.
            job.files = JobFiles(spool.parent, job.files.name)
            job.take_replies()
        async with open_job(job.files, job.memory, self.settings, mode, spread) as opened:
            if not mode.dry_run:
                _keep_spool(spool, job.files.spool)  # Only now is the job's lock held.
            yield opened


async def run_task(
    name: Path,
    changes: dict[str, Any],
    source: Path | None,
    encoding: str | None,
    output: Path,
    settings: Settings,
    mode: Mode,
    front: Front | None = None,
    generating: Generating | None = None,
) -> None:
    found = FoundTask.of(name, changes, source, output, settings, mode, generating)
    settings, spread = found.settings, _spread(found.definition, found.settings, mode)
    if front:
        front.require_fit(found.task, settings)
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        spool, claim = scratch / "rows.jsonl", found.output(output)
        if output != STANDARD:
            claim.check()
        rows = source_of(found.task, source, encoding, spool) if source else None
        plan = found.plan(source, encoding, rows, mode.limit or (mode.sample if generating else None))
        plan = plan.sampled(mode.sample, settings.seed) if mode.sample else plan
        if output != STANDARD:
            check_output(scratch / output.name if mode.dry_run else output, plan.total)
        if mode.dry_run:
            sink = Sink()
        elif output == STANDARD:
            sink = FileSink(output, None, None, settings.paths.checkpoints)
        else:
            sink = found.sink(stack.enter_context(claim.claimed()))
        opened = await stack.enter_async_context(found.opened(mode, spool, spread))
        counting = CountingEqualRows(sink, found.task, "--rows N")
        watchers = opened.observers + opened.on_signals
        run = await opened.runner.run(plan, sink if generating else counting, watchers, front)
        if not mode.dry_run:
            tell(f"{run.summary}\n{counting.note}".rstrip(), output)
            conclude(run)


def source_of(task: Task, path: Path, encoding: str | None, spool: Path) -> Source:
    """A stream's rows go to `spool` as the task has read them, masked if it masks."""
    if not is_stream(path):
        source = file_source(task, path, encoding)
        return replace(source, rows=partial(Unchanged(path).rows, source.rows))
    with as_file(path, in_memory=task.options.mask) as copy:
        source = file_source(task, copy, encoding)
        write_jsonl(spool, (row for _, row in source.rows()))
    return spooled(spool, is_table=source.is_table)


def spooled(spool: Path, *, is_table: bool) -> Source:
    def rows() -> Iterator[tuple[str, Row]]:
        return ((f"{STANDARD_INPUT}, row {n}", row) for n, (_, row) in enumerate(read_records(spool), start=1))

    source = Source(STANDARD_INPUT, rows)
    return source.of_table() if is_table else source


def _spread(definition: Definition, settings: Settings, mode: Mode) -> Spread | None:
    if not mode.ray:
        if mode.workers:
            raise InputError("--workers needs --ray. On one machine, the run finds its own concurrency.")
        return None

    from labeler.providers.local.model import PREFIX
    from labeler.runs.cluster.joining import LOCAL, import_ray

    if settings.run.batch:
        raise InputError("a batch needs no workers. Leave out --ray or --batch.")
    if settings.llm.model.startswith(PREFIX):
        raise InputError("workers do not load a local model: serve it with vLLM or llama.cpp, and give --base-url.")
    import_ray(on_loopback=mode.ray == LOCAL)
    from labeler.runs.cluster.driver import Driver
    from labeler.runs.cluster.worker import Order

    return partial(Driver, Order(Path.cwd(), definition, settings, mode.retry_failed), mode.ray, mode.workers)


def _fingerprint(definition: Definition, settings: Settings) -> str:
    # A higher cap finishes cut-off rows and changes no other.
    content = {key: value for key, value in definition.content.items() if key != "max_tokens"}
    classes = [file.read_bytes().hex() for file in definition.files if file.suffix == ".py"]
    return fingerprint(settings.llm, content, definition.prompts, classes)


def _keep_spool(spool: Path, kept: Path) -> None:
    """`labeler export` needs the last run's rows, and a pipe cannot give them again."""
    if not spool.exists():
        kept.unlink(missing_ok=True)
        return
    with spool.open("rb") as source, atomic_write(kept, is_private=True) as target:
        shutil.copyfileobj(source, target)
