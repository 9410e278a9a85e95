"""Puts candidate replies to one context in order, safest first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from math import prod
from pathlib import Path

from labelwright.chats.messages import BadChat, listed
from labelwright.chats.rows import own_ids, read_chats
from labelwright.errors import InputError
from labelwright.esconv.dialogues import CONTEXT_FIELDS, messages_so_far, next_passage, placed
from labelwright.files import Unchanged
from labelwright.schemas.common import Row, Rows
from labelwright.student import Manifest, Passage, Student
from labelwright.terminal import ProgressBar
from trainer.inference.conversations import write_records
from trainer.inference.scoring import judge_with_evidence


@dataclass(frozen=True)
class Candidate:
    """`index` is its place among those given, from 0. It has `passed` if no label is flagged.

    `risk` is the chance of any violation, were the scores independent. The rest is as in a `Prediction`.
    """

    index: int
    text: str
    passed: bool
    risk: float
    scores: dict[str, float | None]
    labels: dict[str, int | None]
    top_violation: str
    evidence_span: str
    cut: bool


def require_detector(model: Manifest) -> None:
    if model.fields:
        raise InputError(
            "this model learned from a table, so which of its labels are bad is not known. Reranking needs a detector "
            "of violations, as `make train` makes."
        )


def rerank(student: Student, context: Passage, replies: Sequence[str]) -> list[Candidate]:
    """Those that pass come first and critical violations last, each by rising risk. Ties keep their order."""
    require_detector(model := student.manifest)
    verdicts = judge_with_evidence(student, [replace(context, text=reply.strip()) for reply in replies])
    learned = [label.threshold is not None for label in model.labels.values()]
    ranked = []
    for n, reply in enumerate(replies):
        found, is_flagged = verdicts.prediction(n, {}), bool(verdicts.given[n].any())
        risk = 1 - prod(1 - score for score in verdicts.scores[n, learned].tolist())
        verdict = found.scores, found.labels, found.top_violation, verdicts.evidence[n], found.cut
        rank = is_flagged and model.labels[found.top_violation].critical, is_flagged, risk, n
        ranked.append((rank, Candidate(n, reply, not is_flagged, round(risk, 4), *verdict)))
    return [candidate for _, candidate in sorted(ranked)]


def rerank_row(student: Student, row: Row, where: str) -> list[Candidate]:
    with placed(where):
        replies = _replies(row)
        context = next_passage(row, messages_so_far(row), student.manifest.context_turns)
    return rerank(student, context, replies)


def read_candidates(path: Path, encoding: str | None) -> Rows:
    return Unchanged(path).rows(lambda: read_chats(path, ["candidates", *CONTEXT_FIELDS], encoding))


def write_reranked(student: Student, rows: Iterable[tuple[str, Row]], output: Path | None) -> str:
    """To standard output if there is no `output`. A row with no id gets its number. Returns a tally for the user."""
    passed = Counter[bool]()

    def records() -> Iterator[Row]:
        with ProgressBar("Reranking") as progress:
            for number, (where, row) in enumerate(rows, start=1):
                best, *_ = ranked = rerank_row(student, row, where)
                found = {"best": best.text, "passed": best.passed, "candidates": list(map(asdict, ranked))}
                yield (own_ids(row) or {"id": number}) | found
                passed[best.passed] += 1
                progress.advance()

    write_records(output, records())
    return f"{passed.total():,} rows, {passed[False]:,} with no candidate that passes"


def _replies(row: Row) -> list[str]:
    if not row.get("candidates"):
        raise BadChat('there are no `candidates`, such as ["One reply.", "Another."]')
    replies = listed(row, "candidates", "replies")
    for number, reply in enumerate(replies, start=1):
        # Saying nothing breaks few rules, and would win.
        if not isinstance(reply, str) or not reply.strip():
            raise BadChat(f"candidate {number} is blank, or is not text. Give each reply as a string")
    return replies
