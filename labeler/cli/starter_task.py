"""`labeler init --input`: a task for the user's own file, whose prompt shows its text and never an id or an answer."""

import json
import re
import shlex
import unicodedata
from argparse import Namespace
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from labeler.tasks.own.shorthands import MOST_LABELS, meanings_of, typed
from labeler.tasks.replies.shape import meaning
from labelwright.errors import InputError
from labelwright.files.pipes import is_stream
from labelwright.schemas.common import Row
from labelwright.tables import is_no_value, read_rows
from labelwright.tables.names import folded

_ROWS_READ = 1000
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+")
_IDS = {"id", "ids", "uid", "uuid", "guid", "idx", "index", "key", "number", "unnamed", "url", "번호", "아이디"}
_ANSWERS = {
    *("label", "labels", "gold", "truth", "target", "answer", "answers", "class", "category", "categories", "intent"),
    *("sentiment", "topic", "tag", "tags", "entities", "spans", "score", "rating", "verdict", "expected", "correct"),
    *("annotation", "annotator", "rationale", "explanation", "reason", "reasoning", "justification", "resolution"),
    *("prediction", "predicted", "output", "정답", "라벨", "레이블", "분류", "카테고리", "근거"),
}
# Texts that are read together.
_PARTS = {"question", "query", "prompt", "response", "context", "passage", "premise", "hypothesis"}
_TEXTS = {
    *("text", "body", "content", "message", "messages", "review", "comment", "sentence", "utterance", "tweet", "post"),
    *("document", "description", "abstract", "article", "transcript", "conversation", "dialogue", "dialog"),
    *("본문", "내용", "문장", "텍스트", "리뷰", "문의", "질문", *_PARTS),
}
# A message with any other key may hold a label of its own.
_MESSAGE_KEYS = {"role", "content", "from", "value", "speaker", "text"}
_HEADINGS = {"title", "subject", "headline", "제목"}
# A template would take these for its own words.
_JINJA_WORDS = {"row", "self", "range", "loop", "true", "false", "none", "not", "and", "or", "if", "else", "in", "is"}
_PLAIN_LABEL = re.compile(r"[^\W\d](?:[\w -]*\w)?")
_NOTES = {
    "labels": "Each row gets one of these, as output.label.",
    "tags": "Each row gets those that apply, as output.tags.",
    "entities": "Each row gets its mentions of these types, with their offsets, as output.entities.",
}


@dataclass(frozen=True)
class _Column:
    name: str
    cells: list[Any]

    @property
    def words(self) -> list[str]:
        return [word.casefold() for word in _WORD.findall(unicodedata.normalize("NFC", self.name))] or [""]

    @property
    def length(self) -> float:
        return fmean(len(str(cell)) for cell in self.cells)

    def is_named(self, names: Collection[str]) -> bool:
        """By its last word: `review_text` is a text, and `review_date` is not."""
        return self.words[-1] in names

    @property
    def is_set_aside(self) -> bool:
        """`label_text` spells a label out."""
        return self.is_named(_IDS) or not _ANSWERS.isdisjoint(self.words)

    def holds(self, labels: Collection[Any]) -> bool:
        """Whether most of its cells are labels, or lists of them."""
        known = set(map(meaning, labels))
        lists = (re.split(r"[,;|]", str(cell).strip("[]")) for cell in self.cells)
        found = zip(self.cells, lists, strict=True)
        hits = sum(meaning(str(cell)) in known or known.issuperset(map(meaning, parts)) for cell, parts in found)
        return 2 * hits > len(self.cells)

    @property
    def is_text(self) -> bool:
        """Not codes, numbers, data, or a few values that come again and again."""
        if all(isinstance(cell, list) for cell in self.cells):
            keys = [item.keys() if isinstance(item, dict) else {""} for cell in self.cells for item in cell]
            return bool(keys) and all(len(each) == 2 and each <= _MESSAGE_KEYS for each in keys)
        if not all(isinstance(cell, str | int | float) for cell in self.cells):
            return False
        texts = [cell for cell in self.cells if isinstance(cell, str) and _is_words(cell)]
        is_varied = self.is_named(_TEXTS) or self.length > 60 or 2 * len(set(texts)) > len(texts)
        return 2 * len(texts) > len(self.cells) and is_varied

    @property
    def is_prose(self) -> bool:
        return fmean(len(str(cell).split()) for cell in self.cells) > 4


