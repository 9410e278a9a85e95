"""All the sections together."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field, PrivateAttr, field_validator

from labelwright.settings.esconv import Judge, Label, Sample, Split, Synth, Turns
from labelwright.settings.prompt_files import read_prompts
from labelwright.settings.running import Llm, Paths, Price, Run, Service
from labelwright.settings.section import Section
from labelwright.settings.training import Eval, Train


class Settings(Section):
    # The built-in job whose steps the config has sections for, and whose prompts `paths.prompts` replaces.
    job: ClassVar[str] = "esconv"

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

    _config: Path | None = PrivateAttr(default=None)
    _from_files: dict[str, Any] = PrivateAttr(default_factory=dict)
    # The sections and dotted keys that a flag or the user's config gave a value.
    _given: set[str] = PrivateAttr(default_factory=set)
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

    @property
    def files(self) -> list[Path]:
        return [self._config] if self._config else []

    @property
    def config_name(self) -> str | None:
        return self._config.name if self._config else None

    @property
    def from_files(self) -> dict[str, Any]:
        """The values before flags and the environment."""
        return self._from_files

    def crisis_label(self, names: Sequence[str]) -> str | None:
        """Which of a detector's labels the built-in risk messages teach. One that is no longer critical is not it."""
        name = self.train.crisis_label or ""
        return name if name in names and name in self.labels and self.labels[name].critical else None

    def is_given(self, key: str) -> bool:
        return key in self._given

    @property
    def names_model(self) -> bool:
        return self.is_given("llm.model")

    def with_value(self, key: str, value: object) -> "Settings":
        section, name = key.split(".")
        return self.model_copy(update={section: getattr(self, section).model_copy(update={name: value})})

    def sections(self, *names: str) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(names))

    def prompts(self) -> dict[str, str]:
        """Read once, so that an edit during a run cannot set its records and its requests apart."""
        if self._prompts is None:
            self._prompts = read_prompts(self.job, self.paths.prompts)
        return self._prompts
