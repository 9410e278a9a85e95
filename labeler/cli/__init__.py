"""The `labeler` command's flags. Nothing heavy is imported until they have been parsed.

A command that reads finished labels takes them as an argument. One that makes a file takes --input and --output.
"""

import argparse
import gc
import sys
from collections.abc import Sequence

from labeler.tasks import KINDS, SCORED
from labelwright.flags import (
    FORMATS,
    Command,
    Flags,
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
    folder,
    number,
    user_path,
)
from labelwright.terminal import exit_status_of

_STEPS = ("sample", "synth", "split", "turns", "judge", "train", "eval")
_LABELS = "an output of `labeler run`, or ESConv labels"
_OUTPUT = f"{FORMATS}, by its ending; - is standard output"

# Each ESConv command: its summary, and for each path flag the field of Layout that it sets.
_ESCONV = {
    "all": ("steps 1 to 7: from ESConv to an evaluated detector", {"input": "dialogues"}),
    "sample": ("step 1: sample ESConv dialogues", {"input": "dialogues", "output": "original"}),
    "synth": ("step 2: rewrite one turn of each to commit a violation", {"input": "original", "output": "synthetic"}),
    "split": (
        "step 3: split by source dialogue",
        {"original": "original", "synthetic": "synthetic", "output_dir": "splits"},
    ),
    "turns": ("step 4: choose turns and summarise their past", {"input_dir": "splits", "output_dir": "turn_samples"}),
    "judge": (
        "step 5: label the turns, or each assistant turn of your own conversations",
        {"input_dir": "turn_samples", "output_dir": "labeled"},
    ),
}
_LAYOUT = {
    "dialogues": "the ESConv dialogues (default: ESConv.json)",
    "original": "the sampled dialogues (default: OUT/sessions_original_200.json)",
    "synthetic": "the rewritten dialogues (default: OUT/sessions_synth_200.json)",
    "splits": "the split dialogues (default: OUT/splits)",
    "turn_samples": "the turns to label (default: OUT/turn_samples)",
    "labeled": "the labelled turns (default: OUT/labeled)",
}

_count = number(int, "a whole number above 0", lambda value: value > 0)
_positive = number(float, "a number above 0", lambda value: value > 0)
_share = number(float, "a share above 0 and below 1, such as 0.95", lambda value: 0 < value < 1)
_days = number(float, "a number of days, such as 30", lambda value: value >= 0)
_dollars = number(float, "a number of dollars, such as 2 or 0.50", lambda value: value >= 0)
_port = number(int, "a port from 0 to 65535", lambda value: 0 <= value <= 65535)


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> None:
        arguments = program().read(sys.argv[1:] if argv is None else argv)

        gc.set_threshold(20_000)  # Importing makes many objects and little garbage.
        from labeler.cli.commands import carry_out

        carry_out(arguments)

    return exit_status_of(command)


def program() -> Program:
    labeler = Program(
        "labeler",
        "Label data with an LLM. To resume any run, give the same command again.",
        elsewhere=dict.fromkeys(("train", "eval", "predict", "triage"), "trainer"),
    )
    _add_first_commands(labeler)
    _add_run(labeler.add("run", "label the rows of a file, with a built-in task or your own"))
    _add_distil(labeler.add("distil", "label the rows that teach most, then train and certify a small model"))
    _add_job_commands(labeler)
    _add_review_commands(labeler)
    _add_scoring_commands(labeler)
    _add_generate(labeler.add("generate", "make netconfig questions and their answers from device XML"))
    for name, (summary, paths) in _ESCONV.items():
        _add_esconv(labeler.add(name, summary), name, paths)
    serve = labeler.add("serve", "label, review and distil in a browser, or over HTTP")
    _add_address(serve, port=8642)
    add_folder(serve, "state_dir", "where the jobs are kept (default: service_state)", default="service_state")
    add_folder(serve, "student", "a trained model, which answers /predict with no key")
    _add_provider(serve)
    return labeler


