"""Signals as complex numbers, which Parquet cannot store."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError

SIGNAL_COLUMNS = ("signal_real", "signal_imag")


def complex_signals(row: Mapping[str, Any]) -> NDArray[np.complex64]:
    """Join the columns `signal_real` and `signal_imag` into the complex total field.

    Args:
        row: A row or a batch of rows, whose cells are lists, ndarrays or CPU tensors.

    Returns:
        The signals `[frequency, source, receiver]`, after the batch axis if there is one.
    """
    if "signal_real" not in row or "signal_imag" not in row:
        raise InputError("Complex signals need a row with the columns signal_real and signal_imag.")
    signals = np.asarray(row["signal_real"], dtype=np.float32).astype(np.complex64)
    signals.imag = np.asarray(row["signal_imag"], dtype=np.float32)
    return signals


def at_frequencies(acquisition: Acquisition, indices: Iterable[int]) -> Acquisition:
    """The acquisition whose signals are these entries of the first axis of the given one's."""
    chosen = tuple(acquisition.frequencies_hz[index] for index in indices)
    changes = {"frequencies_hz": chosen, "pulse": None, "trace_duration_s": None}
    return acquisition.model_copy(update=changes)
