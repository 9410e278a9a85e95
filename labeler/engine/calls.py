"""What a call to a provider can come to."""

from dataclasses import dataclass
from typing import Literal

from labeler.engine.questions import LEAST_USEFUL_CAP, Odds
from labelwright.advice import setting
from labelwright.schemas.status import Status

Unit = Literal["requests", "tokens"]


@dataclass(slots=True)
class Usage:
    input: int
    output: int
    cached_input: int = 0
    cache_write: int = 0
    # As the reply names it, such as `default`, `flex` or `priority`. It sets the price, whatever was asked for.
    service_tier: str | None = None


@dataclass(slots=True)
class Allowance:
    """A per-minute limit as the provider states it, just after charging this call."""

    per_minute: float
    remaining: float | None = None
    seconds_to_full: float | None = None


@dataclass(slots=True)
class Reply:
    """The provider's answer to one request. `usage` is None when the call may have been billed, but was not counted."""

    status: Status
    text: str = ""
    reason: str | None = None
    usage: Usage | None = None
    allowances: dict[Unit, Allowance] | None = None
    # A cap to ask again with: a larger one if the model used this one up, a smaller one if the server refused it.
    next_cap: int | None = None
    odds: Odds | None = None

    @property
    def ask_again(self) -> bool:
        return self.next_cap is not None


@dataclass(slots=True)
class CapSearch:
    """One request's way to a cap that the server takes and the reply fits. Zero stands for none so far."""

    next: int = 0
    used_up: int = 0
    refused: int = 0

    def follow(self, reply: Reply, cap: int) -> None:
        """Take up the reply's `next_cap`. If no cap is left to try, the reply stands."""
        assert reply.next_cap
        if reply.next_cap > cap:
            self.used_up = cap
        else:
            self.refused = cap
        if not self.refused or self.used_up < reply.next_cap < self.refused:
            self.next = reply.next_cap
        elif self.refused - self.used_up > max(self.used_up // 4, 2 * LEAST_USEFUL_CAP):
            self.next = (self.used_up + self.refused) // 2
        else:
            reply.status, reply.reason, reply.next_cap = "truncated", no_room_at_the_server(self.used_up), None


def truncation_reason(cap: int) -> str:
    return f"the reply reached its cap of {cap:,} tokens. Raise {setting('max_tokens')}"


def no_room_at_the_server(cap: int) -> str:
    return f"the reply used up the {cap:,} tokens that the server has room for. Shorten the row, or raise its context"


@dataclass(slots=True)
class Fault:
    """A call that may go through if it is sent again.

    `unreachable` never left, and `lost` and `timeout` may have been billed. `server` was turned away before the model
    ran. So was `busy`, by a provider that works but has no capacity for it now, which says nothing of our pace. After
    `adapted` the provider has dropped a parameter that the server refused. After `elsewhere`, another member of the
    pool or another connection takes the call.
    """

    kind: Literal["throttled", "busy", "server", "unreachable", "lost", "timeout", "adapted", "elsewhere"]
    reason: str
    retry_after: float = 0.0
    unit: Unit = "requests"
    allowances: dict[Unit, Allowance] | None = None
