"""The compiled loops over the fronts.

A front is the upper triangle of a symmetric matrix, stored by rows in one flat `memory`. A complex
front has two planes: each row's real parts, then its imaginary parts. One real tile product then
serves both kinds. Elimination leaves U = D·Lᵀ in the pivots' rows. There is no pivoting: a rare
tiny pivot shows in the residual, and that sample is solved again.
"""

import numpy as np
from numba import types, uint64

from ..medium import Array
from .compilation import helper, kernel
from .tiles import BYTES, tile_product
from .tree import Tree

BLOCK = 8
WIDE = 3 * BLOCK
PANEL = 64
"""Pivots applied in one pass over a front, so few that their rows stay in the cache."""
START, STRIDE, PLANES, FACTOR_START = range(4)
"""The columns of a layout, which has a row for each front."""

_block_wide, _block_narrow = tile_product(BLOCK, WIDE), tile_product(BLOCK, BLOCK)
_row_narrow = tile_product(1, BLOCK)

INTEGERS, INDICES, REALS = types.int64[::1], types.uint32[::1], types.float64[::1]
TREE = types.NamedTuple([INTEGERS] * 5 + [INDICES] * 4, Tree)
LAYOUT = types.int64[:, ::1]


@helper
def _subtract_product(
    c: int,
    a: int,
    a_row: int,
    a_column: int,
    b: int,
    stride: int,
    height: int,
    width: int,
    depth: int,
) -> None:
    """C −= A·B, by addresses. B and C have the same `stride`; `width` is a multiple of BLOCK."""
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
def _eliminate_front(
    memory: Array, start: int, stride: int, planes: int, size: int, pivots: int, scratch: Array
) -> None:
    address, step = np.int64(memory.ctypes.data), planes * stride
    inverses = 4 * PANEL * BLOCK
    for first in range(0, pivots, PANEL):
        last = min(first + PANEL, pivots)
        for top in range(first, size, BLOCK):
            width = (size - top + BLOCK - 1) // BLOCK * BLOCK
            # The whole block takes the earlier pivots; then each row takes the block's own.
            for turn in range(min(BLOCK, size - top) + 1 if top < last else 1):
                row, height = (top + turn - 1, 1) if turn else (top, BLOCK)
                begin, end = top if turn else first, min(row, last)
                for pivot in range(begin, end):
                    source = uint64(start + pivot * step + row)
                    target = uint64((pivot - begin) * planes * planes * height)
                    real = scratch[uint64(inverses + 2 * (pivot - first))]
                    imag = scratch[uint64(inverses + 2 * (pivot - first) + 1)]
                    if planes == 1:
                        for r in range(uint64(height)):
                            scratch[target + r] = memory[source + r] * real
                        continue
                    for r in range(uint64(height)):
                        x, y = memory[source + r], memory[source + uint64(stride) + r]
                        x, y = x * real - y * imag, x * imag + y * real
                        upper, lower = target + r + r, target + r + r + uint64(2 * height)
                        scratch[upper], scratch[upper + uint64(1)] = x, y
                        scratch[lower], scratch[lower + uint64(1)] = -y, x
                if end > begin:
                    _subtract_product(
                        address + BYTES * (start + row * step + top),
                        np.int64(scratch.ctypes.data),
                        1,
                        planes * height,
                        address + BYTES * (start + begin * step + top),
                        stride,
                        planes * height,
                        width,
                        planes * (end - begin),
                    )
                if turn and row < last:
                    x = memory[start + row * step + row]
                    y = memory[start + row * step + stride + row] if planes == 2 else 0.0
                    scratch[inverses + 2 * (row - first)] = x / (x * x + y * y)
                    scratch[inverses + 2 * (row - first) + 1] = -y / (x * x + y * y)


