"""Compiled products with symmetric matrices, for the residual."""

from typing import Any

from numba import types, uint64

from ..medium import Array
from .compilation import kernel

INDICES, PLANES = types.uint32[::1], types.float64[:, ::1]


@kernel(INDICES, INDICES, PLANES, *[types.complex128[::1]] * 2)
def add_sparse_product(rows: Array, columns: Array, values: Array, x: Array, y: Array) -> None:
    """y += B·x, for the upper entries of a symmetric B."""
    for entry in range(len(rows)):
        row, column = rows[entry], columns[entry]
        value = complex(values[entry, 0], values[entry, 1] if values.shape[1] == 2 else 0.0)
        y[row] += value * x[column]
        if row != column:
            y[column] += value * x[row]


@kernel(types.float64[::1], PLANES, PLANES, fastmath={"reassoc", "contract"})
def add_packed_product(triangle: Array, x: Array, y: Array) -> None:
    """y += B·x, for the packed upper triangle of a real B. `x` and `y` have two planes."""
    size: Any = uint64(x.shape[1])
    at = uint64(0)
    for row in range(size):
        x_real, x_imag = x[0, row], x[1, row]
        y_real, y_imag = triangle[at + row] * x_real, triangle[at + row] * x_imag
        for column in range(row + uint64(1), size):
            value = triangle[at + column]
            y_real += value * x[0, column]
            y_imag += value * x[1, column]
            y[0, column] += value * x_real
            y[1, column] += value * x_imag
        y[0, row] += y_real
        y[1, row] += y_imag
        at += size - row - uint64(1)
