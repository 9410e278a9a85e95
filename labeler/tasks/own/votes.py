"""Picks the answer that most votes gave. The winner is always one whole reply, never a blend of several."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from labeler.engine.questions import Ask, Check, Outcome, Request
from labeler.tasks.replies.schema import as_json
from labeler.tasks.replies.schema_parts import choices_of, resolved, types_of
from labelwright.errors import InputError
from labelwright.schemas.common import Row, Schema
from labelwright.schemas.label_line import from_leaves

Path = tuple[str, ...]

# Votes at temperature 0 repeat each other. At 1 they sample the model's own doubt.
VOTING_TEMPERATURE = 1.0

_WIDEST_SCALE = 10
_MOST_LEVELS = 6


@dataclass(frozen=True, slots=True)
class Majority:
    """A failed vote counts against `confidence`: one valid vote in five is no agreement."""

    outcome: Outcome
    confidence: float | None
    counts: dict[str, Any]
    # The share of the votes that gave each field the value that it has in `outcome`.
    by_field: dict[str, float] = field(default_factory=dict)

    def keys(self) -> Row:
        """For the row's line. One field's share would only repeat `confidence`."""
        by_field = {"field_confidence": self.by_field} if len(self.by_field) > 1 else {}
        return {"confidence": self.confidence, **by_field, "votes": self.counts}


def as_vote(request: Request, number: int, later_temperature: float | None) -> Request:
    """The first vote is the request of a run with no votes, and no vote depends on how many follow it."""
    if not number:
        return replace(request, is_repeated=True)
    return replace(request, is_repeated=True, repeat=number, temperature=later_temperature, odds_of=())


class Ballot:
    """Votes agree when they agree on `fields`: the ones named, or else the labels among a reply's fields."""

    def __init__(self, shape: Schema, named: Sequence[str] | None, where: str) -> None:
        self._root = shape
        leaves = self.leaves = dict(self._leaves(shape, ()))
        closed = self.labels = {path: part for path, part in leaves.items() if self._is_closed(part, 0)}
        if named:
            self.fields: dict[Path, Schema] = {}
            for name in named:
                if not (found := {path: part for path, part in leaves.items() if _is_under(path, name)}):
                    known = ", ".join(filter(None, map(".".join, leaves))) or "none"
                    raise InputError(f"{where}: `vote_on` names '{name}', but the schema's fields are: {known}.")
                self.fields |= found
        else:
            whole_numbers = {path: part for path, part in leaves.items() if "integer" in types_of(part)}
            self.fields = closed or whole_numbers or leaves
        self.ignored = [".".join(path) for path in leaves if path not in self.fields]
        self.compares_free_text = len(leaves) > 1 and not (named or closed or whole_numbers)

    @classmethod
    def exact(cls, names: Sequence[str]) -> "Ballot":
        """Of outputs that have no schema: those fields must be equal, or else the whole output."""
        leaves: list[tuple[list[str], Schema]] = [(["properties", name], {"enum": []}) for name in names]
        return cls(from_leaves(leaves), names, "")

    def _leaves(self, part: Any, path: Path) -> Iterator[tuple[Path, Schema]]:
        part = resolved(part, self._root)
        if not part.get("properties") or len(path) >= _MOST_LEVELS:
            yield path, part
            return
        for name, child in part["properties"].items():
            if not (isinstance(child, dict) and child.get("readOnly")):  # A quote's offsets follow from it.
                yield from self._leaves(child, (*path, name))

    def _is_closed(self, part: Any, level: int) -> bool:
        """Whether it has a few possible values, and more than one."""
        part = resolved(part, self._root)
        if "enum" in part or "boolean" in types_of(part):
            return len(part.get("enum", (True, False))) > 1
        if "integer" in types_of(part):
            return bool(part.get("maximum", float("inf")) - part.get("minimum", float("-inf")) <= _WIDEST_SCALE)
        if choices := choices_of(part):
            return all(isinstance(choice, dict) and choice.keys() & {"const", "enum"} for choice in choices)
        children = [part["items"]] if "items" in part else part.get("properties", {}).values()
        return level < _MOST_LEVELS and bool(children) and all(self._is_closed(child, level + 1) for child in children)

    def count(self, votes: Sequence[Outcome]) -> Majority:
        if pending := next((vote for vote in votes if vote.status == "pending"), None):  # Some are still in a batch.
            return Majority(pending, None, {})
        valid = [(self._answer(as_json(vote.value)), vote) for vote in votes if vote.status == "ok"]
        failed = len(votes) - len(valid)
        if not valid:
            return Majority(votes[0], None, {"for": 0, "against": 0, "failed": failed, "tie": False})
        answers = Counter(answer for answer, _ in valid)
        parts = Counter(part for answer, _ in valid for part in enumerate(answer))
        # In a tie, the answer whose single fields have most support wins, and then the earliest.
        answer, winner = max(
            valid, key=lambda vote: (answers[vote[0]], sum(map(parts.__getitem__, enumerate(vote[0]))))
        )
        agreed = answers[answer]
        is_tie = list(answers.values()).count(agreed) > 1
        counts = {"for": agreed, "against": len(valid) - agreed, "failed": failed, "tie": is_tie}
        outputs, by_field = [as_json(vote.value) for vote in (winner, *(vote for _, vote in valid))], {}
        for path, part in (self.labels | self.fields).items():
            given, *values = (self._comparable(value_at(output, path), part) for output in outputs)
            by_field[".".join(path)] = round(values.count(given) / len(votes), 4)
        return Majority(winner, agreed / len(votes), counts, by_field)

    def _answer(self, value: Any) -> tuple[Hashable, ...]:
        return tuple(self._comparable(value_at(value, path), part) for path, part in self.fields.items())

    async def held(self, votes: int, request: Request, check: Check, ask: Ask, later: float | None) -> Majority:
        """`later` is the temperature after the first vote.

        They go one after another: rows keep the provider busy, and it can cache the prompt.
        """
        outcomes = [await ask(as_vote(request, 0, later), check)]
        for number in range(1, votes):
            is_hopeless = outcomes[0].status == "too_long"  # The same prompt cannot fit the next time.
            outcomes.append(outcomes[0] if is_hopeless else await ask(as_vote(request, number, later), check))
        return self.count(outcomes)

    def _comparable(self, value: Any, part: Schema) -> Hashable:
        if isinstance(value, dict):
            fields = part.get("properties", {})
            return frozenset((k, self._comparable(v, resolved(fields.get(k), self._root))) for k, v in value.items())
        if isinstance(value, list):
            items = [self._comparable(item, resolved(part.get("items"), self._root)) for item in value]
            is_ranking = "prefixItems" in part or part.get("minItems", -1) == part.get("maxItems")
            return tuple(items) if is_ranking else frozenset(Counter(items).items())
        if isinstance(value, str) and "enum" not in part:
            return " ".join(value.casefold().split()).rstrip(".")
        return isinstance(value, bool), value  # Python takes True for 1.


def _is_under(path: Path, name: str) -> bool:
    return f"{'.'.join(path)}.".startswith(f"{name}.")


def value_at(value: Any, path: Path) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
