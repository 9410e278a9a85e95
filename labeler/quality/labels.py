"""A judge's labels as a reviewer meets them: each distinct row once, and in the audit's random order too."""

import hashlib
import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from labeler.quality.schema_fields import recorded_schema
from labeler.quality.survey import Survey
from labeler.quality.values import as_text
from labeler.tasks.definitions import read_definition
from labelwright.errors import InputError
from labelwright.labels.adapter import DIALOGUE_FIELDS, Adapter
from labelwright.labels.lines import adapter_of, example_keys, label_files, row_key
from labelwright.labels.reader import found_again, is_overwritten, read_lines
from labelwright.labels.reviewed_task import ReviewedTask, task_of
from labelwright.labels.reviews import Entry, Reviews, read_reviews
from labelwright.labels.spool import Spool
from labelwright.outputs.provenance import provenance_of, sources_of
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import LabelLine
from labelwright.tables.names import folded

# Stored reviews follow this order, so it must never change.
_SEED = "labelwright audit 1"
_FIRST_DRAWN = 256
_REWRITING_TASKS = ("grammar", "netconfig")
_TEST_FILE = re.compile(r"(?<![a-z])test(?![a-z])", re.I)

# A line's key, its record, which pickles faster than the line, and whether its file is a test split.
_Kept = tuple[str, Row, bool]


@dataclass(slots=True)
class JudgedRow:
    """The first line of some content. `dialogues` and `is_test` speak for its duplicates too."""

    key: str
    line: LabelLine
    dialogues: set[str]
    is_test: bool

    def include(self, given: Row, is_test: bool) -> None:
        for name in DIALOGUE_FIELDS:
            if name in given and (dialogue := as_text(given[name])):
                self.dialogues.add(dialogue)
                break
        self.is_test |= is_test or ("split" in given and as_text(given["split"]).strip().lower() == "test")


