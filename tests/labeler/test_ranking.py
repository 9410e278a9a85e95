"""`labeler compare` over many runs, and what it and `labeler audit` say of each row and class."""

import json
import random
from pathlib import Path

import pytest
from scipy.stats import binomtest

from labeler.quality.compare.scores import Score
from labeler.tasks.scoring import percent
from labelwright.labels.lines import row_key
from labelwright.outputs.provenance import Cost, Provenance, write_provenance
from tests.labeler.test_compare import lines
from tests.workspace import write_jsonl

MARKUP = "<script>alert(1)</script>\x1b[2J"


def saved(name, run, **record):
    write_jsonl(name, run)
    write_provenance(Path(name), Provenance(**record))
    return name


def ranked(ws, runs, *flags):
    names = [saved(f"{n}.jsonl", lines(labels, gold="y" * len(labels))) for n, labels in enumerate(runs)]
    return ws.labeler("compare", *names, "--gold-field", "gold", *flags)


def standings(ws, runs):
    return [run["standing"] for run in json.loads(ranked(ws, runs, "--json").out)["scores"][0]["runs"].values()]


def wrong_in(count, mark="n"):
    return mark * count + "y" * (100 - count)


def test_runs_are_marked_against_the_best_and_a_lead_must_be_larger_among_many(ws):
    runs = [wrong_in(40), wrong_in(10), wrong_in(12), wrong_in(10)[:10] + "?" * 30 + "y" * 60]
    assert standings(ws, runs) == ["behind", "best", "tied", "failures"]
    assert "highest in B. Cannot be told from it: C." in ranked(ws, runs).out
    assert standings(ws, [wrong_in(18), wrong_in(10)]) == ["behind", "best"]
    assert standings(ws, [wrong_in(18), wrong_in(10), *[wrong_in(11)] * 6])[:2] == ["tied", "best"]


