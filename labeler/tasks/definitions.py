"""From what the user names, a built-in kind or a task file, to a task."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from labeler.tasks import KINDS
from labeler.tasks.own.task import OwnTask
from labeler.tasks.own.task_file import own_definition
from labeler.tasks.scoring import Scorer
from labeler.tasks.task import Definition, Task
from labeler.tasks.voting import VotingTask
from labelwright.errors import InputError
from labelwright.files import parse_yaml, read_yaml
from labelwright.home import expand_home
from labelwright.settings import CONFIGS, Settings, read_prompts
from labelwright.terminal import notice


def read_definition(path: Path, changes: Mapping[str, Any]) -> Definition:
    """`changes` maps dotted keys to values. A kind stands for its task file, as if that were in the working folder."""
    if str(path) in KINDS:
        content: dict[str, Any] = {"kind": str(path)}
        for copy in filter(Path.is_file, [Path(f"{path}.yaml"), path / f"{path}.yaml"]):
            notice(f"This is the packaged {path} task. To use your copy, run `labeler run {copy}`.")
    elif path.suffix or path.is_file():
        content = read_yaml(path)
    else:
        raise InputError(f"{path} is not a task file, nor one of {', '.join(KINDS)}. Check the name.")
    kind = changes.get("kind", content.get("kind"))
    if kind is not None:
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f"{path}: `kind` must be one of {', '.join(KINDS)}. Leave it out of a task of your own.")
        content = parse_yaml(defaults_of(kind), f"{kind}.yaml") | content
    for key, value in changes.items():
        content = _with(content, key.split("."), value, key)
    if kind is None:
        return own_definition(path, content)
    folder = content.get("prompts")
    own = path.parent / expand_home(folder) if isinstance(folder, str) else None
    return Definition(path, content, prompts_of(kind, own))


def defaults_of(kind: str) -> str:
    """A built-in task's file, with its comments."""
    own: str | None = getattr(_module_of(kind), "DEFAULTS", None)
    return own or (CONFIGS / "tasks" / f"{kind}.yaml").read_text(encoding="utf-8")


def prompts_of(kind: str, own: Path | None = None) -> dict[str, str]:
    return read_prompts(kind, own, getattr(_module_of(kind), "PROMPTS", None))


def _module_of(kind: str) -> object:
    return resolve_name(KINDS[kind].task.partition(":")[0])


def _with(part: Any, keys: list[str], value: Any, whole_key: str) -> Any:
    """A copy, since a YAML alias may share the part with another. An item of a list goes by its name or position."""
    if not keys:
        return value
    key, *rest = keys
    if isinstance(part, dict | None):
        return {**(part or {}), key: _with((part or {}).get(key), rest, value, whole_key)}
    for position, item in enumerate(part if isinstance(part, list) else ()):
        if key == str(position) or (isinstance(item, dict) and item.get("name") == key):
            return [*part[:position], _with(item, rest, value, whole_key), *part[position + 1 :]]
    raise InputError(f"--set {whole_key}: the task has no part called '{key}' there. Check it against the task file.")


def build_task(definition: Definition, settings: Settings, *, has_input: bool = True) -> Task:
    """Without `has_input`, the rows are empty, and a user's prompt need read no field."""
    definition = definition.with_cap(settings.llm.max_tokens)
    if (kind := definition.content.get("kind")) is None:
        return OwnTask(definition, settings, has_input=has_input)
    task: Task = resolve_name(KINDS[kind].task)(definition)
    return VotingTask(task, task.options.votes) if task.options.votes > 1 else task


def scorer_of(kind: str) -> Scorer:
    if not (name := KINDS[kind].scorer):
        raise InputError(f"{kind} has no right answers to score against. `labeler compare` sets two runs side by side.")
    scorer: Scorer = resolve_name(name)
    return scorer
