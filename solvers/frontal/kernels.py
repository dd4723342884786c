"""The compiled loops over a tree's fronts.

Numba's cache watches this file alone: after editing fronts.py or tiles.py, touch it.
"""

import numpy as np
from numba import types, uint64

from ..medium import Array
from .compilation import helper, kernel
from .fronts import BLOCK, Front, at, eliminate_front, hand_over, inverse_pivot, subtract_product
from .tiles import BYTES
from .tree import Tree

START, STRIDE, PLANES, FACTOR_START = range(4)
"""The columns of a layout, which has a row for each front."""

INTEGERS, INDICES, REALS = types.int64[::1], types.uint32[::1], types.float64[::1]
TREE = types.NamedTuple([INTEGERS] * 5 + [INDICES] * 4, Tree)
LAYOUT = types.int64[:, ::1]


@helper
def _front(tree: Tree, layout: Array, index: int, is_factor: bool) -> Front:
    start = layout[index, FACTOR_START if is_factor else START]
    size = tree.unknown_starts[index + 1] - tree.unknown_starts[index]
    return Front(
        start, layout[index, STRIDE], layout[index, PLANES], size, tree.pivot_counts[index]
    )


@kernel(TREE, LAYOUT, types.float64[:, ::1], types.float64[:, ::1], REALS, REALS)
def eliminate(
    tree: Tree, layout: Array, values: Array, root_block: Array, memory: Array, scratch: Array
) -> None:
    """Factor every front. The root's border is left holding the Schur complement.

    `values` is (entries, planes), and `root_block` (planes, triangle). The other fronts' places in
    `memory` must hold zeros, and are left so.
    """
    last = len(tree.depths) - 1
    root = _front(tree, layout, last, False)
    for row in range(root.stride):
        source = uint64(row * root.size - row * (row + 1) // 2)
        for plane in range(root.planes):
            target = uint64(at(root, row, plane, 0))
            for column in range(uint64(row // BLOCK * BLOCK), uint64(root.stride)):
                memory[target + column] = 0.0
            if plane < len(root_block):
                for column in range(uint64(row), uint64(root.size)):
                    memory[target + column] = root_block[plane, source + column]

    for index in range(last + 1):
        front = _front(tree, layout, index, False)
        for entry in range(tree.entry_starts[index], tree.entry_starts[index + 1]):
            down, across = np.int64(tree.entry_rows[entry]), np.int64(tree.entry_columns[entry])
            for plane in range(values.shape[1]):
                memory[uint64(at(front, down, plane, across))] += values[entry, plane]
        eliminate_front(memory, front, scratch)
        if index < last:
            factor = _front(tree, layout, index, True)
            parent = _front(tree, layout, tree.parents[index], False)
            places = tree.places_in_parent[tree.unknown_starts[index] :]
            hand_over(memory, front, factor, parent, places)


@kernel(TREE, LAYOUT, REALS, *[types.complex128[:, ::1]] * 3)
def substitute(
    tree: Tree, layout: Array, memory: Array, fields: Array, local: Array, sums: Array
) -> None:
    """Complete `fields`, (unknowns, a multiple of BLOCK / 2), from its rows on the root's border.

    `local` has room for the largest front's rows of `fields`, and `sums` for 2·BLOCK rows.
    """
    count = fields.shape[1]
    width = 2 * count
    for index in range(len(tree.depths) - 1, -1, -1):
        front, first = _front(tree, layout, index, True), tree.unknown_starts[index]
        for row in range(front.pivots, front.size):
            unknown = tree.unknowns[first + row]
            for column in range(count):
                local[uint64(row), column] = fields[unknown, column]
        for top in range((front.pivots - 1) // BLOCK * BLOCK, -1, -BLOCK):
            bottom = min(top + BLOCK, front.pivots)
            for line in range(front.planes * BLOCK):
                for column in range(count):
                    sums[line, column] = 0
            # The whole block takes the later unknowns; then each row takes the block's own.
            for turn in range(bottom - top + 1):
                row, height = (bottom - turn, 1) if turn else (top, BLOCK)
                begin, end = (row + 1, bottom) if turn else (bottom, front.size)
                line = (row - top) * front.planes
                subtract_product(
                    np.int64(sums.ctypes.data) + BYTES * line * width,
                    np.int64(memory.ctypes.data) + BYTES * at(front, row, 0, begin),
                    (front.stride, 1),
                    np.int64(local.ctypes.data) + BYTES * begin * width,
                    width,
                    (front.planes * height, width, end - begin),
                )
                if turn:
                    inverse, unknown = inverse_pivot(memory, front, row), tree.unknowns[first + row]
                    for column in range(count):
                        total = sums[uint64(line), column]
                        if front.planes == 2:
                            total += 1j * sums[uint64(line + 1), column]
                        fields[unknown, column] = local[uint64(row), column] = total * inverse
