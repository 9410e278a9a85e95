"""The plan of a generating run: rounds of attempts on the ordinary runner, until every row has its candidate."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from labeler.generation.attempts import Attempts, Draft
from labeler.generation.distinct import Taken, digest
from labeler.generation.grid import Cell, Grid, Seeds
from labeler.generation.selection import Candidate, Selection
from labeler.generation.shelf import Shelf, ShelfInMemory
from labeler.generation.summary import VARIETY_SAMPLE, collapse_in_words, variety_in_words, yield_in_words
from labeler.runs.plan import Numbered, Plan
from labeler.runs.runner import InRounds, Run, Runner, Sink
from labeler.tasks.replies.schema import as_json
from labeler.tasks.sources import Source
from labeler.tasks.task import Definition, Task
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError, LabelwrightError, Stopped
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import new_line
from labelwright.settings import Settings
from labelwright.terminal import notice, share

MOST_ROWS = 10_000_000

_PENDING = "pending"


class Collapsed(LabelwrightError):
    """Unlike other stops, the same command would only stop here again."""

    exit_status = Stopped.exit_status


@dataclass(frozen=True)
class Generation:
    """Makes the task and the plan for `rows` rows. With `keeps_instances`, a Pydantic class's rows are instances."""

    rows: int
    keeps_instances: bool = False

    def task(self, definition: Definition, settings: Settings, *, has_input: bool) -> Attempts:
        if self.rows > MOST_ROWS:
            raise InputError(f"a run generates up to {MOST_ROWS:,} rows, not {self.rows:,}. Ask for fewer.")
        return Attempts(definition, settings, has_input=has_input, keeps_instances=self.keeps_instances)

    def plan(self, task: Task, source: Source | None, limit: int | None, settings: Settings) -> Plan:
        assert isinstance(task, Attempts)
        if self.rows > task.compared.most:
            raise InputError(
                f"{task.where}: the rows would differ only in labels, which make {task.compared.most:,.0f} distinct "
                f"rows at most, not {self.rows:,}. To generate labelled text, ask for the text, and give the labels as "
                "`generate: {quotas: {label: [a, b]}}`. To label only some rows of a file, use --limit."
            )
        total, folder = min(self.rows, limit or self.rows), settings.paths.checkpoints
        seeds = Seeds(_sound_seeds(task, source, total), task.writer.shown, folder) if source else None
        grid = Grid(task.keys, seeds, total, settings.seed)
        _try_each_value(task, grid)
        if not task.writer.is_sampled and self.rows > grid.different_rows * task.most_rows:
            raise InputError(
                f"at temperature 0 a prompt gives one reply, however often it is sent. This task has "
                f"{grid.different_rows:,} prompt(s), too few for {self.rows:,} rows. Leave `temperature` out, for 1."
            )
        shelf = ShelfInMemory() if self.keeps_instances else Shelf(folder)
        rounds = _Rounds(task, grid, shelf, total, settings)
        return InRounds(task, tuple, total, is_limited=total < self.rows, rounds=rounds)


def _values(task: Attempts, turn: int) -> Row:
    return {name: each.values[turn % len(each.values)] for name, each in (task.keys.quotas | task.keys.draw).items()}


def _sound_seeds(task: Attempts, source: Source, most: int) -> Iterator[Row]:
    """Each has its share of the rows to give, so one that makes no prompt is refused before any call."""
    values, where = _values(task, 0), None
    for where, row in islice(source.rows(), most):
        if both := values.keys() & row.keys():
            raise InputError(f"{where}: '{min(both)}' is both a column and a list in the task. Rename one.")
        row.update(values)
        _check(task, row, where)
        for name in values:
            del row[name]
        yield row
    if where is None:
        raise InputError(f"{source.name} has no rows.")


def _try_each_value(task: Attempts, grid: Grid) -> None:
    lists = (task.keys.quotas | task.keys.draw).values()
    for turn in range(max((len(each.values) for each in lists), default=1)):
        _check(task, grid.fields(grid.cell_of(0), _values(task, turn)), task.where)


def _check(task: Attempts, fields: Row, where: str) -> None:
    try:
        task.check(fields)
    except RowError as error:
        known = f"The seed rows and `generate.draw` or `quotas` give: {', '.join(fields) or 'no field'}."
        raise InputError(f"{where}: {str(error).rstrip('.')}. {known}") from None


