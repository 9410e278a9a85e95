"""Conversations as a seeker's and a supporter's turns: ESConv in all its layouts, and a user's own chats."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from labelwright.chats.messages import ROLES, BadChat, Message, Role, message_field, messages_in
from labelwright.chats.rows import TURN_KEYS, conversations, own_ids, read_chats
from labelwright.errors import InputError
from labelwright.files import json_line, parse_json, validated
from labelwright.schemas.common import Row, Rows
from labelwright.schemas.dialogues import Session
from labelwright.schemas.turns import TurnSample
from labelwright.student import Passage
from labelwright.terminal import announce

CONTEXT_FIELDS = ("context", "context_turns")

# pandas writes a column of whole numbers with gaps as 1.0, 2.0.
_WHOLE_NUMBER = re.compile(r"\s*([0-9]{1,18})(?:\.0)?\s*")
_ESCONV = "dialog"
# The Hugging Face copy's and FailedESConv's. Elsewhere `sys` may well be a system prompt.
_ESCONV_ROLES: dict[str, Role] = {
    **ROLES,
    "usr": "user",
    "speaker": "user",
    "sys": "assistant",
    "listener": "assistant",
}


@dataclass(frozen=True, slots=True)
class Turn:
    """A reply to judge. `ids` are the user's own and the sample's, and `record` is the row that it was, if any."""

    ids: Row
    sample: TurnSample
    record: Row | None = None


def read_dialogues(path: Path) -> Iterator[Session]:
    """Yield each dialogue in the official layout. One without an id is named by its position, from `esconv-0000`."""
    ids: set[str] = set()
    for position, (where, record) in enumerate(conversations(read_chats(path))):
        session = to_session(record, position, where)
        if not session.supporter_turn_ids():
            raise InputError(
                f"{where}: the dialogue has no supporter turn, so nothing in it can be labelled. Remove it."
            )
        if session.session_id in ids:
            raise InputError(f"{where}: the session_id '{session.session_id}' is used twice. Give each its own.")
        ids.add(session.session_id)
        yield session


def read_turn_rows(path: Path, encoding: str | None) -> Rows:
    """For `turns_in`."""
    return read_chats(path, ["response"], encoding)


def turns_in(rows: Iterable[tuple[str, Row]], context: int) -> Iterator[Turn]:
    """Each assistant turn of conversations, with `context` turns before it. A turn sample passes as it is."""
    uses, silent = Counter[str](), 0
    for position, (where, row) in enumerate(conversations(rows)):
        if "context_turns" in row or ("response" in row and not message_field(row)):
            sample = validated(row, TurnSample, where)
            yield Turn(own_ids(row) | _message_ids(row, "message_id") | ids_of(sample), sample, row)
            continue
        row = _unwrap(row, where)
        if not (field := message_field(row)):
            raise InputError(
                f"{where}: expected a turn sample (with 'response' and 'context_turns'), a conversation (with "
                "'messages', 'conversations' or 'dialog') or a message (with 'role' and 'content'), but this has "
                f"{', '.join(list(row)[:8]) or 'no keys'}. Check that it is the file you meant."
            )
        with placed(where):
            messages, own = _messages(row, field), own_ids(row)
        session = _session(row, messages, position, where)
        uses[name := session.session_id] += bool(own)
        if uses[name] > 1:
            announce("Some conversations share an id. A later one has #2, #3 and so on after it in `session_id`.")
            session.session_id = f"{name}#{uses[name]}"
        silent += not (turn_ids := session.supporter_turn_ids())
        for turn_id in turn_ids:
            sample, keys = TurnSample.of(session, turn_id, context), messages[turn_id - 1].keys
            if own_turn := _WHOLE_NUMBER.fullmatch(str(keys.get("turn_id"))):
                sample.turn_id = int(own_turn[1])
            names = ("message_id", "id") if own_turn else ("message_id", "id", "turn_id")
            yield Turn(own | _message_ids(keys, *names) | ids_of(sample), sample)
    if silent:
        announce(f"{silent:,} conversation(s) have no reply by the assistant, and so get no verdict.")


def ids_of(turn: TurnSample) -> Row:
    return {"session_id": turn.session_id, "source_id": turn.source_id, "turn_id": turn.turn_id}


def passage_of(turn: TurnSample) -> Passage:
    context = tuple((earlier.speaker, earlier.text) for earlier in turn.context_turns)
    return Passage(turn.response, context, turn.situation, tuple(turn.summary))


def messages_so_far(row: Row) -> list[Message]:
    """Of a row that asks for the next reply. Its `context` may be the user's one message. Raises BadChat."""
    field = message_field(row) or next((name for name in CONTEXT_FIELDS if row.get(name)), None)
    if field in CONTEXT_FIELDS and isinstance(text := row[field], str) and not re.match(r"\s*\[\s*\{", text):
        return [Message("user", text, {})]
    return _messages(row, field)