def _add_first_commands(labeler: Program) -> None:
    demo = labeler.add("demo", "run all seven steps on the starter set, with no key")
    add_out_dir(demo, default="data/demo")
    _add_model(demo)

    init = labeler.add("init", "write a task for your own file, a working example, or a built-in task to edit")
    init.add_argument(
        "task", nargs="?", metavar="TASK", help=f"esconv, {', '.join(KINDS)}, distil, generate (default: the example)"
    )
    where = "where to write (default: TASK, or here for the example)"
    init.add_argument("folder", nargs="?", type=folder, metavar="DIR", help=where)
    own = init.add_argument_group(
        "a task for your own rows (TASK is then the file to write; default: the input's name)"
    )
    add_file(own, "input", f"the rows: {FORMATS}")
    asked = own.add_mutually_exclusive_group()
    add_flag(asked, "labels", "each row gets one of these", metavar="A,B,C")
    add_flag(asked, "tags", "each row gets those that apply", metavar="A,B,C")
    add_flag(asked, "entities", "each row gets its mentions of these types", metavar="A,B,C")
    add_flag(
        own, "gold_field", "the column of right answers, whose values are the labels if you name none", metavar="NAME"
    )
    text = "a column for the model to read; may be repeated (default: the text that is found)"
    add_flag(own, "text_field", text, nargs="+", action="extend", default=[], metavar="NAME")
    add_encoding(own)


def _add_run(run: Command) -> None:
    run.add_argument("task", type=user_path, metavar="TASK", help=f"a task file, or one of: {', '.join(KINDS)}")
    add_file(run, "input", f"{FORMATS}; - is standard input")
    add_file(run, "output", _OUTPUT, required=True)
    add_flag(run, "rows", "generate N distinct rows; the input, if any, holds their seeds", type=_count, metavar="N")
    add_seed(run)
    add_encoding(run)
    add_folder(run, "student", "a model of `labeler distil`, which answers the rows that it is sure of")
    _add_task_changes(run)
    add_flag(run, "ray", "spread the rows over a Ray cluster: HOST:PORT, auto or local", metavar="ADDRESS")
    add_flag(run, "workers", "with --ray (default: one for each CPU of the cluster)", type=_count, metavar="N")
    trial = _add_calls(run).add_mutually_exclusive_group()
    add_flag(trial, "sample", "try N rows drawn at random, which the full run reuses", type=_count, metavar="N")
    _add_limit(trial)


def _add_distil(distil: Command) -> None:
    distil.add_argument("task", type=user_path, metavar="TASK", help="a task file whose schema lists its labels")
    add_file(distil, "input", f"the pool: {FORMATS}; - is standard input", required=True)
    add_folder(distil, "output_dir", "for the model, the labels and the report", required=True)
    add_flag(distil, "max_labels", "the most calls, in all (default: 4000)", type=_count, default=4000, metavar="N")
    agreement = "with the LLM, on the rows that the student answers (default: 0.95)"
    add_flag(distil, "agreement", agreement, type=_share, default=0.95, metavar="SHARE")
    add_seed(distil)
    add_encoding(distil)
    _add_task_changes(distil)
    _add_calls(distil)


def _add_task_changes(run: Command) -> None:
    change = "change a key of the task file; dots reach inside, and the value is YAML; may be repeated"
    add_flag(run, "set", change, type=_assignment, action="append", default=[], metavar="KEY=VALUE")
    add_flag(run, "votes", "ask N times; the majority's share is the confidence", type=_count, metavar="N")
    add_switch(run, "mask", "mask personal details; the job stays masked until --set mask=false")


def _as_typed(text: str) -> str:
    """A path that keeps its last slash, since another flag says whether it may name a folder."""
    user_path(text)
    return text


