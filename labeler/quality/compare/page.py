"""A comparison as one HTML page."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import chain
from pathlib import Path

from labeler.quality.compare import tables
from labeler.quality.compare.agreement import Figures
from labeler.quality.values import as_text
from labeler.runs.state.variants import COST_TITLES, differing
from labelwright.pages import write_page
from labelwright.terminal import share

_PROMPT_WIDTH = 90
_MOST_ROWS = 300
_MOST_CLASSES = 200
_MOST_CONFUSIONS = 10
_LONGEST_TEXT = 2000
_MOST_DIFFED_WORDS = 4000


def write_comparison(path: Path, figures: Figures) -> None:
    runs = tables.runs_table(figures, _PROMPT_WIDTH)
    counts, changes = Counter[str](), {verdict: list[Figures]() for verdict in (*tables.VERDICTS, "")}
    for change in chain(figures["flips"], figures["failures"]):
        counts[verdict := tables.verdict_of(change)] += 1
        if counts[verdict] <= _MOST_ROWS:
            changes[verdict].append(change | {"id": as_text(change["id"])})
    write_page(
        path,
        __package__,
        "page.html.jinja",
        figures=figures,
        titles=runs[0],
        runs=runs[1:],
        cost_titles=COST_TITLES,
        conclusions=tables.conclusions(figures),
        warnings=list(tables.warnings(figures)),
        key=[*tables.key(figures), *tables.notes(figures)],
        scores=tables.scores_table(figures),
        prompts=list(_prompts(figures["runs"])),
        flipped=share(figures["flipped"], figures["compared"]),
        agreement=tables.agreement_table(figures, 60),
        verdicts=list(tables.verdicts(figures)),
        classes=[
            (
                field,
                *tables.class_table(figures, field, _MOST_CLASSES),
                tables.kappas(figures, field),
                tables.confusion_table(figures, field, _MOST_CONFUSIONS),
            )
            for field in figures["by_class"]
        ],
        changes=[(verdict, counts[verdict], rows) for verdict, rows in changes.items() if rows],
        longest=_LONGEST_TEXT,
    )


def _prompts(runs: Figures) -> Iterator[tuple[str, dict[str, list[tuple[str, str]]]]]:
    """A's in full, and of each later run what it has changed."""
    first = runs["A"]["prompt"]
    for letter, run in runs.items():
        own = run["prompt"]
        before = own if letter == "A" or not first else first
        names = list(own) if before is own else differing([before, own])
        if names:
            yield letter, {name: list(_edits(before.get(name, ""), own.get(name, ""))) for name in names}


def _edits(before: str, after: str) -> Iterator[tuple[str, str]]:
    """The words of both, each piece with the element that shows it."""
    old, new = (re.findall(r"^\s+|\S+\s*", text) for text in (before, after))
    if before == after or len(old) + len(new) > _MOST_DIFFED_WORDS:
        yield "span", after
        return
    matcher = SequenceMatcher(None, [word.rstrip(" ") for word in old], [word.rstrip(" ") for word in new])
    for edit, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if edit in ("replace", "delete"):
            yield "del", "".join(old[old_start:old_end])
        if edit != "delete":
            yield "span" if edit == "equal" else "ins", "".join(new[new_start:new_end])
