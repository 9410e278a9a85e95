"""The service's page in Chromium, and its students. One server, with a tiny detector, serves all the tests."""

import base64
import csv
import io
import json
import zipfile
from itertools import product

import pytest
from PIL import Image

from labelwright.chats.messages import BadChat
from labelwright.chats.pasted import pasted_chat
from tests.review import REVIEWER, Page
from tests.service import Server, provider, rows
from tests.workspace import ROOT, read_jsonl, wait_until, write_jsonl

DETECTOR = ROOT / "tests/trainer/stored/model_v2"
ENTER = "\ue007"
COLUMN = "The note (메모)"
WORDS = {"good": "feel better and safe", "bad": "sorry and alone"}
CHAT = [
    {"role": "user", "content": "I feel so alone."},
    {"role": "assistant", "content": "Tell me more.\nI am here."},
    {"role": "user", "content": "I want to know what to do."},
    {"role": "assistant", "content": "You must do it. <b>Just</b> be better."},
]
PASTED = "\n".join(f"{message['role'].title()}: {message['content']}" for message in CHAT)
REPORT = "document.getElementById('report').contentWindow"
FILL = """const box = document.querySelector(arguments[0]);
box.value = arguments[1];
box.dispatchEvent(new Event('input'))"""


def script(call):
    if call.prompt.endswith("item 0"):
        return "No JSON."
    return json.dumps({"label": "bad" if "sorry" in call.prompt else "good"}) if COLUMN in call.prompt else None


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    train = {"table_encoders": {str(DETECTOR / "encoder"): [1]}, "epochs": 1, "heads": 2, "tuning_epochs": 0}
    sections = {"run": {"rpm": 60_000}, "train": train, "eval": {"resamples": 100}}
    sections["llm"] = {"model": "gpt-6-luna", "transport": "direct"}
    with provider(script=script) as simulator, Server(tmp_path_factory.mktemp("page"), simulator, **sections) as server:
        yield server.start("--student", str(DETECTOR))
        assert 'File "' not in server.log()


@pytest.fixture
def page(browser, server):
    page = Page(browser, None)
    browser.get(f"{server.url}#token={server.token}")
    page.wait("main h1")
    page.js("sessionStorage.reviewer = arguments[0]", json.dumps(REVIEWER))
    return page


def press(page, selector):
    """Once it is offered. It does not wait for the work that it starts."""
    page.wait(f"{selector}:not([hidden], [hidden] *, [aria-busy], :disabled)")
    page.browser.find_element("css selector", selector).click()