def test_an_accuracy_has_the_exact_interval_and_rows_in_groups_a_wider_one(ws):
    columns = {"gold": "y" * 100, "chat": [n // 5 for n in range(100)]}
    names = [saved(name, lines(wrong_in(20), **columns)) for name in ("a.jsonl", "b.jsonl")]
    command = "compare", *names, "--gold-field", "gold", "--json"
    alone, grouped = (
        json.loads(ws.labeler(*command, *flags).out)["scores"][0]["runs"]["A"]
        for flags in ([], ["--group-field", "chat"])
    )
    assert alone["interval"] == pytest.approx([100 * end for end in binomtest(80, 100).proportion_ci()])
    assert grouped["interval"] == pytest.approx([100 * end for end in binomtest(16, 20).proportion_ci()], abs=4)


def test_of_six_equally_good_runs_one_is_seldom_called_behind():
    chance, alarms = random.Random(0), 0
    for _ in range(60):
        score = Score("accuracy", percent, 6)
        for ease in chance.choices([0.5, 0.95], k=60):
            score.add([(int(chance.random() < ease), 1) for _ in range(6)], (True,) * 6, "")
        alarms += any(run["standing"] == "behind" for run in score.figures()["runs"].values())
    assert alarms <= 4


def test_a_changed_row_has_its_text_its_gold_and_whether_it_was_fixed_or_broken(ws):
    columns = {"gold": "yyyyy", "remark": ["a far longer cell that no prompt read"] * 5}
    a, b = (saved(f"{x}.jsonl", lines(x, **columns), shown_columns=["text"]) for x in ("nynyy", "ynm?y"))
    out = ws.labeler("compare", a, b, "--gold-field", "gold").out
    assert "B against A: 1 fixed, 2 broken, 1 still wrong." in out
    assert "r0 [fixed]: item 0\n    label: n -> y  (gold: y)" in out
    assert "r3 [broken]: item 3\n    label: y -> (failed)  (gold: y)" in out
    found = json.loads(ws.labeler("compare", a, b, "--gold-field", "gold", "--json").out)["by_class"]["label"]
    assert found["classes"]["y"]["runs"]["B"] == pytest.approx(
        {"right": 2, "given": 2, "precision": 100, "recall": 40, "f1": 400 / 7}
    )
    assert found["confusions"][0] == {"gold": "y", "given": "n", "rows": {"A": 2, "B": 1}}


def test_the_table_and_the_page_give_each_runs_own_figures_and_keep_text_as_text(ws):
    start, names = "You sort the messages that customers send to a bank, and you take great care. ", []
    for n, (labels, ending) in enumerate({"yn": "Be brief.", "yy": "Think twice.", "ny": MARKUP}.items()):
        cost = Cost(usd=n + 1, calls=2, input_tokens=200, output_tokens=8, rows=2, median_seconds=0.5)
        run = lines(labels, gold="yy", text=[MARKUP, "b"])
        names.append(saved(f"{n}.jsonl", run, model=f"m{n}", keys={"system": start + ending}, own_cost=cost))
    out = ws.labeler("compare", *names, "--gold-field", "gold", "--html", "page.html").out
    row = " ".join(out.splitlines()[2].split())
    assert row.startswith("B 1.jsonl m1 * 100.0% (15.8 to 100.0) 0/2 100 + 4 $2.00 $1,000.00 0.50 s system: ...")
    assert row.endswith("care. Think twice.")
    page = Path("page.html").read_text()
    assert ("<script" in page, "\x1b" in out) == (False, False)
    assert "&lt;script&gt;" in page
    assert "<ins>Think twice.</ins>" in page
    assert ws.labeler("compare", *names, "--html", "0.jsonl").status == 2


def test_a_run_gains_nothing_from_rows_that_were_its_examples_and_a_leak_is_told(ws):
    examples = {row_key({"text": f"item {n}"}): ["text"] for n in range(3)}
    a = saved("a.jsonl", lines("nnnyy", gold="yyyyy"))
    b = saved("b.jsonl", lines("yyyyy", gold="yyyyy"), examples=examples, shown_columns=["text", "Gold"])
    found = json.loads(ws.labeler("compare", a, b, "--gold-field", "gold", "--json").out)
    assert (found["examples"], found["scores"][0]["rows"], found["scores"][0]["difference"]) == (3, 2, 0)
    for command in (("compare", a, b), ("audit", b)):
        assert "the model saw the answers" in ws.labeler(*command, "--gold-field", "gold").out


def test_an_audit_takes_a_column_as_it_takes_a_file_and_lists_the_wrong_rows(ws):
    names = [f"intent {n} of a customer with a long name" for n in range(77)]
    schema = {"type": "object", "properties": {"label": {"enum": names}}, "required": ["label"]}
    gold = [*names[:58], "", names[59].upper()]
    run = lines([*[names[76]] * 25, *names[25:59], "?"], gold=gold)
    path = saved("a.jsonl", run, output_schema=schema, shown_columns=["text"])
    write_jsonl("gold.jsonl", [{"id": f"r{n}", "label": label} for n, label in enumerate(gold) if label])
    by_column, by_file = (
        json.loads(ws.labeler("audit", path, "--json", *flags).out)
        for flags in (["--gold-field", "gold"], ["--gold", "gold.jsonl"])
    )
    assert by_column == by_file
    assert (by_column["sampled"], by_column["wrong"], len(by_column["wrong_rows"])) == (59, 26, 26)
    assert by_column["wrong_rows"][-1]["mistakes"] == [{"field": "label", "judged": None, "right": names[59]}]
    (same,) = by_column["slices"][0]["agreement"]
    assert same["kappa"] == pytest.approx((59 * 33 - 33) / (59 * 59 - 33))
    assert same["confusions"][0] == {"right": names[0], "judged": names[76], "rows": 1}
    out = ws.labeler("audit", path, "--gold-field", "gold").out
    assert f"r0: item 0\n    label: {names[76]}  (right: {names[0]})" in out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--gold-field", "truth"], "It has: id, text, gold"),
        (["--gold-field", "text"], "Spell the two alike"),
        (["--gold-field", "gold", "--field", "lable"], "which has: label"),
        (["--field", "label"], "--field is for --gold-field"),
    ],
)
def test_a_column_that_cannot_be_gold_is_refused(ws, flags, words):
    ran = ws.labeler("audit", saved("a.jsonl", lines("yn", gold="yy")), *flags)
    assert (ran.status, words in ran.err) == (2, True), ran.err
