"""`labeler status`. It only reads the journal, so it works while a run is going."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from labeler.engine.batch.book import BatchBook
from labeler.engine.cost.ledger import Ledger
from labeler.engine.journal.file import journal_lock
from labeler.engine.journal.parts import JournalWithParts
from labeler.runs.state.files import JobFiles, StepRecord
from labeler.runs.state.variants import COST_TITLES, Variant, cost_cells, told_apart
from labelwright.settings import Settings
from labelwright.terminal import one_line, share, table

_PROMPT_WIDTH = 60


async def show_status(jobs: list[JobFiles], settings: Settings) -> None:
    for job in jobs:
        is_running, stored, ledger = _is_running(job), job.read(), Ledger(settings.prices)
        steps, book = stored.steps, BatchBook()
        JournalWithParts(job.journal, ledger, book.record).release()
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
        for step in steps:
            details += _variants(step, [variant for variant in stored.variants if variant.step == step])
        print(f"{job.name}: {ledger.total().in_words()} over all runs", table(rows), *details, sep="\n")


def _variants(step: str, variants: list[Variant]) -> Iterator[str]:
    if len(variants) < 2:
        return
    rows: list[list[object]] = [["model", "input", "rows", "calls", *COST_TITLES, "prompt"]]
    has_providers = len({variant.provider for variant in variants}) > 1
    for each, prompt in zip(variants, told_apart([each.wording for each in variants], _PROMPT_WIDTH), strict=True):
        model, source = each.model + f" at {each.provider}" * has_providers, one_line(Path(each.input or "-").name, 30)
        rows.append([model, source, f"{each.cost.rows:,}", f"{each.cost.calls:,}", *cost_cells(each.cost), prompt])
    yield f"  Each variant of {step}, oldest first, with what its own replies cost, whichever run paid for them:"
    yield table(rows, indent=4)


def _state(record: StepRecord, is_running: bool) -> str:
    return "killed" if record.state == "running" and not is_running else record.state


def _is_running(job: JobFiles) -> bool:
    with suppress(Timeout), journal_lock(job.journal).acquire(blocking=False):
        return False
    return True
