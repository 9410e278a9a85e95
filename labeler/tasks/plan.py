"""What a step has to do, once its inputs are read and found sound."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from labeler.engine.questions import Work
from labeler.engine.rows import Results


@dataclass(slots=True)
class Report:
    """A step's statistics, and why it counts as failed, if it does."""

    text: str
    failure: str | None = None


@dataclass(slots=True)
class Plan:
    """`finish` writes the step's files from the results of `work`."""

    work: Work[Any]
    finish: Callable[[Results], Report]
    is_limited: bool


def too_many_failed(results: Results, max_failed_share: float) -> str | None:
    if results.failed <= max_failed_share * results.total:
        return None
    return (
        f"{results.failed} of {results.total} rows failed, over the {max_failed_share:.0%} that run.max_failed_share "
        f"allows. The commonest reason is {results.reasons.most_common(1)[0][0]}. The same command tries `error` rows "
        "again, and with --retry-failed (RETRY_FAILED=1 in Make) `invalid` and `refused` ones too."
    )
