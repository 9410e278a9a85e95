"""What each `labeler` command does with its parsed flags. Late imports spare a run the memory of the others."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from labeler.engine.process import run_to_end
from labeler.runs.job import Mode
from labeler.runs.runner import Front
from labeler.runs.state.identity import find_jobs, with_checkpoints_of
from labeler.runs.task_run import Generating, run_task
from labelwright.errors import InputError, missing_extra
from labelwright.files.yaml_text import parse_setting
from labelwright.outputs.replacing import replacing
from labelwright.settings import FLAG_SECTIONS, Settings, load_settings


def carry_out(arguments: Namespace) -> None:
    given = vars(arguments)
    flags = {f"{section}.{name}": given.get(name) for section, names in FLAG_SECTIONS.items() for name in names}
    flags |= {"seed": given.get("seed"), "turns.summary": False if given.get("no_summary") else None}
    flags["judge.votes"] = given.get("votes") if arguments.command in ("judge", "all") else None
    settings = load_settings(arguments.config, flags, calls_model="model" in given and given.get("reword") != 0)
    if task_file := given.get("job") or (arguments.command in ("run", "distil") and arguments.task):
        settings = with_checkpoints_of(Path(task_file), settings)
    _COMMANDS[arguments.command](arguments, settings)


def _late(module: str, function: str) -> Callable[[Namespace, Settings], None]:
    return lambda *given: getattr(import_module(f"labeler.cli.{module}"), function)(*given)


def _run(arguments: Namespace, settings: Settings) -> None:
    if str(arguments.task) == settings.job and not arguments.task.is_file():
        raise InputError(f"{settings.job}'s steps are commands of their own: see `labeler all --help`.")
    changes = _changes(arguments)
    files = arguments.input, arguments.encoding, arguments.output
    if not (arguments.input or arguments.rows):
        raise InputError("give --input, the rows to label, or --rows N, to generate that many.")
    if arguments.rows and arguments.ray:
        raise InputError("--rows runs on one machine. Leave out --ray.")
    if arguments.rows and arguments.student:
        raise InputError("a student labels rows, and cannot write them. Leave out --student or --rows.")
    front = _student(arguments.student) if arguments.student else None
    generating = _generation(arguments.rows) if arguments.rows else None
    run_to_end(run_task(arguments.task, changes, *files, settings, Mode.of(vars(arguments)), front, generating))


def _generation(rows: int) -> Generating:
    from labeler.generation.plan import Generation

    return Generation(rows)


def _changes(arguments: Namespace) -> dict[str, Any]:
    """To the task file's keys."""
    changes = {key: parse_setting(key, text) for key, text in arguments.set}
    return changes | {flag: value for flag in ("mask", "votes") if (value := getattr(arguments, flag))}


def _student(folder: Path) -> Front:
    from labeler.distil.cascade import Cascade

    return Cascade(folder)


def _distil(arguments: Namespace, settings: Settings) -> None:
    from labeler.distil.job import Order, distil

    files = arguments.input, arguments.encoding, arguments.output_dir
    order = Order(arguments.task, _changes(arguments), *files, arguments.max_labels, arguments.agreement)
    distil(order, settings, Mode.of(vars(arguments)))


def _convert(arguments: Namespace, settings: Settings) -> None:
    from labeler.grammar.sentences import write_submission
    from labeler.netconfig.questions import convert

    source, output = arguments.input, arguments.output
    if arguments.task == "grammar" and (arguments.split or not output):
        raise InputError("a grammar submission needs --output, such as submission.csv, and takes no --split.")
    with replacing(output, "convert", [source]) if output else nullcontext():
        if arguments.task == "netconfig":
            print(convert(source, arguments.encoding, output, arguments.split))
        else:
            print(write_submission(source, arguments.encoding, output))


def _generate(arguments: Namespace, settings: Settings) -> None:
    from labeler.netconfig.generate import generate

    mode = Mode.of(vars(arguments))
    if not arguments.reword and (mode != Mode() or arguments.model):
        raise InputError("--model, --dry-run and the like are for --reword N. Without it, no call is made.")
    generate(arguments.input, arguments.output_dir, arguments.reword, settings, mode)


def _status(arguments: Namespace, settings: Settings) -> None:
    from labeler.runs.state.status import show_status

    run_to_end(show_status(find_jobs(settings.paths.checkpoints, arguments.job), settings))


def _export(arguments: Namespace, settings: Settings) -> None:
    from labeler.cli.export import form_of
    from labeler.exports.job import export

    form, jobs = form_of(arguments, settings), find_jobs(settings.paths.checkpoints, arguments.job)
    run_to_end(export(jobs, arguments.step, arguments.input, arguments.encoding, form, _generation))


def _purge(arguments: Namespace, settings: Settings) -> None:
    from labeler.runs.state.purge import purge

    purge(arguments.job, arguments.older_than, settings, dry_run=arguments.dry_run)


def _serve(arguments: Namespace, settings: Settings) -> None:
    try:
        from labeler.web.serve import serve
    except ModuleNotFoundError as error:
        raise missing_extra("service", error) from None

    folder = arguments.config.parent if arguments.config else Path()
    serve(settings, folder, arguments.state_dir, arguments.host, arguments.port, arguments.student)


_COMMANDS: dict[str, Callable[[Namespace, Settings], None]] = {
    **dict.fromkeys(("sample", "synth", "split", "turns", "judge"), _late("esconv", "run_step")),
    **{name: _late("quality", f"run_{name}") for name in ("review", "audit", "compare", "score")},
    "all": _late("esconv", "run_all"),
    "demo": _late("demo", "run_demo"),
    "init": _late("init", "run_init"),
    "run": _run,
    "distil": _distil,
    "convert": _convert,
    "generate": _generate,
    "status": _status,
    "export": _export,
    "purge": _purge,
    "serve": _serve,
}
