"""How far reviewers agree with each other, on the rows that more than one of them answered."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from pydantic import BaseModel

from labeler.quality.audit.estimates import Estimate, share_of
from labeler.quality.fields import ABSENT, Field
from labeler.quality.values import spelled
from labelwright.labels.reviews import Entry
from labelwright.statistics import kappa_of


class SameAnswers(BaseModel):
    """`kappa` is Cohen's. It is null for a field that holds no labels, and where both always gave the same one."""

    field: str
    same: int
    rows: int
    share: Estimate | None
    kappa: float | None


class ReviewerPair(BaseModel):
    """Rows on which neither saw the other's answer (`is_blind`) are counted apart from those on which one did."""

    between: list[str]
    is_blind: bool
    rows: int
    fields: list[SameAnswers]


@dataclass(frozen=True)
class Opinion:
    who: str
    output: Any
    is_blind: bool


def opinions_in(entries: Iterable[Entry]) -> list[Opinion]:
    """Each reviewer's last answer to one row, but never one that was given after seeing another's over one before."""
    earlier, found = list[tuple[str, Entry]](), dict[str, Opinion]()
    for entry in (entry for entry in entries if entry.action == "answer"):
        namesake = next((other for who, other in earlier if who == entry.author), None)
        is_stranger = namesake is not None and not entry.name and not entry.has_seen(namesake)
        own = f"another {entry.by}" if is_stranger else entry.author
        is_blind = not any(entry.has_seen(other) for who, other in earlier if who != own)
        if is_blind or own not in found or not found[own].is_blind:
            found[own] = Opinion(own, entry.output, is_blind)
        earlier.append((own, entry))
    return list(found.values())


def reviewer_pairs(rows: Iterable[Sequence[Entry]], fields: Sequence[Field]) -> list[ReviewerPair]:
    shared = defaultdict[tuple[str, str, bool], list[tuple[Any, Any]]](list)
    for entries in rows:
        for a, b in combinations(sorted(opinions_in(entries), key=lambda opinion: opinion.who), 2):
            shared[a.who, b.who, a.is_blind and b.is_blind].append((a.output, b.output))
    return [
        ReviewerPair(between=[a, b], is_blind=is_blind, rows=len(pairs), fields=[_same(f, pairs) for f in fields])
        for (a, b, is_blind), pairs in sorted(shared.items())
    ]


def _same(field: Field, pairs: list[tuple[Any, Any]]) -> SameAnswers:
    pairs = [pair for pair in pairs if all(field.value_in(output) is not ABSENT for output in pair)]
    same = sum(field.agrees(*pair) for pair in pairs)
    table = Counter(tuple(spelled(field.value_in(output)) for output in pair) for pair in pairs)
    kappa = kappa_of(table) if field.is_label else None
    return SameAnswers(field=field.name, same=same, rows=len(pairs), share=share_of(same, len(pairs), 1), kappa=kappa)
