"""Each run's score, and which runs cannot be told from the best."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from math import comb
from operator import add

from labeler.quality.compare.agreement import Figures
from labeler.quality.compare.runs import letter
from labelwright.statistics import Unit, Value, lead_of, percent_interval, total_of

# A row's counts in each run, for each measure that applies to it.
Marks = dict[str, list[Unit]]
# Whether each run labelled a row.
Labelled = tuple[bool, ...]


class Score:
    """The counts of one measure, summed for each group. A row in no group is a group of its own."""

    def __init__(self, name: str, value: Value, runs: int) -> None:
        self.name, self._value, self._runs = name, value, runs
        self.rows = Counter[Labelled]()
        self._groups, self._alone = dict[tuple[str, Labelled], Unit](), Counter[tuple[Unit, Labelled]]()

    def add(self, counts: Sequence[Unit], labelled: Labelled, group: str) -> None:
        unit = tuple(chain.from_iterable(counts))
        self.rows[labelled] += 1
        if not group:
            self._alone[unit, labelled] += 1
        else:
            self._groups[group, labelled] = _plus(self._groups.get((group, labelled)), unit)

    def figures(self) -> Figures:
        """With two runs it also has B's lead over A."""
        runs = [self._of_one(place) for place in range(self._runs)]
        values = [-1 if run["value"] is None else run["value"] for run in runs]
        best, two = values.index(max(values)), self._between(0, 1) if self._runs == 2 else {}
        for place, run in enumerate(runs):
            if run["value"] is None or values[best] - run["value"] < 1e-9:
                run["standing"] = None if run["value"] is None else "best"
                continue
            lead = two or self._between(min(place, best), max(place, best))
            run["standing"] = "behind" if lead["better"] else "failures" if lead["rests_on_failures"] else "tied"
            ends = lead["interval"] and sorted(end if best > place else 0 - end for end in lead["interval"])
            run |= {"behind_by": values[best] - run["value"], "behind_interval": ends}
        by_letter = {letter(place): run for place, run in enumerate(runs)}
        return {"name": self.name, "rows": self.rows.total(), **two, "runs": by_letter}

    def _of_one(self, place: int) -> Figures:
        units = Counter(self._units([place]))
        return {"value": self._value(total_of(units)), "interval": percent_interval(units, self._value)}

    def _between(self, a: int, b: int) -> Figures:
        """An outage or a low cap fails rows too, so a run is better only if it also leads where both gave a label."""
        score = self._lead(a, b, ())
        both = self._lead(a, b, (a, b)) if any(labelled[a] != labelled[b] for labelled in self.rows) else None
        rests_on_failures = bool(both and score["better"] and both["better"] != score["better"])
        better = None if rests_on_failures else score["better"]
        return {**score, "better": better, "rests_on_failures": rests_on_failures, "both_ok": both}

    def _lead(self, a: int, b: int, needed: Sequence[int]) -> Figures:
        """Any run might have come out best, so the interval allows for every pair."""
        units = list(self._units([a, b], needed))
        lead = lead_of(units, self._value, comparisons=comb(self._runs, 2))
        return {
            "rows": sum(rows for labelled, rows in self.rows.items() if all(labelled[run] for run in needed)),
            "groups": len(units),
            "a": lead.a,
            "b": lead.b,
            "difference": None if lead.a is None or lead.b is None else lead.b - lead.a,
            "interval": lead.interval,
            "no_interval": lead.problem,
            "better": lead.better,
        }

    def _units(self, runs: Sequence[int], needed: Sequence[int] = ()) -> Iterator[Unit]:
        """The counts of these runs, on the rows that the `needed` ones labelled."""

        def part(unit: Unit) -> Unit:
            width = len(unit) // self._runs
            return tuple(chain.from_iterable(unit[run * width : (run + 1) * width] for run in runs))

        groups: dict[str, Unit] = {}
        for (group, labelled), unit in self._groups.items():
            if all(labelled[run] for run in needed):
                groups[group] = _plus(groups.get(group), part(unit))
        yield from groups.values()
        for (unit, labelled), rows in self._alone.items():
            if all(labelled[run] for run in needed):
                yield from [part(unit)] * rows


def _plus(earlier: Unit | None, unit: Unit) -> Unit:
    return tuple(map(add, earlier, unit)) if earlier else unit
