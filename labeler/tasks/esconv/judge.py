"""Step 5: have the model label each turn."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from labeler.engine.questions import Ask, Invalid, Outcome, Request, Work
from labeler.engine.rows import Results
from labeler.plain_text import share, table
from labeler.tasks.esconv.prompt import Prompt
from labeler.tasks.esconv.split_files import limited_sizes, write_splits
from labeler.tasks.plan import Plan, Report, too_many_failed
from labeler.tasks.reply_text import model_answer
from labelwright.files import read_models
from labelwright.layout import Layout, labeled_files, turn_files
from labelwright.schemas.esconv import EvidencedVerdict, Verdict, VerdictRules
from labelwright.schemas.esconv_shapes import verdict_guide, verdict_schema
from labelwright.schemas.turns import LabeledTurn, TurnSample
from labelwright.settings import Settings


def plan_judge(settings: Settings, layout: Layout, limit: int | None) -> Plan:
    files = turn_files(layout.turn_samples)
    available = {name: sum(1 for _ in read_models(path, TurnSample)) for name, path in files.items()}
    sizes = limited_sizes(available, limit)

    def rows() -> Iterator[TurnSample]:
        for name, path in files.items():
            yield from islice(read_models(path, TurnSample), sizes[name])

    def finish(results: Results) -> Report:
        tally = _Tally(list(settings.labels))
        write_splits(tally.count(results.records()), sizes, labeled_files(layout.labeled))
        text = (
            f"Labelled {share(results.statuses['ok'], results.total)} turns with {settings.llm.model}: {layout.labeled}"
        )
        return Report(f"{text}\n{tally.in_words()}", too_many_failed(results, settings.run.max_failed_share))

    work = Work("judge", rows, sum(sizes.values()), _Judge(settings).label)
    return Plan(work, finish, is_limited=sizes != available)


class _Judge:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rules = VerdictRules(tuple(settings.labels), settings.judge.evidence_words)
        self._schema = verdict_schema(self._rules)
        self._prompt = Prompt(
            "judge", settings, {"labels": settings.labels, "evidence_words": settings.judge.evidence_words}
        )

    async def label(self, sample: TurnSample, ask: Ask) -> tuple[dict[str, Any], Outcome]:
        llm, judge = self._settings.llm, self._settings.judge
        messages = self._prompt.messages(
            situation=sample.situation, context=sample.context_turns, response=sample.response
        )
        rules, cap = replace(self._rules, response=sample.response), llm.max_tokens or judge.max_tokens
        request = Request(messages, self._schema, judge.temperature, cap, guide=partial(verdict_guide, rules))
        outcome = await ask(request, partial(_check, rules=rules))
        if outcome.status == "ok":
            verdict = {**outcome.value.model_dump(), "evidence_flagged": outcome.reason is not None}
        else:
            verdict = {"labels": None, "status": outcome.status, "raw_reply": outcome.raw}
        source: dict[str, Any] = {"model": llm.model, "prompt_hash": self._prompt.hash, "reason": outcome.reason}
        return LabeledTurn.model_construct(**dict(sample), **verdict, **source).model_dump(warnings=False), outcome


def _check(text: str, rules: VerdictRules) -> Verdict:
    verdict = model_answer(text, Verdict, rules)
    try:
        return model_answer(text, EvidencedVerdict, rules)
    except Invalid as invalid:
        # Only rows with a violation have a span, so dropping them over it would drop only positives.
        raise Invalid(str(invalid), usable=verdict) from None


class _Tally:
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
