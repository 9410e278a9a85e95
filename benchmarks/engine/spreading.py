"""A pool of endpoints, and a Ray cluster."""

import subprocess
import sys
import time
from contextlib import ExitStack

from benchmarks.engine.harness import (
    LABELER,
    OURS,
    OURS_DIRECT,
    ROOT,
    command,
    measure,
    print_table,
    uneven_bytes,
    workplace,
    write_job,
)
from tests.simulator import Behaviour, Limits, Response
from tests.simulator.measures import seconds, share_of_limit, throttled_share
from tests.workspace import read_jsonl

_MEMBERS = [(600, True), (1800, False), (3600, True)]
_DIES_AT = 20


def _pool(*, one_dies: bool) -> list[object]:
    rows = sum(rpm for rpm, _ in _MEMBERS)
    behaviours = [Behaviour(0.5, 0.2, limits=Limits(rpm=rpm, headers=headers)) for rpm, headers in _MEMBERS]
    if one_dies:
        behaviours[1].script = lambda call: Response(wire="drop") if call.at > _DIES_AT else None
    with ExitStack() as stack:
        places = [stack.enter_context(workplace(behaviour)) for behaviour in behaviours]
        members, (_, folder, environment) = [place[0] for place in places], places[0]
        write_job(folder, rows, uneven_bytes)
        (folder / "pool.yaml").write_text(f"llm: {{pool: {[{'base_url': member.url} for member in members]}}}")
        measure([*command(OURS), "--config=pool.yaml"], folder, environment, 300)
        lost = rows - sum(row["status"] == "ok" for row in read_jsonl(folder / "out.jsonl"))
    elapsed = max(map(seconds, members))
    room = (rows * elapsed - one_dies * _MEMBERS[1][0] * (elapsed - _DIES_AT)) / 60
    calls = [call for member in members for call in member.calls]
    throttled = sum(call.status == 429 for call in calls) / len(calls)
    return [f"one dies at {_DIES_AT} s" if one_dies else "all answer", f"{rows / room:.1%}", f"{throttled:.2%}", lost]


def pool() -> None:
    header = ["Members", "Share of the living members' limits", "429s", "Rows lost"]
    print_table(header, [_pool(one_dies=False), _pool(one_dies=True)])


def _timed(behaviour: Behaviour, rows: int, flags: list[str]) -> tuple[float, float, object]:
    with workplace(behaviour) as (provider, folder, environment):
        write_job(folder, rows, lambda _: 400)
        began, on_loopback = time.monotonic(), {**environment, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        cpu, _ = measure([LABELER, *command(OURS_DIRECT)[1:], *flags], folder, on_loopback, 600)
        return time.monotonic() - began, cpu, provider


def ray() -> None:
    pipes, lines = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}, []
    with subprocess.Popen([sys.executable, "-m", "tests.ray_cluster"], cwd=ROOT, **pipes) as cluster:
        for name, flags in {"one process": [], "two Ray nodes": ["--ray", cluster.stdout.readline().strip()]}.items():
            fixed = [*flags, "--concurrency=256"]
            (few, few_cpu, _), (many, many_cpu, _) = (_timed(Behaviour(0.05), n, fixed) for n in (200, 30_200))
            limited = _timed(Behaviour(0.5, 0.2, limits=Limits(rpm=6_000)), 4_000, flags)[2]
            speed = [f"{few:.1f}", f"{30_000 / (many - few):,.0f}", f"{(many_cpu - few_cpu) / 30:.2f}"]
            lines.append([name, *speed, f"{share_of_limit(limited):.1%}, {throttled_share(limited):.2%}"])
    print_table(["", "200 rows, s", "Rows a second", "Driver's CPU ms a row", "Share of a limit, 429s"], lines)
