"""Dense work on one front.

A front is the upper triangle of a symmetric matrix, stored by rows in one flat `memory`. A complex
front has two planes: each row's real parts, then its imaginary parts. One real tile product then
serves both kinds. Elimination leaves U = D·Lᵀ in the pivots' rows. There is no pivoting: a rare
tiny pivot shows in the residual, and that sample is solved again.

Indices are unsigned where it matters: Numba tests signed ones for wrap-around, in every step.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from ..medium import Array
from .compilation import helper
from .tiles import BYTES, tile_product

BLOCK = 8
WIDE = 3 * BLOCK
PANEL = 64
"""Pivots applied in one pass over a front, so few that their rows stay in the cache."""
INVERSES = 4 * PANEL * BLOCK
SCRATCH_SIZE = INVERSES + 2 * PANEL
"""The scratch array holds a block's multipliers, then the inverses of a panel's pivots."""

_block_wide, _block_narrow = tile_product(BLOCK, WIDE), tile_product(BLOCK, BLOCK)
_row_narrow = tile_product(1, BLOCK)


class Front(NamedTuple):
    start: int
    stride: int
    """The size, rounded up to whole blocks."""
    planes: int
    size: int
    pivots: int


@helper
def at(front: Front, row: int, plane: int, column: int) -> int:
    return front.start + (row * front.planes + plane) * front.stride + column


@helper
def subtract_product(
    c: int, a: int, a_steps: tuple[int, int], b: int, stride: int, shape: tuple[int, int, int]
) -> None:
    """C −= A·B, by addresses, for the `shape` (height, width, depth). B and C share a `stride`."""
    (height, width, depth), (a_row, a_column) = shape, a_steps
    left = 0
    while left < width:
        wide = height >= BLOCK and left + WIDE <= width
        for top in range(0, height, BLOCK if height >= BLOCK else 1):
            c_tile, a_tile = c + BYTES * (top * stride + left), a + BYTES * top * a_row
            b_tile = b + BYTES * left
            if wide:
                _block_wide(c_tile, stride, a_tile, a_row, a_column, b_tile, stride, depth)
            elif height >= BLOCK:
                _block_narrow(c_tile, stride, a_tile, a_row, a_column, b_tile, stride, depth)
            else:
                _row_narrow(c_tile, stride, a_tile, a_row, a_column, b_tile, stride, depth)
        left += WIDE if wide else BLOCK


@helper
def inverse_pivot(memory: Array, front: Front, row: int) -> complex:
    x = memory[at(front, row, 0, row)]
    y = memory[at(front, row, 1, row)] if front.planes == 2 else 0.0
    return complex(x / (x * x + y * y), -y / (x * x + y * y))


@helper
def _pack_multipliers(
    memory: Array, front: Front, row: int, height: int, begin: int, end: int, scratch: Array
) -> None:
    """L[row : row + height, begin : end], transposed; a complex number becomes a 2 × 2 block."""
    for pivot in range(begin, end):
        source = uint64(at(front, pivot, 0, row))
        target = uint64((pivot - begin) * front.planes * front.planes * height)
        inverse = uint64(INVERSES + 2 * (uint64(pivot) % uint64(PANEL)))
        real, imag = scratch[inverse], scratch[inverse + uint64(1)]
        if front.planes == 1 and height == BLOCK:  # A constant count unrolls.
            for r in range(uint64(BLOCK)):
                scratch[target + r] = memory[source + r] * real
        elif front.planes == 1:
            scratch[target] = memory[source] * real
        else:
            for r in range(uint64(height)):
                x, y = memory[source + r], memory[source + uint64(front.stride) + r]
                x, y = x * real - y * imag, x * imag + y * real
                upper, lower = target + r + r, target + r + r + uint64(2 * height)
                scratch[upper], scratch[upper + uint64(1)] = x, y
                scratch[lower], scratch[lower + uint64(1)] = -y, x


@helper
def eliminate_front(memory: Array, front: Front, scratch: Array) -> None:
    address, multipliers = np.int64(memory.ctypes.data), np.int64(scratch.ctypes.data)
    for first in range(0, front.pivots, PANEL):
        last = min(first + PANEL, front.pivots)
        for top in range(first, front.size, BLOCK):
            # The whole block takes the earlier pivots; then each row takes the block's own.
            for turn in range(min(BLOCK, front.size - top) + 1 if top < last else 1):
                row, height = (top + turn - 1, 1) if turn else (top, BLOCK)
                begin, end = top if turn else first, min(row, last)
                if end > begin:
                    _pack_multipliers(memory, front, row, height, begin, end, scratch)
                    subtract_product(
                        address + BYTES * at(front, row, 0, top),
                        multipliers,
                        (1, front.planes * height),
                        address + BYTES * at(front, begin, 0, top),
                        front.stride,
                        (front.planes * height, front.stride - top, front.planes * (end - begin)),
                    )
                if turn and row < last:
                    inverse = inverse_pivot(memory, front, row)
                    scratch[INVERSES + 2 * (row - first)] = inverse.real
                    scratch[INVERSES + 2 * (row - first) + 1] = inverse.imag


@helper
def hand_over(memory: Array, front: Front, factor: Front, parent: Front, places: Array) -> None:
    """Move the pivots' rows to `factor`, add the border to the parent, and leave only zeros."""
    size = uint64(front.size)
    for row in range(front.stride):
        left, right = uint64(row // BLOCK * BLOCK), uint64(front.stride)
        for plane in range(front.planes):
            source = uint64(at(front, row, plane, 0))
            if row < front.pivots:
                target = uint64(at(factor, row, plane, 0))
                for column in range(left, right):
                    memory[target + column] = memory[source + column]
            elif row < front.size:
                target = uint64(at(parent, np.int64(places[row]), plane, 0))
                for column in range(uint64(row), size):
                    memory[target + places[column]] += memory[source + column]
            for column in range(left, right):
                memory[source + column] = 0.0
