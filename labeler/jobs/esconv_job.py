"""Takes the ESConv job's steps in order."""

import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from labeler.jobs.earlier_labels import keeping_earlier
from labeler.jobs.job_files import JobFiles
from labeler.jobs.origin import fingerprint
from labeler.jobs.running import Mode, open_job
from labeler.tasks import esconv
from labeler.tasks.esconv.prompt import templates_of
from labeler.tasks.plan import Plan
from labelwright.errors import InputError
from labelwright.layout import Layout
from labelwright.settings import Settings
from labelwright.stamps import StepRun, require_finished


async def run_esconv(names: Sequence[str], settings: Settings, layout: Layout, mode: Mode) -> None:
    for prompt in filter(None, (esconv.STEPS[name].prompt for name in names)):
        templates_of(prompt, settings)  # A slip in the last step's prompt shows before the first is paid for.
    async with AsyncExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        calls_model, job = any(esconv.STEPS[name].plan for name in names), None
        for name in names:
            step = esconv.STEPS[name]
            _require_inputs(name, settings, layout, mode)
            if calls_model and job is None:  # Its lock keeps a second run from the files of the free steps too.
                files = JobFiles(settings.paths.checkpoints, esconv.JOB)
                job = await stack.enter_async_context(open_job(files, settings, mode))
            if mode.dry_run:
                layout = replace(layout, **{step.writes: Path(scratch, step.writes)})
            stamp = _stamp(name, settings, layout)
            if step.compute:
                with stamp.writing():
                    report = step.compute(settings, layout)
                if not mode.dry_run:
                    print(report.text, flush=True)
            else:
                assert job and step.plan
                plan = step.plan(settings, layout, mode.limit)
                if step.writes == "labeled":
                    labeled = esconv.files_of(layout, [step.writes])
                    is_trial = mode.limit is not None  # Not the plan's word: an earlier step may have cut the rows.
                    plan = keeping_earlier(
                        plan, layout.labeled, labeled, _judge_fingerprint(settings), is_trial=is_trial
                    )
                paths = {field: str(path.resolve()) for field, path in asdict(layout).items()}
                recipe = {
                    "settings": settings.model_dump(mode="json"),
                    "layout": paths,
                    "prompts": settings.esconv_prompts(),
                }
                await job.run(plan, stamp, recipe, partial(print, flush=True))


def _judge_fingerprint(settings: Settings) -> str:
    prompts = {name: text for name, text in settings.esconv_prompts().items() if name.startswith("judge.")}
    return fingerprint(
        settings.llm, prompts, settings.sections("labels"), settings.judge.model_dump(exclude={"max_tokens"})
    )


def _stamp(name: str, settings: Settings, layout: Layout) -> StepRun:
    step = esconv.STEPS[name]
    inputs, outputs = esconv.files_of(layout, step.reads), esconv.files_of(layout, [step.writes])
    return StepRun(name, inputs, outputs, settings.provenance(step.sections, step.prompt))


def _require_inputs(name: str, settings: Settings, layout: Layout, mode: Mode) -> None:
    for field, made_by in esconv.STEPS[name].reads.items():
        files = esconv.files_of(layout, [field])
        if made_by and mode.dry_run and not files[0].exists():
            raise InputError(f"{files[0]} does not exist yet. `make all DRY_RUN=1` estimates every step without it.")
        if made_by:
            require_finished(files, made_by, settings, allow_limited=mode.limit is not None)
        elif not files[0].is_file():
            raise InputError(
                f"there is no ESConv file at {files[0]}. Give its path with --input (DATA= in Make). "
                "It is published in the GitHub repository thu-coai/Emotional-Support-Conversation."
            )


def plan_step_again(step: str, recipe: dict[str, Any], settings: Settings) -> Plan:
    plan = esconv.STEPS[step].plan
    assert plan
    return plan(settings, Layout(**{field: Path(path) for field, path in recipe["layout"].items()}), None)
