"""Finds the text and label fields that were not named, where the rows and their stamp make them plain."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from labelwright.errors import InputError
from labelwright.labels.lines import leaves
from labelwright.labels.splits import NOT_TEXT, columns_in_prompts
from labelwright.outputs.provenance import provenance_of
from labelwright.schemas.common import Row
from labelwright.schemas.label_line import is_line
from labelwright.student import Fields
from labelwright.tables.names import folded
from labelwright.terminal import notice
from trainer.data.examples import some
from trainer.data.exports import read_export
from trainer.data.label_cells import name_of
from trainer.data.label_column import MOST_LABELS
from trainer.data.table_fields import generated_text
from trainer.data.task_fields import MOST_LEVELS, Declared

_SURVEYED_ROWS = 5000
_LONGEST_LABEL = 80
_USUAL = Fields(text="text", labels=["label"])

Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class FieldFlags:
    """What the user says of a table. `ordered` is None to leave the scales to be found."""

    text: Sequence[str] = ()
    labels: Sequence[str] = ()
    context: str | None = None
    group: str | None = None
    multi_label: bool = False
    ordered: Sequence[str] | None = None


def choose_fields(path: Path, flags: FieldFlags, declared: Mapping[str, Declared], encoding: str | None) -> Fields:
    texts, labels, skipped = list(flags.text), list(flags.labels), list[str]()
    if not (texts and labels):
        asked = Fields(text=[*texts, _USUAL.text][0], labels=labels or _USUAL.labels)
        records = (record for _, record in read_export(path, asked, [asked.text, *asked.labels], encoding))
        rows = list(islice((row for row in records if not is_line(row) or row["status"] == "ok"), _SURVEYED_ROWS))
        if not rows:
            raise InputError(f"{path} has no labelled rows. Label more, or check the path.")
        if not labels:
            labels, skipped = _labels(path, rows, declared)
        texts = texts or _texts(path, rows, {*labels, flags.context, flags.group})
        left = f" Not learned, having no closed set of values: {some(skipped)}." if skipped else ""
        notice(f"Learning {some(labels)} from {' and '.join(texts)}.{left}")
    return Fields(
        text=texts[0],
        more_texts=texts[1:],
        labels=list(dict.fromkeys(labels)),
        skipped=skipped,
        context=flags.context,
        group=flags.group,
        multi_label=flags.multi_label or len({*labels}) > 1,
    )


def _columns(objects: Iterable[Any]) -> Columns:
    columns: Columns = {}
    for each in objects:
        for name, value in leaves(each):
            columns.setdefault(name or "output", []).extend([] if value in (None, "") else [value])
    return columns


def _labels(path: Path, rows: list[Row], declared: Mapping[str, Declared]) -> tuple[list[str], list[str]]:
    """The fields to learn, and those that cannot be."""
    added = export.labels.values() if (export := provenance_of(path).export) else ()
    if not is_line(rows[0]) and not added:
        usual = [name for name in {key for row in rows for key in row} if folded(name) in ("label", "labels")]
        usual = usual or ["annotations"] * (rows[0].keys() >= {"data", "annotations"})  # Label Studio's.
        if len(usual) != 1:
            raise _say_which(path, "label", "--label-field", list(_columns(rows)))
        return usual, []
    columns = _columns({name: row.get(name) for name in added} or row.get("output") for row in rows)
    listed = [name for name in columns if declared.get(name, Declared()).options]
    if isinstance(generated := rows[0].get("generated"), dict):
        usual = ["label"] if "label" in rows[0]["input"] else []
        if not (labels := list(generated.get("quota") or listed or usual)):
            raise _say_which(path, "label", "--label-field", list(rows[0]["input"]))
        return labels, []
    # Beside fields that do list their values, a string that does not is a reason or a quote, however few they are.
    free = [name for name, field in declared.items() if listed and field.type in ("string", "number")]
    labels = [name for name in columns if name in listed or (name not in free and _is_closed(columns[name]))]
    if not labels:
        raise InputError(
            f"{path}: no field of its output ({some(list(columns))}) has a closed set of values, and free text cannot "
            "be learned. If one does hold labels, name it with --label-field."
        )
    return labels, [name for name in columns if name not in labels]


def _is_closed(values: list[Any]) -> bool:
    """Whether a few short values recur."""
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if not items or any(isinstance(item, dict | list) for item in items):
        return False
    names = set(map(name_of, items))
    most = MOST_LABELS if any(isinstance(item, str) for item in items) else MOST_LEVELS
    return len(names) <= min(most, max(2, len(items) / 4)) and max(map(len, names)) <= _LONGEST_LABEL


def _texts(path: Path, rows: list[Row], taken: set[str | None]) -> list[str]:
    if is_line(rows[0]) and "generated" in rows[0]:
        written = {n: values for n, values in _columns(map(generated_text, rows)).items() if n not in taken}
        return sorted(written, key=lambda name: sum(len(str(value)) for value in written[name]))[-1:] or [_USUAL.text]
    columns = _columns(row["input"] if is_line(row) else row for row in rows)
    record = provenance_of(path)
    marks = record.export.marks.values() if record.export else ()
    names = [name for name in columns if name not in (*NOT_TEXT, *taken, *marks)]
    if (is_line(rows[0]) or marks) and (shown := columns_in_prompts(record, names)):
        return shown
    texts = [name for name in names if any(map(_has_words, columns[name]))]
    texts = [name for name in texts if folded(name.removeprefix("data.")) == _USUAL.text] or texts
    if not texts:
        raise InputError(
            f"{path} has no field with words in it to learn from. Check it, or name one with --text-field."
        )
    if texts[1:]:
        raise _say_which(path, "text", "--text-field", names)
    return texts


def _has_words(value: Any) -> bool:
    return isinstance(value, str) and any(map(str.isalpha, value))


def _say_which(path: Path, what: str, flag: str, names: list[str]) -> InputError:
    return InputError(f"{path} does not say which field is the {what}. Give {flag} one or more of: {some(names)}.")
