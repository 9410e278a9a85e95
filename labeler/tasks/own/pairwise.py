"""Judges two columns against each other in both orders, since a model tends to favour a position."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from labeler.engine.questions import Outcome
from labeler.tasks.replies.schema import as_json
from labeler.tasks.replies.schema_parts import resolved
from labeler.tasks.task import Labelled
from labeler.tasks.templates.template import RowError
from labeler.tasks.templates.values import TableRow
from labelwright.errors import InputError
from labelwright.schemas.common import Row, Schema, strict_object
from labelwright.statistics import Interval, exact_interval
from labelwright.terminal import share, table

POSITIONS = ("first", "second")
TIE = "tie"
VERDICT = strict_object(
    reason={"type": "string", "description": "A sentence or two that compare them."},
    winner={"enum": [*POSITIONS, TIE], "description": "The better one: the one shown first, or second. Or tie."},
)


class Pair:
    """A prompt sees the two columns only as `first` and `second`, so that nothing tells it which is which."""

    def __init__(self, columns: Sequence[str], read: Iterable[str], reply: Schema, where: str) -> None:
        """`read` are the fields that the prompts use, with `row` for all of them."""
        self.columns, read = tuple(columns), set(read)
        if len({*columns, TIE}) != 3:
            raise InputError(f"{where}: `pairwise` needs two different columns, neither of them called {TIE}.")
        if named := read.intersection([*columns, "row"]).difference(POSITIONS):
            raise InputError(
                f"{where}: the prompt uses `{min(named)}`, which stays in one place. Show the two as {{{{ first }}}} "
                "and {{ second }}, which take turns."
            )
        if missing := set(POSITIONS) - read:
            raise InputError(f"{where}: the prompt never shows {{{{ {min(missing)} }}}}. `pairwise` needs both.")
        winner = resolved(resolved(reply, reply).get("properties", {}).get("winner"), reply)
        is_required = "winner" in resolved(reply, reply).get("required", ())
        if not is_required or {*map(str, winner.get("enum", ()))} - {TIE} != {*POSITIONS}:
            raise InputError(
                f"{where}: with `pairwise`, leave `schema` out, or require `winner: {{enum: [first, second, tie]}}`."
            )
        self.schema = strict_object(winner={"enum": [*columns, TIE]})

    def in_order(self, row: Row, order: Sequence[str]) -> Row:
        placed = copy(row)
        for position, column in zip(POSITIONS, order, strict=True):
            if (value := row.get(column)) is None or (isinstance(value, str) and not value.strip()):
                raise RowError(f"'{column}' is missing or empty, so there is no pair to judge")
            placed[position] = value
        if isinstance(placed, TableRow):
            placed.text_columns = [*placed.text_columns, *POSITIONS]
        return placed

    async def judge(self, row: Row, label: Callable[[Row], Awaitable[Labelled]]) -> Labelled:
        """A column wins only if it does in both orders. If either order fails, so does the row."""
        orders = self.columns, self.columns[::-1]
        rows = [self.in_order(row, order) for order in orders]
        if repr(rows[0]["first"]) == repr(rows[0]["second"]):  # Both orders would be one call, and one position.
            ties = [{"first": order[0], "winner": TIE} for order in orders]
            return Labelled(Outcome("ok", {"winner": TIE}), {"order_changed": False, "orders": ties})
        asked = [await label(each) for each in rows]
        for order, labelled in zip(orders, asked, strict=True):
            if (outcome := labelled.outcome).status != "ok":
                return Labelled(replace(outcome, reason=f"with {order[0]} first: {outcome.reason}"))
        one, other = map(_verdict, orders, asked)
        has_changed = one["winner"] != other["winner"]
        extra = {"order_changed": has_changed, "orders": [one, other]}
        chances = [_sureness(each.extra or {}) for each in asked]
        if not (has_changed or None in chances):
            extra = {"confidence": min(chances)} | extra
        return Labelled(Outcome("ok", {"winner": TIE if has_changed else one["winner"]}), extra)


def _sureness(keys: Row) -> Any:
    return keys["field_confidence"].get("winner") if "field_confidence" in keys else keys.get("confidence")


def _verdict(order: Sequence[str], labelled: Labelled) -> Row:
    """One order's reply, with its winner named by column."""
    reply: Row = as_json(labelled.outcome.value)
    named = {"first": order[0], "winner": dict(zip(POSITIONS, order, strict=True)).get(reply["winner"], TIE)}
    return named | reply | (labelled.extra or {}) | named


class WinRate(BaseModel):
    """Over the pairs that were judged in both orders. The rates are those of the first of `columns`."""

    columns: tuple[str, str]
    pairs: int
    failed: int = Field(description="Rows with no verdict, which count in no figure.")
    wins: dict[str, int]
    ties: int = Field(description="Those that `order_changed` among them.")
    order_changed: int
    favoured_first: int = Field(description="Of `order_changed`, the pairs that leant to whichever was shown first.")
    win_rate: float = Field(description="A tie counts as half a win.")
    interval: Interval = Field(description="95%.")
    win_rate_without_ties: float | None
    interval_without_ties: Interval

    def in_words(self) -> str:
        one, (low, high) = self.columns[0], self.interval_without_ties
        leaning = f"{self.favoured_first:,} leant to the one shown first" if self.order_changed else ""
        rows: list[list[str]] = [
            ["verdict", "pairs", ""],
            *([f"{name} wins", share(count, self.pairs), ""] for name, count in self.wins.items()),
            ["tie in both orders", share(self.ties - self.order_changed, self.pairs), ""],
            ["tie, as the order changed the verdict", share(self.order_changed, self.pairs), leaning],
        ]
        rates = [f"Win rate of {one}: {_with_interval(self.win_rate, self.interval)}, with a tie as half a win."]
        if self.win_rate_without_ties is not None:
            lead = "A lead may be noise." if low <= 0.5 <= high else f"{self.columns[high < 0.5]} leads beyond noise."
            rates.append(f"Without ties: {_with_interval(self.win_rate_without_ties, (low, high))}. {lead}")
        return "\n".join([table(rows), *rates])


def _with_interval(rate: float, interval: Interval) -> str:
    return f"{rate:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"


class PairCounts:
    def __init__(self) -> None:
        # By the two columns, and the winner in each order.
        self._verdicts: Counter[tuple[str, ...]] = Counter()

    def add(self, line: Mapping[str, Any]) -> None:
        if isinstance(orders := line.get("orders"), list):
            self._verdicts[tuple(order[key] for key in ("first", "winner") for order in orders)] += 1

    def win_rate(self, failed: int) -> WinRate | None:
        """None if no pair was judged."""
        if not (named := {verdict[:2] for verdict in self._verdicts}):
            return None
        if len(named) > 1:
            raise InputError("these rows are from runs with different `pairwise` columns. Give those of one run.")
        one, other = named.pop()
        counts = Counter({verdict[2:]: count for verdict, count in self._verdicts.items()})
        pairs, won, lost = counts.total(), counts[one, one], counts[other, other]
        points = won + (pairs - won - lost) / 2
        return WinRate(
            columns=(one, other),
            pairs=pairs,
            failed=failed,
            wins={one: won, other: lost},
            ties=pairs - won - lost,
            order_changed=pairs - won - lost - counts[TIE, TIE],
            favoured_first=counts[one, other] + counts[one, TIE] + counts[TIE, other],
            win_rate=points / pairs,
            interval=exact_interval(points, pairs),
            win_rate_without_ties=won / (won + lost) if won + lost else None,
            interval_without_ties=exact_interval(won, won + lost),
        )
