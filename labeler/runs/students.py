"""The labeler's one way to a trained student. No other module imports the trainer, and this one only when asked."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from labelwright.errors import require_extras
from labelwright.files import digest_of
from labelwright.outputs.sharing import bare
from labelwright.schemas.common import Row, Schema
from labelwright.settings import Settings
from labelwright.student import Manifest, Passage, Student

if TYPE_CHECKING:
    from trainer.selection.chooser import Chooser as Chooser

Result = TypeVar("Result")
# How sure a student is that the LLM would give its output, and that output.
Answer = tuple[float, Any]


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
            from trainer.model_folder import MANIFEST, current
            from trainer.students import load_student

            self._student = load_student(folder)
        self.digest = digest_of(current(folder) / MANIFEST)
        self.manifest = self._student.manifest
        # One thread, since a student need not be safe in several, and its runtime already uses every core.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="student")

    async def run(self, work: Callable[[Student], Result]) -> Result:
        """Off the event loop, so that calls go on meanwhile."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._student)

    def answers(self, texts: Sequence[str]) -> list[Answer]:
        """Of a student that learned from a table."""
        from trainer.inference.scoring import judge, windows

        judged = (judge(self._student, list(map(Passage, window))) for window in windows(texts))
        return [(sure, each.output(n)) for each in judged for n, sure in enumerate(each.agreement.tolist())]

    def require_detector(self) -> None:
        from trainer.inference.reranking import require_detector

        require_detector(self.manifest)

    async def rerank(self, context: Passage, replies: Sequence[str]) -> list[Row]:
        """Safest first, as `trainer rerank` writes them."""
        from trainer.inference.reranking import rerank

        return await self.run(lambda student: list(map(asdict, rerank(student, context, replies))))

    async def rerank_row(self, row: Row, where: str) -> list[Row]:
        """Of a row with a conversation and its `candidates`."""
        from trainer.inference.reranking import rerank_row

        return await self.run(lambda student: list(map(asdict, rerank_row(student, row, where))))

    async def predict(self, rows: Sequence[Any], most: int) -> list[Row]:
        """The first `most` of the lines that `trainer predict` would write."""
        from trainer.data import rows_of
        from trainer.inference.api import Detector
        from trainer.inference.predictions import record_of

        found = await self.run(lambda student: list(islice(Detector(student).predict(rows), most)))
        return [record_of(prediction, rows_of(self.manifest).top_key) for prediction in found]


def manifest_in(folder: Path) -> Manifest | None:
    """None if the folder holds no finished model."""
    with using_trainer():
        from trainer.model_folder import MANIFEST, current, read_manifest

    return read_manifest(folder) if (current(folder) / MANIFEST).is_file() else None


def learnable_fields(schema: Schema) -> tuple[list[str], list[str]]:
    """The fields of an output that list their values, as training names them, and the others."""
    from trainer.data.task_fields import declared_in
    from trainer.selection.questions import closed_fields

    return list(closed_fields(schema)), [name for name, field in declared_in(schema).items() if not field.options]


def values_by_field(schema: Schema) -> dict[str, tuple[bool, set[str]]]:
    """For each field of an output, whether it is a list, and the values that it may hold, if they are listed."""
    from trainer.data.task_fields import declared_in

    return {
        name: (field.is_list, set(map(repr, [*field.options, *[None] * bool(field.options and field.nullable)])))
        for name, field in declared_in(schema).items()
    }


def differ(outputs: Sequence[Any], schema: Schema) -> bool:
    """In any field that can be learned."""
    from trainer.selection.questions import Question

    return any(len({*question.classes(outputs).tolist()}) > 1 for question in Question.all_of(schema))


def chooser(texts: Mapping[int, str], schema: Schema, settings: Settings, cache: Path) -> "Chooser":
    from trainer.selection.chooser import Chooser

    return Chooser(texts, schema, settings, cache)


def require_room_for_model(folder: Path) -> None:
    from trainer.model_folder import ModelFolder

    ModelFolder(folder, "train_table", []).check()


def thorough(texts: Sequence[str], settings: Settings) -> Settings:
    """For a student of these texts that is to stand in front of the LLM."""
    from trainer.students.classifier.choosing import thorough_recipe

    return settings.model_copy(update={"train": thorough_recipe(texts, settings.train)})


def train(
    labels: Path,
    folder: Path,
    texts: Sequence[str],
    fields: Sequence[str],
    held_out: list[Row] | None,
    settings: Settings,
) -> LoadedStudent:
    """On an output of a run, with its reviews, but for the texts of `held_out`.

    With None, a share is held out, and the report on it goes beside the folder.
    """
    from trainer.api import train

    teacher = bare(settings.llm.model)
    train(labels, folder, text=texts, label=fields, held_out=held_out, labelled_by=teacher, config=settings)
    return LoadedStudent(folder)


def certified_cutoff(
    others: Sequence[float], sample: Sequence[tuple[float, bool]], agreement: float
) -> tuple[float, float | None]:
    """The bound's confidence, and any cutoff. `sample` has how sure the student was, and whether it agreed."""
    import numpy as np

    from trainer.inference.certify import RISK, certify

    sureness, agrees = np.array([row[0] for row in sample]), np.array([row[1] for row in sample], bool)
    certificate = certify(np.array(others), sureness, agrees, list(map(str, range(len(sample)))), agreement)
    return 1 - RISK, certificate.cutoff if certificate else None
