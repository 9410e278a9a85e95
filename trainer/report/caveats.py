"""What a reader must know before trusting a report's figures."""

from collections import Counter

from labelwright.settings import Eval
from trainer.manifest import Manifest
from trainer.report.wording import Figures
from trainer.rows.examples import UNRECORDED


def meaning_of(sources: Counter[str]) -> str:
    if list(sources) == [UNRECORDED]:
        return (
            "The file does not say who made its labels (--labelled-by records it). "
            "The scores measure agreement with those labels, right or wrong."
        )
    who = " and ".join(name + f" ({count:,} of the rows)" * (len(sources) > 1) for name, count in sources.items())
    return f"The labels were made by {who}. The scores measure agreement with that source, which can itself be wrong."


def warnings_for(report: Figures, model: Manifest, settings: Eval) -> list[str]:
    warnings, test = [], report["test"]
    if test["seen_in_training"]:
        warnings.append(
            f"{test['seen_in_training']:,} of these {report['rows']:,} rows were in training, so the scores are higher "
            "than new rows will get."
        )
    support = {name: figures["support"] for name, figures in report["per_label"].items()}
    for name, label in model.labels.items():
        if label.threshold is None:
            warnings.append(
                f"{name} could not be learned: it is never flagged, and its {support[name]} positives here are missed. "
                "It is left out of macro-F1."
            )
    if few := [f"{name} ({count})" for name, count in support.items() if count < settings.min_positives]:
        remedy = "Label more rows" if model.fields else "Raise sample.size to label more dialogues"
        warnings.append(
            f"Under {settings.min_positives} positives for {', '.join(few)}: read the intervals, not the scores. "
            f"{remedy}."
        )
    if test["model_written"]:
        warnings.append(
            f"{test['model_written']:,} of these {report['rows']:,} rows are model-written turns of the starter set. "
            "Expect lower scores on turns that people typed."
        )
    elif set(report["slices"]) - {"natural"}:
        warnings.append("The overall scores include rewritten turns, which are easier. Judge by the natural turns.")
    if test["cut"]:
        warnings.append(f"{test['cut']:,} rows were longer than the encoder can read, and were cut as in training.")
    return warnings
