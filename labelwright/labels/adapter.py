"""What depends on the shape of a row. `Adapter` serves any row, and a subclass serves a shape that it knows better."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from labelwright.schemas.common import Row
from labelwright.schemas.label_line import LabelLine, is_line
from labelwright.settings import Settings

# How the page sets a passage. If there is a `judged` one, no other may hold evidence. A `heading` names the
# dialogue that follows, and `unread` is a column that the judge was not shown.
Place = Literal["field", "heading", "asking", "answering", "judged", "unread"]
# A title, its place, and the text or a value of the row.
Passage = tuple[str, Place, Any]
# The name and the title of a part of the rows that the audit scores by itself.
Part = tuple[str, str]

# Rows that share a value of the first of these that they have are turns of one dialogue.
DIALOGUE_FIELDS = ("source_id", "session_id")
NOT_CONTENT = ("id", "split")

_SURE_ENOUGH = 0.9
_ASKING = ("seeker", "user", "customer", "human")


class Adapter:
    # The built-in job that writes such lines, if only one does.
    kind: str | None = None
    # What the names of its files start with, if the job writes a folder.
    stem = ""
    # What an error calls such a line.
    noun = "a line of `labeler run`"
    # The input fields that tell rows apart, in place of all of them, and what a report calls those.
    identity: Sequence[str] = ()
    identity_in_words = "their input"
    # Whether `content` reads certain fields, so that a row has its key whatever else stands beside them.
    has_fixed_content = False
    # The audit's name for a row's having any of its labels, where that means something.
    any_label: str | None = None

    def line_of(self, record: Row) -> LabelLine | None:
        """A line that was written by hand may do without its status."""
        if "status" not in record and "output" in record:
            record = {"status": "ok"} | record
        return LabelLine.of(record) if is_line(record) else None

    def fits(self, line: LabelLine) -> bool:
        return True

    def files_in(self, folder: Path) -> Iterable[Path]:
        """The files that together are one output, if a job writes it as a folder."""
        return ()

    def content(self, row: Mapping[str, Any]) -> Any:
        """What a review belongs to, or None for a row of another shape. Its hash is stored, so it must never change."""
        return {name: value for name, value in row.items() if name not in NOT_CONTENT}

    def output_schema(self, recorded: Row) -> Row | None:
        """The part of the schema in an output's provenance that describes `LabelLine.output`."""
        return recorded

    def field_schema(self, path: tuple[str, ...]) -> Row | None:
        """How that part of the output is answered, if its schema or values would mislead. None if it is not asked."""
        return {}

    def meanings(self, recorded: Row, settings: Settings | None) -> dict[str, tuple[str, str]]:
        """Each label's name and definition, where the schema does not hold them. `recorded` are the task's keys."""
        return {}

    def problem(self, line: LabelLine) -> str | None:
        """Why the line cannot be reviewed."""
        return None

    def judge_of(self, line: LabelLine) -> str | None:
        """The model that gave the label, if the line says."""
        return None

    def title(self, line: LabelLine, is_blind: bool) -> str | None:
        """In place of its id. A blind one gives no hint of the right answer."""
        return None

    def question(self, line: LabelLine) -> Row:
        """The part of the input that a judge may see."""
        return line.input

    def subject(self, line: LabelLine) -> Row:
        """The part of the input that the label is about."""
        return line.input

    def passages(self, line: LabelLine) -> Iterator[Passage]:
        chats = {name: found for name, value in line.input.items() if (found := _messages(value))}
        for name, value in line.input.items():
            if name in chats and len(chats) > 1:
                yield name, "heading", ""
            if name != "id":
                yield from chats.get(name) or [(name, "field", value)]

    def grounds(self, line: LabelLine) -> Row:
        """What the judge gave besides the output, by title."""
        return {}

    def quotes(self, line: LabelLine) -> list[Any]:
        """What the judge quoted, if it has a place of its own for that."""
        return []

    def doubts(self, line: LabelLine) -> Iterator[str]:
        """Of a line that has a label."""
        votes, reasons = line.extra.get("votes"), line.extra.get("review_reasons")
        if isinstance(votes, dict) and (votes.get("against") or votes.get("failed")):
            counts = ", ".join(f"{votes[name]} {name}" for name in ("for", "against", "failed") if votes.get(name))
            yield f"The votes {'tied' if votes.get('tie') else 'were split'}: {counts}."
        if line.extra.get("order_changed") is True:
            yield "The verdict changed with the order, so it counts as a tie."
        by_field = line.extra.get("field_confidence") or {"its answer": line.extra.get("confidence")}
        if isinstance(by_field, dict) and not (isinstance(votes, dict) or line.is_by_student):
            known = {name: sure for name, sure in by_field.items() if isinstance(sure, int | float)}
            if unsure := sorted((name for name in known if known[name] < _SURE_ENOUGH), key=known.__getitem__):
                yield f"The model was unsure of {', '.join(f'{name} ({known[name]:.0%})' for name in unsure)}."
        if isinstance(reasons, list):
            yield from (f"Flagged: {reason.get('detail')}." for reason in reasons if isinstance(reason, dict))

    def part_of(self, line: LabelLine) -> Part:
        return "all", "All rows"

    def checks(self) -> dict[str, Callable[[LabelLine], tuple[int, int] | None]]:
        """Scores that need no gold. Each counts a line as 1 or 0 right of 1, or gives None if it does not apply."""
        return {}


def message(speaker: Any, text: Any, suffix: str = "") -> Passage:
    name = "" if speaker is None else str(speaker)
    return name[:1].upper() + name[1:] + suffix, "asking" if name.lower() in _ASKING else "answering", text


def _messages(value: Any) -> list[Passage]:
    for speaker, text in (("role", "content"), ("speaker", "content"), ("speaker", "text")):
        if isinstance(value, list) and all(isinstance(item, dict) and {speaker, text} <= item.keys() for item in value):
            return [message(item[speaker], item[text]) for item in value]
    return []
