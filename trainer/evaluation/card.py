"""The model card, which is the README.md of a model folder. It quotes no rows."""

import json
from pathlib import Path

from labelwright.files import atomic_write
from labelwright.pages.markdown import plain, table
from labelwright.student import Manifest
from trainer.evaluation import Figures
from trainer.evaluation.dialogues import wording_of
from trainer.evaluation.wording import Wording, threshold
from trainer.model_folder import CARD


def write_card(folder: Path, model: Manifest, report: Figures | None = None) -> None:
    """Without a report, the card says that the model has not been scored."""
    wording, encoders = wording_of(model), model.encoders
    labels = [["label", "positives", "threshold"]] + [
        [f"{name} {label.title}", f"{label.positives:,}", threshold(model, name)]
        for name, label in model.labels.items()
    ]
    sources = ", ".join(f"{source} ({count:,} rows)" for source, count in model.labelled_by.items())
    built_in = ", ".join(model.built_in_labels)
    hub_fields = {
        "base_model": encoders if encoders[1:] else model.encoder,
        "tags": ["labelwright", "text-classification"],
    }
    sections = [
        "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in hub_fields.items() if value), "---"]),
        f"# Labelwright {wording.noun}",
        *(f"**{limit}**" for limit in wording.limits),
        "## Data",
        plain(
            f"Trained with {', '.join(encoders) or model.student} and seed {model.seed} on {model.rows:,} rows from "
            f"{model.groups:,} {wording.groups}, in {' and '.join(model.files)}. Labels by {sources}."
            + (f" It also learned from built-in, model-written rows for {built_in}." if built_in else "")
        ),
        "The terms of that data may bind this model too, and its files can hold words and word pairs from it.",
        table(labels),
        "## Scores",
        *(_scores(wording, report) if report else ["Not scored yet: `trainer eval` fills in this section."]),
        "## Use",
        f"```python\n{_example(model)}\n```",
    ]
    with atomic_write(folder / CARD) as file:
        file.write(("\n\n".join(sections) + "\n").encode())


def _example(model: Manifest) -> str:
    if not (fields := model.fields):
        return (
            'from trainer import Detector\n\ndetector = Detector.load("path/to/this/folder")\n'
            'print(detector.check("The text to judge.", context="What it replies to.").scores)'
        )
    row = dict.fromkeys([fields.text, *fields.more_texts], "The text to label.")
    row |= {fields.context: "What it replies to."} if fields.context else {}
    rows = json.dumps([row], ensure_ascii=False)
    return f'import trainer\n\nmodel = trainer.load("path/to/this/folder")\nprint(model.predict({rows})[0].output)'


def _scores(wording: Wording, report: Figures) -> list[str]:
    notes = "\n".join(
        f"- {plain(note)}" for note in [*wording.findings(report), report["meaning"], *report["warnings"]]
    )
    return [plain(wording.scope(report)), *map(table, wording.tables(report)), notes]
