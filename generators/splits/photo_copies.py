"""The same photo in other files: resized, re-encoded, mirrored or turned by right angles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.fft import dctn

from ..plan import seeded_rng
from .groups import Pair, join

THUMBNAIL = 48
WAVES = 12
"""A fingerprint holds this many cosines along each side."""
NORM = 2048
"""Fingerprints are whole numbers, so that their sums are exact and no CPU can change a match."""
SAME_PHOTO = 0.9
"""The least cosine between two copies' fingerprints. Unrelated photos stay near 0.6 at most."""
SORTINGS = 24
KEY_BITS = 32
BLOCK = 4096


def fingerprint(channel: Image.Image) -> bytes:
    """The coarse spectrum, weighted by frequency: otherwise any two horizons would be alike."""
    thumbnail = channel.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR)
    spectrum = dctn(np.asarray(thumbnail, np.float64), norm="ortho")[:WAVES, :WAVES]
    spectrum *= np.hypot(*np.indices(spectrum.shape))
    return np.rint(spectrum * NORM / max(np.linalg.norm(spectrum), 1)).astype(np.int16).tobytes()


def first_copies(fingerprints: Sequence[bytes]) -> list[int]:
    """For each photo, the index of the first one that it is a copy of, or its own.

    Each of several random hashes sorts like photos next to each other, and only neighbours are
    compared, so the work does not grow with the square of the photos.
    """
    if not fingerprints:
        return []
    spectra = np.frombuffer(b"".join(fingerprints), np.int16).reshape(-1, WAVES, WAVES)
    # A flip only changes signs, and a right angle also swaps the axes.
    rows, columns = np.triu_indices(WAVES)
    sizes = np.abs(spectra[:, rows, columns]) + np.abs(spectra[:, columns, rows])
    centred = (sizes - sizes.sum(axis=0) // len(sizes)).astype(np.float32)
    signs = np.array([-1, 1], np.float32)
    pairs: set[Pair] = set()
    for sorting in range(SORTINGS):
        planes = seeded_rng(0, "copies", sorting).choice(signs, (len(rows), KEY_BITS))
        keys = np.packbits(centred @ planes > 0, axis=1).view(">u4")[:, 0]
        order = np.argsort(keys, kind="stable")
        for start in range(0, len(order) - 1, BLOCK):
            block = order[start : start + BLOCK + 1]
            alike = _likeness(spectra[block[:-1]], spectra[block[1:]]) >= SAME_PHOTO * NORM**2
            pairs.update(zip(block[:-1][alike].tolist(), block[1:][alike].tolist(), strict=True))
    return join(len(spectra), pairs).tolist()


def _likeness(first: NDArray[np.int16], second: NDArray[np.int16]) -> NDArray[Any]:
    """Each pair's inner product, in the best of the eight ways to lay one on the other."""
    signs = np.stack([np.ones(WAVES), (-1) ** np.arange(WAVES)]).astype(np.float32)
    flips = np.kron(signs, signs).T
    products = (first.astype(np.float32) * each for each in (second, second.swapaxes(1, 2)))
    return np.hstack([each.reshape(len(first), -1) @ flips for each in products]).max(axis=1)
