"""`labeler export`. It only reads the journal, so it works while a run is going."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labeler.engine.replay import Replay
from labeler.providers import providers_for
from labeler.runs.messages import Chats
from labeler.runs.plan import STEP, Plan
from labeler.runs.runner import Run, Runner
from labeler.runs.sinks import FileSink, mask_of, task_fields, tell
from labeler.runs.state.files import JobFiles
from labeler.runs.state.identity import TaskJob
from labeler.runs.state.memory import recall
from labeler.runs.task_run import Generating, source_of, spooled
from labeler.tasks.definitions import build_task
from labeler.tasks.task import Definition, Row
from labelwright.errors import InputError
from labelwright.files import json_line
from labelwright.files.pipes import STANDARD
from labelwright.labels.lines import line_of
from labelwright.labels.reader import reviews_for
from labelwright.labels.reviews import Reviews, reviews_path
from labelwright.outputs.provenance import Provenance, outputs_in, provenance_of, sources_of
from labelwright.outputs.replacing import Output
from labelwright.schemas.label_line import LabelLine
from labelwright.settings import Settings, restore_settings
from labelwright.tables import check_output, is_json_lines
from labelwright.terminal import share, warn


@dataclass
class Exportable:
    """A step as it last ran, whatever has been edited since."""

    plan: Plan
    # Where its labels may have been reviewed, the latest place last.
    outputs: list[Path]
    provenance: dict[str, Any] = field(default_factory=dict)
    record_of: Callable[[Row], Row] = lambda line: line


# Makes one from the name and the recipe of a built-in job's step.
PlanStep = Callable[[str, dict[str, Any], Settings], Exportable]


async def export(
    jobs: list[JobFiles],
    step: str | None,
    source: Path | None,
    encoding: str | None,
    path: Path,
    plan_step: PlanStep,
    generation: Callable[[int], Generating],
    chat: dict[str, str] | None = None,
) -> None:
    """With `chat`, the rows are written as messages. It holds the user's templates for them, by role."""
    if len(jobs) > 1:
        raise InputError(f"name the job to export: {', '.join(job.name for job in jobs)}.")
    job, steps = TaskJob(jobs[0], recall(jobs[0])), jobs[0].read().steps
    step = step or next(reversed(steps), None)
    if step is None or step not in steps:
        known = f"Choose from: {', '.join(steps)}." if steps else "Start its command once more, then export."
        what = f"a step called {step}" if step else "any step"
        raise InputError(f"{job.files.name} has no record of {what}. {known}")
    recipe = steps[step].recipe
    settings = restore_settings(recipe["settings"], recipe.get("prompts"))
    if "model" not in recipe["settings"].get("llm", {}) and job.memory.default_model:
        settings = settings.with_value("llm.model", job.memory.default_model)
    with ExitStack() as stack:
        output, scratch = None, Path(stack.enter_context(tempfile.TemporaryDirectory()), "rows.jsonl")
        if path != STANDARD:
            reads = [Path(read) for read in (source, recipe.get("input"), recipe.get("task_file")) if read]
            output = stack.enter_context(Output(path, "export", reads).claimed())
            check_output(path, 0)
        if chat is not None and path != STANDARD and not is_json_lines(path):
            raise InputError(f"{path}: chat messages are written as JSON Lines. End the name in .jsonl.")
        if step == STEP:
            found = _plan_task(job, recipe, settings, source, encoding, scratch, path, generation)
        else:
            found = plan_step(step, recipe, settings)
        record = output.new_record(task=job.memory.task_name, **found.provenance) if output else None
        sink = _Export(path, output, record, job, found, None if chat is None else Chats(found.plan.task, chat))
        replay = Replay(providers_for(settings.llm)[0], job.files.journal, settings, keep_failures=True)
        try:
            run = await Runner(replay, settings, "export").run(found.plan, sink)
        finally:
            await replay.close()
    tell(run.summary, path)


