"""A folder that `datasets.load_dataset` opens: a Parquet file for each split, a card, and the record."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from labeler.exports.card import Auditing, card
from labeler.exports.features import Features
from labeler.exports.form import STEP, Form
from labeler.exports.rows import ExportedRows
from labeler.quality.values import as_text
from labeler.tasks.task import Task
from labelwright.errors import InputError
from labelwright.files import atomic_write
from labelwright.files.pipes import STANDARD
from labelwright.labels.lines import leaves, wordiest
from labelwright.labels.reader import read_lines
from labelwright.labels.splits import NOT_TEXT, columns_in_prompts, group_of_text, splits_by_seed, splitter
from labelwright.outputs.provenance import SHARED_NAME, Export, Provenance
from labelwright.outputs.replacing import Output
from labelwright.outputs.sharing import write_shared
from labelwright.schemas.label_line import LabelLine
from labelwright.settings import Settings
from labelwright.tables.names import folded
from labelwright.tables.parquet import groups

SPLITS = ("train", "validation", "test")
CARD = "README.md"


@dataclass
class Grouping:
    """Which rows stay in one split, as `trainer train` has it when no text field is named."""

    of: Callable[[LabelLine], str]
    in_words: str

    @classmethod
    def chosen(cls, rows: ExportedRows, columns: list[str], field: str | None) -> "Grouping":
        first = next(rows.labelled()).line
        if field:
            if not (named := next((name for name in columns if folded(name) == folded(field)), None)):
                raise InputError(f"--group-field: the rows have no '{field}', only {', '.join(columns)}.")
            by_text = cls.chosen(rows, [name for name in columns if name != named] or columns, None).of
            return cls(lambda line: as_text(line.input.get(named)).strip() or by_text(line), f"the same {field}")
        if rows.adapter.stem:
            return cls(lambda line: line.input.get("source_id") or line.input["session_id"], "the same dialogue")
        if "generated" in first.extra:
            return cls._of_generated(rows, first)
        names = [name for name in columns if name not in NOT_TEXT] or columns
        texts = columns_in_prompts(rows.record, names) or [wordiest(first.input, names)]
        shown = " and ".join(rows.spellings.get(name, name) for name in texts)
        return cls(
            lambda line: group_of_text("\n".join(as_text(line.input.get(name)) for name in texts)), f"the same {shown}"
        )

    @classmethod
    def _of_generated(cls, rows: ExportedRows, first: LabelLine) -> "Grouping":
        def label_of(line: LabelLine) -> object:
            marks = sorted(mark for each in rows.fields if each.is_label for mark in each.marks_in(line.output))
            return line.extra["generated"].get("quota") or marks or line.input.get("label")

        if splits_by_seed((line.input.get("source_id"), label_of(line)) for line, *_ in rows.labelled()):
            return cls(lambda line: f"seed {line.input.get('source_id')}", "the same seed row")
        written = dict(leaves(first.output))
        name = wordiest(written, written)
        return cls(lambda line: group_of_text(as_text(dict(leaves(line.output)).get(name))), "the same text")


class Dataset(Form):
    """`settings` give the shares and the seed."""

    name, in_words, keeps_failed = "hf", ". The ok ones, as a dataset", False

    def __init__(self, path: Path, settings: Settings, group_field: str | None, auditing: Auditing) -> None:
        super().__init__(path)
        self._settings, self._group_field, self._auditing = settings, group_field, auditing
        self._files = [path / f"{name}.parquet" for name in SPLITS]

    def output(self, reads: list[Path]) -> Output:
        folder = self.path
        if folder.is_file():
            raise InputError(f"{folder} is a file, and --format hf writes a folder. Choose another output.")
        # Hidden files are uploaded with the rest, and a stamp may hold paths, so this one lies beside the folder.
        place = folder.resolve()
        files, stamped = [*self._files, folder / CARD], place.with_name(f"{place.name}.hf")
        output = Output(folder, STEP, reads, lambda: files, [stamped])
        if any(folder.glob("[!.]*")) and not (output.provenance().step or (folder / SHARED_NAME).exists()):
            raise InputError(f"{folder} holds other files, which would be handed on with it. Choose an empty folder.")
        return output

    def check(self, task: Task) -> None:
        if self.path == STANDARD:
            raise InputError("--format hf writes a folder, and not standard output. Name one with --output.")

    def write(self, rows: ExportedRows, export: Export) -> None:
        if not export.rows:
            raise InputError("no row has a label yet, so there is no dataset to write. Run the job first.")
        audit = self._auditing.of(rows)
        features = Features(rows)
        grouping = Grouping.chosen(rows, list(features.layout.own), self._group_field)
        part_of, sizes = self._splitter(rows, grouping), Counter[int]()
        metadata = {"huggingface": json.dumps({"info": {"features": features.described}})}
        schema = features.schema.with_metadata(metadata)
        with ExitStack() as stack:
            writers: dict[int, pq.ParquetWriter] = {}
            placed = ([part_of(grouping.of(row.line)), *features.cells(row)] for row in rows.labelled())
            for group in groups(placed):
                for part in sorted({cells[0] for cells in group}):
                    if part not in writers:
                        file = stack.enter_context(atomic_write(self._files[part]))
                        writers[part] = stack.enter_context(pq.ParquetWriter(file, schema))
                    batch = features.batch([cells[1:] for cells in group if cells[0] == part], schema)
                    writers[part].write_batch(batch)
                    sizes[part] += len(batch)
        for part, path in enumerate(self._files):
            if not sizes[part]:  # `load_dataset` refuses a split with no rows.
                path.unlink(missing_ok=True)
        features.describe(export)
        export.splits = {SPLITS[part]: sizes[part] for part in sorted(sizes)}
        how = f"Rows with {grouping.in_words} are in one split (seed {self._settings.seed})."
        with atomic_write(self.path / CARD) as file:
            file.write(card(self.path, rows, export, features, how, audit).encode())

    def covers(self, old: list[Path], new: list[Path]) -> bool:
        return super().covers(*([file for file in files if file.name != CARD] for files in (old, new)))

    def share(self, record: Provenance) -> None:
        write_shared(self.path / SHARED_NAME, record, {file.name: file for file in self._files if file.exists()})

    def _splitter(self, rows: ExportedRows, grouping: Grouping) -> Callable[[str], int]:
        """A job that has split its rows itself keeps them so, since its model was trained on that."""
        fields, shares = [each for each in rows.fields if each.is_label], self._settings.split

        def labelled() -> Iterator[tuple[str, set[str]]]:
            for line, *_ in rows.labelled():
                if not line.is_by_student or line.review:
                    yield grouping.of(line), {mark for each in fields for mark in each.marks_in(line.output)}

        drawn = splitter(labelled, shares.val, shares.test, self._settings.seed)
        files = [pair for output in rows.outputs for pair in enumerate(rows.adapter.files_in(output))]
        placed = {grouping.of(line): part for part, file in files if file.is_file() for _, line in read_lines(file)}
        return lambda group: placed[group] if group in placed else drawn(group)
