"""A finished dataset, made public: generate, open, verify, compare, publish and view."""

from .dataset import Dataset, open_dataset
from .generation import forecast, generate
from .signals import complex_signals

__all__ = ["Dataset", "complex_signals", "forecast", "generate", "open_dataset"]
