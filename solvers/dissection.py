"""Nested dissection: an order of elimination that keeps the fill small."""

import numpy as np

from .medium import Array

LEAF_NODES = 40
# The fourth-order stencil is a cross, which a diagonal cut stops with 1/√2 of the nodes.
CUT_NORMALS = np.array([(1, 1), (1, -1), (1, 0), (0, 1)], dtype=np.int32)

Groups = tuple[Array, Array, Array]


def dissect(
    nodes: Array, grid_size: int, offsets: tuple[tuple[int, int], ...], variant: int = 0
) -> Groups:
    """Order the nodes in groups, each after the two halves that it separates.

    `offsets` are the stencil's. Each `variant` cuts a little further from the middle, so that all
    its patches differ in shape from another's. Returns the nodes in order, the size of each group,
    and its depth in the tree, which is 1 for the first cut.
    """
    widths = np.abs(CUT_NORMALS @ np.transpose(offsets)).max(axis=1, keepdims=True)
    known: dict[bytes, Groups] = {}

    def order(heights: Array) -> Groups:
        """For one patch, by each node's height along each normal. Patches often share a shape."""
        shape = (heights[2:] - heights[2:, :1]).tobytes()
        if shape not in known:
            known[shape] = split(heights)
        return known[shape]

    def split(heights: Array) -> Groups:
        count = heights.shape[1]
        if count <= LEAF_NODES:
            return np.arange(count), np.array([count]), np.array([1])
        middle = int(count * (0.5 - 0.03 * variant))
        above = heights - np.partition(heights, middle)[:, middle, None] + widths // 2
        in_cut = (above >= 0) & (above < widths)
        best = in_cut.sum(axis=1).argmin()
        parts = []
        for half in map(np.flatnonzero, (above[best] < 0, above[best] >= widths[best])):
            if len(half):
                members, sizes, depths = order(heights[:, half])
                parts.append((half[members], sizes, depths + 1))
        cut = np.flatnonzero(in_cut[best])
        cut = cut[np.argsort(heights[best ^ 1, cut], kind="stable")]  # along its length
        parts.append((cut, np.array([len(cut)]), np.array([1])))
        members, sizes, depths = map(np.concatenate, zip(*parts, strict=True))
        return members, sizes, depths

    members, sizes, depths = split(CUT_NORMALS @ np.array(np.divmod(nodes, grid_size), np.int32))
    return nodes[members], sizes, depths
