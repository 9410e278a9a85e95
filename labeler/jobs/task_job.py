"""`labeler run`: one task over one file."""

import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from labeler.cluster.joining import LOCAL, import_ray
from labeler.engine.filler import Spread
from labeler.jobs.dry_run import DryRun
from labeler.jobs.earlier_labels import keeping_earlier
from labeler.jobs.job_files import JobFiles, refuse_reserved
from labeler.jobs.origin import fingerprint
from labeler.jobs.running import Mode, open_job
from labeler.jobs.streams import check_results_fit, source_of, spooled, tell, write_results
from labeler.providers.local import PREFIX
from labeler.tasks.definitions import build_task
from labeler.tasks.plan import Plan
from labeler.tasks.task import Definition
from labeler.tasks.task_plan import STEP, plan_task
from labelwright.errors import InputError
from labelwright.files import atomic_write
from labelwright.pipes import STANDARD, is_stream
from labelwright.settings import Settings
from labelwright.stamps import StepRun


async def run_task(
    definition: Definition, source: Path, encoding: str | None, output: Path, settings: Settings, mode: Mode
) -> None:
    refuse_reserved(output)
    task, path = build_task(definition, settings), definition.path
    files, spread = JobFiles(settings.paths.checkpoints, path.stem), _spread(definition, settings, mode)
    with tempfile.TemporaryDirectory() as scratch:
        spool = Path(scratch, "rows.jsonl")
        rows = source_of(task, source, encoding, spool)
        if mode.dry_run:
            plan = plan_task(task, rows, lambda _: "", settings, "estimate", mode.limit)
            check_results_fit(Path(scratch, output.name), plan.work.total)
        else:
            plan = plan_task(task, rows, partial(write_results, output), settings, "run", mode.limit)
            check_results_fit(output, plan.work.total)
        inputs = [file for file in (source, path, *definition.files) if file.is_file()]
        stamp = StepRun(STEP, inputs, [] if output == STANDARD else [output], {})
        if output != STANDARD and not mode.dry_run:
            kind = definition.content.get("kind")
            plan = keeping_earlier(
                plan, output, [output], _fingerprint(definition, settings), kind, is_trial=plan.is_limited
            )
        recipe = {
            "settings": settings.model_dump(mode="json"),
            "task": definition.content,
            "prompts": definition.prompts,
            "task_file": str(path.absolute()),
            "input": None if is_stream(source) else str(source.resolve()),
            "encoding": encoding,
        }
        async with open_job(files, settings, mode, spread) as job:
            if not isinstance(job, DryRun):  # Only now is the job's lock held.
                _keep_spool(spool, files.spool)
            await job.run(plan, stamp, recipe, partial(tell, output=output))


def _spread(definition: Definition, settings: Settings, mode: Mode) -> Spread | None:
    if not mode.ray:
        if mode.workers:
            raise InputError("--workers needs --ray. On one machine, the run finds its own concurrency.")
        return None
    if settings.run.batch:
        raise InputError("a batch needs no workers. Leave out --ray or --batch.")
    if settings.llm.model.startswith(PREFIX):
        raise InputError("workers do not load a local model: serve it with vLLM or llama.cpp, and give --base-url.")
    import_ray(on_loopback=mode.ray == LOCAL)
    from labeler.cluster.driver import Driver
    from labeler.cluster.worker import Order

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
    with spool.open("rb") as source, atomic_write(kept) as target:
        Path(target.name).chmod(0o600)
        shutil.copyfileobj(source, target)


def plan_task_again(
    job: JobFiles, recipe: dict[str, Any], settings: Settings, source: Path | None, encoding: str | None, scratch: Path
) -> Plan:
    """The whole task as it last ran, whatever has been edited since. `source` replaces its input."""
    if "task" not in recipe:
        raise InputError(f"{job.name} last ran from Python. The same call to label() gives its rows, at no new cost.")
    task = build_task(Definition(Path(recipe["task_file"]), recipe["task"], recipe.get("prompts", {})), settings)
    if source:
        rows = source_of(task, source, encoding, scratch / "rows.jsonl")
    elif recipe["input"]:
        rows = source_of(task, Path(recipe["input"]), encoding or recipe.get("encoding"), scratch / "rows.jsonl")
    else:
        rows = spooled(job.spool)
    return plan_task(task, rows, lambda _: "", settings, "export")
