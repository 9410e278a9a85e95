"""The tasks that a server runs: its own, which it trusts, and a caller's, which it bounds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labeler.distil.cascade import Cascade
from labeler.engine.cost.tariff import tariff_for
from labeler.tasks import KINDS
from labeler.tasks.definitions import build_task, read_definition
from labeler.tasks.own.step import Step, StepKeys
from labeler.tasks.own.task import OwnTask
from labeler.tasks.own.task_file import own_definition
from labeler.tasks.replies.schema import ReplySchema, load_schema
from labeler.tasks.task import Definition, Task
from labeler.web.bodies import OPEN_KINDS, InlineTask
from labeler.web.sandbox.schema import bounded_schema
from labeler.web.sandbox.template import BoundedTemplate
from labelwright.errors import InputError
from labelwright.files import json_line, validated
from labelwright.settings import Settings

INLINE = "inline"
MOST_TASK_BYTES = 2**18

_MOST_EXAMPLE_CHARACTERS = 2 * MOST_TASK_BYTES
_WHERE = "task"


@dataclass(frozen=True)
class Chosen:
    name: str
    definition: Definition

    def build(self, settings: Settings) -> Task:
        if self.name != INLINE:
            return build_task(self.definition, settings)
        return _BoundedTask(self.definition.with_cap(settings.llm.max_tokens), settings)


def configured_tasks(settings: Settings, folder: Path) -> dict[str, Definition]:
    """Read and tried once, so that a slip shows when the server starts."""
    tasks = {name: read_definition((folder / path).absolute(), {}) for name, path in settings.service.tasks.items()}
    if INLINE in tasks:
        raise InputError(f"service.tasks: '{INLINE}' is what a caller's own task is called. Choose another name.")
    for definition in tasks.values():
        build_task(definition, settings)
    return tasks


def configured_students(settings: Settings, folder: Path, tasks: Mapping[str, Definition]) -> dict[str, Cascade]:
    """By their tasks' names. Only the config names a folder: a caller never can."""
    students = {}
    for name, path in settings.service.students.items():
        if name not in tasks:
            raise InputError(f"service.students: '{name}' is not in service.tasks. Add its task file there.")
        students[name] = Cascade((folder / path).absolute(), is_shared=True)
        students[name].require_fit(build_task(tasks[name], settings), settings)
    return students


def choose(task: Any, configured: Mapping[str, Definition]) -> Chosen:
    if isinstance(task, str) and task in configured:
        return Chosen(task, configured[task])
    if isinstance(task, str):
        task = {"kind": task}
    if not isinstance(task, dict):
        raise InputError('task: give a name, or a definition such as {"user": "Review: {{ text }}"}.')
    if len(json_line(task)) > MOST_TASK_BYTES:
        raise InputError(f"task: it is over {MOST_TASK_BYTES >> 10} KiB. Shorten it, or put it in `service.tasks`.")
    if "kind" not in task:
        validated(task, InlineTask, _WHERE)
        return Chosen(INLINE, own_definition(Path(_WHERE), task))
    kind = str(task["kind"])[:60]
    if kind in KINDS and kind not in OPEN_KINDS:
        raise InputError(f"task: {kind} reads the server's files, so it needs a task file in `service.tasks` there.")
    if kind not in OPEN_KINDS:
        known = ", ".join(dict.fromkeys([*configured, *OPEN_KINDS]))
        raise InputError(f"task: there is none called {kind!r}. Give a definition, or one of: {known}.")
    validated(task, OPEN_KINDS[kind], _WHERE)
    return Chosen(kind, read_definition(Path(kind), task))


def allowed_budget(asked: float | None, settings: Settings) -> float | None:
    """The server's own budget is each job's default, and its ceiling."""
    most = settings.run.budget
    if asked is not None and most is not None and asked > most:
        raise InputError(f"budget: this server allows a job ${most:g}. Ask for no more than that.")
    budget = most if asked is None else asked
    if budget is not None and not tariff_for(settings.with_value("run.budget", budget)).is_known():
        raise InputError(f"budget: the price of {settings.llm.model} is not known. Add it to the server's `prices`.")
    return budget


class _BoundedStep(Step):
    _template = BoundedTemplate

    def __init__(self, keys: StepKeys, folder: Path, where: str) -> None:
        super().__init__(keys, folder, where)
        if sum(len(message["content"]) for message in self._examples) > _MOST_EXAMPLE_CHARACTERS:
            raise InputError(f"{where}: its examples make over {_MOST_EXAMPLE_CHARACTERS:,} characters. Give fewer.")

    @staticmethod
    def _load_schema(schema: Any, folder: Path, where: str) -> ReplySchema:
        return bounded_schema(schema, where) if isinstance(schema, dict) else load_schema(None, folder, where)


class _BoundedTask(OwnTask):
    _step = _BoundedStep