def _is_words(cell: str) -> bool:
    text = cell.strip()
    is_code = text.isascii() and " " not in text and bool(re.search(r"[\d@/_]", text))
    is_data = text.startswith(("[{", '["', "['", "[[", "[(", '{"', "{'")) or text == "[]"
    return 2 * sum(map(str.isalpha, text)) > sum(map(str.isdigit, text)) and not (is_code or is_data)


def starter_task(arguments: Namespace, path: Path) -> tuple[str, str]:
    """The text of the task file, and what to tell the user."""
    source, given = arguments.input, [key for key in _NOTES if getattr(arguments, key) is not None]
    if is_stream(source):
        raise InputError("--input must be a file, since the task is to run on it. Save the rows first.")
    named = [*arguments.text_field, *filter(None, [arguments.gold_field])]
    rows = [row for _, row in islice(read_rows(source, named, arguments.encoding), _ROWS_READ)]
    columns = _columns(rows, source, named)
    if given:
        key, labels = given[0], list(meanings_of(given[0], getattr(arguments, given[0]), "labeler init"))
    elif arguments.gold_field:
        key, labels = "labels", _values_of(arguments.gold_field, source, arguments.encoding)
    else:
        raise InputError("name the labels, as in --labels billing,delivery,other, or their column with --gold-field.")
    gold = arguments.gold_field or next((each.name for each in columns if each.holds(labels)), None)
    if arguments.gold_field in arguments.text_field:
        raise InputError(f"{gold} holds the right answers, so the model must not read it. Name another --text-field.")
    shown = arguments.text_field or _text_columns([each for each in columns if each.name != gold], labels, key)
    if not shown:
        names = ", ".join(each.name for each in columns)
        raise InputError(
            f"cannot tell which column of {source} is the text. Name it with --text-field. It has: {names}."
        )
    # A row with none of its text fails at no cost, unless the file has rows that lack some of it.
    filled = {each.name: len(each.cells) for each in columns}
    fullest = max(shown, key=filled.__getitem__)
    is_enough = all(not _is_blank(row.get(fullest)) for row in rows if not all(_is_blank(row.get(n)) for n in shown))
    user = _prompt(shown, fullest if is_enough else None, has_row=any("row" in row for row in rows))
    listed = ", ".join(map(_as_yaml, labels))
    listed = f" [{listed}]" if len(listed) < 100 else "".join(f"\n  - {_as_yaml(label)}" for label in labels)
    text = (
        f"# {_NOTES[key]} To say what each means, write them one under\n"
        f"# another, as in `  {_as_yaml(labels[0])}: what it means`.\n{key}:{listed}\n\n"
        "# Your own instructions, if the labels need any.\n# system: These are messages to an online shop.\n\n"
        "# What the model reads of each row. A column that is not named here is never sent.\n"
        f"user: {json.dumps(user, ensure_ascii=False)}\n"
    )
    return text, _advice(arguments, path, shown, [each.name for each in columns if each.name not in shown], gold)


def _columns(rows: list[Row], source: Path, named: list[str]) -> list[_Column]:
    names = dict.fromkeys(name for row in rows for name in row)
    columns = [_Column(name, [row[name] for row in rows if not _is_blank(row.get(name))]) for name in names]
    if not (columns := [each for each in columns if each.cells]):
        raise InputError(f"{source} has no rows.")
    if missing := set(named) - {each.name for each in columns}:
        known = ", ".join(each.name for each in columns)
        raise InputError(f"{source} has nothing in a column called {min(missing)!r}. It has: {known}.")
    return columns


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and (not cell.strip() or is_no_value(cell)))


