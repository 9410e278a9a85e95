"""Finished labels in, a small model and its report out. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from labelwright.errors import require_extras

if TYPE_CHECKING:
    from trainer.api import train
    from trainer.inference.api import Candidate, Detector, Model, Prediction, Predictions, TablePrediction, load

__all__ = ["Candidate", "Detector", "Model", "Prediction", "Predictions", "TablePrediction", "load", "train"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `trainer --help` needs no more than the base install.
    if name not in __all__:
        raise AttributeError(f"module 'trainer' has no attribute '{name}'")
    try:
        return getattr(import_module("trainer.api" if name == "train" else "trainer.inference.api"), name)
    except ModuleNotFoundError:
        require_extras("train")
        raise
