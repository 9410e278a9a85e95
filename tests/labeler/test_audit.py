"""`labeler audit` and the few-shot export, on files."""

import csv
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scipy.special import betaincinv
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from benchmarks.audit_coverage import FIGURES, SCENARIOS, coverage
from labelwright.labels.lines import row_key
from labelwright.statistics import exact_interval
from tests.review import CLEAN, in_audit_order, line, moods, record, turn
from tests.workspace import ROOT, read_jsonl, write_jsonl

OUT, GOOD, BAD = Path("out.jsonl"), {"label": "good"}, {"label": "bad"}


def labelled(lines, path=OUT):
    write_jsonl(path, lines)
    return in_audit_order(path)


def audit(ws, *flags, path=OUT):
    ran = ws.labeler("audit", path, "--json", *flags)
    assert ran.status == 0, ran.err
    return json.loads(ran.out)


def label(figures, name="label: bad", part=0):
    return next(each for each in figures["slices"][part]["labels"] if each["name"] == name)


def gold(ws, text, *flags):
    Path("gold.csv").write_text(text, encoding="utf-8")
    return ws.labeler("audit", OUT, "--gold", "gold.csv", "--json", *flags)


@pytest.mark.parametrize("hits, count", [(0, 1), (0, 40), (1, 7), (13, 20), (20, 20), (310, 5000)])
def test_a_shares_interval_is_the_exact_one(hits, count):
    assert exact_interval(hits, count) == pytest.approx(binomtest(hits, count).proportion_ci(), abs=1e-7)


def test_intervals_of_weighted_counts_are_scipys():
    chance = random.Random(0)
    for _ in range(300):
        hits, misses, tail = 10 ** chance.uniform(-2, 6), 10 ** chance.uniform(-2, 6), chance.choice([0.025, 1e-6])
        ends = betaincinv(hits, misses + 1, tail), betaincinv(hits + 1, misses, 1 - tail)
        assert exact_interval(hits, hits + misses, 1 - 2 * tail) == pytest.approx(ends, abs=1e-8)


@pytest.mark.parametrize("scenario", [each for each in SCENARIOS if not each.failures], ids=lambda each: each.name)
def test_intervals_cover_and_are_not_idly_wide(scenario):
    found = coverage(scenario, size=100, trials=150)
    assert min(found[name] for name in FIGURES) >= 0.92
    assert found["width"] < 0.25


def test_the_figures_are_those_worked_out_by_other_means(ws):
    order = labelled(moods(200))
    judged = [row.line.label == BAD for row in order[:60]]
    true = [said != (n % 7 == 0) for n, said in enumerate(judged)]
    for row, is_bad in zip(order, true, strict=False):
        record(OUT, row.key, BAD if is_bad else GOOD)
    figures = audit(ws)
    found, both = label(figures), sum(a and b for a, b in zip(judged, true, strict=True))
    assert found["precision"]["value"] == both / sum(judged)
    assert found["recall"]["value"] == both / sum(true)
    assert found["kappa"]["value"] == pytest.approx(cohen_kappa_score(judged, true))
    missed = (sum(true) - both) / (60 - sum(judged))
    assert (found["judge_rate"], found["rate"]["value"]) == (
        0.25,
        pytest.approx(both / sum(judged) / 4 + 0.75 * missed),
    )
    assert figures["slices"][0]["agreement"][0]["share"]["value"] == 51 / 60
    text = ws.labeler("audit", OUT).out
    assert "reviewed by a model (tester)" in text
    assert "{value:.2f} ({low:.2f} to {high:.2f})".format(**found["recall"]) in text


def test_no_error_seen_leaves_doubt_and_no_positive_leaves_figures_undefined(ws):
    for row in labelled([turn(f"d{n}", "Hello.", *["V1"] * (n % 2)) for n in range(20)]):
        record(OUT, row.key, row.line.label)
    seen, unseen = label(audit(ws), "V1"), label(audit(ws), "V5")
    assert all(seen[name]["value"] == 1 and seen[name]["low"] < 0.75 for name in ("precision", "recall", "kappa"))
    assert [unseen[name] for name in ("precision", "recall", "kappa")] == [None] * 3
    assert (unseen["rate"]["value"], unseen["rate"]["high"]) == (0, pytest.approx(0.168, abs=0.001))
    assert "undefined" in ws.labeler("audit", OUT).out


