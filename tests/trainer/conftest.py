import contextlib
import io
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.tiny_encoder import build_tiny_encoder
from tests.trainer.corpus import read_rows, turns, write_rows
from trainer.cli import main
from trainer.students import STUDENTS


@dataclass
class Result:
    status: int
    out: str
    err: str


class Job:
    """An output folder and a config file, with the `trainer` command run on them in this process."""

    def __init__(self, folder: Path, encoder: Path):
        self.folder, self.encoder = folder, encoder
        self.model = folder / "models" / "detector"
        self.configure()

    def configure(self, **train):
        self.folder.mkdir(exist_ok=True)
        recipe = {"encoder": str(self.encoder), "heads": 3, "epochs": 8, "head_learning_rate": 0.01}
        recipe |= {"dropped_layers": 1, "crisis_label": None, **train}
        (self.folder / "config.yaml").write_text(json.dumps({"train": recipe, "eval": {"resamples": 200}}))

    def define(self, **labels):
        config = self.folder / "config.yaml"
        config.write_text(json.dumps({**json.loads(config.read_text()), "labels": labels}))

    def labelled(self, split):
        return self.folder / "labeled" / f"labeled_turns_{split}.jsonl"

    def label(self, **splits):
        for split, rows in splits.items():
            write_rows(self.labelled(split), rows)

    def arguments(self, command, *flags):
        return [command, "--out_dir", str(self.folder), "--config", str(self.folder / "config.yaml"), *map(str, flags)]

    def run(self, command, *flags):
        out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main(self.arguments(command, *flags))
        out.seek(0)
        return Result(status, out.read(), err.getvalue())

    def succeed(self, command, *flags):
        result = self.run(command, *flags)
        assert result.status == 0, result.err
        return result

    def fail(self, command, *flags):
        result = self.run(command, *flags)
        assert result.status == 2, result.out
        return result.err

    def report(self, *flags):
        self.succeed("eval", *flags)
        return json.loads((self.folder / "eval_report.json").read_text(encoding="utf-8"))

    def predict(self, rows, *flags):
        output = self.folder / "predictions.jsonl"
        self.succeed("predict", "--input", write_rows(self.folder / "new.jsonl", rows), "--output", output, *flags)
        return read_rows(output)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    import torch

    torch.set_num_threads(1)  # On matrices this small, threads only wait for each other.
    return build_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def job(tmp_path, encoder):
    return Job(tmp_path / "job", encoder)


@pytest.fixture
def quick(tmp_path, monkeypatch):
    """A job whose student needs no encoder."""
    monkeypatch.setitem(STUDENTS, "word_counts", ("table", "tests.trainer.word_counts:WordCounts"))
    job = Job(tmp_path / "job", Path("none"))
    job.configure(student="word_counts")
    return job


@pytest.fixture(scope="session")
def _trained_once(tmp_path_factory, encoder):
    job = Job(tmp_path_factory.mktemp("trained"), encoder)
    job.label(train=turns("train", 75), val=turns("val", 9), test=turns("test", 30))
    job.succeed("train")
    return job


@pytest.fixture
def trained(job, _trained_once):
    """A job with labelled turns and a finished detector, which the test may change."""
    shutil.copytree(_trained_once.folder, job.folder, dirs_exist_ok=True)
    return job
