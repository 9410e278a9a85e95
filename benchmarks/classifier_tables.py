"""Trains on a table through the command line, and measures the model on a separate test file.

python benchmarks/classifier_tables.py DATA_DIR MODEL_DIR --text-field text --label-field label

DATA_DIR holds train.csv and test.csv. `--only-speed` times a model that is already in MODEL_DIR.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from labelwright.tables import read_rows
from trainer import Detector

TIMED_ROWS = 1024


def trainer(*flags: object) -> None:
    subprocess.run([sys.executable, "-m", "trainer", *map(str, flags)], check=True, stdout=subprocess.DEVNULL)


def train_and_score(data: Path, model: Path, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        config, report = Path(folder, "config.yaml"), Path(folder, "report.json")
        config.write_text("split: {train: 0.9, val: 0.1, test: 0}\neval: {resamples: 500}\n", encoding="utf-8")
        started = time.monotonic()
        trainer("train", "--input", data / "train.csv", "--output-dir", model, "--config", config, *flags)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"Training: {time.monotonic() - started:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU")
        # A published test file is scored whole, though it may repeat a few training texts.
        test = ("--test-data", data / "test.csv", "--seen-rows", "score")
        trainer("eval", "--model-dir", model, *test, "--output", report, "--config", config)
        figures = json.loads(report.read_text(encoding="utf-8"))
    for name, side in (("Model", figures), ("TF-IDF", figures["baseline"])):
        print(name, {key: value for key, value in side.items() if key.startswith(("accuracy", "macro_f1"))})


def time_predictions(data: Path, model: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rows = [row for _, row in read_rows(data / "test.csv")]
    rows, detector = rows[:: max(1, len(rows) // TIMED_ROWS)], Detector.load(model)
    started = time.process_time()
    predictions = list(detector.predict(rows))
    size = sum(file.stat().st_size for file in model.rglob("*") if file.is_file())
    print(f"{len(rows) / (time.process_time() - started):.0f} rows a second of one core; {size / 1e6:.0f} MB")
    fields = json.loads((model / "detector.json").read_text(encoding="utf-8"))["fields"]
    if not fields["multi_label"]:
        sureness = np.array([row.scores[row.top_label] for row in predictions])
        right = np.array(
            [own.top_label == row[fields["labels"][0]] for own, row in zip(predictions, rows, strict=True)]
        )
        gaps = np.bincount((sureness * 10).astype(int).clip(max=9), sureness - right)
        print(f"Expected calibration error on these {len(rows):,} rows: {np.abs(gaps).sum() / len(rows):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--only-speed", action="store_true")
    arguments, flags = parser.parse_known_args()
    if not arguments.only_speed:
        train_and_score(arguments.data, arguments.model, flags)
    time_predictions(arguments.data, arguments.model)


if __name__ == "__main__":
    main()
