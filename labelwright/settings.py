"""Settings: the packaged `poc.yaml`, then the user's config file, then the environment, then flags."""

import hashlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypedDict
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from labelwright.errors import InputError, describe_problems
from labelwright.files import read_yaml
from labelwright.section import Section
from labelwright.text import open_text
from labelwright.train_settings import Eval, Train

CONFIGS = Path(__file__).with_name("configs")
PROMPTS = Path(__file__).with_name("prompts")
KEY_ENV = "OPENAI_API_KEY"

# The settings that have a flag of the same name.
FLAG_SECTIONS = {
    "paths": ("out_dir", "checkpoints"),
    "llm": ("model", "base_url", "max_tokens", "transport"),
    "run": ("concurrency", "rpm", "tpm", "budget", "timeout", "batch", "cancel_batches"),
}

Share = Annotated[float, Field(ge=0, le=1)]
Temperature = Annotated[float, Field(ge=0, le=2)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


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
    def provider(self) -> str:
        """The name under which its replies are stored."""
        return (self.provider_name or self.members[0].base_url or self.base_url).rstrip("/")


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
    retention_days: Annotated[float, Field(gt=0, le=36_500)] | None
    max_upload_mib: PositiveInt


class Price(Section):
    """Dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class Label(Section):
    name: str
    definition: str
    inject: str
    share: NonNegativeFloat
    turns: tuple[PositiveInt, PositiveInt]
    premise: str | None = None
    control: str | None = None
    critical: bool = False

    @field_validator("turns")
    @classmethod
    def _ascending(cls, turns: tuple[int, int]) -> tuple[int, int]:
        if turns[0] > turns[1]:
            raise ValueError("must be [first, last]")
        return turns


class Sample(Section):
    size: PositiveInt


class Synth(Section):
    size: PositiveInt | None
    premises: bool
    controls: bool
    length_tolerance: Share
    length_slack_words: NonNegativeInt
    dialogues_per_rewrite: PositiveInt
    min_quota_share: Share
    temperature: Temperature | None
    max_tokens: PositiveInt


class Split(Section):
    train: Share
    val: Share
    test: Share

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if not math.isclose(self.train + self.val + self.test, 1):
            raise ValueError("train, val and test must add up to 1")
        return self


class Turns(Section):
    per_dialogue: PositiveInt
    context: PositiveInt
    summary: bool
    summary_bullets: tuple[PositiveInt, PositiveInt]
    temperature: Temperature | None
    max_tokens: PositiveInt


class Judge(Section):
    evidence_words: PositiveInt
    temperature: Temperature | None
    max_tokens: PositiveInt


class Provenance(TypedDict, total=False):
    """What shaped a step's outputs. A later step can check `values` and `prompt`, but only the step knows `recipe`."""

    config: str | None
    values: dict[str, Any]
    prompt: list[str] | None
    recipe: dict[str, Any]


class Settings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    paths: Paths
    llm: Llm
    run: Run
    service: Service
    prices: dict[str, Price]
    retirements: dict[str, date]
    labels: dict[Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")], Label]
    sample: Sample
    synth: Synth
    split: Split
    turns: Turns
    judge: Judge
    train: Train
    eval: Eval

    _config_name: str | None = PrivateAttr(default=None)
    _from_files: dict[str, Any] = PrivateAttr(default_factory=dict)
    _set_by_user: set[str] = PrivateAttr(default_factory=set)
    _prompts: dict[str, str] | None = PrivateAttr(default=None)

    @field_validator("labels", "prices", "retirements", mode="before")
    @classmethod
    def _null_removes_a_default(cls, table: Any) -> Any:
        return {key: value for key, value in table.items() if value is not None} if isinstance(table, dict) else table

    @field_validator("labels")
    @classmethod
    def _usable(cls, labels: dict[str, Label]) -> dict[str, Label]:
        if "None" in labels or not any(label.share for label in labels.values()):
            raise ValueError("needs a label with a share above 0, and none may be called None")
        return labels

    def sections(self, *names: str) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(names))

    def esconv_prompts(self) -> dict[str, str]:
        """Read once, so that an edit during a run cannot set its stamps and its requests apart."""
        if self._prompts is None:
            self._prompts = read_prompts("esconv", self.paths.prompts)
        return self._prompts

    def _has_other_prompt(self, name: str, digest: str, folder: str | None = None, *, is_same_config: bool) -> bool:
        # Another config that names no folder says nothing about the prompts, so look where they were.
        was_elsewhere = folder and not (is_same_config or self.paths.prompts)
        try:
            prompts = read_prompts("esconv", Path(folder)) if folder and was_elsewhere else self.esconv_prompts()
        except InputError:  # The labels may have moved to a machine that only trains.
            return False
        return _prompt_digest(prompts, name) != digest

    def provenance(self, sections: Sequence[str], prompt: str | None = None) -> Provenance:
        """What the config and prompt files held for a step. Flags are left out: later steps lack them."""
        values = {name: self._from_files.get(name) for name in sections}
        if prompt:
            values |= {"llm": {"model": self._from_files.get("llm", {}).get("model")}}
        folder = [str(self.paths.prompts.resolve())] if self.paths.prompts else []
        digest = [prompt, _prompt_digest(self.esconv_prompts(), prompt), *folder] if prompt else None
        return {"config": self._config_name, "values": values, "prompt": digest}

    def contradict(self, recorded: Mapping[str, Any]) -> bool:
        """Whether those files now ask for something other than a `provenance` records."""
        is_same_config = recorded.get("config") == self._config_name
        if (prompt := recorded.get("prompt")) and self._has_other_prompt(*prompt, is_same_config=is_same_config):
            return True
        # Another config, such as one for training alone, speaks only for the sections that it has.
        for name, then in recorded.get("values", {}).items():
            now = self._from_files.get(name)
            if name != "labels" and isinstance(now, dict):
                now = {key: now.get(key) for key in then}
            if now != then and (is_same_config or name in self._set_by_user):
                return True
        return False


def _prompt_digest(prompts: Mapping[str, str], name: str) -> str:
    texts = (text for file, text in prompts.items() if file.startswith(f"{name}."))
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


def read_prompts(task: str, own: Path | None) -> dict[str, str]:
    """A built-in task's templates by name. Files in the user's `own` folder take the place of the packaged ones."""
    files = {path.stem: path for path in sorted((PROMPTS / task).glob("*.jinja"))}
    if own is not None:
        if not (copies := {path.stem: path for path in sorted(own.glob("[!.]*.jinja"))}):
            raise InputError(f"{own} is not a folder of .jinja prompts. `labeler init {task}` makes one.")
        if unknown := sorted(copies.keys() - files.keys()):
            raise InputError(f"{copies[unknown[0]]} would never be used. Rename it to one of: {', '.join(files)}.")
        files |= copies
    prompts = {}
    for name, path in files.items():
        with open_text(path) as file:
            prompts[name] = file.read()
    return prompts


def load_settings(config: Path | None = None, flags: Mapping[str, Any] | None = None) -> Settings:
    """`flags` maps dotted keys, such as `llm.model`, to values. None means that the flag was not given."""
    user = read_yaml(config) if config else {}
    if config and isinstance(paths := user.get("paths"), dict) and isinstance(paths.get("prompts"), str):
        paths["prompts"] = config.parent / Path(paths["prompts"]).expanduser()
    merged = _overlay(read_yaml(CONFIGS / "poc.yaml"), user)
    settings = _validate(merged, f"{config or CONFIGS / 'poc.yaml'}")
    from_files = settings.model_dump(mode="json")
    given = {key: value for key, value in (flags or {}).items() if value is not None}
    sources = {key: "--" + key.rpartition(".")[2].replace("_", "-") for key in given}
    if "llm.base_url" not in given and os.environ.get("OPENAI_BASE_URL"):
        given["llm.base_url"], sources["llm.base_url"] = os.environ["OPENAI_BASE_URL"], "OPENAI_BASE_URL"
    for key, value in given.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        merged = _overlay(merged, value)
        settings = _validate(merged, sources[key])
    settings._config_name, settings._from_files, settings._set_by_user = (
        config.name if config else None,
        from_files,
        set(user),
    )
    return settings


def restore_settings(dump: Mapping[str, Any], prompts: dict[str, str] | None = None) -> Settings:
    """The labeler's settings as `model_dump` gave them, with defaults for any that have been added since."""
    defaults = {**read_yaml(CONFIGS / "poc.yaml"), "labels": {}}
    labeler = {name: value for name, value in dump.items() if name not in ("train", "eval")}
    settings = _validate(_overlay(defaults, labeler), "the job's status file")
    settings._prompts = prompts
    return settings


def _overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        if isinstance(base.get(key), dict) and isinstance(value, dict):
            merged[key] = _overlay(base[key], value)
        elif not (value is None and key in Settings.model_fields and isinstance(base.get(key), dict)):
            merged[key] = value  # A section whose lines are all commented out changes nothing.
    return merged


def _validate(data: Mapping[str, Any], source: str) -> Settings:
    try:
        return Settings.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{source}: {describe_problems(error)}.") from None
