"""A file of questions, as JSON or a table: reads, validates and converts it."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from labeler.netconfig.answers import AnswerType, is_same, typed, with_hint, written
from labeler.tasks.templates.template import RowError
from labelwright.errors import InputError, describe_problems
from labelwright.files import parse_json, write_json
from labelwright.schemas.common import Row, Rows, Text
from labelwright.tables import read_rows, write_rows
from labelwright.terminal import warn

Split = Literal["train", "validation", "test"]
SPLITS = get_args(Split)
_COLUMNS = ("id", "category", "answer_type", "level", "question", "ground_truth", "explanation", "source_files")
_MOST_PROBLEMS_SHOWN = 20


def _answer_type(name: Any) -> Any:
    name = name.strip().lower() if isinstance(name, str) else name
    return "numeric" if name == "number" else name


def _file_names(names: Any) -> Any:
    if not isinstance(names, str):
        return [] if names is None else names
    if names.lstrip().startswith("["):
        return parse_json(names)
    return [name for name in names.split(",") if name.strip()]


class Question(BaseModel):
    """All that a prompt may know. It has no field for the answer, the explanation or the evidence hint."""

    question: Text
    answer_type: Annotated[AnswerType, BeforeValidator(_answer_type)]
    source_files: Annotated[list[Text], BeforeValidator(_file_names)] = []


def question_of(row: Row, model: type[Question] = Question) -> Question:
    try:
        return model.model_validate(row)
    except ValidationError as error:
        raise RowError(describe_problems(error)) from None


def is_given(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and not value.strip())


def right_answer(row: Row, kind: AnswerType) -> Any:
    """Typed, and from the raw value where there is one."""
    for field in ("ground_truth_raw", "ground_truth"):
        if is_given(row.get(field)):
            return field_as_answer(row, field, kind)
    if row.get("ground_truth_raw", "") is None:
        return typed(None, kind)
    raise RowError("there is no `ground_truth` or `ground_truth_raw`")


def field_as_answer(row: Row, field: str, kind: AnswerType) -> Any:
    try:
        return typed(row[field], kind)
    except ValueError as error:
        raise RowError(f"{field}: {error}") from None


class _Evidence(BaseModel):
    metric: str
    scope: dict[str, Any]


class _Entry(Question):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Text
    category: Text
    level: Text
    explanation: str | None = None
    evidence_hint: _Evidence | None = None
    evaluation_method: Literal["exact_match"] | None = None
    split: Split | Literal[""] | None = None


def read_dataset(path: Path, encoding: str | None) -> Rows:
    """Questions that stood in a split come with its name, as `split`."""
    for where, row in read_rows(path, (*_COLUMNS, *SPLITS, "ground_truth_raw", "split"), encoding):
        if "question" in row or not any(isinstance(row.get(split), list) for split in SPLITS):
            yield where, row
            continue
        for split, questions in row.items():
            if split not in SPLITS and not isinstance(questions, list):
                continue
            if not (split in SPLITS and isinstance(questions, list)):
                raise InputError(f"{path}, '{split}': questions go in lists called {', '.join(SPLITS)}. Fix that key.")
            for number, question in enumerate(questions, start=1):
                if not isinstance(question, dict):
                    raise InputError(f"{path}, {split} item {number}: expected an object. Fix or remove it.")
                yield f"{path}, {split} item {number}", question | {"split": split}


def convert(source: Path, encoding: str | None, output: Path | None, split: Split | None) -> str:
    """With no output, only validates. Questions that are in no split go to `split`."""
    rows = _valid_rows(source, encoding)
    for row in rows:
        if name := row.pop("split", None) or split:
            row["split"] = name
    if output is not None:
        is_json = output.suffix.lower() == ".json"
        if not is_json and any("split" in row for row in rows):
            warn(f"{output} has no column for the split, so keep the JSON form too.")
        (_write_json if is_json else write_table)(output, rows)
    types = Counter(Question.model_validate(row).answer_type for row in rows)
    listed = ", ".join(f"{count} {kind}" for kind, count in types.most_common())
    return f"{len(rows)} valid questions ({listed})" + (f": {output}" if output else "")


def _valid_rows(source: Path, encoding: str | None) -> list[Row]:
    rows, problems = [], []
    first_use: dict[str, str] = {}
    for where, row in read_dataset(source, encoding):
        try:
            rows.append(_completed(row))
        except RowError as error:
            problems.append(f"{where}: {error}")
            continue
        if (first := first_use.setdefault(str(row["id"]), where)) != where:
            problems.append(f"{where}: the id {row['id']} is also that of {first}")
    if problems:
        shown = "\n  ".join(problems[:_MOST_PROBLEMS_SHOWN])
        more = ", of which these are the first" if len(problems) > _MOST_PROBLEMS_SHOWN else ""
        raise InputError(f"{source} has {len(problems)} faulty question(s){more}. Fix or remove them.\n  {shown}")
    if not rows:
        raise InputError(f"{source} has no questions. Check that it is the file you meant.")
    return rows


def _completed(row: Row) -> Row:
    """The row, with what it lacks derived from what it has."""
    entry = question_of(row, _Entry)
    kind = entry.answer_type
    answer = right_answer(row, kind)
    raw = row["ground_truth_raw"] if is_given(row.get("ground_truth_raw")) else answer
    text = written(raw, kind)
    if is_given(row.get("ground_truth")):
        if not is_same(field_as_answer(row, "ground_truth", kind), answer, kind):
            raise RowError(f"ground_truth is {row['ground_truth']!r}, but ground_truth_raw gives {text!r}")
        text = written(row["ground_truth"], kind)
    return row | {
        "question": with_hint(entry.question, kind),
        "ground_truth": text,
        "ground_truth_raw": raw,
        "source_files": entry.source_files,
        "evaluation_method": "exact_match",
    }


def _write_json(path: Path, rows: list[Row]) -> None:
    splits: dict[str | None, list[Row]] = {split: [] for split in SPLITS}
    for row in rows:
        splits.setdefault(row.pop("split", None), []).append(row)
    if None in splits and len(splits[None]) < len(rows):
        raise InputError(f"the question {splits[None][0]['id']} has no `split`, but others have. Give --split.")
    write_json(path, splits.get(None, splits))


def write_table(path: Path, rows: list[Row]) -> None:
    lines = [
        {name: row.get(name) for name in _COLUMNS} | {"source_files": ", ".join(row["source_files"])} for row in rows
    ]
    write_rows(path, lambda: iter(lines))