def _add_job_commands(labeler: Program) -> None:
    status = labeler.add("status", "show progress, failures and cost, also while a run is going")
    export = labeler.add("export", "write the finished rows, also while a run is going")
    purge = labeler.add("purge", "remove the rows and paid replies that runs have stored")
    for command in (status, export, purge):
        command.add_argument("job", nargs="?", metavar="JOB", help="a task file or its name, or esconv")
        _add_checkpoints(command)
    add_file(export, "input", "a task's rows (default: those of its last run)")
    add_flag(export, "output", f"{_OUTPUT}; for hf, a folder", type=_as_typed, metavar="FILE", required=True)
    forms = "label lines, your columns with the labels, a Hugging Face dataset, offsets, or BIO tags (default: lines)"
    add_flag(export, "format", forms, choices=("lines", "columns", "hf", "spans", "conll"))
    add_encoding(export)
    add_flag(export, "step", "for esconv (default: the one last run)", choices=("synth", "turns", "judge"))
    dataset = export.add_argument_group("for --format hf")
    add_group_field(dataset, "equal texts")
    add_seed(dataset)
    gold = dataset.add_mutually_exclusive_group()
    add_file(gold, "gold", "right answers for the card's audit (default: the reviews)")
    add_flag(gold, "gold_field", "or the input field that holds them", metavar="NAME")
    add_flag(dataset, "field", "an output field that it answers; may be repeated", action="append", metavar="NAME")
    add_labelled_by(dataset, "the gold labels")
    chat = export.add_argument_group("for fine-tuning")
    add_switch(chat, "messages", "write each ok row as chat messages: the task's prompt, and the output")
    for role in ("system", "user", "assistant"):
        add_flag(chat, role, "that message instead, over the row's fields and `output`", metavar="TEMPLATE")
    add_flag(purge, "older_than", "only jobs that have not run for this long", type=_days, metavar="DAYS")
    add_switch(purge, "dry_run", "say what would go, and remove nothing")


def _add_review_commands(labeler: Program) -> None:
    review = labeler.add("review", "check and correct a judge's labels on a page, by keyboard")
    audit = labeler.add("audit", "print a judge's precision, recall, kappa and wrong rows")
    answers = audit.add_mutually_exclusive_group()
    for command, flags in ((review, review), (audit, answers)):
        command.add_argument("path", type=user_path, metavar="LABELS", help=_LABELS)
        add_file(flags, "reviews", "the reviews (default: NAME.reviews.jsonl beside LABELS)")
    add_encoding(review, of="LABELS")
    add_file(review, "examples", "open no page; write few-shot examples here")
    _add_address(review, port=0)
    add_file(answers, "gold", "right answers to a random sample of the rows")
    add_flag(answers, "gold_field", "the column of LABELS that holds the right answer", metavar="NAME")
    field = "the output field that --gold-field answers, if that is unclear; may be repeated"
    add_flag(audit, "field", field, action="append", default=[], metavar="NAME")
    add_labelled_by(audit, "the gold labels")
    add_encoding(audit, of="the gold file, or else of LABELS")
    _add_json(audit)


def _add_scoring_commands(labeler: Program) -> None:
    compare = labeler.add("compare", "rank runs by score and cost, and show the rows that changed")
    compare.add_argument("a", type=user_path, metavar="A", help=_LABELS)
    compare.add_argument("b", type=user_path, metavar="B", help="another, over the same rows")
    compare.add_argument("more", nargs="*", default=[], type=user_path, metavar="MORE", help="any number of others")
    field = "an output field to compare; may be repeated (default: all)"
    add_flag(compare, "field", field, action="append", default=[], metavar="NAME")
    right_answers = compare.add_mutually_exclusive_group()
    add_flag(right_answers, "gold_field", "the input field that holds the right answer", metavar="NAME")
    add_flag(right_answers, "score", f"use the score of {' or '.join(SCORED)}", choices=SCORED, metavar="TASK")
    add_group_field(compare, default="source_id or session_id")
    add_encoding(compare, of="the runs")
    add_file(compare, "html", "also write the comparison as one page")
    _add_json(compare)

    score = labeler.add("score", "score the output of a built-in task against its right answers")
    score.add_argument("task", choices=SCORED, metavar="TASK", help=f"the task that made it: {' or '.join(SCORED)}")
    score.add_argument("path", type=user_path, metavar="LABELS", help="an output of `labeler run`")
    add_encoding(score, of="LABELS")
    _add_json(score)

    convert = labeler.add("convert", "validate or convert netconfig questions, or write a grammar submission")
    convert.add_argument("task", choices=("grammar", "netconfig"), metavar="TASK", help="grammar or netconfig")
    add_file(convert, "input", "questions, or grammar's output", required=True)
    add_file(convert, "output", "the file to write; without it, questions are only validated")
    add_encoding(convert)
    add_flag(convert, "split", "for questions that are in no split", choices=("train", "validation", "test"))


def _add_generate(generate: Command) -> None:
    generate.add_argument("task", choices=("netconfig",), metavar="TASK", help="netconfig")
    add_folder(generate, "input", "one XML file for each device, as Cisco NSO exports it", required=True)
    add_folder(generate, "output_dir", "where the facts and the dataset go", required=True)
    add_seed(generate)
    reword = "have a model reword each question N times; only this needs a model"
    add_flag(generate, "reword", reword, type=_count, default=0, metavar="N")
    add_flag(generate, "sample", "try N rewordings at random, which the full run reuses", type=_count, metavar="N")
    _add_calls(generate)


