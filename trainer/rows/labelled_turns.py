"""The judge's labelled turns, as reviewed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from labelwright.errors import InputError
from labelwright.files import read_records, validated
from labelwright.schemas.turns import LabeledTurn
from trainer.rows.examples import UNNAMED_MODEL, Example, LabelledRows, Passage, turn_ids
from trainer.rows.reviewed import Reviewed


def read_labelled_turns(path: Path, names: Sequence[str] = (), labelled_by: str | None = None) -> LabelledRows:
    """Every row must carry the same labels: `names`, or else those of the first row."""
    rows, default_source = LabelledRows(names=list(names)), labelled_by or UNNAMED_MODEL
    for where, turn in _reviewed_turns(path, names, default_source):
        if turn.status != "ok" or not turn.labels:
            rows.left_out["unlabelled" if turn.status == "ok" else turn.status] += 1
            continue
        rows.names = rows.names or list(turn.labels)
        if set(turn.labels) != set(rows.names):
            raise InputError(
                f"{where}: has the labels {', '.join(turn.labels)}, where {', '.join(rows.names)} were expected. "
                "Label all rows with one set of labels, and train on that set."
            )
        rows.examples.append(
            Example(
                passage=Passage.of(turn),
                ids=turn_ids(turn),
                group=turn.source_id or turn.session_id,
                labels=frozenset(name for name, value in turn.labels.items() if value),
                origin=turn.meta.origin,
                evidence="" if turn.evidence_flagged else turn.evidence_span or "",
                evidence_label=turn.top_violation,
                labelled_by=turn.model or default_source,
            )
        )
    return rows


def _reviewed_turns(path: Path, names: Sequence[str], default_source: str) -> Iterator[tuple[str, LabeledTurn]]:
    reviewed = Reviewed(path)
    turns = [(where, record, validated(record, LabeledTurn, where)) for where, record in read_records(path)]
    codes = names or next((list(turn.labels) for *_, turn in turns if turn.labels), [])
    for where, record, turn in turns:
        judged, judge = turn.labels if turn.status == "ok" else None, turn.model or default_source
        labels, source = reviewed.preferred(record, judged, judge, lambda output: [output[code] for code in codes])
        if source != judge:
            changes: dict[str, Any] = {"status": "ok", "model": source}
            changes["labels"] = {code: labels.get(code) for code in judged or codes}
            if not labels.get(turn.top_violation):  # The judge's evidence is for a label that the review took away.
                changes |= {"top_violation": None, "evidence_span": None}
            turn = validated(record | changes, LabeledTurn, f"{where}, as reviewed")
        yield where, turn
