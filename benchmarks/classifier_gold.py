"""How often people agree with a student that learned from an LLM's labels and a few hundred of theirs.

python benchmarks/classifier_gold.py DATA_DIR MODEL_DIR

DATA_DIR holds train.csv and test.csv, with the columns `text`, `teacher` (the LLM's label) and `gold` (people's).
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import trainer
from labelwright.tables import read_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--gold-rows", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    train, test = ([row for _, row in read_rows(flags.data / name)] for name in ("train.csv", "test.csv"))
    taught = [{"text": row["text"], "label": row["teacher"]} for row in train]
    gold = [
        {"text": row["text"], "label": row["gold"]} for row in random.Random(flags.seed).sample(train, flags.gold_rows)
    ]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text("split: {train: 0.9, val: 0.1, test: 0}\n", encoding="utf-8")
        model = trainer.train(taught, flags.model, text="text", label="label", gold=gold, config=config)
    print(f"Training: {time.process_time():.0f} s of CPU")
    predictions = model.predict([row["text"] for row in test])
    for who, labels in (("LLM", [row["teacher"] for row in test]), ("Student", [row.label for row in predictions])):
        right = sum(label == row["gold"] for label, row in zip(labels, test, strict=True))
        low, high = binomtest(right, len(test)).proportion_ci()
        print(f"{who} agrees with people on {right / len(test):.3f} ({low:.3f}-{high:.3f})")
    print(f"The student's mean confidence is {np.mean([row.confidence for row in predictions]):.3f}")


if __name__ == "__main__":
    main()
