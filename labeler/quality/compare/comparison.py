"""The figures of a comparison, as `--json` prints them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from labeler.quality.compare.agreement import FieldAgreement, Figures, compare_fields
from labeler.quality.compare.changes import Changes
from labeler.quality.compare.gold_field import GoldField
from labeler.quality.compare.runs import Lines, Matching, Run, letter
from labeler.quality.compare.scores import Marks, Score
from labeler.quality.values import as_text
from labeler.tasks.definitions import scorer_of
from labeler.tasks.scoring import Measure, percent
from labelwright.errors import InputError
from labelwright.labels.adapter import DIALOGUE_FIELDS
from labelwright.labels.lines import leaves

# Gives a row's right answers by field, and its counts.
Mark = Callable[[Lines], tuple[dict[str, Any], Marks]]


def measures_of(run: Run, kind: str | None) -> Sequence[Measure]:
    """The scores that need no --gold-field. `kind` is the built-in task whose own apply."""
    if kind:
        return scorer_of(kind).measures
    return [Measure(name, check, percent) for name, check in run.adapter.checks().items()]


def compare(
    runs: Sequence[Run], chosen: Sequence[str], gold: str | None, group: str | None, measures: Sequence[Measure]
) -> Figures:
    """`chosen` are fields. `failures` and `flips` are Spools."""
    matching = Matching(runs, gold)
    rows, declared = matching.rows, [field for run in runs for field in run.declared]
    fields, lone, compared = compare_fields(filter(_is_labelled, rows), len(runs), chosen, declared)
    if not compared and (gold or measures):
        failed = ", and ".join(f"{run.failed:,} in {run.name}" for run in runs)
        raise InputError(
            f"no row has a label in every run. Failed: {failed}. Mend what their `reason` says, and rerun."
        )
    if compared and not fields:
        raise InputError(f"the outputs share no field: each of {', '.join(lone)} is missing from one of them.")
    group = _group_field(rows, group, [name for run in runs for name in run.inputs])
    answers = GoldField(gold, runs, fields) if gold else None
    values = answers.measures if answers else {measure.name: measure.value for measure in measures}
    mark: Mark = answers.mark if answers else partial(_mark, measures)
    scores = {name: Score(name, value, len(runs)) for name, value in values.items()}
    changes, examples = Changes(runs, fields, fields if chosen else _deciding(fields), values), 0
    for lines in rows:
        is_example = bool(scores) and any(map(Run.had_as_example, runs, lines))
        right, marks = ({}, Marks()) if is_example else mark(lines)
        examples += is_example
        for name, counts in marks.items():
            scores[name].add(counts, tuple(line.is_ok for line in lines), _group_of(lines, group) if group else "")
        changes.add(lines, right, marks)
    if answers and examples == len(rows):
        raise InputError("every row was among a run's `examples`, so none can be scored. Label other rows.")
    if answers:
        answers.require_sound()
    described = {letter(place): _described(run, len(rows)) for place, run in enumerate(runs)}
    return ({"a": described["A"], "b": described["B"]} if len(runs) == 2 else {}) | {
        "runs": described,
        "matched_by": matching.by,
        "matched": len(rows),
        "changed_inputs": matching.changed_inputs,
        "compared": compared,
        "flipped": len(changes.flips),
        "fields": {field.name: field.figures() for field in fields},
        "fields_in_one_run": lone,
        "resampled_by": group,
        "examples": examples,
        "scores": [score.figures() for score in scores.values() if score.rows],
        "verdicts": changes.verdicts,
        "by_class": answers.classes() if answers else {},
        "warnings": answers.warnings if answers else [],
        "failures": changes.failures,
        "flips": changes.flips,
    }


def _described(run: Run, matched: int) -> Figures:
    return {
        "name": run.name,
        "rows": len(run.lines),
        "failed": run.failed,
        "unmatched": len(run.lines) - matched,
        "model": run.record.model,
        "prompt": run.wording,
        "cost": run.record.own_cost and run.record.own_cost.model_dump(),
    }


def _is_labelled(lines: Lines) -> bool:
    return all(line.is_ok for line in lines)


def _deciding(fields: Sequence[FieldAgreement]) -> Sequence[FieldAgreement]:
    """Those that flip a row. Free text differs between any two runs."""
    labels = [field for field in fields if field.is_label or field.quoting]
    return labels or [field for field in fields if field.holds_lists] or fields


def _mark(measures: Sequence[Measure], lines: Lines) -> tuple[dict[str, Any], Marks]:
    tallies = {measure.name: [tuple(t) for t in map(measure.tally, lines) if t is not None] for measure in measures}
    return {}, {name: counts for name, counts in tallies.items() if len(counts) == len(lines)}


def _group_field(rows: Iterable[Lines], named: str | None, inputs: list[str]) -> str | None:
    """Turns of one dialogue succeed and fail together, so resampling them one by one would overstate a lead."""
    for name in [named.removeprefix("input.")] if named else filter(inputs.__contains__, DIALOGUE_FIELDS):
        if any(_group_of(lines, name) for lines in rows):
            return name
    if named:
        raise InputError(
            f"--group-field {named}: no row's input has a value there. It has: {', '.join(dict.fromkeys(inputs))}."
        )
    return None


def _group_of(lines: Lines, name: str) -> str:
    cells = (dict(leaves(line.input)).get(name) if "." in name else line.input.get(name) for line in reversed(lines))
    return next(filter(None, map(as_text, cells)), "")