@helper
def _clear(memory: Array, start: int, stride: int, planes: int, size: int) -> None:
    for line in range(planes * ((size + BLOCK - 1) // BLOCK * BLOCK)):
        left = line // (planes * BLOCK) * BLOCK
        for at in range(uint64(start + line * stride + left), uint64(start + (line + 1) * stride)):
            memory[at] = 0.0


@kernel(TREE, LAYOUT, types.float64[:, ::1], types.float64[:, ::1], REALS, REALS)
def eliminate(
    tree: Tree, layout: Array, values: Array, root_block: Array, memory: Array, scratch: Array
) -> None:
    """Factor every front. The root's border is left holding the Schur complement.

    `values` is (entries, planes). `root_block`, (planes, triangle), is added to the root.
    """
    root = len(tree.depths) - 1
    ready = -1  # The deepest level whose front is open for its children's updates.
    for front in range(root + 1):
        ancestor = front
        while ancestor >= 0 and tree.depths[ancestor] > ready:
            size = tree.unknown_starts[ancestor + 1] - tree.unknown_starts[ancestor]
            _clear(
                memory,
                layout[ancestor, START],
                layout[ancestor, STRIDE],
                layout[ancestor, PLANES],
                size,
            )
            ancestor = tree.parents[ancestor]
        ready = tree.depths[front] - 1

        start, stride, planes = layout[front, START], layout[front, STRIDE], layout[front, PLANES]
        first, pivots = tree.unknown_starts[front], tree.pivot_counts[front]
        size = tree.unknown_starts[front + 1] - first
        for entry in range(tree.entry_starts[front], tree.entry_starts[front + 1]):
            at = start + tree.entry_rows[entry] * planes * stride + tree.entry_columns[entry]
            for plane in range(values.shape[1]):
                memory[uint64(at + plane * stride)] += values[entry, plane]
        if front == root:
            for plane in range(len(root_block)):
                for row in range(size):
                    target = uint64(start + (planes * row + plane) * stride + row)
                    source = uint64(row * size - row * (row - 1) // 2)
                    for column in range(uint64(size - row)):
                        memory[target + column] += root_block[plane, source + column]

        _eliminate_front(memory, start, stride, planes, size, pivots, scratch)
        if front == root:
            break

        for line in range(planes * pivots):
            source = uint64(start + line * stride)
            target = uint64(layout[front, FACTOR_START] + line * stride)
            for column in range(uint64(line // (planes * BLOCK) * BLOCK), uint64(stride)):
                memory[target + column] = memory[source + column]
        parent, places = tree.parents[front], tree.places_in_parent
        for row in range(pivots, size):
            for plane in range(planes):
                line = places[first + row] * layout[parent, PLANES] + plane
                target = uint64(layout[parent, START] + line * layout[parent, STRIDE])
                source = uint64(start + (row * planes + plane) * stride)
                for column in range(uint64(row), uint64(size)):
                    memory[target + places[uint64(first) + column]] += memory[source + column]


@kernel(TREE, LAYOUT, REALS, *[types.complex128[:, ::1]] * 3)
def substitute(
    tree: Tree, layout: Array, memory: Array, fields: Array, local: Array, sums: Array
) -> None:
    """Complete `fields`, (unknowns, a multiple of BLOCK / 2), from its rows on the root's border.

    `local` has room for the largest front's rows of `fields`, and `sums` for 2·BLOCK rows.
    """
    count = fields.shape[1]
    width = 2 * count
    address, local_address = np.int64(memory.ctypes.data), np.int64(local.ctypes.data)
    for front in range(len(tree.depths) - 1, -1, -1):
        start, stride = layout[front, FACTOR_START], layout[front, STRIDE]
        planes, pivots = layout[front, PLANES], tree.pivot_counts[front]
        first = tree.unknown_starts[front]
        size = tree.unknown_starts[front + 1] - first
        for row in range(pivots, size):
            unknown = tree.unknowns[first + row]
            for column in range(count):
                local[uint64(row), column] = fields[unknown, column]
        for top in range((pivots - 1) // BLOCK * BLOCK, -1, -BLOCK):
            bottom = min(top + BLOCK, pivots)
            for line in range(planes * BLOCK):
                for column in range(count):
                    sums[line, column] = 0
            # The whole block takes the later unknowns; then each row takes the block's own.
            for turn in range(bottom - top + 1):
                row, height = (bottom - turn, 1) if turn else (top, BLOCK)
                begin, end = (row + 1, bottom) if turn else (bottom, size)
                line, at = (row - top) * planes, start + row * planes * stride
                _subtract_product(
                    np.int64(sums.ctypes.data) + BYTES * line * width,
                    address + BYTES * (at + begin),
                    stride,
                    1,
                    local_address + BYTES * begin * width,
                    width,
                    planes * height,
                    width,
                    end - begin,
                )
                if not turn:
                    continue
                x, y = memory[at + row], memory[at + stride + row] if planes == 2 else 0.0
                inverse = complex(x / (x * x + y * y), -y / (x * x + y * y))
                unknown = tree.unknowns[first + row]
                for column in range(count):
                    total = sums[uint64(line), column]
                    if planes == 2:
                        total += 1j * sums[uint64(line + 1), column]
                    fields[unknown, column] = local[uint64(row), column] = total * inverse
