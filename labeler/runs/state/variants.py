"""The variants of a task, each a model with a prompt: how they differ, and what each costs."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from labeler.engine.cost.ledger import dollars
from labelwright.outputs.provenance import Cost
from labelwright.terminal import one_line

# Every text and setting that shapes a variant's replies, by its dotted name.
Wording = dict[str, str]

COST_TITLES = ["tokens in + out a row", "cost", "per 1,000 rows", "latency"]

_MOST_KEPT = 50
_MOST_DIFFERENCES = 2
_PROMPTS = ("system", "user")
# A higher cap finishes cut-off rows and changes no other.
_NOT_SHAPING = ("max_tokens",)


class Variant(BaseModel):
    step: str
    model: str
    provider: str
    input: str | None
    wording: Wording
    cost: Cost
    checksum: int = 0

    def is_same(self, other: "Variant") -> bool:
        """By what it asks, or by its replies: not every edit changes a request."""
        if (self.step, self.model, self.provider, self.input) != (other.step, other.model, other.provider, other.input):
            return False
        return self.wording == other.wording or self.checksum == other.checksum


def with_variant(earlier: Sequence[Variant], new: Variant) -> list[Variant]:
    """In the order in which they were first run. A trial does not replace the figures of a longer run."""
    if not (same := next(filter(new.is_same, earlier), None)):
        return [*earlier, new][-_MOST_KEPT:] if new.cost.calls else list(earlier)
    return [new if each is same and (new.cost.rows or 0) >= (same.cost.rows or 0) else each for each in earlier]


def wording_of(keys: Mapping[str, Any], prompts: Mapping[str, str], parameters: Mapping[str, Any]) -> Wording:
    """Examples may be a user's rows, so they are only counted and hashed."""
    return dict(_flat({**keys, **prompts, **parameters}, ""))


def _flat(value: Any, path: str) -> Iterator[tuple[str, str]]:
    name = path.rpartition(".")[2]
    if name == "examples" and isinstance(value, list | tuple):
        yield path, f"{len(value)} rows, {short_digest(value)}"
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flat(item, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        yield from _flat(dict(enumerate(value, start=1)), path)
    elif value is not None and name not in _NOT_SHAPING:
        yield path, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def short_digest(value: object) -> str:
    return "#" + hashlib.sha256(repr(value).encode()).hexdigest()[:6]


def differing(wordings: Sequence[Wording]) -> list[str]:
    """The names under which they are not all the same, the prompts first. An empty one is unknown."""
    known = [wording for wording in wordings if wording]
    names = dict.fromkeys(name for wording in known for name in wording)
    found = [name for name in names if len({wording.get(name) for wording in known}) > 1]
    return sorted(found, key=lambda name: not name.endswith(_PROMPTS))


def told_apart(wordings: Sequence[Wording], width: int) -> list[str]:
    """Each in brief, from where it parts from the others: prompts are edited far from their start."""
    names = differing(wordings)

    def brief(wording: Wording) -> str:
        if not names:
            return one_line(next((text for name, text in wording.items() if name.endswith(_PROMPTS)), "-"), width)
        # What sets it apart from the most others comes first.
        own = sorted(names, key=lambda name: sum(other.get(name) == wording.get(name) for other in wordings))
        shown = own[: _MOST_DIFFERENCES if len(wording.get(own[0], "")) < width // 2 else 1]
        others = [other for other in wordings if other]
        parts = (f"{name}: {_excerpt(wording.get(name), [o.get(name, '') for o in others], width)}" for name in shown)
        return one_line("; ".join(parts), width)

    return [brief(wording) if wording else "-" for wording in wordings]


def _excerpt(text: str | None, texts: list[str], width: int) -> str:
    if text is None:
        return "(not set)"
    shared = max((_common_start(text, other) for other in texts if other != text), default=0)
    start = text.rfind(" ", 0, max(0, shared - width // 6)) + 1
    return text if shared < width // 2 or not start else f"...{text[start:]}"


def _common_start(one: str, other: str) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def cost_cells(cost: Cost | None) -> list[str]:
    """Under `COST_TITLES`."""
    if cost is None or not cost.rows:
        return ["-"] * len(COST_TITLES)
    tokens = f"{cost.input_tokens / cost.rows:,.0f} + {cost.output_tokens / cost.rows:,.0f}"
    prices = ["unknown"] * 2 if cost.usd is None else [dollars(cost.usd), dollars(1000 * cost.usd / cost.rows)]
    latency = "-" if cost.median_seconds is None else f"{cost.median_seconds:.2f} s"
    return [tokens if cost.input_tokens or not cost.calls else "unknown", *prices, latency]
