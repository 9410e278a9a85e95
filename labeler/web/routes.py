"""The routes of the jobs. Their docstrings are the API's documentation."""

import asyncio
import json
import math
import unicodedata
from collections import Counter
from functools import partial
from typing import Annotated, Any, Literal, get_args
from urllib.parse import quote

from fastapi import FastAPI, Header, HTTPException, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from labeler.engine.calls import Unit
from labeler.web.bodies import (
    OPEN_KINDS,
    FileOrder,
    InlineTask,
    JobList,
    JobStatus,
    Labelled,
    Preview,
    Price,
    Renaming,
    Resumption,
    RowOrder,
    RowsOrder,
    Upload,
)
from labeler.web.intake.receiving import Intake
from labeler.web.jobs.job import Job
from labeler.web.jobs.products import price_of, write_labels
from labeler.web.jobs.result_log import offset_after
from labeler.web.jobs.scheduler import Scheduler
from labeler.web.openapi import describe_bodies, gives, reference, takes
from labeler.web.sandbox.catalogue import INLINE
from labeler.web.sending import Lines, attachment, file_blocks, opened, result_blocks
from labeler.web.students.training import Trainer
from labeler.web.workers import Workers
from labelwright.errors import InputError
from labelwright.schemas.status import JobState

_MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}
_Format = Annotated[Literal["csv", "xlsx", "jsonl", "parquet"], Query(alias="format")]
_Key = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="A repeat with this key and the same body makes no second job."),
]


def add_routes(app: FastAPI, scheduler: Scheduler, intake: Intake, workers: Workers, trainer: Trainer) -> None:
    app.state.body_limits |= dict.fromkeys(["/jobs", "/preview"], intake.most_bytes)
    _describe_orders(app)
    _add_submitting(app, scheduler, intake)
    _add_reading(app, scheduler)
    _add_products(app, scheduler, workers)
    _add_steering(app, scheduler, trainer)
    _add_metrics(app, scheduler)


def _add_submitting(app: FastAPI, scheduler: Scheduler, intake: Intake) -> None:
    @app.post(
        "/jobs",
        status_code=202,
        responses={200: {"model": JobStatus, "description": "The job that this idempotency key made before"}},
        openapi_extra=takes({"application/json": RowsOrder, "multipart/form-data": FileOrder}),
    )
    async def submit(request: Request, response: Response, idempotency_key: _Key = None) -> JobStatus:
        """Start a job over rows or a file. The answer comes once the job is on disk."""
        job, is_new = await intake.receive(request, idempotency_key, is_one_row=False)
        response.status_code, response.headers["location"] = 202 if is_new else 200, f"/jobs/{job.folder.id}"
        return job.status()

    @app.post("/preview", openapi_extra=takes({"multipart/form-data": Upload}))
    async def preview(request: Request) -> Preview:
        """A file's columns and first rows, as a job would read them. Nothing is stored."""
        return await intake.preview(request)

    @app.post("/label", openapi_extra=takes({"application/json": RowOrder}))
    async def label(request: Request, idempotency_key: _Key = None) -> Labelled:
        """Label one row and wait for it, as a job of one row. If that job stops short, the answer is 424."""
        job, _ = await intake.receive(request, idempotency_key, is_one_row=True)
        await scheduler.do(job.ended())
        status = job.status()
        lines = b"".join([block async for block in result_blocks(job, 0, lambda: True)]).splitlines()
        if lines:
            result = json.loads(lines[-1])
            del result["cursor"], result["row"]
            return Labelled(job=status, result=result)
        where = {"location": f"/jobs/{status.id}"}
        if scheduler.shared.is_closing:
            raise HTTPException(503, f"The server is stopping. {status.id} goes on when it starts again.", where)
        state = "deleted" if job.is_deleted else status.state
        raise HTTPException(424, f"{status.id} was {state}{f': {status.reason}' if status.reason else '.'}", where)


def _add_reading(app: FastAPI, scheduler: Scheduler) -> None:
    @app.get("/jobs")
    async def list_jobs(
        limit: Annotated[int, Query(ge=1, le=200)] = 100,
        offset: Annotated[int, Query(ge=0)] = 0,
        search: Annotated[str, Query(max_length=200, description="Words of a name, id, task, model or state.")] = "",
        one_row: Annotated[
            bool | None, Query(description="Only the jobs that /label made, or only the others.")
        ] = None,
    ) -> JobList:
        """The jobs, newest first."""
        words = _folded(search).split()
        jobs = [job for job in scheduler.jobs() if one_row in (None, job.is_one_row) and _has_all(job, words)]
        return JobList(jobs=[job.status() for job in jobs[offset : offset + limit]], total=len(jobs))

    @app.get("/jobs/{job_id}", response_model=JobStatus)
    async def status(job_id: str) -> Response:
        """Progress, rate, spend and failures."""
        # Callers poll this, on the engine's time, so it is not checked a second time.
        return Response(scheduler.job(job_id).status().model_dump_json(), media_type="application/json")

    @app.get("/jobs/{job_id}/task")
    def task_of(job_id: str) -> dict[str, Any] | str:
        """A caller's own task as it was accepted, or else the task's name."""
        job = scheduler.job(job_id)
        return job.folder.read_task(INLINE).definition.content if job.record.task == INLINE else job.record.task

    @app.get("/jobs/{job_id}/results", response_class=Lines)
    async def results(
        job_id: str,
        after: Annotated[int | None, Query(ge=0, lt=2**40, description="The last line's `cursor`.")] = None,
        wait: Annotated[bool, Query(description="Stay open until the job, or the server, stops.")] = True,
    ) -> Lines:
        """One line for each row as it finishes, with its `cursor` and its `row` number. A row's last line counts."""
        job = scheduler.job(job_id)
        offset = await asyncio.to_thread(_start_of, job, after)
        return Lines(result_blocks(job, offset, lambda: not wait or job.is_over or scheduler.is_drained))

    @app.get("/jobs/{job_id}/output", response_class=Lines)
    async def output(job_id: str) -> Lines:
        """The rows that have finished, in input order: the file that `labeler run` writes."""
        job = scheduler.job(job_id)
        return Lines(file_blocks(await asyncio.to_thread(lambda: opened(job.output()))))


