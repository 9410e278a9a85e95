"""Measures `labeler distil` and `run --student`, with recorded answers replayed from a server on this machine.

python -m benchmarks.distil banking DATA_DIR WORK_DIR     the whole loop, then test.csv
python -m benchmarks.distil draws WORK_DIR                the certificate and the guard, on that student's scores
python -m benchmarks.distil sample WORK_DIR               what a larger sample would certify
python -m benchmarks.distil rare DATA_DIR WORK_DIR [LABEL ...]
python -m benchmarks.distil memory WORK_DIR [ROWS [english|other [LABELS]]]

Banking77's train.csv and test.csv have `text`, the LLM's `reply`, and that as a class in `teacher`. GoEmotions'
train.csv has `text` and `labels`.
"""

import csv
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
from tokenizers import Tokenizer

from labeler.cli import main as labeler_main
from labeler.distil.certificate import Certificate
from labeler.distil.guard import Guard, more_checks
from labeler.runs.students import LoadedStudent
from tests.simulator import Behaviour
from tests.simulator.server import serving
from tests.workspace import ROOT, read_jsonl
from trainer.inference.certify import RISK, certify

AGREEMENT, DRAWS = 0.95, 200


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@contextmanager
def replaying(work: Path, field: str, values: dict[str, object], answer):
    """`answer` gives the reply to a text."""
    work.mkdir(parents=True, exist_ok=True)
    schema = {"type": "object", "properties": {field: values}, "required": [field]}
    (work / f"{field}.yaml").write_text(json.dumps({"user": "Text: {{ text }}", "schema": schema}))
    behaviour = Behaviour(script=lambda call: answer(call.prompt.removeprefix("Text: ").strip()))
    with serving(behaviour) as server, chdir(work):
        # The journal knows the provider by this name, whatever port it has.
        Path("config.yaml").write_text("llm: {provider_name: replay, model: gpt-6-luna, transport: direct}\n")
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="replay", NO_PROXY="127.0.0.1")
        yield server


def labeler(*words: object) -> None:
    started, command = time.monotonic(), [sys.executable, "-m", "labeler", *map(str, words), "--config", "config.yaml"]
    _, status, used = os.wait4(subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}).pid, 0)
    print(
        f"labeler {words[0]}: status {os.waitstatus_to_exitcode(status)}, {time.monotonic() - started:.0f} s, "
        f"{used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 1024:.0f} MB",
        flush=True,
    )


def banking(data: str, work: str) -> None:
    train, test = (Path(data, name).resolve() for name in ("train.csv", "test.csv"))
    rows = {row["text"].strip(): row for row in table(test) + table(train)}

    def answer(text: str) -> str:
        return json.dumps({"intent": rows[text]["teacher"]}) if rows[text]["teacher"] else rows[text]["reply"]

    classes = sorted({row["gold"] for row in rows.values()})
    with replaying(Path(work), "intent", {"enum": classes}, answer) as server:
        labeler("distil", "intent.yaml", "--input", train, "--output-dir", "out", "--max-labels", 4000)
        print(f"The server saw {len(server.calls):,} calls.")
        labeler("run", "intent.yaml", "--input", test, "--output", "test.jsonl", "--student", "out/model")
        new = table(test)
        answers = LoadedStudent(Path("out/model")).answers([row["text"] for row in new])
        sureness = np.array([sure for sure, _ in answers])
        agrees = np.array([output["intent"] == row["teacher"] for (_, output), row in zip(answers, new, strict=True)])
        np.savez("scores.npz", sureness=sureness, agrees=agrees)
        sure = sureness >= (Certificate.read(Path("out/model")).cutoff or np.inf)
        by_student = np.array([line["by"] == "student" for line in read_jsonl("test.jsonl")])
    print(f"Alone, the student agrees on {agrees.mean():.4f} of {len(new):,} rows.")
    for name, kept in (("is sure of", sure), ("answered, after the checks,", by_student)):
        print(f"It {name} {kept.mean():.4f} of them, and agrees on {agrees[kept].mean():.4f} of those.")


def _scores(work: str) -> tuple[np.ndarray, np.ndarray]:
    scores = np.load(Path(work, "scores.npz"))
    return scores["sureness"], scores["agrees"]


