"""Shannon entropy in a moving window."""

import numpy as np
from numba import types

from ...schemas.errors import InputError
from ...solvers.frontal.compilation import kernel

# Sums of c·log₂c are kept in fixed point, so that sliding along a row gathers no rounding error.
_ONE = 2**40
_MAX_WINDOW = 501


def local_entropy(grey: np.ndarray, window: int = 25) -> np.ndarray:
    """H = −Σ p log₂ p over the grey levels in a square window around each pixel.

    At the border, the window holds only the pixels inside the image.

    Args:
        grey: The image, uint8 of shape (height, width).
        window: The window's side in pixels, odd and at most 501.

    Returns:
        The entropy in bits, float64 of shape (height, width).
    """
    if grey.dtype != np.uint8 or grey.ndim != 2:
        raise InputError(f"Entropy needs a 2-D uint8 image, not {grey.ndim}-D {grey.dtype}.")
    if window % 2 == 0 or not 0 < window <= _MAX_WINDOW:
        raise InputError(f"The window must be odd, and 1 to {_MAX_WINDOW}, not {window}.")
    counts = np.arange(window**2 + 1)
    terms = np.rint(counts * np.log2(np.maximum(counts, 1)) * _ONE).astype(np.int64)
    return _slide(np.array(grey.T, order="C"), window // 2, terms, np.diff(terms))


@kernel(types.uint8[:, ::1], types.int64, types.int64[::1], types.int64[::1], nogil=True)
def _slide(columns: np.ndarray, reach: int, terms: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """H = (n log₂ n − Σ c log₂ c)/n, with the counts c updated as columns leave and enter."""
    width, height = columns.shape
    entropy = np.empty((height, width))
    # Unsigned indices spare the inner loops Numba's test for negative ones.
    counts = np.empty(256, np.uint32)
    for y in range(height):
        top, bottom = np.uint64(max(0, y - reach)), np.uint64(min(height, y + reach + 1))
        counts[:] = 0
        total = 0
        for x in range(-reach, width):
            leaving, entering = x - reach - 1, x + reach
            if leaving >= 0:
                for row in range(top, bottom):
                    level = columns[leaving, row]
                    counts[level] -= 1
                    total -= steps[counts[level]]
            if entering < width:
                for row in range(top, bottom):
                    level = columns[entering, row]
                    total += steps[counts[level]]
                    counts[level] += 1
            if x >= 0:
                pixels = np.int64(bottom - top) * (min(width - 1, entering) - max(-1, leaving))
                entropy[y, x] = (terms[pixels] - total) / (pixels * _ONE)
    return entropy
