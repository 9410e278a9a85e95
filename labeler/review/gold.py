"""A file of right answers, matched to the judge's rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import sqrt
from pathlib import Path
from typing import Any
from unicodedata import normalize

from labeler.comparing.runs import as_text
from labeler.review.fields import ABSENT, Field, output_of
from labeler.review.intervals import exact_interval
from labeler.review.labels import Labels, Row
from labeler.review.sample import UNRECORDED, Sample, counted_as, pairs_in_dialogues
from labeler.tasks.scoring import Record
from labelwright.errors import InputError
from labelwright.files import parse_json
from labelwright.reviews import is_turn, row_key
from labelwright.tables import read_output

_TURN_COLUMNS = ("session_id", "turn_id", "response")
_YES, _NO = ("1", "1.0", "true", "yes", "y"), ("0", "0.0", "false", "no", "n")
_SURE = 0.999


def gold_sample(labels: Labels, path: Path, encoding: str | None, labelled_by: str | None) -> Sample:
    finder, names = _Finder(labels), [field.name for field in labels.fields]
    records = list(read_output(path, [*finder.columns, *names], encoding))
    fields = [field for field in labels.fields if any(_cell(record, field) is not ABSENT for _, record in records)]
    if not fields:
        found = f"It has: {', '.join(records[0][1])}." if records else "It has no rows."
        raise InputError(f"{path} needs a column named as an output field is: {', '.join(names)}. {found}")
    sample, places, unmatched = Sample("gold"), dict[str, str](), []
    for where, record in records:
        if (row := finder.find(record, where)) is None:
            unmatched.append(where)
        elif (answer := _answer(record, fields, where)) is None:
            sample.skipped += 1
        elif row.key not in places:
            places[row.key], sample.answers[row.key] = where, answer
            sample.by[labelled_by or _author(record, labels)] += 1
        elif answer != sample.answers[row.key]:
            raise InputError(f"{where} and {places[row.key]} give one row two different answers. Keep one.")
    if not sample.answers:
        problem = "every answer is empty" if sample.skipped else "no row is among the labels"
        raise InputError(f"{path}: {problem}. Give rows of the same input, each with its right answer.")
    if unmatched:
        sample.warnings.append(f"{counted_as(len(unmatched), 'gold row')} not among the labels: see {unmatched[0]}.")
    _require_same_words(fields, sample, path)
    if _is_in_whole_dialogues(labels, sample):
        sample.in_whole_dialogues = True
        sample.warnings.append(
            "The gold rows come in whole dialogues, so the intervals count each dialogue as one row."
        )
    sample.warnings += _signs_of_picking(labels, fields, sample)
    return sample


class _Finder:
    """By whichever input fields a gold row has, and by `id` only where those leave it open: ids may be positions."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        names = dict.fromkeys(name for row in labels.rows.values() for name in row.input)
        taken = {"id", "split", *(field.name for field in labels.fields)}
        self.columns = list(_TURN_COLUMNS) if labels.task == "esconv" else [name for name in names if name not in taken]
        self._indexes: dict[tuple[str, ...], dict[str, list[tuple[Record, Row]]]] = {}

    def find(self, record: Record, where: str) -> Row | None:
        given = record["input"] if isinstance(record.get("input"), dict) else record
        if is_turn(given):
            return self._labels.rows.get(row_key(given))
        columns, name = tuple(column for column in self.columns if column in given), as_text(record.get("id")).strip()
        if not columns and "id" not in record:
            raise InputError(f"{where}: cannot tell which row it answers. Add `id`, or: {', '.join(self.columns)}.")
        found = self._index(columns).get(_identity(given if columns else record, columns), [])
        if len({row.key for _, row in found}) > 1:
            found = [(line, row) for line, row in found if as_text(line["id"]) == name] or found
        if (count := len({row.key for _, row in found})) > 1:
            raise InputError(f"{where} fits {count:,} rows. Tell them apart with more of: {', '.join(self.columns)}.")
        return found[0][1] if found else None

    def _index(self, columns: tuple[str, ...]) -> dict[str, list[tuple[Record, Row]]]:
        if columns not in self._indexes:
            index = self._indexes[columns] = defaultdict(list)
            for row in self._labels.rows.values():
                for line in (row.line, *row.duplicates):
                    index[_identity(line["input"] if columns else line, columns)].append((line, row))
        return self._indexes[columns]


def _identity(record: Record, columns: tuple[str, ...]) -> str:
    return row_key({name: record.get(name) for name in columns or ("id",)})


def _cell(record: Record, field: Field) -> Any:
    """Under `output` or `labels`, nested or dotted, or else beside the input."""
    for scope in ("output", "labels"):
        if scope in record and (value := field.value_in(record[scope])) is not ABSENT:
            return value
    for name in (f"output.{field.name}", f"labels.{field.name}", field.name):
        if name in record:
            return record[name]
    return field.value_in(record) if field.path else ABSENT


