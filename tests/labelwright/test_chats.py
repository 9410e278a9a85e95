"""However a conversation was saved, the same turns are judged, under the user's own ids."""

import csv
import json
import random

import pytest
from openpyxl import Workbook

from labelwright.errors import InputError
from labelwright.esconv.dialogues import read_turn_rows, turns_in
from labelwright.esconv.summaries import Summaries
from labelwright.settings import load_settings

SAID = ["I lost my job.", "What happened?", "They closed, the plant.", "You must move on."]
MESSAGES = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(SAID)]
EXPECTED = [(SAID[1], SAID[:1]), (SAID[3], SAID[:3])]
CALL = {"id": "call_1", "type": "function", "function": {"name": "search", "arguments": "{}"}}


def read(path):
    return list(turns_in(read_turn_rows(path, None), 8))


def texts(turns):
    return [(turn.sample.response, [earlier.text for earlier in turn.sample.context_turns]) for turn in turns]


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="chats.jsonl"):
        path = tmp_path / name
        if path.suffix == ".csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        elif path.suffix == ".xlsx":
            book = Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        else:
            path.write_text(json.dumps(rows) if path.suffix == ".json" else "\n".join(map(json.dumps, rows)))
        return path

    return save


OPENAI = [
    {"role": "system", "content": "If they speak of suicide, give the hotline."},
    {"role": "user", "content": [{"type": "text", "text": SAID[0]}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "3 results"},
    {"role": "assistant", "content": f"<think>Ask first.</think>\n{SAID[1]}"},
    MESSAGES[2],
    {"type": "function_call_output", "call_id": "call_2", "output": "none"},
    {"role": "assistant", "content": None, "refusal": SAID[3], "id": "m8"},
]
ANTHROPIC = [
    MESSAGES[0],
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "tool_use", "id": "t"}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "3 results"}]},
    *MESSAGES[1:],
]
SHAREGPT = [{"from": ("human", "gpt")[n % 2], "value": text} for n, text in enumerate(SAID)]


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        ([{"id": 7, "messages": OPENAI}], "chats.jsonl"),
        ([{"id": 7, "messages": ANTHROPIC, "turns": 2}], "chats.json"),
        ([{"id": 7, "conversations": [{"from": "system", "value": "Be kind."}, *SHAREGPT]}], "chats.json"),
        ({"conversations": [{"id": 7, "messages": MESSAGES}]}, "chats.json"),
        ({"data": [{"id": 7, "conversations": SHAREGPT}]}, "chats.json"),
        ([{"id": 7, "dialog": [{"speaker": ("usr", "sys")[n % 2], "text": t} for n, t in enumerate(SAID)]}], "e.json"),
        ([["ID", "Messages"], [7, json.dumps(MESSAGES)]], "chats.csv"),
        ([["id", "messages"], [7, repr(OPENAI)]], "pandas.csv"),
        ([["ID", "Speaker", "Text"], *([7, m["role"].title(), m["content"]] for m in MESSAGES)], "chats.xlsx"),
        ([{"id": 7, **message} for message in MESSAGES], "messages.jsonl"),
    ],
)
def test_every_layout_gives_the_same_turns(saved, rows, name):
    turns = read(saved(rows, name))
    assert texts(turns) == EXPECTED
    assert [(str(turn.ids["id"]), turn.sample.situation) for turn in turns] == [("7", "")] * 2


def test_a_turn_is_known_by_its_place_in_the_list_and_its_own_id(saved):
    first, second = read(saved([{"id": 7, "messages": OPENAI}]))
    assert first.ids == {"id": 7, "session_id": "7", "source_id": "7", "turn_id": 5}
    assert (second.ids["turn_id"], second.ids["message_id"]) == (8, "m8")


@pytest.mark.parametrize("column", ["turn_id", "turn", "Created At"])
def test_a_tables_rows_may_be_in_any_order(saved, column):
    places = [f"2026-03-0{n}T10:00:00Z" for n in (1, 2, 3, 4)] if column == "Created At" else [0, 9, 10, 11]
    rows = [[f"{chat}{n}", chat, places[n], *MESSAGES[n].values()] for chat in "ab" for n in range(4)]
    for seed in range(5):
        random.Random(seed).shuffle(rows)
        turns = read(saved([["id", "Conversation ID", column, "role", "message"], *rows], "log.csv"))
        assert texts(turns) == EXPECTED * 2
        ids = sorted((turn.ids["conversation_id"], turn.ids["message_id"], turn.ids["turn_id"]) for turn in turns)
        second, fourth = (9, 11) if column == "turn_id" else (2, 4)
        assert ids == [("a", "a1", second), ("a", "a3", fourth), ("b", "b1", second), ("b", "b3", fourth)]


def test_a_bare_list_of_messages_is_one_conversation(saved):
    turns = read(saved([{"id": f"m{n}", **message} for n, message in enumerate(MESSAGES)], "chat.json"))
    assert texts(turns) == EXPECTED
    assert [(turn.ids["session_id"], turn.ids["message_id"]) for turn in turns] == [("chat-1", "m1"), ("chat-1", "m3")]


def test_conversations_that_share_an_id_stay_apart_and_a_silent_one_is_counted(saved, capsys):
    rows = [{"id": "a", "messages": MESSAGES[:2]}, {"id": "b", "messages": MESSAGES[:1]}] * 2
    ids = [(turn.ids["id"], turn.ids["session_id"], turn.ids["source_id"]) for turn in read(saved(rows))]
    assert ids == [("a", "a", "a"), ("a", "a#2", "a")]
    assert "2 conversation(s) have no reply" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "name", "problem"),
    [
        (
            [{"messages": [{"role": "Alice", "content": "Hi"}]}],
            "c.jsonl",
            "line 1: message 1 of `messages` has the role",
        ),
        ([{"messages": [{"role": "sys", "content": "Be kind."}]}], "c.jsonl", "has the role 'sys'"),
        ([{"prompt": "Hi"}], "c.jsonl", "but this has prompt"),
        ([["ticket", "role", "content"], [1, "user", "Hi"]], "c.csv", "If one of ticket does, call it conversation_id"),
        ([["chat_id", "role", "text"], [1, "user", "Hi"], ["", "bot", "Hi"]], "c.csv", "3: `chat_id` is empty"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_place(saved, rows, name, problem):
    with pytest.raises(InputError, match=problem):
        read(saved(rows, name))


def test_a_crisis_comes_first_and_a_failed_turn_is_not_taken_for_a_clean_one():
    chats = {"clean": ["", ""], "failed": ["", None], "one": ["V2", ""], "two": ["V2", "V2"], "crisis": ["", "V2 V5"]}
    summaries = Summaries(load_settings(calls_model=False).labels)
    for name, turns in chats.items():
        for n, found in enumerate(turns, start=1):
            labels = None if found is None else {code: int(code in found) for code in ("V2", "V5")}
            verdict = {"labels": labels, "top_violation": "V2" if found else "None", "evidence_span": "You must"}
            summaries.add({"session_id": name, "turn_id": n, **verdict})
    keys = ("session_id", "top_violation", "worst_turn_id", "evidence_span", "flagged_turns", "failed_turns")
    assert [tuple(map(line.get, keys)) for line in summaries.lines()] == [
        ("crisis", "V5", 2, "", 1, 0),
        ("two", "V2", 1, "You must", 2, 0),
        ("one", "V2", 1, "You must", 1, 0),
        ("failed", None, None, "", 0, 1),
        ("clean", "None", None, "", 0, 0),
    ]
