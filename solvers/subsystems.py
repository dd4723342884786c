"""Parts of the bordered system [[A, W], [Wᵀ, 0]], whose Schur complement is minus the signals.

Between samples only the part inside the ring changes. It meets the rest at a thin rim of nodes.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..schemas import Acquisition
from ..schemas.medium import DENSITY
from .discretisation import (
    OFFSETS,
    band_entries,
    element_weights,
    padded_size,
    stencil_bands,
    varying_nodes,
)
from .dissection import dissect
from .medium import Array, Medium

Part = Literal["inside", "outside", "whole"]


@dataclass(frozen=True)
class Subsystem:
    """Unknowns in their order of elimination: dissected nodes, the rim, then the elements.

    The entries are the upper triangle's, sorted by row.
    """

    part: Part
    nodes: Array
    """The grid node of each unknown, short of the elements."""
    element_count: int
    group_sizes: Array
    group_depths: Array
    rows: Array
    columns: Array
    slots: Array
    """Where each entry lies among the stencil's bands, followed by the elements' weights."""
    weights: Array

    @property
    def size(self) -> int:
        return len(self.nodes) + self.element_count

    @property
    def rim_start(self) -> int:
        return int(self.group_sizes.sum())

    def values(self, medium: Medium, frequency_hz: float) -> Array:
        """The entries for this medium: real inside the ring, unless it attenuates."""
        bands = stencil_bands(medium, frequency_hz, absorbing=self.part != "inside")
        return np.concatenate([bands.ravel(), self.weights]).take(self.slots)


def build_subsystem(acquisition: Acquisition, part: Part) -> Subsystem:
    size, element_count = padded_size(acquisition), acquisition.element_count
    offsets = OFFSETS[acquisition.stencil]
    rows, columns, slots = band_entries(acquisition)
    varies = np.ones(size**2, bool) if part == "whole" else varying_nodes(acquisition, False)
    crosses = varies[rows] != varies[columns]
    rim = np.unique(np.where(varies[rows], rows, columns)[crosses])

    weights = element_weights(acquisition).tocoo()
    rows = np.concatenate([rows, weights.row])
    columns = np.concatenate([columns, size**2 + weights.col])
    slots = np.concatenate([slots, len(offsets) * size**2 + np.arange(weights.nnz)])
    is_inner = np.concatenate([varies, np.ones(element_count, bool)])
    wanted = (is_inner[rows] & is_inner[columns]) != (part == "outside")

    own = varies != (part == "outside")
    own[rim] = False
    groups = dissect(np.flatnonzero(own), size, offsets)
    # In order of angle, a patch's share of the rim is one stretch of memory.
    y, x = np.divmod(rim, size)
    rim = rim[np.argsort(np.arctan2(2 * y - size + 1, 2 * x - size + 1), kind="stable")]
    nodes = np.concatenate([*(group for group, _ in groups), rim])

    number = np.empty(size**2 + element_count, np.uint32)
    number[nodes] = np.arange(len(nodes))
    number[size**2 :] = len(nodes) + np.arange(element_count)
    ends = np.sort([number[rows[wanted]], number[columns[wanted]]], axis=0)
    order = np.lexsort(ends[::-1])
    return Subsystem(
        part=part,
        nodes=nodes,
        element_count=element_count,
        group_sizes=np.array([len(group) for group, _ in groups]),
        group_depths=np.array([depth for _, depth in groups]),
        rows=ends[0, order],
        columns=ends[1, order],
        slots=slots[wanted][order],
        weights=weights.data,
    )


def fits_inside(medium: Medium) -> bool:
    """Whether this medium changes only the entries of the inside part."""
    return medium.is_water_outside_region() and not medium.varies(DENSITY)
