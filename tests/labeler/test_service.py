"""A running service, over HTTP. The tests share a server, and each has jobs of its own."""

import base64
import io
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from labelwright.tables import read_output
from tests.review import entry, record
from tests.service import CONCURRENCY, TOKEN, Server, form, provider, rows
from tests.simulator import responses
from tests.workspace import KEY, ROOT, TASK, contents, wait_until, write_jsonl

SAMPLES = ROOT / "configs/samples"
CLASSES = "from pydantic import BaseModel\nclass Verdict(BaseModel):\n    is_good: bool\n"
CHAT = {"text": "Good", "n": 3, "tags": ["b", "a"], "turns": [{"who": "a", "said": " Hi "}, {"who": "b", "said": "네"}]}


def script(call):
    if "no-key" in call.prompt:
        return responses.error(401, f"Incorrect API key provided: {KEY}", "invalid_api_key")
    if "overload" in call.prompt:
        return responses.error(503, "Overloaded.", "overloaded")
    if "too-long" in call.prompt:
        return responses.error(413, "Too large.", "too_large")
    if "no-model" in call.prompt:
        return responses.error(404, "Not here.", "model_not_found")
    if call.prompt.rstrip().endswith("갈께요"):
        return '{"corrected": "갈게요"}'
    if "babble" in call.prompt and call.attempt == 1:
        return "I would rather not use JSON."
    return json.dumps({"code": "a" * 2000 + "!"}) if "backtrack" in call.prompt else None


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "models.py").write_text(CLASSES)
    (folder / "verdict.yaml").write_text('user: "{{ text | center(30) }}"\nschema: models.py:Verdict\n')
    (folder / "network.yaml").write_text(f"kind: netconfig\nfolder: {SAMPLES / 'netconfig/network'}\n")
    (folder / "photos.yaml").write_text("user: What is it?\nimages: photo\n")
    tasks = {"verdict": "verdict.yaml", "network": "network.yaml", "photos": "photos.yaml"}
    service = {"tasks": tasks, "max_upload_mib": 4}
    with provider(script=script) as simulator, Server(folder, simulator, service=service, run={"budget": 5}) as server:
        yield server.start()
        assert 'File "' not in server.log()


def test_a_caller_sends_images_as_data_and_no_path_is_read_nor_an_address_passed_to_a_nearby_model(server):
    Image.new("RGB", (8, 8)).save(path := server.folder / "private.png")
    url = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
    cells = [url, str(path), path.name, path.as_uri(), "http://images.invalid/a.png"]
    for task in ({"user": "What is this?", "images": "photo"}, "photos"):
        lines = server.output(server.submit([{"photo": cell} for cell in cells], task))
        assert [line["status"] for line in lines] == ["ok", *["error"] * 4]
        assert "the service reads no file" in lines[1]["reason"]
        assert "inside the server's network" in lines[4]["reason"]
    example = {"user": "?", "images": "photo", "examples": [{"photo": str(path), "output": "A square."}]}
    assert "reads no file" in server.call("POST", "/jobs", {"task": example, "rows": [{"photo": url}]}).error


def test_a_callers_task_may_be_one_line_and_its_quotes_are_held_to_each_row(server):
    [line] = server.call("GET", server.submit(rows(1)[1], task={"labels": ["positive", "negative"]}) + "/results").lines
    assert line["output"]["label"] in ("positive", "negative")
    quote = {"enum": ["Acme"], "type": "string", "pattern": "^A", "quotes": "text"}
    task = {"user": "{{ text }}", "mask": True, "schema": {"properties": {"firm": quote}, "required": ["firm"]}}
    job = server.submit([{"text": "Write to ann@example.org at Acme"}, {"text": "No firm"}], task=task)
    found, invented = server.call("GET", job + "/results").lines
    assert (found["output"], invented["status"]) == ({"firm": "Acme", "start": 28, "end": 32}, "invalid")


def test_a_pairwise_jobs_status_has_its_win_rate(server):
    task = {"user": "{{ first }} or {{ second }}", "pairwise": ["old", "new"]}
    job = server.submit([{"old": "a", "new": "b"}, {"old": "c", "new": "c"}, {"old": "d"}], task)
    figures = server.ended(job)["pairwise"]
    assert (figures["pairs"], figures["failed"], sum(figures["wins"].values()) + figures["ties"]) == (2, 1, 2)


