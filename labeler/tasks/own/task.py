"""A user's own task: one prompt, or a chain of steps in which each may read the earlier ones."""

from functools import partial
from typing import Any

from labeler.engine.questions import Ask, Message, Outcome
from labeler.tasks.own.pairwise import POSITIONS, VERDICT, Pair
from labeler.tasks.own.step import OwnOptions, Step, chain_of
from labeler.tasks.own.votes import Majority
from labeler.tasks.replies.schema import as_json
from labeler.tasks.sources import without_id
from labeler.tasks.task import Definition, Labelled, Task
from labeler.tasks.templates.fields import in_row
from labeler.tasks.templates.template import RowError, fields_of
from labelwright.errors import InputError
from labelwright.schemas.common import Row
from labelwright.settings import Settings
from labelwright.terminal import warn

_GUESSED_KEYS = {
    "prompt": 'the prompt\'s key is `user`, as in `user: "Review: {{ text }}"`. Rename it.',
    "model": "a task names no model. Remove `model`, and give it with --model.",
    "generate": "this task generates rows. Run it with `labeler run` and --rows N, which says how many.",
}


class OwnTask(Task):
    _step = Step

    def __init__(
        self,
        definition: Definition,
        settings: Settings,
        *,
        keeps_instances: bool = False,
        has_input: bool = True,
        where: str = "",
    ) -> None:
        """With `keeps_instances`, a Pydantic class's output is its instance, and not JSON.

        Without `has_input`, the rows are empty, and a prompt need read no field.
        """
        where, folder = where or str(definition.path), definition.path.parent
        if guessed := _GUESSED_KEYS.keys() & definition.content:
            raise InputError(f"{where}: {_GUESSED_KEYS[min(guessed)]}")
        file = self.options = _with_verdict(definition.options(OwnOptions))
        if file.prompts is not None:
            raise InputError(
                f"{where}: `prompts` is for a built-in task. Add its `kind`, or write `user` in this file."
            )
        self._is_chain = file.steps is not None
        make = self._step
        self._steps = chain_of(make, file, folder, where, settings) if file.steps else {"": make(file, folder, where)}
        self.image_columns = [name for step in self._steps.values() for name in step.keys.images or ()]
        if self.image_columns and file.mask:
            raise InputError(
                f"{where}: masking cannot see into an image, so its personal details would be sent. Remove `images`, "
                "or turn masking off with --set mask=false."
            )
        for step in self._steps.values():
            step.find_images(settings.llm.model, definition.image_folders, folder)
            if has_input and step.is_constant:
                raise InputError(
                    f"{step.where}: the prompt uses no field of the row. Write one in double braces: {{{{ text }}}}."
                )
        *self._earlier, self._last = self._steps.values()
        # Logprobs come for every token, and a label that follows the model's own words is all but certain.
        reads_itself = self._is_chain and any(use.path[0] == "steps" for use in self._last.uses)
        if settings.llm.logprobs or not (self._last.confidence.has_free_text or reads_itself):
            self._last.odds_of = self._last.confidence.fields
        self.reads_cells = any(step.reads_cells for step in self._steps.values())
        self._is_plain = not self._is_chain and file.votes == 1
        self._keeps_instances = keeps_instances
        every_use = (use for step in self._steps.values() for use in step.uses)
        uses = [(in_row(use.path), use.need) for use in every_use if not (self._is_chain and use.path[0] == "steps")]
        if file.mask and any(path[:1] == ("id",) for path, _ in uses):
            raise InputError(
                f"{where}: the prompt uses `id`, which a masked run never sends. Take it out, or copy it to a column "
                "of another name, which is masked."
            )
        self._fields_of = _fields_without_id if file.mask and any(not path for path, _ in uses) else fields_of
        self.fields = list(dict.fromkeys([*(path[0] for path, _ in uses if path), *self.image_columns]))
        self.pair = None
        if file.pairwise:
            read = [*self.fields, *("row" for path, _ in uses if not path)]
            self.pair = Pair(file.pairwise, read, self._last.schema.shape(), where)
            self.fields = [*(name for name in self.fields if name not in POSITIONS), *file.pairwise]
        self.shown = self.fields if all(path for path, _ in uses) else None
        self.needs = {path[0] for path, need in uses if path and need == "branch"} - set(POSITIONS if self.pair else ())
        always = list(dict.fromkeys(path for path, need in uses if path and need == "always"))
        self._never_empty = list(dict.fromkeys(path[0] for path in always))
        self._later_with_images = [step for step in list(self._steps.values())[1:] if step.keys.images]
        self._never_missing = always if self._earlier else []
        # For one row, without second tries.
        self.calls = sum(step.keys.votes for step in self._steps.values()) * (2 if self.pair else 1)
        least = self.calls - self._last.keys.votes + 1
        if file.max_calls and file.max_calls < least:
            raise InputError(f"{where}: a row needs {least} calls to reach its last step. Raise `max_calls` to that.")

    def output_schema(self) -> dict[str, Any]:
        return self.pair.schema if self.pair else self._last.schema.shape()

    @property
    def is_sampled(self) -> bool:
        """Whether asking again may give another reply."""
        return any(step.keys.temperature != 0 for step in self._steps.values())

    def prompt_of(self, row: Row, steps: Row | None) -> list[Message] | None:
        """What the last step was asked, without its examples. None if no one text gave the output."""
        if self.pair or self._last.keys.images:
            return None
        fields = self._fields_of(row) | ({"steps": steps or {}} if self._is_chain else {})
        *opening, question = self._last.request(fields, row).messages
        return [*(message for message in opening if message["role"] == "system"), question]

    def explain(self) -> None:
        for step in self._steps.values():
            step.explain_votes()
        if self.options.max_calls and self.options.max_calls < (calls := self.calls):
            warn(
                f"max_calls allows {self.options.max_calls} of a row's {calls} calls. The other votes count as failed."
            )

    def check(self, row: Row) -> None:
        row = self.pair.in_order(row, self.pair.columns) if self.pair else row
        self._require_fields(row)
        next(iter(self._steps.values())).request(self._fields_of(row), row)
        for step in self._steps.values():
            step.schema.check_for(row)

    def _require_fields(self, row: Row) -> None:
        """Fail a row that has nothing to label, or that a later step would fail, while that still costs nothing."""
        for name in self._never_empty:
            value = row.get(name, 0)
            if value is None or (type(value) is str and (not value or value.isspace())):
                raise RowError(f"'{name}' is empty. If it may be, add `| default('')` to it in the template")
        for step in self._later_with_images:
            step.images_of(row)
        for path in self._never_missing:
            value = row
            for key in path:
                if not isinstance(value, dict):
                    break
                if key not in value:
                    raise RowError(f"the template needs a field that is missing or null ('{'.'.join(path)}')")
                value = value[key]

    async def label(self, row: Row, ask: Ask) -> Labelled:
        return await (self.pair.judge(row, partial(self._label, ask=ask)) if self.pair else self._label(row, ask))

    async def _label(self, row: Row, ask: Ask) -> Labelled:
        self._require_fields(row)
        step = self._last
        if self._is_plain:
            outcome = await ask(step.request(self._fields_of(row), row), step.schema.check_for(row))
            labelled = Labelled(outcome, step.confidence.of(outcome))
        else:
            labelled = await self._in_steps(row, ask)
        if step.schema.model and not self._keeps_instances:
            labelled.outcome.value = as_json(labelled.outcome.value)
        return labelled

    async def _in_steps(self, row: Row, ask: Ask) -> Labelled:
        values: Row = {}
        fields = self._fields_of(row) | ({"steps": values} if self._is_chain else {})
        majorities: list[Majority] = []
        for name, step in self._steps.items():
            try:
                request = step.request(fields, row)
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
        is_ok, is_voted = outcome.status == "ok", self._last.keys.votes > 1
        if is_ok:
            extra |= majorities[-1].keys() if is_voted else self._last.confidence.of(outcome) or {}
        if majorities:  # A chain is as sure as its least sure step.
            least = min(majorities, key=lambda majority: majority.confidence or 0)
            confidence = min(least.confidence or 0, extra.get("confidence", 1)) if is_ok else None
            extra |= {"confidence": confidence, "votes": least.counts}
        return Labelled(outcome, extra)


def _with_verdict(file: OwnOptions) -> OwnOptions:
    """A pairwise task's last reply has a schema unless the task gives it one."""
    last = file.steps[-1] if file.steps else file
    if not file.pairwise or last.reply_schema is not None:
        return file
    verdict = {"reply_schema": VERDICT}
    if file.steps:
        return file.model_copy(update={"steps": [*file.steps[:-1], last.model_copy(update=verdict)]})
    return file.model_copy(update=verdict)


def _fields_without_id(row: Row) -> Row:
    """For a prompt that shows the whole of a masked row, whose `id` may be an email or a phone number."""
    return fields_of(without_id(row))
