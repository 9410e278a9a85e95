"""Step 5: have the model label each turn."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from labeler.engine.questions import Ask, Invalid, Request
from labeler.esconv.step import StepTask, limited_sizes, write_splits
from labeler.runs.plan import Numbered, Plan
from labeler.runs.runner import Run
from labeler.runs.state.identity import fingerprint
from labeler.tasks.confidence import Confidence
from labeler.tasks.own.votes import VOTING_TEMPERATURE, Ballot
from labeler.tasks.replies.answer import model_answer
from labeler.tasks.task import Labelled, Row
from labelwright.esconv.layout import Layout, labeled_files, turn_files
from labelwright.files import read_models
from labelwright.schemas.common import strict_object
from labelwright.schemas.esconv import EvidencedVerdict, Verdict, VerdictRules, verdict_guide, verdict_schema
from labelwright.schemas.turns import LabeledTurn, TurnSample
from labelwright.settings import Settings
from labelwright.terminal import share, table


class Judge(StepTask):
    sections = ("judge", "labels")

    def __init__(self, settings: Settings, layout: Layout) -> None:
        fixed = {"labels": settings.labels, "evidence_words": settings.judge.evidence_words}
        super().__init__("judge", settings, layout, fixed)
        self._rules = VerdictRules(tuple(settings.labels), settings.judge.evidence_words)
        self._schema = verdict_schema(self._rules)
        labels = strict_object(labels=self._schema["properties"]["labels"])  # The rest follows from them.
        self._confidence, self._ballot = Confidence(labels), Ballot(labels, None, "the judge")

    def output_schema(self) -> dict[str, Any]:
        return self._schema

    def definition(self) -> str:
        """Of all that shapes its labels. A higher cap only finishes cut-off rows."""
        judge = self.settings.judge
        shaping = judge.model_dump(exclude={"max_tokens"} if judge.votes > 1 else {"max_tokens", "votes"})
        return fingerprint(self.settings.llm, self.prompts(), self.settings.sections("labels"), shaping)

    def plan(self, limit: int | None) -> Plan:
        files = turn_files(self.layout.turn_samples)
        available = {name: sum(1 for _ in read_models(path, TurnSample)) for name, path in files.items()}
        sizes = self._sizes = limited_sizes(available, limit)

        def rows() -> Iterator[Numbered]:
            samples = (
                each for name, path in files.items() for each in islice(read_models(path, TurnSample), sizes[name])
            )
            return enumerate((sample.model_dump() for sample in samples), start=1)

        return Plan(self, rows, sum(sizes.values()), "judge", is_limited=sizes != available)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        llm, judge, sample = self.settings.llm, self.settings.judge, TurnSample.model_validate(row)
        messages = self.messages(situation=sample.situation, context=sample.context_turns, response=sample.response)
        rules, cap = replace(self._rules, response=sample.response), llm.max_tokens or judge.max_tokens
        request = Request(messages, self._schema, judge.temperature, cap, guide=partial(verdict_guide, rules))
        request.odds_of, check = self._confidence.fields, partial(_check, rules=rules)
        if judge.votes > 1:
            majority = await self._ballot.held(
                judge.votes, request, check, ask, judge.temperature or VOTING_TEMPERATURE
            )
            outcome, sureness = majority.outcome, majority.keys()
        else:
            outcome = await ask(request, check)
            sureness = self._confidence.of(outcome) or {}
        if outcome.status == "ok":
            verdict = {**outcome.value.model_dump(), "evidence_flagged": outcome.reason is not None}
        else:
            verdict = {"labels": None, "status": outcome.status, "raw_reply": outcome.raw}
        source: dict[str, Any] = {"model": llm.model, "prompt_hash": self.hash, "reason": outcome.reason}
        turn = LabeledTurn.model_construct(**dict(sample), **verdict, **source)
        return Labelled(replace(outcome, value=turn.model_dump(warnings=False) | sureness))

    def write(self, records: Iterator[Row], run: Run) -> None:
        counts, folder = _LabelCounts(list(self.settings.labels)), self.layout.labeled
        write_splits(counts.count(records), self._sizes, labeled_files(folder))
        labelled = share(run.tally.statuses["ok"], run.tally.total)
        run.summary = f"Labelled {labelled} turns with {self.settings.llm.model}: {folder}\n{counts.in_words()}"


def _check(text: str, rules: VerdictRules) -> Verdict:
    verdict = model_answer(text, Verdict, rules)
    try:
        return model_answer(text, EvidencedVerdict, rules)
    except Invalid as invalid:
        # Only rows with a violation have a span, so dropping them over it would drop only positives.
        raise Invalid(str(invalid), usable=verdict) from None


class _LabelCounts:
    def __init__(self, codes: list[str]) -> None:
        self._codes = codes
        self._counts: Counter[tuple[str, str]] = Counter()
        self._rows = self._clean = self._flagged = 0

    def count(self, records: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for record in records:
            if labels := record["labels"]:
                origin, target, is_clean = (
                    record["meta"]["origin"],
                    record["meta"]["injected_type"],
                    not any(labels.values()),
                )
                self._rows += 1
                self._clean += is_clean
                self._flagged += record["evidence_flagged"]
                self._counts.update(("set", code) for code in labels if labels[code])
                self._counts[origin, target] += 1
                self._counts["found", target] += origin == "injected" and labels.get(target, 0)
                self._counts["passed", target] += origin == "control" and is_clean
            yield record

    def in_words(self) -> str:
        counts = self._counts
        rows: list[list[object]] = [["label", "turns", "injection found", "control passed"]]
        for code in self._codes:
            found = share(counts["found", code], counts["injected", code])
            passed = share(counts["passed", code], counts["control", code])
            rows.append([code, share(counts["set", code], self._rows), found, passed])
        rows.append(["none", share(self._clean, self._rows), "", ""])
        flagged = f"\n  labels kept with a flagged evidence span: {self._flagged}" if self._flagged else ""
        return table(rows) + flagged
