"""Takes a job's steps in order, for real or as a dry run."""

import asyncio
import gc
import sys
import tempfile
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from labeler.jobs.dry_run import DryRun
from labeler.jobs.live import LiveJob
from labeler.jobs.records import JobFiles
from labeler.tasks import esconv
from labeler.tasks.plan import Plan
from labelwright.errors import InputError
from labelwright.layout import Layout
from labelwright.settings import Settings
from labelwright.stamps import StepRun, require_finished


@dataclass(frozen=True)
class Mode:
    limit: int | None = None
    dry_run: bool = False
    retry_failed: bool = False


def run_to_end(coroutine: Coroutine[Any, Any, None]) -> None:
    # Rows make many short-lived objects and few cycles, so the collector's usual pace only costs CPU.
    gc.freeze()
    gc.set_threshold(20_000)
    if sys.platform == "win32":
        asyncio.run(coroutine)
    else:
        import uvloop

        uvloop.run(coroutine)


@asynccontextmanager
async def open_job(name: str, settings: Settings, mode: Mode) -> AsyncIterator[LiveJob | DryRun]:
    kind = DryRun if mode.dry_run else LiveJob
    job: LiveJob | DryRun = kind(JobFiles(settings.paths.checkpoints, name), settings, retry_failed=mode.retry_failed)
    async with aclosing(job):
        yield job
        if isinstance(job, DryRun):
            print(job.estimate())


async def run_esconv(names: Sequence[str], settings: Settings, layout: Layout, mode: Mode) -> None:
    if not any(esconv.STEPS[name].plan for name in names):
        for name in names:
            _compute(name, settings, layout, mode)
        return
    _require_inputs(names[0], settings, layout, mode)
    async with open_job(esconv.JOB, settings, mode) as job:
        with tempfile.TemporaryDirectory() as scratch:
            for name in names:
                step = esconv.STEPS[name]
                if mode.dry_run:
                    layout = replace(layout, **{step.writes: Path(scratch, step.writes)})
                if step.plan:
                    stamp = _stamp(name, settings, layout, mode)
                    paths = {field: str(path.resolve()) for field, path in asdict(layout).items()}
                    recipe = {"settings": settings.model_dump(mode="json"), "layout": paths}
                    await job.run(step.plan(settings, layout, mode.limit), stamp, recipe)
                else:
                    _compute(name, settings, layout, mode)


def _compute(name: str, settings: Settings, layout: Layout, mode: Mode) -> None:
    compute, stamp = esconv.STEPS[name].compute, _stamp(name, settings, layout, mode)
    assert compute
    with stamp.writing():
        report = compute(settings, layout)
    if not mode.dry_run:
        print(report.text, flush=True)


def _stamp(name: str, settings: Settings, layout: Layout, mode: Mode) -> StepRun:
    _require_inputs(name, settings, layout, mode)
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
