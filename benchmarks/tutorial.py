"""Times the tutorial's commands on 300 Banking77 queries, with a server that replays an LLM's recorded answers.

python -m benchmarks.tutorial BANKING77_CSV    # columns: text, gold, and teacher (the recorded class)
"""

import csv
import json
import os
import random
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.pages import Page
from tests.simulator import Behaviour
from tests.simulator.server import serving

LABELS = ("card_arrival", "lost_or_stolen_card", "exchange_rate", "other")
ROWS_OF_EACH = 75


def narrowed(label: str) -> str:
    return label if label in LABELS else "other"


def drawn(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    chance = random.Random(0)
    groups = ([row for row in rows if narrowed(row["gold"]) == label] for label in LABELS)
    chosen = [row for group in groups for row in chance.sample(group, ROWS_OF_EACH)]
    return chance.sample(chosen, len(chosen))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    rows, calls = drawn(Path(sys.argv[1])), []
    answers = {row["text"]: json.dumps({"label": narrowed(row["teacher"])}) for row in rows}

    def replay(call):
        calls.append(call)
        return answers[call.body["messages"][-1]["content"]]

    with tempfile.TemporaryDirectory() as folder, serving(Behaviour(script=replay)) as server:
        with Path(folder, "tickets.csv").open("w", encoding="utf-8", newline="") as file:
            tickets = ([f"T-{n}", row["text"], narrowed(row["gold"])] for n, row in enumerate(rows, start=1))
            csv.writer(file).writerows([["ticket", "message", "category"], *tickets])
        environment = os.environ | {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": server.url}
        for block in Page("docs/tutorial.md").blocks:
            if block.text.startswith("# tickets.yaml"):
                Path(folder, "tickets.yaml").write_text(block.text, encoding="utf-8")
            for line in block.lines if block.language == "sh" else ():
                if line.startswith(("labeler ", "trainer ")) and not line.startswith("labeler review"):
                    before, called = cpu_seconds(), len(calls)
                    subprocess.run([sys.executable, "-m", *shlex.split(line)], cwd=folder, env=environment, check=True)
                    print(f"== {cpu_seconds() - before:.1f} CPU s, {len(calls) - called} calls: {line}", flush=True)
    print(f"== {cpu_seconds():.1f} CPU s, {len(calls)} calls in all")


if __name__ == "__main__":
    main()
