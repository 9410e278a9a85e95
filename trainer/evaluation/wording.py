"""The report's figures as text, for the terminal, the model card and the page. A `part` holds those of one field."""

from collections.abc import Sequence
from functools import reduce
from operator import getitem
from typing import get_args

from labelwright.schemas.status import Status
from labelwright.settings import Eval
from labelwright.student import LabelInfo, Manifest
from labelwright.terminal import table
from trainer.data import rows_of
from trainer.data.examples import some
from trainer.evaluation import MEASURES, TFIDF, Figures
from trainer.evaluation.advice import cautions, next_step, next_step_by_people
from trainer.evaluation.sources import PEOPLE, teacher_of
from trainer.inference.scoring import CUT_ROWS

Cells = list[list[str]]

TRIVIAL = "best fixed answer"
_TITLES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "mae": "mean absolute error",
    "within_one": "within one level",
    "kappa": "quadratic kappa",
}
# A terminal shows all the labels of a field that has no more than this, and else the weakest.
_MOST_LABELS, _WEAKEST_LABELS = 20, 10


def figure(figures: Figures, name: str, digits: int = 2) -> str:
    if (value := figures[name]) is None:
        return "undefined"
    low, high = figures[f"{name}_ci"]
    while value < 1 <= round(value, digits) and digits < 6:  # Nearly all is not all.
        digits += 1
    return f"{value:z.{digits}f} ({low:z.{digits}f}{' to ' if round(low, digits) < 0 else '-'}{high:z.{digits}f})"


def title_of(measure: str, teacher: str | None, *, name_always: bool = False) -> str:
    if teacher and measure == "accuracy":
        return f"agrees with {teacher}"
    return _TITLES[measure] + (f" against {teacher}" if teacher and name_always else "")


def parts_of(report: Figures) -> list[Figures]:
    return list(report.get("fields", {"": report}).values())


def _is_against_corrected_teacher(report: Figures) -> bool:
    return bool(report["model"].get("corrects") and teacher_of(report["test"]["labelled_by"]))


def weakest_first(part: Figures) -> list[str]:
    """Labels that these rows cannot score come last."""
    f1 = {name: figures["f1"] for name, figures in part["per_label"].items()}
    return sorted(f1, key=lambda name: (f1[name] is None, f1[name] or 0))


