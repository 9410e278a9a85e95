"""What a task hands to the engine, and what it gets back."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

import orjson

from labeler.engine.images import Image
from labelwright.schemas.status import Status

Item = TypeVar("Item")
# Its `role` and `content` and, if it shows any, the marks of its `images`, parted by spaces.
Message = dict[str, str]
# A token at which a value might have gone another way: how much of the value came before it, and the chance of each way
# that the value could read after it, the chosen one first.
Fork = tuple[int, dict[str, float]]
# For each field of a reply, its value and its forks. A value is spelt in small letters, a character for each byte of
# its JSON, without quotes, and with ENDED once it is whole.
Odds = dict[str, tuple[str, list[Fork]]]
ENDED = "\n"

# `pending` arises only when a journal is read without calling, for a dry run or an export.
RowStatus = Status | Literal["pending"]

OldWording = Literal["released", "installed"]

LEAST_USEFUL_CAP = 32
# A cut-off reply is asked for again only when its own cap has risen, so that has to rise too.
NO_ROOM_TO_REASON = "reasoning used up the reply's room. Raise max_tokens, and max_row_tokens or max_calls with it"
# Ends the reason of an expendable request's stored error.
FAILED_EARLIER = "in an earlier run"

_FRAMING_TOKENS = 8


@dataclass(slots=True)
class Request:
    messages: list[Message]
    schema: dict[str, Any] | None
    temperature: float | None
    max_tokens: int
    repeat: int = 0
    # Gives a tighter schema that encodes the task's checks, for a provider that constrains decoding itself.
    guide: Callable[[], dict[str, Any]] | None = None
    limit: "RowLimit | None" = None
    # All that the row has left for this reply, which the room that a reasoning model gets may not pass.
    ceiling: int | None = None
    # Gives a value for a dry run to go on with. Needed only if the check refuses a reply made up from the schema.
    stand_in: Callable[[], Any] | None = None
    # In a dry run, the row's first missing reply: two rows' requests may be equal only because both hold a stand-in.
    guessed_after: int | None = None
    # The task's own text in the messages, where it may show JSON. A check takes any other JSON there for the row's.
    template: str = ""
    # Other votes send the same prompt, so a provider may cache all of it.
    is_repeated: bool = False
    # Another request takes its place if it fails. So no later run tries it again, and its asker sees to bad replies.
    is_expendable: bool = False
    # The fields whose odds are wanted, if they can be had. That is no part of the key: they do not shape the reply.
    odds_of: tuple[str, ...] = ()
    # Set by the provider, which then sends it without asking for them.
    failed_with_odds: bool = False
    # Those that the messages name.
    images: tuple[Image, ...] = ()


class ReplyText(str):
    """A reply as its check gets it. A check hands it to the readers in `tasks/replies` as it is."""

    request: Request
    # Set by the reader if the answer passed only once it was picked out or respelled.
    is_mended = False
    # Asks for the reason that 0.1 gave, in its validators' words or in those of the ones now installed.
    old_wording: OldWording | None = None


class Invalid(Exception):
    """Raised by a check. The message is quoted to the model. `usable` is kept if the second try is no better."""

    def __init__(self, reason: str, usable: Any = None) -> None:
        super().__init__(reason)
        self.usable = usable


@dataclass(slots=True)
class Outcome:
    """An `ok` outcome with a `reason` holds a value that was usable but flawed."""

    status: RowStatus
    value: Any = None
    reason: str | None = None
    raw: str | None = None
    odds: Odds | None = None


Check = Callable[[str], Any]
Ask = Callable[[Request, Check], Awaitable[Outcome]]
Process = Callable[[Item, Ask], Awaitable[tuple[dict[str, Any] | None, Outcome]]]


@dataclass(slots=True)
class Work(Generic[Item]):
    """`rows` starts afresh each time. `process` gives a row's record, unless it has one already, and its outcome."""

    step: str
    rows: Callable[[], Iterable[Item]]
    total: int
    process: Process[Item]


