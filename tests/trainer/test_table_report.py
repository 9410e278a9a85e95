import json
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, cohen_kappa_score, f1_score, mean_absolute_error

from labelwright.pages.chart import Axis, Point
from labelwright.pages.learning import trend_of
from tests.trainer.conftest import Job
from tests.trainer.corpus import write_rows
from tests.trainer.test_report import Page
from tests.trainer.test_reviewed_labels import review
from tests.trainer.told import Told
from trainer.evaluation.metrics import Scorer
from trainer.evaluation.sources import source_of
from trainer.students import STUDENTS


class Table(Job):
    def train(self, rows, *flags, labels=("topic",), test=0):
        settings = {"train": {"student": "told"}, "split": {"train": 0.9 - test, "val": 0.1, "test": test}}
        (self.folder / "config.yaml").write_text(json.dumps(settings | {"eval": {"resamples": 200}}))
        self.table = write_rows(self.folder / "table.jsonl", rows)
        return self.succeed("train", "--input", self.table, "--text-field", "text", "--label-field", *labels, *flags)

    def score(self, rows, *flags):
        return self.report("--test-data", write_rows(self.folder / "test.jsonl", rows), *flags)

    @property
    def page(self):
        return Page((self.folder / "eval_report.html").read_text(encoding="utf-8"))


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setitem(STUDENTS, "told", ("table", "tests.trainer.told:Told"))
    monkeypatch.setattr(Told, "findings", {})
    return Table(tmp_path / "job", Path("none"))


def rows_of(*kinds, name="test"):
    """Each kind is a count, a label, what the student says, and optionally its score."""
    answers = [(label, said, *score, 0.8)[:3] for count, label, said, *score in kinds for _ in range(count)]
    return [
        {"text": f"{name} row {n} " + " ".join(f"@{each}:{score}" for each in said.split()), "topic": label}
        for n, (label, said, score) in enumerate(answers)
    ]


TRAINING = rows_of((20, "bill", "bill"), (10, "bug", "bug"), (10, "idea", "idea"), name="training")


def test_training_on_a_table_ends_with_the_report_of_its_held_out_rows(table, capsys):
    result = table.train(rows_of((60, "bill", "bill"), (40, "bug", "bug")), test=0.2)
    report = json.loads((table.folder / "eval_report.json").read_text())
    assert report["rows"] + report["model"]["rows"] == 100
    assert f"Next: {report['next_step']}" in result.out
    assert "this test is too small" in report["next_step"]
    card = (table.model / "README.md").read_text()
    assert "| accuracy | 1.00 (0." in card
    exec(card.split("```")[1].removeprefix("python").replace('"path/to/this/folder"', repr(str(table.model))))
    assert capsys.readouterr().out == "{'topic': 'bill'}\n"

    table.train(TRAINING, "--output-dir", table.folder / "topics", test=0.2)
    assert (table.folder / "topics_report.html").is_file()
    assert json.loads((table.folder / "eval_report.json").read_text()) == report


def test_the_headline_stands_beside_the_best_fixed_answer_and_confusions_have_their_own_examples(table):
    table.train(TRAINING)
    rows = rows_of(
        (30, "bill", "bill"), (90, "bug", "bug"), (9, "bug", "bill"), (4, "bill", "idea"), (1, "bill", "bug")
    )
    report = table.score(rows)
    assert (report["accuracy"], report["trivial"]["accuracy"]) == pytest.approx((120 / 134, 99 / 134))
    assert "always bug: 0.74" in table.page.text
    cells = {(cell["label"], cell["given"]): cell["rows"] for cell in report["confusion"]}
    assert cells == Counter((row["topic"], row["text"].split("@")[1][:-4]) for row in rows)
    worst = report["worst_confusions"]
    assert [(each["label"], each["given"], len(each["examples"])) for each in worst] == [
        ("bug", "bill", 3),
        ("bill", "idea", 3),
        ("bill", "bug", 1),
    ]
    assert all(row["text"] in table.page.text for each in worst for row in each["examples"])
    assert "No test row has idea" in " ".join(report["warnings"])
    assert report["macro_over"] == ["bill", "bug"]
    assert "Label test rows of idea" in report["next_step"]
    assert "This model has no learning curve" in table.page.text


