import numpy as np
import pytest

from tests.trainer.corpus import read_rows, turns, write_rows
from trainer.inference.certify import certify


def triage(job, rows, *flags):
    result = job.succeed("triage", "--input", write_rows(job.folder / "new.jsonl", rows), *flags)
    kept, sent = (read_rows(job.folder / "triage" / f"{name}.jsonl") for name in ("labeled_by_detector", "for_labeler"))
    return result.out, kept, sent


def test_every_row_is_either_labelled_or_passed_on_whole(trained):
    trained.label(test=turns("test", 60))
    rows = turns("new", 20)
    said, kept, sent = triage(trained, rows, "--agreement", 0.9)
    assert "Certified at 95% confidence: at least 90% agreement" in said
    assert f"Calls saved: {len(kept) / len(rows):.0%}" in said
    by_id = {(row["session_id"], row["turn_id"]): row for row in rows}
    assert sorted((row["session_id"], row["turn_id"]) for row in kept + sent) == sorted(by_id)
    assert np.mean([row["labels"] == by_id[row["session_id"], row["turn_id"]]["labels"] for row in kept]) >= 0.9


def test_too_few_labels_certify_nothing_and_say_how_many_it_takes(trained):
    trained.label(test=turns("test", 10))
    rows = turns("new", 3)
    said, kept, sent = triage(trained, rows)
    assert "Too few labels to certify anything: 95% agreement takes at least 59 held-out rows" in said
    assert "Calls saved: 0%" in said
    assert (kept, sent) == ([], rows)


def test_a_detector_that_disagrees_with_the_teacher_keeps_nothing(trained):
    trained.label(test=[{**row, "labels": {"V2": n % 2, "V3": 0, "V5": 0}} for n, row in enumerate(turns("test", 60))])
    said, kept, _ = triage(trained, turns("new", 10))
    assert "Nothing is certified" in said
    assert kept == []


def test_rewritten_turns_certify_nothing_about_natural_ones(trained):
    trained.label(test=[row for row in turns("test", 60) if row["meta"]["origin"] != "natural"])
    said, _, _ = triage(trained, [row for row in turns("new", 5) if row["meta"]["origin"] == "natural"])
    assert "and there are 0" in said
    said, kept, _ = triage(trained, turns("new", 5), "--agreement", 0.8)
    assert ("and there are 0" in said, kept) == (True, [])


@pytest.mark.parametrize(("rows", "origin"), [([0, 2, 3, 6], "natural"), ([2, 3, 7, 11], "control")])
def test_only_turns_of_one_origin_are_kept(trained, rows, origin):
    new = [turns("new", 3)[n] for n in rows]
    said, kept, sent = triage(trained, new, "--agreement", 0.6)
    assert f"Only {origin} turns count" in said
    assert {row["session_id"].rpartition("-")[2] for row in kept} == {origin}
    assert len(kept + sent) == len(new)


def test_training_rows_cannot_certify(trained):
    flags = ["--input", trained.labelled("test"), "--test_data", trained.labelled("train")]
    assert "trained on" in trained.fail("triage", *flags)


def test_agreement_must_be_a_share(trained):
    assert "such as 0.95" in trained.fail("triage", "--input", trained.labelled("test"), "--agreement", 95)


def test_rows_that_share_no_group_spend_no_risk_on_the_start_for_dialogues():
    """One mistake in 99 rows passes at a risk of 0.045, and not at 0.035."""
    sureness, agrees = np.repeat([0.99, 0.5], [99, 101]), np.repeat([True, False], [98, 102])
    certificate = certify(np.repeat([0.99, 0.5], [70, 30]), sureness, agrees, range(200), agreement=0.95)
    assert (certificate.checked, certificate.agreed) == (99, 98)


# Confidence is uniform. Each case gives the chance of a mistake at confidence c, and the true rate of those above it.
RISING = (lambda c: 0.3 * (1 - c) ** 2, lambda c: 0.1 * (1 - c) ** 2)
JUST_TOO_BAD = (lambda c: 0.055 + 0 * c, lambda c: 0.055)
SURE_BUT_WRONG = (lambda c: 0.1 * c, lambda c: 0.05 * (1 + c) + 1e-9)


@pytest.mark.parametrize(
    ("case", "dialogue_rows", "least_saved"),
    [(RISING, 1, 0.45), (RISING, 4, 0.45), (JUST_TOO_BAD, 1, 0), (JUST_TOO_BAD, 4, 0), (SURE_BUT_WRONG, 1, 0)],
)
def test_the_promise_is_broken_in_at_most_one_run_in_twenty(case, dialogue_rows, least_saved):
    """The rows of a dialogue are copies of each other here, which is the worst that dialogues can be."""
    mistake_chance, true_rate = case
    chance, broken, saved = np.random.default_rng(0), [], []
    groups = np.repeat(np.arange(800), dialogue_rows)
    for _ in range(100):
        sureness = chance.random(groups[-1] + 1)
        agrees = chance.random(len(sureness)) >= mistake_chance(sureness)
        certificate = certify(chance.random(300), sureness[groups], agrees[groups], groups, agreement=0.95)
        broken.append(certificate is not None and true_rate(certificate.cutoff) > 0.05)
        saved.append(1 - certificate.cutoff if certificate else 0)
    assert np.mean(broken) <= 0.05
    assert np.mean(saved) >= least_saved
