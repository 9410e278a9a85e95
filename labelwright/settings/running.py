"""The sections on where files lie, which endpoint answers, and how fast and at what price."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from labelwright.home import expand_home
from labelwright.settings.section import Section

KEY_ENV = "OPENAI_API_KEY"

Share = Annotated[float, Field(ge=0, le=1)]
Temperature = Annotated[float, Field(ge=0, le=2)]
UserPath = Annotated[Path, AfterValidator(expand_home)]


class Paths(Section):
    input: UserPath
    out_dir: UserPath
    checkpoints: UserPath
    prompts: UserPath | None


def _plain_http_url(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must look like https://api.openai.com/v1 or http://localhost:8000/v1")
    if parts.username or parts.query:
        raise ValueError("must hold no credentials and no query; put the key in OPENAI_API_KEY")
    return url


BaseUrl = Annotated[str, AfterValidator(_plain_http_url)]


class PoolMember(Section):
    base_url: BaseUrl | None = None
    key_env: str = KEY_ENV

    @field_validator("key_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z][A-Z0-9_]{0,39}", name):
            raise ValueError("must be the name of an environment variable in capitals, such as KEY_2, and not the key")
        return name


class Llm(Section):
    model: Annotated[str, Field(min_length=1)]
    base_url: BaseUrl
    pool: list[PoolMember]
    provider_name: str | None
    transport: Literal["sdk", "direct"]
    max_tokens: PositiveInt | None
    extra_body: dict[str, Any]
    logprobs: bool | None = None

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_bill_alone(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if ours := fields.keys() & {"model", "messages", "n", "stream", "max_tokens", "max_completion_tokens"}:
            raise ValueError(f"may not set {', '.join(sorted(ours))}; see llm.model and llm.max_tokens")
        return fields

    @property
    def members(self) -> list[PoolMember]:
        return self.pool or [PoolMember()]

    @property
    def urls(self) -> list[str]:
        return [member.base_url or self.base_url for member in self.members]

    @property
    def provider(self) -> str:
        """The name under which its replies are stored."""
        return (self.provider_name or self.urls[0]).rstrip("/")


class Run(Section):
    concurrency: PositiveInt | None
    rpm: Annotated[float, Field(ge=1)] | None
    tpm: Annotated[float, Field(ge=1)] | None
    budget: NonNegativeFloat | None
    timeout: PositiveFloat | None
    patience: PositiveFloat
    attempts: PositiveInt
    backoff: NonNegativeFloat
    max_failed_share: Share
    failure_streak: PositiveInt
    batch: bool
    batch_poll: PositiveFloat
    cancel_batches: bool


class Service(Section):
    tasks: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], UserPath]
    students: dict[str, UserPath] = Field(default_factory=dict)
    retention_days: Annotated[float, Field(gt=0, le=36_500)] | None
    max_upload_mib: PositiveInt


class Price(Section):
    """Dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
