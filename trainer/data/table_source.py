"""A table that a model is to learn from: its fields, its rows, and which of them are held out."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from labelwright.errors import InputError
from labelwright.files import digest_of
from labelwright.outputs.lineage import require_finished
from labelwright.outputs.provenance import provenance_of
from labelwright.schemas.common import Schema
from labelwright.settings import Settings
from labelwright.student import Example, Fields, OutputField
from labelwright.terminal import notice, warn
from trainer.data.examples import LabelledRows, TrainingData
from trainer.data.held_out import split_by_group
from trainer.data.output_fields import Expected
from trainer.data.plain_fields import FieldFlags, choose_fields
from trainer.data.tables import added_labels, read_table
from trainer.data.task_fields import Declared, declared_in


@dataclass(frozen=True)
class TableSource:
    """`schema` is the task's, where no stamp has it. The rows of `held_out` take the place of the test share,
    and those of `gold` are labelled by people.

    A path that `is_copy` holds rows from memory, and is gone after training.
    """

    path: Path
    flags: FieldFlags = field(default_factory=FieldFlags)
    labelled_by: str | None = None
    encoding: str | None = None
    schema: Schema | None = None
    held_out: Path | None = None
    is_copy: bool = False
    gold: Path | None = None

    rows, step = "table", "train_table"

    @property
    def files(self) -> list[Path]:
        return [] if self.is_copy else [self.path]

    @cached_property
    def _declared(self) -> dict[str, Declared]:
        record = provenance_of(self.path)
        declared = declared_in(self.schema or record.output_schema)
        if self.schema or not (record.export and record.export.labels):
            return declared
        return {column: declared[name] for name, column in record.export.labels.items() if name in declared}

    @cached_property
    def _fields(self) -> Fields:
        return choose_fields(self.path, self.flags, self._declared, self.encoding)

    def require(self, settings: Settings) -> None:
        for path in filter(None, [self.path, self.held_out, self.gold]):
            if not path.is_file():
                raise InputError(f"{path} is not a file. Check the path.")
        require_finished(self.files, "run", settings)

    def recipe(self, settings: Settings) -> dict[str, Any]:
        """What shapes the model, besides the files and the `train` settings."""
        own = [name for name in self._fields.labels if name.startswith("input.")]
        rare = {
            "more_texts": self._fields.more_texts,
            "encoding": self.encoding,
            "own_labels": own + added_labels(self.path, self._fields, self.encoding),
            "ordered": self.flags.ordered is not None and {"fields": list(self.flags.ordered)},
            "schema": self.schema,
            "rows": self.is_copy and digest_of(self.path),
            "held_out": self.held_out and digest_of(self.held_out),
            "gold": self.gold and digest_of(self.gold),
        }
        given = {"labelled_by": self.labelled_by} | {name: value for name, value in rare.items() if value}
        return self._fields.model_dump(exclude={"more_texts", "skipped"}) | given | settings.sections("split")

    def read(self, settings: Settings) -> TrainingData:
        named = {*self._fields.labels, *(name.removeprefix("output.") for name in self._fields.labels)}
        if unknown := [name for name in self.flags.ordered or () if name not in named]:
            raise InputError(f"--ordered: '{unknown[0]}' is no label field. Name {' or '.join(self._fields.labels)}.")
        expected = Expected(self._declared, self.flags.ordered, trusts_lists=not self.flags.labels)
        rows = self._read(self.path, expected, self.gold).required(self.path)
        fields = self._fields.model_copy(update={"multi_label": rows.multi_label})
        if len(rows.names) < (1 if fields.multi_label else len(rows.outputs) + 1):
            found = f"only the label '{rows.names[0]}'" if len(rows.names) == 1 else "no labels that differ"
            raise InputError(f"{self.path} has {found}, so there is nothing to tell apart. Check --label-field.")
        if self.flags.multi_label and all(output.is_exclusive for output in rows.outputs):
            raise InputError(
                f"with --multi-label, each of {', '.join(fields.labels)} must hold 0 or 1. Fix that, join their labels "
                "in one column, or leave --multi-label out to learn each as a field of its own."
            )
        self._announce(rows.outputs)
        held_out = self._set_apart(rows)
        test = 0 if self.held_out else settings.split.test
        # A dataset's split was cut by the same hash, which would put all of its rows in one part again.
        seed = settings.seed + bool((export := provenance_of(self.path).export) and export.splits)
        rows.examples, val, drawn = split_by_group(rows.examples, settings.split.val, test, seed)
        if test and not drawn:
            warn("there are too few groups of rows to hold any out, so the model is not scored. Add other groups.")
        return TrainingData([self.path], rows.required(self.path), val, held_out + drawn, fields)

    def _read(self, path: Path, expected: Expected, gold: Path | None = None) -> LabelledRows:
        return read_table(path, self._fields, (), self.labelled_by, self.encoding, expected, gold)

    def _set_apart(self, rows: LabelledRows) -> list[Example]:
        """The caller's held-out rows, whose groups are taken out of `rows`."""
        if not self.held_out:
            return []
        held_out = self._read(self.held_out, Expected(known=rows.outputs, is_lenient=True))
        groups = {row.group for row in held_out.examples} | held_out.unlabelled
        rows.examples = [row for row in rows.examples if row.group not in groups]
        return held_out.examples

    def _announce(self, outputs: list[OutputField]) -> None:
        """What the rows settled, and no flag."""
        for output in outputs:
            if output.kind == "any" and (outputs[1:] or not self._fields.multi_label):
                notice(f"'{output.name}' gives a row any number of labels, so it is read as with --multi-label.")
            if output.kind == "ordered" and self.flags.ordered is None:
                low, *_, high = output.classes * 2
                notice(f"'{output.name}' is read as a score from {low} to {high}. For classes, give --ordered no name.")
