"""A user's own task: one prompt, or a chain of steps in which each may read the earlier ones."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import Field

from labeler.engine.questions import Ask, Outcome
from labeler.tasks.reply_schema import as_json, class_file
from labeler.tasks.schema_parts import resolved, types_of
from labeler.tasks.sources import masked
from labeler.tasks.task import Definition, Labelled, Options, Row, Task
from labeler.tasks.task_step import Step, StepKeys
from labeler.tasks.templates import RowError, fields_of
from labeler.tasks.votes import Majority
from labelwright.console import warn
from labelwright.errors import InputError
from labelwright.files import parse_json, read_yaml, validated
from labelwright.settings import Settings
from labelwright.tables import read_output
from labelwright.text import open_text

_MOST_EXAMPLES = 1000
_GUESSED_KEYS = {
    "prompt": 'the prompt\'s key is `user`, as in `user: "Review: {{ text }}"`. Rename it.',
    "model": "a task names no model. Remove `model`, and give it with --model.",
}


class _NamedStep(StepKeys):
    name: str = Field(pattern=r"^[^\W\d]\w*$")


class _TaskFile(Options, StepKeys):
    steps: list[_NamedStep] | None = Field(None, min_length=1)


def own_definition(path: Path, content: dict[str, Any]) -> Definition:
    """Takes in the schemas and examples from their files. Examples are masked if the rows are."""
    files: list[Path] = []

    def with_files(keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        if isinstance(schema := keys.get("schema"), str) and schema.lower().endswith((".json", ".yaml", ".yml")):
            files.append(path.parent / Path(schema).expanduser())
            keys = keys | {"schema": _read_schema(files[-1])}
        elif isinstance(schema, str):
            files.append(class_file(schema, path.parent))
        examples = keys.get("examples")
        found: Iterable[tuple[str, Row]]
        if isinstance(examples, str):
            files.append(path.parent / Path(examples).expanduser())
            found = read_output(files[-1])
        elif isinstance(examples, list) and all(isinstance(example, dict) for example in examples):
            found = [("", example) for example in examples]
        else:
            return keys
        rows = [row for _, row in (masked(lambda: iter(found)) if content.get("mask") else found)]
        if isinstance(examples, str) and not 0 < len(rows) <= _MOST_EXAMPLES:
            raise InputError(
                f"{files[-1]} has {len(rows):,} examples. Give 1 to {_MOST_EXAMPLES:,}: every call sends all."
            )
        return keys | {"examples": rows}

    content = with_files(content)
    if isinstance(content.get("steps"), list):
        content = content | {"steps": [with_files(step) for step in content["steps"]]}
    return Definition(path, content, files=tuple(files))


def _read_schema(path: Path) -> Any:
    if path.suffix.lower() != ".json":
        return read_yaml(path)
    with open_text(path) as file:  # Not as YAML, which refuses the tabs that often indent JSON.
        try:
            return parse_json(file.read())
        except ValueError as error:
            raise InputError(f"{path}: not valid JSON ({error}). Fix the schema there.") from None


class OwnTask(Task):
    _step = Step

    def __init__(self, definition: Definition, settings: Settings, *, keeps_instances: bool = False) -> None:
        """With `keeps_instances`, a Pydantic class's output is its instance, and not JSON."""
        where, folder = str(definition.path), definition.path.parent
        if guessed := _GUESSED_KEYS.keys() & definition.content:
            raise InputError(f"{where}: {_GUESSED_KEYS[min(guessed)]}")
        file = self.options = validated(definition.content, _TaskFile, where)
        if file.prompts is not None:
            raise InputError(
                f"{where}: `prompts` is for a built-in task. Add its `kind`, or write `user` in this file."
            )
        self._is_chain = file.steps is not None
        make = self._step
        self._steps = _chain(make, file, folder, where, settings) if file.steps else {"": make(file, folder, where)}
        *self._earlier, self._last = self._steps.values()
        self._is_plain = not self._is_chain and file.votes == 1
        self._keeps_instances = keeps_instances
        uses = [
            (_in_row(use.path), use.need)
            for step in self._steps.values()
            for use in step.uses
            if self._is_of_row(use.path)
        ]
        self.fields = list(dict.fromkeys(path[0] for path, _ in uses if path))
        self.needs = {path[0] for path, need in uses if path and need == "branch"}
        always = list(dict.fromkeys(path for path, need in uses if path and need == "always"))
        self._never_empty = list(dict.fromkeys(path[0] for path in always))
        self._never_missing = always if self._earlier else []
        least = sum(step.keys.votes for step in self._earlier) + 1
        if file.max_calls and file.max_calls < least:
            raise InputError(f"{where}: a row needs {least} calls to reach its last step. Raise `max_calls` to that.")

    def _is_of_row(self, path: tuple[str, ...]) -> bool:
        return path[0] != "steps" or not self._is_chain

    def output_fields(self) -> list[str]:
        shape = self._last.schema.shape()
        return list(resolved(shape, shape).get("properties", ()))

    def explain(self) -> None:
        for step in self._steps.values():
            step.explain_votes()
        calls = sum(step.keys.votes for step in self._steps.values())
        if self.options.max_calls and self.options.max_calls < calls:
            warn(
                f"max_calls allows {self.options.max_calls} of a row's {calls} calls. The other votes count as failed."
            )

    def check(self, row: Row) -> None:
        self._require_fields(row)
        next(iter(self._steps.values())).request(fields_of(row))

    def _require_fields(self, row: Row) -> None:
        """Fail a row that has nothing to label, or that a later step would fail, while that still costs nothing."""
        for name in self._never_empty:
            value = row.get(name, 0)
            if value is None or (type(value) is str and (not value or value.isspace())):
                raise RowError(f"'{name}' is empty. If it may be, add `| default('')` to it in the template")
        for path in self._never_missing:
            value = row
            for key in path:
                if not isinstance(value, dict):
                    break
                if key not in value:
                    raise RowError(f"the template needs a field that is missing or null ('{'.'.join(path)}')")
                value = value[key]

    async def label(self, row: Row, ask: Ask) -> Labelled:
        self._require_fields(row)
        step = self._last
        if self._is_plain:
            labelled = Labelled(await ask(step.request(fields_of(row)), step.schema.check_for(row)))
        else:
            labelled = await self._in_steps(row, ask)
        if step.schema.model and not self._keeps_instances:
            labelled.outcome.value = as_json(labelled.outcome.value)
        return labelled

    async def _in_steps(self, row: Row, ask: Ask) -> Labelled:
        values: Row = {}
        fields = fields_of(row) | ({"steps": values} if self._is_chain else {})
        majorities: list[Majority] = []
        for name, step in self._steps.items():
            try:
                request = step.request(fields)
            except RowError as error:
                outcome = Outcome("error", reason=str(error))
            else:
                if step.keys.votes > 1:
                    majorities.append(await step.vote(request, row, ask))
                    outcome = majorities[-1].outcome
                else:
                    outcome = await ask(request, step.schema.check_for(row))
            if outcome.status != "ok":
                outcome.reason = f"step {name}: {outcome.reason}" if name else outcome.reason
                break
            if step is not self._last:
                values[name] = as_json(outcome.value)
        extra: Row = {"steps": values} if self._earlier else {}
        if majorities:  # A chain is as sure as its least sure step.
            least = min(majorities, key=lambda majority: majority.confidence or 0)
            extra |= {"confidence": least.confidence if outcome.status == "ok" else None, "votes": least.counts}
        return Labelled(outcome, extra)


