"""`labeler distil`: labels a pool in rounds, trains a student on them once, and certifies it."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labeler.distil.certificate import Certificate, Learned, prompts_digest
from labeler.distil.figures import Checked, CurvePoint, Report, report_of
from labeler.distil.pool import Pool
from labeler.distil.report import PAGE, REPORT, in_words, write_report
from labeler.distil.rounds import Choices, Rounds, Stop
from labeler.distil.teacher import Teacher
from labeler.engine.cost.budget import OverBudget
from labeler.engine.process import run_to_end
from labeler.engine.replay import Replay
from labeler.providers import providers_for
from labeler.runs import students
from labeler.runs.job import Mode
from labeler.runs.runner import Runner, Sink
from labeler.runs.state.identity import fingerprint
from labeler.runs.task_run import FoundTask, source_of
from labeler.tasks.own.task import OwnTask
from labelwright.errors import InputError, Stopped, TooManyFailures, require_extras
from labelwright.outputs.replacing import Output
from labelwright.settings import Settings
from labelwright.terminal import notice

LABELS, MODEL = "labels.jsonl", "model"

_WORK = ".distil"
_FEWEST_ROWS = 20
# The texts that rounds choose from: ten for each label, within these bounds, or else two.
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 20_000, 50_000
_CURVE_POINTS = 6
# Unlabelled texts whose confidences are the cutoffs to try.
_TEXTS_FOR_CUTOFFS = 800


@dataclass(frozen=True)
class Order:
    """`task` is a task file, and `changes` are to its keys."""

    task: Path
    changes: dict[str, Any]
    source: Path
    encoding: str | None
    folder: Path
    max_labels: int
    agreement: float


def distil(order: Order, settings: Settings, mode: Mode) -> None:
    require_extras("train")
    found = FoundTask.of(order.task, order.changes, order.source, order.folder / LABELS, settings, mode)
    fields = _fields_to_learn(found)
    outputs = [found.output(order.folder / LABELS)]
    outputs += [Output(order.folder / name, "distil", found.inputs) for name in (REPORT, PAGE)]
    for output in outputs:
        output.check()
    students.require_room_for_model(order.folder / MODEL)
    with ExitStack() as stack:
        job = _Job(order, found, mode, Path(stack.enter_context(tempfile.TemporaryDirectory()), "rows.jsonl"))
        if mode.dry_run:
            run_to_end(job.price())
            return
        sink = found.sink(stack.enter_context(outputs[0].claimed()))
        run_to_end(job.label(sink))
        report = job.certify(job.train(fields))
        with outputs[1].replacing(), outputs[2].replacing():
            write_report(order.folder, report)
    print(in_words(report, order.folder))
    if report.failed_in_sample > (most := found.settings.run.max_failed_share) * report.certificate.sample:
        raise TooManyFailures(
            f"{report.failed_in_sample:,} of the sample's {report.certificate.sample:,} rows failed, over the "
            f"{most:.0%} that run.max_failed_share allows. Their reasons are in {order.folder / LABELS}."
        )


def _fields_to_learn(found: FoundTask) -> list[str]:
    task, name = found.task, found.name
    if not isinstance(task, OwnTask):
        raise InputError(f"{name} is a built-in task, whose answers are no classes. Give a task file of your own.")
    if task.image_columns or task.pair:
        raise InputError(
            f"{name}: a student reads one text, and cannot learn `images` or `pairwise`. Use `labeler run`."
        )
    if not task.shown:
        raise InputError(f"{name}: a student reads named columns. In place of the whole row, use {{{{ text }}}}.")
    fields, others = students.learnable_fields(task.output_schema())
    if not fields:
        raise InputError(
            f"{name}: a student picks from a closed set of values, and no field of this task's `schema` lists one. "
            "Give the label an `enum`, or make it a boolean, or an integer with a `minimum` and a `maximum`."
        )
    if others:
        notice(f"The student learns only fields that list their values. Its lines will lack {', '.join(others)}.")
    return fields


class _Job:
    def __init__(self, order: Order, found: FoundTask, mode: Mode, spool: Path) -> None:
        self._order, self._found, self._mode, self._spool = order, found, mode, spool
        task, settings = found.task, found.settings
        rows = source_of(task, order.source, order.encoding, spool)
        self._plan = found.plan(order.source, order.encoding, rows)
        self._pool = pool = Pool(self._plan, settings.seed, rows.name)
        if len(pool) < _FEWEST_ROWS:
            raise InputError(
                f"{rows.name} has {len(pool)} distinct texts, and a student needs {_FEWEST_ROWS} at the very least. "
                "Label so few with `labeler run`."
            )
        # Another prompt or model pays for every label anew, so it may as well choose its own rows.
        asked = [settings.llm.model, prompts_digest(task), task.output_schema(), task.options.mask, settings.seed]
        path = order.folder / _WORK / f"{fingerprint(settings.llm, *asked)}.json"
        choices, limit = Choices.read(path, pool), order.max_labels
        most = max(2 * limit, min(_MOST_CANDIDATES, max(_FEWEST_CANDIDATES, 10 * limit)))
        pool.load(choices.boundary, most, choices.asked, choices.bills.by_spelling)
        self._teacher = Teacher(self._plan, pool, limit, choices.bills)
        if limit < (least := _FEWEST_ROWS * self._teacher.calls_a_row):
            raise InputError(f"--max-labels {limit} pays for too few rows to learn from. Give {least} or more.")
        if gone := sum(calls for calls, _ in self._teacher.gone):
            notice(f"{gone:,} calls went to texts that have left the pool. They still count toward --max-labels.")
        self._rounds = Rounds(pool, self._teacher, choices, path, limit, order.agreement, settings.run.batch)
        self._stop: Stop = "limit"
        self._curve: list[CurvePoint] = []

    async def price(self) -> None:
        async with self._found.opened(self._mode, self._spool) as opened:
            await self._recall()
            self._rounds.follow_pool()
            keys = self._rounds.rest()
            plan = replace(self._plan, rows=lambda: map(self._pool.row, keys), total=len(keys))
            await opened.runner.run(plan, Sink(), opened.observers)
        print(
            f"The rounds choose their own rows, so these are {len(keys):,} like them. No more than "
            f"{self._order.max_labels:,} calls are made in all, and fewer if labels stop helping. "
            "A trial is made with `labeler run`, on the same task and pool."
        )

    async def label(self, sink: Sink) -> None:
        found, pool = self._found, self._pool
        cache = self._order.folder / _WORK / "embeddings"
        texts = pool.openings(pool.candidates)
        chooser = students.chooser(texts, found.task.output_schema() or {}, found.settings, cache)
        try:
            async with found.opened(self._mode, self._spool) as opened:
                await self._recall()
                self._rounds.follow_pool()
                if self._mode.retry_failed:
                    self._teacher.allow_retries()
                self._stop = await self._rounds.run(chooser, opened.runner, opened.observers + opened.on_signals)
        except OverBudget:
            self._stop = "budget"
            await self._recall()  # The calls that were in flight.
            if len(self._teacher.outputs(self._rounds.taught())) < _FEWEST_ROWS:
                raise
        self._rounds.save()
        async with self._reading() as runner:
            await self._teacher.write(sink, runner)
        self._curve = self._learning_curve(chooser)

    def train(self, fields: list[str]) -> students.LoadedStudent:
        folder, taught = self._order.folder, self._teacher.outputs(self._rounds.taught())
        outputs = list(taught.values())
        if not outputs:
            raise TooManyFailures(f"the LLM labelled none of the chosen rows. Their reasons are in {folder / LABELS}.")
        if not students.differ(outputs, self._found.task.output_schema() or {}):
            raise (Stopped if self._stop == "budget" else InputError)(
                f"the LLM gave all {len(outputs):,} chosen rows the same label, so there is nothing to tell apart. "
                f"Check the prompt against {folder / LABELS}, or allow more labels."
            )
        # Only their texts matter. One that failed is held out too, since a review may give it a label.
        held_out = [
            {
                "input": self._pool.row(key)[1],
                "status": "ok",
                "output": answer.line["output"] if answer.is_ok else outputs[0],
            }
            for key in self._pool.loaded(self._rounds.choices.held_out)
            if (answer := self._teacher.answers.get(key))
        ]
        settings = students.thorough(list(map(self._pool.text, taught)), self._found.settings)
        return students.train(
            folder / LABELS, folder / MODEL, list(self._found.task.fields), fields, held_out, settings
        )

    def certify(self, student: students.LoadedStudent) -> Report:
        task, settings, pool, sample = self._found.task, self._found.settings, self._pool, self._rounds.sample
        taken = set(sample)
        others = [key for key in pool.reserved + pool.candidates if key not in taken][:_TEXTS_FOR_CUTOFFS]
        answers = student.answers([pool.text(key) for key in sample + others])
        checked, agree = [], Learned(task.output_schema() or {}).agree
        for key, (sureness, output) in zip(sample, answers, strict=False):
            llms = self._teacher.answers[key]
            # A row that the LLM failed is a miss: it may be just such rows that the student gets wrong.
            checked.append(Checked(llms, output, sureness, llms.is_ok and agree(output, llms.line["output"])))
        confidence, cutoff = students.certified_cutoff(
            [sureness for sureness, _ in answers[len(sample) :]],
            [(row.sureness, row.agrees) for row in checked],
            self._order.agreement,
        )
        kept = [row for row in checked if cutoff is not None and row.sureness >= cutoff]
        certificate = Certificate(
            student=student.digest,
            prompts=prompts_digest(task),
            output_schema=task.output_schema() or {},
            teacher=settings.llm.model,
            texts=list(task.fields),
            seed=settings.seed,
            agreement=self._order.agreement,
            confidence=confidence,
            sample=len(sample),
            cutoff=cutoff,
            checked=len(kept),
            agreed=sum(row.agrees for row in kept),
        )
        certificate.write(self._order.folder / MODEL)
        labels = self._order.folder / LABELS
        return report_of(certificate, checked, self._rounds, self._stop, self._curve, student.manifest, labels)

    def _learning_curve(self, chooser: "students.Chooser") -> list[CurvePoint]:
        rounds, teacher = self._rounds, self._teacher
        if not (labels := teacher.outputs(rounds.sample)):
            return []
        count = len(rounds.choices.rounds)
        ends = {1 + round(n * (count - 1) / (_CURVE_POINTS - 1)) for n in range(_CURVE_POINTS)}
        stages = {len(stage): stage for end in sorted(ends) if (stage := teacher.outputs(rounds.taught(end)))}
        agreed = chooser.agreements(list(stages.values()), self._pool.openings(labels), labels)
        return [CurvePoint(rows=rows, agreed=hits) for rows, hits in zip(stages, agreed, strict=True)]

    async def _recall(self) -> None:
        async with self._reading() as runner:
            await self._teacher.recall(self._pool.loaded(self._rounds.choices.asked), runner)

    @asynccontextmanager
    async def _reading(self) -> AsyncIterator[Runner]:
        """A runner that only reads the journal. Chosen rows are hard ones, so their failing does not fail the job."""
        settings = self._found.settings.with_value("run.max_failed_share", 1.0)
        replay = Replay(providers_for(settings.llm)[0], self._found.job.files.journal, settings)
        try:
            yield Runner(replay, settings, "export")
        finally:
            await replay.close()
