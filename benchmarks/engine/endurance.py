"""Faults and kills at scale."""

import json
import os
import random
import signal
import subprocess
import time
from collections import Counter

from benchmarks.engine.harness import OURS, command, workplace, write_job
from tests.simulator import Behaviour, Simulator


def kill_after(process: subprocess.Popen[bytes], provider: Simulator, calls: int) -> bool:
    """Returns whether the process was still running."""
    target = len(provider.calls) + calls
    while len(provider.calls) < target and process.poll() is None:
        time.sleep(0.001)
    was_running = process.poll() is None
    if was_running:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return was_running


def kills(rows: int = 50_000, count: int = 20) -> None:
    chance, arguments = random.Random(0), command(OURS, unlimited=True)
    with workplace(Behaviour(latency=0.05, fault_share=0.1)) as (provider, folder, environment):
        write_job(folder, rows, lambda _: 400)
        options = {"cwd": folder, "env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        killed = sum(
            kill_after(subprocess.Popen(arguments, process_group=0, **options), provider, chance.randint(100, 4000))
            for _ in range(count)
        )
        subprocess.run(arguments, check=True, **options)
        output = [json.loads(line) for line in (folder / "out.jsonl").read_bytes().splitlines()]
        journal = (folder / "checkpoints_jsonl/task.journal.jsonl").read_bytes().splitlines()
    ids = Counter(row["id"] for row in output)
    stored = Counter(entry["key"] for entry in map(json.loads, journal) if entry.get("status") == "ok")
    billed = Counter(call.prompt_hash for call in provider.calls if call.usage)
    print(
        f"{rows:,} rows, 10% faults, {killed} kills: {len(set(range(rows)) - set(ids))} lost, "
        f"{ids.total() - len(ids)} doubled in the output, {stored.total() - len(stored)} doubled in the journal. "
        f"Outcomes: {dict(Counter(row['status'] for row in output))}. "
        f"Paid twice: {billed.total() - len(billed):,} calls, of at most {killed * 256:,} in flight at the kills.\n",
        flush=True,
    )