class Labels:
    """The rows wait on disk."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.encoding, self.provenance = path, encoding, provenance_of(path)
        self.adapter, self._line_of = Adapter(), LabelLine.of
        self.inputs: dict[str, None] = {}
        # The columns that a user put beside the run's.
        self.added: dict[str, None] = {}
        self._start: list[str] = []
        self._moves: dict[tuple[Path, frozenset[str]], list[Entry]] = {}
        self._firsts, self._twins = Spool[_Kept](), Spool[_Kept]()
        survey = Survey(is_text_free=self.provenance.kind in _REWRITING_TASKS)
        for file in label_files(path):
            is_test = bool(_TEST_FILE.search(file.stem))
            for where, line in read_lines(file, encoding=encoding):
                if not self._firsts:
                    self.adapter, self._line_of = _adapter_of(line, self.provenance.kind), type(line).of
                elif type(line).of != self._line_of:
                    raise InputError(f"{where}: the folder mixes two kinds of output. Check the path.")
                if problem := self.adapter.problem(line):
                    raise InputError(f"{where} {problem}")
                if line.status != "pending":
                    self._add(line, is_test, survey)
        if not survey.outputs:
            count = len(self) + self.duplicates
            problem = f"the judge labelled none of the {count:,} rows" if count else f"{path} has no rows"
            raise InputError(f"{problem}, so there is nothing to check. Label them.")
        self.schema = recorded_schema(self.provenance, self.adapter)
        self.fields = survey.fields(self.schema, self.adapter.field_schema)

    def __len__(self) -> int:
        return len(self._firsts)

    def __contains__(self, key: object) -> bool:
        return key in self._firsts

    def __iter__(self) -> Iterator[JudgedRow]:
        return map(self._row, self._firsts)

    def __getitem__(self, key: str) -> JudgedRow:
        if (kept := self._firsts.get(key)) is None:
            raise KeyError(key)
        return self._row(kept)

    @property
    def duplicates(self) -> int:
        return len(self._twins)

    def adapter_for(self, line: LabelLine) -> Adapter:
        """The rows of a user's own task need not all have one shape."""
        return self.adapter if self.adapter.kind else adapter_of(line)

    def row_keys(self) -> Iterator[str]:
        return self._firsts.all_keys()

    def random_keys(self) -> Iterator[str]:
        """Only as much of the order is worked out as is read."""
        place = 0
        while place < len(self):
            if len(start := self._start) <= place:
                start = self._start = heapq.nsmallest(max(_FIRST_DRAWN, 4 * place), self.row_keys(), key=_rank)
            yield from start[place:]
            place = len(start)

    def lines(self) -> Iterator[tuple[str, LabelLine]]:
        """Each with the key of its row. The duplicates come last."""
        return ((key, self._line_of(record)) for key, record, _ in chain(self._firsts, self._twins))

    @cached_property
    def doubtful_keys(self) -> list[str]:
        """From the far end of the random order, so that the audit reaches them last and they can serve as examples."""
        urgency = {row.key: found for row in self if (found := _urgency(row.line))}
        return sorted(sorted(urgency, key=_rank, reverse=True), key=urgency.__getitem__)

    @cached_property
    def example_keys(self) -> set[str]:
        """The rows that the task showed to the judge as examples, answers and all."""
        shown = defaultdict[tuple[str, ...], set[str]](set)
        for key, names in self._examples().items():
            shown[tuple(names)].add(key)
        return {
            row.key
            for names, keys in shown.items()
            for row in self
            if row_key({name: row.line.input.get(name) for name in names}) in keys
        }

    @cached_property
    def is_overwritten(self) -> bool:
        return is_overwritten(self.path, self.encoding)

    @cached_property
    def reviewed_task(self) -> ReviewedTask:
        return task_of(self.path, self._bare_lines())

    def reviews(self, store: Path, *, is_chosen: bool = False) -> Reviews:
        """Those for this task. In a file that the user chose, any task with these fields and labels counts as it."""
        if not (reviews := read_reviews(store)).entries:
            return reviews
        task = self.reviewed_task
        reviews = reviews.of(task.model_copy(update={"name": None, "has_namesake": True}) if is_chosen else task)
        # The page asks again for every row that it shows.
        lost = reviews.lost(self)
        if (asked := (store, frozenset(entry.id for entry in lost))) not in self._moves:
            mask = _masked if self.provenance.is_masked else None
            self._moves[asked] = found_again(reviews, lost, self._bare_lines, mask)
        return reviews.attached(self, self._moves[asked])

    def _bare_lines(self) -> Iterator[LabelLine]:
        return (line for _, line in self.lines())

    def _examples(self) -> dict[str, list[str]]:
        if self.provenance.examples is not None:
            return self.provenance.examples
        # An older record only names the files that were read, the task file after the rows.
        answers = {"id", *(field.path[0] for field in self.fields if field.path)}
        is_own_task = self.path.is_file() and not (self.provenance.kind or self.adapter.kind)
        for source in list(sources_of(self.path))[:2] if is_own_task else ():
            with suppress(InputError):
                if source.suffix.lower() in (".yaml", ".yml"):
                    task = read_definition(source, {"mask": True} if self.provenance.is_masked else {}).content
                    return example_keys(task, [name for name in self.inputs if name not in answers])
        return {}

    def _add(self, line: LabelLine, is_test: bool, survey: Survey) -> None:
        if not line.input.keys() <= self.inputs.keys():
            self.inputs.update(dict.fromkeys(line.input))
        if line.extra:
            self.added.update(dict.fromkeys(line.added))
        is_first = (key := row_key(line.input)) not in self._firsts
        (self._firsts if is_first else self._twins).add((key, line.record(), is_test), key)
        if is_first and (label := line.label) is not None:
            survey.add(label)

    def _row(self, first: _Kept) -> JudgedRow:
        key, record, is_test = first
        row = JudgedRow(key, line := self._line_of(record), set(), is_test=False)
        row.include(line.input, is_test)
        for _, record, is_test in self._twins.under(key) if self._twins else ():
            row.include(self._line_of(record).input, is_test)
        return row


def overwritten(path: Path | str) -> InputError:
    return InputError(
        f"{path} was edited after it was written, and labels that were changed there would count as the judge's. "
        "Write the judge's own to another file with `labeler export`, and score that. This one can be its --gold."
    )


def text_of(row: Row, shown_columns: Iterable[str] | None) -> str:
    """What a row is known by: the longest of the cells that the model read, or else of all."""
    shown = set(map(folded, shown_columns or ()))
    texts = {name: as_text(cell) for name, cell in row.items() if name != "id"}
    return max([text for name, text in texts.items() if folded(name) in shown] or texts.values(), key=len, default="")


def _adapter_of(line: LabelLine, kind: str | None) -> Adapter:
    if kind == "conversation" or {"context_analysis", "review_reasons"} <= line.extra.keys():
        from labeler.conversation.lines import ConversationLines

        return ConversationLines()
    return adapter_of(line)


def _masked(record: Row) -> dict[str, Any]:
    from labeler.masking import mask_line

    return mask_line(record, 0)


def _rank(key: str) -> str:
    return hashlib.sha256(f"{_SEED} {key}".encode()).hexdigest()


def _urgency(line: LabelLine) -> tuple[bool, float, int] | None:
    """None for a row with no doubt. A failed row comes last, since running the job again may label it."""
    if not (doubts := doubts_of(line)):
        return None
    confidence = line.extra.get("confidence")
    return line.label is None, confidence if isinstance(confidence, float) else 1, -len(doubts)


def doubts_of(line: LabelLine) -> list[str]:
    if line.label is None:
        return [f"The judge gave no label ({line.status}{f': {line.reason}' if line.reason else ''})."]
    return list(adapter_of(line).doubts(line))
