"""The figures of a comparison, as `--json` prints them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import add

from labeler.quality.compare.agreement import FieldAgreement, Figures, compare_fields, values_of
from labeler.quality.compare.gold_field import GoldField
from labeler.quality.compare.runs import Matching, Pair, Run
from labeler.quality.values import as_text, spelled
from labeler.tasks.definitions import scorer_of
from labeler.tasks.scoring import Measure, percent
from labelwright.errors import InputError
from labelwright.labels.adapter import DIALOGUE_FIELDS, Adapter
from labelwright.labels.lines import leaves
from labelwright.labels.spool import Spool
from labelwright.statistics import Unit, Value, lead_of

# A pair with its counts for each measure that applies to it.
Marked = tuple[Pair, Mapping[str, Unit]]


def compare(a: Run, b: Run, chosen: Sequence[str], gold: str | None, group: str | None, kind: str | None) -> Figures:
    """`chosen` are fields, and `kind` is the built-in task whose score applies. `flips` comes last, and is a Spool."""
    matching = Matching(a, b, gold)
    pairs, checks = matching.pairs, a.adapter.checks()
    measures = scorer_of(kind).measures if kind else [Measure(name, check, percent) for name, check in checks.items()]
    fields, lone, compared = compare_fields(filter(_is_labelled, pairs), chosen, [*a.declared, *b.declared])
    if not compared and (gold or measures):
        raise InputError(
            f"no row has a label in both runs: {a.failed:,} failed in {a.name}, and {b.failed:,} in {b.name}. "
            "Mend what their `reason` says, and run again."
        )
    if compared and not fields:
        raise InputError(f"the two outputs share no field: each of {', '.join(lone)} is in only one of them.")
    labels, lists = [field for field in fields if field.is_label], [field for field in fields if field.holds_lists]
    deciding = fields if chosen else labels or lists or fields
    flips = _flips(filter(_is_labelled, pairs), deciding, a.adapter)
    group = _group_field(pairs, group, [*a.inputs, *b.inputs])
    if gold:
        marked = GoldField(gold, (a, b), fields).marked(pairs)
        scores = _scores({field.name: percent for field in fields}, marked, group, "accuracy of ")
    elif measures:
        scores = _scores({measure.name: measure.value for measure in measures}, _marked(pairs, measures), group)
    else:
        scores = []
    return {
        "a": {"name": a.name, "rows": len(a.lines), "failed": a.failed, "unmatched": len(a.lines) - len(pairs)},
        "b": {"name": b.name, "rows": len(b.lines), "failed": b.failed, "unmatched": len(b.lines) - len(pairs)},
        "matched_by": matching.by,
        "matched": len(pairs),
        "changed_inputs": matching.changed_inputs,
        "compared": compared,
        "flipped": len(flips),
        "fields": {field.name: field.figures() for field in fields},
        "fields_in_one_run": lone,
        "resampled_by": group,
        "scores": [score for score in scores if score["rows"]],
        "flips": flips,
    }


def _is_labelled(pair: Pair) -> bool:
    return pair[0].is_ok and pair[1].is_ok


def _marked(pairs: Iterable[Pair], measures: Sequence[Measure]) -> Iterator[Marked]:
    for pair in pairs:
        tallies = ((measure.name, measure.tally(pair[0]), measure.tally(pair[1])) for measure in measures)
        yield pair, {name: (*a, *b) for name, a, b in tallies if a is not None and b is not None}


def _flips(pairs: Iterable[Pair], fields: Sequence[FieldAgreement], adapter: Adapter) -> Spool[Figures]:
    flips = Spool[Figures]()
    for line, twin in (pair for pair in pairs if pair[0].output != pair[1].output):
        first, second = values_of(line), values_of(twin)
        values = ((field.name, spelled(first.get(field.name)), spelled(second.get(field.name))) for field in fields)
        if changed := {name: {"a": a, "b": b} for name, a, b in values if a != b}:
            flips.add({"id": line.id, "input": adapter.subject(line), "fields": changed})
    return flips


def _group_field(pairs: Iterable[Pair], named: str | None, inputs: list[str]) -> str | None:
    """Turns of one dialogue succeed and fail together, so resampling them one by one would overstate a lead."""
    for name in [named.removeprefix("input.")] if named else filter(inputs.__contains__, DIALOGUE_FIELDS):
        if any(_group_of(pair, name) for pair in pairs):
            return name
    if named:
        raise InputError(
            f"--group-field {named}: no row's input has a value there. It has: {', '.join(dict.fromkeys(inputs))}."
        )
    return None


def _group_of(pair: Pair, name: str) -> str:
    a, b = (as_text(dict(leaves(line.input)).get(name) if "." in name else line.input.get(name)) for line in pair)
    return b or a


class _Units:
    """The counts of one measure, summed for each group."""

    def __init__(self) -> None:
        self._rows, self._groups, self._alone = 0, dict[str, Unit](), Counter[Unit]()

    def add(self, unit: Unit, group: str) -> None:
        self._rows += 1
        if not group:
            self._alone[unit] += 1
        else:
            self._groups[group] = tuple(map(add, self._groups[group], unit)) if group in self._groups else unit

    def lead(self, value: Value) -> Figures:
        units = [*self._groups.values(), *self._alone.elements()]
        lead = lead_of(units, value)
        return {
            "rows": self._rows,
            "groups": len(units),
            "a": lead.a,
            "b": lead.b,
            "difference": None if lead.a is None or lead.b is None else lead.b - lead.a,
            "interval": lead.interval,
            "no_interval": lead.problem,
            "better": lead.better,
        }


def _scores(
    values: Mapping[str, Value], marked: Iterable[Marked], group: str | None, prefix: str = ""
) -> list[Figures]:
    """An outage or a low cap fails rows too, so a run is better only if it also leads where both gave a label."""
    tallies, has_lone_failure = {name: (_Units(), _Units()) for name in values}, False
    for pair, counts in marked:
        has_lone_failure |= pair[0].is_ok != pair[1].is_ok
        for name, unit in counts.items():
            for units in tallies[name][: 1 + _is_labelled(pair)]:
                units.add(unit, _group_of(pair, group) if group else "")
    return [
        _score(prefix + name, everywhere.lead(values[name]), where_ok.lead(values[name]) if has_lone_failure else None)
        for name, (everywhere, where_ok) in tallies.items()
    ]


def _score(name: str, score: Figures, both: Figures | None) -> Figures:
    rests_on_failures = bool(both and score["better"] and both["better"] != score["better"])
    better = None if rests_on_failures else score["better"]
    return {"name": name, **score, "better": better, "rests_on_failures": rests_on_failures, "both_ok": both}
