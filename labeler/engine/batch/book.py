"""The batches that a journal tells of, and that have not been collected in full."""

from dataclasses import dataclass

from labeler.engine.batch.service import Habits, Upload
from labeler.engine.journal import Entry


@dataclass(slots=True)
class OpenBatch:
    # The number of its hold on the budget.
    number: int
    step: str
    provider: str
    model: str
    upload: Upload
    requests: int
    tokens: int
    habits: Habits
    # None until the provider is known to have made it.
    id: str | None = None
    collected: int = 0


class BatchBook:
    def __init__(self) -> None:
        self.open: dict[int, OpenBatch] = {}
        self.habits: dict[tuple[str, str], Habits] = {}

    def record(self, entry: Entry) -> None:
        if "batch" not in entry:
            return
        number = entry["batch"]
        if about := entry.get("submitting"):
            self.open[number] = OpenBatch(number, entry["step"], **{**about, "upload": Upload(*about["upload"])})
        if batch := self.open.get(number):
            batch.id = entry.get("id", batch.id)
            batch.collected = entry.get("answer", batch.collected)
            self.habits[batch.provider, batch.model] = entry.get("habits", batch.habits)
            if "ended" in entry:
                del self.open[number]
