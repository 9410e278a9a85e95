"""What each command does with its flags. Heavy packages are imported only once there is work for them."""

import shlex
from argparse import Namespace
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

from labelwright.errors import InputError
from labelwright.esconv.layout import Layout, labeled_files
from labelwright.files import read_records, write_json
from labelwright.files.pipes import STANDARD, as_file
from labelwright.files.text import is_unicode
from labelwright.outputs.lineage import require_finished, snapshot
from labelwright.outputs.replacing import Output, replacing
from labelwright.settings import Settings
from labelwright.student import Manifest
from labelwright.tables import check_output
from labelwright.terminal import notice, table, warn
from trainer.data import rows_of
from trainer.data.examples import LabelledRows
from trainer.data.held_out import select_unseen
from trainer.data.plain_fields import FieldFlags
from trainer.data.reviewed import is_reviewer
from trainer.data.table_source import TableSource
from trainer.data.turns import TurnFile, TurnSource
from trainer.evaluation.dialogues import wording_of
from trainer.evaluation.documents import write_card, write_page
from trainer.evaluation.wording import threshold
from trainer.model_folder import CARD, MANIFEST, current, files_in, read_manifest
from trainer.students import load_student
from trainer.training import train_model


def train(arguments: Namespace, settings: Settings) -> None:
    layout = Layout.of(settings)
    folder = arguments.output_dir or layout.model
    source = _file_source(arguments) or TurnSource(arguments.input_dir or layout.labeled, arguments.labelled_by)
    if not arguments.output_dir and (folder / MANIFEST).is_file():
        is_table = isinstance(source, TableSource)
        _require_same_kind(folder, bool(read_manifest(folder).fields), is_table, "folder with --output-dir")
    if not (trained := train_model(source, folder, settings)):
        print(f"{folder} is up to date.")
        return
    model, data = trained
    rows = [[name, f"{label.positives:,}", threshold(model, name)] for name, label in model.labels.items()]
    print(table([["label", "positives", "threshold"], *rows], indent=0))
    print(f"Trained on {model.rows:,} rows; {data.train.describe_left_out()}. Saved in {folder}")
    if reviewed := [f"{count:,} by {who}" for who, count in model.labelled_by.items() if is_reviewer(who)]:
        print(f"Reviews took the place of the judge's labels: {', '.join(reviewed)}.")
    if data.held_out:
        command = ["trainer", "eval", "--model-dir", str(folder), "--test-data", str(source.files[0])]
        command += ["--encoding", arguments.encoding] if arguments.encoding else []
        print(f"{len(data.held_out):,} rows were held out. Score them with: {shlex.join(command)}")


def evaluate(arguments: Namespace, settings: Settings) -> None:
    layout = Layout.of(settings)
    folder, model = _finished_model(arguments, settings)
    path = _finished_test_data(arguments, settings, model)
    output = arguments.output or layout.report
    if output.suffix.lower() != ".json":
        raise InputError(f"--output names the JSON report, and the page goes beside it. Try {output.stem}.json.")
    if not arguments.output and output.is_file():
        for _, earlier in read_records(output):
            was_table = bool(earlier.get("model", {}).get("fields"))
            _require_same_kind(output, was_table, bool(model.fields), "file with --output")
    page = output.with_suffix(".html")
    outputs = [Output(file, "eval", [path, *files_in(folder)]) for file in (output, page)]
    record = outputs[0].new_record([folder / MANIFEST, path], settings=snapshot(settings, ["eval"]))

    from trainer.evaluation.report import build_report

    rows = _test_rows(path, model, arguments.labelled_by, arguments.encoding)
    rows.examples, seen_count = select_unseen(rows.examples, folder, model, path, arguments.seen_rows)
    student = load_student(folder, exact=arguments.exact)
    with outputs[0].claimed(), outputs[1].claimed(), outputs[0].replacing(record), outputs[1].replacing(record):
        report = build_report(student, path, rows, seen_count, settings.eval)
        write_json(output, report)
        write_page(page, student.manifest, report)
    if not seen_count:
        with suppress(InputError), replacing(folder / CARD, "card"):  # It may be read-only, or in training.
            write_card(folder, student.manifest, report)
    print(wording_of(model).plain_text(report), flush=True)
    for warning in report["warnings"]:
        warn(warning)
    print(f"Report: {output} and {page}")


