"""The one road of an export. It only reads the journal, so it works while a run is going."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path

from labeler.engine.replay import Replay
from labeler.esconv.job import plan_step
from labeler.exports.form import Form
from labeler.exports.rows import ExportedRows
from labeler.providers import providers_for
from labeler.runs.earlier import mask_copies
from labeler.runs.export import Exportable, last_step, plan_task
from labeler.runs.plan import STEP
from labeler.runs.runner import Run, Runner
from labeler.runs.sinks import FileSink, describe, mask_of, tell
from labeler.runs.state.files import JobFiles
from labeler.runs.state.identity import TaskJob
from labeler.runs.state.memory import recall
from labeler.runs.task_run import Generating
from labeler.tasks.task import Row
from labelwright.errors import InputError
from labelwright.files.pipes import STANDARD
from labelwright.labels.lines import line_of
from labelwright.labels.reader import reviews_for
from labelwright.labels.reviews import Reviews, reviews_path
from labelwright.outputs.provenance import Export, Provenance
from labelwright.outputs.replacing import Output
from labelwright.schemas.label_line import LabelLine
from labelwright.tables.names import own_spellings
from labelwright.terminal import share, warn


async def export(
    jobs: list[JobFiles],
    step: str | None,
    source: Path | None,
    encoding: str | None,
    form: Form,
    generation: Callable[[int], Generating],
) -> None:
    """`source` replaces the task's input."""
    if len(jobs) > 1:
        raise InputError(f"name the job to export: {', '.join(job.name for job in jobs)}.")
    job, path = TaskJob(jobs[0], recall(jobs[0])), form.path
    step, recipe, settings = last_step(job, step)
    with ExitStack() as stack:
        output, scratch = None, Path(stack.enter_context(tempfile.TemporaryDirectory()), "rows.jsonl")
        if path != STANDARD:
            reads = [Path(read) for read in (source, recipe.get("input"), recipe.get("task_file")) if read]
            output = stack.enter_context(form.output(reads).claimed())
        with own_spellings() as spellings:
            if step == STEP:
                found = plan_task(job, recipe, settings, source, encoding, scratch, path, generation)
            else:
                found = plan_step(step, recipe, settings)
        form.check(found.plan.task)
        sink = _Export(form, output, job, found, spellings)
        replay = Replay(providers_for(settings.llm)[0], job.files.journal, settings, keep_failures=True)
        try:
            run = await Runner(replay, settings, "export").run(found.plan, sink)
        finally:
            await replay.close()
    tell(run.summary, path)


class _Export(FileSink):
    """Gathers the rows that have an outcome, and hands them to a format with their reviews."""

    def __init__(self, form: Form, output: Output | None, job: TaskJob, found: Exportable, spellings: dict[str, str]):
        record = (output.new_record if output else Provenance)(task=job.memory.task_name, **found.provenance)
        super().__init__(form.path, output, record)
        self._form, self._job, self._found, self._spellings = form, job, found, spellings

    def add(self, number: int, line: Row) -> None:
        self._form.note(line["input"])
        if line["status"] != "pending":
            super().add(number, self._found.record_of(line))

    def finish(self, run: Run) -> None:
        form, output, record = self._form, self._output, self._record
        describe(record, run)
        record.label_checksum, pending = self._checksum, run.tally.statuses["pending"]
        rows = ExportedRows(self._judged, record, self._reviews(run), self._spellings, self._found.outputs)
        is_as_spooled = type(form) is Form and not rows.reviews
        if is_as_spooled:
            counts = {"rows": run.tally.total - pending, "failed": run.tally.failed, "by_student": self._by_student}
            export = Export.model_validate({"format": form.name} | counts)
        elif run.tally.total > pending and not any(self._judged()):
            raise InputError(f"the {run.plan.step} step gives no labels. Leave out --format, or choose another --step.")
        else:
            export = form.counted(rows)
        export.left_out |= {"not labelled yet": pending} if pending else {}
        with output.replacing(record, form.covers) if output else nullcontext():
            self.write(run) if is_as_spooled else form.write(rows, export)
            record.export = export
        if output:
            form.share(record)
            if record.is_masked:
                mask_copies(output, run.plan.task.unmasked_kinds)
        reviewed = export.reviewed_by_people + export.reviewed_by_models
        notes = [f"{export.failed + export.left_out.get('failed', 0)} of them failed"]
        notes += [f"{export.by_student:,} by the student"] * bool(export.by_student)
        notes += [f"{reviewed:,} with a reviewer's answer"] * bool(rows.reviews)
        run.summary = (
            f"Exported {share(run.tally.total - pending, run.tally.total)} rows of {self._job.files.name}'s "
            f"{run.plan.step} step, {', '.join(notes)}{form.in_words}: {self.name}"
        )

    def _judged(self) -> Iterator[LabelLine]:
        return filter(None, map(line_of, self.lines()))

    def _reviews(self, run: Run) -> list[Reviews]:
        outputs = {reviews_path(output).resolve(): output for output in self._found.outputs}.values()
        mask = mask_of(run.plan.task)
        stores = [reviews_for(output, self._judged, self._job.memory.task_name, mask) for output in outputs]
        for warning in (warning for reviews in stores for warning in reviews.warnings()):
            warn(warning)
        return [reviews for reviews in stores if reviews.answers()]