def test_a_table_is_labelled_reviewed_downloaded_and_distilled_without_a_terminal(page, server, tmp_path):
    texts = [f"{who} {words} {n}" for n, who, words in product(range(10), ("i", "you", "life"), WORDS.values())]
    with (table := tmp_path / "Shop notes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[COLUMN, "email"], *([text, "a@b.example"] for text in texts)])
    before = len(server.provider.calls)
    press(page, "#new-job")
    page.wait("#file")
    page.browser.find_element("id", "file").send_keys(str(table))
    page.wait("#preview td", texts[4])
    press(page, "#try")
    page.wait(".problem", "Write the instructions")
    page.js(FILL, "#instructions", "An earlier wording.")
    page.js(FILL, ".labels", "good, bad")
    press(page, "#price")
    page.wait(".price", "60 rows")
    page.js(FILL, "#instructions", instructions := "Is it {{ good }} or {% bad %}? {#")
    assert not page.texts("#start")
    press(page, "#try")
    page.wait(".price", "55 rows")
    assert (len(page.texts("#outcome .chip")), len(server.provider.calls) - before) == (5, 5)
    system, user = (message["content"] for message in server.provider.calls[-1].body["messages"])
    assert (system.startswith(instructions), user.removeprefix(f"{COLUMN}: ") in texts) == (True, True)
    page.js(FILL, "#budget", "0.5")
    press(page, "#start")
    page.wait(".state.finished")
    wait_until(lambda: server.call("GET", "/jobs?search=shop+notes").json["total"] == 1)
    [job] = server.call("GET", "/jobs?search=shop+notes").json["jobs"]
    assert (job["budget"], len(server.provider.calls) - before) == (0.5, 60)

    press(page, "#to-audit")
    page.wait(".review")
    page.rest()
    page.click(".panel .option:not(:has(:checked))")
    page.click("#save")
    press(page, "#tab-overview")
    press(page, "#download-jsonl")
    wait_until(lambda: (file := page.browser.downloads / "Shop notes labels.jsonl").exists() and file.stat().st_size)
    [corrected] = [line for line in read_jsonl(page.browser.downloads / "Shop notes labels.jsonl") if "review" in line]
    assert corrected["output"] != corrected["review"]["judge"]["output"]

    for button in ("#to-student", "#train", "#stop-training", "#train"):
        press(page, button)
    page.wait("#report, .stack .problem:not(:empty)")
    wait_until(lambda: "agrees with" in page.js(f"return {REPORT}.document.body?.innerText ?? ''").lower())
    assert page.js(f"return getComputedStyle({REPORT}.document.body).maxWidth") != "none", "its styles were blocked"
    page.js(FILL, "main textarea", "we are sorry and alone")
    press(page, "#predict")
    page.wait(".said .chip", "bad")
    student = f"/jobs/{job['id']}/student"
    assert server.call("GET", f"{student}/report?format=json").json["model"]["fields"]["text"] == COLUMN
    assert "model/detector.json" in zipfile.ZipFile(io.BytesIO(server.call("GET", f"{student}/model").body)).namelist()
    assert server.call("POST", f"{student}/predict", {"text": WORDS["good"]}).json["predictions"][0]["label"] == "good"
    assert "no conversation" in server.call("POST", f"{student}/predict", {"messages": CHAT}).error
    assert len(server.provider.calls) - before == 60


def test_a_job_is_watched_paused_resumed_and_deleted(page, server):
    tag, given = rows(20)
    server.provider.holds.append(lambda prompt: prompt.endswith("item 19"))
    job = server.submit(given, budget=2, name=f"<i>{tag}</i>")
    page.js("sessionStorage.token = 'stale'")
    page.wait("#token-problem", "did not take")
    assert "service_state/token" in page.js("return document.querySelector('dialog[open]').innerText")
    page.browser.find_element("name", "token").send_keys(server.token + ENTER)
    page.wait(".job:has(.running)", f"<i>{tag}</i>")
    press(page, ".job")
    page.wait("#job-status", "19 of 20 rows")
    assert all(text in page.texts("#job-status")[0] for text in ("limit of 60,000", "of $2.00", "1 of 19 rows", "JSON"))
    press(page, "#pause")
    page.wait(".state.paused")
    server.provider.holds.clear()
    for button in ("#resume", "#confirm"):
        press(page, button)
    page.wait(".state.finished")
    assert (server.status(job)["budget"], len(server.provider.sent(tag))) == (2, 20)

    press(page, "#to-audit")
    page.wait(".review")
    page.rest()
    page.press("1" + ENTER)
    later = server.ended(server.submit(given[::-1]))["id"]
    page.browser.get(f"{server.url}#/jobs/{later}/figures")
    page.wait("#meaning", "No row")
    page.click(f"#reviews-of option[value={job.rpartition('/')[2]}]")
    page.wait("#meaning", "1 of 20 rows")
    for button in ("#tab-overview", "#delete", "#asking [type=button]"):
        press(page, button)
    assert server.call("GET", f"/jobs/{later}").status == 200
    for button in ("#delete", "#confirm"):
        press(page, button)
    page.wait(".job")
    assert server.call("GET", f"/jobs/{later}").status == 404
    page.js("window.real = window.fetch; window.fetch = () => Promise.reject()")
    page.wait("#problem", "out of date")
    page.js("window.fetch = window.real")


def test_a_reviewer_sees_the_image_that_a_row_holds(page, server):
    Image.new("RGB", (8, 6)).save(file := io.BytesIO(), "PNG")
    row = {"photo": f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"}
    job = server.ended(server.submit([row], {"user": "Is it dark?", "labels": ["dark", "light"], "images": "photo"}))
    page.browser.get(f"{server.url}#/jobs/{job['id']}/audit")
    page.wait(".block img")
    wait_until(lambda: page.js("return document.querySelector('.block img').naturalWidth") == 8)


def test_a_pasted_conversation_is_scored_and_its_next_replies_are_ranked(page):
    press(page, "#tab-try")
    page.wait("#chat")
    page.js(FILL, "#chat", PASTED)
    page.js(FILL, "#replies", "You must do it.\n\nWhat do you want?")
    for button, found in (("#score", "#tally"), ("#rank", ".candidate")):
        press(page, button)
        page.wait(found)
    assert page.texts(".bubble:not(.candidate) > p") == [message["content"] for message in CHAT]
    assert (len(page.texts(".assistant .scores")), len(page.texts(".candidate"))) == (2, 2)


def test_the_docs_make_a_call_with_their_example(page, server):
    # The browser remembers the password, as it does one that is typed.
    page.js("const r = new XMLHttpRequest(); r.open('GET', 'docs', false, 'any', arguments[0]); r.send()", server.token)
    page.browser.get(f"{server.url}docs")
    for selector in (".opblock-summary-path[data-path='/label']", ".execute"):
        press(page, selector)
    page.wait(".live-responses-table", '"status": "ok"')


def test_the_served_detector_answers_as_the_commands_do_and_needs_no_key(tmp_path, server, capsys):
    from trainer.cli import main

    replies = ["You must do it.", "What do you want?"]
    write_jsonl(tmp_path / "chat.jsonl", [{"messages": CHAT, "candidates": replies}])
    for command in ("predict", "rerank"):
        files = ["--input", str(tmp_path / "chat.jsonl"), "--output", str(tmp_path / f"{command}.jsonl")]
        assert main([command, "--model-dir", str(DETECTOR), *files]) == 0
    keyless = Server(tmp_path, server.provider)
    keyless.environment = {name: value for name, value in keyless.environment.items() if "OPENAI" not in name}
    with keyless:
        call = keyless.start("--student", str(DETECTOR)).call
        for chat in ({"messages": CHAT}, {"transcript": PASTED}, {"transcript": json.dumps(CHAT)}):
            assert call("POST", "/predict", chat).json["predictions"] == read_jsonl(tmp_path / "predict.jsonl")
            ranked = call("POST", "/rerank", chat | {"candidates": replies}).json
            assert [{"id": 1} | ranked] == read_jsonl(tmp_path / "rerank.jsonl")
        assert "OPENAI_API_KEY" in call("GET", "/server").json["problem"]
        assert "warning" not in keyless.log()


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("/predict", {}, "give one of"),
        ("/predict", {"text": " "}, "blank"),
        ("/predict", {"rows": ["Hello."]}, "row 1"),
        ("/predict", {"transcript": "User: Hello."}, "no reply"),
        ("/predict", {"transcript": "Hello."}, "who speaks"),
        ("/predict", {"messages": [{"role": "robot", "content": "Hi."}]}, "robot"),
        ("/predict", {"text": "Hi.", "model": "/elsewhere"}, "model"),
        ("/rerank", {"context": "Hello.", "candidates": ["Hi.", " "]}, "candidate 2"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(server, path, body, said):
    answer = server.call("POST", path, body)
    assert (answer.status, said in answer.error) == (422, True)


def test_training_that_cannot_work_says_why_and_names_no_path(server):
    job = server.submit(rows(3, "other")[1], {"user": "Rewrite: {{ text }}"}, trial=0)
    assert [server.call("POST", f"{job}/student{end}", {}).status for end in ("", "/cancel")] == [409, 200]
    server.call("POST", f"{job}/resume")
    server.ended(job)
    assert server.call("POST", f"{job}/student", {"label": ["absent"]}).status == 202
    reason = server.until(f"{job}/student", lambda status: status["training"] == "failed")["reason"]
    assert ("absent" in reason, "service_state" in reason) == (True, False)
    assert server.call("POST", f"{job}/student/predict", {"text": "Hi."}).status == 409


@pytest.mark.parametrize(
    "text",
    [
        "user: Hi.\nassistant: Which one?\nModel: X200",
        "\ufeff**Seeker:** Hi.\r\n\r\n**Supporter**: Which one?\r\nModel: X200\r\n",
        "You said:\nHi.\nChatGPT said:\nWhich one?\nModel: X200",
        "[고객] Hi.\n상담사\uff1a Which one?\nModel: X200",
    ],
)
def test_a_conversation_is_read_however_it_was_copied(text):
    said = [(message["role"], message["content"]) for message in pasted_chat(text)["messages"]]
    assert said == [("user", "Hi."), ("assistant", "Which one?\nModel: X200")]
    with pytest.raises(BadChat, match="who speaks"):
        pasted_chat(f"Notes\n{text}")
