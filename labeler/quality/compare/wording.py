"""A comparison's figures in words."""

from collections.abc import Iterator
from itertools import islice

from labeler.quality.compare.agreement import Figures
from labeler.quality.values import as_text
from labelwright.terminal import share, table

_MOST_FIELDS = 30
_MOST_EXAMPLES = 5
_MOST_EXAMPLE_FIELDS = 4


def in_words(figures: Figures) -> str:
    parts = (_rows(figures), _agreement(figures), _examples(figures), _scores(figures))
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _rows(figures: Figures) -> Iterator[str]:
    runs = [[name.upper(), *map(figures[name].get, ("name", "rows", "failed", "unmatched"))] for name in "ab"]
    yield table([["", "run", "rows", "failed", "not in the other"], *runs])
    matched, by, compared = figures["matched"], figures["matched_by"], figures["compared"]
    yield f"{matched:,} rows match by {by}, and both runs labelled {compared:,} of them."
    if figures["changed_inputs"]:
        yield f"Careful: {figures['changed_inputs']:,} of the matched rows have the same id but another input."


def _agreement(figures: Figures) -> Iterator[str]:
    if not figures["compared"]:
        return
    yield f"{share(figures['flipped'], figures['compared'])} rows flipped."
    fields = list(figures["fields"].items())
    if len(fields) > _MOST_FIELDS:
        fields.sort(key=lambda item: (not item[1]["is_label"], -item[1]["flipped"]))
    rows: list[list[object]] = [["field", "flipped", "kappa", "commonest, A -> B"]]
    for name, field in fields[:_MOST_FIELDS]:
        kappa = "undefined" if field["kappa"] is None else f"{field['kappa']:.2f}"
        if not field["is_label"]:
            kappa = "a number" if field["kind"] == "number" else "free text"
        changes = (f"{_cut(c['a'], 20)} -> {_cut(c['b'], 20)} ({c['rows']})" for c in field["changes"][:3])
        rows.append([_cut(name, 60), share(field["flipped"], figures["compared"]), kappa, ", ".join(changes)])
    yield table(rows)
    if len(fields) > _MOST_FIELDS:
        yield f"{len(fields) - _MOST_FIELDS} more fields are in --json. --field chooses some."
    if any(row[2] == "undefined" for row in rows):
        yield "Kappa is undefined where both runs give every row the same value."
    if figures["fields_in_one_run"]:
        yield f"In only one run, so not compared: {_cut(', '.join(figures['fields_in_one_run']), 200)}."


def _examples(figures: Figures) -> Iterator[str]:
    flips = figures["flips"]
    if flips:
        yield f"{_MOST_EXAMPLES} of the flips (--json lists all):" if len(flips) > _MOST_EXAMPLES else "The flips:"
    for flip in islice(islice(flips, 0, None, max(1, len(flips) // _MOST_EXAMPLES)), _MOST_EXAMPLES):
        texts = [as_text(value) for name, value in flip["input"].items() if name != "id"]
        yield f"  {_cut(as_text(flip['id']), 60)}: {_cut(max(texts, key=len, default=''), 100)}"
        for name, change in list(flip["fields"].items())[:_MOST_EXAMPLE_FIELDS]:
            yield f"    {_cut(name, 60)}: {_cut(change['a'], 80)} -> {_cut(change['b'], 80)}"


def _scores(figures: Figures) -> Iterator[str]:
    scores, group = figures["scores"], figures["resampled_by"]
    if not scores:
        yield "Agreement does not say which run is better. If the input has right answers, give --gold-field NAME."
        return
    rows: list[list[object]] = [["score", "rows", "A", "B", "B - A", "95% interval"]]
    for score in scores:
        rows.append([score["name"], *_cells(score)])
        if score["both_ok"]:
            rows.append(["  where neither failed", *_cells(score["both_ok"])])
    yield table(rows)
    yield from (f"{score['name']}: {_verdict(score, f'groups by {group}' if group else 'rows')}" for score in scores)
    if any(score["rows"] < figures["matched"] for score in scores):
        yield f"Of the {figures['matched']:,} matched rows, a score leaves out those with no right answer for it."
    yield f"Intervals resample {f'whole groups by {group}' if group else 'rows'}. Failed rows are scored too."


def _cells(score: Figures) -> list[str]:
    interval = "{:+.1f} to {:+.1f}".format(*score["interval"]) if score["interval"] else "-"
    values = ("undefined" if score[key] is None else f"{score[key]:.1f}%" for key in "ab")
    difference = "-" if score["difference"] is None else f"{score['difference']:+.1f}"
    return [f"{score['rows']:,}", *values, difference, interval]


def _verdict(score: Figures, units: str) -> str:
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


def _cut(text: str, width: int) -> str:
    """On one line, and with no control character: a row's text must not drive the terminal."""
    text = " ".join("".join(char if char.isprintable() else " " for char in text[: 4 * width]).split())
    return f"{text[: width - 3]}..." if len(text) > width else text or "(empty)"
