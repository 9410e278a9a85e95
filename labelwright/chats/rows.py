"""Files of conversations. A table with one message a row is gathered into rows of `messages`, like any other."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import chain, groupby
from math import isfinite
from operator import itemgetter
from pathlib import Path
from typing import Any

from labelwright.chats.messages import CONTENT_KEYS, MESSAGE_FIELDS, ROLE_KEYS, is_list, message_field
from labelwright.errors import InputError
from labelwright.schemas.common import Row, Rows
from labelwright.tables import read_output
from labelwright.terminal import announce

# The first that a row has names its conversation.
ID_KEYS = ("session_id", "conversation_id", "chat_id", "dialogue_id", "dialog_id", "conv_id", "thread_id", "id")
TURN_KEYS = ("turn_id", "turn", "turn_index", "turn_number", "message_index", "position")

_TIME_KEYS = ("timestamp", "created_at", "time")
_TABLE_IDS = (*ID_KEYS[:-1], "conversation", "chat", "session", "dialogue")
# With no other column than these, a table can only be one conversation.
_OF_A_MESSAGE = {
    *(*ROLE_KEYS, *CONTENT_KEYS, *TURN_KEYS, *_TIME_KEYS),
    *("id", "message_id", "name", "refusal", "tool_calls", "tool_call_id", "function_call", "annotations"),
}
_FIELDS = (*MESSAGE_FIELDS, *_TABLE_IDS, *ROLE_KEYS, *CONTENT_KEYS, *TURN_KEYS, *_TIME_KEYS, "message_id", "situation")


def read_chats(path: Path, fields: Collection[str] = (), encoding: str | None = None) -> Rows:
    """A file's rows as they stand, for `conversations`. `fields` are other names that the caller reads."""
    return read_output(path, dict.fromkeys((*_FIELDS, *fields)), encoding)


def conversations(rows: Iterable[tuple[str, Row]]) -> Rows:
    """A row for each conversation. Rows that are neither conversations nor messages pass as they are."""
    pending = iter(rows)
    for where, row in pending:
        if _is_message(row):
            yield from _gathered(chain([(where, row)], pending))
        elif _wraps_others(inner := row.get("conversations")):
            yield from ((f"{where}, conversation {n}", each) for n, each in enumerate(inner or (), start=1))
        else:
            yield where, row


def own_ids(row: Row) -> Row:
    return {key: row[key] for key in ID_KEYS if row.get(key) not in (None, "")}


def _is_message(row: Row) -> bool:
    has_messages = (field := message_field(row)) and is_list(row[field])
    return not (has_messages or row.keys().isdisjoint(ROLE_KEYS) or row.keys().isdisjoint(CONTENT_KEYS))


def _wraps_others(items: Any) -> bool:
    return bool(items) and isinstance(items, list) and all(isinstance(it, dict) and message_field(it) for it in items)


def _gathered(rows: Rows) -> Rows:
    """In the order of their first rows. A log mixes its conversations, so the rows wait on disk."""
    where, first = next(rows)
    key = next((key for key in _TABLE_IDS if key in first), None)
    numbers, count = dict[str, int](), 0
    with closing(sqlite3.connect("", check_same_thread=False)) as spool:
        spool.execute("create table messages (conversation, record)")
        for place, row in chain([(where, first)], rows):
            if not (name := _name(row.get(key or "id"))) and key:
                raise InputError(f"{place}: `{key}` is empty, so the message has no conversation. Fill it in.")
            number, count = numbers.setdefault(name, len(numbers)), count + 1
            spool.execute("insert into messages values (?, ?)", (number, json.dumps([place, row], default=str)))
        if not key and "" not in numbers and len(numbers) < count:  # An `id` that repeats is not a message's.
            key = "id"
        if not key and (others := first.keys() - _OF_A_MESSAGE - {"situation"}):
            raise InputError(
                f"{where}: each row is a message, but no column says of which conversation. If one of "
                f"{', '.join(sorted(others)[:8])} does, call it conversation_id. Otherwise add that column."
            )
        query = f"select {'conversation' if key else 'null'} as own, record from messages order by own, rowid"
        for _, group in groupby(spool.execute(query), itemgetter(0)):
            placed = [json.loads(record) for _, record in group]
            yield f"{placed[0][0]}, in its conversation", _conversation([row for _, row in placed], key)


def _name(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _conversation(messages: list[Row], key: str | None) -> Row:
    ids = {key if key in ID_KEYS else "conversation_id": messages[0][key]} if key else {}
    situation = next((row["situation"] for row in messages if row.get("situation")), "")
    for keys in (_TIME_KEYS, TURN_KEYS):  # The turn decides, and then the time, and then the file's order.
        if column := next((name for name in keys if name in messages[0]), None):
            places = [_place(row.get(column)) for row in messages]
            if None in places:
                announce(f"`{column}` is not always a number or an ISO time, so there it does not order the messages.")
            else:
                messages = [messages[n] for _, n in sorted(zip(places, range(len(places)), strict=True))]
    return ids | {"situation": situation, "messages": [row | {key: None} if key else row for row in messages]}


def _place(value: Any) -> float | None:
    with suppress(ValueError):
        return number if isfinite(number := float(str(value))) else None
    with suppress(ValueError):
        time = datetime.fromisoformat(str(value).strip())
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None