def _plan_task(
    job: TaskJob,
    recipe: dict[str, Any],
    settings: Settings,
    source: Path | None,
    encoding: str | None,
    spool: Path,
    export: Path,
    generation: Callable[[int], Generating],
) -> Exportable:
    """`source` replaces the task's input."""
    if "task" not in recipe:
        raise InputError(
            f"{job.files.name} last ran from Python. The same call to label() gives its rows, at no new cost."
        )
    definition = Definition(Path(recipe["task_file"]), recipe["task"], recipe.get("prompts", {}))
    generating, has_input = generation(recipe["rows"]) if "rows" in recipe else None, recipe.get("has_input", True)
    task = (generating.task if generating else build_task)(definition, settings, has_input=has_input)
    rows = None
    if source:
        rows = source_of(task, source, encoding, spool)
    elif recipe["input"]:
        rows = source_of(task, Path(recipe["input"]), encoding or recipe.get("encoding"), spool)
    elif has_input:
        rows = spooled(job.files.spool, is_table=recipe.get("is_table", False))
    outputs = [job.files.checkpoints.resolve() / output for output in job.memory.outputs]
    if outputs and not any(output.exists() or reviews_path(output).exists() for output in outputs):
        warn(f"{outputs[-1].resolve()} is gone. If it was moved with its reviews, run the job to its new place first.")

    def is_of_job(output: Path) -> bool:
        """Its earlier exports, or a run from when jobs did not note their outputs."""
        if name := provenance_of(output).task:
            return name == job.memory.task_name
        return job.memory.was_shared and definition.path.resolve() in map(Path.resolve, sources_of(output))

    folders = {Path(), export.parent, definition.path.parent, Path(recipe["input"] or "").parent}
    found = (output for folder in sorted(folders) for output in outputs_in(folder) if reviews_path(output).exists())
    outputs = sorted([*outputs, *filter(is_of_job, found)], key=_last_reviewed)
    if generating:
        return Exportable(generating.plan(task, rows, None, settings), outputs, task_fields(definition, task))
    assert rows
    return Exportable(Plan.of_source(task, rows), outputs, task_fields(definition, task))


def _last_reviewed(output: Path) -> float:
    return store.stat().st_mtime if (store := reviews_path(output)).exists() else 0


class _Export(FileSink):
    """The rows that have an outcome, with reviewers' answers in the place of the judge's."""

    is_comparable = False

    def __init__(
        self,
        path: Path,
        output: Output | None,
        record: Provenance | None,
        job: TaskJob,
        found: Exportable,
        chats: Chats | None,
    ):
        super().__init__(path, output, record)
        self._job, self._found, self._chats = job, found, chats
        self._reviews: list[Reviews] = []
        self._counts: Counter[str] = Counter()

    def add(self, number: int, line: Row) -> None:
        if self._chats:
            self._chats.note(line["input"])
        if line["status"] != "pending":
            super().add(number, self._found.record_of(line))

    def encoded(self) -> Iterator[bytes]:
        if self._chats:
            return map(json_line, self._chats.of(self._corrected()))
        return map(json_line, self._corrected()) if self._reviews else super().encoded()

    def _judged(self) -> Iterator[LabelLine]:
        return filter(None, (line_of(json.loads(line)) for line in super().encoded()))

    def _corrected(self) -> Iterator[Row]:
        self._counts.clear()
        for line in self._judged():
            for reviews in self._reviews:
                line = reviews.apply(line)
            self._counts.update(reviewed=line.review is not None, failed=not line.is_ok)
            yield line.record()

    def write(self, run: Run) -> None:
        outputs = {reviews_path(output).resolve(): output for output in self._found.outputs}.values()
        mask = mask_of(run.plan.task)
        stores = [reviews_for(output, self._judged, self._job.memory.task_name, mask) for output in outputs]
        for warning in (warning for reviews in stores for warning in reviews.warnings()):
            warn(warning)
        self._reviews, self._counts["failed"] = [reviews for reviews in stores if reviews.answers()], run.tally.failed
        super().write(run)
        finished = share(run.tally.total - run.tally.statuses["pending"], run.tally.total)
        marked = f", {self._counts['reviewed']:,} with a reviewer's answer" if self._reviews else ""
        form = ". The ok ones, as chat messages" if self._chats else ""
        run.summary = (
            f"Exported {finished} rows of {self._job.files.name}'s {run.plan.step} step, "
            f"{self._counts['failed']} of them failed{marked}{form}: {self.name}"
        )
