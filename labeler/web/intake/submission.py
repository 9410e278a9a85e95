"""From a request's body to a job's folder. It runs in a worker."""

import hashlib
import hmac
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PureWindowsPath
from textwrap import shorten
from typing import Any

from labeler.masking import mask_row
from labeler.runs.plan import Plan
from labeler.runs.state.identity import fingerprint
from labeler.tasks.own.shorthands import SHORTHANDS, meanings_of
from labeler.tasks.sources import Source, file_source, masked_for
from labeler.tasks.task import Definition, Row, Task
from labeler.web.bodies import FileOrder, JobOrder, Order, Progress, RowOrder, RowsOrder, read_json
from labeler.web.intake.forms import STAYS_IN_MEMORY, read_form, upload_path, uploaded
from labeler.web.jobs.store import Counts, JobFolder, StoredJob
from labeler.web.sandbox.catalogue import INLINE, Chosen, allowed_budget, choose
from labeler.web.workers import Begin
from labelwright.errors import InputError
from labelwright.files import atomic_write, json_line
from labelwright.settings import Settings
from labelwright.tables.names import own_spellings

MOST_ROW_BYTES = 2**20
MOST_ROWS = 5_000_000

# Workbooks and Parquet are compressed.
_MOST_UNPACKING = 8
_MOST_NOTICES = 10
_NAME_WIDTH = 60
# Stored digests depend on this order. The last two count only where they are given.
_DIGESTED = ("task", "budget", "row", "rows", "file", "encoding", "name", "trial")


@dataclass(frozen=True)
class ServerConfig:
    """What the server sets for every job."""

    settings: Settings
    tasks: Mapping[str, Definition]


@dataclass(frozen=True)
class RequestInfo:
    content_type: str
    idempotency_key: str | None
    is_one_row: bool


def write_job(info: RequestInfo, config: ServerConfig, folder: JobFolder, body: bytes, begin: Begin) -> StoredJob:
    settings = config.settings
    order, filename = _order(body, info)
    budget = allowed_budget(order.budget, settings)
    with redirect_stderr(io.StringIO()) as said, own_spellings() as spellings:
        begin("task")
        given = order.definition() if isinstance(order, FileOrder) else order.task
        chosen = choose(given, config.tasks)
        task = chosen.build(settings)
        begin("rows")
        with _source(order, filename, task, folder) as source:
            total = _store_rows(source, task, folder, settings)
    notices = said.getvalue().replace(str(upload_path(folder.path, filename)), "file").splitlines()[:_MOST_NOTICES]
    key, now = info.idempotency_key, datetime.now(UTC)
    name, trial = (order.name, order.trial) if isinstance(order, JobOrder) else (None, None)
    said_of_it = [_default_name(given, chosen, filename), *notices]
    default_name, *notices = (
        [mask_row({"text": text})["text"] for text in said_of_it] if task.options.mask else said_of_it
    )
    record = StoredJob(
        name=name or default_name,
        is_one_row=info.is_one_row,
        task=chosen.name,
        model=settings.llm.model,
        provider_digest=fingerprint(settings.llm),
        key_digest=key and hashlib.sha256(key.encode()).hexdigest(),
        body_digest=key and _digest(order, key),
        created_at=now,
        notices=notices,
        spellings=spellings,
        budget=budget,
        trial=trial,
        state="paused" if trial == 0 else "running",
        ended_at=now if trial == 0 else None,
        tally=Counts(progress=Progress(total=total)),
    )
    folder.write_task(chosen.definition, task, record)
    folder.results.touch()
    folder.write(record)
    return record


def _order(body: bytes, info: RequestInfo) -> tuple[Order, str]:
    if info.content_type.lower().startswith("multipart/") and not info.is_one_row:
        return read_form(body, info.content_type, FileOrder)
    advice = "Send one JSON object, or a form with `task` and `file` to /jobs."
    return read_json(body, RowOrder if info.is_one_row else RowsOrder, advice), ""


def _default_name(given: Any, chosen: Chosen, filename: str) -> str:
    """From the task as it was `given`: a shorthand's own words are the same in every job. It may be empty."""
    keys = (given.get("steps") or [given])[0] if chosen.name == INLINE else {}
    labels = next(([*meanings_of(key, keys[key], "task")] for key in SHORTHANDS if keys.get(key)), [])
    words = keys.get("system") or ", ".join(map(str, labels)) or keys.get("user") or ""
    return shorten(PureWindowsPath(filename).stem or words, _NAME_WIDTH, placeholder="…").removeprefix("…")


def _digest(order: Order, key: str) -> str:
    """Of the parsed body, as a form's boundary changes each time. Keyed, so that it gives away no masked row."""
    digest = hmac.new(key.encode(), digestmod="sha256")
    values = dict(order)
    for name in _DIGESTED:
        if name not in values or (name in _DIGESTED[-2:] and values[name] is None):
            continue
        value = values[name]
        part = value if isinstance(value, bytes) else json_line(value)
        digest.update(f"{name} {len(part)} ".encode())
        digest.update(part)
    return digest.hexdigest()


@contextmanager
def _source(order: Order, filename: str, task: Task, folder: JobFolder) -> Iterator[Source]:
    if isinstance(order, RowOrder | RowsOrder):
        given = [order.row] if isinstance(order, RowOrder) else order.rows

        def rows() -> Iterator[tuple[str, Row]]:
            return ((f"row {number}", row) for number, row in enumerate(given, start=1))

        yield Source("the request", (lambda: masked_for(task, rows)) if task.options.mask else rows)
        return
    assert isinstance(order, FileOrder)
    if task.options.mask and not STAYS_IN_MEMORY:
        raise InputError("on this system, a file would touch the disk before masking. Send JSON with `rows`.")
    with uploaded(order.file, path := upload_path(folder.path, filename)):
        yield file_source(task, path, order.encoding)


def _store_rows(source: Source, task: Task, folder: JobFolder, settings: Settings) -> int:
    """In the one pass that checks them, as `labeler run` does before it spends."""
    most_mib = _MOST_UNPACKING * settings.service.max_upload_mib

    def stored() -> Iterator[tuple[str, Row]]:
        size = 0
        for number, (where, row) in enumerate(source.rows(), start=1):
            if len(line := json_line(row)) > MOST_ROW_BYTES:
                raise InputError(f"{where} is over {MOST_ROW_BYTES >> 20} MiB. Split that row.")
            size += file.write(line)
            if number > MOST_ROWS or size >> 20 >= most_mib:
                raise InputError(f"{source.name} holds over {MOST_ROWS:,} rows or {most_mib} MiB. Split it into jobs.")
            yield where, row

    with atomic_write(folder.rows) as file:
        total = Plan.of_source(task, Source(source.name, stored)).total
    if source.is_table:
        folder.table_mark.touch()
    task.explain()
    return total