def _certified(sureness: np.ndarray, agrees: np.ndarray, size: int) -> tuple[int, int, float]:
    """Over seeded samples of a population: the certificates given, the false ones, and the mean share kept."""
    given, false, shares = 0, 0, []
    for seed in range(DRAWS):
        chance = np.random.default_rng(seed)
        sample, others = chance.integers(len(agrees), size=size), chance.choice(sureness, 800)
        certificate = certify(others, sureness[sample], agrees[sample], list(map(str, range(size))), AGREEMENT)
        kept = sureness >= (certificate.cutoff if certificate else np.inf)
        given, false = given + bool(certificate), false + bool(certificate and agrees[kept].mean() < AGREEMENT)
        shares.append(kept.mean())
    return given, false, float(np.mean(shares))


def draws(work: str) -> None:
    sureness, agrees = _scores(work)
    # The hardest case for a bound: at every cutoff, the student is only just short of it.
    just_short = np.empty(len(agrees), bool)
    just_short[np.argsort(-sureness)] = np.arange(len(agrees)) % 19 > 0
    for name, right in (("the student's scores", agrees), ("94.7% at every cutoff", just_short)):
        given, false, share = _certified(sureness, right, 880)
        print(f"{name}: {given} of {DRAWS} certified, {false} falsely ({RISK * DRAWS:.0f} allowed); keeps {share:.3f}")
    chance = random.Random(0)
    for true in (0.965, 0.95, 0.93, 0.9, 0.8):
        ends, checks = Counter(), 0
        for _ in range(2000):
            guard, count = Guard(AGREEMENT), 50
            while not guard.has_alarmed and guard.checked < 2500 and not guard.trusts(2500):
                for _ in range(min(count, 2500) - guard.checked):
                    guard.add(chance.random() < true)
                count = more_checks(count)
            ends.update(alarms=guard.has_alarmed, trusted=guard.trusts(2500))
            checks += guard.checked
        print(f"Guard, 2,500 sure rows at {true}: {dict(ends)} of 2,000; {checks / 2000:.0f} checks on average")


def sample(work: str) -> None:
    for size in (300, 450, 600, 880, 1200, 1600, 2000):
        print(f"A sample of {size:,} keeps {_certified(*_scores(work), size)[2]:.3f}")


def rare(data: str, work: str, *labels: str) -> None:
    """Stops before the student is trained, which chooses no row."""
    pool = Path(data, "train.csv").resolve()
    rows = table(pool)
    counts = Counter(label for row in rows for label in row["labels"].split(";"))
    given = {row["text"].strip(): row["labels"].split(";") for row in rows}
    for label in labels or [label for label, count in counts.most_common() if count < 0.03 * len(rows)]:
        with (
            replaying(Path(work), label, {"type": "boolean"}, lambda t, n=label: json.dumps({n: n in given[t]})),
            mock.patch("labeler.runs.students.train", side_effect=SystemExit),
        ):
            with suppress(SystemExit):
                flags = ["--output-dir", "out", "--max-labels", "2000", "--config", "config.yaml"]
                sys.exit(labeler_main(["distil", f"{label}.yaml", "--input", str(pool), *flags]))
            lines = read_jsonl("out/labels.jsonl")
        found = sum(line["output"][label] for line in lines)
        print(f"{label}: {found} of {counts[label]} ({found / counts[label]:.0%}) in {len(lines):,} labels", flush=True)


def memory(work: str, rows: str = "1000000", language: str = "english", labels: str = "4000") -> None:
    """Texts of 6 to 30 random words, labelled by their first letter. Made-up words get the multilingual encoders."""
    chance, letters = random.Random(0), "abcdefghijklmnopqrstuvwxyz"
    common = "the of and to in is that it for on with as was at by this be from or have".split()  # noqa: SIM905
    if language == "english":
        vocabulary = Tokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").get_vocab()
        others = [word for word in sorted(vocabulary, key=vocabulary.get) if set(word) <= set(letters)][:10_000]
    else:
        others = ["".join(chance.choices(letters, k=chance.randint(2, 4))) for _ in range(10_000)]
    words = common * 500 + others
    with replaying(Path(work), "early", {"type": "boolean"}, lambda text: json.dumps({"early": text < "m"})):
        with Path("pool.csv").open("w", encoding="utf-8") as file:
            file.write("text\n")
            file.writelines(" ".join(chance.choices(words, k=chance.randint(6, 30))) + "\n" for _ in range(int(rows)))
        labeler("distil", "early.yaml", "--input", "pool.csv", "--output-dir", "out", "--max-labels", labels)


if __name__ == "__main__":
    {"banking": banking, "draws": draws, "sample": sample, "rare": rare, "memory": memory}[sys.argv[1]](*sys.argv[2:])
