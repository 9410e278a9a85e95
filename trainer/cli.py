"""The `trainer` command's flags. Nothing heavy is imported until they have been parsed."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from labelwright.errors import require_extras
from labelwright.flags import (
    FORMATS,
    Command,
    Program,
    add_encoding,
    add_file,
    add_flag,
    add_folder,
    add_group_field,
    add_labelled_by,
    add_out_dir,
    add_seed,
    add_switch,
    number,
)
from labelwright.terminal import exit_status_of

_MODEL = "the model (default: OUT/models/detector)"
_TEST_DATA = "labelled rows that training did not see (default: OUT/labeled/labeled_turns_test.jsonl)"
_NEW_ROWS = f"{FORMATS}; - is standard input"


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status_of(lambda: _carry_out(program().read(sys.argv[1:] if argv is None else argv)))


def _carry_out(arguments: Namespace) -> None:
    from labelwright.settings import load_settings

    # By default PyTorch's idle threads spin, which makes training several times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    flags = {"paths.out_dir": arguments.out_dir, "seed": getattr(arguments, "seed", None)}
    settings = load_settings(arguments.config, flags, calls_model=False)
    try:
        from trainer import commands

        getattr(commands, "evaluate" if arguments.command == "eval" else arguments.command)(arguments, settings)
    except ModuleNotFoundError:
        require_extras("train")
        raise


def program() -> Program:
    trainer = Program(
        "trainer",
        "Distil finished labels into a small model. To resume training, give the same command again.",
        elsewhere=dict.fromkeys(("demo", "init", "run", "status", "review", "audit", "all"), "labeler"),
    )
    _add_train(trainer.add("train", "step 6: train a model, on ESConv's labels or your own"))
    _add_eval(trainer.add("eval", "step 7: score a model on labelled rows, and write the report"))
    _add_predict(trainer.add("predict", "label conversations, turn samples or table rows with a model"))
    _add_rerank(trainer.add("rerank", "put candidate replies in order with a detector, safest first"))
    _add_triage(trainer.add("triage", "split new rows into those that the model can label, and those to pay for"))
    return trainer


def _add_train(train: Command) -> None:
    source = train.add_mutually_exclusive_group()
    add_folder(source, "input_dir", "the labelled turns (default: OUT/labeled)")
    add_file(source, "input", f"your own labels instead: an output of `labeler run` or `labeler judge`, or {FORMATS}")
    add_folder(train, "output_dir", _MODEL)
    add_out_dir(train)
    add_seed(train)
    add_labelled_by(train, "the labels, where the rows do not say")
    add_file(train, "gold", "random rows of a table, labelled by people; the model learns its teacher's mistakes")
    table = train.add_argument_group("with --input, where the file leaves them open")
    add_flag(table, "text_field", "the text to judge, or its parts", metavar="NAME", nargs="+", action="extend")
    summary = "the label, several fields to learn, or a 0/1 column for each label"
    add_flag(table, "label_field", summary, metavar="NAME", nargs="+", action="extend")
    add_switch(table, "multi_label", "the label field holds any number of labels")
    add_flag(table, "ordered", "the label fields that are scales (default: such as 1 to 5)", metavar="NAME", nargs="*")
    add_flag(table, "context_field", "what the text replies to", metavar="NAME")
    add_group_field(table, default="the context or text")
    add_encoding(table)


def _add_eval(evaluate: Command) -> None:
    add_file(evaluate, "test_data", _TEST_DATA)
    add_file(evaluate, "output", "the JSON report, with its page beside it (default: OUT/eval_report.json)")
    add_encoding(evaluate, of="the test data")
    add_labelled_by(evaluate, "the labels, where the rows do not say")
    add_file(evaluate, "gold", "rows of a table that people labelled, which are scored apart")
    _add_seen_rows(evaluate, "refuse", "skip", "score")
    _add_model(evaluate)


def _add_predict(predict: Command) -> None:
    add_file(predict, "input", _NEW_ROWS, required=True)
    add_file(predict, "output", f"{FORMATS}, by its ending; - is standard output (default: -)", default="-")
    add_file(predict, "summary", "each conversation, worst first (default: NAME.summary.* beside the output)")
    add_encoding(predict)
    _add_model(predict)


def _add_rerank(rerank: Command) -> None:
    source = rerank.add_mutually_exclusive_group(required=True)
    add_file(source, "input", f"rows of `candidates`, and `messages` or `context`: {_NEW_ROWS}")
    add_flag(source, "candidates", "replies to --context", metavar="TEXT", nargs="+", action="extend")
    add_flag(rerank, "context", "the message that they answer", metavar="TEXT")
    add_file(rerank, "output", f"{FORMATS}, by its ending; - is standard output (default: -)", default="-")
    add_encoding(rerank)
    _add_model(rerank)


def _add_triage(triage: Command) -> None:
    add_file(triage, "input", _NEW_ROWS, required=True)
    add_file(triage, "test_data", _TEST_DATA)
    add_folder(triage, "output_dir", "where the two files go (default: OUT/triage)")
    add_encoding(triage)
    share = number(float, "a share above 0 and below 1, such as 0.95", lambda value: 0 < value < 1)
    add_flag(triage, "agreement", "with the teacher (default: 0.95)", type=share, default=0.95, metavar="SHARE")
    _add_seen_rows(triage, "refuse", "skip")
    _add_model(triage)


def _add_model(command: Command) -> None:
    add_folder(command, "model_dir", _MODEL)
    add_out_dir(command)
    add_switch(command, "exact", "run in full precision on a CPU too; slower")


def _add_seen_rows(command: Command, *choices: str) -> None:
    summary = "what to do with test rows that were in training (default: refuse)"
    add_flag(command, "seen_rows", summary, choices=choices, default="refuse")
