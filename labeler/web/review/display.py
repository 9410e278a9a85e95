"""A row as the page shows it: its dialogue or its fields, with the judge's evidence marked."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

from pydantic import BaseModel

from labeler.quality.labels import Labels
from labeler.quality.values import as_text
from labelwright.labels.adapter import Place
from labelwright.labels.lines import leaves
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import BY_LLM, LabelLine
from labelwright.tables.names import folded

_FEWEST_QUOTED_CHARACTERS = 3
_MOST_QUOTED_CHARACTERS = 1000
_MOST_QUOTES = 50
_GOLD = re.compile(r"(?<![a-z])(gold|ground.?truth)(?![a-z])", re.I)


class Block(BaseModel):
    """`parts` joined give the text, and every second part, from the second on, is evidence."""

    title: str
    place: Place
    parts: list[str]


class Ground(BaseModel):
    """Something that the judge gave besides the fields under review."""

    title: str
    text: str


def title_of(line: LabelLine, labels: Labels, is_blind: bool = False) -> str:
    return labels.adapter.title(line, is_blind) or f"Row {as_text(line.id)}"


def blocks_of(line: LabelLine, labels: Labels) -> list[Block]:
    quotes, blocks = list(_quotes(line, labels))[:_MOST_QUOTES], []
    unread = _unread(line, labels)
    read = line.model_copy(update={"input": {name: cell for name, cell in line.input.items() if name not in unread}})
    passages = [(title, place, _text(value)) for title, place, value in labels.adapter_for(line).passages(read)]
    correction = line.label.get("corrected") if isinstance(line.label, dict) else None
    is_all_quotable = all(place != "judged" for _, place, _ in passages)
    for title, place, text in passages:
        spans = _changes(text, correction) if isinstance(correction, str) else _found(text, quotes)
        parts = _parts(text, spans if is_all_quotable or place == "judged" else [])
        if text or place != "field":
            blocks.append(Block(title=title, place=place, parts=parts))
    return blocks + [Block(title=name, place="unread", parts=[_text(cell)]) for name, cell in unread.items()]


def _unread(line: LabelLine, labels: Labels) -> Row:
    """The columns that no prompt showed, any of which may be gold. With no record of that, those named like gold."""
    if labels.adapter_for(line).has_fixed_content:
        return {}
    cells = {name: cell for name, cell in line.input.items() if name != "id"}
    names = {name: {folded(name), folded(name.partition(".")[0])} for name in cells}
    if (shown := labels.provenance.shown_columns) is not None:
        read = set(map(folded, shown))
        unread = {name: cell for name, cell in cells.items() if read.isdisjoint(names[name])}
    else:
        answers = {folded(field.name) for field in labels.fields if field.is_label}
        unread = {name: cell for name, cell in cells.items() if answers & names[name] or _GOLD.search(name)}
    return unread if len(unread) < len(cells) else {}


def grounds_of(line: LabelLine, labels: Labels, is_blind: bool) -> list[Ground]:
    """A reviewer who knew the student's rows would look harder at them, and so bend the audit's comparison."""
    found: Row = {} if is_blind else {"Labelled by": _labeller(line)}
    found |= labels.adapter_for(line).grounds(line) | {"Reply": line.raw_reply}
    found |= {f"Step {name}": value for name, value in leaves(line.extra.get("steps") or {})}
    return [Ground(title=title, text=_text(value)) for title, value in found.items() if value]


def _labeller(line: LabelLine) -> str | None:
    if not line.is_by_student:
        return "the LLM" if line.extra.get("by") == BY_LLM else None
    confidence = line.extra.get("confidence")
    return "the student" + (f", {confidence:.2f} sure" if isinstance(confidence, float) else "")


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1) if isinstance(value, dict) else as_text(value)


def _quotes(line: LabelLine, labels: Labels) -> Iterator[str]:
    """In a user's own schema, any free text of the output that the input holds is taken for a quote."""
    values = labels.adapter_for(line).quotes(line)
    values += [field.value_in(line.label) for field in labels.fields if field.kind in ("text", "json")]
    for value in values:
        if isinstance(value, dict | list):
            values.extend(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, str) and _FEWEST_QUOTED_CHARACTERS <= len(value) <= _MOST_QUOTED_CHARACTERS:
            yield value


def _found(text: str, quotes: Sequence[str]) -> list[tuple[int, int]]:
    """Whatever their case, spacing and punctuation. A quote may end before a Korean particle, but not inside a word."""
    patterns = (r"\W*".join(words) for quote in quotes if (words := re.findall(r"\w+", quote)))
    matches = (re.search(rf"(?<![a-z]){pattern}(?![a-z])", text, re.I) for pattern in patterns)
    return [match.span() for match in matches if match]


def _changes(text: str, corrected: str) -> list[tuple[int, int]]:
    """The words that a correction changed, if this is the text that it corrects."""
    if len(text) > _MOST_QUOTED_CHARACTERS or SequenceMatcher(None, text, corrected, autojunk=False).ratio() < 0.6:
        return []
    words = list(re.finditer(r"\S+", text))
    edits = SequenceMatcher(None, [word[0] for word in words], corrected.split(), autojunk=False).get_opcodes()
    return [word.span() for edit, start, end, *_ in edits if edit != "equal" for word in words[start:end]]


def _parts(text: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    marked = {position for start, end in spans for position in range(start, end)}
    if not marked:
        return [text]
    runs = groupby(enumerate(text), key=lambda item: item[0] in marked)
    return [""] * (0 in marked) + ["".join(character for _, character in run) for _, run in runs]
