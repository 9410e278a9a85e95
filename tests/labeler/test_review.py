"""`labeler review`: its routes over HTTP, and its page in Chromium. One server and one browser serve all the tests."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from labelwright.labels.reader import read_reviewed
from tests.labeler import test_spans
from tests.review import CLEAN, Page, entry, line, moods, turn, viewing
from tests.workspace import read_jsonl, wait_until, write_jsonl

ENTER, ESCAPE = "\ue007", "\ue00c"
GOOD, BAD = {"label": "good"}, {"label": "bad"}
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'

# As Chrome does on macOS.
ENTER_AGAIN_AFTER_COMPOSING = """addEventListener('compositionend', ({target}) => {
    target.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter', code: 'Enter', keyCode: 13, bubbles: true}));
    setTimeout(() => document.body.dataset.pressed = 1, 150);
}, {once: true})"""
FAIL_NEXT_GET = """const real = window.fetch;
window.fetch = (path, how) => how.method == 'GET' ? (window.fetch = real, Promise.reject()) : real(path, how)"""


@pytest.fixture(scope="module")
def _viewer(tmp_path_factory):
    write_jsonl(labels := tmp_path_factory.mktemp("review") / "labels.jsonl", moods(1))
    with viewing(labels) as viewer:
        yield viewer


@pytest.fixture
def viewer(_viewer):
    return _viewer.cleared()


@pytest.fixture
def page(browser, viewer):
    yield Page(browser, viewer)
    assert [each for each in browser.get_log("browser") if each["source"] in ("javascript", "security")] == []


def drain(viewer, queue):
    shown = []
    while row := viewer.get("queue", queue=queue)["row"]:
        shown.append(row)
        viewer.post(entry(row["key"], row["judged"], queue))
    return shown


def test_only_the_pages_files_are_open_and_they_load_nothing_from_elsewhere(viewer):
    viewer.show(moods(2))
    for path in ("/jobs", "/jobs/local/queue", "/jobs/local/audit", "/jobs/local/examples"):
        assert viewer.call(path, token="wrong")[0] == 401
    assert viewer.call("/jobs/local/reviews", entry(moods(1)[0], GOOD), token="wrong")[0] == 401
    status, _, headers = viewer.call("/", token="wrong")
    assert (status, headers["content-security-policy"].startswith("default-src 'none'")) == (200, True)
    assert [viewer.call(path)[0] for path in ("/static/routes.py", "/static/..", "/jobs/other/audit")] == [404] * 3


def test_the_audits_order_depends_on_neither_the_judge_nor_the_order_of_rows(viewer):
    viewer.show(moods(8))
    first = [row["title"] for row in drain(viewer, "audit")]
    viewer.store.unlink()
    viewer.show([row | {"output": BAD} for row in reversed(moods(8))])
    assert [row["title"] for row in drain(viewer, "audit")] == first != sorted(first)


def test_doubtful_rows_count_only_once_the_audit_reaches_them(viewer):
    def voted(name, agreed):
        return line(name, GOOD, confidence=agreed / 5, votes={"for": agreed, "against": 5 - agreed, "failed": 0})

    flagged = line("flagged", GOOD, review_reasons=[{"code": "close_result", "detail": "the margin is 2"}])
    viewer.show([voted("sure", 5), flagged, voted("split", 4), voted("torn", 3)])
    assert [(row["title"], *row["doubts"]) for row in drain(viewer, "doubtful")] == [
        ("Row torn", "The votes were split: 3 for, 2 against."),
        ("Row split", "The votes were split: 4 for, 1 against."),
        ("Row flagged", "Flagged: the margin is 2."),
    ]
    assert [viewer.get("audit")[name] for name in ("sampled", "uncounted")] == [0, 3]
    assert sum(row["review"] is not None for row in drain(viewer, "audit")) == 3
    assert [viewer.get("audit")[name] for name in ("sampled", "uncounted")] == [4, 0]


def test_equally_doubtful_rows_come_in_the_reverse_of_the_audits_order(viewer):
    viewer.show([row | {"votes": {"for": 2, "against": 1}} for row in moods(4)])
    assert [row["key"] for row in drain(viewer, "doubtful")] == [row["key"] for row in drain(viewer, "audit")][::-1]


def test_a_missed_injection_and_a_flagged_control_are_doubtful_but_the_audit_is_blind_to_them(viewer):
    viewer.show(
        [
            turn("missed", "a", "V1", origin="injected", target="V2"),
            turn("found", "b", "V2", origin="injected", target="V2"),
            turn("alarm", "c", "V3", origin="control", target="V3"),
            turn("passed", "d", origin="control", target="V3"),
            turn("misquoted", "e", "V1", evidence_flagged=True),
        ]
    )
    assert {row["title"].split("-")[0] for row in drain(viewer, "doubtful")} == {"missed", "alarm", "misquoted"}
    assert not any(word in json.dumps(drain(viewer, "audit")) for word in ("injected", "control", "rewritten"))


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"by": None}, "by"),
        ({"row": "f" * 32}, "not among the labels"),
        ({"output": {"other": 1}}, "has no label"),
        ({"output": {"label": ["good"]}}, "must be a value such as"),
        ({"output": {"label": float("nan")}}, "must be a value such as"),
        ({"output": json.loads("[" * 80 + "]" * 80)}, "nested"),
        ({"action": "skip"}, "nothing else has one"),
        ({"action": "undo", "output": None, "undoes": "a" * 32}, "names no answer"),
        ({"name": "\x1b[2J"}, "name"),
        ({"note": "\ud83d"}, "note"),
    ],
)
def test_a_bad_review_is_refused_and_not_stored(viewer, changes, message):
    viewer.show(moods(2))
    status, reply, _ = viewer.call("/jobs/local/reviews", entry(moods(1)[0], GOOD) | changes)
    assert (status, message in reply, viewer.stored()) == (422, True, [])


def test_a_review_sent_twice_is_stored_once_and_the_labels_stay_as_they_were(viewer):
    viewer.show(moods(2))
    sent = viewer.post(viewer.post(entry(moods(1)[0], GOOD)))
    assert viewer.call("/jobs/local/reviews", sent | {"output": BAD})[0] == 422
    assert ([each["output"] for each in viewer.stored()], read_jsonl(viewer.labels)) == ([GOOD], moods(2))


def test_a_corrections_changed_words_are_its_evidence(viewer):
    viewer.show([line("오늘 날씨가 정말 조아요.", {"corrected": "오늘 날씨가 정말 좋아요."})])
    view = viewer.get("queue")
    assert (view["fields"][0]["kind"], view["row"]["blocks"][0]["parts"]) == ("text", ["오늘 날씨가 정말 ", "조아요."])


def test_the_form_comes_from_the_recorded_schema_and_offers_what_the_judge_never_gave(viewer):
    class Detail(BaseModel):
        stars: int = Field(ge=1, le=5)

    class Verdict(BaseModel):
        label: Literal["good", "mixed", "bad"] = Field(description="The overall mood.")
        tags: list[Literal["late", "rude"]]
        urgent: bool
        city: Literal["Oslo", "Rome"] | None
        score: float = Field(le=1)
        detail: Detail
        remark: str = Field("", max_length=20)

    output = {"label": "good", "tags": [], "urgent": False, "city": None, "score": 1, "detail": {"stars": 1}}
    viewer.show(lines := [line(f"item {n}", output) for n in range(3)])
    viewer.record(output_schema=Verdict.model_json_schema())
    fields = viewer.get("queue")["fields"]
    answer = {"label": "mixed", "tags": ["rude"], "city": "Rome", "score": 0.5, "remark": "Odd."}
    outside = [{"label": "odd"}, {"tags": ["odd"]}, {"detail": {"stars": 6}}, {"score": 1.5}, {"remark": "x" * 21}]
    for wrong in outside:
        status, reply, _ = viewer.call("/jobs/local/reviews", entry(lines[0], output | answer | wrong))
        assert (status, next(iter(wrong)) in reply, viewer.stored()) == (422, True, [])
    viewer.post(entry(lines[0], output | answer))
    assert next(read_reviewed(viewer.labels))[1].output == output | answer
    assert {each["name"]: (each["kind"], each["options"], each["nullable"]) for each in fields} == {
        "label": ("choice", ["good", "mixed", "bad"], False),
        "tags": ("set", ["late", "rude"], False),
        "urgent": ("flag", [False, True], False),
        "city": ("choice", ["Oslo", "Rome"], True),
        "score": ("number", [], False),
        "detail.stars": ("choice", [1, 2, 3, 4, 5], False),
        "remark": ("text", [], True),
    }
    assert (fields[0]["title"], fields[0]["description"]) == ("", "The overall mood.")


def test_a_first_visit_asks_who_reviews_and_takes_the_token_out_of_the_address(page, viewer):
    page.open(moods(3))
    page.js("sessionStorage.clear()")
    page.browser.get("about:blank")
    page.browser.get(viewer.url)
    page.wait("#reviewer-dialog[open]")
    page.press(ENTER)
    assert (page.texts("dialog[open] h2"), "token" in page.browser.current_url) == (["Who is reviewing?"], False)
    page.click("[value=model]")
    page.press(ENTER)
    page.wait("#reviewer", "Reviewing as a model")
    page.rest()
    page.press(ENTER)
    assert [(each["by"], each["queue"]) for each in viewer.stored()] == [("model", "audit")]


def test_turns_are_accepted_corrected_skipped_and_undone_by_keyboard(page, viewer):
    page.open([turn(f"d{n}", "😀 Well, you MUST go.", "V2", evidence_span="you must go") for n in range(4)])
    assert (page.texts("mark"), page.texts("#save span")) == (["you MUST go"], ["Accept"])
    assert "Agency violation" in page.texts(".option:has(:checked)")[0]
    page.press(ENTER)
    (second,) = page.texts("#row-title")
    page.press("23nsays 1 thing" + ESCAPE)
    assert page.texts("#save span") == ["Save correction"]
    page.press(ENTER)
    page.press("u")
    page.press("r")
    assert (page.texts("#row-title"), page.js("return note.value")) == ([second], "says 1 thing")
    page.press("1" + ENTER)
    page.press("s")
    page.press("?")
    page.press("s")
    assert page.texts("dialog[open] h2") == ["Keys"]
    page.press(ESCAPE)
    assert [(each["action"], each.get("output"), each.get("note")) for each in viewer.stored()] == [
        ("answer", CLEAN | {"V2": 1}, None),
        ("answer", CLEAN | {"V3": 1}, "says 1 thing"),
        ("undo", None, None),
        ("answer", CLEAN | {"V1": 1, "V3": 1}, "says 1 thing"),
        ("skip", None, None),
    ]
    page.go("figures")
    assert "2 of 4 rows, reviewed by a model (tester)" in page.texts("#meaning")[0]
    assert "1 skipped row" in page.texts(".caution")[0]
    assert "Precision0.50 0.01 to 0.99" in page.texts("tbody tr")[2]
    assert "Recallundefined" in page.texts("tbody tr")[5]


def test_a_users_own_schema_is_corrected_in_its_own_shape_and_exported(page, viewer):
    output = {"mood": {"label": "good", "sure": True}, "tags": ["a"], "score": 0.5, "why": "It is.\r\nTruly."}
    page.open([line("skipped", output | {"why": "It is not."}), line("wanted", output | {"tags": ["b"]})], "search")
    page.click("[type=search]")
    page.press("WANTED" + ENTER)
    page.click(".hit")
    page.press("23e")
    page.press("x" + ENTER)
    assert (page.texts("#problem"), viewer.stored()) == (["Not saved. score must be a number."], [])
    page.js("document.activeElement.value = '0.25'")
    assert page.texts(".stale > span") == ["why"]
    page.js("document.querySelector('.text textarea').value = 'Not quite.'")
    page.click("[aria-label='Another value for mood.label']")
    page.press("mixed" + ENTER)
    changed = output | {"mood": {"label": "mixed", "sure": False}, "tags": ["a", "b"], "score": 0.25}
    changed["why"] = "Not quite."
    assert [each["output"] for each in viewer.stored()] == [changed]
    page.go("figures")
    page.click("#export")
    download = page.browser.downloads / "examples.jsonl"
    wait_until(lambda: download.exists() and download.stat().st_size)
    assert [(each["input"], each["output"]) for each in read_jsonl(download)] == [({"text": "wanted"}, changed)]
    assert "1 reviewed by a model (tester). Left out: none." in page.texts("#examples-notice")[0]


def test_a_conversation_shows_its_turns_and_quotes_and_asks_for_the_winner_and_scores(page, viewer):
    messages = [["customer", "적립금으로 주세요."], ["agent", "Agreed."]]
    output = {"customer_scores": {"appeal": 1, "total": 1}, "winner": "customer", "explanation": "They won."}
    extra = {"context_analysis": {}, "review_reasons": [], "evidence": {"appeal": {"quote": "적립금", "reason": "So."}}}
    page.open([line("chat", output, **extra) | {"input": {"messages": messages}}])
    assert page.texts(".block h2") == ["Customer, turn 1", "Company, turn 1"]
    assert page.texts("[lang=ko] mark") == ["적립금"]
    page.press("3" + ENTER)
    assert viewer.stored()[0]["output"] == {"winner": "tie", "customer_scores": {"appeal": 1}}


def test_markup_stays_text_and_a_narrow_window_needs_no_sideways_scrolling(page, viewer):
    with page.narrow():
        page.open([line(MARKUP + "긴" * 200, {MARKUP: "<b>x</b>"})])
        assert page.texts(".block p") == [MARKUP + "긴" * 200]
        for step in (lambda: None, lambda: (page.press(ENTER), page.go("figures"))):
            step()
            assert MARKUP in page.texts("main")[0]
            assert page.texts("main img, main script") == []
            assert page.js("return document.documentElement.scrollWidth <= innerWidth")
            heights = "return [...document.querySelectorAll('button, nav a, .option')].map(e => e.offsetHeight)"
            assert min(filter(None, page.js(heights))) >= 44


def test_keys_work_in_a_korean_layout_and_never_during_composition_or_when_held(page, viewer):
    page.open(moods(3))
    page.raw_key(key="Enter", code="Enter", autoRepeat=True)
    page.click("fieldset > input")
    page.browser.execute_cdp_cmd("Input.imeSetComposition", {"text": "중립", "selectionStart": 2, "selectionEnd": 2})
    page.raw_key(key="Enter", code="Enter", windowsVirtualKeyCode=229)
    page.js(ENTER_AGAIN_AFTER_COMPOSING)
    page.browser.execute_cdp_cmd("Input.insertText", {"text": "중립"})
    page.wait("body[data-pressed]")
    page.rest()
    assert viewer.stored() == []
    page.press(ENTER)
    page.raw_key(key="ㄴ", code="KeyS")
    assert [each.get("output") for each in viewer.stored()] == [{"label": "중립"}, None]


def test_a_save_that_fails_is_shown_as_failed_and_a_lost_reply_is_not_saved_twice(page, viewer):
    page.open(moods(3))
    shown, lock = page.texts("#row-title"), viewer.store.with_name(f".{viewer.store.name}.lock")
    lock.unlink(missing_ok=True)
    lock.mkdir()
    try:
        page.press(ENTER)
    finally:
        lock.rmdir()
    assert page.texts("#problem")[0].startswith("Not saved. Cannot write to labels.reviews.jsonl")
    assert (page.texts("#row-title"), page.texts("#status"), viewer.stored()) == (shown, [""], [])
    page.js("const real = fetch; fetch = async (...call) => { fetch = real; await real(...call); throw Error() }")
    page.press(ENTER)
    assert page.texts("#problem")[0].startswith("Not saved")
    page.press(ENTER)
    assert (page.texts("#status"), page.texts("#problem"), len(viewer.stored())) == ([f"Saved: {shown[0]}"], [""], 1)


def test_a_second_tab_gets_its_own_row_and_can_neither_replace_nor_undo_an_answer_unseen(page, viewer):
    page.open(moods(6))
    first, (title,) = page.browser.current_window_handle, page.texts("#row-title")
    page.js("open(location.href)")  # It takes a copy of the session, as a duplicated tab does.
    page.browser.switch_to.window(next(each for each in page.browser.window_handles if each != first))
    try:
        page.wait("#row-title")
        page.rest()
        assert page.texts("#row-title") != [title]
        page.press(ENTER)
    finally:
        page.browser.close()
        page.browser.switch_to.window(first)
    page.press("u")
    assert (page.texts("#problem"), len(viewer.stored())) == (["Not undone. This tab has nothing to undo."], 1)
    row = next(row for row in moods(6) if title == f"Row {row['id']}")
    viewer.post(entry(row, {"label": "odd"}, name="Ann", note="Neither."))
    page.press(ENTER)
    assert "a model (Ann) answered first" in page.texts("#beside")[0]
    assert [page.texts(name) for name in (".stands .note", "#agreement")] == [["Neither."], ["They differ on label."]]
    assert page.texts(".option:has(:checked) .name") == ["odd"]
    page.click(".not-used button")
    page.press(ENTER)
    assert viewer.get("queue", row=entry(row)["row"])["row"]["review"]["output"] == row["output"]
    page.go("figures")
    assert "0 of 1" in page.texts(".reviewers")[0]


@pytest.mark.parametrize("button", ["save", "skip"])
def test_a_double_click_answers_one_row(page, viewer, button):
    page.open(moods(4))
    again = f"(watch.disconnect(), setTimeout(() => ({button}.click(), status_.dataset.again = 1)))"
    page.js(
        f"const status_ = document.getElementById('status'), watch = new MutationObserver(() => status_.textContent"
        f" && {again}); watch.observe(status_, {{childList: true}}); {button}.click()"
    )
    page.wait("[data-again]")
    page.rest()
    assert len(viewer.stored()) == 1


def test_undo_takes_back_the_last_answer_even_if_the_next_row_did_not_load(page, viewer):
    page.open(moods(4))
    page.press(ENTER)
    shown = page.texts("#row-title")
    page.js(FAIL_NEXT_GET)
    page.press(ENTER)
    assert (page.texts("#problem")[0].startswith("Saved, but"), page.texts("#save")) == (True, [])
    page.press("u")
    assert (viewer.stored()[2]["undoes"], page.texts("#row-title")) == (viewer.stored()[1]["id"], shown)


def test_a_search_lists_its_rows_and_after_an_undo_shows_the_label_that_stands(page, viewer):
    page.open(moods(8), "search")
    page.click("[name=label] [value='label: bad']")
    assert page.texts(".hit .excerpt") == ["item 0", "item 4"]
    page.click(".hit")
    page.press("2" + ENTER)
    assert page.texts("#row-title") == ["Row item 4"]
    page.press("u")
    assert (page.texts(".option:has(:checked) .name"), page.texts(".undone b")) == (["bad"], ["good"])
    viewer.post(entry(moods(1)[0], BAD, "search", by="person"))
    page.press("2" + ENTER)
    assert "the person's stands" in page.texts("#beside")[0]
    page.click("#results")
    assert page.texts(".hit .state") == ["Accepted", "Reviewers differ"]


def test_many_classes_are_found_by_typing_and_accepting_changes_no_number(page, viewer):
    properties = {"intent": {"enum": [f"card_case_{n}" for n in range(77)]}, "grade": {"enum": [0, 1, 2, 3]}}
    properties |= {"order": {"type": "integer"}, "share": {"type": "number"}, "more": {"type": "object"}}
    output = {"intent": "card_case_70", "grade": 1, "order": 2**53 + 1, "share": 1.0, "more": {"2": -(2**70), "1": 0}}
    viewer.record(output_schema={"properties": properties, "required": list(properties)}, shown_columns=["Text"])
    page.open([line("a", output) | {"input": {"text": "Declined.", "truth": "card_case_5"}}])
    assert (page.texts(".options.long .name")[0], page.texts("[placeholder='Another value']")) == ("card_case_70", [])
    assert "card_case_5" not in page.js("return document.querySelector('.passage').innerText")
    page.press("3enothing" + ENTER)
    assert viewer.stored() == []
    page.js("document.activeElement.value = ''")
    page.press("case 5" + ENTER + ENTER)
    assert json.dumps(viewer.stored()[0]["output"]) == json.dumps(output | {"intent": "card_case_5", "grade": 3})


def test_a_new_label_moves_no_number_key_and_two_chats_keep_their_names(page, viewer):
    chat = [{"role": "user", "content": "Hi."}]
    outputs = [{"mood": mood, "sure": True} for mood in ("good", "bad")]
    page.open([line(n, output) | {"input": {"a": chat, "b": chat, "n": n}} for n, output in enumerate(outputs)])
    keyed = page.texts(".option:has(kbd) .name")
    page.press("eawful" + ENTER)
    assert page.texts(".option:has(kbd) .name") == keyed == ["bad", "good", "sure"]
    assert ("awful" in page.texts(".name"), page.texts(".block h2")) == (True, ["a", "User", "b", "User", "n"])


def test_the_token_dialog_takes_an_address_and_says_what_is_wrong_with_one(page, viewer):
    page.open(moods(2))
    page.js("sessionStorage.removeItem('token'); dispatchEvent(new Event('hashchange'))")
    page.wait("#token-dialog[open]")
    advice = page.js("return document.querySelector('dialog[open]').innerText")
    assert ("labeler review" in advice, "serve " in advice) == (True, False)
    for given, problem in [(viewer.url.partition("#")[0], "holds no token"), ("wrong", "did not take")]:
        page.press(given + ENTER)
        page.wait("dialog[open] #token-problem", problem)
    page.press(viewer.url + ENTER)
    page.wait(".review")


def test_reviews_that_an_edit_has_detached_are_counted_aloud(viewer, ws):
    viewer.show(moods(3))
    drain(viewer, "audit")
    assert viewer.get("queue")["warnings"] == []
    viewer.show([*moods(1), *(row | {"input": row["input"] | {"text": f"new {row['id']}"}} for row in moods(3)[1:])])
    exported = ws.labeler("review", viewer.labels, "--examples", "examples.jsonl")
    for said in (*(viewer.get(route)["warnings"][0] for route in ("queue", "audit")), exported.err):
        assert "match no row here, and so are not used: 2 of 3" in said


def test_spans_are_marked_and_edited_at_offsets_that_count_code_points(page, viewer):
    viewer.record(output_schema=test_spans.SCHEMA)
    text, (hilton, paris, seoul) = test_spans.TEXT, test_spans.RIGHT
    page.open([line(text, {"entities": [test_spans.span(2, 11, "PER"), test_spans.span(16, 21, "PER"), seoul]})])
    assert page.texts(".block mark") == ["Parisians", "Paris", "서울"]
    page.click(".spans li button")
    page.js(
        "const [, mark, rest] = document.querySelector('.block p').childNodes;"
        "getSelection().setBaseAndExtent(mark.firstChild, 0, rest, 8)"
    )
    wait_until(lambda: page.js("return document.querySelector('.spans + input').value") == "Paris Hilton")
    page.press("1")
    page.press(f"eparis{ENTER}2")
    assert (page.texts(".block mark"), page.texts(".block p")) == (["Paris Hilton", "Paris", "서울"], [text])
    page.press(ENTER)
    assert viewer.stored()[-1]["output"] == {"entities": [hilton, paris, seoul]}
    page.go("figures")
    page.wait(".slice tbody th", "entities: LOC")


def test_a_reviewers_quote_must_be_in_the_row_and_is_given_its_offsets(viewer):
    schema = test_spans.SCHEMA["properties"] | {"first": test_spans.ENTITY}
    viewer.record(output_schema={"properties": schema})
    viewer.show([row := line(test_spans.TEXT, {"entities": [], "first": test_spans.HILTON})])
    assert {field["name"] for field in viewer.get("queue")["fields"]} == {"entities", "first.text", "first.type"}
    seoul = {"text": "서울", "type": "LOC"}
    status, said, _ = viewer.call(
        "/jobs/local/reviews", entry(row, {"entities": [], "first": seoul | {"text": "Rome"}})
    )
    assert (status, "is not in text" in said) == (422, True)
    viewer.post(entry(row, {"entities": [seoul], "first": seoul}))
    assert viewer.stored()[-1]["output"] == {"entities": [test_spans.SEOUL], "first": test_spans.SEOUL}
