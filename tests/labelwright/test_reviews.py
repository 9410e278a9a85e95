import subprocess
import sys

import pytest

from labelwright.errors import InputError
from labelwright.labels.reviews import Entry, append_review, read_reviews
from tests.review import entry

ROW = "0" * 32
WRITER = """
import secrets, sys
from pathlib import Path
from labelwright.labels.reviews import Entry, append_review
print(flush=True), sys.stdin.readline()
for _ in range(25):
    key = secrets.token_hex(16)
    entry = Entry(id=key, row=key, action="answer", queue="audit", by="model", output="x" * 20000)
    append_review(Path(sys.argv[1]), entry)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.reviews.jsonl"


def add(path, output=None, **changes):
    append_review(path, added := Entry(**entry(ROW, output, **changes)))
    return added.id


def test_undo_is_appended_and_brings_back_the_answer_before(path):
    add(path, "first")
    second = add(path, "second")
    before = path.read_bytes()
    assert read_reviews(path).answers()[ROW].output == "second"
    add(path, action="undo", undoes=second)
    assert path.read_bytes().startswith(before)
    assert read_reviews(path).answers()[ROW].output == "first"


def test_a_models_answer_never_replaces_a_persons(path):
    add(path, "kept", by="person")
    add(path, "later")
    assert read_reviews(path).answers()[ROW].output == "kept"


def test_a_line_torn_anywhere_costs_only_itself(path):
    add(path, "first")
    whole = len(path.read_bytes())
    add(path, "좋아요", note="메모")
    content = path.read_bytes()
    for cut in (whole + 1, len(content) - 5, len(content) - 2):
        path.write_bytes(content[:cut])
        assert read_reviews(path).warnings() == []
        add(path, "third")
        reviews = read_reviews(path)
        assert [each.output for each in reviews.standing()] == ["first", "third"]
        assert "line 2" in reviews.warnings()[0]


def test_a_write_that_fails_leaves_nothing_behind(path):
    resource = pytest.importorskip("resource")
    add(path, "first")
    before = path.read_bytes()
    limits = (len(before) + 50, len(before) + 50)
    ran = subprocess.run(
        [sys.executable, "-B", "-c", WRITER, path],
        input=b"\n",
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limits),
    )
    assert b"File too large" in ran.stderr
    assert path.read_bytes() == before


def test_two_processes_lose_nothing(path):
    command = [sys.executable, "-c", WRITER, path]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0]
    reviews = read_reviews(path)
    assert (len(reviews.answers()), reviews.damaged) == (50, [])


@pytest.mark.parametrize(
    "content, message",
    [('{"version": 4}', "newer Labelwright"), ('{"text": "Good."}', "not a review"), ('{"version": 1}', "required")],
)
def test_another_kind_of_line_is_refused(path, content, message):
    path.write_text(content + "\n")
    with pytest.raises(InputError, match=f"line 1.*{message}"):
        read_reviews(path)
