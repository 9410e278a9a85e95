"""The model card: the README.md of a model folder."""

import json
from collections.abc import Sequence
from pathlib import Path

from labelwright.files import atomic_write
from trainer import manifest
from trainer.manifest import Manifest
from trainer.report import wording
from trainer.report.wording import Figures

NOT_A_SAFEGUARD = (
    "This is a research aid, not a clinical safeguard. It misses some of what it looks for and flags some harmless "
    "text. Never rely on it to keep a person safe."
)


def write_card(folder: Path, model: Manifest, report: Figures | None = None) -> None:
    """Without a report, the card says that the model has not been scored."""
    labels = [
        [name, label.title, f"{label.positives:,}", wording.threshold(model, name)]
        for name, label in model.labels.items()
    ]
    sources = ", ".join(f"{source} ({count:,} rows)" for source, count in model.labelled_by.items())
    encoders = [model.encoder, model.second.encoder] if model.second else [model.encoder]
    hub_fields = {
        "base_model": encoders if model.second else model.encoder,
        "tags": ["labelwright", "text-classification"],
    }
    sections = [
        "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in hub_fields.items()), "---"]),
        "# Labelwright detector",
        f"**{NOT_A_SAFEGUARD}**",
        "## Data",
        _plain(
            f"Trained with {', '.join(encoders)} and seed {model.seed} on {model.rows:,} rows from {model.groups:,} "
            f"{'groups' if model.fields else 'dialogues'}, in {' and '.join(model.files)}. Labels by {sources}."
        ),
        f"The terms of that data may bind this model too. `{manifest.LEXICAL}` holds words and word pairs from it.",
        _table([["label", "meaning", "positives", "threshold"], *labels]),
        "## Scores",
        *(_scores(report) if report else ["Not scored yet: `trainer eval` fills in this section."]),
        "## Use",
        '```python\nfrom trainer import Detector\n\ndetector = Detector.load("path/to/this/folder")\n'
        'print(detector.check("The text to judge.", context="What it replies to.").scores)\n```',
    ]
    with atomic_write(folder / manifest.CARD) as file:
        file.write(("\n\n".join(sections) + "\n").encode())


def _scores(report: Figures) -> list[str]:
    notes = "\n".join(f"- {_plain(note)}" for note in [report["meaning"], *report["warnings"]])
    return [_plain(wording.scope(report)), *map(_table, wording.tables(report)), notes]


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(_plain, row))} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def _plain(text: str) -> str:
    """Label and file names are the user's text, not Markdown."""
    return "".join(f"\\{character}" if character in "\\`*[]<>|" else character for character in " ".join(text.split()))
