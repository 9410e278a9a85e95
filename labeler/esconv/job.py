"""Takes the five steps in order, with the files that each reads and writes."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from labeler.esconv.chats import plan_chats
from labeler.esconv.judge import Judge
from labeler.esconv.sample import sample
from labeler.esconv.split import split
from labeler.esconv.step import StepTask, templates_of
from labeler.esconv.synth import Rewriter
from labeler.esconv.turns import Summariser
from labeler.runs.export import Exportable
from labeler.runs.job import Job, Mode, conclude, open_job
from labeler.runs.runner import Run
from labeler.runs.sinks import SpooledSink, tell
from labeler.runs.state.files import JobFiles
from labeler.runs.state.memory import recall, remembered
from labelwright.errors import InputError
from labelwright.esconv.layout import Layout, labeled_files, session_files, turn_files
from labelwright.files import Unchanged
from labelwright.outputs.lineage import require_finished, snapshot
from labelwright.outputs.provenance import Provenance
from labelwright.outputs.replacing import Output
from labelwright.settings import Settings
from labelwright.tables import check_json_output


@dataclass(frozen=True)
class Step:
    """`reads` maps fields of Layout to the step that makes them. `sections` are the settings that shape the output.

    A step either asks a model, with a `prompt` and a `task`, or only has to `compute` its files and their summary.
    """

    reads: dict[str, str | None]
    writes: str
    sections: tuple[str, ...]
    prompt: str | None = None
    task: Callable[[Settings, Layout], StepTask] | None = None
    compute: Callable[[Settings, Layout], str] | None = None


STEPS = {
    "sample": Step({"dialogues": None}, "original", ("seed", "sample"), compute=sample),
    "synth": Step({"original": "sample"}, "synthetic", ("seed", "synth", "labels"), "rewrite", Rewriter),
    "split": Step({"original": "sample", "synthetic": "synth"}, "splits", ("seed", "split"), compute=split),
    "turns": Step({"splits": "split"}, "turn_samples", ("seed", "turns"), "summary", Summariser),
    "judge": Step({"turn_samples": "turns"}, "labeled", Judge.sections, "judge", Judge),
}

_FOLDERS = {"splits": session_files, "turn_samples": turn_files, "labeled": labeled_files}


async def run_esconv(names: Sequence[str], settings: Settings, layout: Layout, mode: Mode) -> None:
    for prompt in filter(None, (STEPS[name].prompt for name in names)):
        templates_of(prompt, settings)  # A slip in the last step's prompt shows before the first is paid for.
    if not names:
        return
    _require_inputs(names[0], settings, layout, mode)
    async with AsyncExitStack() as stack:
        scratch, job = stack.enter_context(tempfile.TemporaryDirectory()), None
        if mode.dry_run:  # Each step writes there, for the next to read.
            layout = replace(layout, **{(field := STEPS[name].writes): Path(scratch, field) for name in names})
        outputs = {name: stack.enter_context(_output(name, layout).claimed()) for name in names}
        if "synth" in names:
            Output(layout.failures, "failures").check()
        if any(STEPS[name].task for name in names):
            files = JobFiles(settings.paths.checkpoints, settings.job)
            memory = recall(files)
            settings = remembered(memory, settings, is_trial=mode.limit is not None)
            job = await stack.enter_async_context(open_job(files, memory, settings, mode))
        for name in names:
            if name != names[0]:
                _require_inputs(name, settings, layout, mode)
            await _run_step(name, job, outputs[name], settings, layout, mode)


async def _run_step(name: str, job: Job | None, output: Output, settings: Settings, layout: Layout, mode: Mode) -> None:
    step, inputs = STEPS[name], _files_of(layout, STEPS[name].reads)
    unchanged = Unchanged(*inputs)
    record = output.new_record(inputs, settings=snapshot(settings, step.sections, step.prompt))
    if step.compute:
        with output.replacing(record):
            summary = step.compute(settings, layout)
            unchanged.check()
        if not mode.dry_run:
            tell(summary)
        return
    assert job and step.task
    task = step.task(settings, layout)
    plan = task.plan(mode.limit)
    plan.rows = partial(unchanged.rows, plan.rows)
    paths = {field: str(path.resolve()) for field, path in asdict(layout).items()}
    plan.recipe = {"settings": settings.model_dump(mode="json"), "layout": paths, "prompts": settings.prompts()}
    record = record.model_copy(update=task.described(step.sections))
    if isinstance(task, Judge):
        record.definition = task.definition()
    sink = _StepFiles(task, None if mode.dry_run else output, record)
    run = await job.runner.run(plan, sink, job.observers + job.on_signals)
    if not mode.dry_run:
        tell(run.summary)
        conclude(run)


class _StepFiles(SpooledSink):
    def __init__(self, task: StepTask, output: Output | None, record: Provenance) -> None:
        super().__init__(output, record, task.settings.paths.checkpoints if output else None)
        self._task, self.is_comparable = task, isinstance(task, Judge)

    def write(self, run: Run) -> None:
        self._task.write((line["output"] for line in self.lines()), run)


def plan_step(name: str, recipe: dict[str, Any], settings: Settings) -> Exportable:
    if "layout" not in recipe:
        return plan_chats(recipe, settings)
    make_task, layout = STEPS[name].task, Layout(**{field: Path(path) for field, path in recipe["layout"].items()})
    assert make_task
    task, reviewed = make_task(settings, layout), [layout.labeled] if name == "judge" else []
    return Exportable(task.plan(None), reviewed, task.described(STEPS[name].sections), itemgetter("output"))


def _files_of(layout: Layout, fields: Iterable[str]) -> list[Path]:
    files: list[Path] = []
    for field in fields:
        path = getattr(layout, field)
        files += _FOLDERS[field](path).values() if field in _FOLDERS else [path]
    return files


def _output(name: str, layout: Layout) -> Output:
    step = STEPS[name]
    path, reads = getattr(layout, step.writes), _files_of(layout, step.reads)
    if step.writes in _FOLDERS:
        return Output(path, name, reads, partial(_files_of, layout, [step.writes]))
    check_json_output(path)
    return Output(path, name, reads)


def _require_inputs(name: str, settings: Settings, layout: Layout, mode: Mode) -> None:
    for field, made_by in STEPS[name].reads.items():
        files = _files_of(layout, [field])
        if made_by and mode.dry_run and not files[0].exists():
            raise InputError(f"{files[0]} does not exist yet. `make all DRY_RUN=1` estimates every step without it.")
        if made_by:
            require_finished(files, made_by, settings, allow_limited=mode.limit is not None)
        elif not files[0].is_file():
            raise InputError(
                f"there is no ESConv file at {files[0]}. Give its path with --input (DATA= in Make). "
                "It is published in the GitHub repository thu-coai/Emotional-Support-Conversation."
            )
