"""Which rows train, validate and test. The trainer and an exported dataset both split by this, and so agree."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from labelwright.outputs.provenance import Provenance
from labelwright.tables.names import folded

TRAIN, VAL, TEST = range(3)
NOT_TEXT = ("id", "split", "source_id", "session_id")
_MANY_SEEDS, _FEWEST_SEEDS = 50, 6

_TAG = re.compile(r"\{[{%].*?[%}]\}", re.DOTALL)
_COLUMN = re.compile(r"""\brow(?:\[|\.get\()\s*["'](.+?)["']|(?<![\w.'"])(?:row\.(?!get\())?(\w+)""")


def splitter(
    rows: Callable[[], Iterable[tuple[str, Collection[str]]]], val: float, test: float, seed: int
) -> Callable[[str], int]:
    """From a group's name to its part. `rows` gives each row's group and labels, and is read up to twice.

    A hash of its name places a group, so it stays where it is whatever rows are added. But each label keeps one group
    in train, and a part that chance left empty takes a group from there.
    """

    def draw_of(group: str) -> float:
        return int(fingerprint(str(seed), group), 16) / 16**16

    def part_of(group: str) -> int:
        if group in moved:
            return moved[group]
        return TEST if (draw := draw_of(group)) < test else VAL if draw < test + val else TRAIN

    highest: dict[str, tuple[float, str]] = {}
    for group, labels in rows():
        drawn = draw_of(group), group
        highest.update({name: drawn for name in labels or [""] if drawn > highest.get(name, (-1, ""))})
    moved = {group: TRAIN for _, group in highest.values()}
    empty, spare = [part for part, share in ((TEST, test), (VAL, val)) if share], list[str]()
    for group, _ in rows():
        if not (empty := [part for part in empty if part != part_of(group)]):
            break
        if group not in moved and part_of(group) == TRAIN:
            spare = sorted({*spare, group}, key=draw_of)[:2]
    moved.update(zip(spare, empty, strict=False))
    return part_of


def splits_by_seed(rows: Iterable[tuple[Any, Any]]) -> bool:
    """Whether the rows made from one seed stay on one side of a split. `rows` gives each row's seed and its label.

    A few seeds that each give several labels are topics, and too few groups to learn from. But where a seed settles
    the label, knowing one of its rewrites gives the others away.
    """
    labels_of: dict[str, set[str]] = {}
    for seed, label in rows:
        labels_of.setdefault(str(seed), set()).add(str(label))
        if len(labels_of) >= _MANY_SEEDS:
            return True
    fewest = max(_FEWEST_SEEDS, 2 * len(set().union(*labels_of.values())))
    return len(labels_of) >= fewest and all(len(labels) == 1 for labels in labels_of.values())


def group_of_text(text: str) -> str:
    """Texts that differ only in case and spaces are one group."""
    return " ".join(text.casefold().split())


def fingerprint(*texts: str) -> str:
    return hashlib.sha256("\0".join(map(group_of_text, texts)).encode()).hexdigest()[:16]


def columns_in_prompts(stamp: Provenance, columns: Sequence[str]) -> list[str]:
    """Those of `columns` that the task's templates name, in their order there. The judge saw no others."""
    by_name = {folded(column): column for column in columns}
    tags = (tag for template in _templates([stamp.keys, stamp.prompts]) for tag in _TAG.findall(template))
    names = [folded(quoted or bare) for tag in tags for quoted, bare in _COLUMN.findall(tag)]
    if shown := list(map(folded, stamp.shown_columns or ())):  # Exact, where the pattern can only guess.
        in_keys = set(map(folded, _templates(stamp.keys)))  # Such as a column of images, which is no text.
        names = [name for name in names if name in shown] + [name for name in shown if name not in in_keys]
    return list(dict.fromkeys(by_name[name] for name in names if name in by_name))


def _templates(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _templates(each)
