"""Tells a finished, current output from one that is half-finished, or older than its sources or its settings."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from labelwright.errors import InputError
from labelwright.files import digest_of
from labelwright.outputs.provenance import Provenance, provenance_of, record_path, sources_of
from labelwright.settings import Settings, read_prompts
from labelwright.terminal import warn

# The steps whose outputs later ones build on, and how each is run.
STEPS = {
    "run": "`labeler run`",
    "train_table": "`trainer train --input`",
    **{step: f"`make synth` (`labeler {step}`)" for step in ("sample", "synth")},
    **{step: f"`make label` (`labeler {step}`)" for step in ("split", "turns", "judge")},
    **{step: f"`make {step}` (`trainer {step}`)" for step in ("train", "eval")},
}
_PROBLEMS = {"limited": "was cut short by a row limit", "failed": "is from a step in which too many rows failed"}


def snapshot(settings: Settings, sections: Sequence[str], prompt: str | None = None) -> dict[str, Any]:
    """What the config and prompt files held for a step. Flags are left out: later steps lack them."""
    values = {name: settings.from_files.get(name) for name in sections}
    if not prompt:
        return {"config": settings.config_name, "values": values, "prompt": None}
    values["llm"] = {"model": settings.from_files.get("llm", {}).get("model")}
    folder = [str(settings.paths.prompts.resolve())] if settings.paths.prompts else []
    digest = [prompt, _prompt_digest(settings.prompts(), prompt), *folder]
    return {"config": settings.config_name, "values": values, "prompt": digest}


def is_up_to_date(output: Path, wanted: Provenance) -> bool:
    def essence(record: Provenance) -> object:
        """Without the config's name: the same values from another file make the same output."""
        return record.step, record.state, record.inputs, record.settings | {"config": None}

    return output.exists() and essence(provenance_of(output)) == essence(wanted)


def require_finished(
    paths: Sequence[Path],
    made_by: str,
    settings: Settings,
    *,
    allow_limited: bool = False,
    allow_outdated: bool = False,
) -> None:
    """Refuse files that are missing, unfinished or older than what they were made from, naming the step to run.

    With `allow_outdated`, the files need only be finished themselves, and what became of their sources is a warning.
    """
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Run {STEPS[made_by]} first, or check the path.")
    changed: dict[str, Path] = {}
    digest_now = cache(digest_of)  # A step's outputs all name the same inputs.
    for path, step, record in _lineage(paths):
        otherwise = f" Or, to use it as it is, delete {record_path(path)}." if step == "run" else ""
        is_usable = record.state == "limited" and (allow_limited or record.is_sample)
        unfinished = record.state != "finished" and not is_usable
        if unfinished and (path in paths or not allow_outdated):
            problem = _PROBLEMS.get(record.state, "is from a step that did not finish")
            raise InputError(f"{path} {problem}. Run {STEPS[step]} first, to the end.{otherwise}")
        for source, digest in sources_of(path).items():
            if source.is_file() and digest_now(source) != digest:
                problem = f"{path} is outdated: {source} has changed since."
                if not allow_outdated:
                    raise InputError(f"{problem} Run {STEPS[step]} first.{otherwise}")
                warn(f"{problem} To bring it up to date, run {STEPS[step]} again.")
                break
        if _contradict(settings, record.settings):
            changed.setdefault(step, path)
    for step, path in changed.items():
        warn(f"{path} was made with other settings or prompts than these. To apply them, run {STEPS[step]} again.")


def _lineage(paths: Iterable[Path]) -> Iterator[tuple[Path, str, Provenance]]:
    """These files and all that they were made from, nearest first, as far as steps made them."""
    pending, seen = list(paths), set()
    while pending:
        path = pending.pop(0)
        if path not in seen and record_path(path).exists() and (record := provenance_of(path)).step in STEPS:
            seen.add(path)
            yield path, str(record.step), record
            pending += sources_of(path)


def _contradict(settings: Settings, recorded: Mapping[str, Any]) -> bool:
    """Whether the files now ask for something other than a `snapshot` records."""
    is_same_config = recorded.get("config") == settings.config_name
    if (prompt := recorded.get("prompt")) and _has_other_prompt(settings, is_same_config, *prompt):
        return True
    for name, then in recorded.get("values", {}).items():
        now = settings.from_files.get(name)
        if name != "labels" and isinstance(now, dict):
            now = {key: now.get(key) for key in then}
        # A job stays with the default model that it began under. Another config, such as one for training alone,
        # speaks only for the sections that it has.
        if now != then and (name != "llm" or settings.names_model) and (is_same_config or settings.is_given(name)):
            return True
    return False


def _has_other_prompt(settings: Settings, is_same_config: bool, name: str, digest: str, folder: str = "") -> bool:
    # Another config that names no folder says nothing about the prompts, so look where they were.
    was_elsewhere = folder and not (is_same_config or settings.paths.prompts)
    try:
        prompts = read_prompts(settings.job, Path(folder)) if was_elsewhere else settings.prompts()
    except InputError:  # The labels may have moved to a machine that only trains.
        return False
    return _prompt_digest(prompts, name) != digest


def _prompt_digest(prompts: Mapping[str, str], name: str) -> str:
    texts = (text for file, text in prompts.items() if file.startswith(f"{name}."))
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]
