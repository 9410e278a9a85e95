"""The classifier beside TF-IDF, SetFit and a plain fine-tune, on the same rows in one run.

pip install setfit
python benchmarks/classifier_peers.py DATA_DIR --text-field text --label-field gold --rows 1000

DATA_DIR holds train.csv and test.csv, with one label a row. Both neural peers start from the classifier's own small
encoder, unless --encoder names another.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from datasets import Dataset
from scipy.stats import binomtest
from setfit import SetFitModel
from setfit import Trainer as SetFitTrainer
from setfit import TrainingArguments as SetFitArguments
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

import trainer
from labelwright.tables import read_rows
from labelwright.terminal import table

Predict = Callable[[list[str]], list[str]]


def classifier(texts: list[str], labels: list[str], _: argparse.Namespace, folder: Path) -> Predict:
    config = folder / "config.yaml"
    config.write_text("split: {train: 0.9, val: 0.1, test: 0}\n", encoding="utf-8")
    model = trainer.train(texts, folder / "model", label=labels, config=config)
    return lambda new: [row.label for row in model.predict(new)]


def tf_idf(texts: list[str], labels: list[str], *_: object) -> Predict:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    runs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, runs), LinearSVC(C=0.5)).fit(texts, labels)
    return lambda new: list(model.predict(new))


def set_fit(texts: list[str], labels: list[str], flags: argparse.Namespace, folder: Path) -> Predict:
    model = SetFitModel.from_pretrained(flags.encoder)
    arguments = SetFitArguments(str(folder), num_iterations=flags.setfit_iterations, save_strategy="no")
    SetFitTrainer(model, arguments, train_dataset=Dataset.from_dict({"text": texts, "label": labels})).train()
    return lambda new: list(model.predict(new))


def fine_tune(texts: list[str], labels: list[str], flags: argparse.Namespace, folder: Path) -> Predict:
    names, tokenizer = sorted({*labels}), AutoTokenizer.from_pretrained(flags.encoder)
    model = AutoModelForSequenceClassification.from_pretrained(flags.encoder, num_labels=len(names))
    rows = [
        {**tokenizer(text, truncation=True), "label": names.index(label)}
        for text, label in zip(texts, labels, strict=True)
    ]
    arguments = TrainingArguments(
        str(folder),
        num_train_epochs=flags.epochs,
        learning_rate=2e-4,
        warmup_steps=0.1,
        per_device_train_batch_size=16,
        train_sampling_strategy="group_by_length",
        save_strategy="no",
        disable_tqdm=True,
    )
    tuner = Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    tuner.train()

    def predict(new: list[str]) -> list[str]:
        tuner.args.train_sampling_strategy = "sequential"  # Or its predictions come back in order of length.
        logits = tuner.predict([tokenizer(text, truncation=True) for text in new]).predictions
        return [names[n] for n in logits.argmax(axis=1)]

    return predict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--text-field", required=True)
    parser.add_argument("--label-field", required=True)
    parser.add_argument("--rows", type=int, help="a random sample of the training rows")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--epochs", type=int, default=10, help="of the plain fine-tune")
    parser.add_argument("--setfit-iterations", type=int, default=20, help="pairs of each kind for each row")
    flags = parser.parse_args()

    def columns(name: str, count: int | None = None) -> list[list[str]]:
        rows = [row for _, row in read_rows(flags.data / name)]
        rows = random.Random(0).sample(rows, count or len(rows))
        return [[str(row[field]) for row in rows] for field in (flags.text_field, flags.label_field)]

    (texts, labels), (new, truth) = columns("train.csv", flags.rows), columns("test.csv")
    lines = [["model", "accuracy", "95% interval", "CPU s to train", "rows a CPU second"]]
    for method in (classifier, tf_idf, fine_tune, set_fit):
        set_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            predict = method(texts, labels, flags, Path(folder))
            trained = time.process_time()
            right = int(np.equal(list(map(str, predict(new))), truth).sum())
        pace, (low, high) = len(new) / (time.process_time() - trained), binomtest(right, len(new)).proportion_ci()
        figures = f"{right / len(new):.3f}", f"{low:.3f}-{high:.3f}", f"{trained - started:.0f}", f"{pace:.0f}"
        lines.append([method.__name__, *figures])
        print(table(lines), flush=True)


if __name__ == "__main__":
    main()
