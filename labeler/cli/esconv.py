"""The ESConv job's commands: each of its steps, and `all`."""

import subprocess
import sys
from argparse import Namespace
from dataclasses import replace

from labeler.engine.process import run_to_end
from labeler.esconv.chats import ChatFiles, judge_chats
from labeler.esconv.job import STEPS, run_esconv
from labeler.runs.job import Mode
from labelwright.errors import InputError, LabelwrightError, require_extras
from labelwright.esconv.layout import Layout
from labelwright.esconv.summaries import summary_path
from labelwright.outputs.replacing import Output
from labelwright.settings import Settings


def _layout(arguments: Namespace, settings: Settings) -> Layout:
    given = vars(arguments)
    paths = {field: given[flag] for flag, field in arguments.layout_fields.items() if given[flag]}
    if given.get("data_dir"):
        paths["dialogues"] = arguments.data_dir / "ESConv.json"
    return replace(Layout.of(settings), **paths)


def run_step(arguments: Namespace, settings: Settings) -> None:
    mode = Mode.of(vars(arguments))
    if arguments.command == "judge" and (files := _chat_files(arguments)):
        run_to_end(judge_chats(files, settings, mode))
    else:
        run_to_end(run_esconv([arguments.command], settings, _layout(arguments, settings), mode))


def _chat_files(flags: Namespace) -> ChatFiles | None:
    if not (flags.input or flags.output or flags.summary or flags.encoding):
        return None
    if not (flags.input and flags.output) or flags.input_dir or flags.output_dir:
        raise InputError(
            "give --input and --output to judge a file of conversations, or else --input-dir and --output-dir for "
            "the ESConv job's turns."
        )
    return ChatFiles(flags.input, flags.encoding, flags.output, summary_path(flags.output, flags.summary))


def run_all(arguments: Namespace, settings: Settings) -> None:
    mode, names = Mode.of(vars(arguments)), set(arguments.steps or [*STEPS, "train", "eval"])
    if names - STEPS.keys() and not (mode.dry_run or mode.limit):
        require_extras("train", otherwise=f"To label without training, add `--steps {' '.join(STEPS)}`.")
        layout = Layout.of(settings)
        for name, file in (("train", layout.model / "detector.json"), ("eval", layout.report)):
            if name in names:
                Output(file, name).check()
    run_to_end(run_esconv([name for name in STEPS if name in names], settings, _layout(arguments, settings), mode))
    if mode.dry_run or mode.limit:
        return
    if "train" in names:
        run_trainer("train", config=arguments.config, out_dir=settings.paths.out_dir, seed=arguments.seed)
    if "eval" in names:
        run_trainer("eval", config=arguments.config, out_dir=settings.paths.out_dir)


def run_trainer(command: str, **flags: object) -> None:
    """In a process of its own: the labeler never imports the trainer."""
    arguments = [f"--{name}={value}" for name, value in flags.items() if value is not None]
    # -P keeps a user's own trainer.py in the working directory from being run instead.
    with subprocess.Popen([sys.executable, "-P", "-m", "trainer", command, *arguments]) as process:
        try:
            status = process.wait()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise
    if status:
        error = LabelwrightError(f"`trainer {command}` did not finish. The labels are saved.")
        error.exit_status = status if status > 0 else 3
        raise error