def stored(server):
    return b"".join(contents(server.state).values())


def label(server, task, row=CHAT):
    return server.call("POST", "/label", {"task": task, "row": row})


def test_a_job_gives_the_bytes_that_the_command_line_gives_and_counts_what_was_billed(server, ws):
    tag, given = rows(30)
    job = server.submit(given)
    status = server.ended(job)
    billed = [call.usage for call in server.provider.calls if tag in call.prompt]
    ws.provider()
    write_jsonl("rows.jsonl", given)
    assert ws.run("--transport", "direct").status == 0
    assert server.call("GET", f"{job}/output").body == Path("out.jsonl").read_bytes()
    assert (status["state"], status["progress"]) == ("finished", {"total": 30, "done": 30, "failed": 0})
    dollars = sum(usage["prompt_tokens"] * 0.10 + usage["completion_tokens"] * 0.50 for usage in billed) / 1e6
    assert (status["spend"]["calls"], status["spend"]["usd"]) == (30, pytest.approx(dollars))
    assert server.call("GET", "/jobs?limit=1").json["jobs"] == [status]


def table(suffix):
    texts, file = ["좋아요", "나빠요, 정말"], io.BytesIO()
    if suffix == "csv":
        return 'Text\n좋아요\n"나빠요, 정말"\n'.encode("cp949")
    if suffix == "parquet":
        pq.write_table(pa.table({"text": texts}), file)
    else:
        book = openpyxl.Workbook()
        for cell in ["text", *texts]:
            book.active.append([cell])
        book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_file_is_read_in_any_format_and_its_name_goes_nowhere(server, suffix):
    encoding = {"encoding": "cp949"} if suffix == "csv" else {}
    sent = form(table(suffix), f"../../escaped.{suffix}", task=yaml.safe_dump(TASK), budget="0.5", **encoding)
    answer = server.call("POST", "/jobs", *sent)
    assert answer.json.get("budget") == 0.5, answer.body
    assert [line["input"]["text"] for line in server.output(answer.headers["location"])] == ["좋아요", "나빠요, 정말"]
    assert not [*server.folder.rglob("*escaped*"), *server.folder.rglob("upload*")]


def test_an_uploaded_tables_cells_are_read_as_values(server):
    task = yaml.safe_dump({**TASK, "user": "{{ 'Verified' if ok else 'Unverified' }} upload: {{ tags | join('+') }}"})
    answer = server.call("POST", "/jobs", *form(b'ok,tags\nFalse,"[1, 2]"\n', "rows.csv", task=task))
    assert [line["input"]["ok"] for line in server.output(answer.headers["location"])] == ["False"]
    assert "Unverified upload: 1+2" in [call.prompt for call in server.provider.calls]


@pytest.mark.parametrize(
    ("task", "file", "field"),
    [
        ("grammar", "grammar/sentences.csv", "corrected"),
        ("kind: conversation\nlanguage: Korean", "conversation/chats.jsonl", "context_analysis"),
        ("network", "netconfig/questions.json", "answer"),
        ("verdict", "reviews/reviews.csv", "is_good"),
    ],
)
def test_built_in_and_configured_tasks_go_by_name(server, task, file, field):
    answer = server.call("POST", "/jobs", *form((SAMPLES / file).read_bytes(), file, task=task))
    assert answer.status == 202, answer.body
    assert any(field in {**line, **(line["output"] or {})} for line in server.output(answer.headers["location"]))


def test_a_short_correction_is_reviewed_as_text_and_not_as_a_label(server):
    job = server.submit([{"err_sentence": "갈께요", "n": n} for n in range(6)], "grammar")
    server.ended(job)
    desk = server.call("GET", f"{job}/queue").json
    assert (desk["row"]["judged"], desk["fields"][0]["kind"]) == ({"corrected": "갈게요"}, "text")


@pytest.mark.parametrize(("body", "said"), [(rb'{"\ud800": 1}', "unknown key"), (b"\xff", "UTF-8")])
def test_a_body_that_is_not_unicode_is_explained(server, body, said):
    assert said in server.call("POST", "/jobs/any/resume", body).error


