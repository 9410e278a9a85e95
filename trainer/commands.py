"""What each command does with its flags. Heavy packages are imported only once there is work for them."""

import os
import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from labelwright.console import notice, warn
from labelwright.errors import InputError
from labelwright.files import write_json
from labelwright.layout import Layout, labeled_files
from labelwright.settings import Settings
from labelwright.stamps import StepRun, require_finished
from trainer import manifest, summary
from trainer.manifest import Manifest
from trainer.reviewed import is_reviewer, review_recipe
from trainer.sources import TableSource, TurnSource


def train(arguments: Namespace, settings: Settings) -> None:
    layout = Layout.of(settings)
    folder = arguments.output_dir or layout.model
    source = TableSource.of(arguments) or TurnSource(arguments.input_dir or layout.labeled)
    source.require(settings)
    provenance = settings.provenance(["train"])
    provenance["recipe"] = {"seed": settings.seed, "source": source.recipe(settings), **review_recipe(source.files[0])}
    step = StepRun("train", source.files, [folder / manifest.MANIFEST], provenance)
    if step.is_up_to_date():
        print(f"{folder} is up to date.")
        return
    data = source.read(settings)

    from trainer import training

    with training.owning(folder):
        model = training.train(data, folder, settings, on_start=lambda: step.mark("started"))
        step.mark("finished")
    rows = [[name, f"{label.positives:,}", summary.threshold(model, name)] for name, label in model.labels.items()]
    print(summary.aligned([["label", "positives", "threshold"], *rows]))
    print(f"Trained on {model.rows:,} rows; {data.train.describe_left_out()}. Saved in {folder}")
    if reviewed := [f"{count:,} by {who}" for who, count in model.labelled_by.items() if is_reviewer(who)]:
        print(f"Reviews took the place of the judge's labels: {', '.join(reviewed)}.")
    if data.held_out:
        command = ["trainer", "eval", "--model-dir", str(folder), "--test-data", str(source.files[0])]
        command += ["--encoding", arguments.encoding] if arguments.encoding else []
        print(f"{len(data.held_out):,} rows were held out. Score them with: {shlex.join(command)}")


def evaluate(arguments: Namespace, settings: Settings) -> None:
    layout = Layout.of(settings)
    folder, model = finished_model(arguments, settings)
    path = arguments.test_data or labeled_files(layout.labeled)["test"]
    require_finished([path], "judge", settings)
    output = arguments.output or layout.report
    page = output.with_suffix(".html")
    if page == output:
        raise InputError(
            f"--output names the JSON report, and the page goes beside it. Try {output.with_suffix('.json')}."
        )
    step = StepRun("eval", [folder / manifest.MANIFEST, path], [output, page], settings.provenance(["eval"]))

    from trainer import evaluation, seen
    from trainer.card import write_card
    from trainer.page import write_page

    rows = evaluation.read_test_rows(path, model, arguments.labelled_by, arguments.encoding)
    examples, seen_count = seen.select_unseen(rows.examples, folder, path, arguments.seen_rows)
    step.mark("started")
    report = evaluation.build_report(
        folder, path, replace(rows, examples=examples), seen_count, settings.eval, arguments.exact
    )
    write_json(output, report)
    write_page(page, report)
    step.mark("finished")
    if not seen_count and os.access(folder, os.W_OK):
        write_card(folder, model, report)
    print(summary.plain_text(report), flush=True)
    for warning in report["warnings"]:
        warn(warning)
    print(f"Report: {output} and {page}")


def predict(arguments: Namespace, settings: Settings) -> None:
    folder, _ = finished_model(arguments, settings)
    output = None if arguments.output == Path("-") else arguments.output
    refuse_to_overwrite(arguments.input, output)

    from trainer.detector import Detector
    from trainer.predictions import write_predictions

    detector = Detector.load(folder, exact=arguments.exact)
    tally = write_predictions(detector, arguments.input, output, arguments.encoding)
    notice(f"Scored {tally}{f'. Saved in {output}' if output else ''}")


def triage(arguments: Namespace, settings: Settings) -> None:
    folder, model = finished_model(arguments, settings)
    path = arguments.test_data or labeled_files(Layout.of(settings).labeled)["test"]
    require_finished([path], "judge", settings)
    output_dir = arguments.output_dir or settings.paths.out_dir / "triage"
    kept, sent = output_dir / "labeled_by_detector.jsonl", output_dir / "for_labeler.jsonl"
    for source in (arguments.input, path):
        refuse_to_overwrite(source, kept, sent)

    from trainer import evaluation, seen, triage
    from trainer.detector import Detector

    held_out, _ = seen.select_unseen(evaluation.read_test_rows(path, model).examples, folder, path, arguments.seen_rows)
    detector = Detector.load(folder, exact=arguments.exact)
    print(triage.triage(detector, held_out, arguments.input, kept, sent, arguments.agreement, arguments.encoding))


def finished_model(arguments: Namespace, settings: Settings) -> tuple[Path, Manifest]:
    folder = arguments.model_dir or Layout.of(settings).model
    require_finished([folder / manifest.MANIFEST], "train", settings)
    return folder, Manifest.read(folder)


def refuse_to_overwrite(source: Path, *outputs: Path | None) -> None:
    for output in outputs:
        if output and output.resolve() == source.resolve():
            raise InputError(f"{output} is both read and written by this command. Choose another output.")
