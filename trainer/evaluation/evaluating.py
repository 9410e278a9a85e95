"""`trainer eval`: from a model folder and a file of labelled rows to the report's files and the model card."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from labelwright.errors import InputError
from labelwright.files import digest_of, write_json
from labelwright.outputs.lineage import snapshot
from labelwright.outputs.provenance import provenance_of
from labelwright.outputs.replacing import Output, replacing
from labelwright.settings import Settings
from labelwright.student import Example, Manifest
from labelwright.terminal import warn
from trainer.data import rows_of
from trainer.data.gold import NO_GOLD_FOR_TURNS
from trainer.data.held_out import repeats_of, select_unseen
from trainer.data.output_fields import Expected
from trainer.data.tables import read_table
from trainer.evaluation.card import write_card
from trainer.evaluation.dialogues import wording_of
from trainer.evaluation.page import write_report_page
from trainer.evaluation.report import TestFile, build_report
from trainer.model_folder import CARD, MANIFEST, files_in, read_manifest
from trainer.students import load_student


@dataclass(frozen=True)
class TestData:
    """A file, and how to read it. `seen_rows` says what to do with rows from training: refuse, skip or score."""

    path: Path
    labelled_by: str | None = None
    encoding: str | None = None
    seen_rows: str = "refuse"
    # Labels by people, which take the place of the file's.
    gold: Path | None = None


def evaluate_model(folder: Path, data: TestData, output: Path, settings: Settings, *, exact: bool = False) -> None:
    """Writes the JSON report to `output` and its page beside it, and prints a summary."""
    page, reads = output.with_suffix(".html"), [*filter(None, [data.path, data.gold]), *files_in(folder)]
    outputs = [Output(file, "eval", reads) for file in (output, page)]
    record = outputs[0].new_record([folder / MANIFEST, data.path], settings=snapshot(settings, ["eval"]))
    test = _read(data, folder, read_manifest(folder))
    student = load_student(folder, exact=exact)
    with outputs[0].claimed(), outputs[1].claimed(), outputs[0].replacing(record), outputs[1].replacing(record):
        report = build_report(student, test, settings.eval)
        write_json(output, report)
        write_report_page(page, student.manifest, report)
    if not test.seen:
        with suppress(InputError), replacing(folder / CARD, "card"):  # It may be read-only, or in training.
            write_card(folder, student.manifest, report)
    print(wording_of(student.manifest).plain_text(report), flush=True)
    for warning in report["warnings"]:
        warn(warning)
    print(f"\nNext: {report['next_step']}\nReport: {output} and {page}")


def _read(data: TestData, folder: Path, model: Manifest) -> TestFile:
    path = data.path
    if model.fields:
        rows = read_table(
            path, model.fields, (), data.labelled_by, data.encoding, Expected(known=model.outputs), data.gold
        )
    elif data.gold:
        raise InputError(NO_GOLD_FOR_TURNS)
    else:
        rows = rows_of(model).read_labelled(path, list(model.labels), data.labelled_by, data.encoding)
    scored, seen = select_unseen(rows.required(path).examples, folder, model, path, data.seen_rows)
    trained = _trained(rows.examples, path, folder) if model.doubted else []
    # A dialogue's turns are told apart by their dialogue, and short ones are often alike.
    repeats = repeats_of(scored, folder) if model.fields else []
    return TestFile(path.name, replace(rows, examples=scored), seen, repeats, trained)


def _trained(examples: Sequence[Example], path: Path, folder: Path) -> Sequence[Example]:
    """The rows that surely have the ids which they had in training. A row's number holds only in that very file."""
    record = provenance_of(folder / MANIFEST)
    from_python = record.settings.get("recipe", {}).get("source", {}).get("rows")
    if digest_of(path) in (*record.inputs.values(), from_python):
        return examples
    known = zip(examples, repeats_of(examples, folder), strict=True)
    return [row for row, is_known in known if is_known and any(isinstance(name, str) for name in row.ids.values())]
