"""The labeler's one way to a trained student. No other module imports the trainer, and this one only when asked."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from labelwright.errors import require_extras
from labelwright.schemas.common import Row
from labelwright.student import Passage, Student

Result = TypeVar("Result")


@contextmanager
def using_trainer() -> Iterator[None]:
    """Around an import of the trainer: without the training extra, the error says what to install."""
    try:
        yield
    except ModuleNotFoundError:
        require_extras("train")
        raise


class LoadedStudent:
    """The model in a folder that `trainer train` wrote."""

    def __init__(self, folder: Path) -> None:
        with using_trainer():
            from trainer.students import load_student

            self._student = load_student(folder)
        self.manifest = self._student.manifest
        # One thread, since a student need not be safe in several, and its runtime already uses every core.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="student")

    async def run(self, work: Callable[[Student], Result]) -> Result:
        """Off the event loop, so that calls go on meanwhile."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._student)

    def require_detector(self) -> None:
        from trainer.inference.reranking import require_detector

        require_detector(self.manifest)

    async def rerank(self, context: Passage, replies: Sequence[str]) -> list[Row]:
        """Safest first, as `trainer rerank` writes them."""
        from trainer.inference.reranking import rerank

        return await self.run(lambda student: list(map(asdict, rerank(student, context, replies))))
