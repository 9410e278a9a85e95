"""From a table's label columns to a model's fields: the kind of each, its labels, and what those stand for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from labelwright.errors import InputError
from labelwright.files import parse_json
from labelwright.student import Fields, OutputField
from trainer.data.label_cells import Cell, Marks, flag_of, name_of, read_flags
from trainer.data.label_column import Labels, SeveralLabels, cell_of, read_column
from trainer.data.scales import as_level, is_named_scale, is_ordered, rising
from trainer.data.task_fields import Declared

_NULL = name_of(None)
_MOST_GAPS = 0.1


@dataclass(frozen=True)
class LabelColumns:
    """A table's label fields, each with its value in every row. `places` say where those rows stand.

    `is_judged` says that the rows are lines of a run, and `is_text` that the file's format has no numbers of its own.
    """

    places: list[str]
    values: dict[str, list[Any]]
    is_judged: bool
    is_text: bool


@dataclass(frozen=True)
class Expected:
    """What the task or the user says of the label fields. `ordered` names the scales, or is None to leave that open.

    `known` are a trained model's fields. A row may hold no label but theirs, unless `is_lenient`.
    """

    declared: Mapping[str, Declared] = field(default_factory=dict)
    ordered: Sequence[str] | None = None
    known: Sequence[OutputField] = ()
    is_lenient: bool = False
    # Whether a list of several labels is taken at its word, with no --multi-label.
    trusts_lists: bool = False


def read_outputs(
    columns: LabelColumns, fields: Fields, expected: Expected
) -> tuple[list[OutputField], list[frozenset[str] | str]]:
    """The fields, and for each row its labels or the reason why it is left out."""
    names, known = list(columns.values), expected.known
    if len(names) > 1 and (len(known) == 1 if known else _are_flags(columns, expected)):
        read = [_flag_columns(columns, expected)]
    else:
        read = [_column(columns, name, fields, expected) for name in names]
    outputs, by_field, start = list[OutputField](), list[list[list[str] | str]](), 0
    for output, marks in read:
        prefix = f"{output.name}=" if read[1:] else ""
        values = {prefix + name: value for name, value in output.values.items()}
        outputs.append(output.model_copy(update={"start": start, "values": values}))
        start += len(values)
        suffix = f" in '{output.name}'" if read[1:] else ""
        by_field.append(
            [row + suffix if isinstance(row, str) else [prefix + name for name in row if row[name]] for row in marks]
        )
    if len(outputs) > 1 and not known:
        _check_gaps(outputs, by_field)
    return list(known) or outputs, [
        next((each for each in row if isinstance(each, str)), None) or frozenset().union(*row)
        for row in zip(*by_field, strict=True)
    ]


def _check_gaps(outputs: list[OutputField], by_field: list[list[list[str] | str]]) -> None:
    """A row that lacks a field is left out. Where many do, that would tilt what the other fields learn."""
    rows = [row for row in zip(*by_field, strict=True) if any(each and isinstance(each, list) for each in row)]
    for n, output in enumerate(outputs):
        if (gaps := sum(isinstance(row[n], str) for row in rows)) > max(2, _MOST_GAPS * len(rows)):
            raise InputError(
                f"'{output.name}' has no label in {gaps:,} of {len(rows):,} labelled rows. If that means that none "
                "applies, write a word such as none there. If not, train it alone, with --label-field."
            )


def _are_flags(columns: LabelColumns, expected: Expected) -> bool:
    """Whether each column is a label, that holds 0 or 1. A stray value is then an error, and no third class."""
    for name, values in columns.values.items():
        declared = _declared(name, expected)
        if declared.nullable or (declared.options and {*map(flag_of, declared.options)} != {False, True}):
            return False
        filled = Counter(flag_of(value) is None for value in values if not _is_empty(value))
        if filled[True] > min(filled[False], max(2, filled[False] / 100)):
            return False
    # One field has one place in the task's output.
    is_scattered = expected.declared and len({tuple(_path(name, columns)[:-1]) for name in columns.values}) > 1
    return not (expected.ordered or is_scattered)


def _flag_columns(columns: LabelColumns, expected: Expected) -> tuple[OutputField, list[Marks | str]]:
    names, rows = list(columns.values), zip(columns.places, *columns.values.values(), strict=True)
    cells = [(where, read_flags(dict(zip(names, row, strict=True)), where)) for where, *row in rows]
    labels = read_column(cells, "labels", multi_label=True, known=names if expected.known else (), is_judged=True)
    paths = {name: _path(name, columns) for name in labels.names}
    outer = {tuple(path[:-1]) for path in paths.values()}
    path, keys = (
        ([*min(outer)], {n: p[-1] for n, p in paths.items()}) if len(outer) == 1 else ([], {n: n for n in paths})
    )
    flags = _flags([value for values in columns.values.values() for value in values], columns)
    return OutputField(name="labels", kind="any", values=keys, path=path, flags=flags), labels.marks


def _flags(values: Sequence[Any], columns: LabelColumns) -> tuple[Any, Any]:
    """How the rows spell no and yes."""
    spelled = {flag_of(value): typed(value, columns.is_text) for value in values if not _is_empty(value)}
    if False in spelled and True in spelled:
        return spelled[False], spelled[True]
    return (False, True) if any(isinstance(value, bool) for value in spelled.values()) else (0, 1)


def _column(
    columns: LabelColumns, name: str, fields: Fields, expected: Expected
) -> tuple[OutputField, list[Marks | str]]:
    values, is_alone = columns.values[name], len(columns.values) == 1
    own = expected.known[list(columns.values).index(name)] if expected.known else None
    known = ([*own.values] if is_alone else own.classes) if own else []
    declared = Declared.of(own) if own else _declared(name, expected)
    # Beside other fields, to leave one out is an answer too.
    if is_optional := declared.is_optional and not (is_alone or declared.nullable or declared.is_list):
        declared = replace(declared, nullable=True)
    multi_label = declared.is_list or (is_alone and fields.multi_label)
    if columns.is_text and not multi_label and (declared.is_ordered if own else is_named_scale(name, expected.ordered)):
        values = list(map(as_level, values))
    blank, spelled = _blank(values, declared, known, is_alone), {*known, *map(name_of, declared.options)}
    cells = [
        (where, blank if blank is not None and _is_empty(value) else cell_of(value, name, where, spelled))
        for where, value in zip(columns.places, values, strict=True)
    ]

    def read(multi_label: bool) -> Labels:
        return read_column(cells, name, multi_label, known, is_judged=columns.is_judged, is_lenient=expected.is_lenient)

    try:
        labels = read(multi_label)
    except SeveralLabels:
        if own or (is_alone and not (expected.trusts_lists and any(isinstance(cell, list) for _, cell in cells))):
            raise
        labels = read(True)
    output = OutputField(
        name=name.removeprefix("output.") if columns.is_judged else name,
        kind="any" if labels.multi_label else "one",
        values=_values(labels.names, values, declared, columns.is_text),
        path=_path(name, columns),
        is_optional=is_optional,
    )
    objects = [each for each in values if isinstance(each, dict) and each.keys() <= output.values.keys()]
    if labels.multi_label and objects:
        output.flags = _flags([flag for each in objects for flag in each.values()], columns)
    if not own and is_ordered(name, output, declared, expected.ordered):
        output.kind, output.values = "ordered", rising(output, declared)
    return output, labels.marks


def _blank(values: Sequence[Any], declared: Declared, known: Sequence[str], is_alone: bool) -> Cell:
    """What an empty cell says, if it is an answer."""
    if declared.nullable:
        return [_NULL]
    if is_alone:
        return None
    if declared.is_list:
        return []
    is_ticked = list(map(flag_of, {name_of(value) for value in values if not _is_empty(value)})) == [True]
    return next((label for label in known if flag_of(label) is False), "0") if is_ticked else None


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _declared(name: str, expected: Expected) -> Declared:
    return expected.declared.get(name.removeprefix("output."), Declared())


def _path(name: str, columns: LabelColumns) -> list[str]:
    if not columns.is_judged:
        return [name]
    first, *rest = name.split(".")
    return rest if first in ("input", "output") else [first, *rest]


def _values(names: Sequence[str], values: Sequence[Any], declared: Declared, is_text: bool) -> dict[str, Any]:
    """Each label as the schema has it, or else as the rows do."""
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    distinct = {item: None for item in items if isinstance(item, str | int | float)}
    seen = {name_of(item): item for item in reversed(distinct)}
    is_text = is_text or not seen.keys() >= {*names} - {_NULL}  # They were inside objects, or joined.
    found = {name: typed(seen.get(name, name), is_text) for name in names}
    # In a column of 7, 8 and 9a, all are text.
    if is_text and any(isinstance(value, str) for value in found.values()):
        found = {name: name for name in names}
    options = {name_of(option): option for option in (*declared.options, *[None] * declared.nullable)}
    return {name: options.get(name, value) for name, value in found.items()}


def typed(value: Any, is_text: bool) -> Any:
    """As a number or a bool, where it was one: pandas turns 3 into 3.0, and CSV into text."""
    if is_text or not isinstance(value, str):
        with suppress(ValueError):
            if isinstance(parsed := parse_json(name_of(value)), int | float) and name_of(parsed) == name_of(value):
                return parsed
    return value.strip() if isinstance(value, str) else value
