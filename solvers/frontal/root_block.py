"""All that lies outside the ring, as the root front takes it: dense, on the rim and elements."""

from typing import NamedTuple

import numpy as np

from ..medium import Array
from .products import add_packed_product

NEGLIGIBLE_RADIATION = 1e-13


class RootBlock(NamedTuple):
    """A symmetric matrix on the rim, the elements and any channels.

    Lossless water takes energy only through the few waves that radiate from the ring, so the
    block's imaginary part has a low rank: V·diag(±1)·Vᵀ. With one more unknown for each column of
    V, a channel, all is real but the channels' own diagonal, ±i. That saves 2/3 of the root's work.
    """

    triangle: Array = np.empty((0, 0))
    """The upper triangle, row after row, as one plane (real) or two."""
    channel_diagonal: Array = np.empty(0, np.complex128)

    def times(self, vector: Array) -> Array:
        """The product with a vector, short of the channels' diagonal."""
        products = np.zeros((2, 2, len(vector)))
        for plane, product in zip(self.triangle, products, strict=False):
            add_packed_product(plane, np.stack([vector.real, vector.imag]), product)
        return products[0, 0] - products[1, 1] + 1j * (products[0, 1] + products[1, 0])


def complex_block(matrix: Array) -> RootBlock:
    upper = _upper_triangle(matrix)
    return RootBlock(np.stack([upper.real, upper.imag]))


def real_block(matrix: Array) -> RootBlock:
    strengths, shapes = np.linalg.eigh(matrix.imag)
    radiates = np.abs(strengths) > NEGLIGIBLE_RADIATION
    channels = shapes[:, radiates] * np.sqrt(np.abs(strengths[radiates]))
    bordered = np.pad(np.hstack([matrix.real, channels]), [(0, channels.shape[1]), (0, 0)])
    return RootBlock(_upper_triangle(bordered)[None], 1j * np.sign(strengths[radiates]))


def _upper_triangle(matrix: Array) -> Array:
    return matrix[~np.tri(len(matrix), k=-1, dtype=bool)]
