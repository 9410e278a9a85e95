"""Runs an encoder's 8-bit ONNX graph on the CPU, without torch."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

Floats = NDArray[np.float32]


class CompiledEncoder:
    def __init__(self, graph: Path | bytes) -> None:
        import onnxruntime  # type: ignore[import-untyped]

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._reads = [entry.name for entry in self._session.get_inputs()]

    def states(self, ids: Sequence[Sequence[int]], type_ids: Sequence[Sequence[int]] = ()) -> list[Floats]:
        """One text to a core. A batch would share one scale, and then a row's score would depend on its neighbours.

        Only the graphs in folders of version 2 read `type_ids`.
        """
        given = {"ids": ids, "type_ids": type_ids}

        def encode(row: int) -> Floats:
            inputs = {name: np.array([given[name][row]], dtype=np.int64) for name in self._reads}
            return np.asarray(self._session.run(None, inputs)[0][0])

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(encode, range(len(ids))))