def _add_products(app: FastAPI, scheduler: Scheduler, workers: Workers) -> None:
    @app.get("/jobs/{job_id}/estimate")
    async def estimate(job_id: str) -> Price:
        """What the rest of the job will cost. It makes no call. After a trial, it follows the trial's bills."""
        job = scheduler.job(job_id)
        settings = job.record.settings_under(scheduler.shared.settings)
        return await workers.run(partial(price_of, job.folder, job.record, settings), job.folder.rows.stat().st_size)

    @app.get("/jobs/{job_id}/download", response_class=Response, responses=gives(*_MEDIA_TYPES.values()))
    async def download(job_id: str, suffix: _Format = "csv") -> Response:
        """The rows that have finished, with reviewers' answers in the place of the judge's, and marked.

        A table has the caller's own columns, then the labels, `labelled_by`, `label_review` and `label_status`.
        JSON Lines has label lines, with the judge's answer under `review`.
        The header `Download-Notice`, percent-encoded, says what the file could not hold.
        """
        job = scheduler.job(job_id)
        if not (rows := job.tally.progress.done):
            raise HTTPException(409, "This job has no labels yet. Try again once a row has finished.")
        output = await asyncio.to_thread(job.output)
        async with scheduler.shared.store.drafting() as scratch:
            file = scratch.path / f"labels.{suffix}"
            notices = await workers.run(partial(write_labels, output, job.record, rows, file), job.tally.result_bytes)
            response = attachment(file, f"{job.name} labels.{suffix}", _MEDIA_TYPES[suffix])
        response.headers["download-notice"] = quote(" ".join(notices)[:1000])
        return response


def _add_steering(app: FastAPI, scheduler: Scheduler, trainer: Trainer) -> None:
    @app.patch("/jobs/{job_id}")
    async def rename(job_id: str, asked: Renaming) -> JobStatus:
        """Give the job another name."""
        job = scheduler.job(job_id)
        await scheduler.do(job.rename(asked.name))
        return job.status()

    @app.post("/jobs/{job_id}/pause")
    async def pause(job_id: str) -> JobStatus:
        """Send no more calls until it is resumed. The answer comes once those in flight are saved."""
        job = scheduler.job(job_id)
        await scheduler.do(job.pause())
        return job.status()

    @app.post("/jobs/{job_id}/cancel")
    async def cancel(job_id: str) -> JobStatus:
        """Give the job up, and keep what it has. The answer comes once the calls in flight are saved."""
        job = scheduler.job(job_id)
        await scheduler.do(job.cancel())
        return job.status()

    @app.post("/jobs/{job_id}/resume")
    async def resume(job_id: str, asked: Resumption | None = None) -> JobStatus:
        """Go on with a job that has ended, at no cost for what it has. A `budget` replaces the old one."""
        job = scheduler.job(job_id)
        await scheduler.do(job.resume(asked or Resumption()))
        return job.status()

    @app.delete("/jobs/{job_id}", status_code=204)
    async def delete(
        job_id: str, only_a_trial: Annotated[bool, Query(description="Spare one that has been put to use.")] = False
    ) -> None:
        """Stop the job, and remove its rows, replies, results, reviews and student from the disk."""
        job = scheduler.job(job_id)
        if only_a_trial and not job.is_only_a_trial():
            raise HTTPException(409, "The job has been started in full, or has reviews or a student, so it stays.")
        await trainer.cancel(job)
        await scheduler.do(scheduler.delete(job))


def _add_metrics(app: FastAPI, scheduler: Scheduler) -> None:
    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """For Prometheus."""
        shared, states = scheduler.shared, Counter(job.state for job in scheduler.jobs())
        for state in get_args(JobState):
            shared.metrics.jobs.labels(state).set(states[state])
        for unit in get_args(Unit):
            shared.metrics.limit.labels(unit).set(shared.limit(unit) or math.nan)
        shared.metrics.in_flight.set(shared.gate.in_flight)
        return Response(generate_latest(shared.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _describe_orders(app: FastAPI) -> None:
    tasks: list[type[BaseModel]] = [InlineTask, *OPEN_KINDS.values()]
    schemas = describe_bodies(app, RowsOrder, RowOrder, FileOrder, Upload, *tasks)
    for order in (RowsOrder, RowOrder):
        schemas[order.__name__]["properties"]["task"]["anyOf"] = [{"type": "string"}, *map(reference, tasks)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _has_all(job: Job, words: list[str]) -> bool:
    text = _folded(" ".join([job.name, job.folder.id, job.record.task, job.record.model, job.state])) if words else ""
    return all(word in text for word in words)


def _start_of(job: Job, cursor: int | None) -> int:
    if cursor is None:
        return 0
    with opened(job.folder.results) as file:
        if (offset := offset_after(file, cursor)) is None:
            raise InputError(
                "after: no result of this job has that cursor. Give the `cursor` of the last line you got."
            )
    return offset
