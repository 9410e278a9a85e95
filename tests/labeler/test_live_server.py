"""Against a server that we did not write, and a real model. Opt in with `make test-live`."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.workspace import JOURNAL, read_jsonl, wait_until, write_jsonl

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.live


def test_transformers_serve_on_both_transports(ws):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.prefix, "bin/transformers"), "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    server = ws.spawn(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening, server)
    flags = ("--model", MODEL, "--base-url", f"http://127.0.0.1:{port}/v1", "--max-tokens", 48)
    for transport, country, capital in (("sdk", "France", "Paris"), ("direct", "Italy", "Rome")):
        write_jsonl("rows.jsonl", [{"text": country}])
        ws.task(system="Be brief.", user="What is the capital of {{ text }}?", schema=None)
        assert ws.run(*flags, "--transport", transport).status == 0
        assert capital in ws.output()[0]["output"]

    # This server ignores `response_format`, so the JSON comes from the prompt alone. So small a model often gets it
    # wrong even when told what to write, and those rows must keep their raw reply.
    schema = {"type": "object", "properties": {"capital": {"type": "string"}}, "required": ["capital"]}
    user = '{{ text }} {"capital": "Paris"}'
    ws.task(system="", user=user, schema=schema)
    write_jsonl("rows.jsonl", [{"text": text} for text in ("Hi", "Repeat this exactly:", "Output:", "Copy this JSON:")])
    ws.run(*flags)
    assert "ok" in ws.statuses()
    assert all(row["output"]["capital"] if row["status"] == "ok" else row["raw_reply"] for row in ws.output())
    assert all(entry["tokens"][0] for entry in read_jsonl(JOURNAL)[1:])


def test_the_embedded_model_reads_its_prompt(ws):
    schema = {"properties": {"capital": {"enum": ["Paris", "Rome", "Tokyo"]}}, "required": ["capital"]}
    ws.task(system="", user="What is the capital of {{ text }}?", schema={**schema, "additionalProperties": False})
    write_jsonl("rows.jsonl", [{"text": country} for country in ("Japan", "France")])
    assert ws.run("--model", f"local:{MODEL}").status == 0
    assert [row["output"]["capital"] for row in ws.output()] == ["Tokyo", "Paris"]
