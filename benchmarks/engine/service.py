"""One client, and twenty, of `labeler serve` against one `labeler run`, on the same rows."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles

import aiohttp

from benchmarks.engine.harness import LABELER, MODEL, print_table, workplace, write_job
from tests.simulator import Behaviour
from tests.simulator.limits import Limits

_ROUNDS = 3
_POLL_SECONDS = 0.5
_TOKEN = "benchmark"
# Each: rows, the flags of both commands, the provider, and numbers of clients.
_CASES = {
    "12,000 requests a minute, 0.2 s replies": (
        2_400,
        [],
        lambda: Behaviour(latency=0.2, limits=Limits(rpm=12_000)),
        [20],
    ),
    "no limit, 256 in flight, 50 ms replies": (12_000, ["--concurrency=256"], lambda: Behaviour(latency=0.05), [1, 20]),
}


def service() -> None:
    table = []
    for name, (rows, flags, behaviour, counts) in _CASES.items():
        alone, served = [], {count: [] for count in counts}
        for _ in range(_ROUNDS):
            alone.append(_command_line(rows, flags, behaviour()))
            for count in counts:
                served[count].append(_served(rows, flags, behaviour(), count))
        run_seconds, run_cpu = map(median, zip(*alone, strict=True))
        for count, rounds in served.items():
            seconds, waits, cpu = zip(*rounds, strict=True)
            percentiles = quantiles((wait for each in waits for wait in each), n=100, method="inclusive")
            paces = [f"{rows / each:,.0f}" for each in (run_seconds, median(seconds))]
            used = ", ".join(f"{1000 * each / rows:.2f}" for each in (run_cpu, median(cpu)))
            status = f"{1000 * percentiles[49]:.0f}, {1000 * percentiles[98]:.0f}"
            table.append([name, f"{rows:,}", str(count), *paces, f"{run_seconds / median(seconds):.0%}", used, status])
    titles = ["Provider", "Rows", "Clients", "`labeler run`, rows a second", "Service", "Share"]
    print_table([*titles, "CPU ms a row: run, service", "Status ms: median, p99"], table)


def _cpu_seconds(pid: int) -> float:
    """Of a process and all that it has started. It is 0 where there is no /proc."""
    process = Path("/proc", str(pid))
    try:
        ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:15]))
        children = [int(child) for file in process.glob("task/*/children") for child in file.read_text().split()]
    except OSError:
        return 0
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(_cpu_seconds, children))


def _command_line(rows: int, flags: list[str], behaviour: Behaviour) -> tuple[float, float]:
    """Seconds, and CPU seconds, from the first call until the output is whole, which leaves out its start-up."""
    with workplace(behaviour) as (provider, folder, environment):
        write_job(folder, rows, lambda _: 800)
        command = [LABELER, "run", "task.yaml", "--input=rows.jsonl", "--output=out.jsonl", f"--model={MODEL}", *flags]
        began = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as run:
            while not provider.calls and run.poll() is None:
                time.sleep(0.005)
                began = time.perf_counter()
            cpu = _cpu_seconds(run.pid)
            if not run.stdout.readline().startswith(b"Labelled %d/" % rows):
                raise SystemExit("labeler run did not finish its rows")
            return time.perf_counter() - began, _cpu_seconds(run.pid) - cpu


def _served(rows: int, flags: list[str], behaviour: Behaviour, count: int) -> tuple[float, list[float], float]:
    with workplace(behaviour) as (_, folder, environment):
        write_job(folder, rows, lambda _: 800)
        options = {"cwd": folder, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        command = [LABELER, "serve", "--port=0", f"--model={MODEL}", *flags]
        with subprocess.Popen(command, env=environment | {"LABELER_TOKEN": _TOKEN}, **options) as server:
            try:
                # In a process of their own, or the clients would time their wait for the simulator's thread.
                clients = [sys.executable, "-m", __name__, server.stdout.readline().split()[-1], str(folder)]
                clients += [str(count), str(server.pid)]
                return json.loads(subprocess.run(clients, check=True, stdout=subprocess.PIPE).stdout)
            finally:
                server.send_signal(signal.SIGTERM)


async def _clients(url: str, folder: Path, count: int, pid: int) -> tuple[float, list[float], float]:
    """Seconds from the first upload until all results are in, of each status call, and of the server's CPU."""
    task, waits = json.loads((folder / "task.yaml").read_text()), []
    rows = [json.loads(line) for line in (folder / "rows.jsonl").read_text().splitlines()]

    async def poll(job: str) -> None:
        while True:
            began = time.perf_counter()
            async with session.get(job) as answer:
                await answer.read()
            waits.append(time.perf_counter() - began)
            await asyncio.sleep(_POLL_SECONDS)

    async def client(own: list[dict]) -> None:
        async with session.post("/jobs", json={"task": task, "rows": own}) as answer:
            job = answer.headers["location"]
        polling = asyncio.create_task(poll(job))
        async with session.get(f"{job}/results") as answer:
            labelled = (await answer.read()).count(b'"status":"ok"')
        polling.cancel()
        if labelled != len(own):
            raise SystemExit(f"{job} labelled {labelled} of {len(own)} rows")

    async with aiohttp.ClientSession(
        url, headers={"Authorization": f"Bearer {_TOKEN}"}, raise_for_status=True
    ) as session:
        await client([{"text": "The server's start-up is left out too."}])
        waits.clear()
        began, cpu = time.perf_counter(), _cpu_seconds(pid)
        await asyncio.gather(*(client(rows[number::count]) for number in range(count)))
        return time.perf_counter() - began, waits, _cpu_seconds(pid) - cpu


if __name__ == "__main__":
    print(json.dumps(asyncio.run(_clients(sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:])))))
