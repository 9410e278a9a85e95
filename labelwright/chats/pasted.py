"""One conversation as someone pastes it: lines that start with a speaker, or JSON."""

import re

from labelwright.chats.messages import ROLES, BadChat
from labelwright.files import parse_json
from labelwright.schemas.common import Row

# `User:`, `**User:**`, `[User]`, and ChatGPT's `You said:`.
_SPEAKER = re.compile(r"\s*(?:\[(\w+)\]\s*[:\uff1a]?|[*_#\s]*+([^\W_]+)(?: said)?[*_\s]*+[:\uff1a](?:\*\*|__)?)(.*)")
_ROLES = {
    **{word: role for word, role in ROLES.items() if role != "tool"},
    **dict.fromkeys(["you", "me", "patient", "사용자", "내담자"], "user"),
    **dict.fromkeys(["therapist", "counselor", "counsellor", "helper", "chatbot", "claude", "gemini"], "assistant"),
}
_HOW = "Start each message on a new line, with `User:` or `Assistant:`"


def pasted_chat(text: str) -> Row:
    """A row for `messages_in`. Raises BadChat."""
    text = text.strip().removeprefix("\ufeff")
    if re.match(r"\{|\[\s*[\[{]", text):
        try:
            parsed = parse_json(text)
        except ValueError as error:
            raise BadChat(f"it starts like JSON, but is not ({error}). Mend that, or paste plain lines") from None
        return parsed if isinstance(parsed, dict) else {"messages": parsed}
    messages: list[tuple[str, list[str]]] = []
    # A side keeps its first name, so that a line such as `Model: X200` stays inside its message.
    names: dict[str, str] = {}
    for line in text.splitlines():
        found = _SPEAKER.match(line)
        name = (found[1] or found[2]).lower() if found else ""
        role = _ROLES.get(name)
        if found and role and not (role == "system" and messages) and names.setdefault(role, name) == name:
            messages.append((role, [found[3]]))
        elif messages:
            messages[-1][1].append(line)
        else:
            raise BadChat(f"its first line does not say who speaks. {_HOW}")
    if not messages:
        raise BadChat(f"it is empty. {_HOW}")
    return {"messages": [{"role": role, "content": "\n".join(lines).strip()} for role, lines in messages]}
