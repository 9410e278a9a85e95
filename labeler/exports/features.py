"""The columns of a dataset, each with one type in all of its splits, and the names of its classes."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from labeler.exports.bio import OUTSIDE, tag_of, tagged
from labeler.exports.columns import Layout
from labeler.exports.rows import ExportedRows, Marked
from labeler.exports.spans import Quoted
from labeler.quality.values import as_text
from labeler.tasks.replies.spans import span_fields
from labelwright.outputs.provenance import Export
from labelwright.schemas.common import Row
from labelwright.tables.cells import to_json
from labelwright.tables.parquet import groups

# A type that takes longer to spell is an object whose keys are data.
_LONGEST_TYPE = 4000


class Features:
    """`classes` numbers the labels of each column that holds a class or a list of them. Scales and flags keep their
    values, which a class's number would only be taken for.
    """

    def __init__(self, rows: ExportedRows) -> None:
        self.layout = layout = Layout(rows, ["labelled_by", "label_review"])
        self.classes: dict[str, dict[str, int]] = {}
        self._lists: set[str] = set()
        for each in rows.fields:
            has_names = any(isinstance(option, str) for option in each.options)
            if has_names and not each.is_open and (column := layout.labels.get(each.name)):
                self._name(column, map(as_text, each.options), is_list=each.kind == "set")
        for name, values in rows.quotas.items():
            if name in layout.own and all(isinstance(value, str) for value in values):
                self._name(layout.own[name], values, is_list=False)
        self._quoted = quoted = Quoted(span_fields(rows.record.output_schema))
        self.tagged: dict[str, tuple[str, str]] = {}
        for column in quoted.columns:
            start = f"{column}_" * (len(quoted.columns) > 1)
            self.tagged[column] = _, tags = layout.free(f"{start}tokens"), layout.free(f"{start}ner_tags")
            names = (f"{place}-{tag_of(kind)}" for kind in quoted.types(column) for place in "BI")
            self._name(tags, [OUTSIDE, *names], is_list=True)
        self._names = list(self._record(next(rows.labelled())))
        self._types: list[Any] = [pa.null()] * len(self._names)
        for group in groups(map(self.cells, rows.labelled())):
            self._types = list(map(_widened, self._types, zip(*group, strict=True)))
        quoted.odd.clear()
        numbered = {name: pa.list_(pa.int64()) if name in self._lists else pa.int64() for name in self.classes}
        types = (pa.string() if kind is None or not _is_storable(kind) else kind for kind in self._types)
        self.schema = pa.schema((name, numbered.get(name, kind)) for name, kind in zip(self._names, types, strict=True))

    @property
    def described(self) -> Row:
        """As `datasets` keeps them in a Parquet file. It takes each other column's type from the file itself."""
        labels = {name: {"names": list(names), "_type": "ClassLabel"} for name, names in self.classes.items()}
        # Later releases read `Sequence` as `List`, which earlier ones lack.
        return {
            name: {"feature": it, "_type": "Sequence"} if name in self._lists else it for name, it in labels.items()
        }

    def cells(self, row: Marked) -> list[Any]:
        record = self._record(row)
        for name, numbers in self.classes.items():
            if (value := record[name]) is not None:  # A review may be older than the task's list of labels.
                items = value if isinstance(value, list) else [value]
                found = [numbers.setdefault(as_text(item), len(numbers)) for item in items]
                record[name] = found if name in self._lists else next(iter(found), None)
        return list(record.values())

    def batch(self, rows: Sequence[Sequence[Any]], schema: Any) -> Any:
        arrays = [
            pa.array(map(_as_string, values) if kind == pa.string() else values, kind)
            for values, kind in zip(zip(*rows, strict=True), schema.types, strict=True)
        ]
        return pa.record_batch(arrays, schema=schema)

    def describe(self, export: Export) -> None:
        self.layout.describe(export)
        self._quoted.report(export, "The column of spans")

    def _name(self, column: str, names: Iterable[str], *, is_list: bool) -> None:
        self.classes[column] = {name: number for number, name in enumerate(dict.fromkeys(names))}
        self._lists.update([column] * is_list)

    def _record(self, row: Marked) -> Row:
        record = self.layout.record(row)
        for column, names in self.tagged.items():
            record.update(zip(names, tagged(*self._quoted.of(row.line, column), self._quoted.odd), strict=True))
        return record


def _widened(kind: Any, values: Sequence[Any]) -> Any:
    """The type that holds these values too, or None if none does."""
    if kind is None:
        return None
    try:
        schemas = [pa.schema([("", each)]) for each in (kind, pa.array(values).type)]
        wider = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowException, OverflowError, TypeError):
        return None
    # Arrow would make a number of a flag that stands beside a fraction.
    is_mixed = pa.types.is_floating(wider) and any(
        type(v) is bool or (type(v) is int and abs(v) > 2**53) for v in values
    )
    return None if is_mixed or len(str(wider)) > _LONGEST_TYPE else wider


def _is_storable(kind: Any) -> bool:
    """Parquet has no object without keys, and a column of nothing but nulls may as well be text."""
    return not pa.types.is_null(kind) and "struct<>" not in str(kind)


def _as_string(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else to_json(value)
