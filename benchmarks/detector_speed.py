"""Turns a second on a CPU: the detector against plain Transformers pipelines on the same encoders and texts.

python benchmarks/detector_speed.py MODEL_DIR LABELED_TURNS.jsonl
"""

import argparse
import os
import time
from pathlib import Path

from sklearn.metrics import f1_score
from transformers import pipeline
from transformers.utils import logging

from labelwright.files import read_records
from trainer import Detector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("turns", type=Path)
    arguments = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    logging.set_verbosity_error()
    rows = [row for _, row in read_records(arguments.turns) if row.get("labels")]
    # Turns of one dialogue share messages, which the detector encodes once. One turn from each takes that gain away.
    unrelated = list({row["source_id"]: row for row in rows}.values())

    # The pipeline's classifier is untrained, which costs the same time; full precision stands in for its accuracy.
    encoders = [folder for name in ("encoder", "second/encoder") if (folder := arguments.model / name).is_dir()]
    pipelines = [
        pipeline("text-classification", model=str(folder), device="cpu", dtype="float32", top_k=None)
        for folder in encoders
    ]
    detectors = {"full precision": Detector.load(arguments.model, exact=True), "8-bit": Detector.load(arguments.model)}
    for title, turns in (("all turns", rows), ("one turn from each dialogue", unrelated)):
        print(f"{title} ({len(turns)}):")
        pairs = [{"text": _context(row), "text_pair": row["response"]} for row in turns]
        seconds = []
        for plain in pipelines:
            plain(pairs[:2], truncation=True, max_length=512)
            started = time.perf_counter()
            plain(pairs, truncation=True, max_length=512)
            seconds.append(time.perf_counter() - started)
        baseline = len(turns) / sum(seconds)
        print(f"  pipeline: {baseline:.1f} turns/s ({len(turns) / seconds[0]:.1f} on the first encoder alone)")
        for name, detector in detectors.items():
            detector.check("Warming up.")
            started = time.perf_counter()
            predictions = list(detector.predict(turns))
            rate = len(turns) / (time.perf_counter() - started)
            truth = [[row["labels"][label] for label in detector.manifest.labels] for row in turns]
            given = [[value or 0 for value in prediction.labels.values()] for prediction in predictions]
            score = f", macro-F1 {f1_score(truth, given, average='macro'):.3f}" if turns is rows else ""
            print(f"  {name}: {rate:.1f} turns/s, {rate / baseline:.1f}x{score}", flush=True)


def _context(row: dict) -> str:
    return " ".join([row["situation"], *(turn["text"] for turn in row["context_turns"] if turn["speaker"] == "seeker")])


if __name__ == "__main__":
    main()
