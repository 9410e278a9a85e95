"""`labeler run`: one task over one file."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from labeler.engine.rows import Results
from labeler.jobs.running import Mode, open_job
from labeler.tasks.definitions import build_task
from labeler.tasks.plan import Plan
from labeler.tasks.sources import file_source
from labeler.tasks.task import Definition
from labeler.tasks.task_plan import STEP, plan_task
from labelwright.files import atomic_write
from labelwright.settings import Settings
from labelwright.stamps import StepRun


async def run_task(
    definition: Definition, source: Path, encoding: str | None, output: Path, settings: Settings, mode: Mode
) -> None:
    task, path = build_task(definition, settings), definition.path
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "output") if mode.dry_run else output
        plan = plan_task(task, file_source(task, source, encoding), partial(_write, output), settings, mode.limit)
        stamp = StepRun(STEP, filter(Path.is_file, [source, path]), [output], {})
        recipe = {
            "settings": settings.model_dump(mode="json"),
            "task": definition.content,
            "prompts": definition.prompts,
            "task_file": str(path.resolve()),
            "input": str(source.resolve()),
            "encoding": encoding,
        }
        async with open_job(path.stem, settings, mode) as job:
            await job.run(plan, stamp, recipe)


def _write(output: Path, results: Results) -> str:
    with atomic_write(output) as file:
        file.writelines(results.lines())
    return str(output)


def plan_task_again(recipe: dict[str, Any], settings: Settings, source: Path | None) -> Plan:
    task = build_task(Definition(Path(recipe["task_file"]), recipe["task"], recipe.get("prompts", {})), settings)
    rows = file_source(task, source or Path(recipe["input"]), recipe.get("encoding"))
    return plan_task(task, rows, lambda _: "", settings, None)
