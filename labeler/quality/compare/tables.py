"""A comparison's tables and sentences, for the terminal and the page alike. A table's first row holds its titles."""

from collections.abc import Iterator
from itertools import chain

from labeler.quality.compare.agreement import Figures
from labeler.runs.state.variants import COST_TITLES, cost_cells, told_apart
from labelwright.outputs.provenance import Cost
from labelwright.terminal import one_line, share

Table = list[list[str]]

MARKS = {"best": "*", "tied": "=", "failures": "!"}
# In the order in which a reader wants them.
VERDICTS = ("broken", "worse", "fixed", "better", "still wrong", "still right")
MOST_FIELDS = 30

_MOST_SCORES_BESIDE = 3


def runs_table(figures: Figures, prompt_width: int) -> Table:
    runs, scores = figures["runs"], figures["scores"]
    scores = scores if len(scores) <= _MOST_SCORES_BESIDE else scores[:1]
    prompts = told_apart([run["prompt"] for run in runs.values()], prompt_width)
    rows = [["", "run", "model", *(score["name"] for score in scores), "failed", *COST_TITLES, "prompt"]]
    for (name, run), prompt in zip(runs.items(), prompts, strict=True):
        cells = [score_cell(score["runs"][name]) for score in scores]
        cost = cost_cells(run["cost"] and Cost(**run["cost"]))
        rows.append(
            [name, run["name"], run["model"] or "-", *cells, f"{run['failed']:,}/{run['rows']:,}", *cost, prompt]
        )
    # A file with no stamp has nothing to say in most.
    kept = [n for n in range(len(rows[0])) if any(row[n] != "-" for row in rows[1:])]
    return [[row[n] for n in kept] for row in rows]


def score_cell(run: Figures) -> str:
    if run["value"] is None:
        return "undefined"
    interval = " ({:.1f} to {:.1f})".format(*run["interval"]) if run["interval"] else ""
    return f"{MARKS.get(run['standing'], ' ')} {run['value']:.1f}%{interval}"


def scores_table(figures: Figures) -> Table:
    """With two runs, B's lead. With more, the scores that the table of runs has no room for."""
    scores = figures["scores"]
    if len(figures["runs"]) > 2:
        rows = [[score["name"], *map(score_cell, score["runs"].values())] for score in scores]
        return [["score", *figures["runs"]], *rows] if len(scores) > _MOST_SCORES_BESIDE else []
    rows = []
    for score in scores:
        rows.append([score["name"], *_lead_cells(score)])
        if score["both_ok"]:
            rows.append(["  where neither failed", *_lead_cells(score["both_ok"])])
    return rows and [["score", "rows", "A", "B", "B - A", "95% interval"], *rows]


def _lead_cells(score: Figures) -> list[str]:
    interval = "{:+.1f} to {:+.1f}".format(*score["interval"]) if score["interval"] else "-"
    difference = "-" if score["difference"] is None else f"{score['difference']:+.1f}"
    return [f"{score['rows']:,}", _percent(score["a"]), _percent(score["b"]), difference, interval]


def conclusions(figures: Figures) -> list[str]:
    if not figures["scores"]:
        return ["Agreement does not say which run is better. If the input has right answers, give --gold-field NAME."]
    units = f"groups by {figures['resampled_by']}" if figures["resampled_by"] else "rows"
    return [f"{s['name']}: {_of_two(s, units) if 'better' in s else _of_many(s)}" for s in figures["scores"]]


def _of_two(score: Figures, units: str) -> str:
    if score["better"]:
        return f"{score['better']} is better, by more than noise."
    if not score["interval"]:
        return f"no lead can be shown on these {score['groups']:,} {units}: {score['no_interval']}."
    if abs(score["difference"]) < 1e-9:
        return "a tie."
    leader = "B" if score["difference"] > 0 else "A"
    if score["rests_on_failures"]:
        return f"{leader}'s lead rests on failed rows, and is not shown without them. Mend those, and compare again."
    return f"{leader}'s lead of {abs(score['difference']):.1f} points is within the noise: it may be luck."


def _of_many(score: Figures) -> str:
    sentences = {
        "best": "highest in {}.",
        "tied": "Cannot be told from it: {}.",
        "failures": "Behind, but not shown to be without the failed rows: {}.",
        "behind": "Behind by more than noise: {}.",
    }
    found = {kind: [name for name, run in score["runs"].items() if run["standing"] == kind] for kind in sentences}
    return " ".join(sentences[kind].format(", ".join(runs)) for kind, runs in found.items() if runs) or "undefined."


