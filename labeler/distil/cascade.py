"""`run --student`: the student answers the rows that it is sure of, once the LLM has checked it on some of them.

Every row is scored, and every check is made, before any line is written. So a student that fails answers no row.
"""

import json
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import jsonschema_rs

from labeler.distil.certificate import Certificate, Learned
from labeler.distil.guard import Guard, Watch, first_checks, more_checks
from labeler.distil.pool import can_be_asked, key_of, text_of
from labeler.distil.scores import Scores
from labeler.engine.questions import Outcome, RowLimit
from labeler.runs.plan import Numbered, Plan
from labeler.runs.runner import Observer, Runner, Sink
from labeler.runs.students import LoadedStudent
from labeler.tasks.replies.schema import as_json
from labeler.tasks.task import Labelled, Row, Task
from labelwright.errors import InputError
from labelwright.settings import Settings
from labelwright.terminal import ProgressBar, notice, warn

_ROWS_AT_ONCE = 256
# One call answers every copy of a text, and one mistake would be in every copy.
_MANY_COPIES = 50


@dataclass
class _Answers:
    """To one input. `keys` has each row's text by its number, or 0, and `sure` the texts that the student keeps.

    Their outputs are JSON text, which equal ones share in memory, and of which each row gets a value of its own.
    """

    keys: "array[int]" = field(default_factory=lambda: array("Q"))
    sure: dict[int, tuple[float, str]] = field(default_factory=dict)

    def of(self, number: int) -> tuple[float, str] | None:
        return self.sure.get(self.keys[number - 1])


class _Checks(Sink):
    """One that a dry run finds no reply to has no verdict."""

    def __init__(self, answers: _Answers, learned: Learned) -> None:
        self._answers, self._learned, self.agrees = answers, learned, dict[int, bool | None]()

    def add(self, number: int, line: Row) -> None:
        key, status = self._answers.keys[number - 1], line["status"]
        students = json.loads(self._answers.sure[key][1])
        is_same = status == "ok" and self._learned.agree(students, as_json(line["output"]))
        if status != "pending":
            self.agrees[key] = None if status == "error" else is_same


