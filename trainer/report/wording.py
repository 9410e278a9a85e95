"""The report's figures as text: for the terminal, the model card and the page."""

from collections.abc import Sequence
from typing import Any

from trainer.manifest import Manifest

Figures = dict[str, Any]


def figure(figures: Figures, name: str) -> str:
    if figures[name] is None:
        return "undefined"
    low, high = figures[f"{name}_ci"]
    return f"{figures[name]:.2f} ({low:.2f}-{high:.2f})"


def origin_name(report: Figures, origin: str) -> str:
    """In the rows, `natural` only means not rewritten. A reader takes it to mean that people typed them."""
    if origin != "natural" or not (written := report["test"]["model_written"]):
        return origin
    return "model-written" if written == report["slices"][origin]["rows"] else "partly model-written"


def headlines(report: Figures) -> list[list[str]]:
    """Rows of a name, the detector's figure and the baseline's."""
    rows = []

    def add(title: str, *path: str) -> None:
        sides = [report, report["baseline"]]
        for key in path[:-1]:
            sides = [side[key] for side in sides]
        rows.append([title, *(figure(side, path[-1]) for side in sides)])

    labels, counted = report["model"]["labels"], report["macro_over"]
    add(
        "macro-F1" + (f" over {len(counted)} of {len(labels)} labels" if len(counted) < len(labels) else ""), "macro_f1"
    )
    if report["any_label"] is None:
        add("accuracy", "accuracy")
    else:
        add("micro-F1", "micro_f1")
    natural = origin_name(report, "natural")
    for name in (name for name, label in labels.items() if label["critical"]):
        add(f"{name} recall (critical)", "per_label", name, "recall")
        if "natural" in report["slices"] and len(report["slices"]) > 1:
            add(f"{name} recall on {natural} turns alone", "slices", "natural", "per_label", name, "recall")
    for origin, title, name in (
        ("natural", f"{natural} turns: any-violation F1", "f1"),
        ("injected", "injected turns: share caught", "recall"),
        ("control", "harmless controls: share flagged", "false_alarm_rate"),
    ):
        if origin in report["slices"]:
            add(title, "slices", origin, "any_label", name)
    return rows


def label_rows(figures: Figures) -> list[list[str]]:
    return [
        [name, *(figure(label, key) for key in ("precision", "recall", "f1")), str(label["support"])]
        for name, label in figures["per_label"].items()
    ]


def tables(report: Figures) -> list[list[list[str]]]:
    return [
        [["", "detector", "TF-IDF baseline"], *headlines(report)],
        [["label", "precision", "recall", "F1", "positives"], *label_rows(report)],
    ]


def scope(report: Figures) -> str:
    unit = "groups" if report["model"]["fields"] else "dialogues"
    left_out = sum(report["test"]["left_out"].values())
    return (
        f"{report['rows']:,} rows from {report['groups']:,} {unit} in {report['test']['file']}"
        f"{f'; {left_out:,} failed rows left out' if left_out else ''}. Brackets hold 95% intervals."
    )


def threshold(model: Manifest, name: str) -> str:
    if (value := model.labels[name].threshold) is None:
        return "not learned"
    return "highest score" if model.single_label else f"{value:.2f}"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def plain_text(report: Figures) -> str:
    return "\n\n".join([scope(report), *map(aligned, tables(report)), report["meaning"]])
