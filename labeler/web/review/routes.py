"""The routes behind the review page, for `labeler serve` and `labeler review` alike."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import FastAPI, HTTPException, Query, Response

from labeler.quality.audit.figures import Audit, audit
from labeler.quality.labels import Labels
from labeler.quality.sample import few_shot, reviewed_sample
from labeler.web.review.answers import checked
from labeler.web.review.holds import holding
from labeler.web.review.queues import QueueView, Wanted, queue_view
from labeler.web.review.search import Found, Search, State
from labelwright.files import json_line
from labelwright.labels.lines import label_files
from labelwright.labels.reviews import Entry, Key, Reviews, append_review, reviews_path
from labelwright.settings import Settings

_KEPT_SECONDS = 60


class _LabelsCache:
    """The labels that were read last. They go after a while, so that a deleted job's rows do not stay in memory."""

    def __init__(self, encoding: str | None, settings: Settings | None) -> None:
        self._encoding, self._settings, self._lock = encoding, settings, threading.Lock()
        self._kept: dict[Path, tuple[object, Labels]] = {}

    def labels(self, path: Path) -> Labels:
        with self._lock:
            try:
                state = tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in label_files(path))
            except FileNotFoundError:
                raise HTTPException(409, "This job has no labels yet. Try again when it has finished.") from None
            if (kept := self._kept.get(path)) and kept[0] == state:
                return kept[1]
            labels = Labels(path, self._encoding)
            meanings = labels.adapter.meanings(labels.provenance.keys, self._settings)
            for field in labels.fields:
                field.title, field.description = meanings.get(field.name, (field.title, field.description))
            if not kept:
                timer = threading.Timer(_KEPT_SECONDS + len(labels) / 100, self._kept.pop, [path, None])
                timer.daemon = True
                timer.start()
            self._kept[path] = state, labels
            return labels


def mount(
    app: FastAPI,
    runs: Callable[[str], Path],
    *,
    reviews: Path | None = None,
    encoding: str | None = None,
    settings: Settings | None = None,
) -> None:
    """`runs` gives a job's output, in a worker thread, and raises HTTPException if it has none.

    `reviews` replaces their usual file beside it. `settings` name the labels of an output whose provenance does not.
    """
    cache = _LabelsCache(encoding, settings)

    def store_of(output: Path) -> Path:
        return reviews or reviews_path(output)

    def opened(job_id: str, other: str | None = None) -> tuple[Labels, Reviews]:
        labels = cache.labels(runs(job_id))
        return labels, labels.reviews(store_of(runs(other) if other else labels.path), is_chosen=bool(reviews or other))

    @app.get("/jobs/{job_id}/queue")
    def next_row(job_id: str, wanted: Annotated[Wanted, Query()]) -> QueueView:
        """The next row to review."""
        labels = cache.labels(runs(job_id))
        with holding(store := store_of(labels.path), wanted.tab) as holds:
            return queue_view(labels, labels.reviews(store, is_chosen=bool(reviews)), wanted, holds)

    @app.delete("/jobs/{job_id}/queue", status_code=204)
    def give_back(job_id: str, tab: Key, row: Key) -> None:
        """Let others have a row that this `tab` was given and will not answer."""
        with holding(store_of(runs(job_id)), tab) as holds:
            holds.release(row)

    @app.get("/jobs/{job_id}/search")
    def search_rows(
        job_id: str,
        text: Annotated[str, Query(max_length=200, description='Words in any order, or a "phrase".')] = "",
        label: Annotated[str | None, Query(description="One of the reply's `labels`.")] = None,
        state: State | None = None,
        offset: Annotated[int, Query(ge=0)] = 0,
    ) -> Found:
        """Rows by their text, id, labels and notes."""
        return Search(*opened(job_id), text).found(label, state, offset)

    @app.post("/jobs/{job_id}/reviews", status_code=204)
    def record_review(job_id: str, entry: Entry, response: Response) -> None:
        """Record an answer, a skip or an undo. Choose its `id` at random: sending it again records nothing more.

        The header `Answer-Stands` is `false` if the answer was only kept beside another, which differs.
        """
        labels, known = opened(job_id)
        entry = checked(entry, labels, known)
        try:
            if entry.id not in known.entries:
                append_review(known.path, entry, labels.reviewed_task)
        except OSError as error:
            reason = error.strerror or "another process holds its lock"
            raise HTTPException(
                507, f"Cannot write to {known.path.name} ({reason}). Fix that, then try again."
            ) from None
        if entry.action == "answer":  # Read again, since another may have answered at the same moment.
            standing = labels.reviews(known.path, is_chosen=bool(reviews)).answers().get(entry.row, entry)
            stands = all(field.agrees(standing.output, entry.output) for field in labels.fields)
            response.headers["answer-stands"] = str(stands).lower()

    @app.get("/jobs/{job_id}/audit")
    def judge_figures(
        job_id: str,
        other: Annotated[
            str | None, Query(alias="reviews", description="A job whose reviews to use in place of this one's.")
        ] = None,
    ) -> Audit:
        """The judge's figures against the reviews of the random sample, with 95% intervals."""
        labels, known = opened(job_id, other)
        return audit(labels, reviewed_sample(labels, known))

    @app.get(
        "/jobs/{job_id}/examples", response_class=Response, responses={200: {"content": {"application/jsonl": {}}}}
    )
    def few_shot_examples(job_id: str) -> Response:
        """Reviewed rows as a task's `examples`, without the audit's and the test split's.

        The header `Examples-Notice`, percent-encoded, says who reviewed them and what was left out.
        """
        found = few_shot(*opened(job_id))
        headers = {"examples-notice": quote(found.describe())}
        return Response(b"".join(map(json_line, found.examples)), headers=headers, media_type="application/jsonl")
