"""What a worker makes from a job's folder: the price of what is left, and the labels as a file."""

import asyncio
import io
import math
from contextlib import redirect_stderr
from pathlib import Path

from labeler.exports.columns import Columns
from labeler.exports.form import Form
from labeler.exports.rows import ExportedRows
from labeler.runs.dry_run import DryRun
from labeler.runs.plan import STEP, Plan
from labeler.runs.runner import Runner, Sink
from labeler.web.bodies import Price
from labeler.web.jobs.store import JobFolder, StoredJob
from labelwright.advice import advising
from labelwright.labels.reader import read_lines, reviews_beside
from labelwright.outputs.provenance import Export, provenance_of
from labelwright.settings import Settings
from labelwright.tables import check_output, is_table
from labelwright.terminal import known_as


def price_of(folder: JobFolder, record: StoredJob, settings: Settings) -> Price:
    """A dry run on the job's journal."""

    async def dry_run() -> Price:
        task = folder.read_task(record.task).build(settings)
        plan = Plan.of_source(task, folder.source(record.tally.progress.total))
        dry = DryRun(folder.files, settings, retry_failed=False)
        try:
            run = await Runner(dry.replay, settings, "estimate").run(plan, Sink())
        finally:
            await dry.replay.close()
        (estimate, is_known, seconds, notes), first = dry.quote(STEP), dry.replay.first_unasked.get(STEP)
        dollars = estimate.likely_usd, estimate.likely_usd - estimate.doubtful_usd, estimate.most_usd
        likely, least, most = (round(usd, 9) if is_known else None for usd in dollars)
        return Price(
            rows=run.tally.statuses["pending"],
            calls=estimate.calls,
            likely_usd=likely,
            least_usd=least,
            most_usd=most,
            seconds=round(seconds, 1) if math.isfinite(seconds) else None,
            prompt=[dict(message) for message in first.messages] if first else [],
            notes=notes,
        )

    with advising("service"):
        return asyncio.run(dry_run())


def write_labels(output: Path, record: StoredJob, done: int, target: Path) -> list[str]:
    """As `labeler export` does: a table has the caller's own columns, and JSON Lines has label lines. Gives notices."""
    with redirect_stderr(io.StringIO()) as said, known_as(target, "the download"):
        check_output(target, done)
        reviews = reviews_beside(output)
        # The stamp names the model only once a run has come to its end.
        stamp = provenance_of(output).model_copy(update={"model": record.model})
        rows = ExportedRows(lambda: (line for _, line in read_lines(output)), stamp, [reviews], record.spellings)
        form = (Columns if is_table(target) else Form)(target)
        form.write(rows, Export(format=form.name))
    total = record.tally.progress.total
    unfinished = [f"It has {done:,} of the {total:,} rows: the others have no label yet."] * (done < total)
    notices = [*unfinished, *reviews.warnings(), *said.getvalue().splitlines()]
    return [notice.replace(f"{output.parent}/", "") for notice in notices]
