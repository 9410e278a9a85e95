"""How likely the model held each label that it gave, from the odds that a provider kept of its tokens."""

import json
import math
from typing import Any

from labeler.engine.questions import ENDED, Fork, Outcome
from labeler.tasks.own.votes import Ballot, Path, value_at
from labeler.tasks.replies.schema import as_json
from labeler.tasks.replies.schema_parts import alternatives, types_of
from labelwright.schemas.common import Row, Schema

# Rounding must not make a certainty of it.
_SUREST = 0.9999

# How a value may be written, as `Odds` spells it.
_Spellings = frozenset[str]


class Confidence:
    """Of the fields that hold one of a few values. `fields` are their dotted names, for a request's `odds_of`."""

    def __init__(self, shape: Schema) -> None:
        ballot = Ballot(shape, None, "")
        labels = ballot.labels
        others = (
            types_of(part) for path, part in ballot.leaves.items() if path not in labels and not _choices(part, shape)
        )
        self.has_free_text = any(not types or types - {"integer", "number", "null"} for types in others)
        self._choices: dict[str, tuple[Path, list[_Spellings]]] = {
            ".".join(path): (path, spellings)
            for path, part in labels.items()
            if len(choices := {repr(choice): choice for choice in _choices(part, shape)}) > 1
            # Tokens are read without case, so they cannot tell `M` from `m`.
            and len(spellings := list(dict.fromkeys(map(_spellings, choices.values())))) == len(choices)
        }
        self.fields = tuple(self._choices)
        self._labels = len(labels)

    def of(self, outcome: Outcome) -> Row | None:
        """Keys for the row's line. What is not known is left out, and `confidence` needs every label's."""
        if not (odds := outcome.odds) or outcome.status != "ok":
            return None
        output, found = as_json(outcome.value), {}
        for name, (path, choices) in self._choices.items():
            written, forks = odds.get(name) or (len(self.fields) == 1 and odds.get("")) or ("", [])
            if written in (own := _spellings(value_at(output, path))):  # A validator may have changed it.
                rivals = [spelling for choice in choices if choice != own for spelling in choice]
                found[name] = math.prod(_share(fork, written, own, rivals) for fork in forks)
        if not found:
            return None
        keys: Row = {"confidence": _rounded(math.prod(found.values()))} if len(found) == self._labels else {}
        if self._labels > 1:
            keys["field_confidence"] = {name: _rounded(chance) for name, chance in found.items()}
        return keys


def _share(fork: Fork, written: str, own: _Spellings, rivals: list[str]) -> float:
    """The chance of keeping to this value at one token, among the tokens that lead to an allowed one.

    A token that could go on to this value or to another says nothing. Those that were not listed count against it.
    """
    known, chances = fork
    if not (rivals := [rival for rival in rivals if rival.startswith(written[:known])]):
        return 1
    (chosen, kept), *others = chances.items()
    has_narrowed = not all(rival.startswith(chosen) for rival in rivals)
    lost = max(0.0, 1 - sum(chances.values())) if has_narrowed else 0.0
    for reading, chance in others:
        may_be_own, may_be_rival = (any(each.startswith(reading) for each in side) for side in (own, rivals))
        kept += chance * (may_be_own and not may_be_rival)
        lost += chance * (may_be_rival and not may_be_own)
    return kept / (kept + lost) if lost else 1


def _choices(part: Schema, root: Schema) -> list[Any]:
    choices: list[Any] = []
    for each in alternatives(part, root):
        types = types_of(each)
        if "enum" in each or "const" in each:
            choices += each.get("enum") or [each.get("const")]
            continue
        if "integer" in types:
            choices += range(math.ceil(each.get("minimum", 0)), math.floor(each.get("maximum", -1)) + 1)[:100]
        choices += [True, False] * ("boolean" in types) + [None] * ("null" in types)
    return [] if any(isinstance(choice, dict | list) for choice in choices) else choices


def _spellings(value: Any) -> _Spellings:
    texts = (json.dumps(value, ensure_ascii=is_escaped) for is_escaped in (False, True))
    inner = (text[1:-1] if isinstance(value, str) else text for text in texts)
    return frozenset(text.encode(errors="replace").lower().decode("latin-1") + ENDED for text in inner)


def _rounded(chance: float) -> float:
    return min(round(float(chance), 4), _SUREST)
