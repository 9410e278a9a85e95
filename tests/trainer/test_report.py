import re
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from labelwright.starter import starter_dialogues, starter_turns
from tests.trainer.corpus import turns
from trainer.evaluation.metrics import Scorer
from trainer.students.detector.blending import choose_thresholds, fit_blend
from trainer.students.thresholds import choose_threshold, probabilities


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_the_figures_are_those_of_the_predictions(trained):
    rows = turns("test", 30)
    for row in rows[::7]:
        row["labels"]["V3"] = 1 - row["labels"]["V3"]
    trained.label(test=rows)
    truth = np.array([list(row["labels"].values()) for row in rows])
    given = np.array([list(prediction["labels"].values()) for prediction in trained.predict(rows)])
    report = trained.report()
    assert report["macro_f1"] == pytest.approx(f1_score(truth, given, average="macro"))
    assert report["micro_f1"] == pytest.approx(f1_score(truth, given, average="micro"))
    for name, expected in zip(
        ("precision", "recall", "f1", "support"), precision_recall_fscore_support(truth, given), strict=True
    ):
        assert [label[name] for label in report["per_label"].values()] == pytest.approx(expected)
    natural = [row["meta"]["origin"] == "natural" for row in rows]
    expected = f1_score(truth[natural].max(axis=1), given[natural].max(axis=1))
    assert report["slices"]["natural"]["any_label"]["f1"] == pytest.approx(expected)
    assert report["baseline"]["per_label"]["V2"]["f1"] > 0.9


def test_the_summary_calls_out_critical_recall_the_teacher_and_thin_labels(trained):
    result = trained.succeed("eval")
    assert "V5 recall (critical)" in result.out
    assert "V5 recall on natural turns alone  undefined" in result.out
    assert "made by teacher-1. The scores measure agreement" in result.out
    assert "Under 20 positives for" in result.err
    assert "V5 (10)" in result.err
    assert "sample.size" in result.err


def test_the_report_says_how_a_critical_label_does_on_real_messages_and_names_the_larger_job(trained):
    result = trained.succeed("eval")
    assert "V5 has not been measured on real messages: none of the test turns" in result.err
    assert "CONFIG=configs/full.yaml" in result.out
    trained.label(test=[row | {"meta": row["meta"] | {"origin": "natural"}} for row in turns("test", 60)])
    result = trained.succeed("eval")
    assert re.search(r"V5 on real messages: caught \d+ of 20, .* of the 220 turns without it", result.out)
    assert "not been measured" not in result.err


@pytest.mark.parametrize(("others", "name"), [(0, "model-written"), (2, "partly model-written")])
def test_starter_turns_are_called_model_written_and_never_natural(trained, others, name):
    starter = [turn.model_dump() for turn in starter_turns(next(starter_dialogues()), context=8)]
    relabelled = [{**row, "labels": {"V2": 0, "V3": 0, "V5": 0}, "model": "teacher-1"} for row in starter]
    trained.label(test=relabelled + turns("test", 3)[2::4] + turns("test", 1)[:others])
    result = trained.succeed("eval")
    assert f"\n{name} turns: any-violation F1" in result.out
    assert f"{len(starter)} of these {len(starter) + 3 + others} rows are model-written" in result.err
    assert "V5 has not been measured on real messages" in result.err
    page = Page((trained.folder / "eval_report.html").read_text(encoding="utf-8")).text
    assert f"{name.capitalize()} turns" in page
    for text in (result.out, result.err, page, (trained.model / "README.md").read_text(encoding="utf-8")):
        assert "natural turns" not in text.lower()


def test_a_label_with_no_positives_is_undefined_and_not_averaged_as_zero(trained):
    trained.label(test=[row for row in turns("test", 30) if not row["labels"]["V5"]])
    report = trained.report()
    assert [report["per_label"]["V5"][name] for name in ("precision", "recall", "f1", "f1_ci")] == [None] * 4
    assert report["macro_f1"] == pytest.approx(np.mean([report["per_label"][name]["f1"] for name in ("V2", "V3")]))
    assert "macro-F1 over 2 of 3 labels" in trained.succeed("eval").out


def test_dialogues_from_training_are_refused_unless_asked_for(trained):
    trained.label(test=turns("test", 3) + turns("train", 1))
    assert "4 of 16 rows are from dialogues that the model was trained on" in trained.fail("eval")
    assert not (trained.folder / "eval_report.json").exists()
    assert "4 of these 16 rows were in training" in trained.report("--seen-rows", "score")["warnings"][0]
    assert "Not scored yet" in (trained.model / "README.md").read_text()
    assert trained.report("--seen-rows", "skip")["rows"] == 12


