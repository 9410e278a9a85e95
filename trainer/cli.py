"""The `trainer` command line."""

import argparse
import contextlib
import os
from collections.abc import Sequence

from labelwright.console import add_command, add_flag, exit_status_of, user_path
from labelwright.errors import missing_extra

_TRAIN_EXTRA = {
    "numpy",
    "onnx",
    "onnxruntime",
    "safetensors",
    "scipy",
    "sklearn",
    "tokenizers",
    "torch",
    "transformers",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    return exit_status_of(lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> None:
    from labelwright.settings import load_settings

    # By default PyTorch's idle threads spin, which makes training several times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    flags = {"paths.out_dir": arguments.out_dir, "seed": getattr(arguments, "seed", None)}
    settings = load_settings(arguments.config, flags)
    try:
        from trainer import commands

        getattr(commands, arguments.run)(arguments, settings)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _TRAIN_EXTRA:
            raise
        raise missing_extra("train", error) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="trainer", description="Distil finished labels into a small detector.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: str, summary: str) -> argparse.ArgumentParser:
        subparser = add_command(commands, name, summary)
        subparser.set_defaults(run=run)
        _add_path(subparser, "out_dir", "DIR", "the job's folder, where paths that are left out lie (default: data)")
        add_flag(subparser, "encoding", metavar="NAME", help="of the table to read, such as cp1251 (default: detected)")
        if name != "train":
            _add_path(subparser, "model_dir", "DIR", "the detector (default: OUT_DIR/models/detector)")
            add_flag(subparser, "exact", action="store_true", help="run in full precision on a CPU too; slower")
        return subparser

    _add_train_flags(command("train", "train", "Train a detector. Run it again to resume."))
    _add_eval_flags(command("eval", "evaluate", "Score a detector on labelled rows, and write the report."))
    predict = command("predict", "predict", "Label turn samples, whole dialogues or table rows with a detector.")
    _add_path(predict, "input", "FILE", "the rows to label", required=True)
    _add_path(predict, "output", "FILE", ".jsonl, .json, .csv, .tsv, .xlsx or .parquet (default: standard output)")
    _add_triage_flags(
        command("triage", "triage", "Split new rows: those the detector can label, and those to pay for.")
    )
    return parser


def _add_train_flags(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    _add_path(source, "input_dir", "DIR", "holds labeled_turns_{train,val}.jsonl (default: OUT_DIR/labeled)")
    _add_path(source, "table", "FILE", "your own labels instead: CSV, XLSX, Parquet, JSON or `labeler run` output")
    _add_path(parser, "output_dir", "DIR", "where the detector goes (default: OUT_DIR/models/detector)")
    add_flag(parser, "seed", type=int, metavar="N", help="default: 42")
    table = parser.add_argument_group("with --table")
    add_flag(table, "text_field", metavar="NAME", help="the text to judge")
    add_flag(
        table, "label_field", metavar="NAME", nargs="+", action="extend", help="the label, or a 0/1 column for each"
    )
    add_flag(table, "multi_label", action="store_true", help="the label field holds any number of labels")
    add_flag(table, "context_field", metavar="NAME", help="what the text replies to")
    add_flag(
        table, "group_field", metavar="NAME", help="rows that share it are never split (default: the context or text)"
    )
    add_flag(table, "labelled_by", metavar="WHO", help="who made the labels, for the model card")


def _add_eval_flags(parser: argparse.ArgumentParser) -> None:
    _add_path(parser, "test_data", "FILE", "labelled rows (default: OUT_DIR/labeled/labeled_turns_test.jsonl)")
    _add_path(parser, "output", "FILE", "the JSON report, with the page beside it (default: OUT_DIR/eval_report.json)")
    add_flag(parser, "labelled_by", metavar="WHO", help="who made the labels, where the rows do not say")
    _add_seen_rows(parser, "refuse", "skip", "score")


def _add_triage_flags(parser: argparse.ArgumentParser) -> None:
    _add_path(parser, "input", "FILE", "the new rows", required=True)
    _add_path(parser, "test_data", "FILE", "held-out labels (default: OUT_DIR/labeled/labeled_turns_test.jsonl)")
    _add_path(parser, "output_dir", "DIR", "where the two files go (default: OUT_DIR/triage)")
    add_flag(parser, "agreement", type=_share, default=0.95, metavar="SHARE", help="with the teacher (default: 0.95)")
    _add_seen_rows(parser, "refuse", "skip")


def _add_seen_rows(parser: argparse.ArgumentParser, *choices: str) -> None:
    summary = "what to do with labelled dialogues that were in training (default: refuse)"
    add_flag(parser, "seen_rows", choices=choices, default="refuse", help=summary)


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (share := float(text)) < 1:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is not a share above 0 and below 1, such as 0.95")


def _add_path(parser: argparse._ActionsContainer, name: str, kind: str, summary: str, required: bool = False) -> None:
    add_flag(parser, name, type=user_path, metavar=kind, help=summary, required=required)
