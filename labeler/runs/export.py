"""A job's step as it last ran, planned again so that `labeler export` can have its rows from the journal."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from labeler.engine.questions import Outcome
from labeler.runs.plan import Plan
from labeler.runs.sinks import task_fields
from labeler.runs.state.identity import TaskJob
from labeler.runs.task_run import Generating, source_of, spooled
from labeler.tasks.definitions import build_task
from labeler.tasks.task import Definition, Labelled, Row
from labelwright.errors import InputError
from labelwright.labels.lines import row_key
from labelwright.labels.reader import is_overwritten, read_lines
from labelwright.labels.reviews import reviews_path
from labelwright.labels.spool import Spool
from labelwright.outputs.provenance import Provenance, outputs_in, provenance_of, sources_of
from labelwright.settings import Settings, restore_settings
from labelwright.terminal import warn


@dataclass
class Exportable:
    """A step as it last ran, whatever has been edited since."""

    plan: Plan
    # Where its labels may have been reviewed, the latest place last.
    outputs: list[Path]
    provenance: dict[str, Any] = field(default_factory=dict)
    record_of: Callable[[Row], Row] = lambda line: line


def last_step(job: TaskJob, step: str | None) -> tuple[str, dict[str, Any], Settings]:
    """The name, recipe and settings of that step, or else of the one that ran last."""
    steps = job.files.read().steps
    step = step or next(reversed(steps), None)
    if step is None or step not in steps:
        known = f"Choose from: {', '.join(steps)}." if steps else "Start its command once more, then export."
        what = f"a step called {step}" if step else "any step"
        raise InputError(f"{job.files.name} has no record of {what}. {known}")
    recipe = steps[step].recipe
    settings = restore_settings(recipe["settings"], recipe.get("prompts"))
    if "model" not in recipe["settings"].get("llm", {}) and job.memory.default_model:
        settings = settings.with_value("llm.model", job.memory.default_model)
    return step, recipe, settings


def plan_task(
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
    images = tuple(map(Path, recipe.get("image_folders", ())))
    definition = Definition(Path(recipe["task_file"]), recipe["task"], recipe.get("prompts", {}), image_folders=images)
    generating, has_input = generation(recipe["rows"]) if "rows" in recipe else None, recipe.get("has_input", True)
    task = (generating.task if generating else build_task)(definition, settings, has_input=has_input)
    rows = None
    if source:
        rows = source_of(task, source, encoding, spool)
    elif recipe["input"]:
        rows = source_of(task, Path(recipe["input"]), encoding or recipe.get("encoding"), spool)
    elif has_input:
        rows = spooled(job.files.spool, is_table=recipe.get("is_table", False))
    outputs = ran_to = [job.files.checkpoints.resolve() / output for output in job.memory.outputs]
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
    fields = task_fields(definition, task)
    return Exportable(_with_student(Plan.of_source(task, rows), ran_to, Provenance(**fields)), outputs, fields)


def _with_student(plan: Plan, outputs: list[Path], wanted: Provenance) -> Plan:
    """The journal has only the LLM's answers. A student's are in the last output that this version of the task gave."""
    if not (output := next((each for each in reversed(outputs) if _has_student(each, wanted)), None)):
        return plan
    if is_overwritten(output):
        warn(f"{output} was edited, so the student's answers are not taken from it. Run the job again to have them.")
        return plan
    by_row, by_number = Spool[tuple[Any, Any]](), Spool[tuple[Any, Any]]()
    for _, line in read_lines(output):
        if line.is_by_student:
            by_row.add((line.output, line.extra.get("confidence")), row_key(line.input))
    for number, row in plan.rows():
        if found := by_row.get(row_key(row)):
            by_number.add(found, str(number))

    def answer(number: int) -> Labelled | None:
        found = by_number.get(str(number))
        return found and Labelled(Outcome("ok", found[0]), {"confidence": found[1]})

    return replace(plan, student=answer)


def _has_student(output: Path, wanted: Provenance) -> bool:
    """Every line of a run with a student says who answered it."""
    with suppress(InputError):
        record = provenance_of(output)
        if (record.prompts, record.output_schema, record.keys) == (wanted.prompts, wanted.output_schema, wanted.keys):
            return any("by" in line.extra for _, line in islice(read_lines(output), 1))
    return False


def _last_reviewed(output: Path) -> float:
    return store.stat().st_mtime if (store := reviews_path(output)).exists() else 0
