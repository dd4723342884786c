"""Thin reference models and waveform inversion. They read data only through `load_dataset`."""

from .run_folder import Run, open_run
from .tasks import evaluate, invert, predict, train

__all__ = ["Run", "evaluate", "invert", "open_run", "predict", "train"]
