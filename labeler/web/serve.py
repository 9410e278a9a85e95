"""`labeler serve`."""

import sys
from contextlib import closing
from functools import cache
from pathlib import Path

from fastapi import FastAPI, HTTPException

from labeler.engine.cost.tariff import explain_price
from labeler.engine.process import collect_less_often
from labeler.runs.job import warn_of_retirement
from labeler.runs.students import LoadedStudent
from labeler.web.access import given_token
from labeler.web.app import base_app, listen
from labeler.web.bodies import OPEN_KINDS, NamedTask, ServerInfo
from labeler.web.intake.receiving import Intake
from labeler.web.intake.submission import ServerConfig
from labeler.web.jobs.job import Job
from labeler.web.jobs.metrics import Timing
from labeler.web.jobs.scheduler import Scheduler, open_scheduler
from labeler.web.jobs.store import Store
from labeler.web.page_files import add_page
from labeler.web.review.routes import mount
from labeler.web.routes import add_routes
from labeler.web.sandbox.catalogue import allowed_budget, choose, configured_students, configured_tasks
from labeler.web.students.routes import add_student_routes
from labeler.web.students.training import Trainer
from labeler.web.workers import Workers
from labelwright.errors import InputError
from labelwright.settings import Settings
from labelwright.terminal import notice, warn

# How long a status call waits each time that the engine's thread has the interpreter.
_SWITCH_SECONDS = 0.0005


def serve(settings: Settings, config_folder: Path, state: Path, host: str, port: int, student: Path | None) -> None:
    """`student` is the model folder that answers /predict."""
    if settings.run.batch:
        raise InputError("the service makes live calls only. Take `run.batch` out of its config.")
    store, tasks = Store(state), configured_tasks(settings, config_folder)
    students = configured_students(settings, config_folder, tasks)
    served = LoadedStudent(student) if student else None
    with store.owned(), open_scheduler(store, settings, students) as scheduler:
        allowed_budget(None, settings)
        token = given_token() or store.token()
        with closing(Workers()) as workers:
            app = _app(token, ServerConfig(settings, tasks), scheduler, workers, served)
            _introduce(scheduler, host, student)
            collect_less_often()
            sys.setswitchinterval(_SWITCH_SECONDS)
            shown = token if sys.stdout.isatty() else None  # Anything else may be a log.
            listen(
                app,
                host,
                port,
                shown,
                begin=lambda: scheduler.do(scheduler.open()),
                drain=lambda: scheduler.do(scheduler.drain()),
            )


def _app(
    token: str, config: ServerConfig, scheduler: Scheduler, workers: Workers, served: LoadedStudent | None
) -> FastAPI:
    app, settings = base_app(token), config.settings
    trainer = Trainer(settings, workers)

    @cache
    def named_tasks() -> list[NamedTask]:
        names = dict.fromkeys([*config.tasks, *OPEN_KINDS])
        return [NamedTask(name=name, columns=[*choose(name, config.tasks).build(settings).fields]) for name in names]

    app.add_middleware(Timing, metrics=scheduler.shared.metrics)
    add_routes(app, scheduler, Intake(config, scheduler, workers), workers, trainer)
    add_student_routes(app, scheduler, trainer, served)
    mount(app, lambda job_id: _output_to_review(scheduler.job(job_id)))
    add_page(app, "serve")

    @app.get("/server")
    def about() -> ServerInfo:
        """The model, tasks and limits that this server offers."""
        return ServerInfo(
            model=settings.llm.model,
            problem=scheduler.problem,
            tasks=named_tasks(),
            budget=settings.run.budget,
            max_upload_mib=settings.service.max_upload_mib,
            has_student=served is not None,
        )

    return app


def _output_to_review(job: Job) -> Path:
    if not job.tally.progress.done:
        raise HTTPException(409, "This job has no labels yet. Try again once a row has finished.")
    return job.output()


def _introduce(scheduler: Scheduler, host: str, student: Path | None) -> None:
    settings, store = scheduler.shared.settings, scheduler.shared.store
    days = settings.service.retention_days
    kept = (
        f"for {days:g} days after they end, unless they have reviews or a student" if days else "until they are deleted"
    )
    only_predicts = student and scheduler.problem
    if student:
        notice(f"/predict answers with {student}.{' With no key, no job can run.' if only_predicts else ''}")
    if not only_predicts:
        notice(f"Labelling with {settings.llm.model}. Jobs are kept in {store.path} {kept}.")
    if not given_token():
        notice(f"The token is in {store.token_file}.")
    if host not in ("localhost", "::1") and not host.startswith("127."):
        warn("other machines can connect, and nothing is encrypted. Put a proxy with TLS in front.")
    if only_predicts:
        return
    if scheduler.problem:
        warn(f"no job can make a call: {scheduler.problem}")
    warn_of_retirement(settings)
    explain_price(settings)
