"""`labeler distil` and `run --student`, with a scripted teacher and a tiny encoder."""

import csv
import json
import random
import re
import shutil
import zlib
from collections import Counter
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel

import labeler
from labeler.cli import main
from labeler.distil.guard import FALSE_ALARMS, Guard
from labeler.runs.students import LoadedStudent
from labelwright.errors import InputError
from labelwright.outputs.lineage import require_finished
from labelwright.settings import load_settings
from tests.review import in_audit_order, record
from tests.service import Server
from tests.simulator import Behaviour, responses
from tests.simulator.server import serving
from tests.tiny_encoder import build_tiny_encoder
from tests.workspace import KEY, TASK, contents, read_jsonl, write_jsonl

WORDS = {"positive": ["fine", "better", "safe"], "negative": ["sorry", "alone", "must"], "odd": ["zebra"]}
FILLER = "a about all and are be but can do for have how i in is it just me my of so that the this to was".split()  # noqa: SIM905
SCHEMA = {"type": "object", "properties": {"label": {"enum": list(WORDS)}}, "required": ["label"]}
DISTIL = ("distil", "reviews.yaml", "--input", "pool.jsonl", "--output-dir", "out", "--agreement", "0.9")
RUN = ("--student", "out/model")


def texts(count, seed=0, odd=0.02):
    chance = random.Random(seed)
    labels = chance.choices(list(WORDS), [1, 1, 2 * odd], k=count)
    return [" ".join([*chance.sample(FILLER, 4), chance.choice(WORDS[label])]) for label in labels]


def label_of(text):
    return next((label for label, words in WORDS.items() if set(words) & set(text.lower().split())), "negative")


def teacher(call):
    return json.dumps({"label": label_of(call.prompt)})


def flaky(call):
    return "no" if sum(call.prompt.encode()) % 10 == 0 and not call.is_second_try else teacher(call)