@pytest.mark.parametrize(
    ("kinds", "step"),
    [
        ([(150, "bill", "bill"), (4, "bug", "bill"), (4, "idea", "bill")], "Do not ship"),
        ([(90, "bill", "bill"), (90, "bug", "bug"), (12, "idea", "bug", 0.99)], "Check the labels of the 12 doubted"),
        ([(90, "bill", "bill"), (90, "bug", "bug"), (12, "idea", "bug")], "Do not rely on it for idea"),
        ([(90, "bill", "bill"), (5, "bill", "idea"), (90, "bug", "bug"), (30, "idea", "idea")], "of bill and idea"),
    ],
)
def test_the_next_step_follows_from_the_figures(table, kinds, step):
    table.train(TRAINING)
    assert step in table.score(rows_of(*kinds))["next_step"]


def test_with_any_labels_a_confusion_is_one_missed_and_another_given_and_no_row_is_quoted_twice(table):
    table.train(rows_of((10, ["a", "b"], "a"), (10, ["c"], "c"), (10, [], "c"), name="training"), "--multi-label")
    report = table.score(rows_of((4, ["a", "b"], "c"), (2, ["a"], "a b"), (1, ["c"], ""), (30, ["a"], "a")))
    cells = {(cell["label"], cell["given"]): cell["rows"] for cell in report["confusion"]}
    assert cells == {("a", "c"): 4, ("b", "c"): 4, (None, "b"): 2, ("c", None): 1, ("a", "a"): 32}
    quoted = [row["text"] for each in report["worst_confusions"] for row in each["examples"]]
    assert len(quoted) == len(set(quoted)) == 7
    assert report["trivial"]["answers"] == {"macro_f1": ["a", "b", "c"], "micro_f1": ["a"]}
    assert report["trivial"]["micro_f1"] == pytest.approx(2 * 36 / (41 + 37))


def test_each_field_is_reported_and_a_scale_by_its_distances(table):
    def rows(name, count):
        chance, made = random.Random(name), []
        for n in range(count):
            stars, topic = chance.choice([1, 2, 3, 4, 4, 5, 5, 5]), chance.choice(["bill", "bug"])
            said = min(5, max(1, stars + chance.choice([-2, -1, 0, 0, 0, 1])))
            made.append({"text": f"{name} {n} @stars={said}:0.6 @topic=bug:0.6", "stars": stars, "topic": topic})
        return made

    table.train(rows("training", 60), labels=("stars", "topic"))
    report = table.score(test := rows("test", 200))
    truth, given = np.array([(row["stars"], int(row["text"].split("=")[1][0])) for row in test]).T
    stars = report["fields"]["stars"]
    assert stars["mae"] == pytest.approx(mean_absolute_error(truth, given))
    assert stars["kappa"] == pytest.approx(cohen_kappa_score(truth, given, weights="quadratic"))
    assert stars["within_one"] == pytest.approx((abs(truth - given) <= 1).mean())
    assert stars["trivial"]["mae"] == pytest.approx(min(abs(truth - level).mean() for level in range(1, 6)))
    assert stars["trivial"]["within_one"] == pytest.approx(max((abs(truth - n) <= 1).mean() for n in range(1, 6)))
    assert stars["trivial"]["kappa"] == pytest.approx(0, abs=1e-9)
    assert list(report["fields"]["topic"]["per_label"]) == ["bill", "bug"]
    assert report["accuracy"] == pytest.approx(np.mean((truth == given) & [row["topic"] == "bug" for row in test]))
    assert report["next_step"].startswith("For topic: do not ship")
    assert "stars: mean absolute error, lower is better" in table.page.text