def _values_of(column: str, source: Path, encoding: str | None) -> list[Any]:
    """In an order that does not depend on the rows'. Of two spellings of a label, the first is kept."""
    found: dict[str, str] = {}
    for where, row in read_rows(source, [column], encoding):
        if isinstance(cell := row.get(column), dict | list):
            raise InputError(f"{where}: {column} holds more than one label. Name the labels with --tags or --entities.")
        if not _is_blank(cell):
            word = cell.strip() if isinstance(cell, str) else json.dumps(cell)
            found.setdefault(folded(word), re.sub(r"\A(-?\d+)\.0\Z", r"\1", word))
        if len(found) > MOST_LABELS:
            raise InputError(f"{column} has over {MOST_LABELS:,} different values. Name the labels with --labels.")
    return list(meanings_of("labels", sorted(typed(list(set(found.values())))), f"{source}, column {column}"))


def _text_columns(columns: list[_Column], labels: list[Any], key: str) -> list[str]:
    """The first with a text's name, or else the longest, with its title or other half. Others may hold answers."""
    texts = [each for each in columns if each.is_text and not each.holds(labels)]
    # A survey's `Answer` is its text, if nothing else is.
    texts = [each for each in texts if not each.is_set_aside] or [
        each for each in texts if each.is_prose and len(texts) == 1 and not each.is_named(_IDS)
    ]
    if not texts:
        return []
    named = [each for each in texts if each.is_named(_TEXTS)]
    named.sort(key=lambda each: not each.is_named({"text", "body"}))
    main = named[0] if named else max(texts, key=lambda each: (not each.is_named(_HEADINGS), each.length))

    def goes_with_main(column: _Column) -> bool:
        """As `sentence2` does with `sentence1`."""
        is_pair = column.words == main.words or (column.is_named(_PARTS) and main.is_named(_PARTS))
        return key != "entities" and (is_pair or column.is_named(_HEADINGS))

    return [each.name for each in texts if each is main or goes_with_main(each)]


def _prompt(columns: list[str], needed: str | None, *, has_row: bool) -> str:
    lines = []
    for name in columns:
        heading = " ".join(re.sub("[{}]", " ", name).split()) + ": " if len(columns) > 1 else ""
        default = "" if name == needed else " | default('', true)"
        lines.append(f"{heading}{{{{ {_field(name, has_row=has_row)}{default} }}}}")
    return "\n".join(lines)


def _field(column: str, *, has_row: bool) -> str:
    """A column called `row` hides the row. The others are then reached by a spelling that the reader knows them by."""
    if column.isidentifier() and column.isascii() and column.lower() not in _JINJA_WORDS:
        return column
    if not has_row:
        return f"row[{column!r}]"
    name = column.upper() if column.lower() in _JINJA_WORDS else re.sub(r"[\s-]+", "_", column)
    if not name.isidentifier():
        raise InputError(f"a prompt cannot name the column {column!r} beside one called 'row'. Rename either.")
    return name


def _as_yaml(label: Any) -> str:
    is_plain = isinstance(label, str) and _PLAIN_LABEL.fullmatch(label)
    return label if is_plain else json.dumps(label, ensure_ascii=False)


def _advice(arguments: Namespace, path: Path, shown: list[str], unsent: list[str], gold: str | None) -> str:
    output = str(path.with_name(f"{path.stem}.labels.jsonl"))
    encoding = ["--encoding", arguments.encoding] if arguments.encoding else []
    run = ["labeler", "run", str(path), "--input", str(arguments.input), *encoding, "--output", output]
    lines = [f"The model reads: {', '.join(shown)}."]
    if unsent:
        lines[0] += f" It is never sent: {', '.join(unsent)}. --text-field chooses otherwise."
    lines += ["With OPENAI_API_KEY set, run:", f"  {shlex.join(run)}"]
    lines += ["Add --dry-run to see the prompt and the cost first, which needs no key."]
    if gold:
        lines += ["Then score the labels:", f"  {shlex.join(['labeler', 'audit', output, '--gold-field', gold])}"]
    return "\n".join(lines)
