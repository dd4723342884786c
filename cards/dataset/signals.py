"""Signals as complex numbers, which Parquet cannot store."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError


def complex_signals(row: Mapping[str, Any]) -> NDArray[np.complex64]:
    """The total field of a row, shape (F, M, M), or of a batch, shape (B, F, M, M)."""
    if "signal_real" not in row or "signal_imag" not in row:
        raise InputError("Complex signals need a row with the columns signal_real and signal_imag.")
    signals = np.asarray(row["signal_real"], dtype=np.float32).astype(np.complex64)
    signals.imag = np.asarray(row["signal_imag"], dtype=np.float32)
    return signals
