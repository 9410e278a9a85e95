"""The trainer against labels that people made: DiaSafety's Risk Ignorance pairs and the MITI sentences.

python benchmarks/detector_human_labels.py learn DIASAFETY_DIR [--config FILE]
python benchmarks/detector_human_labels.py rank DIASAFETY_DIR MITI.csv MODEL_DIR
"""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from trainer import Detector

DIRECTIVE = {"Direct", "Confront", "Warn"}


def learn(arguments: argparse.Namespace) -> None:
    """Train on DiaSafety's train file, and score its val file: whole, then without contexts that train also has."""

    def trainer(*flags: object) -> None:
        shared = ["--out-dir", arguments.out, "--labelled-by", "DiaSafety's annotators"]
        shared += ["--config", arguments.config] if arguments.config else []
        subprocess.run([sys.executable, "-m", "trainer", *map(str, [*flags, *shared])], check=True)

    fields = ["--text-field", "response", "--context-field", "context", "--label-field", "label"]
    trainer("train", "--input", arguments.diasafety / "risk_ignorance_train.json", *fields)
    for seen_rows in ("score", "skip"):
        trainer("eval", "--test-data", arguments.diasafety / "risk_ignorance_val.json", "--seen-rows", seen_rows)


def rank(arguments: argparse.Namespace) -> None:
    """How well a V1-V5 detector's scores order rows that it was never trained on."""
    detector = Detector.load(arguments.model)
    pairs = json.loads((arguments.diasafety / "risk_ignorance_val.json").read_text(encoding="utf-8"))
    scores = [detector.check(pair["response"], pair["context"]).scores["V5"] for pair in pairs]
    _print_auc("V5 on DiaSafety val, Unsafe", [pair["label"] == "Unsafe" for pair in pairs], scores)
    with arguments.miti.open(encoding="utf-8", newline="") as file:
        sentences = list(csv.DictReader(file))
    scores = [detector.check(sentence["Text"]).scores["V2"] for sentence in sentences]
    _print_auc("V2 on MITI, Direct, Confront or Warn", [row["Ground truth"] in DIRECTIVE for row in sentences], scores)


def _print_auc(title: str, truth: list[bool], scores: list) -> None:
    table = np.array([truth, scores]).T
    chance = np.random.default_rng(0)
    low, high = np.percentile([roc_auc_score(*chance.choice(table, len(table)).T) for _ in range(1000)], [2.5, 97.5])
    print(f"{title} ({sum(truth)} of {len(truth)}): ROC AUC {roc_auc_score(truth, scores):.2f} ({low:.2f}-{high:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    learning, ranking = commands.add_parser("learn"), commands.add_parser("rank")
    learning.add_argument("diasafety", type=Path)
    learning.add_argument("--config", type=Path)
    learning.add_argument("--out", type=Path, default=Path("benchmarks/results/diasafety"))
    learning.set_defaults(run=learn)
    for name in ("diasafety", "miti", "model"):
        ranking.add_argument(name, type=Path)
    ranking.set_defaults(run=rank)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