def test_results_stream_while_the_job_runs_and_go_on_from_a_cursor(server):
    tag, given = rows(6)
    held = {f"Review: {tag} item 0"}
    server.provider.holds.append(held.__contains__)
    job = server.submit(given)
    with server.opened("GET", f"{job}/results") as stream:
        first = [json.loads(stream.readline()) for _ in range(5)]
    status = server.status(job)
    assert sorted(line["row"] for line in first) == [2, 3, 4, 5, 6]
    assert (status["state"], status["expires_at"]) == ("running", None)
    server.until(job, lambda status: status["rate"]["requests_per_minute"] > 0)
    assert server.call("GET", f"{job}/results?wait=false&after={first[2]['cursor']}").lines == first[3:]
    assert [line["id"] for line in server.call("GET", f"{job}/output").lines] == ["r1", "r2", "r3", "r4", "r5"]
    held.clear()
    assert [line["id"] for line in server.call("GET", f"{job}/results?after={first[-1]['cursor']}").lines] == ["r0"]
    for wrong in (1, 10**9):
        assert "cursor" in server.call("GET", f"{job}/results?after={wrong}").error


def test_a_small_job_takes_turns_with_a_large_one_under_one_limit(server):
    (large, many), (small, few) = rows(80), rows(CONCURRENCY * 3)
    simulator, allowed = server.provider, []
    simulator.holds.append(lambda prompt: large in prompt and prompt not in allowed and not simulator.sent(small))
    first = server.submit(many)
    wait_until(lambda: len(simulator.sent(large)) == CONCURRENCY)
    second = server.submit(few)
    wait_until((server.state / second[1:] / "replies.status.json").exists)
    assert not simulator.sent(small)
    allowed += simulator.sent(large)
    assert server.ended(second)["state"] == server.ended(first)["state"] == "finished"
    order = [small in prompt for prompt in simulator.arrived if small in prompt or large in prompt]
    assert sum(order[: 2 * len(few) + 4 * CONCURRENCY]) == len(few)


def test_a_cancelled_job_saves_its_calls_in_flight_and_resumes_without_paying_twice(server):
    tag, given = rows(20)
    held = [tag]
    server.provider.holds.append(lambda prompt: held and tag in prompt)
    job = server.submit(given)
    wait_until(lambda: len(server.provider.sent(tag)) == CONCURRENCY)
    assert server.call("POST", f"{job}/resume").status == 409
    with ThreadPoolExecutor() as pool:
        cancelling = pool.submit(server.call, "POST", f"{job}/cancel")
        server.until(job, lambda status: status["state"] == "cancelled")
        held.clear()
    assert cancelling.result().json["spend"]["calls"] == len(server.provider.sent(tag)) == CONCURRENCY
    assert server.call("POST", f"{job}/resume").status == 200
    assert len(server.output(job)) == len(server.provider.sent(tag)) == 20
    assert server.call("POST", f"{job}/cancel").status == 409


def test_a_budget_stops_a_job_and_a_resume_can_raise_it_up_to_the_servers_own(server):
    tag, given = rows(80)
    job = server.submit(given, budget=0.001)
    status = server.ended(job)
    assert status["state"] == "stopped"
    assert "Raise `budget`" in status["reason"]
    assert 0 < status["spend"]["usd"] <= 0.001
    assert "$5" in server.call("POST", f"{job}/resume", {"budget": 6}).error
    assert server.call("POST", f"{job}/resume", {"budget": 1}).json["budget"] == 1
    assert server.ended(job)["state"] == "finished"
    assert len(server.call("GET", f"{job}/results").lines) == len(server.provider.sent(tag)) == 80


def test_failures_are_counted_by_reason_and_asked_again_only_on_request(server):
    job = server.submit(rows(2)[1] + rows(3, "babble")[1])
    status = server.ended(job)
    assert (status["state"], list(status["failures"].values())) == ("failed", [3])
    assert next(iter(status["failures"])).startswith("invalid: ")
    server.call("POST", f"{job}/resume")
    assert server.ended(job)["spend"] == status["spend"]
    server.call("POST", f"{job}/resume", {"retry_failed": True})
    assert [line["status"] for line in server.output(job)] == ["ok"] * 5
    assert server.status(job)["failures"] == {}


def test_advice_names_keys_and_settings_and_no_flag(server):
    answer = label(server, TASK, {"text": "too-long"})
    assert b"lower the task's `max_tokens`" in answer.body
    assert b"--" not in answer.body
    assert "the server's `llm.model`" in label(server, TASK, {"text": "no-model"}).error