def _answer(record: Record, fields: list[Field], where: str) -> Any:
    cells = [(field, _cell(record, field)) for field in fields]
    cells = [(field, None if cell is ABSENT or not as_text(cell).strip() else cell) for field, cell in cells]
    if record.get("status", "ok") != "ok" and ("output" in record or "labels" in record):
        return None
    if all(cell is None for _, cell in cells):
        if len(fields) == 1 and fields[0].kind == "set":
            raise InputError(f"{where}: {fields[0].name} is empty. Write [] for no label, or remove the row.")
        return None
    values = []
    for field, cell in cells:
        if cell is None and field.is_label and not field.nullable:
            empty = {"flag": "Write 0 for no", "set": "Write [] for no label"}.get(field.kind, "Fill it in")
            raise InputError(f"{where}: {field.name} is empty, though other answers are not. {empty}.")
        if cell is not None or field.nullable:
            values.append((field, None if cell is None else _typed(field, cell, where)))
    return output_of(values)


def _typed(field: Field, cell: Any, where: str) -> Any:
    """People type answers with stray spaces and capitals, and a table holds numbers and lists as text."""
    value = cell
    if field.kind == "flag" and (word := as_text(cell).strip().casefold()) in (*_YES, *_NO):
        value = field.options[word in _YES]
    elif field.kind == "choice":
        value = _option(field, cell)
    elif field.kind == "set":
        items = _parsed(cell)
        if not isinstance(items, list):
            parts = as_text(cell).strip("[] ").replace(";", ",").replace("|", ",").split(",")
            items = [cell] if _option(field, cell) in field.options else [part.strip(" '\"") for part in parts]
        value = sorted((_option(field, item) for item in items if item != ""), key=as_text)
    elif field.kind != "flag":
        value = as_text(cell).strip() if field.kind == "text" else _parsed(cell)
    try:
        field.require(value)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return value


def _option(field: Field, cell: Any) -> Any:
    def plain(value: Any) -> str:
        return " ".join(normalize("NFKC", as_text(_parsed(value))).casefold().split()).rstrip(".")

    if alike := [option for option in field.options if as_text(option) == as_text(cell)]:
        return alike[0]
    are_words = any(isinstance(option, str) for option in field.options)
    own = normalize("NFC", as_text(cell).strip()) if are_words else _parsed(cell)
    return next((option for option in field.options if plain(option) == plain(cell)), own)


def _parsed(cell: Any) -> Any:
    try:
        value = parse_json(cell.strip()) if isinstance(cell, str) else cell
    except ValueError:
        return cell
    return cell if value is None else value


def _author(record: Record, labels: Labels) -> str:
    return f"a model ({record['model']})" if labels.task == "esconv" and record.get("model") else UNRECORDED


def _require_same_words(fields: list[Field], sample: Sample, path: Path) -> None:
    """Gold of 0 and 1 against labels of yes and no would score 0, and pass for a result."""
    for field in (field for field in fields if field.kind in ("choice", "set") and field.options):
        items = [item for answer in sample.answers.values() for item in field.items(field.value_in(answer))]
        if any(items) and not any(item in field.options for item in items):
            raise InputError(
                f"{path}: {field.name} has values such as {as_text(next(filter(None, items)))[:40]!r}, but the judge's "
                f"are {', '.join(map(as_text, field.options[:5]))}. Spell the two alike."
            )


def _is_in_whole_dialogues(labels: Labels, sample: Sample) -> bool:
    """Whether far more of its rows share a dialogue than rows drawn one by one would."""
    count, total = len(sample.answers), len(labels.rows)
    expected = pairs_in_dialogues(labels.order) * count * (count - 1) / max(1, total * (total - 1))
    return pairs_in_dialogues([labels.rows[key] for key in sample.answers]) > 1.25 * expected + 4 * sqrt(expected) + 2


def _signs_of_picking(labels: Labels, fields: list[Field], sample: Sample) -> Iterator[str]:
    def marks(row: Row) -> set[str]:
        return set[str]().union(*(field.marks_in(row.output) for field in fields if field.is_label))

    everywhere = Counter(name for row in labels.order for name in marks(row))
    sampled, count = Counter(name for key in sample.answers for name in marks(labels.rows[key])), len(sample.answers)
    weight = sample.weight([labels.rows[key] for key in sample.answers])
    for name, given in everywhere.most_common():
        confidence = 1 - (1 - _SURE) / len(everywhere)
        low, high = exact_interval(sampled[name] * weight, count * weight, confidence)
        if not low <= (share := given / len(labels.rows)) <= high:
            yield (
                f"The gold rows do not look random: the judge gave {name!r} to {sampled[name] / count:.0%} of them, "
                f"but to {share:.0%} of all rows. Do not trust these figures."
            )
            return
