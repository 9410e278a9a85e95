"""Trains a job's student in a process of its own, one at a time. A student is replaced only by a finished one."""

import asyncio
import multiprocessing
import os
import re
import shutil
import signal
import sys
import threading
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from fastapi import HTTPException

from labeler.runs.students import LoadedStudent, manifest_in, train
from labeler.web.jobs.job import Job
from labeler.web.students.bodies import Lesson, StudentInfo, StudentStatus
from labeler.web.workers import Workers
from labelwright.errors import LabelwrightError, require_extras
from labelwright.labels.reviews import reviews_path
from labelwright.settings import Settings

_POLL_SECONDS = 0.2
_MOST_LOADED = 2
_MOST_NOTICES = 10
_STOPPED = "The server stopped during training. Train again to go on."
# The trainer's advice is for Python.
_ARGUMENT = re.compile(r"`(text|label)=`")


class StudentFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.model, self.log = path, path / "model", path / "log.txt"
        # Its time is when training read the labels.
        self.began = path / "began"
        self.problem = path / "problem.txt"

    def report(self, suffix: str) -> Path:
        return self.path / f"model_report.{suffix}"

    def said(self) -> list[str]:
        """What training printed, without the server's paths."""
        with suppress(FileNotFoundError), self.log.open(errors="replace") as log:
            return [self.unplaced(line) for line in deque(log, maxlen=500) if line.strip()]
        return []

    def unplaced(self, message: str) -> str:
        job = self.path.parent
        return message.replace(str(job / "output.jsonl"), "the job").replace(f"{job}{os.sep}", "").strip()


class Trainer:
    """Use it on the server's loop."""

    def __init__(self, settings: Settings, workers: Workers) -> None:
        self._settings, self._workers, self._turn = settings, workers, asyncio.Lock()
        self._trainings: dict[str, asyncio.Task[None]] = {}
        self._running: str | None = None
        self._load = lru_cache(_MOST_LOADED)(lambda model, _: LoadedStudent(model))

    def start(self, job: Job, lesson: Lesson) -> None:
        require_extras("train")
        if not job.is_over:
            raise HTTPException(409, "The job is still running. Wait for it, or pause it first.")
        if (progress := job.tally.progress).done == progress.failed:
            raise HTTPException(409, "The job has no labels to learn from. Resume it first.")
        if job.folder.id not in self._trainings:
            draft = StudentFolder(job.folder.next_student)
            # What was cut short goes on from its saved work. Anything else starts afresh.
            if draft.problem.exists() or manifest_in(draft.model):
                shutil.rmtree(draft.path)
            draft.path.mkdir(exist_ok=True)
            training = self._trainings[job.folder.id] = asyncio.create_task(self._train(job, draft, lesson))
            training.add_done_callback(lambda _: self._trainings.pop(job.folder.id))

    async def cancel(self, job: Job) -> None:
        if training := self._trainings.get(job.folder.id):
            training.cancel()
            await asyncio.wait([training])
        shutil.rmtree(job.folder.next_student, ignore_errors=True)

    async def _train(self, job: Job, draft: StudentFolder, lesson: Lesson) -> None:
        try:
            async with self._turn:
                self._running = job.folder.id
                try:
                    draft.began.touch()
                    status = await self._in_a_process(await asyncio.to_thread(job.output), job, draft, lesson)
                finally:
                    self._running = None
            if status == 0:
                shutil.rmtree(job.folder.student, ignore_errors=True)
                draft.path.rename(job.folder.student)
            elif not draft.problem.exists():
                draft.problem.write_text(f"Training ended with status {status}. It may have run out of memory.")
        except (OSError, HTTPException):  # The disk is full, or the job has gone. It shows as stopped.
            traceback.print_exc()

    async def _in_a_process(self, labels: Path, job: Job, draft: StudentFolder, lesson: Lesson) -> int | None:
        settings = self._settings.with_value("llm.model", job.record.model)
        process = self._workers.context.Process(target=_work, args=(labels, draft, lesson, settings), daemon=True)
        process.start()
        try:
            while process.is_alive():
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            process.kill()
            process.join()
        return process.exitcode

    def status(self, job: Job) -> StudentStatus:
        done, draft = StudentFolder(job.folder.student), StudentFolder(job.folder.next_student)
        training: Literal["queued", "running", "failed", "stopped"] | None
        if job.folder.id == self._running:
            training, reason = "running", next(reversed(draft.said()), "Starting.")
        elif job.folder.id in self._trainings:
            training, reason = "queued", "Another student is being trained."
        elif draft.problem.exists():
            training, reason = "failed", draft.problem.read_text(encoding="utf-8")
        else:
            training, reason = ("stopped", _STOPPED) if draft.path.exists() else (None, "")
        model = manifest_in(done.model) if done.path.exists() else None
        began = done.began.stat().st_mtime if model else None
        sources = [path for path in (job.folder.results, reviews_path(job.folder.output)) if path.exists()]
        warnings = [line.removeprefix("warning: ") for line in done.said() if line.startswith("warning: ")]
        return StudentStatus(
            training=training,
            reason=reason or None,
            student=StudentInfo.of(model) if model else None,
            trained_at=datetime.fromtimestamp(began, UTC) if began else None,
            is_outdated=began is not None and any(path.stat().st_mtime > began for path in sources),
            has_report=done.report("html").exists(),
            notices=warnings[:_MOST_NOTICES],
        )

    def finished(self, job: Job) -> StudentFolder:
        if not job.folder.student.exists():
            raise HTTPException(409, f"This job has no student yet. POST /jobs/{job.folder.id}/student trains one.")
        return StudentFolder(job.folder.student)

    async def loaded(self, job: Job) -> LoadedStudent:
        folder = self.finished(job)
        return await asyncio.to_thread(self._load, folder.model, folder.began.stat().st_mtime_ns)


def _work(labels: Path, draft: StudentFolder, lesson: Lesson, settings: Settings) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    with draft.log.open("w") as log, Path(os.devnull).open("w") as nowhere:
        os.dup2(log.fileno(), sys.stderr.fileno())
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
    try:
        train(labels, draft.model, lesson.text, lesson.label, None, settings)
        return
    except (LabelwrightError, OSError) as error:
        problem = _ARGUMENT.sub(r"the request's `\1`", draft.unplaced(str(error)))
    except Exception as error:
        traceback.print_exc()
        problem = f"Training met an unexpected {type(error).__name__}. The job's folder has its log."
    draft.problem.write_text(problem, encoding="utf-8")
    sys.exit(1)


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