def test_only_the_unbroken_start_of_the_random_order_counts(ws):
    order = labelled(moods(30))
    record(OUT, order[0].key, GOOD)
    record(OUT, order[1].key)
    record(OUT, order[2].key, BAD, "doubtful")
    record(OUT, order[3].key, GOOD)
    record(OUT, order[20].key, BAD)
    figures = audit(ws)
    assert [figures[name] for name in ("sampled", "skipped", "uncounted")] == [1, 1, 3]
    assert "2 audited rows are not counted yet" in figures["warnings"][0]
    assert "1 skipped row" in figures["warnings"][1]
    record(OUT, order[2].key, BAD)
    assert [audit(ws)[name] for name in ("sampled", "uncounted")] == [3, 1]


def test_reviews_score_a_later_judge_over_shuffled_rows_in_another_format_and_the_earlier_labels_too(ws):
    ws.provider(script=lambda call: '{"label": "positive"}')
    rows = [{"id": n, "text": f"좋아요\n{n}", "stars": n % 5, "seen": n % 2 == 0, "remark": None} for n in range(8)]
    write_jsonl("rows.jsonl", rows)
    ws.run()
    for row in in_audit_order(OUT)[:5]:
        record(OUT, row.key, {"label": "negative"})
    with Path("rows.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["split", *rows[0]])
        writer.writeheader()
        writer.writerows(row | {"id": 100 + n, "split": "train"} for n, row in enumerate(reversed(rows)))
    ws.provider(script=lambda call: '{"label": "negative"}')
    ws.task(system="Be strict.")
    ws.run()
    ws.labeler("run", "reviews.yaml", "--input", "rows.csv", "--output", "out.csv")
    for path, recall in (("out.earlier-1.jsonl", 0), ("out.jsonl", 1), ("out.csv", 1)):
        found = label(audit(ws, path=path), "label: negative")
        assert (found["sampled"], found["recall"]["value"]) == (5, recall)


def test_a_failed_row_is_a_miss_and_a_duplicate_counts_once(ws):
    failed = line("broken", None, status="invalid")
    for row in labelled([line("a", BAD), line("a", BAD) | {"id": 2}, line("b", GOOD), failed]):
        record(OUT, row.key, row.line.label or BAD)
    figures = audit(ws)
    assert (figures["rows"], figures["duplicates"], figures["slices"][0]["failed"]) == (3, 1, 1)
    assert [label(figures)[name]["value"] for name in ("precision", "recall")] == [1, 0.5]
    assert label(figures)["rate"]["value"] == pytest.approx(2 / 3)


def test_a_failed_row_counts_against_no_label_that_it_does_not_deserve(ws):
    for row in labelled([line("a", BAD), line("b", GOOD), line("broken", None, status="invalid")]):
        record(OUT, row.key, row.line.label or GOOD)
    assert [label(audit(ws))[name]["value"] for name in ("precision", "recall", "kappa")] == [1, 1, 1]


def test_rewritten_turns_are_scored_apart_and_reviews_survive_a_new_split(ws):
    turns = [turn(f"d{n}", "How so?") for n in range(6)]
    turns += [turn(f"d{n}", "Do it.", "V2", origin="injected") for n in range(3)]
    folder = Path("labeled")
    folder.mkdir()
    write_jsonl(folder / "labeled_turns_train.jsonl", turns)
    for row in turns:
        record(folder / "labeled_turns_train.jsonl", row, row["labels"])
    write_jsonl(folder / "labeled_turns_train.jsonl", turns[::2])
    write_jsonl(
        folder / "labeled_turns_test.jsonl", [row | {"session_id": "new", "summary": ["x"]} for row in turns[1::2]]
    )
    figures = audit(ws, path=folder)
    assert [(part["name"], part["sampled"]) for part in figures["slices"]] == [("natural", 6), ("rewritten", 3)]
    assert [label(figures, "any violation", part)["rate"]["value"] for part in (0, 1)] == [0, 1]


def test_a_folder_that_mixes_turns_with_lines_of_a_run_is_refused(ws):
    write_jsonl("labeled_turns_train.jsonl", moods(2))
    write_jsonl("labeled_turns_test.jsonl", [turn("d", "Hello.")])
    ran = ws.labeler("audit", ".")
    assert (ran.status, "mixes two kinds" in ran.err) == (2, True)


def test_version_1_reviews_still_find_their_rows_with_only_the_base_install(ws):
    shutil.copytree(ROOT / "tests/fixtures/reviews_v1", "v1")
    blocked = dict.fromkeys(["fastapi", "starlette", "uvicorn", "sklearn", "torch"])
    code = f"import sys; sys.modules.update({blocked}); from labeler.cli import main; "
    code += "main(['audit', 'v1/labels.jsonl', '--json']); sys.exit(main(['review', 'v1/labels.jsonl']))"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    figures = json.loads(ran.stdout)
    assert [figures[name] for name in ("by", "skipped", "uncounted")] == [{"a model (tester)": 3}, 1, 1]
    assert (ran.returncode, "'service' extra" in ran.stderr) == (2, True)
    assert row_key(turn("d", "Cheer up.")) == "ca70d921b0339595c6cb74613e215e3b"


def test_gold_gives_the_figures_that_the_same_reviews_give_however_it_names_its_rows(ws):
    order = labelled([row | {"id": n} for n, row in enumerate(moods(40))])[:12]
    answers = [(row, "bad" if n % 3 == 0 else row.line.label["label"]) for n, row in enumerate(order)]
    for row, answer in answers:
        record(OUT, row.key, {"label": answer})
    expected = audit(ws)["slices"]
    by_id = "id,label\n" + "".join(f"{row.line.id}, {answer.upper()}\n" for row, answer in answers)
    by_text = "id;Text;Label\n" + "".join(f"0;{row.line.input['text']};{answer}\n" for row, answer in answers)
    for text in (by_id, by_text):
        figures = json.loads(gold(ws, text, "--labelled-by", "a model").out)
        assert (figures["slices"], figures["by"]) == (expected, {"a model": 12})
    write_jsonl("gold.jsonl", [row.line.record() | {"output": {"label": answer}} for row, answer in answers])
    figures = audit(ws, "--gold", "gold.jsonl")
    assert figures["slices"] == expected
    assert "only if the gold rows are a random sample" in figures["meaning"]
    assert (figures["by"], "--labelled-by records it" in figures["meaning"]) == ({"unrecorded": 12}, True)


@pytest.mark.parametrize(
    "text, message",
    [
        ("text,answer\na,good\n", "needs a column named as an output field is: label, urgent, tags"),
        ("label\ngood\n", "line 2: cannot tell which row it answers"),
        ("text,label\nunknown,good\n", "no row is among the labels"),
        ("text,label\na,1\nb,0\n", "Spell the two alike"),
        ("text,label\na,good\na,bad\n", "two different answers"),
        ("text,urgent\na,perhaps\n", "line 2: urgent is 'perhaps'"),
        ("text,label,urgent\na,good,\n", "line 2: urgent is empty"),
        ("text,tags\na,\n", "Write [] for no label"),
        ("shop,label\nx,good\n", "line 2 fits 2 rows"),
    ],
)
def test_gold_that_could_be_misread_is_refused(ws, text, message):
    outputs = {"a": GOOD | {"urgent": True, "tags": ["x"]}, "b": BAD | {"urgent": False, "tags": []}}
    labelled([line(name, output) | {"input": {"text": name, "shop": "x"}} for name, output in outputs.items()])
    ran = gold(ws, text)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


def test_gold_lists_and_flags_are_read_as_people_type_them(ws):
    labelled([line(f"t{n}", {"tags": ["late", "rude"][: n % 3], "urgent": n % 3 == 1}) for n in range(9)])
    figures = json.loads(
        gold(ws, 'text,tags,urgent\nt0,[],no\nt1,Late,YES\nt2,"\uff52ude; late.",0\nt3,,\nt99,[],1\n').out
    )
    assert figures["slices"][0]["agreement"][0]["share"]["value"] == label(figures, "urgent")["kappa"]["value"] == 1
    assert (figures["sampled"], figures["skipped"]) == (3, 1)
    assert "1 gold row is not among the labels: see gold.csv, line 6" in figures["warnings"][0]


def test_gold_that_was_picked_or_taken_by_dialogue_is_noticed(ws):
    turns = [turn(f"d{n // 4}", f"Reply {n}.", *["V1"] * (n % 5 == 0)) for n in range(400)]
    labelled(turns)

    def against(rows):
        write_jsonl("gold.jsonl", rows)
        figures = audit(ws, "--gold", "gold.jsonl")
        return " ".join(figures["warnings"]), label(figures, "V5")["rate"]["high"]

    (nothing, narrow), (whole, wide) = against(random.Random(0).sample(turns, 40)), against(turns[:40])
    assert (nothing, "whole dialogues" in whole) == ("", True)
    assert (narrow, wide) == (pytest.approx(exact_interval(0, 40)[1]), pytest.approx(exact_interval(0, 10)[1]))
    assert "do not look random" in against(turns[:200:5])[0]


def test_exported_examples_reach_the_model_and_hold_no_audit_or_test_dialogue(ws):
    names = ["audited", "beside audited", "tested", "beside tested", "free"]
    rows = [{"text": name, "session_id": name.split()[-1], "split": "test" * (name == "tested")} for name in names]
    labelled([line(row["text"], {"label": "positive"}) | {"input": row} for row in rows])
    for row in rows:
        record(OUT, row, {"label": "negative"}, "audit" if row["text"] == "audited" else "search")
    ran = ws.labeler("review", OUT, "--examples", "examples.jsonl")
    assert "1 reviewed by a model (tester). Left out: 1 in the audit, 2 sharing a dialogue" in ran.out
    provider = ws.provider()
    ws.task(examples="examples.jsonl")
    ws.rows(1)
    assert ws.run().status == 0
    shown = [message["content"] for message in provider.calls[0].body["messages"][1:-1]]
    assert shown == ["Review: free", '{"label": "negative"}']


def test_exported_turns_leave_out_the_test_file_and_what_a_judge_must_not_see(ws):
    kept, tested = turn("a", "Do it.", origin="injected", target="V2"), turn("b", "Hello.")
    for name, row in (("train", kept), ("test", tested)):
        write_jsonl(f"labeled_turns_{name}.jsonl", [row])
        record(Path(), row, CLEAN | {"V2": 1}, "doubtful")
    assert ws.labeler("review", ".", "--examples", "examples.jsonl").status == 0
    (example,) = read_jsonl("examples.jsonl")
    assert example["input"] == {name: kept[name] for name in ("situation", "context_turns", "response")}
    assert example["output"] == CLEAN | {"V2": 1}


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("audit missing.jsonl", "missing.jsonl"),
        ("audit .", "holds no labeled_turns"),
        ("audit out.jsonl --gold out.jsonl", "the judge's own labels"),
        ("audit out.jsonl --reviews other.reviews.jsonl", "does not exist"),
        ("review out.jsonl --reviews out.jsonl", "ends in .reviews.jsonl"),
        ("review out.jsonl --examples out.jsonl", "both read and written"),
        ("review out.jsonl --examples examples.jsonl", "no reviewed row"),
    ],
)
def test_a_wrong_path_is_explained_and_changes_nothing(ws, arguments, message):
    labelled(moods(3))
    ran = ws.labeler(*arguments.split())
    assert (ran.status, message in ran.err, read_jsonl(OUT)) == (2, True, moods(3))
