"""The report as a page: the tables and charts of each field, laid out for the template."""

from collections import Counter
from pathlib import Path

from labelwright.pages import write_page
from labelwright.pages.chart import Axis, Chart, Point, Series
from labelwright.pages.learning import learning_chart
from labelwright.statistics import exact_interval
from labelwright.student import Manifest
from trainer.evaluation import TFIDF, Figures
from trainer.evaluation.dialogues import wording_of
from trainer.evaluation.sources import teacher_of
from trainer.evaluation.wording import Cells, Wording, figure, parts_of, title_of, weakest_first

# As many as fit across a phone.
_MOST_IN_MATRIX = 8
_MOST_IN_OWN_ORDER = 12
_MOST_CURVES = 30
_NOTABLE_GAP = 0.05


def write_report_page(path: Path, model: Manifest, report: Figures) -> None:
    wording = wording_of(model)
    fields = [FieldView(wording, report, part) for part in parts_of(report)]
    write_page(path, "trainer.evaluation", wording.template, report=report, wording=wording, fields=fields)


class FieldView:
    def __init__(self, wording: Wording, report: Figures, part: Figures) -> None:
        self.part, self.name, self._wording = part, part["field"], wording
        self.headlines, self._labels = wording.headlines(report, part), wording.labels_of(part)
        self.is_sorted = len(self._labels) > _MOST_IN_OWN_ORDER
        self._order = weakest_first(part) if self.is_sorted else list(self._labels)
        self._errors = [cell for cell in part["confusion"] if cell["label"] != cell["given"]]

    def cards(self) -> list[tuple[str, str, list[str]]]:
        """The headline figure with its baselines, for each source of labels."""
        cards = []
        for row, own in zip(self.headlines[1:], self.part["by_source"].values() or [self.part], strict=False):
            title, ours, *tfidf, trivial = row
            fixed = self._wording.fixed_answer(self.part | own)
            lines = [f"{fixed}: {trivial.split()[0]}", *(f"TF-IDF alone: {each.split()[0]}" for each in tfidf)]
            cards.append((title + ", lower is better" * (self.part["measure"] == "mae"), ours, lines))
        return cards

    def by_label(self, figures: Figures, baseline: Figures) -> Cells:
        """Of the field, or of one of its slices."""
        has_tfidf = self.part["baseline"]["name"] == TFIDF
        # Past the labels of the confusion table, this column does its work.
        has_rivals = len(self._labels) > _MOST_IN_MATRIX
        rivals = {
            cell["label"]: f"{cell['given']} ({cell['rows']:,})"
            for cell in sorted(self._errors, key=lambda cell: cell["rows"])
            if cell["given"] is not None
        }
        labels = [
            (
                f"{name} {self._labels[name].title}".strip(),
                figures["per_label"][name],
                baseline["per_label"][name],
                name,
            )
            for name in self._order
        ]
        if figures["any_label"]:
            labels.append(("Any label", figures["any_label"], baseline["any_label"], ""))
        heads = ["Label", "Precision", "Recall", "F1", *["TF-IDF F1"] * has_tfidf, "Rows", "Given"]
        return [heads + ["Most often taken for"] * has_rivals] + [
            [
                title,
                *(figure(ours, key) for key in ("precision", "recall", "f1")),
                *[figure(theirs, "f1").split()[0]] * has_tfidf,
                *(f"{ours[key]:,}" for key in ("support", "flagged")),
                *[rivals.get(name, "")] * has_rivals,
            ]
            for title, ours, theirs, name in labels
        ]

    def matrix(self) -> Figures:
        """Of all the labels, or of those in the worst confusions with the rest as one. None stands for no label."""
        names: list[str | None] = list(self._labels)
        if len(names) > (_MOST_IN_OWN_ORDER if self.part["kind"] == "ordered" else _MOST_IN_MATRIX):
            pairs = [(cell["label"], cell["given"]) for cell in self._errors]
            confused = [name for pair in pairs if None not in pair for name in pair]
            names = list(dict.fromkeys([*confused, *self._order]))[:_MOST_IN_MATRIX]
            if self.part["kind"] == "ordered":
                names = [name for name in self._labels if name in names]
        rest = len(self._labels) - len(names)
        others = ["any other"] * bool(rest) + ["nothing"] * (self.part["kind"] == "any")
        place = {name: n for n, name in enumerate(names)} | {None: len(names) + len(others) - 1}
        counts = Counter[tuple[int, int]]()
        for cell in self.part["confusion"]:
            counts[place.get(cell["label"], len(names)), place.get(cell["given"], len(names))] += cell["rows"]
        # The rest get no line, since their hits and their errors would share a cell.
        shown = [*enumerate(names), *[(place[None], "nothing missed")] * (self.part["kind"] == "any")]
        rows = [(n, name, [counts[n, column] for column in range(len(names) + len(others))]) for n, name in shown]
        return {"names": names, "others": others, "rest": rest, "rows": rows}

    def learning_chart(self) -> Chart:
        points = [
            Point(each["rows"], each["score"], each["score_ci"]) for each in self.part["learning_curve"]["points"]
        ]
        measure = title_of(self.part["measure"], teacher_of(self._wording.model.labelled_by))
        return learning_chart("The stand-in's score on held-out rows", measure, [Series(points)])

    def curves(self) -> list[Chart]:
        """A field of one label has no thresholds to trade with."""
        charts = []
        for name in [name for name in self._order if name in self.part["curves"]][:_MOST_CURVES]:
            curve, label = self.part["curves"][name], self.part["per_label"][name]
            series = [Series(list(map(Point, curve["recall"], curve["precision"])), dots=False)]
            series += [Series([Point(label["recall"], label["precision"])])] if label["flagged"] else []
            title = f"{name}, AP {curve['average_precision']:.2f}"
            charts.append(Chart(title, Axis("recall"), Axis("precision"), series))
        return charts if self.part["kind"] == "any" else []

    @property
    def bins(self) -> list[Figures]:
        return list(self.part.get("confidence") or self.part["calibration"])

    def calibration_chart(self) -> Chart:
        points = [Point(each["score"], each["positive_share"], each["positive_share_ci"]) for each in self.bins]
        series = [Series(points), Series([Point(0, 0), Point(1, 1)], guide=True)]
        return Chart("On the dashed line, a score means what it says", Axis("score"), Axis("matches the label"), series)

    def calibration_table(self) -> Cells:
        rows = [[f"{each['score']:.2f}", figure(each, "positive_share"), f"{each['count']:,}"] for each in self.bins]
        return [["Mean score", "Matches the label", "Count"], *rows]

    def calibration_verdict(self) -> str:
        """Names the bin that is furthest off, beyond what the luck of so many bins explains."""

        def gap(each: Figures) -> float:
            low, high = exact_interval(each["positive_share"] * each["count"], each["count"], 1 - 0.05 / len(self.bins))
            return float(max(low - each["score"], each["score"] - high))

        worst = max(self.bins, key=gap)
        score, share = worst["score"], worst["positive_share"]
        if gap(worst) <= 0 or abs(score - share) < _NOTABLE_GAP:
            return "These rows show no clear gap between a score and how often it matches the label."
        return (
            f"Its scores run too {'high' if score > share else 'low'}: "
            f"those near {score:.2f} match the label {share:.0%} of the time."
        )

    def cutoffs(self) -> Cells:
        rows = [
            [f"≥ {each['cutoff']:g}", f"{each['count'] / self.part['rows']:.1%}", figure(each, "positive_share")]
            for each in self.part.get("cutoffs", ())
        ]
        return [["Score", "Share of rows", "Matches the label"], *rows] if rows else []