def test_a_new_jobs_rate_is_part_of_the_servers(server):
    (old, few), (new, many) = rows(1), rows(40)
    held = {f"Review: {old} item 0", f"Review: {new} item 39"}
    server.provider.holds.append(held.__contains__)
    jobs = [server.submit(few)]
    server.until(jobs[0], lambda status: 0 < status["rate"]["requests_per_minute"] < 60)
    jobs.append(server.submit(many))
    rate = server.until(jobs[1], lambda status: status["progress"]["done"] == 39)["rate"]
    held.clear()
    assert 0 < rate["requests_per_minute"] <= rate["server_requests_per_minute"]
    assert [server.ended(job)["state"] for job in jobs] == ["finished"] * 2


def test_a_jobs_reviews_score_a_later_job_until_it_is_deleted(server):
    given = rows(4)[1]
    first, later = server.submit(given), server.submit(given[::-1], {**TASK, "system": "Be strict."})
    other = server.submit(
        given, {**TASK, "schema": {"properties": {"spam": {"type": "boolean"}}, "required": ["spam"]}}
    )
    for job in (first, later, other):
        server.ended(job)
    for _ in range(3):
        key = server.call("GET", f"{first}/queue").json["row"]["key"]
        assert server.call("POST", f"{first}/reviews", entry(key, {"label": "negative"})).status == 204
    audit = f"/audit?reviews={first.rpartition('/')[2]}"
    labels = server.call("GET", later + audit).json["slices"][0]["labels"]
    assert {each["name"]: each["positives"] for each in labels}["label: negative"] == 3
    assert "3 reviews are without spam" in server.call("GET", other + audit).json["warnings"][0]
    server.call("DELETE", first)
    assert server.call("GET", later + audit).status == 404
    assert server.call("GET", f"{later}/audit").json["sampled"] == 0


def test_an_idempotency_key_makes_one_job_however_it_is_repeated(server):
    tag, given = rows(3)
    file, key = "".join(json.dumps(row) + "\n" for row in given), {"Idempotency-Key": tag}

    def send(file):
        body, headers = form(file, task=json.dumps(TASK))
        return server.call("POST", "/jobs", body, headers | key)

    with ThreadPoolExecutor(5) as pool:
        answers = list(pool.map(send, [file] * 5))
    assert sorted(answer.status for answer in answers) == [200, 200, 200, 200, 202]
    [job] = {answer.headers["location"] for answer in answers}
    assert send(file + file).status == 409
    assert len(server.output(job)) == len(server.provider.sent(tag)) == 3
    server.call("DELETE", job)
    assert send(file + file).status == 202


def test_a_single_row_is_a_job_like_any_other(server):
    answer = label(server, TASK, {"text": "Fine."}).json
    job = f"/jobs/{answer['job']['id']}"
    assert [answer["result"]] == server.output(job)
    assert answer["job"]["spend"]["calls"] == 1
    assert answer["job"]["expires_at"]
    stopped = server.call("POST", "/label", {"task": TASK, "row": {"text": "Fine."}, "budget": 0})
    assert stopped.status == 424
    assert "budget" in stopped.error


def test_deleting_a_job_removes_its_rows_replies_and_reviews_even_while_it_runs(server):
    tag, given = rows(5)
    held = {f"Review: {tag} item 4"}
    server.provider.holds.append(held.__contains__)
    job = server.submit(given)
    server.until(job, lambda status: status["progress"]["done"] == 4)
    row = server.call("GET", f"{job}/queue").json["row"]
    review = {"id": "a" * 32, "action": "answer", "row": row["key"], "queue": "audit", "by": "model"}
    assert (
        server.call("POST", f"{job}/reviews", review | {"output": row["judged"], "note": f"{tag} note"}).status == 204
    )
    assert f"{tag} note".encode() in stored(server)
    with server.opened("GET", f"{job}/results") as stream:
        assert server.call("DELETE", job).status == 204
        stream.read()
    held.clear()
    assert tag.encode() not in stored(server)
    assert not list(server.state.rglob(job.rpartition("/")[2]))
    assert {server.call("GET", job + part).status for part in ("", "/results", "/output", "/queue")} == {404}


