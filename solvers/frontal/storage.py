"""How a front's numbers lie in memory.

A front is the upper triangle of a symmetric matrix: its pivots, then its border, each padded to
whole blocks. A strip is one block of columns. Elimination leaves two things:

- The factor: the pivots' rows of Lᵀ, strip after strip, each strip down to its diagonal block.
- The update: the border's Schur complement, row after row, each row from its diagonal block.

A complex front has two planes of each: the real parts, then the imaginary parts. Below the
diagonal of an update the numbers have no meaning, and they never reach any that do.

The functions serve NumPy arrays, kernels and generated code alike.
"""

from typing import Any

import numpy as np

from ..medium import Array

BYTES = 8
BLOCK = 8
"""The numbers in a vector, which is also a cache line."""
TILE_STRIPS = 3
TILE_WIDTH = TILE_STRIPS * BLOCK


def blocks_for(count: Any) -> Any:
    return (count + BLOCK - 1) // BLOCK


def strip_start(strip: Any, full_height: Any) -> Any:
    """Where a strip of a factor begins. `full_height` is min(strip, the front's pivot strips)."""
    return (2 * strip + 1 - full_height) * full_height * (BLOCK**2 // 2)


def row_start(row: Any, strips: Any) -> Any:
    """Where column 0 of this row of an update would lie."""
    block = row >> 3
    return (row * (strips - block) + block * (block * (BLOCK // 2) + BLOCK // 2 - 1)) * BLOCK


def update_size(strips: Any) -> Any:
    """The numbers in one plane of an update."""
    return strips * (strips + 1) * (BLOCK**2 // 2)


def packed(matrix: Array) -> Array:
    """A symmetric matrix as an update, (planes, numbers)."""
    size, strips = len(matrix), blocks_for(len(matrix))
    planes = [matrix.real, matrix.imag] if np.iscomplexobj(matrix) else [matrix]
    padded = np.pad(planes, [(0, 0), *[(0, strips * BLOCK - size)] * 2])
    blocks = np.arange(strips * BLOCK) // BLOCK
    numbers = padded[:, blocks[:, None] <= blocks]
    update = aligned_empty(numbers.size).reshape(numbers.shape)
    update[:] = numbers
    return update


def symmetric_places(size: int) -> Array:
    """Where each entry of a symmetric matrix lies in a plane of its update, (size, size)."""
    index = np.arange(size)
    starts = row_start(index, blocks_for(size))
    return starts[np.minimum.outer(index, index)] + np.maximum.outer(index, index)


def aligned_empty(count: int) -> Array:
    """Memory that starts on a cache line, with one spare vector after its end."""
    spare = np.empty(count + 2 * BLOCK)
    skip = -address_of(spare) % BLOCK
    return spare[skip : skip + count]


def address_of(array: Array) -> int:
    return array.ctypes.data // BYTES
