"""Tells an ordered score from classes that are numbered, and puts its levels in order."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

from labelwright.errors import InputError
from labelwright.student import OutputField
from labelwright.terminal import warn
from trainer.data.label_cells import name_of
from trainer.data.task_fields import MOST_LEVELS, Declared

_SCALE_WORDS = re.compile(r"score|rating|stars|level|grade|priority|severity|urgency|점수|별점|평점", re.IGNORECASE)
_CLASS_WORDS = re.compile(r"class|categor|topic|intent|type|code|(?<![a-z])id", re.IGNORECASE)
# 1,000 is a thousand, and no decimal comma.
_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(\.[0-9]+|,[0-9]{1,2})?([eE][-+]?[0-9]{1,2})?")


def is_named_scale(name: str, named: Sequence[str] | None) -> bool:
    """By the fields that the user `named` as ordered, or else by its own name."""
    if named is not None:
        return name in named or name.removeprefix("output.") in named
    return bool(_SCALE_WORDS.search(name) and not _CLASS_WORDS.search(name))


def as_level(value: Any) -> Any:
    """A number, however a spreadsheet spelled it: 2,5 or 2.50 or 2.5E+00. Anything else stays as it is."""
    if not isinstance(value, str) or not _NUMBER.fullmatch(text := normalize("NFKC", value).strip()):
        return value
    return int(number) if (number := float(text.replace(",", "."))).is_integer() else number


def is_ordered(name: str, output: OutputField, declared: Declared, named: Sequence[str] | None) -> bool:
    """Classes are often numbered too, so it takes more than numbers."""
    if named is not None:
        return is_named_scale(name, named)
    if output.kind == "any":
        return False
    if declared.options:
        return declared.is_ordered and None not in output.values.values()
    levels = {label: as_level(value) for label, value in output.values.items()}
    words = [label for label, level in levels.items() if type(level) not in (int, float)]
    numbers = [level for label, level in levels.items() if label not in words]
    if not 2 < len(numbers) <= MOST_LEVELS or len(words) > 2 or _CLASS_WORDS.search(name):
        return False
    is_typical = min(numbers) < 0 or float in map(type, numbers) or (min(numbers) > 0 and max(numbers) == 5)
    if (is_scale := is_typical or is_named_scale(name, None)) and words:
        warn(
            f"'{name}' holds '{words[0]}' among its numbers, so it is read as classes. For a score, empty those cells."
        )
    return is_scale and not words and numbers == list(output.values.values())


def rising(output: OutputField, declared: Declared) -> dict[str, Any]:
    """Its `values`, from the lowest level up."""
    numbers = {name: level for name in output.values if type(level := as_level(name)) in (int, float)}
    listed = [name for name in map(name_of, declared.options) if name in output.values]
    order = sorted(numbers, key=numbers.__getitem__) if len(numbers) >= len(listed) else listed
    if output.kind == "any" or (odd := [name for name in output.values if name not in order]):
        found = "several labels" if output.kind == "any" else f"'{odd[0]}'"
        raise InputError(
            f"--ordered: '{output.name}' holds {found}, but each row needs one number, or a word from its schema's "
            "list, which gives their order. Number its levels."
        )
    return {name: output.values[name] for name in order}
