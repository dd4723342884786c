"""Nested dissection: an order of elimination that keeps the fill small."""

from collections.abc import Iterator

import numpy as np

from .medium import Array

LEAF_NODES = 32
# The fourth-order stencil is a cross, which a diagonal cut stops with 1/√2 of the nodes.
CUT_NORMALS = np.array([(1, 1), (1, -1), (1, 0), (0, 1)], dtype=np.int32)


def dissect(
    nodes: Array, grid_size: int, offsets: tuple[tuple[int, int], ...]
) -> list[tuple[Array, int]]:
    """Groups of nodes with their depth in the tree, each after the two halves that it separates.

    The first cut has depth 1. `offsets` are the stencil's.
    """
    heights = CUT_NORMALS @ np.stack(np.divmod(nodes, grid_size))
    widths = np.abs(CUT_NORMALS @ np.transpose(offsets)).max(axis=1, keepdims=True)

    def split(members: Array, depth: int) -> Iterator[tuple[Array, int]]:
        if len(members) <= LEAF_NODES:
            yield nodes[members], depth
            return
        height, middle = heights[:, members], len(members) // 2
        height = height - np.partition(height, middle)[:, middle, None] + widths // 2
        in_cut = (height >= 0) & (height < widths)
        best = in_cut.sum(axis=1).argmin()
        for half in (members[height[best] < 0], members[height[best] >= widths[best]]):
            if len(half):
                yield from split(half, depth + 1)
        yield nodes[members[in_cut[best]]], depth

    return list(split(np.arange(len(nodes)), 1))