class _Rounds(Sink):
    """It is the sink of its own rounds."""

    def __init__(self, task: Attempts, grid: Grid, shelf: Shelf | ShelfInMemory, total: int, settings: Settings):
        self._task, self._grid, self._shelf = task, grid, shelf
        self._taken = Taken(task.keys.near_duplicates)
        self._selection = Selection(grid, self._taken, total, task.most_rows, in_batches=settings.run.batch)
        self._attempts: list[tuple[Cell, int]] = []
        self._results: dict[int, list[Candidate]] = {}
        self._answered, self._guessed = 0, 0.0
        # For each reason to drop a row, an example of what went wrong.
        self._details: dict[str, str] = {}
        self._sample: list[str] = []

    async def fill(self, runner: Runner, run: Run, sink: Sink) -> None:
        self._run, selection = run, self._selection
        self._task.guesses = runner.purpose == "estimate"
        try:
            selection.choose()
            while selection.short:
                before = selection.kept
                await self._ask_a_round(runner)
                if runner.purpose == "export" and not self._results:
                    break
                self._refuse_a_collapse(selection.kept - before)
        except Collapsed:
            if runner.purpose != "export":
                raise
        finally:
            self._hand_over(run, sink, runner.purpose == "run")

    async def _ask_a_round(self, runner: Runner) -> None:
        self._attempts, self._results = self._selection.next_round(), {}
        self._kept_before, self._rate = self._selection.kept, self._selection.rows_an_attempt(1)
        try:
            await runner.run(Plan(self._task, self._rows, len(self._attempts)), self)
        finally:  # At a stop too, since those replies are paid for.
            for number, candidates in sorted(self._results.items()):
                self._selection.add(self._attempts[number - 1][0], candidates)
            self._answered += len(self._results)
            self._selection.choose()
        if self._task.guesses and len(self._results) < len(self._attempts):
            self._guess_the_rest()
        self._show(self._selection.kept)

    def _rows(self) -> Iterator[Numbered]:
        for number, (cell, attempt) in enumerate(self._attempts, start=1):
            drawn = self._grid.drawn(repeat := self._grid.repeat_of(cell, attempt))
            yield number, {"id": number, "fields": self._grid.fields(cell, drawn), "repeat": repeat}

    def add(self, number: int, line: Row) -> None:
        is_ok = line["status"] == "ok"
        drafts: list[Draft] = line["output"] if is_ok else [Draft(line["status"], detail=line["reason"])]
        if any(draft.dropped == _PENDING for draft in drafts):
            return
        cell, part = self._attempts[number - 1][0], 1 / len(drafts)
        self._results[number] = [self._candidate(draft, part, cell, line) for draft in drafts]
        self._show(min(self._run.tally.total - 1, self._kept_before + int(self._rate * len(self._results))))

    def _candidate(self, draft: Draft, part: float, cell: Cell, attempt: Row) -> Candidate:
        if draft.dropped:
            if draft.detail and (draft.dropped not in self._details or not draft.is_old_error):
                self._details[draft.dropped] = " ".join(draft.detail.split())[:200]
            return Candidate(
                part, draft.dropped, is_error=draft.dropped.startswith("error"), is_excused=draft.is_old_error
            )
        key, fields, keys = digest(draft.text), attempt["input"]["fields"], self._task.keys
        # Reviews and comparisons know a line by its input, so that has to differ from row to row.
        own = fields | self._grid.lineage(cell, fields) | {"variant": f"v{key % 16**12:012x}"}
        generated = {"quota": self._grid.quota_of(cell), "drawn": {name: fields[name] for name in keys.draw}}
        extra: Row = {
            key: attempt[key] for key in ("steps", "confidence", "field_confidence", "votes") if key in attempt
        }
        extra["generated"] = generated | ({"verdict": draft.verdict} if keys.judge else {})
        place = self._shelf.put([own, draft.value, extra])
        return Candidate(part, None, key, self._taken.sketch(draft.text), place)

    def _guess_the_rest(self) -> None:
        """In a dry run, attempts that have no reply give as many rows as the others did."""
        rate = self._selection.rows_an_attempt(len(self._task.made_up_rows) or 1)
        for number, (cell, _) in enumerate(self._attempts, start=1):
            if number not in self._results:
                whole, self._guessed = divmod(self._guessed + rate, 1)
                self._selection.add(cell, [Candidate(0)] * int(whole))
        self._selection.choose()

    def _show(self, kept: int) -> None:
        self._run.tally.done = self._run.tally.statuses["ok"] = kept

    def _refuse_a_collapse(self, gained: int) -> None:
        short, patience = self._selection.short, self._task.keys.give_up_after
        if not short:
            return
        cell = max(short, key=lambda cell: short[cell].in_vain)
        tried = sum(not all(each.is_excused for each in candidates) for candidates in self._results.values())
        if short[cell].in_vain >= patience:
            name, failures = self._grid.name_of(cell), short[cell].failures
            what = f"the last {short[cell].in_vain:,} attempts{f' for {name}' if name else ''} gave no new row"
        elif tried >= patience * max(gained, 1) and len(short) > 1:
            failures = [failure for shortfall in short.values() for failure in shortfall.failures]
            what = (
                f"the last {tried:,} attempts gave {gained or 'no'} new row{'s' if gained > 1 else ''}, for "
                f"{self._grid.name_of(cell)} and {len(short) - 1:,} more"
            )
        else:
            return
        raise Collapsed(collapse_in_words(what, Counter(reason for reason, _ in failures), self._details))

    def _hand_over(self, run: Run, sink: Sink, is_real: bool) -> None:
        kept = 0
        for position, place in self._selection.places():
            if place >= 0:
                own, output, extra = self._shelf.get(place)
                sink.add(position + 1, new_line(position + 1, own, "ok", output, None, None, extra))
                if (kept := kept + 1) <= VARIETY_SAMPLE:
                    self._sample.append(" ".join(map(str, self._task.compared.of(as_json(output)))))
        self._show(kept)
        if not is_real:
            run.tally.done, run.tally.statuses[_PENDING] = run.tally.total, run.tally.total - kept
        if self._task.guesses and kept < run.tally.total:
            rate = self._selection.rows_an_attempt(len(self._task.made_up_rows) or 1)
            basis = "as so far" if self._answered else "with none dropped. A trial with fewer rows measures the yield"
            notice(f"The estimate counts on {rate:.2g} row(s) an attempt, {basis}.")

    def summary(self, run: Run, place: str) -> str:
        lines = [f"Generated {share(run.tally.done, run.tally.total)} distinct rows{place and f': {place}'}"]
        if self._answered:
            lines += yield_in_words(run.tally.done, self._selection.drops, self._answered, self._details)
        return "\n".join([*lines, *variety_in_words(self._sample)])