def predict(arguments: Namespace, settings: Settings) -> None:
    folder, _ = _finished_model(arguments, settings, allow_outdated=True)
    output = None if arguments.output == STANDARD else arguments.output
    if output:
        check_output(output, rows=0)

    from trainer.inference.predictions import write_predictions

    reads = [arguments.input, *files_in(folder)]
    with replacing(output, "predict", reads) if output else nullcontext(), as_file(arguments.input) as rows:
        tally = write_predictions(load_student(folder, exact=arguments.exact), rows, output, arguments.encoding)
    notice(f"Scored {tally}{f'. Saved in {output}' if output else ''}")


def rerank(arguments: Namespace, settings: Settings) -> None:
    if bool(arguments.context) != bool(arguments.candidates):
        raise InputError("give --context with --candidates, or else --input alone.")
    folder, model = _finished_model(arguments, settings, allow_outdated=True)
    output = None if arguments.output == STANDARD else arguments.output
    if output:
        check_output(output, rows=0)

    from trainer.inference.reranking import read_candidates, require_detector, write_reranked

    require_detector(model)
    with ExitStack() as stack:
        if output:
            stack.enter_context(replacing(output, "rerank", [*filter(None, [arguments.input]), *files_in(folder)]))
        given = {"context": arguments.context, "candidates": arguments.candidates}
        path = stack.enter_context(as_file(arguments.input)) if arguments.input else None
        rows = read_candidates(path, arguments.encoding) if path else [("--candidates", given)]
        tally = write_reranked(load_student(folder, exact=arguments.exact), rows, output)
    notice(f"Reranked {tally}{f'. Saved in {output}' if output else ''}")


def triage(arguments: Namespace, settings: Settings) -> None:
    folder, model = _finished_model(arguments, settings, allow_outdated=True)
    path = _finished_test_data(arguments, settings, model, allow_outdated=True)
    output_dir = arguments.output_dir or settings.paths.out_dir / "triage"
    kept, sent = output_dir / "labeled_by_detector.jsonl", output_dir / "for_labeler.jsonl"
    reads = [arguments.input, path]

    from trainer.inference.triage import triage_file

    # One flag serves two files, and `labeler run` writes its labels in UTF-8 whatever the rows came in.
    labelled = _test_rows(path, model, None, None if is_unicode(path) else arguments.encoding)
    held_out, _ = select_unseen(labelled.examples, current(folder), model, path, arguments.seen_rows)
    student = load_student(folder, exact=arguments.exact)
    with replacing(kept, "triage", reads), replacing(sent, "triage", reads), as_file(arguments.input) as rows:
        print(triage_file(student, held_out, rows, kept, sent, arguments.agreement, arguments.encoding))


def _file_source(given: Namespace) -> TableSource | TurnFile | None:
    texts, labels = given.text_field or (), given.label_field or ()
    flags = FieldFlags(texts, labels, given.context_field, given.group_field, given.multi_label, given.ordered)
    if not given.input:
        if flags != FieldFlags():
            raise InputError("the field flags describe a table. Name it with --input FILE.")
        return None
    if flags == FieldFlags() and TurnFile.fits(given.input, given.encoding):
        return TurnFile(given.input, given.labelled_by)
    return TableSource(given.input, flags, given.labelled_by, given.encoding)


def _test_rows(path: Path, model: Manifest, labelled_by: str | None, encoding: str | None) -> LabelledRows:
    return rows_of(model).read_labelled(path, list(model.labels), labelled_by, encoding).required(path)


def _require_same_kind(default: Path, was_table: bool, is_table: bool, other: str) -> None:
    """The ESConv job and a table share the default paths."""
    if was_table != is_table:
        raise InputError(
            f"{default} is of a model that learned from {'a table' if was_table else 'turns'}. "
            f"Name another {other}, or this one to replace it."
        )


def _finished_model(arguments: Namespace, settings: Settings, allow_outdated: bool = False) -> tuple[Path, Manifest]:
    folder = arguments.model_dir or Layout.of(settings).model
    if current(folder) == folder:
        require_finished([folder / MANIFEST], "train", settings, allow_outdated=allow_outdated)
    elif not allow_outdated:
        raise InputError(f"{folder} is from a step that did not finish. Run `trainer train` (`make train`) again.")
    return folder, read_manifest(folder)


def _finished_test_data(
    arguments: Namespace, settings: Settings, model: Manifest, allow_outdated: bool = False
) -> Path:
    if model.fields and not arguments.test_data:
        raise InputError("this model learned from a table. Give --test-data that table, or another like it.")
    path = arguments.test_data or labeled_files(Layout.of(settings).labeled)["test"]
    require_finished([path], "run" if model.fields else "judge", settings, allow_outdated=allow_outdated)
    return path
