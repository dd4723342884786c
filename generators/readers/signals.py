"""Signals that a user measured or simulated elsewhere."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ...schemas import Acquisition, InputError
from ...schemas.errors import naming, unreadable_as
from ...solvers.measurements import check_conventions, measured_signals

SIGNAL_SUFFIXES = (".npy", ".npz")
_PARTS = ("signal_real", "signal_imag")


def read_signals(path: Path | str, acquisition: Acquisition) -> np.ndarray:
    """Read signals, and check their shape, their axes and their time convention.

    Args:
        path: A complex `.npy` array, or an `.npz` file of `signal_real` and `signal_imag`. With
            one frequency, that axis may be left out.
        acquisition: The scanner that recorded them.

    Returns:
        `[frequency, source, receiver]`, with NaN for pairs that were not measured and for each
        source's own receiver.
    """
    problem = f"{path} is neither a complex .npy array nor an .npz of {' and '.join(_PARTS)}."
    with open(path, "rb"), unreadable_as(problem):
        # Mapped and not read, so that a huge array of the wrong shape costs nothing.
        signals = np.load(path, mmap_mode="r")
        if not isinstance(signals, np.ndarray):
            signals = _from_archive(path, signals, acquisition.signal_shape)
    if signals.dtype.kind != "c":
        raise InputError(f"{path} holds {signals.dtype}, not complex; traces need --sample-rate.")
    lacks_frequency_axis = (1, *signals.shape) == acquisition.signal_shape
    with naming(path):
        measured = measured_signals(signals[None] if lacks_frequency_axis else signals, acquisition)
        check_conventions(measured, acquisition)
    return measured


def _from_archive(path: Path | str, archive: Any, shape: tuple[int, ...]) -> np.ndarray:
    with archive:
        sizes = [archive.zip.getinfo(f"{part}.npy").file_size for part in _PARTS]
        if max(sizes) > 2**20 + 8 * math.prod(shape):
            raise InputError(f"The arrays in {path} are larger than the shape {shape}.")
        real, imaginary = (archive[part] for part in _PARTS)
    if real.shape != imaginary.shape or {real.dtype.kind, imaginary.dtype.kind} != {"f"}:
        raise InputError(f"In {path}, {' and '.join(_PARTS)} must be real arrays of one shape.")
    return real + 1j * imaginary
