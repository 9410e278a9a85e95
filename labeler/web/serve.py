"""`labeler serve`."""

import sys
from contextlib import closing
from pathlib import Path

from fastapi import HTTPException

from labeler.engine.cost.tariff import explain_price
from labeler.engine.process import collect_less_often
from labeler.runs.job import warn_of_retirement
from labeler.web.access import given_token
from labeler.web.app import base_app, listen
from labeler.web.intake.processes import Intake
from labeler.web.intake.submission import ServerConfig
from labeler.web.jobs.job import Job
from labeler.web.jobs.metrics import Timing
from labeler.web.jobs.scheduler import open_scheduler
from labeler.web.jobs.store import Store
from labeler.web.review.routes import mount
from labeler.web.routes import add_routes
from labeler.web.sandbox.catalogue import allowed_budget, configured_students, configured_tasks
from labelwright.errors import InputError
from labelwright.settings import Settings
from labelwright.terminal import notice, warn

# How long a status call waits each time that the engine's thread has the interpreter.
_SWITCH_SECONDS = 0.0005


def serve(settings: Settings, config_folder: Path, state: Path, host: str, port: int) -> None:
    if settings.run.batch:
        raise InputError("the service makes live calls only. Take `run.batch` out of its config.")
    store, tasks = Store(state), configured_tasks(settings, config_folder)
    students = configured_students(settings, config_folder, tasks)
    with store.owned(), open_scheduler(store, settings, students) as scheduler:
        allowed_budget(None, settings)
        token = given_token() or store.token()
        with closing(Intake(ServerConfig(settings, tasks), scheduler)) as intake:
            app = base_app(token)
            app.add_middleware(Timing, metrics=scheduler.shared.metrics)
            add_routes(app, scheduler, intake)
            mount(app, lambda job_id: _output_to_review(scheduler.job(job_id)))
            _introduce(settings, store, host)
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


def _output_to_review(job: Job) -> Path:
    if not job.tally.progress.done:
        raise HTTPException(409, "This job has no labels yet. Try again once a row has finished.")
    return job.output()


def _introduce(settings: Settings, store: Store, host: str) -> None:
    days = settings.service.retention_days
    kept = f"for {days:g} days after they end, unless they have reviews" if days else "until they are deleted"
    notice(f"Labelling with {settings.llm.model}. Jobs are kept in {store.path} {kept}.")
    if not given_token():
        notice(f"The token is in {store.token_file}.")
    if host not in ("localhost", "::1") and not host.startswith("127."):
        warn("other machines can connect, and nothing is encrypted. Put a proxy with TLS in front.")
    warn_of_retirement(settings)
    explain_price(settings)
