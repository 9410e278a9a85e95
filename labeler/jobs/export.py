"""`labeler export`. It only reads the journal, so it works while a run is going."""

import tempfile
from contextlib import aclosing
from pathlib import Path

from labeler.engine.replay import Replay
from labeler.jobs.esconv_job import plan_step_again
from labeler.jobs.job_files import JobFiles
from labeler.jobs.streams import check_results_fit, tell, write_results
from labeler.jobs.task_job import plan_task_again
from labeler.plain_text import share
from labeler.providers import providers_for
from labeler.tasks.task_plan import STEP
from labelwright.errors import InputError
from labelwright.pipes import STANDARD
from labelwright.settings import restore_settings


async def export(
    jobs: list[JobFiles], step: str | None, source: Path | None, encoding: str | None, output: Path
) -> None:
    if len(jobs) > 1:
        raise InputError(f"name the job to export: {', '.join(job.name for job in jobs)}.")
    job, steps = jobs[0], jobs[0].read().steps
    step = step or next(reversed(steps), None)
    if step is None or step not in steps:
        known = f"Choose from: {', '.join(steps)}." if steps else "Start its command once more, then export."
        raise InputError(f"{job.name} has no record of {f'a step called {step}' if step else 'any step'}. {known}")
    recipe = steps[step].recipe
    settings = restore_settings(recipe["settings"], recipe.get("prompts"))
    read = [path for path in (source or recipe.get("input"), recipe.get("task_file"), job.journal, job.spool) if path]
    if output != STANDARD and output.resolve() in (Path(path).resolve() for path in read):
        raise InputError(f"{output} is one of this job's own inputs. Choose another --output.")
    with tempfile.TemporaryDirectory() as scratch:
        if step == STEP:
            plan = plan_task_again(job, recipe, settings, source, encoding, Path(scratch))
        else:
            plan = plan_step_again(step, recipe, settings)
        check_results_fit(output, 0)
        async with aclosing(
            Replay(providers_for(settings.llm)[0], job.journal, settings, keep_failures=True)
        ) as replay:
            results = await replay.run(plan.work)
    name = write_results(output, results, with_pending=False)
    finished = share(results.total - results.statuses["pending"], results.total)
    tell(f"Exported {finished} rows of {job.name}'s {step} step, {results.failed} of them failed: {name}", output)
