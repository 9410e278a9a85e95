"""Schemathesis against a server of our own. Opt in with `make test-live`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.service import Server, provider, rows

pytestmark = pytest.mark.live
CHECKS = "not_a_server_error,response_schema_conformance,status_code_conformance,content_type_conformance,ignored_auth"


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(tmp_path):
    program = Path(sys.prefix, "schemathesis/bin/schemathesis")
    with provider() as simulator, Server(tmp_path, simulator) as server:
        job = server.start().submit(rows(5)[1])
        server.ended(job)
        (tmp_path / "openapi.json").write_bytes(server.call("GET", "/openapi.json").body)
        # With made-up ids, most routes would only ever answer 404.
        (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.job_id" = "{job.rpartition("/")[2]}"\n')
        command = [program, "run", "openapi.json", "--url", server.url, "-H", f"Authorization: Bearer {server.token}"]
        command += ["--seed=1", "--max-examples=20", f"--checks={CHECKS}", "--request-timeout=60", "--no-color"]
        command += ["--phases=examples,coverage,fuzzing", "--suppress-health-check=all"]
        for choice in ("--exclude-method=DELETE", "--include-method=DELETE"):
            ran = subprocess.run(
                [*command, choice], cwd=tmp_path, env=server.environment, capture_output=True, text=True
            )
            print(ran.stdout)
            assert ran.returncode == 0, ran.stderr
        assert 'File "' not in server.log()