def test_doubted_rows_have_their_ids_and_training_text_comes_only_from_the_training_table(table):
    doubt = {"ids": {"id": 7}, "given": ["bill"], "suggested": ["bug"], "confidence": 0.97}
    Told.findings = {"doubted": [doubt]}
    rows = rows_of((30, "bill", "bill"), (30, "bug", "bug"), name="training")
    table.train(rows, test=0.2)
    (shown,) = table.report("--test-data", table.table)["doubted"]["training"]
    assert (shown["text"], shown["suggested"]) == (rows[6]["text"], ["bug"])
    assert rows[6]["text"] in table.page.text
    assert not any(rows[6]["text"] in file.read_text() for file in table.model.iterdir() if file.is_file())

    # Here the seventh row is another.
    assert table.score(rows[1:])["doubted"]["training"][0]["text"] is None
    doubted = table.score(rows_of((8, "bill", "bill"), (1, "bug", "bill", 0.95), (1, "bug", "bill", 0.99)))["doubted"]
    assert doubted["training"][0]["text"] is None
    assert [(row["ids"], row["suggested"]) for row in doubted["test"]] == [
        ({"id": 10}, ["bill"]),
        ({"id": 9}, ["bill"]),
    ]


def test_agreement_with_a_model_is_kept_from_agreement_with_people_and_never_called_accuracy(table):
    def lines(rows):
        return [
            {"id": n, "input": {"text": row["text"]}, "status": "ok", "output": {"topic": row["topic"]}}
            for n, row in enumerate(rows)
        ]

    table.train(lines(TRAINING))
    judged = lines(rows_of((60, "bill", "bill"), (60, "bug", "bug")))
    table.score(judged)
    assert "agrees with the LLM" in table.page.text
    for n, line in enumerate(judged[:10]):
        answer = {"topic": "bill" if n < 4 else "idea"}
        review(table.folder / "test.jsonl", line["input"], answer, by="person", name="Ada")
    result = table.succeed("eval", "--test-data", table.folder / "test.jsonl")
    for text in (result.out, table.page.text, (table.model / "README.md").read_text()):
        assert re.search(r"agrees with people, 10 rows\W+0.40", text)
        assert re.search(r"agrees with the LLM, 110 rows\W+1.00", text)
        assert "accuracy" not in text.lower()
    assert "Next: It agrees less with people" in result.out


@pytest.mark.parametrize(
    ("labelled_by", "source"),
    [
        ("Ada in review", "people"),
        ("people (gold.csv)", "people"),
        ("a model (checker) in review", "a model (checker) in review"),
        ("teacher-1, partly corrected by Ada in review", "teacher-1"),
    ],
)
def test_only_a_persons_whole_answer_counts_as_peoples(labelled_by, source):
    assert source_of(labelled_by) == source


def test_rows_that_repeat_a_training_text_are_counted_and_the_score_is_given_without_them(table):
    table.train(TRAINING)
    repeats = [row | {"text": row["text"].upper().split("@")[0] + "! @bill:0.8"} for row in TRAINING[:6]]
    report = table.score(repeats + rows_of((4, "bill", "bill"), (4, "bug", "bill")))
    assert (report["accuracy"], report["without_repeats"]["accuracy"]) == pytest.approx((10 / 14, 0.5))
    assert "6 of these 14 rows repeat the text of a training row" in report["warnings"][0]


def test_overconfidence_and_the_stand_ins_learning_curve_are_put_in_words(table):
    curve = [{"rows": 500 * 2**n, "score": 0.6 + 0.08 * n, "scored": 1000} for n in range(4)]
    Told.findings = {"learning_curve": curve}
    table.train(TRAINING)
    report = table.score(rows_of((40, "bill", "bill"), (40, "bug", "bug"), (40, "idea", "idea"), (80, "bug", "idea")))
    assert report["learning_curve"]["verdict"] == "rising"
    for words in ("More labels should help", "stand-in", "run too high: those near 0.80 match the label 60%"):
        assert words in table.page.text


