"""What the engine asks of a provider. It makes one call and says how that ended: retries and pacing are not its job."""

from abc import ABC, abstractmethod
from typing import Any

import orjson

from labeler.engine.batch.service import BatchService
from labeler.engine.calls import Fault, Reply
from labeler.engine.questions import Request
from labelwright.advice import setting
from labelwright.errors import InputError
from labelwright.settings import Llm


class Provider(ABC):
    # A model in this process is free, has no rate limit and takes this many calls at once.
    local_slots: int | None = None
    # In seconds, where calls may queue for minutes.
    shortest_deadline = 0.0
    # Whether it shows the model a request's `images`.
    takes_images = False

    def __init__(self, settings: Llm) -> None:
        self.model = settings.model
        # What messages call it.
        self.name = settings.model
        # Whatever shapes a reply apart from the request. It goes into every journal key.
        self.identity: dict[str, Any] = {"provider": self.model.partition(":")[0], "model": self.model}

    @abstractmethod
    async def send(self, request: Request, cap: int) -> Reply | Fault:
        """Make one call. A fault that no retry can mend raises Stopped or InputError."""

    def cap_for(self, request: Request) -> int:
        """The most output tokens that the next call for this request may be billed for."""
        return request.max_tokens

    async def prepare(self) -> None:  # noqa: B027
        """Check credentials and load what calling needs. A run that finds everything in its journal never does."""

    def batch_service(self) -> BatchService:
        raise InputError(f"{self.name} has no Batch API. Leave out {setting('batch')}.")

    async def close(self) -> None:  # noqa: B027
        """Called even if `prepare` never was."""


class Identity(dict[str, Any]):
    """A provider's identity, with the others under which an earlier version may have stored the same replies."""

    earlier: list[dict[str, Any]]


def spellings(identity: dict[str, Any]) -> list[bytes]:
    """How journal keys spell an identity. New replies are stored under the first."""
    every = [identity, *(identity.earlier if isinstance(identity, Identity) else ())]
    return list(dict.fromkeys(orjson.dumps(each, option=orjson.OPT_SORT_KEYS) for each in every))
