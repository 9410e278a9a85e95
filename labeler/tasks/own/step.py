"""One prompt of a user's task, with its examples, schema and votes, and a chain of them under `steps`."""

import json
from collections.abc import Sequence
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveInt, field_validator

from labeler.engine.images import Image
from labeler.engine.questions import Ask, Message, Request
from labeler.tasks.confidence import Confidence
from labeler.tasks.own.examples import example_messages
from labeler.tasks.own.images import Detail, Images, require_fit
from labeler.tasks.own.votes import VOTING_TEMPERATURE, Ballot, Majority
from labeler.tasks.replies.schema import load_schema
from labeler.tasks.replies.schema_parts import resolved, types_of
from labeler.tasks.replies.stand_ins import made_up
from labeler.tasks.task import Options
from labeler.tasks.templates.template import RowError, Template
from labelwright.errors import InputError
from labelwright.schemas.common import Row
from labelwright.settings import Settings, Temperature
from labelwright.settings.section import Section
from labelwright.terminal import notice, warn

# Some servers ignore `response_format`, so the prompt states the shape too.
_SHAPE = "Answer with JSON that follows this JSON Schema, and nothing else:\n"


class StepKeys(Section):
    system: str | None = None
    user: str | None = Field(None, min_length=1)
    reply_schema: dict[str, Any] | str | type[BaseModel] | None = Field(None, alias="schema")
    examples: list[dict[str, Any]] | None = None
    images: list[str] | None = Field(None, min_length=1)
    image_detail: Detail = "high"
    votes: PositiveInt = 1
    vote_on: list[str] | None = None
    temperature: Temperature | None = 0
    max_tokens: PositiveInt = 512

    @field_validator("reply_schema", mode="before")
    @classmethod
    def _not_a_list(cls, schema: Any) -> Any:
        if isinstance(schema, list):
            raise ValueError("must be a JSON Schema, such as {enum: [positive, negative]}, and not a list")
        return schema

    @field_validator("vote_on", "images", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names


class Step:
    _template = Template
    _load_schema = staticmethod(load_schema)

    def __init__(self, keys: StepKeys, folder: Path, where: str) -> None:
        if keys.user is None:
            raise InputError(f'{where}: there is no prompt. Add one, such as `user: "Review: {{{{ text }}}}"`.')
        self.keys, self.where = keys, where
        self._system = self._template(keys.system or "", f"{where}, `system`")
        self._user = self._template(keys.user, f"{where}, `user`")
        self.is_constant = self._user.constant is not None and self._system.constant is not None and not keys.images
        self.uses = [*self._system.uses, *self._user.uses]
        self.reads_cells = self._system.reads_cells or self._user.reads_cells
        self.schema = self._load_schema(keys.reply_schema, folder, where)
        self._shape = ""
        if self.schema.sent is not None:
            self._shape = ("\n\n" if keys.system else "") + _SHAPE + json.dumps(self.schema.sent, ensure_ascii=False)
        self._own_text = f"{keys.system or ''}{self._shape}{keys.user}"
        self._stand_in = cache(lambda: made_up(self.schema.shape(), keys.max_tokens))
        self._images: Images | None = None
        self._example_images: list[Image] = []
        asked = copy(self._user)
        if keys.images:  # An example's images set it apart, even if the text is always the same.
            asked.constant = None
        self._examples = example_messages(keys.examples or [], asked, self.schema, where)
        self.confidence = Confidence(self.schema.shape())
        self.odds_of: tuple[str, ...] = ()
        self._fixed_opening = None if self._system.constant is None else self._opening({})
        self.ballot = Ballot(self.schema.shape(), keys.vote_on, where) if keys.votes > 1 or keys.vote_on else None
        self._later_temperature = keys.temperature if "temperature" in keys.model_fields_set else VOTING_TEMPERATURE

    def find_images(self, model: str, folders: Sequence[Path], own_folder: Path) -> None:
        """The rows' files are in `folders`, and the examples' are beside the task. With no `folders`, none is read."""
        if not (columns := self.keys.images):
            return
        self._images = Images(columns, self.keys.image_detail, model, folders)
        beside = Images(columns, self.keys.image_detail, model, [own_folder] if folders else [])
        for number, example in enumerate(self.keys.examples or ()):
            try:
                images = beside.of(given if isinstance(given := example.get("input"), dict) else example)
                self._example_images += images
                require_fit(self._example_images)
            except RowError as error:
                raise InputError(f"{self.where}, example {number + 1}: {error}.") from None
            self._examples[2 * number]["images"] = " ".join(image.mark for image in images)

    def images_of(self, row: Row) -> list[Image]:
        return self._images.of(row) if self._images else []

    def explain_votes(self) -> None:
        if self.keys.votes == 1 or not self.ballot:
            return
        if self._later_temperature == 0:
            warn(
                f"{self.where}: votes at temperature 0 mostly repeat each other, so `confidence` will be too high. "
                "Leave `temperature` out, and every vote after the first is drawn at 1."
            )
        if self.ballot.compares_free_text:
            warn(
                f"{self.where}: no field is an enum, a boolean or an integer, so votes agree only if all their fields "
                "do. Name the label with `vote_on`."
            )
        elif self.ballot.ignored and not self.keys.vote_on:
            fields, ignored = ", ".join(map(".".join, self.ballot.fields)), ", ".join(self.ballot.ignored)
            notice(f"Votes are counted on {fields}, and not on {ignored}. `vote_on` changes that.")

    def _opening(self, fields: Row) -> list[Message]:
        system = self._system.render(fields) + self._shape
        return [{"role": "system", "content": system}, *self._examples] if system else self._examples

    def request(self, fields: Row, row: Row) -> Request:
        question = {"role": "user", "content": self._user.render(fields)}
        opening = self._opening(fields) if self._fixed_opening is None else self._fixed_opening
        keys = self.keys
        images: tuple[Image, ...] = ()
        if self._images:
            own = self.images_of(row)
            question["images"] = " ".join(image.mark for image in own)
            require_fit(images := (*self._example_images, *own))
        return Request(
            [*opening, question],
            self.schema.sent,
            keys.temperature,
            keys.max_tokens,
            stand_in=self._stand_in,
            template=self._own_text,
            odds_of=self.odds_of,
            images=images,
        )

    async def vote(self, request: Request, row: Row, ask: Ask) -> Majority:
        assert self.ballot
        return await self.ballot.held(
            self.keys.votes, request, self.schema.check_for(row), ask, self._later_temperature
        )


class _NamedStep(StepKeys):
    name: str = Field(pattern=r"^[^\W\d]\w*$")


class OwnOptions(Options, StepKeys):
    steps: list[_NamedStep] | None = Field(None, min_length=1)
    pairwise: list[str] | None = Field(None, min_length=2, max_length=2)


def chain_of(make: type[Step], file: OwnOptions, folder: Path, where: str, settings: Settings) -> dict[str, Step]:
    for key in ("system", "user", "reply_schema", "examples", "images"):
        if getattr(file, key) is not None:
            raise InputError(f"{where}: beside `steps`, `{key.removeprefix('reply_')}` is unused. Move it into a step.")
    steps: dict[str, Step] = {}
    assert file.steps
    for keys in file.steps:
        if keys.name in steps:
            raise InputError(f"{where}: two steps are called {keys.name}. Rename one.")
        shared = [key for key in ("temperature", "max_tokens", "image_detail") if key not in keys.model_fields_set]
        shared += ["max_tokens"] if settings.llm.max_tokens else []
        shared += ["votes", "vote_on"] if keys is file.steps[-1] else []
        own = keys.model_copy(update={key: getattr(file, key) for key in shared if key in file.model_fields_set})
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
            is_any_object = not fields and types_of(part) <= {"object"} and "enum" not in part
            if is_any_object or part.get("additionalProperties"):
                return
            names = ", ".join(fields)
            known = f"Its fields there are: {names}." if fields else "It has no fields there: see its `schema`."
            raise InputError(f"{where}: `steps.{'.'.join(path)}` is not in the reply of {name}. {known}")
        part = fields[key]