def test_with_mask_nothing_unmasked_is_stored_sent_or_logged(server):
    address = "jane.roe@example.org"
    task = {**TASK, "mask": True, "examples": [{"text": f"Mail {address}", "label": "positive"}]}
    answers = [
        label(server, task, {"text": f"Write to {address}"}),
        server.call("POST", "/jobs", *form(f"text\nI am at {address}\n", f"{address}.csv", task=json.dumps(task))),
        server.call("POST", "/jobs", *form(f'{{"text": "a"}}\n{{"text": {address}}}\n', task=json.dumps(task))),
    ]
    assert [answer.status for answer in answers] == [200, 202, 422]
    server.ended(answers[1].headers["location"])
    assert b"I am at" in stored(server)
    assert address.encode() not in stored(server) + server.log().encode() + answers[2].body
    assert address not in json.dumps([call.body for call in server.provider.calls])


def test_only_health_and_the_page_are_open(server):
    paths = server.call("GET", "/openapi.json").json["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path] if path != "/healthz"]
    assert len(routes) > 10
    for method, path in [*routes, ("GET", "/openapi.json"), ("GET", "/docs"), ("GET", "/nothing")]:
        for authorization in (None, "Bearer wrong", "Bearer é", TOKEN):
            assert server.call(method, path, headers={"Authorization": authorization}).status == 401, path
    for path in ("/healthz", "/"):
        answer = server.call("GET", path, headers={"Authorization": None})
        assert (answer.status, answer.headers["x-content-type-options"]) == (200, "nosniff")
    password = {"Authorization": "Basic " + base64.b64encode(f":{TOKEN}".encode()).decode()}
    docs = server.call("GET", "/docs", headers=password).body
    assert (b"Start a job over rows or a file" in docs, b"://" in docs) == (True, False)
    assert b"SwaggerUIBundle" in server.call("GET", re.search(b'script src="(.*?)"', docs)[1].decode()).body
    assert server.call("GET", "/jobs", headers=password).status == 401
    said = [server.call("GET", "/jobs", headers={"Authorization": given}).error for given in (None, "Bearer no")]
    assert ("is missing" in said[0], "is wrong" in said[1]) == (True, True)


def test_neither_the_token_nor_the_key_is_logged_stored_or_shown(server):
    server.call("GET", f"/jobs?token={TOKEN}")
    status = server.ended(server.submit(rows(1, "no-key")[1]))
    assert status["state"] == "stopped"
    assert b"SECRET" not in stored(server) + server.log().encode() + json.dumps(status).encode()


def test_an_oversized_body_is_refused_before_it_is_sent_or_as_it_passes_the_limit(server):
    assert "4 MiB" in server.call("POST", "/jobs", b"", {"Content-Length": str(2**40)}).error
    assert server.call("POST", "/label", b"", {"Content-Length": str(2**21)}).status == 413
    assert server.call("POST", "/label", iter([b" " * 2**16] * 17)).status == 413


def test_metrics_count_rows_and_spend(server):
    def samples():
        families = text_string_to_metric_families(server.call("GET", "/metrics").body.decode())
        return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}

    for job in server.call("GET", "/jobs").json["jobs"]:
        server.ended(f"/jobs/{job['id']}")
    before, status, after = samples(), server.ended(server.submit(rows(7)[1])), samples()
    grown = {name: value - before.get(name, 0) for name, value in after.items()}
    assert grown["labeler_rows_total", "ok"] == grown["labeler_calls_total",] == 7
    assert grown["labeler_spend_dollars_total",] == pytest.approx(status["spend"]["usd"])
    assert grown["labeler_jobs", "finished"] == 1


