"""`labeler status` and `labeler export`. Both only read the journal, so they work while a run is going."""

import tempfile
from contextlib import aclosing, suppress
from pathlib import Path

from filelock import Timeout

from labeler.engine.batch.book import BatchBook
from labeler.engine.journal import JournalReader, journal_lock
from labeler.engine.ledger import Ledger
from labeler.engine.parts import Taken, parts_of
from labeler.engine.replay import Replay
from labeler.jobs.esconv_job import plan_step_again
from labeler.jobs.records import JobFiles, StepRecord
from labeler.jobs.streams import STANDARD, check_results_fit, tell, write_results
from labeler.jobs.task_job import plan_task_again
from labeler.providers import providers_for
from labeler.tasks.plan import share, table
from labeler.tasks.task_plan import STEP
from labelwright.errors import InputError
from labelwright.settings import Settings, restore_settings


def find_jobs(checkpoints: Path, name: str | None) -> list[JobFiles]:
    """`name` is a job's name, or the task file that it was named after."""
    jobs = JobFiles.all_in(checkpoints)
    chosen = [job for job in jobs if name is None or job.name in (name, Path(name).stem)]
    if not chosen:
        known = f"It has: {', '.join(job.name for job in jobs)}." if jobs else "Give the --checkpoints of your run."
        raise InputError(f"{checkpoints} holds no job{f' called {name}' if name else ''}. {known}")
    return chosen


async def show_status(jobs: list[JobFiles], settings: Settings) -> None:
    for job in jobs:
        is_running, steps, ledger = _is_running(job), job.read().steps, Ledger(settings.prices)
        book, taken = BatchBook(), Taken()
        JournalReader(job.journal, ledger.record, book.record, taken.record).release()
        for part in parts_of(job.journal):
            for entry in taken.rest_of(part, ledger):
                ledger.record(entry)
        rows: list[list[object]] = [
            ["step", "state", "rows", "failed", "paid calls", "tokens in", "tokens out", "cost"]
        ]
        details = []
        for step in dict.fromkeys([*ledger.steps, *steps]):
            spend, record = ledger.steps[step], steps.get(step)
            usage = [f"{spend.calls:,}", f"{spend.input_tokens:,}", f"{spend.output_tokens:,}", spend.in_words()]
            if record is None:
                rows.append([step, "unknown", "-", "-", *usage])
                continue
            state = _state(record, is_running and step == list(steps)[-1])
            rows.append([step, state, share(record.done, record.total), sum(record.failures.values()), *usage])
            by_count = sorted(record.failures.items(), key=lambda item: -item[1])
            details += [f"  {step}: {count} x {reason}" for reason, count in by_count]
            details += [f"  {step} stopped: {record.note}"] if record.note else []
        details += [
            f"  {batch.step}: {batch.requests:,} requests are in {batch.id or 'a batch'}, not yet collected"
            for batch in book.open.values()
        ]
        print(f"{job.name}: {ledger.total().in_words()} over all runs", table(rows), *details, sep="\n")


def _state(record: StepRecord, is_running: bool) -> str:
    return "killed" if record.state == "running" and not is_running else record.state


def _is_running(job: JobFiles) -> bool:
    with suppress(Timeout), journal_lock(job.journal).acquire(blocking=False):
        return False
    return True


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
