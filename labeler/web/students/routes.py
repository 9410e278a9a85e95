"""The routes of the students. Their docstrings are the API's documentation."""

import asyncio
import shutil
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response

from labeler.runs.students import LoadedStudent
from labeler.web.bodies import read_json
from labeler.web.jobs.scheduler import Scheduler
from labeler.web.openapi import describe_bodies, gives, takes
from labeler.web.sending import attachment
from labeler.web.students.asking import predict, rerank
from labeler.web.students.bodies import Candidates, Lesson, Predictions, Question, Ranking, StudentInfo, StudentStatus
from labeler.web.students.training import Trainer

_REPORTS = {"html": "text/html", "json": "application/json"}
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; sandbox"


def add_student_routes(app: FastAPI, scheduler: Scheduler, trainer: Trainer, served: LoadedStudent | None) -> None:
    describe_bodies(app, Question, Candidates)
    router = APIRouter(tags=["Students"])
    _add_asking(router, served)
    _add_training(router, scheduler, trainer)
    app.include_router(router)


def _add_asking(app: APIRouter, served: LoadedStudent | None) -> None:
    def student() -> LoadedStudent:
        if served is None:
            advice = "Start it with --student DIR, or ask a job's student at /jobs/ID/student/predict."
            raise HTTPException(409, f"This server has no student of its own. {advice}")
        return served

    @app.get("/student")
    async def served_student() -> StudentInfo:
        """What the student of `labeler serve --student DIR` reads and says."""
        return StudentInfo.of(student().manifest)

    @app.post("/predict", openapi_extra=takes({"application/json": Question}))
    async def predict_with_served(request: Request) -> Predictions:
        """Label texts or rows, or with a detector score each reply of a conversation. It calls no provider."""
        return await predict(student(), read_json(await request.body(), Question))

    @app.post("/rerank", openapi_extra=takes({"application/json": Candidates}))
    async def rerank_replies(request: Request) -> Ranking:
        """With a detector, put the replies that could come next in order, safest first."""
        return await rerank(student(), read_json(await request.body(), Candidates))


def _add_training(app: APIRouter, scheduler: Scheduler, trainer: Trainer) -> None:
    @app.post("/jobs/{job_id}/student", status_code=202)
    async def train_student(job_id: str, lesson: Lesson | None = None) -> StudentStatus:
        """Train a small model on the job's labels, with the reviewers' corrections. It calls no provider."""
        trainer.start(job := scheduler.job(job_id), lesson or Lesson())
        await asyncio.sleep(0)  # It takes its turn, if that is free.
        return trainer.status(job)

    @app.get("/jobs/{job_id}/student")
    async def student_status(job_id: str) -> StudentStatus:
        """The job's student, and how its training is going."""
        return await asyncio.to_thread(trainer.status, scheduler.job(job_id))

    @app.post("/jobs/{job_id}/student/cancel")
    async def cancel_training(job_id: str) -> StudentStatus:
        """Stop training. An earlier student stays."""
        await trainer.cancel(job := scheduler.job(job_id))
        return await asyncio.to_thread(trainer.status, job)

    @app.post("/jobs/{job_id}/student/predict", openapi_extra=takes({"application/json": Question}))
    async def predict_with_jobs(job_id: str, request: Request) -> Predictions:
        """As /predict, with the job's student."""
        asked = read_json(await request.body(), Question)
        return await predict(await trainer.loaded(scheduler.job(job_id)), asked)

    @app.get("/jobs/{job_id}/student/report", response_class=Response, responses=gives(*_REPORTS.values()))
    def student_report(
        job_id: str, kind: Annotated[Literal["html", "json"], Query(alias="format")] = "html"
    ) -> Response:
        """How the student does on the job's rows that it did not learn from."""
        if not (report := trainer.finished(scheduler.job(job_id)).report(kind)).exists():
            raise HTTPException(409, "No row was held out, so there is no report. Label more rows, and train again.")
        return Response(report.read_bytes(), 200, {"content-security-policy": _REPORT_POLICY}, _REPORTS[kind])

    @app.get("/jobs/{job_id}/student/model", response_class=Response, responses=gives("application/zip"))
    async def student_model(job_id: str) -> Response:
        """The model's folder, zipped, for `trainer predict` and `labeler serve --student`."""
        folder = trainer.finished(job := scheduler.job(job_id))
        async with scheduler.shared.store.drafting() as scratch:
            base = str(scratch.path / "student")
            archive = await asyncio.to_thread(shutil.make_archive, base, "zip", folder.path, folder.model.name)
            return attachment(Path(archive), f"{job.name} student.zip", "application/zip")
