"""What became of a row, and of a job."""

from typing import Literal

Status = Literal["ok", "invalid", "refused", "truncated", "too_long", "error"]

# `stopped` can be resumed as it is, and `failed` has too many failed rows. Only the service queues, pauses or cancels.
JobState = Literal["queued", "running", "finished", "failed", "stopped", "paused", "cancelled"]
# A trial ends as `limited`. The service then pauses its job.
State = JobState | Literal["limited"]