class Wording:
    """Suits any labels. A subclass adds what its kind of rows needs."""

    template = "page.html.jinja"
    limits: Sequence[str] = ()
    more_rows = "Label more rows"

    def __init__(self, model: Manifest) -> None:
        self.model, kind = model, rows_of(model)
        self.noun, self.groups = kind.model_noun, kind.group_noun

    def labels_of(self, part: Figures) -> dict[str, LabelInfo]:
        (field,) = (field for field in self.model.outputs if field.name == part["field"])
        return {name: self.model.labels[label] for name, label in zip(field.classes, field.values, strict=True)}

    def headline(self, part: Figures, title: str, *path: str) -> list[str]:
        """A name, and the figure of the student, of TF-IDF if there is one, and of the best fixed answer."""
        *outer, name = path
        digits = 3 if reduce(getitem, outer[:2] if "slices" in outer else [], part)["rows"] >= 1000 else 2
        sides = [part, part["baseline"]] if part["baseline"]["name"] == TFIDF else [part]
        trivial = figure(part["trivial"], name, digits) if path[0] in part["trivial"] else ""
        return [title, *(figure(reduce(getitem, outer, side), name, digits) for side in sides), trivial]

    def measures(self, report: Figures, part: Figures) -> Cells:
        """The headline first. With labels from several sources, it is given for each before all are pooled."""
        teacher, headline, rows = teacher_of(report["test"]["labelled_by"]), part["measure"], []
        for source, own in part["by_source"].items():
            title = f"{title_of(headline, source, name_always=True)}, {own['rows']:,} rows"
            rows.append(self.headline(own, title, headline))
        labels, counted = len(part["per_label"]), len(part["macro_over"])
        for measure in MEASURES[part["kind"]]:
            title = title_of(measure, teacher)
            title += f" over {counted:,} of {labels:,} labels" if measure == "macro_f1" and counted < labels else ""
            rows.append(self.headline(part, title + ", all rows" * bool(part["by_source"]), measure))
        if own := part["without_repeats"]:
            rows.append(self.headline(own, f"{title_of(headline, teacher)} without repeats", headline))
        return rows

    def headlines(self, report: Figures, part: Figures) -> Cells:
        heads = [self.noun, *([TFIDF] if part["baseline"]["name"] == TFIDF else []), TRIVIAL]
        return [[part["field"] if self.model.fields else "", *heads], *self.measures(report, part)]

    def by_label(self, part: Figures, *, briefly: bool = False) -> Cells:
        names, head = list(part["per_label"]), part["field"] if self.model.fields else "label"
        if briefly and len(names) > _MOST_LABELS:
            names, head = weakest_first(part)[:_WEAKEST_LABELS], f"{head}: weakest {_WEAKEST_LABELS} of {len(names):,}"
        rows = [[head, "precision", "recall", "F1", "positives"]]
        for name in names:
            label = part["per_label"][name]
            rows.append([name, *(figure(label, key) for key in ("precision", "recall", "f1")), f"{label['support']:,}"])
        return rows

    def fixed_answer(self, part: Figures) -> str:
        """The one that is best by the headline measure."""
        answer = part["trivial"]["answers"][part["measure"]]
        return "always every label" if part["kind"] == "any" else f"always {answer[0]}"

    def scope(self, report: Figures) -> str:
        rows, groups, left_out = report["rows"], report["groups"], report["test"]["left_out"]
        is_failed = left_out.keys() <= {*get_args(Status)}
        others = f"; {sum(left_out.values()):,} {'failed' if is_failed else 'unusable'} rows left out" * bool(left_out)
        grouped = f" from {groups:,} {self.groups}" if groups < rows or not self.model.fields else ""
        return f"{rows:,} rows{grouped} in {report['test']['file']}{others}. Brackets hold 95% intervals."

    def findings(self, report: Figures) -> list[str]:
        """Sentences that go with the tables."""
        found = []
        if _is_against_corrected_teacher(report):
            found.append(
                "It learned to correct its teacher, so lower agreement with the teacher's labels is intended. "
                "Go by its agreement with people."
            )
        if "fields" in report:
            found.append(f"The share of rows in which every field matches its label is {figure(report, 'accuracy')}.")
        if curve := parts_of(report)[0]["learning_curve"]:
            field = f", for {parts_of(report)[0]['field']}" * ("fields" in report)
            found.append(f"{curve['conclusion']} That is the learning curve of a quicker stand-in model{field}.")
        return found

    def tables(self, report: Figures, *, briefly: bool = False) -> list[Cells]:
        return [
            cells
            for part in parts_of(report)
            for cells in (self.headlines(report, part), self.by_label(part, briefly=briefly))
        ]

    def plain_text(self, report: Figures) -> str:
        tables = (table(rows, indent=0) for rows in self.tables(report, briefly=True))
        return "\n\n".join([self.scope(report), *tables, "\n".join([*self.findings(report), report["meaning"]])])

    def warnings(self, report: Figures, settings: Eval) -> list[str]:
        warnings, test, parts = [], report["test"], parts_of(report)
        if test["seen_in_training"]:
            warnings.append(
                f"{test['seen_in_training']:,} of these {report['rows']:,} rows were in training, so the scores are "
                "higher than new rows will get."
            )
        elif test["repeats"]:
            warnings.append(
                f"{test['repeats']:,} of these {report['rows']:,} rows repeat the text of a training row. "
                + ("Go by the score without repeats." if parts[0]["without_repeats"] else "New text is untested.")
            )
        if PEOPLE in parts[0]["by_source"]:
            warnings.append("Unless people's rows were drawn at random, their score does not hold for the others.")
        for part in parts:
            own = cautions(part, self.labels_of(part), settings.min_positives, self.more_rows)
            warnings += [f"{part['field']}: " * (len(parts) > 1) + caution for caution in own]
        return warnings + ([CUT_ROWS.format(test["cut"])] if test["cut"] else [])

    def next_step(self, report: Figures, settings: Eval) -> str:
        """For the field that needs it most."""
        if report["test"]["seen_in_training"] or 2 * report["test"]["repeats"] > report["rows"]:
            return "Score it on rows that training did not see before you decide."
        parts = parts_of(report)
        step_of = next_step_by_people if _is_against_corrected_teacher(report) else next_step
        steps = {part["field"]: step_of(part) for part in parts}
        rank, step = min(steps.values())
        fields = [name for name in steps if steps[name] == (rank, step)]
        return step if len(fields) == len(parts) else f"For {some(fields, 3)}: {step[0].lower()}{step[1:]}"


def learned_labels(model: Manifest) -> Cells:
    """For a terminal: of many labels, only the rarest."""
    names, head = list(model.labels), "label"
    if len(names) > _MOST_LABELS:
        head = f"label: rarest {_WEAKEST_LABELS} of {len(names):,}"
        names = sorted(names, key=lambda name: model.labels[name].positives)[:_WEAKEST_LABELS]
    rows = [[name, f"{model.labels[name].positives:,}", threshold(model, name)] for name in names]
    return [[head, "positives", "threshold"], *rows]


def threshold(model: Manifest, name: str) -> str:
    if (value := model.labels[name].threshold) is None:
        return "not learned"
    is_exclusive = model.single_label or any(f.is_exclusive and name in f.values for f in model.output_fields)
    return "highest score" if is_exclusive else f"{value:.2f}"