def key(figures: Figures) -> Iterator[str]:
    """How to read the table of runs."""
    runs, scores = figures["runs"], figures["scores"]
    if scores:
        many = f", allowing for all pairs of {len(runs)} runs" * (len(runs) > 2)
        failures = any(run["standing"] == "failures" for score in scores for run in score["runs"].values())
        mark = "; ! behind through failed rows" * failures
        yield f"* highest; = cannot be told from it in a paired test{many}{mark}."
        units = f"whole groups by {group}" if (group := figures["resampled_by"]) else "rows"
        yield f"Brackets hold 95% intervals, over {units}. Failed rows are scored too."
    if any(run["cost"] for run in runs.values()):
        yield "A cost is that of the run's own replies, whenever they were paid for. Latency is a call's median."


def notes(figures: Figures) -> Iterator[str]:
    matched, runs = figures["matched"], figures["runs"]
    everyone = "both runs" if len(runs) == 2 else "every run"
    yield f"{matched:,} rows match by {figures['matched_by']}, and {everyone} labelled {figures['compared']:,} of them."
    if alone := [f"{run['unmatched']:,} of {name}" for name, run in runs.items() if run["unmatched"]]:
        yield f"Not in {everyone}, and so not compared: {', '.join(alone)}."
    if figures["examples"]:
        yield f"{figures['examples']:,} rows were among a run's examples, and are in no score."
    if fewer := [score["rows"] for score in figures["scores"] if score["rows"] < matched - figures["examples"]]:
        yield f"A score leaves out the rows with no right answer for it: up to {matched - min(fewer):,} of {matched:,}."
    if figures["fields_in_one_run"]:
        yield f"Not in every output, so not compared: {one_line(', '.join(figures['fields_in_one_run']), 200)}."


def warnings(figures: Figures) -> Iterator[str]:
    yield from figures["warnings"]
    if figures["changed_inputs"]:
        yield f"{figures['changed_inputs']:,} of the matched rows have the same id but another input."


def verdicts(figures: Figures) -> Iterator[str]:
    for run, counts in figures["verdicts"].items():
        if counts:
            order = dict.fromkeys(chain(("fixed", "broken"), filter(counts.get, VERDICTS)))
            yield f"{run} against A: {', '.join(f'{counts.get(verdict, 0):,} {verdict}' for verdict in order)}."


def agreement_table(figures: Figures, width: int) -> Table:
    fields, is_two = list(figures["fields"].items()), len(figures["runs"]) == 2
    if len(fields) > MOST_FIELDS:
        fields.sort(key=lambda item: (not item[1]["is_label"], -item[1]["flipped"]))
    rows = [["field", "flipped", "kappa", f"commonest, A -> {'B' if is_two else 'that run'}"]]
    for name, field in fields[:MOST_FIELDS]:
        for run, pair in field["against_a"].items():
            kappa = "undefined" if pair["kappa"] is None else f"{pair['kappa']:z.2f}"
            if not field["is_label"]:
                kappa = {"number": "a number", "spans": "spans"}.get(field["kind"], "free text")
            changes = (f"{one_line(c['a'], width)} -> {one_line(c['b'], width)} ({c['rows']})" for c in pair["changes"])
            title, commonest = one_line(name, 60) + f", {run}" * (not is_two), list(changes)[:2]
            rows.append([title, share(pair["flipped"], figures["compared"]), kappa, ", ".join(commonest)])
    return rows


def class_table(figures: Figures, field: str, most: int) -> tuple[Table, int]:
    """With how many classes it leaves out. Those on which the runs differ by most rows come first."""

    def errors(each: Figures) -> list[int]:
        return [run["given"] + each["gold"] - 2 * run["right"] for run in each["runs"].values()]

    classes = list(figures["by_class"][field]["classes"].items())
    classes.sort(key=lambda item: (min(errors(item[1])) - max(errors(item[1])), -max(errors(item[1]))))
    rows = [[one_line(field, 60), "gold", *figures["runs"]]]
    for name, each in classes[:most]:
        rows.append([one_line(name or "any", 60), f"{each['gold']:,}", *map(_class_cell, each["runs"].values())])
    return rows, max(0, len(classes) - most)


def _class_cell(run: Figures) -> str:
    f1, precision, recall = ("-" if run[name] is None else f"{run[name]:.0f}" for name in ("f1", "precision", "recall"))
    return f"{f1} ({precision}, {recall})" if run["f1"] is not None else "-"


def kappas(figures: Figures, field: str) -> list[str]:
    found = [f"{run} {value:z.2f}" for run, value in figures["by_class"][field]["kappa"].items() if value is not None]
    return [f"Kappa against the gold: {', '.join(found)}."] if found else []


def confusion_table(figures: Figures, field: str, most: int) -> Table:
    rows = [
        [one_line(each["gold"], 60), one_line(each["given"], 60), *(f"{rows:,}" for rows in each["rows"].values())]
        for each in figures["by_class"][field]["confusions"][:most]
    ]
    return rows and [["gold", "taken for", *figures["runs"]], *rows]


def verdict_of(change: Figures) -> str:
    """The most telling one of any run, or nothing for a row with no right answer."""
    return next((verdict for verdict in VERDICTS if verdict in change["verdicts"].values()), "")


def _percent(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.1f}%"