@pytest.mark.parametrize(
    ("scores", "margin", "verdict"),
    [
        ([0.6, 0.7, 0.78, 0.83], 0.02, "rising"),
        ([0.6, 0.63, 0.61, 0.66], 0.1, "unclear"),
        ([0.6, 0.8, 0.9, 0.902], 0.01, "flat"),
        ([0.9, 0.9, 0.9, 0.9], 0.15, "unclear"),
    ],
)
def test_a_slope_counts_only_beyond_the_noise(scores, margin, verdict):
    assert trend_of([Point(2**n, score) for n, score in enumerate(scores)], margin).verdict == verdict
    errors = [Point(2**n, 1 - score) for n, score in enumerate(scores)]
    assert trend_of(errors, margin, lower_is_better=True).verdict == verdict


def test_a_rising_curve_says_why_where_its_last_gain_is_within_the_noise():
    trend = trend_of([Point(100, 0.7), Point(200, 0.78), Point(400, 0.8)], 0.03)
    assert trend.sentence.endswith("gained 0.020, give or take 0.030, and over the last two the gain is clear.")


def test_an_axis_holds_its_values_between_a_few_round_ticks():
    chance = random.Random(0)
    for values in [[0], [1], [0.5, 0.5], *([chance.random() * 10**n for _ in "ab"] for n in range(-3, 5))]:
        axis = Axis.around("", values)
        assert 3 <= len(axis.ticks) <= 7
        assert all(0 <= axis.place(value) <= 1 for value in values)


def test_hundreds_of_classes_give_a_short_summary_and_a_small_table_with_their_names_as_text(table):
    names = [f"<i>{n}</i>" for n in range(300)]
    table.train(rows_of(*((3, name, name) for name in names), name="training"))
    rows = rows_of(*((1, name, names[n - (n % 9 == 1)]) for n, name in enumerate(names)))
    result = table.succeed("eval", "--test-data", write_rows(table.folder / "test.jsonl", rows))
    assert len((result.out + result.err).splitlines()) < 30
    html = (table.folder / "eval_report.html").read_text(encoding="utf-8")
    assert html.split('class="matrix"')[1].split("</table>")[0].count("<td") == 8 * 9
    assert names[1] in table.page.text
    assert "i" not in table.page.tags
    expected = f1_score(names, [names[n - (n % 9 == 1)] for n in range(300)], average="macro")
    assert json.loads((table.folder / "eval_report.json").read_text())["macro_f1"] == pytest.approx(expected)


def test_no_error_on_a_few_rows_or_on_copies_of_them_is_not_taken_for_certain():
    truth = np.eye(3, dtype=bool).repeat(50, axis=0)
    scorer = Scorer(np.repeat(list("abc"), 50).tolist(), 200)
    assert scorer.share("accuracy", np.ones(150, dtype=bool))["accuracy_ci"][0] < 0.5
    distances = scorer.distances(truth, truth, [1, 2, 3])
    assert distances["mae_ci"][1] > 0.5 > distances["kappa_ci"][0]
    low, high = scorer.distances(truth, np.eye(3, dtype=bool)[[1, 0, 1]].repeat(50, axis=0), [1, 2, 3])["mae_ci"]
    assert low < 0.5 < 1.5 < high


def test_with_many_small_classes_the_interval_of_macro_f1_lies_around_the_figure():
    chance, labels = np.random.default_rng(0), np.arange(2000) % 400
    said = np.where(chance.random(2000) < 0.8, labels, chance.integers(400, size=2000))
    truth, given = (each[:, None] == np.arange(400) for each in (labels, said))
    figures = Scorer(list(map(str, range(2000))), 200).averages(truth, given, list(range(400)))
    assert figures["macro_f1_ci"][0] + 0.01 < figures["macro_f1"] < figures["macro_f1_ci"][1] - 0.01


def test_average_precision_is_scikit_learns_also_with_tied_scores(table):
    chance = np.random.default_rng(0)
    truth = chance.random(150) < 0.3
    scores = (0.7 * chance.random(150) + 0.3 * truth).round(2)
    table.train(TRAINING)
    rows = rows_of(
        *((1, "bug" if is_bug else "bill", "bug", score) for is_bug, score in zip(truth, scores, strict=True))
    )
    assert table.score(rows)["curves"]["bug"]["average_precision"] == pytest.approx(
        average_precision_score(truth, scores)
    )
