"""A finished dataset, made public: generate, open, verify, compare, publish and view."""

from .dataset import Dataset, open_dataset
from .generation import forecast, generate
from .publishing import Publication, publish
from .signals import complex_signals
from .verification import Verification, VerificationError, verify

__all__ = [
    "Dataset",
    "Publication",
    "Verification",
    "VerificationError",
    "complex_signals",
    "forecast",
    "generate",
    "open_dataset",
    "publish",
    "verify",
]
