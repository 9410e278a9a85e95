"""What each command does with its flags. Heavy packages are imported only once there is work for them."""

import shlex
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from labelwright.errors import InputError
from labelwright.esconv.layout import Layout, labeled_files
from labelwright.esconv.summaries import Summaries, summary_path
from labelwright.files import read_records
from labelwright.files.pipes import STANDARD, as_file
from labelwright.files.text import is_unicode
from labelwright.outputs.lineage import require_finished
from labelwright.outputs.replacing import replacing
from labelwright.settings import Settings
from labelwright.student import Manifest
from labelwright.tables import check_output
from labelwright.terminal import notice, table, warn
from trainer.data import rows_of
from trainer.data.examples import LabelledRows
from trainer.data.gold import NO_GOLD_FOR_TURNS
from trainer.data.held_out import select_unseen
from trainer.data.plain_fields import FieldFlags
from trainer.data.reviewed import is_reviewer
from trainer.data.table_source import TableSource
from trainer.data.turns import TurnFile, TurnSource
from trainer.model_folder import MANIFEST, current, files_in, read_manifest, report_beside
from trainer.students import load_student

if TYPE_CHECKING:
    from trainer.evaluation.evaluating import TestData


def train(arguments: Namespace, settings: Settings) -> None:
    from trainer.evaluation.evaluating import TestData
    from trainer.evaluation.wording import learned_labels
    from trainer.training import train_model

    layout = Layout.of(settings)
    folder = arguments.output_dir or layout.model
    source = _file_source(arguments) or TurnSource(arguments.input_dir or layout.labeled, arguments.labelled_by)
    if arguments.gold and not isinstance(source, TableSource):
        raise InputError(NO_GOLD_FOR_TURNS)
    if not arguments.output_dir and (folder / MANIFEST).is_file():
        is_table = isinstance(source, TableSource)
        _require_same_kind(folder, bool(read_manifest(folder).fields), is_table, "folder with --output-dir")
    if not (trained := train_model(source, folder, settings)):
        print(f"{folder} is up to date.")
        return
    model, data = trained
    print(table(learned_labels(model), indent=0))
    print(f"Trained on {model.rows:,} rows; {data.train.describe_left_out()}. Saved in {folder}")
    if reviewed := [f"{count:,} by {who}" for who, count in model.labelled_by.items() if is_reviewer(who)]:
        print(f"Reviews took the place of the judge's labels: {', '.join(reviewed)}.")
    if data.held_out:
        print(f"{len(data.held_out):,} rows were held out, and are scored below.\n", flush=True)
        test = TestData(arguments.input, arguments.labelled_by, arguments.encoding, "skip", arguments.gold)
        report_held_out(folder, test, settings, is_beside=bool(arguments.output_dir))
    elif model.fields:
        print(f"Score it with: {shlex.join(['trainer', 'eval', '--model-dir', str(folder), '--test-data', 'FILE'])}")


def report_held_out(folder: Path, data: "TestData", settings: Settings, *, is_beside: bool) -> None:
    from trainer.evaluation.evaluating import evaluate_model

    try:
        output = report_beside(folder) if is_beside else _default_report(settings, read_manifest(folder))
        evaluate_model(folder, data, output, settings)
    except (InputError, OSError) as error:  # The model is whole all the same.
        command = ["trainer", "eval", "--model-dir", str(folder), "--test-data", str(data.path)]
        command += ["--encoding", data.encoding] if data.encoding else []
        command += ["--gold", str(data.gold)] if data.gold else []
        warn(f"No report was written: {error} To score the model: {shlex.join(command)} --output report.json")


def evaluate(arguments: Namespace, settings: Settings) -> None:
    folder, model = _finished_model(arguments, settings)
    path = _finished_test_data(arguments, settings, model)
    output = arguments.output or _default_report(settings, model)
    if output.suffix.lower() != ".json":
        raise InputError(f"--output names the JSON report, and the page goes beside it. Try {output.stem}.json.")

    from trainer.evaluation.evaluating import TestData, evaluate_model

    data = TestData(path, arguments.labelled_by, arguments.encoding, arguments.seen_rows, arguments.gold)
    evaluate_model(folder, data, output, settings, exact=arguments.exact)


def _default_report(settings: Settings, model: Manifest) -> Path:
    output = Layout.of(settings).report
    for _, earlier in read_records(output) if output.is_file() else ():
        was_table = bool(earlier.get("model", {}).get("fields"))
        _require_same_kind(output, was_table, bool(model.fields), "file with --output")
    return output


def predict(arguments: Namespace, settings: Settings) -> None:
    folder, model = _finished_model(arguments, settings, allow_outdated=True)
    if model.fields and arguments.summary:
        raise InputError("--summary is of conversations, and this model learned from a table. Leave it out.")
    output = None if arguments.output == STANDARD else arguments.output
    summary = None if model.fields else summary_path(arguments.output, arguments.summary)

    from trainer.inference.conversations import write_verdicts
    from trainer.inference.predictions import write_predictions

    with ExitStack() as stack:
        for file, step in ((output, "predict"), (summary, "summary")):
            if file:
                check_output(file, rows=0)
                stack.enter_context(replacing(file, step, [arguments.input, *files_in(folder)]))
        rows, student = stack.enter_context(as_file(arguments.input)), load_student(folder, exact=arguments.exact)
        if model.fields:
            tally, worst = write_predictions(student, rows, output, arguments.encoding), ""
        else:
            summaries = Summaries(model.labels)
            tally = write_verdicts(student, rows, output, arguments.encoding, summaries)
            worst = f"\n{summaries.report(summary)}"
    notice(f"Scored {tally}{f'. Saved in {output}' if output else ''}{worst}")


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
    return TableSource(given.input, flags, given.labelled_by, given.encoding, gold=given.gold)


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
