"""A dataset's card: who labelled its rows, what an audit found, and how it is laid out. It quotes no rows."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from labeler.exports.rows import ExportedRows
from labeler.quality.audit.figures import Audit, audit
from labeler.quality.audit.gold import column_sample, gold_sample
from labeler.quality.audit.wording import in_words
from labeler.quality.labels import Labels
from labeler.quality.sample import reviewed_sample
from labelwright.files import digest_of, write_jsonl
from labelwright.outputs.provenance import SHARED_NAME, Export, write_provenance
from labelwright.pages.markdown import plain, table
from labelwright.terminal import known_as

if TYPE_CHECKING:
    from labeler.exports.features import Features

_OWN = {
    True: "from the input",
    False: "the job's notes, and the judge's grounds. They can give the labels away, so do not train on them",
}
_QUOTA = "what the model was asked to write, which it may have missed"
_MARKS = {
    "confidence": "how sure the model or the student was, where nobody reviewed the row",
    "labelled_by": "the model, `student`, or the reviewer",
    "label_review": "`confirmed` or `corrected`, if the row was reviewed",
}


@dataclass(frozen=True)
class Auditing:
    """Where the right answers are: in a file, in a column of the rows or, with neither, in the reviews."""

    gold: Path | None = None
    gold_field: str | None = None
    # The fields of the output that the column answers, if that is not plain.
    fields: Sequence[str] = ()
    labelled_by: str | None = None

    def of(self, rows: ExportedRows) -> Audit | None:
        """Of these very rows, since an output on disk may be from another prompt."""
        if not (self.gold or self.gold_field or rows.reviews):
            return None
        with tempfile.TemporaryDirectory() as folder, known_as(path := Path(folder, "labels.jsonl"), "the export"):
            write_jsonl(path, (line.record() for line in rows.judged()))
            write_provenance(path, rows.record)
            labels = Labels(path)
            if self.gold_field:
                samples = [column_sample(labels, self.gold_field, self.fields, self.labelled_by)]
            elif self.gold:
                samples = [gold_sample(labels, self.gold, None, self.labelled_by)]
            else:
                samples = [reviewed_sample(labels, reviews) for reviews in rows.reviews]
            found = audit(labels, max(samples, key=lambda sample: len(sample.answers)))
        warnings = [each.replace(str(self.gold), self.gold.name) if self.gold else each for each in found.warnings]
        return found.model_copy(update={"warnings": warnings, "wrong": 0, "wrong_rows": []}) if found.sampled else None


def card(folder: Path, rows: ExportedRows, export: Export, features: "Features", how: str, found: Audit | None) -> str:
    files = [{"split": split, "path": f"{split}.parquet"} for split in export.splits]
    # `load_dataset` caches by the folder's name and its configs, and would otherwise serve an earlier export's rows.
    content = "-".join(digest_of(folder / file["path"])[:12] for file in files)
    name = folder.resolve().name
    kinds = ["token-classification"] if features.tagged else ["text-classification"] if features.classes else []
    hub_fields = {
        "pretty_name": name,
        "annotations_creators": ["machine-generated"],
        "task_categories": kinds,
        "tags": ["labelwright", "model-labelled"],
        "configs": [{"config_name": "default", "description": f"Content {content}", "data_files": files}],
    }
    head = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in hub_fields.items() if value)
    sections = [
        "\n".join(["---", *head, "---"]),
        f"# {plain(name)}",
        " ".join(_makers(rows, export)),
        '```python\nfrom datasets import load_dataset\n\ndataset = load_dataset("path/to/this/folder")\n```',
        "## Audit",
        *_audit(found),
        "## Splits",
        table([["split", "rows"], *([split, f"{size:,}"] for split, size in export.splits.items())]),
        f"{plain(how)} Every split is model-labelled, so a score on one is agreement with these labels, not accuracy.",
        "## Columns",
        "\n".join(_columns(rows, features)),
        "## How it was made",
        f"`{SHARED_NAME}` has the task with its prompts and schema, the model's settings, and the cost.",
    ]
    return "\n\n".join(sections) + "\n"


def _makers(rows: ExportedRows, export: Export) -> Iterator[str]:
    yield f"**The labels are model-labelled**, by {plain(rows.model)}."
    if "generated" in next(rows.judged()).extra:
        yield "The texts are model-written too."
    yield f"Of the {export.rows:,} rows, people reviewed {export.reviewed_by_people:,}."
    if export.reviewed_by_models:
        yield f"Models reviewed {export.reviewed_by_models:,}."
    if export.reviewed_by_people or export.reviewed_by_models:
        yield f"Reviewers corrected {export.corrected:,}, and those rows hold their answers."
    if export.by_student:
        yield f"A small model that was distilled from it, the student, answered {export.by_student:,}."
    if export.left_out:
        yield f"Left out: {', '.join(f'{count:,} {reason}' for reason, count in export.left_out.items())}."
    yield "Whatever licence the input has still holds for its text."
    if rows.record.is_masked:
        yield "Personal details were masked automatically, which can miss some."


def _audit(found: Audit | None) -> list[str]:
    if not found:
        return ["**There was no audit.** No random sample of these labels was checked, so their accuracy is unknown."]
    text = in_words(found)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return [
        "These figures are of the labels as they were given, before any correction.",
        f"{fence}text\n{text}\n{fence}",
    ]


def _columns(rows: ExportedRows, features: "Features") -> Iterator[str]:
    layout, meanings = features.layout, {each.name: each.description for each in rows.fields}
    asked = rows.adapter.question(next(rows.judged())) if rows.adapter.stem else layout.own
    for is_asked, meaning in _OWN.items():
        if own := [it for name, it in layout.own.items() if (name in asked) == is_asked and name not in rows.quotas]:
            yield f"- {', '.join(map(plain, own))}: {meaning}."
    added = {layout.own[name]: _QUOTA for name in rows.quotas if name in layout.own}
    added |= {column: meanings.get(name) or "from the task's output" for name, column in layout.labels.items()}
    for column, (tokens, tags) in features.tagged.items():
        added |= {tokens: f"the tokens of {rows.spellings.get(column, column)}", tags: "a BIO tag for each token"}
    for column, meaning in added.items():
        names = ", ".join(f"{number} {name}" for name, number in features.classes.get(column, {}).items())
        yield "- " + plain(f"{column}: {meaning.rstrip('.')}." + f" Classes: {names}." * bool(names))
    yield from (f"- {plain(column)}: {_MARKS[mark]}." for mark, column in layout.marks.items())
