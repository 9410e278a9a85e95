"""One conversation's way: prepare it, have it analysed, build the prompt, have it rated, and work out the result."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

from labeler.conversation.checks import Transcript, check_analysis, check_evaluation
from labeler.conversation.dialogue import SETTING_FIELDS, Case, Message, case_of
from labeler.conversation.options import ConversationOptions
from labeler.conversation.result import result_of
from labeler.engine.questions import Ask, Outcome, Request
from labeler.tasks.task import Definition, Labelled, Task
from labelwright.chats.messages import MESSAGE_FIELDS
from labelwright.errors import InputError
from labelwright.schemas.common import Row, Schema
from labelwright.schemas.conversation import FINDINGS, SIDES, Guide, analysis_schema, evaluation_schema, sketch

# The templates are tried on these before any call.
_TRIAL_CASE = Case([Message(1, side, f"{side} speaking") for side in SIDES], "-", "-", "-")
_TRIAL_ANALYSIS = {
    **{name: [{"turn": 1, "text": "words"}] for name in FINDINGS},
    "emotion_analysis": dict.fromkeys(SIDES, "words"),
    "preliminary_assessment": {"summary": "words", "customer_goal_met": 0, "company_goal_met": 0},
}


class ConversationTask(Task):
    options: ConversationOptions
    fields = (*MESSAGE_FIELDS, *chain(*SETTING_FIELDS.values()))
    vote_on = ("winner",)

    def __init__(self, definition: Definition) -> None:
        self.options = definition.options(ConversationOptions)
        self._criteria = self.options.rubric.criteria()
        self._case, self._context = definition.template("case"), definition.template("context")
        self._analysis = self._opening(definition, "analysis", analysis_schema())
        self._evaluation = self._opening(definition, "evaluation", evaluation_schema(self._criteria))
        definition.rendered("context", _TRIAL_ANALYSIS)
        if _TRIAL_CASE.messages[0].text not in definition.rendered("case", _fields(_TRIAL_CASE)):
            raise InputError(f"{definition.path}: case.jinja leaves out the conversation. Loop over `messages` in it.")

    def _opening(self, definition: Definition, name: str, schema: Schema) -> Request:
        """What is the same for every row comes first, so that providers can cache it."""
        options = self.options
        fields = {"rubric": options.rubric.model_dump(), "language": options.language, "shape": sketch(schema)}
        system = {"role": "system", "content": definition.rendered(name, fields)}
        return Request([system], schema, options.temperature, options.max_tokens)

    def check(self, row: Row) -> None:
        case_of(row, self.options)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        case = case_of(row, self.options)
        shown = self._case.render(_fields(case))
        request = _request(self._analysis, shown, lambda: analysis_schema(Guide(case.turns, {})))
        analysed = await ask(request, partial(check_analysis, turns=case.turns))
        if analysed.status != "ok":
            return Labelled(_failed("context analysis", analysed))

        analysis, transcript = analysed.value.reply.model_dump(), Transcript(case)
        context = {"context_analysis": {"total_turns": case.turns, **analysis}}
        user = f"{shown}\n{self._context.render(analysis)}"
        request = _request(self._evaluation, user, partial(self._guide, transcript))
        evaluated = await ask(request, partial(check_evaluation, criteria=self._criteria, transcript=transcript))
        if evaluated.status != "ok":
            return Labelled(_failed("evaluation", evaluated), context)
        output, grounds = result_of(analysed.value, evaluated.value, transcript, self.options)
        return Labelled(replace(evaluated, value=output), grounds | context)

    def _guide(self, transcript: Transcript) -> Schema:
        excerpts = {side: transcript.excerpts(side) for side in SIDES}
        return evaluation_schema(self._criteria, Guide(transcript.turns, excerpts))


def _fields(case: Case) -> Row:
    return {**vars(case), "turns": case.turns}


def _request(opening: Request, user: str, guide: Callable[[], Schema]) -> Request:
    return replace(opening, messages=[*opening.messages, {"role": "user", "content": user}], guide=guide)


def _failed(stage: str, outcome: Outcome) -> Outcome:
    return replace(outcome, reason=outcome.reason and f"{stage}: {outcome.reason}")
