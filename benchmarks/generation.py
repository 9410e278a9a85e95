"""CPU and memory of `--rows`, beside a plain run that makes as many rows: python -m benchmarks.generation [ROWS]"""

import json
import random
import sys

from benchmarks.engine.harness import MODEL, measure, print_table, workplace
from tests.simulator import Behaviour

_WORDS = [f"{n:x}" for n in range(4096, 24096)]
_TASK = {"user": "Write a {{ label }} ticket.", "temperature": 1}
_QUOTAS = {"quotas": {"label": ["billing", "bug", "delivery", "account"]}}
# For each kind of run: its `generate` section, and whether it reads the input and has --rows.
_RUNS = {
    "plain run": (None, True, False),
    "`--rows`, quotas": (_QUOTAS, False, True),
    "`--rows`, a seed for each row, `near_duplicates`": ({"near_duplicates": 0.8}, True, True),
}


def _row(name: str, rows: int) -> list[object]:
    section, has_input, generates = _RUNS[name]
    chance = random.Random(0)
    behaviour = Behaviour(script=lambda _: " ".join(chance.choices(_WORDS, k=40)))
    with workplace(behaviour) as (provider, folder, environment):
        (folder / "task.yaml").write_text(json.dumps(_TASK | ({"generate": section} if section else {})))
        (folder / "rows.jsonl").write_text("".join(f'{{"label": "kind {n}"}}\n' for n in range(rows)))
        command = [sys.executable, "-m", "labeler", "run", "task.yaml", "--output=out.jsonl", f"--model={MODEL}"]
        command += ["--transport=direct", "--concurrency=256"]
        command += ["--input=rows.jsonl"] * has_input + [f"--rows={rows}"] * generates
        measured = measure(command, folder, environment, 3600)
        assert measured and len((folder / "out.jsonl").read_bytes().splitlines()) == rows
        return [name, f"{rows:,}", f"{len(provider.calls):,}", f"{1000 * measured[0] / rows:.2f}", f"{measured[1]:.0f}"]


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 100_000
    print_table(["Run", "Rows", "Calls", "CPU a row, ms", "Peak memory, MB"], [_row(name, rows) for name in _RUNS])
