"""A line for each conversation, from the verdicts on its turns, with the worst first. The judge's or a detector's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from labelwright.chats.rows import own_ids
from labelwright.errors import InputError
from labelwright.files.pipes import STANDARD
from labelwright.schemas.common import Row
from labelwright.schemas.turns import NO_VIOLATION
from labelwright.settings import Label
from labelwright.student import LabelInfo
from labelwright.tables import write_rows
from labelwright.terminal import share, table

_SHOWN = 5
_SHOWN_CHARACTERS = 60


def summary_path(output: Path, given: Path | None) -> Path | None:
    """Beside the output, unless that is standard output or the user names another place."""
    if given and (given == STANDARD or given.resolve() == output.resolve()):
        raise InputError("--summary needs a file of its own. Name one, or leave the flag out.")
    return given or (None if output == STANDARD else output.with_name(f"{output.stem}.summary{output.suffix}"))


@dataclass(slots=True)
class _Conversation:
    ids: Row
    turns: int = 0
    flagged: int = 0
    critical: int = 0
    failed: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    # Of its worst turn: whether it is critical, its number of violations, and its highest score.
    severity: tuple[bool, int, float] = (False, 0, 0)
    worst: Row = field(default_factory=dict)

    def rank(self) -> tuple[float, ...]:
        """One with a failed turn may hide anything, so it comes before those that are known to be clean."""
        return self.critical, self.flagged, self.flagged / self.turns, self.failed, *self.severity


class Summaries:
    def __init__(self, labels: Mapping[str, Label | LabelInfo]) -> None:
        self._labels, self._critical = labels, {name for name, label in labels.items() if label.critical}
        self._conversations: dict[str, _Conversation] = {}

    def add(self, verdict: Row) -> None:
        if (chat := self._conversations.get(verdict["session_id"])) is None:
            chat = self._conversations[verdict["session_id"]] = _Conversation(own_ids(verdict))
        found = [name for name, value in (verdict["labels"] or {}).items() if value]
        is_critical, scores = not self._critical.isdisjoint(found), verdict.get("scores") or {}
        chat.turns, chat.failed = chat.turns + 1, chat.failed + (verdict["labels"] is None)
        chat.flagged, chat.critical = chat.flagged + bool(found), chat.critical + is_critical
        chat.counts.update(found)
        severity = is_critical, len(found), max((scores.get(name) or 0 for name in found), default=0)
        if severity > chat.severity:
            top = verdict["top_violation"]
            # A judge may call another violation more central, and then quotes that one.
            worst = top if top in self._critical else next((name for name in found if name in self._critical), top)
            span = verdict["evidence_span"] if worst == top and not verdict.get("evidence_flagged") else ""
            chat.severity = severity
            chat.worst = {"top_violation": worst, "worst_turn_id": verdict["turn_id"], "evidence_span": span}

    def lines(self) -> list[Row]:
        ranked = sorted(self._conversations.values(), key=_Conversation.rank, reverse=True)
        return [self._line(chat) for chat in ranked]

    def _line(self, chat: _Conversation) -> Row:
        clean = {"top_violation": None if chat.failed else NO_VIOLATION, "worst_turn_id": None, "evidence_span": ""}
        counts = {"turns": chat.turns, "flagged_turns": chat.flagged, "failed_turns": chat.failed}
        violations = {name: chat.counts[name] for name in self._labels}
        return chat.ids | counts | {"violations": violations} | (chat.worst or clean)

    def report(self, path: Path | None) -> str:
        """Writes them all, if there is a `path`. Returns the worst few, for the terminal."""
        lines = self.lines()
        if path:
            write_rows(path, lambda: lines)
        flagged = [line for line in lines if line["flagged_turns"]]
        heading = f"{share(len(flagged), len(lines))} conversations have a violation"
        heading += f". All of them, worst first: {path}" if path else ""
        rows: list[list[object]] = [["conversation", "flagged turns", "worst", "in turn", "evidence"]]
        for line in flagged[:_SHOWN]:
            name, span = _printable(line["session_id"]), _printable(line["evidence_span"])
            count = f"{line['flagged_turns']} of {line['turns']}"
            rows.append([name, count, line["top_violation"], line["worst_turn_id"], span])
        return f"{heading}\n{table(rows)}" if flagged else heading


def _printable(text: str) -> str:
    plain = "".join(each if each.isprintable() else " " for each in text)
    return plain if len(plain) <= _SHOWN_CHARACTERS else f"{plain[: _SHOWN_CHARACTERS - 3]}..."
