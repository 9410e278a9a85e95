"""A student that each text tells its scores, as in `any words @billing:0.9`, so a test decides what it gets wrong."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from labelwright.student import Manifest, Scored


@dataclass
class Told:
    manifest: Manifest
    # What training adds to the manifest.
    findings: ClassVar[dict] = {}

    @classmethod
    def fit(cls, manifest, train, val, settings, workdir):
        return cls(Manifest.model_validate(manifest.model_dump() | cls.findings))

    def predict(self, passages):
        columns = {name: n for n, name in enumerate(self.manifest.labels)}
        scores = np.zeros((len(passages), len(columns)))
        for line, row in zip(scores, passages, strict=True):
            for name, score in re.findall(r"@(\S+):([\d.]+)", row.text):
                line[columns[name]] = score
        return Scored(scores, cut=[False] * len(passages))

    def save(self, folder):
        pass

    @classmethod
    def load(cls, manifest, folder, *, exact=False):
        return cls(manifest)
