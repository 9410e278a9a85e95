"""Images in a prompt: files by their content, URLs unfetched, and nothing else."""

import base64
import json
import os
import random
import re
import socket
from pathlib import Path

import pytest
from PIL import Image

import labeler
from tests.workspace import JOURNAL, TASK, write_jsonl


def picture(path, colour="red", size=(40, 30), **options):
    Path(path).parent.mkdir(exist_ok=True)
    Image.new("RGB", size, colour).save(path, **options)
    return str(path)


def as_url(path, kind="png"):
    return f"data:image/{kind};base64,{base64.b64encode(Path(path).read_bytes()).decode()}"


def sent(call):
    return [image["url"] for message in call.body["messages"] for image in message.get("images", ())]


def photos(*cells):
    write_jsonl("rows.jsonl", [{"photo": cell} for cell in cells])


@pytest.fixture
def provider(ws):
    ws.configure(llm={"transport": "direct"}, run={"batch_poll": 0.01, "max_failed_share": 1})
    ws.task(user="What is this?", images="photo")
    return ws.provider()


def test_a_file_is_found_in_either_unicode_form_of_its_name(ws, provider):
    picture("cafe\u0301.png"), picture("th\u00e9.png", "blue")
    photos("caf\u00e9.png", "the\u0301.png")
    assert (ws.run().status, ws.statuses()) == (0, ["ok", "ok"])


@pytest.mark.parametrize("flags", [[], ["--batch"]])
def test_a_file_is_known_by_its_content_and_stays_out_of_the_journal(ws, provider, flags):
    photos(picture("a.png"), picture("copy of a.png"), as_url("a.png"), picture("b.png", "blue", format="JPEG"))
    assert ws.run(*flags).status == 0
    assert sorted(map(sent, provider.calls)) == [[as_url("b.png", "jpeg")], [as_url("a.png")]]
    os.rename("a.png", "moved.png")  # noqa: PTH104
    photos("moved.png", picture("b.png", "green"))
    ws.run(*flags)
    assert (ws.statuses(), list(map(sent, provider.calls[2:]))) == (["ok", "ok"], [[as_url("b.png")]])
    assert "base64" not in JOURNAL.read_text()


def test_a_url_goes_to_the_provider_unfetched(ws, provider):
    with socket.create_server(("127.0.0.1", 0)) as server:
        photos(url := f"http://127.0.0.1:{server.getsockname()[1]}/a.png?size=2")
        ws.run()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert provider.calls[0].body["messages"][-1]["images"] == [{"url": url, "detail": "high"}]


def test_a_table_names_files_beside_it(ws, provider):
    files = [picture(f"set/{colour}.png", colour) for colour in ("red", "blue")]
    Path("set/rows.csv").write_text("Photo\n red.png \n\"['blue.png', 'red.png']\"\n")
    assert ws.labeler("run", "reviews.yaml", "--input", "set/rows.csv", "--output", "first.jsonl").status == 0
    assert sorted(map(sent, provider.calls), key=len) == [[as_url(files[0])], [as_url(files[1]), as_url(files[0])]]
    ws.labeler("export", "--output", "out.jsonl")
    assert ws.statuses() == ["ok", "ok"]


def test_what_is_no_image_fails_its_row_and_is_never_sent(ws, provider):
    Path("notes.png").write_text("private notes")
    Path("header.png").write_bytes(Path(picture("good.png")).read_bytes()[:40] + b"private notes")
    os.mkfifo("pipe.png")
    with Path("huge.png").open("wb") as huge:
        huge.truncate(21 * 10**6)
    Image.new("1", (10_000, 9_000)).save("wide.png")
    reasons = {
        "notes.png": "is not a sound PNG",
        "header.png": "is not a sound PNG",
        as_url("notes.png"): "is not a sound PNG",
        picture("scan.tiff"): "is not a sound PNG",
        picture("moving.gif", save_all=True, append_images=[Image.new("RGB", (40, 30))]): "is an animation",
        "huge.png": "is over 20 MB",
        "wide.png": "million pixels",
        "pipe.png": "is no file",
        "missing.png": "is no file",
        "nul\0.png": "is no file",
        Path("good.png").absolute().as_uri(): "not http or https",
        json.dumps(["good.png"] * 101): "may have 100 images",
        "": "there is no image",
        7: "must hold an image's path",
    }
    photos(*reasons, "good.png")
    ws.run()
    assert [words in line["reason"] for words, line in zip(reasons.values(), ws.output(), strict=False)] == [True] * 14
    assert list(map(sent, provider.calls)) == [[as_url("good.png")]]


