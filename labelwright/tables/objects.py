"""Python's objects as rows. pandas is used only if the caller has brought it."""

import dataclasses
import json
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from labelwright.errors import InputError
from labelwright.files import parse_json
from labelwright.schemas.common import Row


def is_frame(rows: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(rows, pandas.DataFrame | pandas.Series)


def items_of(given: Any) -> Iterable[Any]:
    """One for each row, whatever holds them."""
    if is_frame(given) and given.ndim == 2:
        names = [str(name) for name in given.columns]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"the DataFrame has two columns called {repeated[0]!r}. Rename one.")
        return (dict(zip(names, cells, strict=True)) for cells in given.itertuples(index=False, name=None))
    if is_frame(given):
        return ({"text": cell} for cell in given)
    if isinstance(given, str | bytes | Mapping | BaseModel | os.PathLike) or not isinstance(given, Iterable):
        raise TypeError(f"`rows` must be a list of dicts or of strings, or a DataFrame, not {type(given).__name__}.")
    return iter(given)


def rows_of(given: Any) -> list[Row]:
    """Copies that hold only what JSON can, so that a row asks the same as it would from a file."""
    rows = []
    for number, item in enumerate(items_of(given), start=1):
        try:
            row = json_safe(item)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"row {number} cannot be written as JSON ({error}). Turn that value into text.") from None
        if not isinstance(row, dict | str | None):
            raise InputError(f"row {number} is of type {type(item).__name__}. Give dicts, or strings.")
        rows.append(row if isinstance(row, dict) else {"text": row})
    return rows


def is_missing(value: object) -> bool:
    """Whether it is what a DataFrame has in an empty cell."""
    pandas = sys.modules.get("pandas")
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or bool(pandas and (value is pandas.NA or value is pandas.NaT))


def json_safe(value: object) -> Any:
    return parse_json(json.dumps(value, default=_plain))


def _plain(value: Any) -> Any:
    if is_missing(value):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):  # Their order changes from one process to the next, and the request with it.
        return sorted(value, key=repr)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    return value.tolist() if hasattr(value, "tolist") else to_jsonable_python(value)