def _add_esconv(command: Command, name: str, paths: dict[str, str]) -> None:
    command.set_defaults(layout_fields=paths)
    flags: Flags = command.add_mutually_exclusive_group() if name == "all" else command
    for flag, field in paths.items():
        (add_folder if flag.endswith("_dir") else add_file)(flags, flag, _LAYOUT[field])
    if name == "all":
        add_folder(flags, "data_dir", "a folder that holds ESConv.json")
        summary = f"some of: {' '.join(_STEPS)} (default: all)"
        add_flag(command, "steps", summary, nargs="+", action="extend", choices=_STEPS, metavar="STEP")
    add_out_dir(command)
    if name == "judge":
        chats = command.add_argument_group("your own conversations instead")
        add_file(chats, "input", f"OpenAI messages, ShareGPT, ESConv or a message a row, as {FORMATS}")
        add_file(chats, "output", f"a verdict for each assistant turn: {_OUTPUT}")
        add_file(chats, "summary", "each conversation, worst first (default: NAME.summary.* beside the output)")
        add_encoding(chats)
    else:
        add_seed(command)
    if name in ("judge", "all"):
        add_flag(command, "votes", "judge N times; the majority's share is the confidence", type=_count, metavar="N")
    if name in ("turns", "all"):
        add_switch(command, "no_summary", "skip the summaries and their cost")
    if name not in ("sample", "split"):
        _add_limit(_add_calls(command))


def _add_calls(command: Command) -> Flags:
    _add_provider(command)
    run = command.add_argument_group("run")
    add_switch(run, "dry_run", "show the first prompt and an estimate; make no call")
    # None when left out, so that the config decides.
    add_flag(run, "batch", "use the Batch API: half price, up to 24 h a round", action="store_true", default=None)
    add_flag(run, "cancel_batches", "cancel open batches, keeping what is done", action="store_true", default=None)
    add_switch(run, "retry_failed", "also ask again for invalid, refused and too_long rows")
    _add_checkpoints(run)
    return run


def _add_limit(flags: Flags) -> None:
    add_flag(flags, "limit", "try the first N rows, which the full run reuses", type=_count, metavar="N")


def _add_provider(command: Command) -> None:
    model = command.add_argument_group("model (the key is read from OPENAI_API_KEY)")
    _add_model(model)
    add_flag(model, "base_url", "any OpenAI-compatible endpoint; also OPENAI_BASE_URL", metavar="URL")
    add_flag(model, "max_tokens", "the cap on each reply, reasoning included", type=_count, metavar="N")
    add_flag(model, "transport", "direct skips the openai package, for less CPU", choices=("sdk", "direct"))
    ceilings = command.add_argument_group("ceilings (none is needed: the run finds the provider's limit)")
    add_flag(ceilings, "concurrency", "calls in flight", type=_count, metavar="N")
    add_flag(ceilings, "rpm", "requests a minute", type=_positive, metavar="N")
    add_flag(ceilings, "tpm", "tokens a minute", type=_positive, metavar="N")
    add_flag(ceilings, "budget", "for the whole job, until another or `none`", type=_budget, metavar="DOLLARS")
    add_flag(ceilings, "timeout", "for one call", type=_positive, metavar="SECONDS")


def _add_model(flags: Flags) -> None:
    add_flag(flags, "model", "the model that labels: its name, or local:<hub name or folder>", metavar="NAME")


def _add_checkpoints(flags: Flags) -> None:
    add_folder(flags, "checkpoints", "where the journals are kept (default: checkpoints_jsonl)")


def _add_address(flags: Flags, port: int) -> None:
    add_flag(flags, "host", "to listen on (default: 127.0.0.1, this machine only)", default="127.0.0.1")
    add_flag(flags, "port", f"to listen on; 0 takes a free one (default: {port})", type=_port, default=port)


def _add_json(flags: Flags) -> None:
    add_switch(flags, "json", "print the result in full, as JSON")


def _budget(text: str) -> float | str:
    return "none" if text.lower() == "none" else _dollars(text)


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, such as temperature=0.5")
    return key.strip(), value