def test_examples_and_a_second_try_keep_their_images_in_place(ws, provider):
    schema = {"properties": {"label": TASK["schema"]["properties"]["label"]}, "required": ["label"]}
    provider = ws.provider(script=lambda call: "Hm." if len(call.body["messages"]) == 4 else None)
    examples = [{"photo": picture("shot.png"), "label": "positive"}]
    (line,) = labeler.label(
        [{"photo": Path(picture("a.png", "blue"))}], schema, user="?", images="photo", examples=examples
    )
    messages = provider.calls[1].body["messages"]
    assert (line["status"], [n for n, message in enumerate(messages) if "images" in message]) == ("ok", [1, 3])
    assert sent(provider.calls[1]) == [as_url("shot.png"), as_url("a.png")]


def test_two_images_can_be_a_pair(ws, provider):
    ws.task(user="Which is sharper?", schema=None, images=["first", "second"], pairwise=["old", "new"])
    write_jsonl("rows.jsonl", [{"old": picture("a.png"), "new": picture("b.png", "blue")}])
    assert ws.run().status == 0
    assert list(map(sent, provider.calls)) == [[as_url("a.png"), as_url("b.png")], [as_url("b.png"), as_url("a.png")]]


@pytest.mark.parametrize(("model", "tokens"), [("gpt-4o", 765), ("gpt-4o-mini", 25_501), ("gpt-6-luna", 1229)])
def test_a_dry_run_counts_an_image_by_its_pixels(ws, provider, model, tokens):
    photos(picture("a.png", size=(1024, 1024)))
    counted = re.search(r"1 of 1 +1 +([\d,]+)", ws.run("--dry-run", "--model", model).out)[1]
    assert tokens < int(counted.replace(",", "")) < tokens + 250


def test_the_budget_holds_what_an_image_may_cost(ws, provider):
    photos(picture("a.png", size=(1024, 1024)))
    ran = ws.run("--model", "gpt-4o-mini", "--budget", 0.003)  # The image alone is $0.0038.
    assert (ran.status, provider.calls) == (3, [])


def test_large_files_are_sent_a_few_at_a_time(ws, provider, monkeypatch):
    noise = [random.Random(n).randbytes(30_000) for n in range(8)]
    for number, pixels in enumerate(noise):
        Image.frombytes("RGB", (100, 100), pixels).save(f"{number}.png")
    monkeypatch.setattr("labeler.engine.images._MOST_BYTES_IN_FLIGHT", 70_000)
    photos(*(f"{number}.png" for number in range(8)))
    provider = ws.provider(latency=0.05)
    ws.run()
    assert (ws.statuses(), max(call.in_flight for call in provider.calls) <= 2) == (["ok"] * 8, True)


def test_a_file_that_changes_before_its_call_is_not_stored_as_the_old_one(ws, provider):
    photos(picture("a.png"))
    ws.provider(script=lambda call: picture("a.png", "blue") and "Hm.")
    ran = ws.run()
    assert (ran.status, "a.png was changed or removed during the run" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "words"), [(["--mask"], "cannot see into"), (["--model", "local:x"], "reads no images")]
)
def test_masking_and_the_local_model_refuse_images(ws, provider, flags, words):
    photos(picture("a.png"))
    ran = ws.run(*flags)
    assert (ran.status, words in ran.err, provider.calls) == (2, True, [])
