"""`labeler init`: a task for the user's own file, a working example, or a copy of a built-in task to edit."""

import shlex
from argparse import Namespace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from labeler.cli.starter_task import starter_task
from labeler.tasks import KINDS
from labeler.tasks.definitions import defaults_of, prompts_of
from labelwright.errors import InputError
from labelwright.flags import user_path
from labelwright.settings import CONFIGS, Settings, read_prompts

_EXAMPLE, _GENERATING = "reviews", "generate"
# The example's task, with a pool that is large enough to learn from.
_POOL = "distil"
_POOL_NOTE = b"# An example task. The reviews beside it were put together at random from model-written phrases.\n"
_NAMES = ("esconv", *KINDS, _POOL, _GENERATING)
_OF_A_FILE = ("labels", "tags", "entities", "text_field", "gold_field", "encoding")


def run_init(arguments: Namespace, settings: Settings) -> None:
    first, folder = arguments.task or ".", arguments.folder
    if arguments.input:
        print(_write_task(arguments))
    elif flags := [name for name in _OF_A_FILE if getattr(arguments, name)]:
        raise InputError(
            f"--{flags[0].replace('_', '-')} is for a task on your own rows. Name their file with --input."
        )
    elif first in _NAMES:
        print(_write(first, folder or Path(first)))
    elif folder:
        raise InputError(f"{first} is not a built-in task. They are: {', '.join(_NAMES)}.")
    elif "/" not in first and (close := get_close_matches(first, _NAMES, cutoff=0.8)):
        raise InputError(f"did you mean `labeler init {close[0]}`? For the example in a new folder, write ./{first}.")
    else:
        print(_write(None, user_path(first)))


def _write_task(arguments: Namespace) -> str:
    """In the working folder, unless the user names a folder or a file."""
    if arguments.folder or arguments.task in _NAMES:
        raise InputError("--input is for a task of your own. After `labeler init`, name only its file, or nothing.")
    path = user_path(arguments.task or ".")
    if path.suffix.lower() not in (".yaml", ".yml"):
        path /= f"{arguments.input.stem}.yaml"
    text, advice = starter_task(arguments, path)
    return "\n".join([*_create({path: text.encode()}, "file: labeler init NEW.yaml --input ..."), advice])


def _write(kind: str | None, folder: Path) -> str:
    """Returns what was written, and the command to run next."""
    files = _files_under(CONFIGS / "samples" / (kind or _EXAMPLE))
    if kind == _POOL:
        task = (CONFIGS / "samples" / _EXAMPLE / f"{_EXAMPLE}.yaml").read_bytes()
        files[Path(f"{_EXAMPLE}.yaml")] = _POOL_NOTE + task.partition(b"\n")[2]
    elif kind and kind != _GENERATING:
        prompts = prompts_of(kind) if kind in KINDS else read_prompts(kind, None)
        files[Path(f"{kind}.yaml")] = _config_of(kind).encode()
        files |= {Path("prompts", f"{name}.jinja"): text.encode() for name, text in prompts.items()}
    targets = {folder / name: content for name, content in sorted(files.items())}
    again = " ".join(filter(None, ["folder: labeler init", kind, "NEW_FOLDER"]))
    return "\n".join([*_create(targets, again), _next_steps(kind or _EXAMPLE, folder)])


def _create(targets: dict[Path, bytes], another: str) -> list[str]:
    for path, content in targets.items():
        if (path.exists() or path.is_symlink()) and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists already, so nothing was written. Name another {another}")
    missing = [path for path in targets if not path.exists()]
    for path in missing:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(targets[path])
    return ["Wrote:", *(f"  {path}" for path in missing)] if missing else ["Its files are there already."]


def _files_under(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def _config_of(kind: str) -> str:
    if kind == "esconv":
        return _with_value((CONFIGS / "poc.yaml").read_text(encoding="utf-8"), "paths.prompts", "prompts")
    text = defaults_of(kind).replace(f"labeler run {kind} ", f"labeler run {kind}.yaml ")
    if kind == "netconfig":
        text = _with_value(text, "folder", "network")
    prompts = "# The folder of prompts, relative to this file. One that you delete is taken from the package."
    return _with_value(text, "kind", f"{kind}\n\n{prompts}\nprompts: prompts")


def _with_value(text: str, dotted_key: str, value: str) -> str:
    """Changed in place, since writing the YAML anew would lose its comments."""
    node: Any = yaml.compose(text, yaml.SafeLoader)
    for name in dotted_key.split("."):
        key, node = next(pair for pair in node.value if pair[0].value == name)
    return f"{text[: key.end_mark.index]}: {value}{text[node.end_mark.index :]}"


def _next_steps(name: str, folder: Path) -> str:
    task = str(folder / f"{name}.yaml")
    if name == "esconv":
        command = ["labeler", "all", "--config", task, "--input", "ESConv.json"]
        note = f"\nYour edits apply to every command that gets this --config ({shlex.quote(f'CONFIG={task}')} in Make)."
    elif name == _POOL:
        task, pool, out = (str(folder / each) for each in (f"{_EXAMPLE}.yaml", "pool.csv", "out"))
        command, note = ["labeler", "distil", task, "--input", pool, "--output-dir", out, "--max-labels", "400"], ""
    elif name == _GENERATING:
        task, output = str(folder / "tickets.yaml"), str(folder / "tickets.jsonl")
        command, note = ["labeler", "run", task, "--output", output, "--rows", "20"], ""
    else:
        samples = (file.name for file in (CONFIGS / "samples" / name).glob("[!.]*.*") if file.suffix != ".yaml")
        rows, output = str(folder / next(samples, "YOUR_ROWS.csv")), str(folder / "labels.jsonl")
        command, note = ["labeler", "run", task, "--input", rows, "--output", output], ""
    return (
        f"With OPENAI_API_KEY set, run:\n  {shlex.join(command)}\n"
        f"Add --dry-run to see the prompt and the cost first, which needs no key.{note}"
    )
