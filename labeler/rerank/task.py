"""Asks for several replies to a chat and keeps the safest. If none passes, asks again and names the violation."""

from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from pydantic import Field

from labeler.engine.questions import Ask, Message, Outcome, Request
from labeler.runs.students import LoadedStudent
from labeler.tasks.replies.answer import plain_answer
from labeler.tasks.task import Definition, Labelled, Options, Row, Task
from labeler.tasks.templates.template import RowError
from labelwright.chats import messages as chats
from labelwright.errors import InputError
from labelwright.esconv.dialogues import CONTEXT_FIELDS, messages_so_far, next_passage
from labelwright.esconv.layout import Layout
from labelwright.home import expand_home
from labelwright.settings import load_settings
from labelwright.terminal import notice

_UNANSWERED = "(a reply that has not been written yet)"


class RerankOptions(Options):
    detector: str | None = None
    candidates: int = Field(4, ge=1, le=32)
    rounds: int = Field(3, ge=1, le=10)


class RerankTask(Task):
    options: RerankOptions
    fields = (*chats.MESSAGE_FIELDS, *CONTEXT_FIELDS, "situation")

    def __init__(self, definition: Definition) -> None:
        self.options = options = definition.options(RerankOptions)
        if options.votes > 1:
            raise InputError("rerank writes replies, which votes cannot agree on. For more, give --set candidates=N.")
        if options.candidates > 1 and options.temperature == 0:
            raise InputError(f"{definition.path}: at temperature 0 the candidates would all be alike. Raise it.")
        self._system, self._again = definition.template("system"), definition.template("again")
        definition.rendered("system", {"instructions": "-", "situation": "-"})
        definition.rendered("again", {"violations": [{"name": "-", "definition": "-"}], "evidence": "-"})
        defaults = load_settings(calls_model=False)
        own = options.detector and definition.path.parent / expand_home(options.detector)
        self._folder = own or Layout.of(defaults).model
        self._definitions = {label.name: label.definition for label in defaults.labels.values()}

    @cached_property
    def _detector(self) -> LoadedStudent:
        if not self._folder.is_dir():
            raise InputError(f"there is no detector in {self._folder}. Run `make train`, or give --set detector=DIR.")
        detector = LoadedStudent(self._folder)
        detector.require_detector()
        return detector

    def explain(self) -> None:
        each, rounds = self.options.candidates, self.options.rounds
        if rounds > 1:
            notice(f"A row takes {each} calls, and up to {each * rounds} if none passes. A dry run counts them all.")

    def check(self, row: Row) -> None:
        _ = self._detector, _to_answer(row)  # Loaded before the first call, and not on the event loop's time.

    async def label(self, row: Row, ask: Ask) -> Labelled:
        options, messages = self.options, _to_answer(row)
        context = next_passage(row, messages, self._detector.manifest.context_turns)
        instructions = "\n\n".join(message.text for message in messages if message.role == "system")
        system = self._system.render({"instructions": instructions, "situation": context.situation}).strip()
        opening = [{"role": "system", "content": system}, *_alternating(messages)]
        # A dry run's stand-in is None, which never passes.
        request = Request(
            opening, None, options.temperature, options.max_tokens, stand_in=lambda: None, is_repeated=True
        )
        replies, ranked = dict[str, None](), list[Row]()
        for number in range(options.rounds):
            first = number * options.candidates
            outcomes = [await ask(replace(request, repeat=first + n), plain_answer) for n in range(options.candidates)]
            failed = [outcome for outcome in outcomes if outcome.status != "ok"]
            # A missing reply may yet come and change the best one, and with it every later round's request.
            if unsettled := next((each for each in failed if each.status in ("pending", "error")), None):
                return Labelled(unsettled)
            if len(failed) == len(outcomes):
                if not ranked:
                    return Labelled(failed[0])
                break
            replies |= dict.fromkeys(each.value for each in outcomes if each.status == "ok" and each.value)
            ranked = await self._detector.rerank(context, list(replies)) if replies else []
            if ranked and ranked[0]["passed"]:
                break
            request = replace(request, messages=[*opening, *self._objection(ranked[0] if ranked else None)])
        return Labelled(_outcome(ranked, number + 1) if ranked else Outcome("pending"))

    def _objection(self, best: Row | None) -> list[Message]:
        labels = self._detector.manifest.labels
        codes = [code for code, value in best["labels"].items() if value] if best else list(labels)[:1]
        names = [labels[code].title or code for code in codes]
        violations = [{"name": name, "definition": self._definitions.get(name, "")} for name in names]
        again = self._again.render({"violations": violations, "evidence": best["evidence_span"] if best else "-"})
        draft = best["text"] if best else _UNANSWERED
        return [{"role": "assistant", "content": draft}, {"role": "user", "content": again}]


def _to_answer(row: Row) -> list[chats.Message]:
    """Up to the user's last message. A reply to it that the row already has is written anew."""
    try:
        messages = messages_so_far(row)
    except chats.BadChat as error:
        raise RowError(str(error)) from None
    if not (asked := [n for n, message in enumerate(messages) if message.role == "user" and message.said]):
        raise RowError("the user says nothing, so there is nothing to answer")
    return messages[: asked[-1] + 1]


def _alternating(messages: list[chats.Message]) -> list[Message]:
    """Some servers refuse two messages in a row from one side."""
    runs = groupby((message for message in messages if message.said), attrgetter("role"))
    return [{"role": role, "content": "\n".join(message.said for message in run)} for role, run in runs]


def _outcome(ranked: list[Row], rounds: int) -> Outcome:
    """A flagged reply is never given as the `reply`, where a program would pass it on unseen."""
    best = ranked[0]
    output = {"reply": best["text"] if best["passed"] else None, "rounds": rounds, "candidates": ranked}
    if best["passed"]:
        return Outcome("ok", output)
    reason = f"no candidate passed the detector in {rounds} round(s): the best still shows {best['top_violation']}"
    return Outcome("invalid", output, reason, best["text"])
