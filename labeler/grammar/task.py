"""Asks for one sentence's correction, in one of seven ways."""

from dataclasses import replace
from functools import partial
from math import ceil, floor
from typing import Any, Literal

from pydantic import BaseModel, NonNegativeFloat, field_validator

from labeler.engine.questions import Ask, Invalid, Outcome, Request
from labeler.grammar.corrections import apply_rules, strip_metadata
from labeler.grammar.sentences import RIGHT, WRONG, composed, sentence_in
from labeler.tasks.replies.answer import model_answer, plain_answer
from labeler.tasks.task import Definition, Labelled, Options, Task
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError
from labelwright.schemas.common import Row, Schema, strict_object

Variant = Literal["json", "one_example", "zero_shot", "four_examples", "particles", "chain_of_thought", "two_turns"]


class GrammarOptions(Options):
    variant: Variant = "json"
    rules: bool = True
    length_guard: tuple[NonNegativeFloat, NonNegativeFloat] | None = (0.6, 1.5)

    @field_validator("length_guard")
    @classmethod
    def _lets_an_unchanged_sentence_pass(cls, guard: tuple[float, float] | None) -> tuple[float, float] | None:
        if guard and not guard[0] <= 1 <= guard[1]:
            raise ValueError("give the shortest and longest share of the original, around 1, such as [0.6, 1.5]")
        return guard


class _Reply(BaseModel):
    corrected: str


class GrammarTask(Task):
    options: GrammarOptions
    fields = (*WRONG, *RIGHT)
    shown = WRONG
    vote_on = ("corrected",)

    def __init__(self, definition: Definition) -> None:
        self.options = definition.options(GrammarOptions)
        self._user = definition.template("sentence")
        self._system = "\n\n".join(definition.rendered(name, {}) for name in ("role", self.options.variant))
        self._second_turn = definition.rendered("second_turn", {})
        definition.rendered("sentence", {"sentence": ""})
        if self._user.constant is not None:
            raise InputError(f"{definition.path}: sentence.jinja leaves out the sentence. Add {{{{ sentence }}}}.")

    def check(self, row: Row) -> None:
        _original(row)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        original = _original(row)
        sentence = composed(original)
        outcome = await self._correct(sentence, ask)
        if outcome.status == "pending":
            return Labelled(outcome)
        if outcome.status != "ok":
            return Labelled(replace(outcome, value={"corrected": original}))
        is_unchanged = outcome.value == sentence
        corrected = apply_rules(sentence) if is_unchanged and self.options.rules else outcome.value
        extra = {"by_rule": True} if corrected != outcome.value else None
        return Labelled(replace(outcome, value={"corrected": corrected}), extra)

    async def _correct(self, sentence: str, ask: Ask) -> Outcome:
        messages = [
            {"role": "system", "content": self._system},
            {"role": "user", "content": self._user.render({"sentence": sentence})},
        ]
        request = Request(messages, None, self.options.temperature, self.options.max_tokens)
        if self.options.variant == "json":
            request = replace(request, schema=_schema(), guide=partial(self._guide, sentence))
        elif self.options.variant == "two_turns":
            findings = await ask(request, _findings)
            if findings.status != "ok":
                return findings
            turns = [{"role": "assistant", "content": findings.value}, {"role": "user", "content": self._second_turn}]
            request = replace(request, messages=messages + turns)
        return await ask(request, partial(self._read_reply, sentence))

    def _read_reply(self, sentence: str, reply: str) -> str:
        is_json = self.options.variant == "json" or ('"corrected"' in reply and '"corrected"' not in sentence)
        text = model_answer(reply, _Reply).corrected if is_json else plain_answer(reply)
        corrected = strip_metadata(composed(text), sentence)
        if not corrected:
            raise Invalid("the reply holds no corrected sentence")
        guard, ratio = self.options.length_guard, len(corrected) / len(sentence)
        if guard and not guard[0] <= ratio <= guard[1]:
            raise Invalid(
                f"the correction is {ratio:.0%} as long as the sentence, outside {guard[0]:.0%} to {guard[1]:.0%}. "
                "Give the whole sentence, with only its errors changed"
            )
        return corrected

    def _guide(self, sentence: str) -> dict[str, Any]:
        if not (guard := self.options.length_guard):
            return _schema(minLength=1)
        return _schema(minLength=ceil(guard[0] * len(sentence)), maxLength=floor(guard[1] * len(sentence)))


def _original(row: Row) -> str:
    if (sentence := sentence_in(row, WRONG)) is None:
        raise RowError(f"there is no sentence in `{WRONG[0]}` or `{WRONG[1]}`")
    return sentence


def _findings(reply: str) -> str:
    """Never fails, so that the third and last call is kept for the correction."""
    try:
        return plain_answer(reply)
    except Invalid:
        return "-"


def _schema(**limits: int | str) -> Schema:
    return strict_object(corrected={"type": "string", **limits})
