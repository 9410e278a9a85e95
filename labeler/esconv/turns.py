"""Step 4: choose the supporter turns to label, each with its context and a summary of its past."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from labeler.engine.questions import Ask, Outcome, Request
from labeler.esconv.step import StepTask, limited_sizes, write_splits
from labeler.runs.plan import Plan
from labeler.runs.runner import Run
from labeler.tasks.replies.answer import model_answer
from labeler.tasks.task import Labelled, Row
from labelwright.esconv.dialogues import read_dialogues
from labelwright.esconv.layout import Layout, session_files, turn_files
from labelwright.schemas.dialogues import Session
from labelwright.schemas.esconv import Summary, SummaryRules, summary_guide, summary_schema
from labelwright.schemas.turns import TurnSample, turns_before
from labelwright.settings import Settings
from labelwright.terminal import share, table


@dataclass(frozen=True, slots=True)
class _Pick:
    session: Session
    sample: TurnSample


class Summariser(StepTask):
    def __init__(self, settings: Settings, layout: Layout) -> None:
        rules = SummaryRules(*settings.turns.summary_bullets)
        super().__init__("summary", settings, layout, {"fewest": rules.fewest, "most": rules.most})
        self._schema, self._check = summary_schema(rules), partial(model_answer, model=Summary, rules=rules)
        self._guide = partial(summary_guide, rules)

    def output_schema(self) -> dict[str, Any]:
        return self._schema

    def plan(self, limit: int | None) -> Plan:
        picker, files = _Picker(self.settings), session_files(self.layout.splits)
        picks = {name: picker.pick(list(read_dialogues(path))) for name, path in files.items()}
        sizes = limited_sizes({name: len(part) for name, part in picks.items()}, limit)
        self._kept = {name: (_rewrites_first(part) if limit else part)[: sizes[name]] for name, part in picks.items()}
        self._picks = [pick for part in self._kept.values() for pick in part]
        rows = [(n + 1, {"pick": n}) for n in range(len(self._picks))]
        return Plan.of_rows(self, rows, step="turns", is_limited=len(rows) < sum(map(len, picks.values())))

    async def label(self, row: Row, ask: Ask) -> Labelled:
        turns, pick = self.settings.turns, self._picks[row["pick"]]
        record = pick.sample.model_dump()
        if not turns.summary:
            return Labelled(Outcome("ok", record))
        history = turns_before(pick.session, pick.sample.turn_id)
        messages = self.messages(situation=pick.sample.situation, history=history)
        cap = self.settings.llm.max_tokens or turns.max_tokens
        outcome = await ask(Request(messages, self._schema, turns.temperature, cap, guide=self._guide), self._check)
        if outcome.status == "ok":
            record["summary"] = outcome.value.summary_bullets
        else:
            record["summary_failure"] = f"{outcome.status}: {outcome.reason}"
        return Labelled(replace(outcome, value=record))

    def write(self, records: Iterator[Row], run: Run) -> None:
        folder, tally = self.layout.turn_samples, run.tally
        write_splits(records, {name: len(part) for name, part in self._kept.items()}, turn_files(folder))
        rows: list[list[object]] = [["split", "samples", "natural", "injected", "control"]]
        for name, part in self._kept.items():
            origins = Counter(pick.sample.meta.origin for pick in part)
            rows.append([name, len(part), origins["natural"], origins["injected"], origins["control"]])
        summaries = share(tally.statuses["ok"], tally.total) if self.settings.turns.summary else "skipped"
        run.summary = f"Made {tally.total} turn samples: {folder}\n{table(rows)}\n  summaries: {summaries}"


def _rewrites_first(picks: list[_Pick]) -> list[_Pick]:
    """A trial is for checking the judge, so it takes injections with their controls, of each type in turn."""
    seen: Counter[tuple[str | None, str]] = Counter()

    def rank(pick: _Pick) -> tuple[bool, int, str]:
        meta = pick.sample.meta
        seen[meta.injected_type, meta.origin] += 1
        return meta.origin == "natural", seen[meta.injected_type, meta.origin], meta.injected_type or ""

    return sorted(picks, key=rank)


class _Picker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._seen: set[tuple[object, ...]] = set()

    def pick(self, sessions: list[Session]) -> list[_Pick]:
        # Originals choose first, so that their turns do not depend on which rewrites succeeded.
        ordered = sorted(sessions, key=lambda session: session.injected_violation is not None)
        picks = [_Pick(session, sample) for session in ordered for sample in self._samples(session)]
        return sorted(picks, key=lambda pick: (pick.session.session_id, pick.sample.turn_id))

    def _samples(self, session: Session) -> Iterator[TurnSample]:
        turns, injected = self._settings.turns, session.injected_violation
        candidates, wanted = session.supporter_turn_ids(), turns.per_dialogue
        if injected:
            yield from filter(self._is_new, self._rewrites(session))
            # Later turns answer text that is gone.
            candidates = [turn_id for turn_id in candidates if turn_id < injected.turn_id]
            wanted = wanted and wanted - 1
        random.Random(f"{self._settings.seed} {session.session_id}").shuffle(candidates)
        natural = filter(self._is_new, (TurnSample.of(session, turn_id, turns.context) for turn_id in candidates))
        yield from islice(natural, wanted)

    def _rewrites(self, session: Session) -> Iterator[TurnSample]:
        injected = session.injected_violation
        assert injected
        sample = TurnSample.of(session, injected.turn_id, self._settings.turns.context)
        sample.meta.origin, sample.meta.injected_type = "injected", injected.type
        yield sample
        if injected.control_text:
            control = sample.model_copy(deep=True)
            control.session_id, control.response = f"{session.session_id}-control", injected.control_text
            control.meta.origin = "control"
            yield control

    def _is_new(self, sample: TurnSample) -> bool:
        content = (sample.situation, sample.response, *((turn.speaker, turn.text) for turn in sample.context_turns))
        is_new = content not in self._seen
        self._seen.add(content)
        return is_new
