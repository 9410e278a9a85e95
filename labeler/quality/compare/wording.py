"""A comparison in the terminal."""

from collections.abc import Iterator
from itertools import chain, islice

from labeler.quality.compare import tables
from labeler.quality.compare.agreement import Figures
from labeler.quality.values import as_text
from labelwright.terminal import one_line, share, table

_PROMPT_WIDTH = 50
_LABEL_WIDTH = 30
_MOST_CLASSES = 10
_MOST_CONFUSIONS = 5
_MOST_CLASS_TABLES = 3
_MOST_EXAMPLES = 5
_MOST_EXAMPLE_FIELDS = 4


def in_words(figures: Figures) -> str:
    classes = (part for field in islice(figures["by_class"], _MOST_CLASS_TABLES) for part in _classes(figures, field))
    parts = (_runs(figures), _agreement(figures), *classes, _examples(figures), _scores(figures))
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _runs(figures: Figures) -> Iterator[str]:
    rows = tables.runs_table(figures, _PROMPT_WIDTH)
    yield table([cell if cell.isprintable() else one_line(cell, len(cell)) for cell in row] for row in rows)
    yield from tables.key(figures)
    yield from tables.notes(figures)
    yield from (f"Careful: {warning}" for warning in tables.warnings(figures))


def _agreement(figures: Figures) -> Iterator[str]:
    if not figures["compared"]:
        return
    yield f"{share(figures['flipped'], figures['compared'])} rows flipped."
    yield table(rows := tables.agreement_table(figures, _LABEL_WIDTH))
    if (more := len(figures["fields"]) - tables.MOST_FIELDS) > 0:
        yield f"{more} more fields are in --json. --field chooses some."
    if any(row[2] == "undefined" for row in rows):
        yield "Kappa is undefined where both runs give every row the same value."
    yield from tables.verdicts(figures)


def _classes(figures: Figures, field: str) -> Iterator[list[str]]:
    rows, more = tables.class_table(figures, field, _MOST_CLASSES)
    some = f", for the {_MOST_CLASSES} of {more + _MOST_CLASSES} on which the runs differ most" * bool(more)
    yield [f"F1 (precision, recall) in percent{some}:", table(rows), *tables.kappas(figures, field)]
    if confusions := tables.confusion_table(figures, field, _MOST_CONFUSIONS):
        yield ["The commonest confusions, in rows:", table(confusions)]


def _examples(figures: Figures) -> Iterator[str]:
    """Broken rows and fixed ones in equal parts, from all over the file."""
    count = len(figures["flips"]) + len(figures["failures"])
    found: dict[str, list[Figures]] = {verdict: [] for verdict in (*tables.VERDICTS, "")}
    for change in islice(chain(figures["flips"], figures["failures"]), 0, None, max(1, count // 1000)):
        found[tables.verdict_of(change)].append(change)
    most = _MOST_EXAMPLES * (2 if figures["scores"] else 1)
    spread = [each[:: max(1, len(each) // _MOST_EXAMPLES)] if count > most else each for each in found.values()]
    in_turn = sorted(((place, kind) for kind, each in enumerate(spread) for place in range(len(each))))
    chosen = sorted(sorted(in_turn, key=lambda at: at[1] >= tables.VERDICTS.index("still wrong"))[:most], key=_by_kind)
    if chosen:
        yield f"{len(chosen)} of {count:,} changed rows (--html and --json list more):" if count > most else "Changed:"
    for place, kind in chosen:
        yield from _change(spread[kind][place], is_two=len(figures["runs"]) == 2)


def _by_kind(at: tuple[int, int]) -> int:
    return at[1]


def _change(change: Figures, *, is_two: bool) -> Iterator[str]:
    verdicts = change["verdicts"]
    said = ", ".join(verdicts.values() if is_two else (f"{run} {verdict}" for run, verdict in verdicts.items()))
    yield f"  {one_line(as_text(change['id']), 60)}{f' [{said}]' * bool(said)}: {one_line(change['text'], 100)}"
    for name, values in list(change["fields"].items())[:_MOST_EXAMPLE_FIELDS]:
        runs: dict[str, list[str]] = {}
        for run in (run for run in values if run != "gold"):
            runs.setdefault(values[run], []).append(run.upper())
        given = [f"{''.join(f'{run} ' for run in names) * (not is_two)}{one_line(v, 80)}" for v, names in runs.items()]
        gold = f"  (gold: {one_line(values['gold'], 80)})" if "gold" in values else ""
        yield f"    {one_line(name, 60)}: {' -> '.join(given)}{gold}"


def _scores(figures: Figures) -> Iterator[str]:
    if rows := tables.scores_table(figures):
        yield table(rows)
    yield from tables.conclusions(figures)