def test_a_renamed_dialogue_is_still_recognised_but_a_reused_id_is_not(trained):
    trained.label(test=[{**row, "source_id": "renamed"} for row in turns("train", 1)])
    assert "trained on" in trained.fail("eval")
    trained.label(test=[{**row, "source_id": "train-0", "situation": "another file"} for row in turns("test", 1)])
    assert trained.report()["rows"] == 4


def test_the_page_is_self_contained_and_shows_a_mistake_as_text_in_its_context(trained):
    rows = turns("test", 9)
    markup = "you must <script>alert(1)</script> {{ report }}"
    rows[0] |= {"response": markup, "labels": {"V2": 0, "V3": 1, "V5": 0}, "model": "<b>teacher</b>"}
    trained.label(test=rows)
    trained.succeed("eval")
    page = Page((trained.folder / "eval_report.html").read_text(encoding="utf-8"))
    assert markup in page.text
    assert "<b>teacher</b>" in page.text
    assert rows[0]["context_turns"][0]["text"] in page.text
    assert page.tags.count("svg") == 4
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"src", "href"} & page.attributes


def test_the_card_states_data_scores_and_limits(trained):
    report = trained.report()
    card = (trained.model / "README.md").read_text()
    assert "336 rows from 84 dialogues" in card
    assert f"| macro-F1 | {report['macro_f1']:.2f}" in card
    assert "research aid, not a clinical safeguard" in card


def test_an_empty_test_file_is_an_error_and_not_a_score(trained):
    trained.label(test=[])
    assert "has no labelled rows" in trained.fail("eval")


def test_intervals_cover_the_truth_when_rows_of_a_dialogue_rise_and_fall_together():
    chance, covered = np.random.default_rng(0), 0
    groups = np.repeat(np.arange(40), 6).astype(str)
    for _ in range(100):
        caught = np.repeat(chance.random(40) < 0.7, 6)
        low, high = Scorer(groups, 300).labels(np.ones((240, 1), dtype=bool), caught[:, None])[0]["recall_ci"]
        covered += low <= 0.7 <= high
    # Resampling single rows would cover about 58 times in 100.
    assert covered >= 88


def test_a_perfect_score_on_few_rows_keeps_a_wide_interval():
    truth = np.arange(10) < 4
    scorer = Scorer(list("abcdefghij"), 200)
    assert scorer.labels(truth[:, None], truth[:, None])[0]["recall_ci"] == pytest.approx([0.51, 1], abs=0.01)
    assert scorer.averages(truth[:, None], truth[:, None], [0])["macro_f1_ci"][0] < 0.7


def test_the_blend_undoes_overconfidence_and_ignores_a_model_that_knows_nothing():
    chance = np.random.default_rng(0)
    logits, noise = chance.normal(-1, 2, (2, 5000, 2))
    truth = chance.random(logits.shape) < probabilities(logits, single_label=False)
    blend = fit_blend(2 * logits + 1, noise, truth, single_label=False)
    assert [blend.network, blend.lexical, *blend.offsets] == pytest.approx([0.5, 0, -0.5, -0.5], abs=0.1)


def test_as_many_natural_turns_are_flagged_as_have_a_violation():
    chance = np.random.default_rng(0)
    natural = np.arange(2000) < 1000
    truth = chance.random(2000) < np.where(natural, 0.05, 0.5)
    scores = probabilities(chance.normal(np.where(natural, truth - 2.5, 4 * truth - 2), 0.8), single_label=False)
    (threshold,) = choose_thresholds(scores[:, None], truth[:, None], natural)
    assert (scores[natural] >= threshold).sum() == pytest.approx(truth[natural].sum(), abs=1)


@pytest.mark.parametrize("score", [0.65, 0.4])
def test_a_label_whose_natural_violations_go_unflagged_comes_down_though_another_flags_enough_turns(score):
    rewrites = [([0.9, 0.01], [1, 0], 0)] * 300 + [([0.5, 0.01], [0, 0], 0)] * 300 + [([0.01, 0.9], [0, 1], 0)] * 100
    natural = [([score, 0.9], [1, 1], 1)] * 6 + [([0.01, 0.9], [0, 1], 1)] * 50 + [([0.01, 0.01], [0, 0], 1)] * 300
    scores, truth, is_natural = map(np.array, zip(*rewrites, *natural, strict=True))
    threshold, _ = choose_thresholds(scores, truth == 1, is_natural == 1)
    assert threshold == pytest.approx(score)


def test_a_threshold_comes_down_for_natural_violations_that_blatant_rewrites_would_hide():
    kinds = [(0.99, True, False)] * 100 + [(0.3, True, True)] * 10 + [(0.3, False, True)] * 15
    scores, truth, natural = map(np.array, zip(*kinds, *[(0.01, False, True)] * 200, strict=True))
    assert choose_threshold(scores, truth) > 0.3
    assert 0.01 < choose_thresholds(scores[:, None], truth[:, None], natural)[0] < 0.3
