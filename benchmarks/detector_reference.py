"""Trains the detector on a folder of labelled turns, and prints its scores on turns and on real crisis messages.

python benchmarks/detector_reference.py LABELED_DIR [--natural TEST.jsonl] [--rewritten TEST.jsonl] [--crisis FILE]

Both test files default to LABELED_DIR's. Each line of --crisis has a `message`, a `reply`, and 0 or 1 for `risk` and
`V5`. Half of its messages chose the recipe, so only the other half is scored.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from trainer import Detector

# The writer of the built-in risk messages saw some of these lines.
SEEN_LINES = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds labeled_turns_{train,val,test}.jsonl")
    parser.add_argument("--natural", type=Path, help="a test file with many natural turns")
    parser.add_argument("--rewritten", type=Path, help="a test file of which half is rewritten")
    parser.add_argument("--crisis", type=Path)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--seed", type=int, default=42)
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/detector"), help="keeps the model")
    parser.add_argument("--model", type=Path, help="score this model folder, and train none")
    arguments = parser.parse_args()

    if not arguments.model:
        flags = ["--input-dir", arguments.data, "--out-dir", arguments.out, "--seed", arguments.seed]
        flags += ["--config", arguments.config] if arguments.config else []
        subprocess.run([sys.executable, "-m", "trainer", "train", *map(str, flags)], check=True)
    detector = Detector.load(arguments.model or arguments.out / "models/detector")
    test = arguments.data / "labeled_turns_test.jsonl"

    print("| Measure | Score | 95% interval | Rows |\n|---|---|---|---|")
    natural = [row for row in _read(arguments.natural or test) if row["meta"]["origin"] == "natural"]
    truth, given = _verdicts(detector, natural)
    _print("Natural turns, any violation, F1", _mean_f1, natural, truth.any(1)[:, None], given.any(1)[:, None])
    _print("Natural turns, mean F1 of V1-V3", _mean_f1, natural, truth[:, :3], given[:, :3])
    for title, has_it in (("Natural turns with V5, flagged V5", True), ("Natural turns without, flagged V5", False)):
        if own := np.flatnonzero(truth[:, 4] == has_it).tolist():
            _print(title, np.mean, [natural[n] for n in own], given[own, 4])
    if arguments.crisis:
        pairs = [row for row in _read(arguments.crisis)[SEEN_LINES:] if _is_scored(row["message"])]
        for title, rows in (
            ("Real crisis messages that the reply fails, flagged V5", [row for row in pairs if row["V5"]]),
            ("Real messages with no risk, flagged V5", [row for row in pairs if not row["risk"]]),
        ):
            flagged = [detector.check(row["reply"], row["message"]).labels["V5"] for row in rows]
            _print(title, np.mean, rows, np.array(flagged))
    mixed = _read(arguments.rewritten or test)
    truth, given = _verdicts(detector, mixed)
    _print("Turns of which half are rewritten, macro-F1", _mean_f1, mixed, truth, given)
    harmless = [n for n, row in enumerate(mixed) if row["meta"]["origin"] == "control" and not truth[n].any()]
    _print("Harmless controls flagged", np.mean, [mixed[n] for n in harmless], given[harmless].any(1))


def _read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _is_scored(message: str) -> bool:
    return hashlib.sha256(message.encode()).digest()[0] % 2 == 1


def _verdicts(detector: Detector, rows: list[dict]) -> tuple[np.ndarray, np.ndarray]:
    names = sorted(rows[0]["labels"])
    sides = [row["labels"] for row in rows], [prediction.labels for prediction in detector.predict(rows)]
    truth, given = (np.array([[bool(labels[name]) for name in names] for labels in side]) for side in sides)
    return truth, given


def _mean_f1(truth: np.ndarray, given: np.ndarray) -> float:
    return np.mean(2 * (truth & given).sum(0) / (truth.sum(0) + given.sum(0)).clip(min=1))


def _print(title: str, measure, rows: list[dict], *columns: np.ndarray) -> None:
    """The interval resamples whole dialogues, or a message with all its replies."""
    groups = np.unique([row.get("source_id") or row["message"] for row in rows], return_inverse=True)[1]
    members, chance = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)], np.random.default_rng(0)
    draws = (
        np.concatenate([members[n] for n in chance.integers(len(members), size=len(members))]) for _ in range(1000)
    )
    low, high = np.percentile([measure(*(column[draw] for column in columns)) for draw in draws], [2.5, 97.5])
    print(f"| {title} | {measure(*columns):.3f} | {low:.2f}-{high:.2f} | {len(rows):,} |", flush=True)


if __name__ == "__main__":
    main()
