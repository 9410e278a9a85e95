"""The smallest student: naive Bayes over words."""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np

from labelwright.student import Manifest, Scored
from trainer.students.thresholds import probabilities


@dataclass
class WordCounts:
    manifest: Manifest
    counts: list[Counter]

    @classmethod
    def fit(cls, manifest, train, val, settings, workdir):
        texts = ([row.passage.text for row in train if name in row.labels] for name in manifest.labels)
        return cls(manifest, [Counter(" ".join(each).split()) for each in texts])

    def predict(self, passages):
        logits = [
            [sum(np.log((seen[word] + 1) / (seen.total() + 100)) for word in row.text.split()) for seen in self.counts]
            for row in passages
        ]
        relative = np.array(logits) - np.mean(logits, axis=1, keepdims=True)
        return Scored(probabilities(relative, self.manifest.outputs), cut=[False] * len(passages))

    def save(self, folder):
        (folder / "counts.json").write_text(json.dumps(self.counts))

    @classmethod
    def load(cls, manifest, folder, *, exact=False):
        return cls(manifest, list(map(Counter, json.loads((folder / "counts.json").read_text()))))
