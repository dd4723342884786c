"""Reference models that check a dataset. They read data only through `load_dataset`."""

from .report import Report
from .run_folder import Run, open_run
from .tasks import evaluate, invert, predict, train

__all__ = ["Report", "Run", "evaluate", "invert", "open_run", "predict", "train"]
