"""From a row to its case: clean messages in numbered turns, each side's objective, and the scenario."""

import html
import json
import re
from dataclasses import dataclass
from typing import Literal

from labeler.conversation.options import ConversationOptions
from labeler.masking import mask_row
from labeler.masking.spelling import ENTITY, normalized
from labeler.tasks.templates.template import RowError
from labelwright.chats.messages import BadChat, Role, message_field, messages_in
from labelwright.schemas.common import Row
from labelwright.schemas.conversation import SIDES, Side
from labelwright.tables.names import folded

Speaker = Side | Literal["system"]

SETTING_FIELDS = {
    "customer_objective": ("customer_objective",),
    "company_objective": ("company_objective",),
    "scenario": ("scenario", "scenario_context"),
}
_SPEAKERS: dict[Role, Speaker] = {"user": "customer", "assistant": "company", "system": "system", "tool": "system"}

# Only tags that HTML has, since a customer may well write "a<b and c>d" or "<order number>".
_ATTRIBUTES = r"(?:\s{1,20}[\w-]{1,40}=[^<>]{0,2000}+)?\s?/?>"
_BLOCK_TAG = re.compile(rf"</?(?:p|br|hr|div|li|ul|ol|table|tr|td|th|h[1-6]|blockquote|html|body){_ATTRIBUTES}", re.I)
_INLINE_TAG = re.compile(rf"</?(?:a|b|i|u|em|strong|span|font|img|code|pre|small){_ATTRIBUTES}", re.I)
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\u202a-\u202e\u2066-\u2069\ufeff]")
# Open models' servers read such a mark as the end of a message, even inside quotes.
_CONTROL_TOKEN = re.compile(r"<(?=[|\uff5c]|/?s>|(?:start|end)_of_turn>)|\[(?=/?INST\])")


@dataclass(frozen=True)
class Message:
    turn: int
    speaker: Speaker
    text: str


@dataclass(frozen=True)
class Case:
    messages: list[Message]
    customer_objective: str
    company_objective: str
    scenario: str

    @property
    def turns(self) -> int:
        return self.messages[-1].turn


def case_of(row: Row, options: ConversationOptions) -> Case:
    spoken = _spoken(row)
    given = {name: _setting(row, keys) for name, keys in SETTING_FIELDS.items()}
    texts = [text for _, text in spoken]
    if options.mask:
        # Taking out the markup may have joined the pieces of a number that the row's masking did not know.
        texts, given = mask_row({**row, "cleaned": [texts, given]})["cleaned"]
    setting = {name: text or getattr(options, name) for name, text in given.items()}
    return Case(_numbered([speaker for speaker, _ in spoken], texts), **setting)


def _numbered(speakers: list[Speaker], texts: list[str]) -> list[Message]:
    """A turn starts when the customer speaks after an answer, so a greeting belongs to the first."""
    messages, turn, has_asked, is_answered = [], 1, False, False
    for speaker, text in zip(speakers, texts, strict=True):
        if speaker == "customer":
            turn, has_asked, is_answered = turn + is_answered, True, False
        elif speaker == "company":
            is_answered = has_asked
        messages.append(Message(turn, speaker, text))
    return messages


def _spoken(row: Row) -> list[tuple[Speaker, str]]:
    try:
        messages = messages_in(row, field := message_field(row))
    except BadChat as error:
        raise RowError(str(error)) from None
    spoken = [(_SPEAKERS[message.role], text) for message in messages if (text := _cleaned(message.text))]
    for role, side in _SPEAKERS.items():
        if side in SIDES and not any(speaker == side for speaker, _ in spoken):
            raise RowError(f"the {side} (role `{role}`) says nothing in `{field}`, so it cannot be scored")
    return spoken


def _setting(row: Row, keys: tuple[str, ...]) -> str:
    """A row sent to the service has passed no reader, and a missed key would give way to the default unseen."""
    given = {folded(key): value for key, value in row.items() if value}
    value = next((given[key] for key in map(folded, keys) if key in given), "")
    return _cleaned(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))


def _cleaned(text: str) -> str:
    """One line, without markup."""
    text = _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", text))
    text = _UNSEEN.sub("", ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    return " ".join(normalized("NFC", _CONTROL_TOKEN.sub(r"\g<0> ", text)).split())
