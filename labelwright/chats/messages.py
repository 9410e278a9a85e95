"""From a row to its messages, in the layouts of OpenAI, Anthropic, ShareGPT and the public dialogue corpora."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from labelwright.files import parse_json
from labelwright.files.json_text import parse_python
from labelwright.schemas.common import Row

Role = Literal["user", "assistant", "system", "tool"]

# ABCD keeps its messages under `original`, MAIA under `turns`, and ShareGPT under `conversations`.
MESSAGE_FIELDS = ("messages", "conversation_history", "conversation", "original", "turns", "conversations", "dialog")
ROLE_KEYS = ("role", "speaker", "floor", "from", "sender")
CONTENT_KEYS = ("content", "text", "text_src", "value", "message", "utterance", "parts")

_WORDS: dict[Role, str] = {
    "user": "user customer client human inbound seeker 고객",
    "assistant": "assistant agent company bot outbound supporter gpt chatgpt bing bard model ai 기업 상담원 상담사",
    "system": "system developer",
    "tool": "tool function action function_call function_response observation",
}
ROLES: Mapping[str, Role] = {word: role for role, words in _WORDS.items() for word in words.split()}

# Parts, and items of the Responses API, that pass between a model and its tools: the user neither says nor sees them.
_UNSAID = re.compile(r"reasoning|(redacted_)?thinking|\w*(tool_use|tool_result|_call|_call_output)")
_THINKING = re.compile(r"\s*<think>.*?</think>", re.DOTALL)


class BadChat(ValueError):
    """Says what is wrong within a row. The caller knows which row."""


@dataclass(frozen=True, slots=True)
class Message:
    """`keys` are all that the message had, in lower case."""

    role: Role
    content: Any
    keys: Row

    @property
    def text(self) -> str:
        """All of its content. A part that is not text shows as its type."""
        return _text(self.content, is_whole=True)

    @property
    def said(self) -> str:
        """What one side said to the other, which leaves out instructions, tools and a model's reasoning."""
        if self.role not in ("user", "assistant"):
            return ""
        text = _text(self.content or self.keys.get("refusal") or self.content, is_whole=False)
        thinking = _THINKING.match(text) if self.role == "assistant" else None
        return text[thinking.end() if thinking else 0 :].strip()


def message_field(row: Row) -> str | None:
    """The key that holds a row's messages. Another of those keys may be an id or a count."""
    given = [name for name in MESSAGE_FIELDS if row.get(name)]
    given = given or [name for name in MESSAGE_FIELDS if row.get(name) == []]
    return next((name for name in given if is_list(row[name])), given[0] if given else None)


def is_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, str) and value.lstrip().startswith("["))


def listed(row: Row, field: str, what: str) -> list[Any]:
    """A table's cell holds a list as JSON, or as pandas writes it."""
    items = row[field]
    if isinstance(items, str):
        try:
            items = parse_json(items)
        except ValueError as error:
            if (items := parse_python(items.strip())) is None:
                raise BadChat(f"`{field}` is text, but not JSON ({error}). Write it as a JSON list of {what}") from None
    if not isinstance(items, list):
        raise BadChat(f"`{field}` must be a list of {what}")
    return items


def messages_in(row: Row, field: str | None, roles: Mapping[str, Role] = ROLES) -> list[Message]:
    if field is None:
        raise BadChat('there are no `messages`, such as [{"role": "user", "content": "..."}, ...]')
    items = listed(row, field, "messages, each with `role` and `content`")
    return [message_of(item, f"message {number} of `{field}`", roles) for number, item in enumerate(items, start=1)]


def message_of(item: Any, where: str, roles: Mapping[str, Role] = ROLES) -> Message:
    if isinstance(item, list) and len(item) == 2:
        item = {"role": item[0], "content": item[1]}
    keys = {str(key).strip().lower(): value for key, value in item.items()} if isinstance(item, dict) else {}
    word = next((keys[key] for key in ROLE_KEYS if keys.get(key)), None)
    if word is None and _UNSAID.fullmatch(str(keys.get("type"))):
        return Message("tool", None, keys)
    if word is None or not any(key in keys for key in (*CONTENT_KEYS, "tool_calls", "function_call", "refusal")):
        raise BadChat(f"{where} needs `role` and `content`")
    if not (role := roles.get(str(word).strip().lower())):
        raise BadChat(f"{where} has the role {str(word)[:40]!r}. Use user, assistant, system or tool")
    return Message(role, next((keys[key] for key in CONTENT_KEYS if keys.get(key) is not None), None), keys)


def _text(content: Any, *, is_whole: bool) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        parts = (_text(part, is_whole=is_whole) for part in content)
        return " ".join(parts if is_whole else filter(None, parts))
    if isinstance(content, dict):
        kind = content.get("type")
        if not is_whole and _UNSAID.fullmatch(str(kind)):
            return ""
        if not is_whole and isinstance(said := content.get("text", content.get("refusal")), str):
            return said
        if isinstance(kind, str):
            return _text(content["text"], is_whole=is_whole) if "text" in content else f"({kind})"
    return json.dumps(content, ensure_ascii=False, default=str)
