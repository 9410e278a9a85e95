"""The `labeler` command's flags. Nothing heavy is imported until they have been parsed."""

import argparse
from collections.abc import Sequence

from labeler.tasks import KINDS
from labelwright.console import add_command, add_flag, exit_status_of, user_path

ALL_STEPS = ("sample", "synth", "split", "turns", "judge", "train", "eval")
_FORMATS = "JSONL, JSON, CSV, TSV, XLSX or Parquet"

# Each ESConv step: its summary, and for each path flag the field of Layout that it sets.
ESCONV_COMMANDS = {
    "sample": ("step 1: sample ESConv dialogues", {"input": "dialogues", "output": "original"}),
    "synth": ("step 2: rewrite one turn of each to commit a violation", {"input": "original", "output": "synthetic"}),
    "split": (
        "step 3: split by source dialogue",
        {"original": "original", "synthetic": "synthetic", "output_dir": "splits"},
    ),
    "turns": ("step 4: choose turns and summarise their past", {"input_dir": "splits", "output_dir": "turn_samples"}),
    "judge": ("step 5: label the turns", {"input_dir": "turn_samples", "output_dir": "labeled"}),
    "all": ("steps 1 to 7: from ESConv to an evaluated detector", {"input": "dialogues"}),
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)

    def command() -> None:
        from labeler.commands import COMMANDS

        COMMANDS[arguments.command](arguments)

    return exit_status_of(command)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="labeler",
        description="Label data with an LLM. To resume any run, give the same command again.",
        epilog="Exit status: 0 done, 1 too many failed rows, 2 bad input, 3 stopped and resumable, 130 interrupted.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    init = add_command(commands, "init", "write a working example, or copy a built-in task to edit")
    init.add_argument(
        "first", nargs="?", metavar="TASK", help=f"esconv, {', '.join(KINDS)}; leave it out for the example"
    )
    init.add_argument("folder", nargs="?", type=user_path, metavar="DIR", help="default: TASK, or here for the example")

    run = add_command(commands, "run", "label the rows of a file, with a built-in task or your own")
    run.add_argument("task", type=user_path, metavar="TASK", help=f"a task file, or one of: {', '.join(KINDS)}")
    add_flag(run, "input", type=user_path, required=True, metavar="FILE", help=f"{_FORMATS}; - is standard input")
    add_flag(
        run,
        "output",
        type=user_path,
        required=True,
        metavar="FILE",
        help="in the format that its name ends in; - is standard output",
    )
    add_flag(
        run,
        "set",
        type=_assignment,
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="change a key of the task file; dots reach inside, and the value is YAML",
    )
    add_flag(run, "votes", type=_positive, metavar="N", help="ask N times; the majority's share is the confidence")
    add_flag(run, "ray", metavar="ADDRESS", help="spread the rows over a Ray cluster: HOST:PORT, auto or local")
    add_flag(run, "workers", type=_positive, metavar="N", help="with --ray; default: one for each CPU of the cluster")
    add_flag(run, "mask", action="store_true", help="mask personal details before a row is sent or stored")
    _add_model_flags(run)

    score = add_command(commands, "score", "score the output of a built-in task against its right answers")
    score.add_argument("kind", choices=KINDS, metavar="TASK", help="the built-in task that made it")
    add_flag(score, "input", type=user_path, required=True, metavar="FILE", help="an output of `labeler run`")
    add_flag(score, "json", action="store_true", help="print the figures as JSON")

    compare = add_command(commands, "compare", "show what flipped between two runs, and whether a lead is noise")
    compare.add_argument("a", type=user_path, metavar="A", help="an output of `labeler run`, or ESConv labels")
    compare.add_argument("b", type=user_path, metavar="B", help="another, over the same rows")
    add_flag(compare, "field", action="append", default=[], metavar="NAME", help="an output field; by default all")
    right_answers = compare.add_mutually_exclusive_group()
    add_flag(right_answers, "gold", metavar="FIELD", help="the input field that holds the right answer")
    add_flag(right_answers, "score", choices=KINDS, metavar="TASK", help="use this built-in task's score")
    add_flag(compare, "group", metavar="FIELD", help="the input field that names a row's dialogue or document")
    add_flag(compare, "json", action="store_true", help="print the figures, and every flip, as JSON")

    _add_review_commands(commands)

    convert = add_command(commands, "convert", "validate or convert netconfig questions, or write a grammar submission")
    convert.add_argument("kind", choices=("grammar", "netconfig"), metavar="TASK", help="grammar or netconfig")
    add_flag(convert, "input", type=user_path, required=True, metavar="FILE", help="questions, or grammar's output")
    add_flag(convert, "output", type=user_path, metavar="FILE", help="without it, questions are only validated")
    add_flag(convert, "split", choices=("train", "validation", "test"), help="for questions that are in no split")

    for name, (summary, paths) in ESCONV_COMMANDS.items():
        _add_esconv_flags(add_command(commands, name, summary), name, paths)

    status = add_command(commands, "status", "show progress, failures and cost, also while a run is going")
    export = add_command(commands, "export", "write the finished rows, also while a run is going")
    for command in (status, export):
        command.add_argument("job", nargs="?", metavar="JOB", help="a task file or its name, or esconv")
        add_flag(command, "checkpoints", type=user_path, metavar="DIR", help="where the journals are")
    add_flag(export, "output", type=user_path, required=True, metavar="FILE", help=f"{_FORMATS}; - is standard output")
    add_flag(export, "step", choices=("synth", "turns", "judge"), help="for esconv; by default the one last run")
    add_flag(export, "input", type=user_path, metavar="FILE", help="a task's rows; by default those of its last run")

    for command in (run, score, compare, convert, export):
        add_flag(command, "encoding", metavar="NAME", help="of the input, such as cp949; by default it is detected")

    demo = add_command(commands, "demo", "run all seven steps on the starter set, with no key")
    add_flag(demo, "out_dir", type=user_path, metavar="DIR", help="where its files go (default: data/demo)")
    add_flag(demo, "model", help="the model for steps 1 to 5")
    return parser