class Cascade:
    """`as_output` makes an output of the student's JSON value. One that `is_shared` serves input after input."""

    def __init__(
        self, folder: Path, as_output: Callable[[Any], Any] = lambda value: value, *, is_shared: bool = False
    ) -> None:
        self._folder, self._as_output, self.certificate = folder, as_output, Certificate.read(folder)
        self._student = LoadedStudent(folder)
        if self._student.digest != self.certificate.student:
            raise InputError(f"{folder} was trained again after it was certified. Run `labeler distil` again.")
        self._validator = jsonschema_rs.validator_for(self.certificate.output_schema)
        self._watch = Watch(self.certificate.agreement) if is_shared else None

    def require_fit(self, task: Task, settings: Settings) -> None:
        certificate = self.certificate
        if difference := certificate.difference_from(task):
            raise InputError(
                f"{self._folder} was made for another task: this one differs in its {difference}. "
                "Use the student's own task, or run `labeler distil` with this one."
            )
        if certificate.cutoff is None:
            warn(f"{self._folder} has no certified cutoff, so the LLM answers every row. Its report says what to do.")
        elif certificate.teacher != settings.llm.model:
            warn(
                f"the student is certified to agree with {certificate.teacher}, not with {settings.llm.model}, "
                "which checks it here and answers the other rows."
            )

    async def routed(self, plan: Plan, runner: Runner, observers: Sequence[Observer]) -> Plan:
        answers = await self._scored(plan, runner)
        order = sorted(answers.sure)
        guard, count = Guard(self.certificate.agreement), first_checks(order)
        checks, done = _Checks(answers, Learned(self.certificate.output_schema)), 0
        while keys := order[done:count]:
            asked = _first_rows(plan, answers, keys)
            if runner.makes_calls:
                await runner.run(asked, checks, observers)
            else:  # The checks that are paid for may already show that the LLM has to answer every row.
                await runner.run(replace(asked, limit_of=lambda _: RowLimit(None, None, makes_no_call=True)), checks)
            for key in filter(checks.agrees.__contains__, keys):
                guard.add(checks.agrees[key])
            done += len(keys)
            # A dry run that lacks most of their replies cannot tell whether more would follow.
            if not (guard.has_alarmed or guard.trusts(len(order))) and 2 * len(checks.agrees) > done:
                count = more_checks(count)
        if self._watch and not self._watch.has_alarmed:
            self._watch.add({key: checks.agrees[key] for key in order[:count]})
            if self._watch.has_alarmed:
                warn(f"{self._folder} has been failing its checks. The LLM answers every row, until a restart.")
        for key in order if guard.has_alarmed or self._is_off else order[:count]:
            del answers.sure[key]
        if guard.has_alarmed or not self._watch:
            self._explain(guard, plan, answers)

        def answer(number: int) -> Labelled | None:
            if not (found := answers.of(number)):
                return None
            return Labelled(Outcome("ok", self._as_output(json.loads(found[1]))), {"confidence": round(found[0], 4)})

        return replace(plan, student=answer)

    @property
    def _is_off(self) -> bool:
        return self.certificate.cutoff is None or bool(self._watch and self._watch.has_alarmed)

    async def _scored(self, plan: Plan, runner: Runner) -> _Answers:
        certificate, answers, copies = self.certificate, _Answers(), Counter[int]()
        rows, scores = iter(plan.rows()), Scores(self._student, runner.scores, may_write=runner.makes_calls)
        with ProgressBar("Student", plan.total) as progress:
            while window := list(islice(rows, _ROWS_AT_ONCE)):
                runner.raise_if_stopped()
                new = {}
                for number, row in window:
                    text = "" if self._is_off else text_of(row, certificate.texts)
                    key = key_of(text, certificate.seed) if text and can_be_asked(plan.task, row) else 0
                    answers.keys.extend([*[0] * (number - 1 - len(answers.keys)), key])
                    copies[key] += 1
                    if key and copies[key] == 1:
                        new[key] = text
                for key, (sureness, output) in zip(new, await scores.of([*new.values()]), strict=True):
                    if sureness >= (certificate.cutoff or 0) and self._is_allowed(output):
                        answers.sure[key] = sureness, sys.intern(json.dumps(output))
                progress.advance(len(window))
        for key in [key for key, count in copies.items() if count >= _MANY_COPIES]:
            answers.sure.pop(key, None)
        return answers

    def _is_allowed(self, output: Any) -> bool:
        """Each field's value is one of the LLM's, but a schema may tie fields together. Free text is never there."""
        return all(error.schema_path[-1:] == ["required"] for error in self._validator.iter_errors(output))

    def _explain(self, guard: Guard, plan: Plan, answers: _Answers) -> None:
        found = f"{guard.agreed:,} of {guard.checked:,} checks agreed with the LLM"
        promised = f"{100 * self.certificate.agreement:g}%"
        if guard.has_alarmed:
            warn(
                f"the student is not trusted on this input: {found}, and it was certified for {promised}. "
                "The LLM answers every row. To learn rows like these, run `labeler distil` on them."
            )
        elif self.certificate.cutoff is not None:
            kept = sum(key in answers.sure for key in answers.keys)
            checks = f" {found}; it is certified for {promised}." if guard.checked else ""
            notice(f"The student can answer {kept:,} of {plan.total:,} rows.{checks}")


def _first_rows(plan: Plan, answers: _Answers, keys: Sequence[int]) -> Plan:
    """The first row of each of these texts."""

    def rows() -> Iterator[Numbered]:
        wanted = set(keys)
        for number, row in plan.rows():
            if (key := answers.keys[number - 1]) in wanted:
                wanted.remove(key)
                yield number, row

    return replace(plan, rows=rows, total=len(keys), title="checks", finished=None)
