"""The fronts of a region: which unknowns each holds, and where its numbers go."""

from typing import NamedTuple

import numpy as np

from ..medium import Array
from ..subsystems import Subsystem


class Tree(NamedTuple):
    """Fronts in their order of elimination. The last is the root: the rim and the elements.

    A front's unknowns are its pivots and then its border, in rising order.
    """

    pivot_counts: Array
    depths: Array
    parents: Array
    unknown_starts: Array
    entry_starts: Array
    unknowns: Array
    places_in_parent: Array
    """Where each border unknown lies in its front's parent."""
    entry_rows: Array
    entry_columns: Array
    """Where each of the region's entries lies in the front that takes it."""


def build_tree(region: Subsystem) -> Tree:
    # The rim is eliminated with the inside, once the outside has been reduced to it.
    rim_pivots = len(region.nodes) - region.rim_start if region.part == "inside" else 0
    depths = np.append(region.group_depths, 0)
    bounds = np.concatenate([[0], np.cumsum(region.group_sizes), [region.size]])
    entry_starts = np.searchsorted(region.rows, bounds)
    entry_rows, entry_columns = np.empty_like(region.rows), np.empty_like(region.columns)
    parents = np.full(len(depths), -1)
    unknowns: list[Array] = []
    places: list[Array] = []
    orphans: list[int] = []
    for front, depth in enumerate(depths):
        children = []
        while orphans and depths[orphans[-1]] > depth:
            children.append(orphans.pop())
        entries = slice(entry_starts[front], entry_starts[front + 1])
        own = np.arange(bounds[front], bounds[front + 1], dtype=np.uint32)
        inherited = [unknowns[child][region.group_sizes[child] :] for child in children]
        reached = np.sort(np.concatenate([own, region.columns[entries], *inherited]))
        members = np.append(reached[:1], reached[1:][reached[1:] != reached[:-1]])
        for child in children:
            parents[child] = front
            places[child] = members.searchsorted(unknowns[child])
        entry_rows[entries] = region.rows[entries] - bounds[front]
        entry_columns[entries] = members.searchsorted(region.columns[entries])
        unknowns.append(members)
        places.append(np.zeros_like(members))
        orphans.append(front)
    return Tree(
        pivot_counts=np.append(region.group_sizes, rim_pivots),
        depths=depths,
        parents=parents,
        unknown_starts=np.cumsum([0, *map(len, unknowns)]),
        entry_starts=entry_starts,
        unknowns=np.concatenate(unknowns),
        places_in_parent=np.concatenate(places).astype(np.uint32),
        entry_rows=entry_rows,
        entry_columns=entry_columns,
    )


def with_channels(tree: Tree, count: int) -> Tree:
    """The same tree, whose root also keeps a `RootBlock`'s channels, after the elements."""
    starts = tree.unknown_starts.copy()
    starts[-1] += count
    channels = tree.unknowns[-1] + np.arange(1, count + 1, dtype=np.uint32)
    return tree._replace(unknown_starts=starts, unknowns=np.append(tree.unknowns, channels))