def _add_review_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    purge = add_command(commands, "purge", "remove the rows and paid replies that runs have stored")
    purge.add_argument("job", nargs="?", metavar="JOB", help="a task file or its name, or esconv")
    add_flag(purge, "older_than", type=_days, metavar="DAYS", help="only jobs that have not run for this long")
    add_flag(purge, "checkpoints", type=user_path, metavar="DIR", help="where the journals are")
    add_flag(purge, "dry_run", action="store_true", help="say what would go, and remove nothing")

    serve = add_command(commands, "serve", "take jobs over HTTP, with a page to watch and review them")
    add_flag(serve, "host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    add_flag(serve, "port", type=int, default=8642, metavar="P", help="default: 8642; 0 takes a free one")
    add_flag(serve, "state", type=user_path, default="service_state", metavar="DIR", help="default: service_state")
    _add_provider_flags(serve)

    review = add_command(commands, "review", "check and correct a judge's labels on a page, by keyboard")
    audit = add_command(commands, "audit", "print a judge's precision, recall, kappa and corrected rates")
    answers = audit.add_mutually_exclusive_group()
    for command, group in ((review, review), (audit, answers)):
        command.add_argument(
            "path", type=user_path, metavar="PATH", help="an output of `labeler run`, or ESConv labels"
        )
        add_flag(group, "reviews", type=user_path, metavar="FILE", help="default: NAME.reviews.jsonl beside PATH")
    add_flag(review, "host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    add_flag(review, "port", type=int, default=0, metavar="P", help="default: a free one")
    add_flag(review, "examples", type=user_path, metavar="FILE", help="open no page; write few-shot examples here")
    add_flag(review, "encoding", metavar="NAME", help="of PATH, such as cp949; by default it is detected")
    add_flag(answers, "gold", type=user_path, metavar="FILE", help="right answers to a random sample of the rows")
    add_flag(audit, "labelled_by", metavar="WHO", help="the person or model that made the gold labels")
    add_flag(audit, "encoding", metavar="NAME", help="of the gold file, or else of PATH; by default it is detected")
    add_flag(audit, "json", action="store_true", help="print the figures as JSON")


def _add_esconv_flags(parser: argparse.ArgumentParser, name: str, paths: dict[str, str]) -> None:
    for flag, field in paths.items():
        default = "paths.input in the config" if field == "dialogues" else "its usual place under --out-dir"
        add_flag(parser, flag, type=user_path, metavar="DIR" if "dir" in flag else "FILE", help=f"default: {default}")
    add_flag(parser, "out_dir", type=user_path, metavar="DIR", help="the job's folder (default: data)")
    add_flag(parser, "seed", type=int, help="default: 42")
    if name == "all":
        add_flag(parser, "data_dir", type=user_path, metavar="DIR", help="a folder that holds ESConv.json")
        add_flag(parser, "steps", nargs="+", choices=ALL_STEPS, metavar="STEP", help=f"some of: {' '.join(ALL_STEPS)}")
    if name in ("turns", "all"):
        add_flag(parser, "no_summary", action="store_true", help="skip the summaries and their cost")
    if name not in ("sample", "split"):
        _add_model_flags(parser)


def _add_provider_flags(parser: argparse.ArgumentParser) -> None:
    model = parser.add_argument_group("model (the key is read from OPENAI_API_KEY)")
    add_flag(model, "model", help="a model's name, or local:<hub name or folder>")
    add_flag(model, "base_url", metavar="URL", help="any OpenAI-compatible endpoint; also OPENAI_BASE_URL")
    add_flag(model, "max_tokens", type=int, metavar="N", help="the cap on each reply, reasoning included")
    add_flag(model, "transport", choices=("sdk", "direct"), help="direct skips the openai package, for less CPU")
    ceilings = parser.add_argument_group("ceilings (none is needed: the run finds the provider's limit)")
    add_flag(ceilings, "concurrency", type=int, metavar="N", help="calls in flight")
    add_flag(ceilings, "rpm", type=float, metavar="N", help="requests a minute")
    add_flag(ceilings, "tpm", type=float, metavar="N", help="tokens a minute")
    add_flag(ceilings, "budget", type=float, metavar="DOLLARS", help="for the whole job, over all its resumes")
    add_flag(ceilings, "timeout", type=float, metavar="SECONDS", help="for one call")


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    _add_provider_flags(parser)
    run = parser.add_argument_group("run")
    add_flag(run, "dry_run", action="store_true", help="show the first prompt and an estimate; make no call")
    add_flag(run, "limit", type=_positive, metavar="N", help="try N rows, which the full run reuses")
    add_flag(run, "batch", action="store_const", const=True, help="use the Batch API: half price, up to 24 h a round")
    add_flag(run, "cancel_batches", action="store_const", const=True, help="cancel open batches, keeping what is done")
    add_flag(run, "retry_failed", action="store_true", help="also ask again for invalid, refused and too_long rows")
    add_flag(
        run, "checkpoints", type=user_path, metavar="DIR", help="where the journals go (default: checkpoints_jsonl)"
    )


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, such as temperature=0.5")
    return key.strip(), value


def _days(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of days, such as 30")
    return float(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
