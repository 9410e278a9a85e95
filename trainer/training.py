"""`trainer train`, and `train` in Python: from labelled rows to a model folder, with whichever student."""

import hashlib
import json
import time
from collections import Counter
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from labelwright.errors import InputError
from labelwright.files import write_json
from labelwright.outputs.lineage import is_up_to_date, snapshot
from labelwright.outputs.provenance import Provenance, provenance_of
from labelwright.settings import Settings
from labelwright.student import LabelInfo, Manifest
from labelwright.terminal import notice, warn
from trainer.data.examples import TrainingData, some
from trainer.data.held_out import Seen
from trainer.data.reviewed import review_recipe
from trainer.data.table_source import TableSource
from trainer.data.turns import TurnSource
from trainer.evaluation.card import write_card
from trainer.model_folder import MANIFEST, SEEN, ModelFolder, current, read_part
from trainer.students import choose_student, student_class
from trainer.students.thresholds import FEWEST_POSITIVES, UNTUNED


def train_model(
    source: TableSource | TurnSource, folder: Path, settings: Settings
) -> tuple[Manifest, TrainingData] | None:
    """The new model and what it learned from, or None if the folder is up to date."""
    source.require(settings)
    student = choose_student(settings.train, source.rows)
    place, config = ModelFolder(folder, source.step, source.files), snapshot(settings, ["train"])
    reviews = review_recipe(source.files[0], source.encoding) if source.files else {}
    config["recipe"] = {"student": student, "seed": settings.seed, "source": source.recipe(settings), **reviews}
    record = place.new_record(source.files, settings=config)
    if is_up_to_date(folder / MANIFEST, record) and current(folder) == folder:
        return None
    data = source.read(settings)
    if data.train.outputs[1:] and student == "token_heads":
        raise InputError(
            "these `train` settings are for token_heads, which learns one field. Set `train.student: classifier`, "
            "or name one field with --label-field."
        )
    return _train_student(student, data, place, settings, record), data


def _train_student(
    name: str, data: TrainingData, folder: ModelFolder, settings: Settings, record: Provenance
) -> Manifest:
    started, manifest = time.monotonic(), _describe(name, data, settings)
    member = student_class(manifest)
    seen = Seen.of(data.examples, data.held_out)
    with folder.claimed(record):
        record.definition = _definition(folder.path, record, data, seen)
        notice(f"Learning from {manifest.rows:,} rows in {manifest.groups:,} groups; {data.train.describe_left_out()}.")
        workdir = folder.workdir(_key(manifest, data, settings))
        student = member.fit(manifest, data.train.examples, data.val, settings, workdir)
        folder.draft.mkdir()
        student.save(folder.draft)
        write_json(folder.draft / SEEN, seen.model_dump())
        write_card(folder.draft, student.manifest)
        folder.adopt_draft(student.manifest, record)
    notice(f"Trained in {time.monotonic() - started:.0f} s.")
    return student.manifest


def _describe(student: str, data: TrainingData, settings: Settings) -> Manifest:
    examples, labels = data.examples, {}
    positives = Counter(name for example in examples for name in example.labels)
    for name in data.train.names:
        # A table's answer must say yes or no, and no would be wrong on every row.
        is_always_given = bool(data.fields) and positives[name] == len(examples)
        learnable = is_always_given or 0 < positives[name] < len(examples)
        is_built_in = not data.fields and name == settings.crisis_label([name])
        if is_always_given:
            warn(f"{name} has no negative rows, so the model will give it to any text.")
        elif not learnable and not is_built_in:
            lacking = "negative" if positives[name] else "positive"
            warn(f"{name} has no {lacking} rows, so it cannot be learned and its scores are undefined.")
        known = data.known_labels.get(name)
        labels[name] = LabelInfo(
            title=known.name if known else "",
            critical=bool(known and known.critical),
            positives=positives[name],
            threshold=UNTUNED if learnable else None,
        )
    if few := [f"{name} ({positives[name]})" for name in labels if 0 < positives[name] < FEWEST_POSITIVES]:
        warn(
            f"Under {FEWEST_POSITIVES} rows to learn from for {some(few)}: expect these to be missed. Label more rows."
        )
    return Manifest(
        # An earlier Labelwright would take several fields for one, and read only the first text.
        version=3 if data.train.outputs[1:] or (data.fields and data.fields.more_texts) else 2,
        student=student,
        labels=labels,
        fields=data.fields,
        output_fields=data.train.outputs,
        context_turns=settings.turns.context,
        files=[path.name for path in data.files],
        rows=len(examples),
        groups=len({example.group for example in examples}),
        labelled_by=Counter(example.labelled_by for example in examples),
        seed=settings.seed,
    )


def _definition(folder: Path, record: Provenance, data: TrainingData, seen: Seen) -> str:
    """The old model's, if it may be replaced with no copy: one of other data cannot be made again."""
    source = json.dumps([list(record.inputs), data.fields and data.fields.labels])
    before = provenance_of(folder / MANIFEST).definition
    with suppress(InputError, OSError):
        if before.startswith(source) and seen.covers(read_part(folder / SEEN, Seen)):
            return before
    return f"{source} {' '.join(record.inputs.values())}"


def _key(manifest: Manifest, data: TrainingData, settings: Settings) -> str:
    """Of all that a student is given."""
    meanings = {name: [label.definition, label.premise] for name, label in data.known_labels.items()}
    rows = [
        [astuple(row.passage), sorted(row.labels), row.group, row.origin, row.evidence, row.evidence_label]
        for row in data.examples
    ]
    given = [manifest.model_dump(exclude={"files", "labelled_by"}), settings.train.model_dump(), meanings]
    gold = [[row.gold, None if row.taught is None else sorted(row.taught)] for row in data.examples]
    return hashlib.sha256(json.dumps([given, len(data.val), rows, gold]).encode()).hexdigest()[:16]
