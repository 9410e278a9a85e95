"""`labeler export`. It only reads the journal, so it works while a run is going."""

import tempfile
from contextlib import aclosing
from pathlib import Path

from labeler.engine.replay import Replay
from labeler.jobs.earlier_labels import write_export
from labeler.jobs.esconv_job import plan_step_again
from labeler.jobs.job_files import JobFiles, refuse_reserved
from labeler.jobs.streams import check_results_fit, tell, write_results
from labeler.jobs.task_job import plan_task_again
from labeler.plain_text import share
from labeler.providers import providers_for
from labeler.tasks.plan import Report
from labeler.tasks.task_plan import STEP
from labelwright.errors import InputError
from labelwright.files import refuse_to_overwrite
from labelwright.pipes import STANDARD
from labelwright.settings import restore_settings
from labelwright.stamps import is_stamped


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
    if output != STANDARD:
        _require_free(output, [Path(path) for path in (source, recipe.get("input"), recipe.get("task_file")) if path])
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

    def write() -> Report:
        name = write_results(output, results, with_pending=False)
        finished = share(results.total - results.statuses["pending"], results.total)
        return Report(f"Exported {finished} rows of {job.name}'s {step} step, {results.failed} of them failed: {name}")

    report = write() if output == STANDARD else write_export(write, output, recipe.get("task", {}).get("kind"))
    tell(report.text, output)


def _require_free(output: Path, inputs: list[Path]) -> None:
    refuse_reserved(output)
    for path in inputs:
        refuse_to_overwrite(path, output)
    # Later steps trust a stamp, which would then vouch for rows that its step did not write.
    if is_stamped(output):
        raise InputError(f"{output} is where a run writes its output. Choose another --output, such as so_far.jsonl.")