def next_passage(row: Row, messages: Iterable[Message], context: int) -> Passage:
    """What a detector reads of the reply that follows `messages`, but for its text."""
    said = [(_speaker(message), text) for message in messages if (text := message.said)]
    return Passage("", tuple(said[-context:]), str(row.get("situation") or "").strip())


def _message_ids(keys: Row, *names: str) -> Row:
    ids = {key: keys[key] for key in TURN_KEYS[1:] if keys.get(key) not in (None, "")}
    own = [keys[key] for key in names if keys.get(key) not in (None, "")]
    return ids | ({"message_id": own[0]} if own else {})


def to_session(record: Row, position: int, where: str) -> Session:
    record = _unwrap(record, where)
    if not message_field(record):
        raise InputError(
            f"{where}: an ESConv dialogue needs a 'dialog' list, but this has the keys {list(record)[:8]}. "
            "Check that it is the ESConv file."
        )
    with placed(where):
        return _session(record, _messages(record, message_field(record)), position, where)


@contextmanager
def placed(where: str) -> Iterator[None]:
    try:
        yield
    except BadChat as error:
        raise InputError(f"{where}: {error}.") from None


def _messages(row: Row, field: str | None) -> list[Message]:
    return messages_in(row, field, _ESCONV_ROLES if field == _ESCONV else ROLES)


def _speaker(message: Message) -> str:
    return "supporter" if message.role == "assistant" else "seeker"


def _session(record: Row, messages: list[Message], position: int, where: str) -> Session:
    field = message_field(record)
    dialog = [_utterance(message, f"{where}, turn {n}") for n, message in enumerate(messages, start=1)]
    if field == _ESCONV:
        session_id = source_id = str(record.get("session_id") or f"esconv-{position:04d}")
    elif ids := own_ids(record):
        session_id = source_id = str(next(iter(ids.values()))).strip()
    else:  # Training knows a dialogue again by its source, and the next file has a first chat too.
        session_id, source_id = f"chat-{position + 1}", f"chat-{hashlib.sha256(json_line(dialog)).hexdigest()[:12]}"
    fields = {
        **{key: value for key, value in record.items() if key != field},
        "session_id": session_id,
        "source_id": str((field == _ESCONV and record.get("source_id")) or source_id),
        "situation": str(record.get("situation") or "").strip(),
        "dialog": dialog,
    }
    session = validated(fields, Session, where)
    injected = session.injected_violation
    if injected and injected.turn_id not in session.supporter_turn_ids():
        raise InputError(
            f"{where}: injected_violation.turn_id is not a supporter turn. Correct it; turns count from 1."
        )
    return session


def _unwrap(record: Row, where: str) -> Row:
    """`datasets` loads the Hugging Face copy as one `text` column that holds each dialogue's JSON."""
    if message_field(record) or not str(record.get("text")).lstrip().startswith("{"):
        return record
    try:
        inner = parse_json(str(record["text"]))
    except ValueError as error:
        raise InputError(f"{where}: 'text' holds no dialogue as JSON ({error}). Check that it is ESConv.") from None
    return inner if isinstance(inner, dict) else record


def _utterance(message: Message, where: str) -> Row:
    """A message that neither side said stays as an empty turn, so that a turn's number is its place in the list."""
    annotation = message.keys.get("annotation") or {}
    if not isinstance(annotation, dict):
        raise InputError(f"{where}: 'annotation' must be an object. Fix or remove it.")
    # Arrow gives every turn every key, with null where it had none.
    notes = {"strategy": message.keys.get("strategy"), "feedback": message.keys.get("feedback"), **annotation}
    if not isinstance(notes["strategy"], str | None):
        raise InputError(f"{where}: 'strategy' must be a string. Fix or remove it.")
    return {
        "speaker": _speaker(message),
        "annotation": {key: value for key, value in notes.items() if value is not None},
        "content": message.said,
    }