def _in_row(path: tuple[str, ...]) -> tuple[str, ...]:
    return path[1:] if path[0] == "row" else path


def _chain(make: type[Step], file: _TaskFile, folder: Path, where: str, settings: Settings) -> dict[str, Step]:
    for key in ("system", "user", "reply_schema", "examples"):
        if getattr(file, key) is not None:
            raise InputError(f"{where}: beside `steps`, `{key.removeprefix('reply_')}` is unused. Move it into a step.")
    given = {key: getattr(file, key) for key in file.model_fields_set}
    steps: dict[str, Step] = {}
    assert file.steps
    for keys in file.steps:
        if keys.name in steps:
            raise InputError(f"{where}: two steps are called {keys.name}. Rename one.")
        shared = [key for key in ("temperature", "max_tokens") if key not in keys.model_fields_set]
        shared += ["max_tokens"] if settings.llm.max_tokens else []
        shared += ["votes", "vote_on"] if keys is file.steps[-1] else []
        own = keys.model_copy(update={key: given[key] for key in shared if key in given})
        step = make(own, folder, f"{where}, step {keys.name}")
        for use in step.uses:
            if use.path[0] == "steps" and len(use.path) > 1:
                _check_reference(use.path[1:], steps, step.where)
        steps[keys.name] = step
    return steps


def _check_reference(path: tuple[str, ...], earlier: dict[str, Step], where: str) -> None:
    name, *keys = path
    if name not in earlier:
        known = f"Before it come: {', '.join(earlier)}." if earlier else "It is the first step."
        raise InputError(f"{where}: `steps.{name}` is not an earlier step. {known}")
    part = root = earlier[name].schema.shape()
    for key in keys:
        part = resolved(part, root)
        fields = part.get("properties", {})
        if key not in fields:
            is_open = part.get("additionalProperties") or (
                not fields and types_of(part) <= {"object"} and "enum" not in part
            )
            if is_open:
                return
            known = (
                f"Its fields there are: {', '.join(fields)}." if fields else "It has no fields there: see its `schema`."
            )
            raise InputError(f"{where}: `steps.{'.'.join(path)}` is not in the reply of {name}. {known}")
        part = fields[key]
