"""A table's labels, from all of its label cells: what one cell leaves open, the others often settle."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from labelwright.errors import InputError
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import is_line
from labelwright.tables import is_no_value
from trainer.data.examples import some
from trainer.data.label_cells import Cell, Chosen, Disputed, Marks, listed, name_of, read_cell, read_flags
from trainer.data.table_fields import find_field, is_added

MOST_LABELS = 1000

_SEPARATORS = re.compile(r"[;|,\n]")
# Doccano joins labels with it, and it is also part of names such as C#.
_HASH = re.compile(r"(?<=\S)#(?=[^#\s])")
# What starts as JSON or as Python does, and could not be read as either.
_DAMAGED = re.compile(r"""[\[{]\s*["'\[{]|\[.*\s\.\.\.""")
_TOKEN_TAG = re.compile(r"[BI]-\w+")
_FRACTION = re.compile(r"-?\d*\.\d+(e[-+]?\d+)?")
# Up to here, a column may be a scale in small steps, or a small table may have few rows for each label.
_FEW_LABELS = 21

# Each with where its row stands.
Cells = Sequence[tuple[str, Cell]]


class SeveralLabels(InputError):
    """A row has more labels than one, or none, in a field that was taken for one class."""


def value_of(record: Row, name: str) -> Any:
    """What a label field holds. Some tools leave the field out of a row with no label."""
    value = find_field(record, name, "output")
    # The judge may mean `null` as a label.
    if is_no_value(value) and (not is_line(record) or name.startswith("input.") or is_added(record, name)):
        return None
    # Argilla's flat export.
    if name.endswith(".responses") and (statuses := listed(find_field(record, f"{name}.status"))):
        return [{"value": answer, "status": status} for answer, status in zip(listed(value), statuses, strict=False)]
    return value


def cell_of(value: Any, name: str, where: str, known: Collection[str] = ()) -> Cell:
    """A value that spells one of the `known` labels is that label."""
    if isinstance(value, str) and name_of(value) in known:
        return [name_of(value)]
    return read_cell(value, f"{where}: '{name}'", is_votes=name.endswith(".responses"))


@dataclass(frozen=True)
class Labels:
    """`marks` has each row's labels, or the reason why it has none."""

    names: list[str]
    marks: list[Marks | str]
    multi_label: bool


def read_column(
    cells: Cells, field: str, multi_label: bool, known: Sequence[str], *, is_judged: bool, is_lenient: bool = False
) -> Labels:
    """With `known`, the labels of a trained model, `multi_label` is settled, and any other label is an error."""
    vectors = _as_vectors(cells, field)
    cells = vectors or cells
    stated = (cell for _, cell in cells if isinstance(cell, Chosen) or (vectors and isinstance(cell, dict)))
    multi_label = multi_label or (not known and any(_says_several(cell) for cell in stated))
    plain = {cell for _, cell in cells if isinstance(cell, str)}
    alone = plain | {name for _, cell in cells if isinstance(cell, list) for name in cell} | {*known}
    by_hash = any(part in alone for name in plain if _HASH.search(name) for part in _HASH.split(name))
    # A table has far fewer names than rows.
    names_in = cache(lambda text: _split(text, by_hash or not multi_label))
    marks, places = list[Marks | str](), dict[str, str]()
    for where, cell in cells:
        if isinstance(cell, str):
            if _DAMAGED.match(cell):
                raise InputError(f"{where}: {cell[:60]} is a list or an object that is cut short or damaged. Fix it.")
            cell = names_in(cell) if multi_label else _one_name(cell, names_in(cell), alone, where)
        found = _marks(cell, multi_label, f"{where}: '{field}'")
        marks.append(found)
        for name in found if isinstance(found, dict) else ():
            places.setdefault(name, where)
    _check_names(places, () if is_lenient else known)
    if not known:
        _check_classes(places, sum(isinstance(found, dict) for found in marks), field)
    if not (known or is_judged):
        _check_fillers(places, field)
    return Labels(list(known) or sorted(places), marks, multi_label)


def _says_several(cell: list[str] | Marks) -> bool:
    return sum(cell.values()) != 1 if isinstance(cell, dict) else len(cell) > 1


def _as_vectors(cells: Cells, field: str) -> Cells | None:
    """Lists of one length that hold only 0 and 1 have a place for each label, which is named after that place."""
    lists = [(where, cell) for where, cell in cells if type(cell) is list and cell]
    width = len(lists[0][1]) if lists else 0
    if width > 1 and all(len(cell) == width and {*cell} <= {"0", "1", "true", "false"} for _, cell in lists):
        names = [f"{field.rpartition('.')[2]}_{n}" for n in range(width)]
        if odd := [where for where, cell in cells if cell and isinstance(cell, str)]:
            raise InputError(
                f"{odd[0]}: '{field}' is not a vector of {width} zeros and ones, as in other rows. Fix it."
            )
        return [
            (where, read_flags(dict(zip(names, cell, strict=True)), where) if cell and isinstance(cell, list) else None)
            for where, cell in cells
        ]
    repeating = [where for where, cell in lists if len({*cell}) < len(cell)]
    tagged = [where for where, cell in lists if "O" in cell and any(map(_TOKEN_TAG.fullmatch, cell))]
    scored = [where for where, cell in lists if len(cell) > 1 and any(map(_FRACTION.fullmatch, cell))]
    # A judge may name a label twice now and then.
    if tagged or len(repeating) > max(1, len(lists) / 10) or (repeating and len(lists) < 3):
        raise InputError(
            f"{(tagged or repeating)[0]}: '{field}' repeats its items, as do a tag for each word, a vote for each "
            "annotator, or vectors of uneven lengths. Give a column with each row's label names."
        )
    if scored and 2 * len(scored) > len(lists):
        raise InputError(f"{scored[0]}: '{field}' holds scores, not labels. Give a column with each row's label names.")
    return None


def _split(text: str, by_hash: bool) -> list[str]:
    """A list that went through a spreadsheet, such as `a; b` or `[a, b]`."""
    parts = _SEPARATORS.split(text.strip("[]{}"))
    parts = [piece for part in parts for piece in _HASH.split(part)] if by_hash else parts
    return [name for part in parts if (name := name_of(part.strip().strip("'\"")))]


def _one_name(name: str, parts: list[str], alone: Collection[str], where: str) -> list[str]:
    if len(parts) > 1 and (any(part in alone for part in parts) or name[0] + name[-1] in ("[]", "{}")):
        raise SeveralLabels(
            f"{where}: '{name}' looks like several labels in one cell. Pass --multi-label, or rename it."
        )
    return [name] if name else []


def _marks(cell: list[str] | Marks | Disputed | None, multi_label: bool, place: str) -> Marks | str:
    if isinstance(cell, Disputed):
        return "disputed"
    if cell is None or not (cell or multi_label):
        return "unlabelled"
    marks = cell if isinstance(cell, dict) else dict.fromkeys(cell, True)
    if not multi_label and (count := sum(marks.values())) != 1:
        problem = "several labels in one cell" if count else "an object in which no label applies"
        raise SeveralLabels(f"{place} holds {problem}. Pass --multi-label when training, or leave one label.")
    return marks


def _check_names(places: dict[str, str], known: Sequence[str]) -> None:
    spellings: dict[str, str] = {}
    for name, where in places.items():
        if known and name not in known:
            raise InputError(f"{where}: the model has no label '{name}', only {some(known)}. Fix the row.")
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            raise InputError(f"{where}: the label '{name}' is also spelled '{other}'. Use one spelling.")


def _check_classes(places: dict[str, str], rows: int, field: str) -> None:
    """Refuses what would train, and teach nothing."""
    count, many = len(places), len(places) > _FEW_LABELS
    if many and 2 * sum(bool(_FRACTION.fullmatch(name)) for name in places) > count:
        raise InputError(f"'{field}' holds {count:,} different scores, not labels. Round them to a few steps.")
    if count > MOST_LABELS or (many and 0.9 * rows < count <= rows):
        raise InputError(
            f"'{field}' holds {count:,} different labels in {rows:,} rows. The most is {MOST_LABELS:,}, with a few "
            "rows for each. Check that it is the label field."
        )


def _check_fillers(places: dict[str, str], field: str) -> None:
    """Beside 0 and 1 alone, -1 is more likely the low end of a scale."""
    for filler in ("-1", "-100"):
        if {filler, "0", "1", "2"} <= places.keys() and all(name.isdigit() for name in places.keys() - {filler}):
            raise InputError(
                f"{places[filler]}: '{field}' is {filler}, which Hugging Face datasets write for no label. "
                "Empty those cells, or if it is a class, give it a name."
            )