def test_a_second_server_on_the_same_folder_is_refused(server):
    command = [sys.executable, "-m", "labeler", "serve", "--port", "0"]
    second = subprocess.run(command, cwd=server.folder, env=server.environment, capture_output=True, timeout=120)
    assert (second.returncode, b"another server" in second.stderr) == (2, True)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"{", "JSON"),
        (b"\xff", "JSON"),
        (b"[" * 100_000, "nested"),
        (b"[]", "the body"),
        ({"task": TASK, "rows": []}, "rows"),
        ({"task": TASK, "rows": ["text"]}, "rows.0"),
        ({"task": TASK, "rows": [{"txt": "a"}]}, "Its fields are: txt"),
        ({"task": TASK, "rows": [{"text": "a" * 2**20}]}, "row 1 is over 1 MiB"),
        ({"task": TASK, "rows": [CHAT], "budget": -1}, "budget"),
        ({"task": TASK, "rows": [CHAT], "model": "local:some/model"}, "unknown key 'model'"),
        ({"task": TASK, "rows": [CHAT], "base_url": "elsewhere"}, "unknown key 'base_url'"),
        (form("text\na\n"), "task"),
        (form(b"PK\x03\x04broken", task="grammar"), "file"),
        (form("err_sentence\na\n", task="grammar", encoding="zip"), "encoding"),
        ((form("text\na\n", task="grammar")[0][:-9], form()[1]), "form"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_submission_is_explained_and_leaves_nothing(server, body, said):
    answer = server.call("POST", "/jobs", *(body if isinstance(body, tuple) else [body]))
    assert (answer.status, said in answer.error) == (422, True), answer.error
    assert str(server.folder) not in answer.error
    assert not list((server.state / "scratch").iterdir())


def nested(levels):
    return {"anyOf": [nested(levels - 1)]} if levels else {"type": "string"}


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("verdict.yaml", "none called"),
        ("netconfig", "service.tasks"),
        ({"kind": "netconfig", "folder": "."}, "service.tasks"),
        ({"kind": "grammar", "prompts": "."}, "unknown key 'prompts'"),
        ({**TASK, "schema": "models.py:Verdict"}, "schema"),
        ({**TASK, "examples": "config.yaml"}, "examples"),
        ({"steps": [{"name": "a", **TASK, "examples": "config.yaml"}]}, "steps.0.examples"),
        ({"steps": [{"name": "a", **TASK, "reply_schema": "models.py:Verdict"}]}, "unknown key"),
        ({**TASK, "votes": 10**6}, "votes"),
        ({**TASK, "schema": {"properties": {"a": {"$ref": "config.yaml"}}}}, "'$ref'"),
        ({**TASK, "schema": {"items": {"not": {"$dynamicRef": "#a"}}}}, "'$dynamicRef'"),
        ({**TASK, "schema": {"type": "string", "pattern": r"(a+)\1"}}, "back-reference"),
        ({**TASK, "schema": {"type": "string", "pattern": "((a{99}){99}){99}"}}, "long repeat"),
        ({**TASK, "schema": {"const": 2**70}}, "64 bits"),
        ({**TASK, "schema": nested(20)}, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_task_can_name_no_file_and_its_schema_is_bounded(server, task, said):
    answer = label(server, task)
    assert (answer.status, said in answer.error) == (422, True), answer.error


def test_a_pattern_cannot_backtrack(server):
    schema = {"properties": {"code": {"type": "string", "pattern": "^(a+)+$"}}, "required": ["code"]}
    result = label(server, {**TASK, "schema": schema, "max_tokens": 999}, {"text": "backtrack"}).json["result"]
    assert result["status"] == "invalid"


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("{% include 'config.yaml' %}", "other files"),
        ("{{ text.__class__ }}", "unsafe"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps"),
        ("{% set a %}{% for b in range(9999) %}" + "x" * 9999 + "{% endfor %}{% endset %}", "steps"),
        ("{{ 'a' * 10**10 }}", "steps"),
        ("{{ 'a' * 10**6 }}", "far more than it holds"),
        ("{{ 9 ** (9 ** 9) }}", "digits"),
        ("{% set a = 99 %}" + "{% set a = a * a %}" * 40, "digits"),
        ("{% set a = text %}" + "{% set a = a ~ a %}" * 40, "steps"),
        ("{% set a = 1 %}" + "{% set a = (a, a) %}" * 60 + "{{ row[a] }}", "steps"),
        ("{{ '%9999999999d' % n }}", "width"),
        ("{{ ['%*d'] | map('format', 9999999999, 1) | first }}", "width"),
        ("{{ '%9999999999d' is odd }}", "number"),
        ("{{ '{:9999999999}'.format(n) }}", "may call only"),
        ("{{ text.zfill(9999999999) }}", "may call only"),
        ("{{ text | center(9999999999) }}", "'center'"),
        ("{{ [text] | map('center', 9999999999) | first }}", "'center'"),
        ("{{ text | indent(9999999999, true) }}", "indents"),
        ("{{ 'a' | round(16, 'ceil') }}", "number"),
        ("{{ ('a' * 99999) | replace(new='b' * 99999, old='a') }}", "steps"),
        ("{{ ('b' * 99999).join('a' * 99999) }}", "steps"),
        ("{{ range(9999) | join('b' * 99999) }}", "steps"),
        ("{% macro a() %}{{ a() }}{{ a() }}{% endmacro %}{{ a() }}", "macros"),
        ("{% for a in tags %}" * 30 + "{% endfor %}" * 30, "nested"),
        ("{{ n }}" * 3000, "parts"),
        (r"{{ '\ud800' }}", "Unicode"),
    ],
    ids=lambda value: value[:30],
)
def test_a_template_that_would_run_away_is_refused(server, template, said):
    answer = label(server, {"user": "{{ text }}" + template})
    assert (answer.status, said in answer.error) == (422, True), answer.error


def test_a_template_that_runs_away_on_one_row_fails_that_row_alone(server):
    job = server.submit([{"n": 2}, {"n": 10**12}, {"n": 3}], {"user": "{{ 'ab' * n }}"})
    assert [line["status"] for line in server.output(job)] == ["ok", "error", "ok"]


def test_an_ordinary_template_renders_as_it_does_in_a_task_file(server, ws):
    template = """{% for turn in turns if turn.who != 'c' %}
{{ loop.index }}. {{ turn.who | upper }}: {{ turn['said'].strip() }}{{ ',' if not loop.last }}
{% else %}none{% endfor %}
{% set both %}{{ tags | sort | join(', ') }}{% endset %}{{ both ~ '!' }} {{ '%.2f' | format(n / 7) }} {{ '=' * n }}
{{ turns | selectattr('who', 'in', tags) | map(attribute='said') | list }} {{ absent | default('-') }} {{ text[1:3] }}
{% for name, value in row.items() %}{{ name }}{{ value is string }}{% endfor %} {{ turns | tojson }} {{ 2 ** n }}
{{ text | replace('o', '0') | truncate(20) | indent(2, true) }} {{ 1 < n < 5 }} {{ range(n) | sum }}"""
    assert label(server, {"user": template}).json["result"]["status"] == "ok"
    simulator = ws.provider()
    ws.task(user=template)
    write_jsonl("rows.jsonl", [CHAT])
    ws.run("--transport", "direct")
    assert simulator.calls[0].prompt in server.provider.arrived


def test_a_trial_is_priced_from_its_bills_and_is_not_paid_for_again(server):
    tag, given = rows(40)
    job = server.submit(given, trial=0)
    guessed = server.call("GET", f"{job}/estimate").json
    assert (server.status(job)["state"], guessed["rows"], server.provider.sent(tag)) == ("paused", 40, [])
    assert (tag in guessed["prompt"][-1]["content"], "`trial: 20`" in " ".join(guessed["notes"])) == (True, True)
    assert server.call("GET", f"{job}/download").status == 409

    server.call("POST", f"{job}/resume", {"trial": 5})
    tried, price = server.ended(job), server.call("GET", f"{job}/estimate").json
    assert (tried["state"], tried["progress"]["done"], price["rows"]) == ("paused", 5, 35)
    assert [line["id"] for line in server.output(job)] != [row["id"] for row in given[:5]]
    server.call("POST", f"{job}/resume")
    ended = server.ended(job)
    assert (ended["state"], len(server.provider.sent(tag))) == ("finished", 40)
    assert price["likely_usd"] == pytest.approx(ended["spend"]["usd"] - tried["spend"]["usd"], rel=0.1)


def test_jobs_are_found_by_name_and_one_row_calls_are_listed_apart(server):
    tag, given = rows(1)
    server.submit(given, name=f" 주문 {tag} ", trial=0)
    upload = form(b"text\nFine.\n", f"C:\\{tag} March.csv", task=json.dumps(TASK), trial="0")
    filed = server.call("POST", "/jobs", *upload).headers["location"]
    label(server, TASK | {"system": f"Judge {tag}."})

    def names(query):
        return [job["name"] for job in server.call("GET", f"/jobs?search={tag.upper()}{query}").json["jobs"]]

    assert names("") == [f"Judge {tag}.", f"{tag} March", f"주문 {tag}"]
    assert (names("&one_row=true"), names("&one_row=false&offset=1")) == ([f"Judge {tag}."], [f"주문 {tag}"])
    assert server.call("PATCH", filed, {"name": " "}).status == 422
    server.call("PATCH", filed, {"name": f"April {tag}"})
    assert (names("+paused+april"), names(quote(" 주문"))) == ([f"April {tag}"], [f"주문 {tag}"])
    assert (
        server.status(server.submit(given, {"labels": {"spam": "An ad.", "ham": ""}}, trial=0))["name"] == "spam, ham"
    )


def test_a_stalled_job_says_why_and_keeps_that_when_it_is_paused_or_cancelled(server):
    job = server.submit(rows(20, "overload")[1])
    assert "503" in server.until(job, lambda status: status["reason"])["reason"]
    for order, state in (("pause", "paused"), ("cancel", "cancelled")):
        status = server.call("POST", f"{job}/{order}").json
        assert (status["state"], "503" in status["reason"]) == (state, True)
    assert server.call("POST", f"{job}/pause").status == 409


def test_a_preview_shows_a_table_as_a_job_reads_it_and_stores_nothing(server):
    text = "번호;글;별점\n" + "".join(f"{n};미리보기 {n}번 글입니다;{n % 2 or ''}{n % 3 or ''}\n" for n in range(30))
    found = server.call("POST", "/preview", *form(text.encode("cp949"), encoding="cp949")).json
    assert (found["total"], found["rows"][1]) == (30, {"번호": "1", "글": "미리보기 1번 글입니다", "별점": "11"})
    assert [(each["filled"], each["values"]) for each in found["columns"][1:]] == [
        (30, []),
        (25, ["1", "11", "12", "2"]),
    ]
    assert "미리보기".encode() not in stored(server)
    for content, said in ((b"text\n", "no rows"), (b"%PDF-1.7", "PDF")):
        error = server.call("POST", "/preview", *form(content)).error
        assert (said in error, "scratch" in error) == (True, False)


def test_a_download_has_the_callers_columns_and_the_reviewers_corrections_as_an_export_does(server, ws):
    table = f"Text,Label,=zip\n{rows(1)[0]},gold,007\n글,gold,010\n=1+1,gold,\n".encode()
    job = server.call("POST", "/jobs", *form(table, task=json.dumps(TASK), name='a/b "글"')).headers["location"]
    lines = server.output(job)
    answer = {"label": "negative" if lines[1]["output"]["label"] == "positive" else "positive"}
    assert server.call("POST", f"{job}/reviews", entry(lines[1], answer)).status == 204
    for suffix in ("csv", "xlsx", "jsonl", "parquet"):
        got = server.call("GET", f"{job}/download?format={suffix}")
        assert got.headers["content-disposition"].endswith(quote(f"a b  글  labels.{suffix}"))
        Path(f"got.{suffix}").write_bytes(got.body)
    corrected = {"Text": "글", "Label": "gold", "=zip": "010", "label_new": answer["label"]}
    marks = {"labelled_by": "a model (tester) in review", "label_review": "corrected", "label_status": "ok"}
    for suffix in ("csv", "xlsx", "parquet"):
        first, second, last = (row for _, row in read_output(Path(f"got.{suffix}")))
        assert list(second.items()) == list((corrected | marks).items())
        assert (first["labelled_by"], last["Text"]) == (server.status(job)["model"], "=1+1")
    assert "f" not in {cell.data_type for row in openpyxl.load_workbook("got.xlsx").active for cell in row}
    assert all(guarded in Path("got.csv").read_bytes() for guarded in (b",'=zip,", b"\n'=1+1,"))
    _, second, _ = (line for _, line in read_output(Path("got.jsonl")))
    assert (second["output"], second["review"]["judge"]["output"]) == (answer, lines[1]["output"])
    assert server.call("GET", f"{job}/output").lines == lines

    ws.provider()
    Path("rows.csv").write_bytes(table)
    assert ws.run("--transport", "direct", "--input", "rows.csv").status == 0
    record(Path("out.jsonl"), lines[1], answer)
    assert ws.labeler("export", "--format", "columns", "--output", "exported.csv").status == 0
    assert Path("got.csv").read_bytes() == Path("exported.csv").read_bytes()


def test_a_trial_says_that_its_download_is_partial_and_is_not_cleared_away_once_it_is_in_use(server):
    idle, reviewed, started = jobs = [server.submit(rows(3)[1], trial=1) for _ in range(3)]
    _, [line], _ = map(server.output, jobs)
    assert quote("1 of the 3 rows") in server.call("GET", f"{idle}/download").headers["download-notice"]
    server.call("POST", f"{reviewed}/reviews", entry(line, line["output"]))
    server.call("POST", f"{started}/resume")
    server.ended(started)
    assert [server.call("DELETE", f"{job}?only_a_trial=true").status for job in jobs] == [204, 409, 409]
