"""The adapter for scored conversations: what a reviewer is shown of them, and asked."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from labeler.conversation.dialogue import case_of
from labeler.conversation.options import ConversationOptions
from labeler.tasks.templates.template import RowError
from labelwright.chats.messages import MESSAGE_FIELDS
from labelwright.files import read_yaml
from labelwright.labels.adapter import Adapter, Passage, message
from labelwright.labels.lines import leaves
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import LabelLine
from labelwright.settings import CONFIGS


class ConversationLines(Adapter):
    kind = "conversation"

    def field_schema(self, path: tuple[str, ...]) -> Row | None:
        if path == ("winner",):
            return {"enum": ["customer", "company", "tie"]}
        return {"type": "number"} if path[0].endswith("_scores") and path[-1] != "total" else None

    def passages(self, line: LabelLine) -> Iterator[Passage]:
        try:
            messages = case_of(line.input, _options()).messages
        except RowError:
            messages = []
        others = {name: value for name, value in line.input.items() if not (messages and name in MESSAGE_FIELDS)}
        yield from super().passages(LabelLine(input=others))
        yield from (message(each.speaker, each.text, f", turn {each.turn}") for each in messages)

    def grounds(self, line: LabelLine) -> Row:
        explanation = line.label.get("explanation") if isinstance(line.label, dict) else None
        return {"Explanation": explanation} | _evidence(line, ".reason")

    def quotes(self, line: LabelLine) -> list[Any]:
        return list(_evidence(line, ".quote").values())


@cache
def _options() -> ConversationOptions:
    return ConversationOptions.model_validate(read_yaml(CONFIGS / "tasks" / "conversation.yaml") | {"mask": False})


def _evidence(line: LabelLine, suffix: str) -> Row:
    found = leaves(line.extra.get("evidence"))
    return {name.removesuffix(suffix): text for name, text in found if name.endswith(suffix)}
