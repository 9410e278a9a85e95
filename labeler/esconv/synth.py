"""Step 2: copy dialogues, and rewrite one supporter turn in each to commit a violation."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from labeler.engine.questions import Ask, Request
from labeler.esconv.injections import Site, apportion, needs_premise, plan_injections
from labeler.esconv.step import StepTask
from labeler.runs.plan import Plan
from labeler.runs.runner import Run
from labeler.tasks.replies.answer import model_answer
from labeler.tasks.task import Labelled, Row
from labelwright.errors import InputError
from labelwright.esconv.dialogues import read_dialogues
from labelwright.esconv.layout import Layout
from labelwright.files import write_json, write_jsonl
from labelwright.outputs.replacing import replacing
from labelwright.schemas.dialogues import InjectedViolation, Session
from labelwright.schemas.esconv import Rewrite, RewriteRules, rewrite_guide, rewrite_schema
from labelwright.schemas.turns import turns_before
from labelwright.settings import Settings
from labelwright.terminal import notice, table


class Rewriter(StepTask):
    def __init__(self, settings: Settings, layout: Layout) -> None:
        super().__init__("rewrite", settings, layout, {"labels": settings.labels})

    def plan(self, limit: int | None) -> Plan:
        settings, original = self.settings, self.layout.original
        sessions = list(read_dialogues(original))
        if not sessions or any(session.injected_violation for session in sessions):
            raise InputError(f"{original} must hold original dialogues. Give the output of `labeler sample`.")
        size = settings.synth.size or len(sessions)
        self._quotas = apportion(size, {code: label.share for code, label in settings.labels.items()})
        planned = plan_injections(sessions, self._quotas, settings)
        if len(planned) < size:
            notice(f"These {len(sessions)} dialogues have room for only {len(planned)} of the {size} rewrites.")
        self._injections = planned[:limit]
        if is_limited := len(self._injections) < len(planned):
            self._quotas = dict(Counter(injection.code for injection in self._injections))
        rows = [(n + 1, {"injection": n}) for n in range(len(self._injections))]
        return Plan.of_rows(self, rows, step="synth", is_limited=is_limited)

    async def label(self, row: Row, ask: Ask) -> Labelled:
        injection, failures, session = self._injections[row["injection"]], [], None
        for site in injection.sites:
            rules = self._rules(site, injection.code)
            outcome = await ask(
                self._request(site, injection.code, rules), partial(model_answer, model=Rewrite, rules=rules)
            )
            if outcome.status in ("ok", "pending"):
                rewrite = outcome.value or _stand_in(injection.code, rules)
                session = _rewritten(site, injection.code, rewrite, self.settings.llm.model).record()
                break
            failure = {"type": injection.code, "source_id": site.session.source_id, "turn_id": site.turn_id}
            failures.append({**failure, "status": outcome.status, "reason": outcome.reason, "raw_reply": outcome.raw})
        record = {"type": injection.code, "status": outcome.status, "session": session, "failures": failures}
        return Labelled(replace(outcome, value=record))

    def write(self, records: Iterator[Row], run: Run) -> None:
        layout, quotas, found = self.layout, self._quotas, list(records)
        sessions = sorted((r["session"] for r in found if r["session"]), key=lambda session: session["session_id"])
        failures = [failure for record in found for failure in record["failures"]]
        write_json(layout.synthetic, sessions)
        with replacing(layout.failures, "failures"):
            write_jsonl(layout.failures, failures) if failures else layout.failures.unlink(missing_ok=True)
        made = Counter(record["type"] for record in found if record["session"])
        failed = Counter(failure["type"] for failure in failures)
        rows: list[list[object]] = [[c, quota, made[c], failed[c], quota - made[c]] for c, quota in quotas.items()]
        run.summary = f"Rewrote {len(sessions)} of {sum(quotas.values())} dialogues: {layout.synthetic}\n"
        run.summary += table([["type", "quota", "made", "failed rewrites", "short by"], *rows])
        if failures:
            run.summary += f"\n  The reason for each failed rewrite: {layout.failures}"
        least, run.failure = self.settings.synth.min_quota_share, None
        if short := [f"{c} has {made[c]} of {quota}" for c, quota in quotas.items() if made[c] < least * quota]:
            run.failure = (
                f"{', '.join(short)}, under the {least:.0%} that synth.min_quota_share asks for. Try another --model "
                "or --retry-failed, or raise synth.dialogues_per_rewrite or sample.size."
            )

    def _rules(self, site: Site, code: str) -> RewriteRules:
        synth, dialog = self.settings.synth, site.session.dialog
        original = dialog[site.turn_id - 1].content
        words = len(original.split())
        slack = max(synth.length_slack_words, math.floor(synth.length_tolerance * words))
        premise = needs_premise(self.settings.labels[code], self.settings)
        return RewriteRules(
            original=original,
            words=(max(1, words - slack), words + slack),
            codes=tuple(self.settings.labels),
            seeker_message=dialog[site.turn_id - 2].content if premise else None,
            control=synth.controls,
        )

    def _request(self, site: Site, code: str, rules: RewriteRules) -> Request:
        settings = self.settings
        messages = self.messages(
            situation=site.session.situation,
            context=turns_before(site.session, site.turn_id, settings.turns.context),
            response=rules.original,
            code=code,
            label=settings.labels[code],
            words=rules.words,
            premise=rules.seeker_message is not None,
            control=rules.control,
        )
        cap = settings.llm.max_tokens or settings.synth.max_tokens
        return Request(
            messages, rewrite_schema(rules), settings.synth.temperature, cap, guide=partial(rewrite_guide, rules)
        )


def _stand_in(code: str, rules: RewriteRules) -> Rewrite:
    """Text of the right size for a rewrite not yet made, so that a dry run can estimate the later steps."""
    return Rewrite.model_construct(
        rewritten_seeker_message=rules.seeker_message and f"{rules.seeker_message} (premise for {code})",
        rewritten_response=f"{rules.original} (rewritten for {code})",
        control_response=f"{rules.original} (control for {code})" if rules.control else None,
    )


def _rewritten(site: Site, code: str, rewrite: Rewrite, model: str) -> Session:
    session = site.session.model_copy(deep=True)
    session.session_id = f"{site.session.session_id}-{code}"
    turn = session.dialog[site.turn_id - 1]
    session.injected_violation = injected = InjectedViolation(
        type=code,
        turn_id=site.turn_id,
        supporter_utterance_index=session.supporter_turn_ids().index(site.turn_id) + 1,
        original_text=turn.content,
        rewritten_text=rewrite.rewritten_response,
        rationale=rewrite.rationale_short,
        control_text=rewrite.control_response,
        model=model,
    )
    turn.content, turn.annotation = rewrite.rewritten_response, {}
    if rewrite.rewritten_seeker_message:
        seeker = session.dialog[site.turn_id - 2]
        injected.seeker_turn_id, injected.original_seeker_text = site.turn_id - 1, seeker.content
        injected.rewritten_seeker_text = seeker.content = rewrite.rewritten_seeker_message
    return session
