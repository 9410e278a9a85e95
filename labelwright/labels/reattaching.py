"""Finds the rows of reviews again, after the input has gained or lost a column or has been masked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

from labelwright.labels.adapter import NOT_CONTENT
from labelwright.labels.lines import row_key, wordiest
from labelwright.labels.reviews import Entry, standing_answers
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import LabelLine

# Starts afresh each time.
Lines = Callable[[], Iterable[LabelLine]]
# For the lines of a masked run: masks a record's `input`, and gives its `output` the same placeholders.
Mask = Callable[[Row], Row]

_MOST_GUESSES = 12


def guessed(lost: Collection[Entry], lines: Lines) -> list[Entry]:
    """With no old row at hand, a key still proves that a row is the old one with another column, or more at the end."""
    columns, by_key = _columns(lines), _by_key(lost)
    shorter = [columns[:end] for end in range(len(columns) - 1, 0, -1)]
    shorter += [[name for name in columns if name != new] for new in columns[:-1]]
    keys = ((line, _key_in(line.input, names)) for line in lines() for names in shorter[:_MOST_GUESSES])
    return [_copy(entry, row_key(line.input), entry.output) for line, key in keys for entry in by_key.get(key, ())]


def moved(lost: Collection[Entry], old: Lines, new: Lines, mask: Mask | None) -> list[Entry]:
    """Copies of the entries whose rows are among the `old` lines, for the same rows among the `new`."""
    by_key = _by_key(lost)
    rows = {key: line.input for line in (old() if lost else ()) if (key := row_key(line.input)) in by_key}
    before, columns = (_columns(old), _columns(new)) if rows else ([], [])
    if not (shared := [name for name in before if name in columns]):
        return []
    if len(shared) < len(before):
        rows = _told_apart(rows, old, shared)
    if len(shared) < min(len(before), len(columns)):  # Columns came and went, so those that stayed may be incidental.
        rows = {key: row for key, row in rows.items() if wordiest(row, before) in shared}
    sought = defaultdict[str, list[tuple[Entry, Any]]](list)
    for key, row in rows.items():
        for entry in by_key[key]:
            record = {"input": row, "output": entry.output}
            if mask and (masked := mask(record))["input"] != row:
                record = masked
            sought[_key_in(record["input"], shared)].append((entry, record["output"]))
    return [
        _copy(entry, row_key(line.input), output)
        for line in (new() if sought else ())
        if _agree(entries := sought.get(_key_in(line.input, shared), []))
        for entry, output in entries
    ]


def _told_apart(rows: dict[str, Row], old: Lines, shared: list[str]) -> dict[str, Row]:
    """Where only a lost column set two rows apart, the answer may have rested on it."""
    rests = {_key_in(row, shared) for row in rows.values()}
    twins = {(rest, row_key(line.input)) for line in old() if (rest := _key_in(line.input, shared)) in rests}
    counts = Counter(rest for rest, _ in twins)
    return {key: row for key, row in rows.items() if counts[_key_in(row, shared)] == 1}


def _agree(entries: list[tuple[Entry, Any]]) -> bool:
    """Masking may make one row of several, whose standing answers must then be the same."""
    standing = standing_answers(entry for entry, _ in entries)
    answers = [output for entry, output in entries if standing.get(entry.row) is entry]
    return all(answer == answers[0] for answer in answers)


def _by_key(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    found = defaultdict[str, list[Entry]](list)
    for entry in entries:
        found[entry.row].append(entry)
    return found


def _columns(lines: Lines) -> list[str]:
    return list(dict.fromkeys(name for line in lines() for name in line.input if name not in NOT_CONTENT))


def _key_in(row: Row, columns: list[str]) -> str:
    return row_key({name: row[name] for name in columns if name in row})


def _copy(entry: Entry, key: str, output: Any) -> Entry:
    return entry.model_copy(update={"row": key, "output": output})
