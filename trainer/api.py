"""`train`: `trainer train --input` from Python, for a file or for rows in memory."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from labelwright.errors import InputError, require_extras
from labelwright.files import write_jsonl
from labelwright.home import expand_home
from labelwright.schemas.common import Row, Schema
from labelwright.settings import Settings, load_settings
from labelwright.tables.objects import json_safe, rows_of
from labelwright.terminal import known_as
from trainer.commands import report_held_out
from trainer.data.plain_fields import FieldFlags
from trainer.data.table_source import TableSource
from trainer.evaluation.evaluating import TestData
from trainer.inference.api import Model, load
from trainer.training import train_model

_FLAG = re.compile(r"--(text|label|context|group)-field|--(ordered|encoding|multi-label)\b")


def train(
    rows: Any,
    output_dir: str | Path,
    *,
    text: str | Sequence[str] | None = None,
    label: str | Iterable[Any] | None = None,
    multi_label: bool = False,
    ordered: str | Sequence[str] | None = None,
    context: str | None = None,
    group: str | None = None,
    schema: Schema | None = None,
    held_out: Any = None,
    gold: Any = None,
    labelled_by: str | None = None,
    encoding: str | None = None,
    seed: int | None = None,
    config: str | Path | Settings | None = None,
) -> Model:
    """Train a model into `output_dir`, and return it. The same call again resumes, or finds the model up to date.

    `rows` are a file, a DataFrame, dicts, or strings whose labels are in `label`. `held_out` rows take the place of the
    test share: their texts are not learned from, and scoring them is left to the caller. `schema` is the JSON Schema of
    the task that gave the labels. `gold` are random rows that people labelled, which show that teacher's mistakes.
    """
    if not isinstance(output_dir, str | os.PathLike):
        raise TypeError("`output_dir` must be a folder's name. For a list of strings, give their labels as `label=`.")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # As the command does.
    if not isinstance(config, Settings):
        config = load_settings(expand_home(config) if config else None, calls_model=False)
    settings = config if seed is None else config.model_copy(update={"seed": seed})
    folder, is_copy = expand_home(output_dir), not _is_path(rows)
    held_out, gold = (each if each is None or _is_path(each) else rows_of(each) for each in (held_out, gold))
    if is_copy:
        rows = rows_of(rows)
        are_strings = all(row.keys() == {"text"} for row in rows)
        if label is not None and not isinstance(label, str) and (are_strings or hasattr(label, "dtype")):
            rows, label = _with_labels(rows, label), "label"
    flags = FieldFlags(_names(text) or (), _names(label) or (), context, group, multi_label, _names(ordered))
    try:
        with ExitStack() as stack:
            path, apart = (
                _as_file(rows, "rows", stack),
                None if held_out is None else _as_file(held_out, "held_out", stack),
            )
            by_people = None if gold is None else _as_file(gold, "gold", stack)
            source = TableSource(path, flags, labelled_by, encoding, schema, apart, is_copy, by_people)
            if (trained := train_model(source, folder, settings)) and trained[1].held_out and not apart:
                report_held_out(
                    folder, TestData(path, labelled_by, encoding, "skip", by_people), settings, is_beside=True
                )
    except InputError as error:
        raise InputError(_FLAG.sub(_as_argument, str(error))) from None
    except ModuleNotFoundError:
        require_extras("train")
        raise
    return load(folder)


def _is_path(rows: Any) -> bool:
    return isinstance(rows, str | os.PathLike)


def _names(given: Any) -> list[str] | None:
    return None if given is None else [given] if isinstance(given, str) else list(map(str, given))


def _with_labels(rows: list[Row], labels: Iterable[Any]) -> list[Row]:
    if len(values := json_safe(list(labels))) != len(rows):
        raise InputError(f"there are {len(rows):,} texts and {len(values):,} labels. Give one label for each.")
    return [row | {"label": value} for row, value in zip(rows, values, strict=True)]


def _as_file(rows: Any, name: str, stack: ExitStack) -> Path:
    """Rows in memory are read as the command would read a file of them."""
    if _is_path(rows):
        return expand_home(rows)
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"{name} from Python")
    write_jsonl(copy, rows)
    stack.enter_context(known_as(copy, f"`{name}`"))
    return copy


def _as_argument(flag: re.Match[str]) -> str:
    return "`multi_label=True`" if flag[2] == "multi-label" else f"`{flag[1] or flag[2]}=`"
