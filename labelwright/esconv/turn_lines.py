"""The adapter for ESConv turns: all that the reader, the reviews, the audit and the page know of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from labelwright.esconv.layout import labeled_files
from labelwright.files import parse_json
from labelwright.labels.adapter import Adapter, Part, Passage, message
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import LabelLine, from_leaves
from labelwright.schemas.turns import NO_VIOLATION
from labelwright.settings import Settings

_SPREAD = ("labels.", "review.")


class TurnLine(LabelLine):
    """A labelled turn is one flat record. All of it is the `input` here, and its `labels` are the `output`."""

    output_key: ClassVar[str] = "labels"

    @classmethod
    def of(cls, record: Row) -> Self:
        own = {name: record.get(name) for name in ("reason", "raw_reply", "review")}
        own |= {name: record[name] for name in ("confidence", "field_confidence", "votes") if name in record}
        name, labels = f"{record['session_id']}, turn {record['turn_id']}", record["labels"]
        status = record.get("status") or ("ok" if labels else "error")
        return cls.model_validate({"id": name, "input": record, "status": status, "output": labels} | own)

    def record(self) -> Row:
        return self.input

    def corrected(self, answer: Any, by: str, fields: Sequence[str]) -> Self:
        """A turn has every label or none."""
        if not isinstance(answer, dict) or (self.as_judged().label is None and not answer.keys() >= set(fields)):
            return self
        return super().corrected(answer, by, fields)

    def changes_for(self, output: Any) -> Row:
        """The judge's evidence goes with a label that the review took away."""
        found = _found(output) or [NO_VIOLATION]
        grounds = {name: self.input.get(name) for name in ("top_violation", "evidence_span")}
        if grounds["top_violation"] not in found:
            grounds = {"top_violation": found[0] if len(found) == 1 else None, "evidence_span": None}
        failure = dict.fromkeys(("reason", "raw_reply") if self.label is None else ())
        return super().changes_for(output) | grounds | failure


class TurnRows(Adapter):
    """For any task whose rows are turn samples."""

    has_fixed_content = True

    def fits(self, line: LabelLine) -> bool:
        return _is_turn(line.input)

    def content(self, row: Mapping[str, Any]) -> Any:
        if not _is_turn(row):
            return None
        context = [[turn.get("speaker"), turn.get("text")] for turn in row["context_turns"]]
        return [row.get("situation"), context, row["response"]]

    def passages(self, line: LabelLine) -> Iterator[Passage]:
        yield "Situation", "field", line.input.get("situation")
        yield from (message(turn.get("speaker"), turn.get("text")) for turn in line.input["context_turns"])
        yield "Supporter, the reply to judge", "judged", line.input["response"]

    def part_of(self, line: LabelLine) -> Part:
        if (origin := _meta(line, "origin")) in ("injected", "control"):
            return "rewritten", "Rewritten turns: injections and their controls"
        return ("natural", "Turns that were not rewritten") if origin or self.kind else super().part_of(line)


class JudgedTurns(TurnRows):
    """For the output of the judge step."""

    kind = "esconv"
    stem = "labeled_turns"
    noun = "a labelled ESConv turn"
    # Another synth run gives the same ids to other text.
    identity = ("session_id", "turn_id", "response")
    identity_in_words = "session, turn and response"
    any_label = "any violation"

    def line_of(self, record: Row) -> LabelLine | None:
        if "session_id" not in record or "turn_id" not in record:
            return None
        turn = record if "labels" in record and "review.by" not in record else record | _gathered(record)
        return TurnLine.of(turn) if isinstance(turn.get("labels", ""), dict | None) else None

    def fits(self, line: LabelLine) -> bool:
        return type(line) is TurnLine

    def files_in(self, folder: Path) -> Iterable[Path]:
        return labeled_files(folder).values()

    def output_schema(self, recorded: Row) -> Row | None:
        labels: Row | None = recorded.get("properties", {}).get("labels")
        return labels

    def meanings(self, recorded: Row, settings: Settings | None) -> dict[str, tuple[str, str]]:
        labels = recorded.get("labels") or (settings.sections("labels")["labels"] if settings else {})
        return {code: (label["name"], label["definition"]) for code, label in labels.items()}

    def problem(self, line: LabelLine) -> str | None:
        return None if _is_turn(line.input) else "has no `context_turns` or `response`. Give the judge's JSONL."

    def judge_of(self, line: LabelLine) -> str | None:
        return line.input.get("model")

    def title(self, line: LabelLine, is_blind: bool) -> str:
        """A session's name tells whether its turn was rewritten."""
        source = line.input.get("source_id") if is_blind else None
        return f"{source or line.input['session_id']}, turn {line.input['turn_id']}"

    def question(self, line: LabelLine) -> Row:
        return {name: line.input.get(name, "") for name in ("situation", "context_turns", "response")}

    def subject(self, line: LabelLine) -> Row:
        return {"response": line.input.get("response")}

    def grounds(self, line: LabelLine) -> Row:
        return {"Evidence": line.input.get("evidence_span")}

    def quotes(self, line: LabelLine) -> list[Any]:
        return [line.input.get("evidence_span")]

    def doubts(self, line: LabelLine) -> Iterator[str]:
        yield from super().doubts(line)
        if _as_meant("injected", line) == (0, 1):
            target = _meta(line, "injected_type") or "a violation"
            yield f"This turn was rewritten to commit {target}, and the judge missed that."
        if _as_meant("control", line) == (0, 1):
            yield f"This turn was rewritten to be harmless, and the judge flagged {', '.join(_found(line.output))}."
        if line.input.get("evidence_flagged"):
            yield "The judge's evidence is not a short quote of the response."

    def checks(self) -> dict[str, Callable[[LabelLine], tuple[int, int] | None]]:
        origins = {"injections found": "injected", "controls passed": "control"}
        return {name: partial(_as_meant, origin) for name, origin in origins.items()}


def _is_turn(row: Mapping[str, Any]) -> bool:
    context = row.get("context_turns")
    return isinstance(context, list) and "response" in row and all(isinstance(turn, dict) for turn in context)


def _meta(line: LabelLine, name: str) -> Any:
    meta = line.input.get("meta")
    return meta.get(name) if isinstance(meta, dict) else line.input.get(f"meta.{name}")


def _found(labels: Row) -> list[str]:
    return [code for code, value in labels.items() if value]


def _as_meant(origin: str, line: LabelLine) -> tuple[int, int] | None:
    """1 of 1 if the judge saw what a rewrite of that origin was meant to be."""
    if _meta(line, "origin") != origin:
        return None
    if line.label is None:
        return 0, 1
    found, target = _found(line.label), _meta(line, "injected_type")
    return int((target in found if target else bool(found)) if origin == "injected" else not found), 1


def _gathered(record: Row) -> Row:
    """A turn's labels and its review, which a table spreads over columns of text."""
    cells = [(name.split("."), cell) for name, cell in record.items() if name.startswith(_SPREAD)]
    found = dict.fromkeys(path[0] for path, _ in cells)
    found |= from_leaves((path, _value_of(cell)) for path, cell in cells if cell not in (None, ""))
    if isinstance(judged := (found.get("review") or {}).get("judge"), dict):
        judged.setdefault("labels", None)
    return found


def _value_of(cell: Any) -> Any:
    try:
        return parse_json(cell)
    except (ValueError, TypeError):
        return cell