@dataclass(slots=True)
class RowLimit:
    """Bounds the calls and tokens of a row that asks one question at a time.

    A reply from the journal counts as its call did, so a resume decides alike. With `makes_no_call`, the row gets
    what the journal holds, failures too, and is pending without that. `usd` is None once a reply had no price.
    """

    most_calls: int | None
    most_tokens: int | None
    calls: int = 0
    tokens: int = 0
    is_waiting: bool = False
    makes_no_call: bool = False
    set_by: str = "max_calls"
    usd: float | None = 0.0

    def admit(self, request: Request) -> Request | Outcome:
        """The request, with a lower cap if need be, or else why it is not sent."""
        if self.most_calls is not None and self.calls >= self.most_calls:
            return Outcome("error", reason=f"the row has used its {self.most_calls} call(s); {self.set_by} sets that")
        if self.most_tokens is None:
            return request
        room = self.most_tokens - self.tokens - _cautious_input(request)
        if room >= min(request.max_tokens, LEAST_USEFUL_CAP):
            return replace(request, max_tokens=min(request.max_tokens, room), ceiling=room)
        reason = f"the next call would take the row past {self.most_tokens:,} tokens; max_row_tokens sets that"
        return Outcome("too_long", reason=reason)

    def admit_again(self, request: Request, cap: int, used_up: tuple[int, ...]) -> Request | None:
        """After calls that reasoning used up, of so many tokens each. None unless a cap above `cap` still fits."""
        again = replace(self, calls=self.calls + len(used_up), tokens=self.tokens + sum(used_up)).admit(request)
        return again if isinstance(again, Request) and (again.ceiling is None or again.ceiling > cap) else None

    def charge(self, request: Request, entry: dict[str, Any]) -> None:
        used_up = entry.get("used_up", ())
        self.calls += 1 + len(used_up)
        self.tokens += sum(used_up)
        if "usd" in entry and self.usd is not None:
            self.usd = None if entry["usd"] is None else self.usd + entry["usd"]
        if "tokens" in entry:
            self.tokens += entry["tokens"][0] + entry["tokens"][1]
        elif entry["status"] == "pending":
            self.is_waiting = True
            self.tokens += estimated_tokens(prompt_bytes(request)) + LEAST_USEFUL_CAP
        elif "model" in entry:  # Billed, but the server gave no count.
            is_whole = entry["status"] != "truncated"
            self.tokens += _cautious_input(request) + (_cautious(entry["text"]) if is_whole else entry["cap"])


def prompt_bytes(request: Request) -> int:
    """An image counts as a text of as many tokens would."""
    size = 4 * sum(image.tokens for image in request.images) if request.images else 0
    for message in request.messages:
        text = message["content"]
        size += len(text) if text.isascii() else len(text.encode())
    return size


def most_input_tokens(request: Request, size_in_bytes: int) -> int:
    """No token is shorter than a byte. The schema is billed as input too, and each message has some framing."""
    size_in_bytes += sum(image.most_tokens - 4 * image.tokens for image in request.images)
    return size_in_bytes + len(orjson.dumps(request.schema)) + 16 * (len(request.messages) + 4)


def estimated_tokens(size_in_bytes: int) -> int:
    """What OpenAI's limiter was seen to charge for a prompt, and a fair guess at what is billed."""
    return size_in_bytes // 4 + 3


def _cautious_input(request: Request) -> int:
    schema = _cautious(orjson.dumps(request.schema).decode()) if request.schema else 0
    images = sum(image.most_tokens for image in request.images)
    return schema + images + sum(_cautious(message["content"]) + _FRAMING_TOKENS for message in request.messages)


def _cautious(text: str) -> int:
    """Three ASCII characters a token, or two bytes of any other script: more than today's tokenizers need for prose."""
    plain = len(text.encode("ascii", "ignore"))
    return plain // 3 + (len(text.encode()) - plain) // 2 + 1
