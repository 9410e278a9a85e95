"""`labeler review`: the page on labels that are already on disk, shown as the one job of a service."""

import secrets
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from fastapi import HTTPException

from labeler.quality.labels import Labels
from labeler.web.access import given_token
from labeler.web.app import base_app, listen
from labeler.web.bodies import JobList, JobStatus, Progress, Spend
from labeler.web.page_files import add_page
from labeler.web.review.routes import mount
from labelwright.settings import Settings

# The page knows this job, and opens it at once.
_JOB = "local"


def serve_labels(labels: Labels, reviews: Path | None, settings: Settings, host: str, port: int) -> None:
    token = given_token() or secrets.token_urlsafe(24)
    app, status = base_app(token), _status(labels)

    def runs(job_id: str) -> Path:
        if job_id != _JOB:
            raise HTTPException(404, f"There is only the job `{_JOB}` here.")
        return labels.path

    @app.get("/jobs")
    def jobs() -> JobList:
        return JobList(jobs=[status], total=1)

    @app.get("/jobs/{job_id}")
    def job(job_id: str) -> JobStatus:
        runs(job_id)
        return status

    add_page(app, "review")
    mount(app, runs, reviews=reviews, encoding=labels.encoding, settings=settings)
    listen(app, host, port, token)


def _status(labels: Labels) -> JobStatus:
    failures = Counter(row.line.status for row in labels if row.line.label is None)
    return JobStatus(
        id=_JOB,
        name=labels.path.resolve().name,
        task=labels.path.resolve().name,
        model="",
        state="finished",
        reason=None,
        created_at=datetime.fromtimestamp(labels.path.stat().st_mtime, UTC),
        expires_at=None,
        progress=Progress(total=len(labels), done=len(labels), failed=failures.total()),
        rate=None,
        spend=Spend(),
        budget=None,
        failures=failures,
        notices=[],
        pairwise=None,
    )
