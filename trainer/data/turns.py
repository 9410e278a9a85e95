"""Rows that are turns of dialogues: the judge's labelled ones as reviewed, and new ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from labelwright.errors import InputError
from labelwright.esconv.dialogues import ids_of, passage_of, read_turn_rows, turns_in
from labelwright.esconv.layout import labeled_files
from labelwright.esconv.turn_lines import TurnLine
from labelwright.files import validated
from labelwright.labels.lines import line_of
from labelwright.labels.reader import read_reviewed
from labelwright.outputs.lineage import require_finished
from labelwright.schemas.turns import LabeledTurn, Origin
from labelwright.settings import Settings
from labelwright.starter import starter_dialogues
from labelwright.student import Example, Passage
from labelwright.tables import read_output
from trainer.data.examples import UNNAMED_MODEL, LabelledRows, NewRow, Records, TrainingData
from trainer.data.held_out import split_by_group
from trainer.data.reviewed import credited


class Turns:
    """As `Table`, for a model of dialogues."""

    model_noun, group_noun, top_key = "detector", "dialogues", "top_violation"
    context_speaker = "seeker"
    origins: Sequence[str] = get_args(Origin)
    usual_origin = "natural"

    def __init__(self, context_turns: int) -> None:
        self._context_turns = context_turns

    def read_labelled(
        self, path: Path, names: Sequence[str], labelled_by: str | None, encoding: str | None
    ) -> LabelledRows:
        return read_labelled_turns(path, names, labelled_by)

    def records(self, path: Path, encoding: str | None) -> Records:
        return read_turn_rows(path, encoding)

    def is_empty(self, passage: Passage) -> bool:
        """Saying nothing is a reply too."""
        return False

    def read_new(self, records: Records, again: Records = ()) -> Iterator[NewRow]:
        """Turn samples, or each assistant turn of whole conversations."""
        for turn in turns_in(records, self._context_turns):
            sample = turn.sample
            yield NewRow(turn.ids, passage_of(sample), turn.record or sample.model_dump(), sample.meta.origin)

    def cells(self, row: NewRow) -> dict[str, str]:
        return {"seeker": last_seeker_message(row.passage), "response": row.passage.text}

    def count_model_written(self, examples: Sequence[Example]) -> int:
        """The turns that were not rewritten, and yet that nobody typed: the starter set's, whoever labelled them."""
        situations = {session.situation for session in starter_dialogues()}
        return sum(row.origin == "natural" and row.passage.situation in situations for row in examples)


class TurnSource:
    """As `TableSource`, for the judge's folder."""

    rows, step, encoding = "turns", "train", None

    def __init__(self, folder: Path, labelled_by: str | None) -> None:
        self._labelled_by = labelled_by
        self.files = [labeled_files(folder)[split] for split in ("train", "val")]

    def require(self, settings: Settings) -> None:
        require_finished(self.files, "judge", settings)

    def recipe(self, settings: Settings) -> dict[str, Any]:
        critical = {name: bool(label.premise) for name, label in settings.labels.items() if label.critical}
        # A definition decides whether the built-in turns teach its label.
        definitions = {name: label.definition for name, label in settings.labels.items()}
        labelled_by = {"labelled_by": self._labelled_by} if self._labelled_by else {}
        return {"critical": critical, "definitions": definitions, **labelled_by}

    def read(self, settings: Settings) -> TrainingData:
        train = read_labelled_turns(self.files[0], (), self._labelled_by).required(self.files[0])
        val = read_labelled_turns(self.files[1], train.names, self._labelled_by)
        train.left_out += val.left_out
        return TrainingData(self.files, train, val.examples, known_labels=settings.labels)


class TurnFile(TurnSource):
    """One file of judged turns, which is split by conversation as a table is."""

    def __init__(self, path: Path, labelled_by: str | None) -> None:
        self.files, self._labelled_by = [path], labelled_by

    @staticmethod
    def fits(path: Path, encoding: str | None) -> bool:
        with suppress(InputError):  # The table's reader knows more formats, and says what is wrong with the rest.
            return any(isinstance(line_of(row), TurnLine) for _, row in islice(read_output(path, (), encoding), 1))
        return False

    def recipe(self, settings: Settings) -> dict[str, Any]:
        return super().recipe(settings) | settings.sections("split")

    def read(self, settings: Settings) -> TrainingData:
        rows, shares = read_labelled_turns(self.files[0], (), self._labelled_by).required(self.files[0]), settings.split
        rows.examples, val, held_out = split_by_group(rows.examples, shares.val, shares.test, settings.seed)
        return TrainingData(self.files, rows, val, held_out, known_labels=settings.labels)


def last_seeker_message(passage: Passage) -> str:
    return next((text for speaker, text in reversed(passage.context) if speaker == "seeker"), "")


def read_labelled_turns(path: Path, names: Sequence[str] = (), labelled_by: str | None = None) -> LabelledRows:
    """Every row must carry the same labels: `names`, or else those of the first row."""
    rows = LabelledRows(names=list(names))
    for where, line in read_reviewed(path):
        judge = line.input.get("model") or labelled_by or UNNAMED_MODEL
        line, source = credited(line, judge, partial(_picked, names or line.output or ()))
        turn = validated(line.record(), LabeledTurn, where)
        if turn.status != "ok" or not turn.labels:
            rows.left_out["unlabelled" if turn.status == "ok" else turn.status] += 1
            continue
        rows.names = rows.names or list(turn.labels)
        if set(turn.labels) != set(rows.names):
            raise InputError(
                f"{where}: has the labels {', '.join(turn.labels)}, where {', '.join(rows.names)} were expected. "
                "Label all rows with one set of labels, and train on that set."
            )
        rows.examples.append(
            Example(
                passage=passage_of(turn),
                ids=ids_of(turn),
                group=turn.source_id or turn.session_id,
                labels=frozenset(name for name, value in turn.labels.items() if value),
                origin=turn.meta.origin,
                evidence="" if turn.evidence_flagged else turn.evidence_span or "",
                evidence_label=turn.top_violation,
                labelled_by=source,
            )
        )
    return rows


def _picked(codes: Sequence[str], labels: Any) -> list[Any]:
    return [labels[code] for code in codes]