def set_up(folder, encoder, rows):
    recipe = {"table_encoders": {str(encoder): [1]}, "epochs": 2, "heads": 2}
    llm, run = (
        {"model": "gpt-6-luna", "transport": "direct"},
        {"concurrency": 16, "batch_poll": 0.01},
    )
    (folder / "config.yaml").write_text(json.dumps({"train": recipe, "llm": llm, "run": run}))
    (folder / "reviews.yaml").write_text(json.dumps(TASK | {"schema": SCHEMA}))
    write_jsonl(folder / "pool.jsonl", [{"text": text} for text in rows])


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return build_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, encoder):
    """A sorted pool in which every text comes twice, and a teacher that needs a second try now and then."""

    folder = tmp_path_factory.mktemp("distilled")
    set_up(folder, encoder, sorted([*texts(900), *map(str.upper, texts(900))], key=label_of))
    with ExitStack() as stack:
        patch, provider = stack.enter_context(pytest.MonkeyPatch.context()), stack.enter_context(serving(Behaviour()))
        provider.behaviour.script = flaky
        patch.chdir(folder)
        for name, value in {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": provider.url, "NO_PROXY": "127.0.0.1"}.items():
            patch.setenv(name, value)
        assert main([*DISTIL, "--max-labels", "240", "--config", "config.yaml"]) == 0
        yield folder, provider, list(provider.calls)


@pytest.fixture
def distilled(first_run, ws, monkeypatch):
    """A copy of the first run's folder, and its provider with no calls yet."""
    folder, provider, _ = first_run
    shutil.copytree(folder, Path(), dirs_exist_ok=True)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setattr(provider.behaviour, "script", teacher)
    provider.calls.clear()
    return provider


def report():
    return json.loads(Path("out/report.json").read_text())


def choices():
    return json.loads(next(Path("out/.distil").glob("*.json")).read_text())


def new_rows(rows):
    write_jsonl("rows.jsonl", [{"text": text} for text in rows])


def test_it_keeps_to_its_calls_finds_the_rare_class_and_certifies_on_texts_that_it_never_learned(first_run, distilled):
    lines, found, calls = read_jsonl("out/labels.jsonl"), report(), first_run[2]
    assert len(calls) == found["calls"] == 240
    assert any(call.is_second_try for call in calls)
    assert len({line["input"]["text"].lower() for line in lines}) == len(lines)
    labels = Counter(line["output"]["label"] for line in lines if line["status"] == "ok")
    assert labels["odd"] >= 0.6 * sum(label_of(text) == "odd" for text in set(texts(900)))
    certificate = found["certificate"]
    assert certificate["cutoff"] is not None
    assert certificate["agreed"] > 0.9 * certificate["checked"] > 0
    learned = json.loads(Path("out/model/detector.json").read_text())["rows"]
    assert learned == found["taught"] == labels.total() - certificate["sample"]
    assert 0 < found["usd_a_million_with"] < found["usd_a_million_without"] / 2
    assert len(found["curve"]) > 1
    page = Path("out/report.html").read_text()
    assert "Learning curve" in page and "--student out/model" in page


def test_a_rerun_pays_nothing_and_a_higher_limit_only_adds(ws, distilled):
    before, chosen = read_jsonl("out/labels.jsonl"), choices()
    assert ws.labeler(*DISTIL, "--max-labels", 240).status == 0
    assert (distilled.calls, read_jsonl("out/labels.jsonl")) == ([], before)

    priced = ws.labeler(*DISTIL, "--max-labels", 300, "--dry-run")
    assert ("60 of 60" in priced.out, distilled.calls, choices()) == (True, [], chosen)

    assert ws.labeler(*DISTIL, "--max-labels", 300).status == 0
    now = choices()
    assert 0 < len(distilled.calls) <= 60
    assert all(line in read_jsonl("out/labels.jsonl") for line in before if line["status"] == "ok")
    assert now["sample"][: len(chosen["sample"])] == chosen["sample"]
    assert now["rounds"][: len(chosen["rounds"])] == chosen["rounds"]
    assert max(now["sample"]) < now["boundary"] <= min(key for keys in now["rounds"] for key in keys)


def test_more_labels_are_not_advised_where_the_pool_is_too_small_to_certify(ws, distilled):
    said = ws.labeler(*DISTIL, "--max-labels", 240, "--agreement", 0.999).out
    assert ("Give a larger one" in said, "Raise --max-labels" in said) == (True, False)


def test_a_job_that_is_stopped_again_and_again_chooses_the_same_rows(ws, distilled):
    def until_out_of_money(call):
        return responses.STOPS["no quota"][1] if answered() >= stop else flaky(call)

    def answered():
        return sum(call.status == 200 for call in distilled.calls)

    chosen, distilled.behaviour.script = choices(), until_out_of_money
    for folder in ("out", "checkpoints_jsonl"):
        shutil.rmtree(folder)
    for stop in (70, 130, 165, 200, 999):
        assert ws.labeler(*DISTIL, "--max-labels", 240).status == (0 if stop > 240 else 3)
    assert (answered(), choices()["rounds"], choices()["sample"]) == (240, chosen["rounds"], chosen["sample"])


def test_a_pool_in_another_order_or_with_other_spellings_or_fewer_rows_pays_nothing(ws, distilled):
    pool, chosen, before = read_jsonl("pool.jsonl"), choices(), report()
    gone = {line["input"]["text"].lower() for line in read_jsonl("out/labels.jsonl")[::10]}
    pool = [{"text": row["text"].title()} for row in pool] + pool[::-1]
    write_jsonl("pool.jsonl", [row for row in pool if row["text"].lower() not in gone])
    assert ws.labeler(*DISTIL, "--max-labels", 240, "--retry-failed").status == 0
    assert (len(distilled.calls), choices()["rounds"]) == (0, chosen["rounds"])
    assert (report()["calls"], report()["usd"]) == (240, pytest.approx(before["usd"]))


def test_a_pool_with_new_texts_is_never_certified_on_the_old_ones(ws, distilled):
    before = contents(Path("out/model"))
    write_jsonl("pool.jsonl", read_jsonl("pool.jsonl") + [{"text": f"{text} too"} for text in texts(900, seed=5)])
    refused = ws.labeler(*DISTIL, "--max-labels", 245)
    assert (refused.status, distilled.calls, contents(Path("out/model"))) == (2, [], before)
    enough = re.search(r"--max-labels (\d+) or more", refused.err)[1]
    assert ws.labeler(*DISTIL, "--max-labels", enough).status == 0
    assert 20 < sum(call.prompt.endswith(" too") for call in distilled.calls) == int(enough) - 240


def test_reviews_teach_the_student_but_not_those_of_the_sample_which_score_it(ws, distilled):
    labels, before = Path("out/labels.jsonl"), report()
    for row in in_audit_order(labels)[:40]:
        record(labels, row.line.input, {"label": label_of(row.line.input["text"])}, "audit", by="person")
    ran = ws.labeler(*DISTIL, "--max-labels", 240)
    after = report()
    learned = sum(count for who, count in after["labelled_by"].items() if "person" in who)
    assert (distilled.calls, learned + after["reviewed"]["rows"], learned > 10) == ([], 40, True)
    assert after["certificate"]["sample"] == before["certificate"]["sample"]
    assert "agrees with people" in ran.out and "agrees with the LLM" in ran.out


def test_a_rare_label_is_looked_for_by_its_name_from_the_first_round(ws, encoder):
    rare = [f"{text} zebras" for text in texts(8, seed=1, odd=0)]
    set_up(Path(), encoder, texts(800, odd=0) + rare)
    ws.task(schema={"properties": {"zebra": {"enum": ["yes", "no"]}}, "required": ["zebra"]})
    provider = ws.provider(script=lambda call: json.dumps({"zebra": "yes" if "zebras" in call.prompt else "no"}))
    ws.labeler(*DISTIL, "--max-labels", 160)
    first = len(choices()["sample"]) + len(choices()["rounds"][0])
    assert sum("zebras" in call.prompt for call in provider.calls[:first]) >= 4


def test_a_stop_resumes_a_budget_still_gives_a_student_and_an_easy_task_ends_early(ws, encoder):
    set_up(Path(), encoder, texts(1500, odd=0))

    def until_out_of_money(call):
        return responses.STOPS["no quota"][1] if len(provider.calls) > 120 and not paid_again else teacher(call)

    provider, paid_again = ws.provider(script=until_out_of_money), False
    flags = (*DISTIL, "--max-labels", 1400)
    assert ws.labeler(*flags).status == 3
    paid_again, budget = True, 1.5 * provider.billed_dollars() + 0.0004
    stopped = ws.labeler(*flags, "--budget", budget)
    assert (stopped.status, report()["stopped_by"]) == (0, "budget")
    assert provider.billed_dollars() <= budget
    assert ws.labeler(*flags, "--budget", "none").status == 0
    answered = [call.prompt for call in provider.calls if call.status == 200]
    assert len(answered) == len(set(answered)) == report()["calls"] < 800
    assert report()["stopped_by"] == "settled"


def test_rows_that_the_llm_fails_count_against_the_certificate_and_none_is_said_plainly(ws, encoder):
    set_up(Path(), encoder, texts(500))
    provider = ws.provider(script=lambda call: "no" if "about" in call.prompt else teacher(call))
    ran = ws.labeler(*DISTIL, "--max-labels", 240)
    assert "No cutoff can be certified for 90% agreement" in ran.out
    assert (ran.status, report()["failed_in_sample"] > 5) == (1, True)
    new_rows(texts(5, seed=1))
    assert "no certified cutoff" in ws.run(*RUN).err
    assert {line["by"] for line in ws.output()} == {"llm"}

    provider.behaviour.script, calls = teacher, report()["calls"]
    provider.calls.clear()
    for _ in range(2):
        ws.labeler(*DISTIL, "--max-labels", calls + 3, "--retry-failed")
        assert (len(provider.calls), report()["calls"]) == (3, calls + 3)


def test_a_field_that_the_student_leaves_out_and_the_llm_gives_is_a_disagreement(ws, encoder):
    set_up(Path(), encoder, texts(400, odd=0))
    ws.task(schema=SCHEMA | {"properties": SCHEMA["properties"] | {"flag": {"enum": ["red"]}}})

    def now_and_then(call):
        flag = {} if zlib.crc32(call.prompt.encode()) % 4 else {"flag": "red"}
        return json.dumps({"label": label_of(call.prompt)} | flag)

    ws.provider(script=now_and_then)
    ws.labeler(*DISTIL, "--max-labels", 240)
    assert report()["agreed"] < 0.85 * report()["certificate"]["sample"]
    assert report()["certificate"]["cutoff"] is None


def test_a_held_out_row_with_no_label_is_not_learned_from_once_it_has_one(ws, encoder):
    import trainer

    set_up(Path(), encoder, [])
    rows = [{"text": text, "label": label_of(text)} for text in texts(40, odd=0)]
    model = trainer.train(rows, "model", held_out=[rows[0], rows[1] | {"label": None}], config="config.yaml")
    assert model.manifest.rows == 38


def test_several_columns_and_fields_votes_and_batches(ws, encoder):
    set_up(Path(), encoder, [])
    write_jsonl(
        "pool.jsonl", [{"text": text} | ({"title": "hi"} if len(text) % 2 else {}) for text in texts(400, odd=0)]
    )
    fields = {"good": {"type": "boolean"}, "tags": {"type": "array", "items": {"enum": ["fine", "sorry"]}}}
    schema = {"properties": fields | {"why": {"type": "string"}}, "required": [*fields, "why"]}
    ws.task(user="{{ title | default('') }} {{ text }}", schema=schema, votes=2)

    def answer(text):
        return {"good": label_of(text) == "positive", "tags": [tag for tag in ("fine", "sorry") if tag in text]}

    provider = ws.provider(script=lambda call: json.dumps(answer(call.prompt) | {"why": "So."}))
    ran = ws.labeler(*DISTIL, "--max-labels", 361, "--agreement", 0.8, "--batch")
    assert (ran.status, "will lack why" in ran.err, len(provider.calls), report()["calls"]) == (0, True, 360, 360)
    new_rows(texts(30, seed=1, odd=0))
    ws.run(*RUN)
    answered = [line["output"] == answer(line["input"]["text"]) for line in ws.output() if line["by"] == "student"]
    assert sum(answered) >= 0.8 * len(answered) > 10


@pytest.mark.parametrize(
    ("task", "rows", "flags", "said"),
    [
        ({"schema": None}, None, (), "closed set of values"),
        ({"schema": {"properties": {"why": {"type": "string"}}, "required": ["why"]}}, None, (), "closed set"),
        ({"user": "{{ row }}"}, None, (), "named columns"),
        ({}, [{"text": "the same"}] * 50, (), "1 distinct texts"),
        ({}, [{"text": ["a", "list"]}], (), "row 1: 'text' holds a list"),
        ({}, None, ("--max-labels", 5), "Give 20 or more"),
        ({}, None, ("--agreement", 95), "such as 0.95"),
        ({}, None, ("--output-dir", "mine"), "holds other files"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(ws, task, rows, flags, said):
    provider = ws.provider()
    ws.task(**task)
    write_jsonl("pool.jsonl", rows or [{"text": text} for text in texts(50)])
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/notes.txt").write_text("mine")
    before = contents(Path())
    ran = ws.labeler(*DISTIL, *flags)
    assert (ran.status, said in ran.err, provider.calls, contents(Path())) == (2, True, [], before)


def test_the_student_answers_most_rows_some_are_checked_and_a_rerun_is_the_same_for_nothing(ws, distilled):
    new_rows([*texts(200, seed=1), ""])
    priced = ws.run(*RUN, "--dry-run")
    assert (priced.status, distilled.calls) == (0, [])
    ran = ws.run(*RUN)
    *lines, empty = ws.output()
    by = Counter(line["by"] for line in lines)
    assert (ran.status, empty["status"], by["student"] > 140, by["llm"] >= 15) == (0, "error", True, True)
    assert {call.prompt.removeprefix("Review: ") for call in distilled.calls} <= {
        line["input"]["text"] for line in lines if line["by"] == "llm"
    }
    assert sum(line["output"]["label"] == label_of(line["input"]["text"]) for line in lines) >= 190
    assert f"{len(distilled.calls)} of 201" in priced.out
    distilled.calls.clear()
    ws.run(*RUN)
    assert (distilled.calls, ws.output()) == ([], [*lines, empty])

    assert ws.labeler("run", "reviews.yaml", "--input", "rows.jsonl", "--output", "out.csv", *RUN).status == 0
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert [row["by"] for row in csv.DictReader(file)][:-1] == [line["by"] for line in lines]


def test_a_resume_scores_only_the_rows_that_it_lacks(ws, distilled, monkeypatch):
    scored, answers = [], LoadedStudent.answers
    monkeypatch.setattr(LoadedStudent, "answers", lambda self, texts: scored.extend(texts) or answers(self, texts))
    new_rows(rows := list(dict.fromkeys(texts(400, seed=1)))[:300])
    ws.run(*RUN)
    lines, kept = ws.output(), Path("checkpoints_jsonl/reviews.student.cache")
    kept.write_bytes(kept.read_bytes()[:-9])
    for flags in ((), (), ("--dry-run",)):
        ws.run(*RUN, *flags)
    assert (scored, ws.output()) == (rows + rows[256:], lines)
    new_rows(rows[::-1])
    ws.run(*RUN)
    assert [line["output"] for line in ws.output()] == [line["output"] for line in lines[::-1]]


def test_a_label_that_is_paid_for_beats_the_students(ws, distilled):
    new_rows(texts(30, seed=1))
    ws.run()
    distilled.calls.clear()
    ws.run(*RUN)
    assert ({line["by"] for line in ws.output()}, distilled.calls) == ({"llm"}, [])


def test_a_student_that_fails_its_checks_answers_no_row_even_where_it_would_be_right(ws, distilled):
    rows = texts(300, seed=2)
    changed = {f"Review: {text}" for text in rows[200:]}
    distilled.behaviour.script = lambda call: '{"label": "odd"}' if call.prompt in changed else teacher(call)
    new_rows(rows)
    ran = ws.run(*RUN)
    assert "the student is not trusted on this input" in ran.err
    assert {line["by"] for line in ws.output()} == {"llm"}
    new_rows(rows + texts(20, seed=4))
    distilled.calls.clear()
    priced = ws.run(*RUN, "--dry-run")
    ws.run(*RUN)
    assert f"{len(distilled.calls)} of 320" in priced.out


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda ws: ws.task(schema=SCHEMA, system="You find spam."), "differs in its prompt"),
        (lambda ws: ws.task(), "differs in its schema"),
        (lambda ws: ws.task(schema=SCHEMA | {"properties": {"label": {"enum": [*WORDS, None]}}}), "in its schema"),
        (lambda ws: Path("out/model/certificate.json").unlink(), "holds no certified student"),
        (lambda ws: Path("out/model/certificate.json").write_text("{"), "damaged"),
        (lambda ws: grow("out/model/detector.json"), "again"),
    ],
)
def test_another_tasks_student_or_an_uncertified_one_is_refused(ws, distilled, change, said):
    new_rows(["fine"])
    change(ws)
    ran = ws.run(*RUN)
    assert (ran.status, said in ran.err, distilled.calls) == (2, True, [])


def grow(name):
    Path(name).write_text(Path(name).read_text() + "\n")


def test_python_takes_a_student_too(ws, distilled):
    keywords = {"system": TASK["system"], "user": TASK["user"], "student": "out/model"}

    class Review(BaseModel):
        label: Literal["odd", "positive", "negative"]

    lines = labeler.label(texts(40, seed=3), Review, **keywords)
    assert Counter(line["by"] for line in lines)["student"] > 25
    assert {type(line["output"]) for line in lines} == {Review}
    lines = labeler.label(texts(40, seed=3), SCHEMA, **keywords)
    assert len({id(line["output"]) for line in lines}) == 40  # To change one row's changes no other.

    class Other(BaseModel):
        label: Literal["spam", "ham"]

    with pytest.raises(InputError, match="another task"):
        labeler.label(["fine"], Other, **keywords)


def test_the_service_takes_its_students_from_the_operator_and_drops_one_that_fails_across_jobs(ws, distilled):
    service = {"tasks": {"reviews": "reviews.yaml"}, "students": {"reviews": "out/model"}}
    with Server(Path.cwd(), distilled, service=service) as server:

        def labellers(count, seed, task="reviews"):
            job = server.submit([{"text": text} for text in texts(count, seed, odd=0)], task)
            return Counter(line.get("by") for line in server.output(job))

        server.start()
        assert labellers(40, 3)["student"] > 25
        assert labellers(3, 4, TASK | {"schema": SCHEMA}) == {None: 3}
        for order in ({"task": "reviews", "student": "out/model"}, {"task": TASK | {"student": "out/model"}}):
            assert server.call("POST", "/jobs", order | {"rows": [{"text": "fine"}]}).status in (400, 422)
        distilled.behaviour.script = lambda _: '{"label": "odd"}'
        assert labellers(20, 5) == {"llm": 20}
        distilled.behaviour.script = teacher
        assert labellers(40, 6) == {"llm": 40}


def test_a_students_lines_are_never_learned_from(ws, distilled):
    import trainer

    new_rows(texts(300, seed=1))
    ws.run(*RUN)
    model = trainer.train("out.jsonl", "again", held_out=[], config="config.yaml")
    assert model.manifest.rows == sum(line["by"] == "llm" for line in ws.output())


@pytest.mark.parametrize(("true", "least", "most"), [(0.95, 0, FALSE_ALARMS), (0.85, 0.95, 1)])
def test_the_guard_seldom_doubts_a_student_that_keeps_its_promise(true, least, most):
    """Exactly, over every sequence of 200 checks."""
    quiet = {0: 1.0}
    for checked in range(200):
        before, quiet = quiet, Counter()
        for (agreed, chance), agrees in product(before.items(), (True, False)):
            guard = Guard(0.95, checked, agreed)
            guard.add(agrees)
            if not guard.has_alarmed:
                quiet[guard.agreed] += chance * (true if agrees else 1 - true)
    assert least < 1 - quiet.total() <= most


def test_a_few_checks_that_only_just_agree_as_promised_win_trust_only_for_a_small_input():
    assert [Guard(0.95, 50, 48).trusts(sure_texts) for sure_texts in (400, 2500)] == [True, False]
    assert Guard(0.95, 50, 50).trusts(2500)


def test_a_sample_is_drawn_from_the_whole_file_and_a_larger_one_reuses_it(ws):
    provider = ws.provider()
    ws.rows(400)
    assert "trial of 20 rows" in ws.run("--sample", 20).err
    numbers = [int(line["id"][1:]) for line in ws.output()]
    assert (numbers == sorted(numbers), len(numbers), min(numbers) < 100, max(numbers) > 300) == (True, 20, True, True)
    require_finished(
        [Path("out.jsonl")], "run", load_settings(calls_model=False)
    )  # Unlike the first 20, fit to train on.
    ws.run("--sample", 30)
    assert len(provider.calls) == 30
    ws.run("--sample", 20, "--seed", 1)
    assert [int(line["id"][1:]) for line in ws.output()] != numbers
    assert ws.run("--sample", 5, "--limit", 5).status == 2
