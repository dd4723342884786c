"""The water and the absorbing layer around the region, eliminated once for each geometry.

That leaves a dense matrix E on the rim and the elements, which would cost more to factor than all
of the inside. But one arc of the rim acts on the others, and radiates, only through a few smooth
shapes U. So E = D + U·K·Uᵀ to rounding error, where D has one block for each arc, and is real
unless the water attenuates. With one more unknown for each shape, a port, E is the Schur complement
of [[D, U], [Uᵀ, −K⁻¹]]. Each arc is then eliminated with its own part of the inside, and only the
small matrix on the ports is complex.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ..schemas import Acquisition
from .discretisation import padded_size, stencil_bands
from .frontal.elimination import Elimination
from .frontal.tree import build_tree
from .medium import Array, Medium
from .residual import UnreliableSolve
from .subsystems import Subsystem, build_subsystem

NEGLIGIBLE_COUPLING = 1e-12
"""Against entries of the matrix that are near 1."""


class Inside(NamedTuple):
    """The inside with its ports, and the dense blocks that stand for the outside."""

    region: Subsystem
    blocks: list[list[Array] | None]
    """For each frequency, a matrix on each of `region.cliques`, or None if it failed its check."""


class _Arc(NamedTuple):
    """Places in E."""

    nodes: Array
    elements: Array
    """Those that touch the arc. They are too close to act through smooth shapes alone."""


def reduce_to_inside(acquisition: Acquisition, wide: bool, frequency_count: int) -> Inside:
    """For the first `frequency_count` frequencies. `wide` is that of `build_subsystem`."""
    inside, outside = (build_subsystem(acquisition, part, wide) for part in ("inside", "outside"))
    node_count, element_count = len(inside.nodes), inside.element_count
    number = np.empty(padded_size(acquisition) ** 2, int)
    number[inside.nodes] = np.arange(node_count)
    # The inside's unknown for each row of E, which is taken in the inside's order.
    rim = number[outside.nodes[outside.group_sizes.sum() :]]
    unknowns = np.concatenate([rim, node_count + np.arange(element_count)])
    order = np.argsort(unknowns)
    unknowns = unknowns[order]
    arcs = []
    for nodes in inside.cliques:
        near = np.unique(
            inside.columns[np.isin(inside.rows, nodes) & (inside.columns >= node_count)]
        )
        arcs.append(_Arc(*(np.searchsorted(unknowns, each) for each in (nodes, near))))
    others = np.delete(np.arange(len(unknowns)), [node for arc in arcs for node in arc.nodes])

    elimination = Elimination(build_tree(outside), outside.weights)
    water, is_lossless = Medium.water(acquisition), not acquisition.water_attenuation_db_cm_mhz
    splits: list[list[Array] | None] = []
    for frequency in acquisition.frequencies_hz[:frequency_count]:
        try:
            matrix = elimination.factor(stencil_bands(water, frequency))[np.ix_(order, order)]
            splits.append(_split(matrix, arcs, others, is_lossless))
        except UnreliableSolve:
            splits.append(None)

    # One tree serves all frequencies, so each arc gets the most ports that any of them needs.
    cliques = [unknowns[np.concatenate(arc)] for arc in arcs] + [unknowns[others]]
    own_sizes = np.array([len(each) for each in cliques[:-1]], int)
    counts = [[len(block) for block in each[:-1]] - own_sizes for each in splits if each]
    most = np.max([0 * own_sizes, *counts], axis=0)
    region = _with_ports(inside, cliques, most)
    return Inside(region, [each and _arranged(each, cliques, most, node_count) for each in splits])


def _split(matrix: Array, arcs: list[_Arc], others: Array, is_lossless: bool) -> list[Array]:
    """A block on each arc's nodes, elements and ports, then one on the `others` and all ports."""
    locals_ = []
    for arc in arcs:
        within, size = np.ix_(*[np.concatenate(arc)] * 2), len(arc.nodes)
        local = matrix[within].real if is_lossless else matrix[within]
        local[size:, size:] = 0
        matrix[within] -= local
        locals_.append(local)
    shapes = [_smooth_shapes(matrix[arc.nodes]) for arc in arcs]
    rows = np.concatenate([others, *(arc.nodes for arc in arcs)])
    basis = block_diag(np.eye(len(others)), *shapes)
    compressed, count = basis.T @ matrix[np.ix_(rows, rows)] @ basis, len(others)
    corner, side = compressed[:count, :count], compressed[count:, :count]
    far = compressed[count:, count:]  # K
    # Moving a multiple of U·Uᵀ from K to D makes K safe to invert.
    shift = 1 + 2 * np.abs(far).sum(axis=0).max(initial=0)
    inverse = np.linalg.inv(far - shift * np.eye(len(far)))
    swept = inverse @ side
    blocks = []
    for local, shape in zip(locals_, shapes, strict=True):
        ports = np.pad(shape, [(0, len(local) - len(shape)), (0, 0)])
        empty = np.zeros((shape.shape[1],) * 2)
        blocks.append(np.block([[local + shift * ports @ ports.T, ports], [ports.T, empty]]))
    return [*blocks, np.block([[corner - side.T @ swept, swept.T], [swept, -inverse]])]


def _smooth_shapes(rows: Array) -> Array:
    """Real orthonormal columns that span these rows' columns."""
    triangle = np.linalg.qr(np.hstack([rows.real, rows.imag]).T, mode="r")
    shapes, strengths, _ = np.linalg.svd(triangle.T)
    return shapes[:, strengths > NEGLIGIBLE_COUPLING]


def _with_ports(inside: Subsystem, cliques: list[Array], counts: Array) -> Subsystem:
    """Number the ports after the nodes, and eliminate them in the last group."""
    first, total = len(inside.nodes), int(counts.sum())
    ports = first + np.arange(total)

    def renumbered(unknowns: Array) -> Array:
        return unknowns + total * (unknowns >= first)

    own_ports = [*np.split(ports, np.cumsum(counts))[:-1], ports]
    return replace(
        inside,
        port_count=total,
        group_sizes=np.append(inside.group_sizes[:-1], inside.group_sizes[-1] + total),
        columns=renumbered(inside.columns),
        cliques=tuple(
            np.union1d(renumbered(clique), each)
            for clique, each in zip(cliques, own_ports, strict=True)
        ),
    )


def _arranged(
    blocks: list[Array], cliques: list[Array], most: Array, node_count: int
) -> list[Array]:
    """The blocks of `_split` in the order of `_with_ports`. A spare port is coupled to nothing."""
    used = [
        np.arange(count) < len(block) - len(clique)
        for block, clique, count in zip(blocks, cliques, most, strict=False)
    ]
    arranged = []
    for block, clique, is_used in zip(
        blocks, cliques, [*used, np.concatenate([np.empty(0, bool), *used])], strict=True
    ):
        is_node, size = clique < node_count, len(clique) + len(is_used)
        places = np.arange(len(clique)) + len(is_used) * ~is_node
        places = np.concatenate([places, is_node.sum() + np.flatnonzero(is_used)])
        padded = np.eye(size, dtype=block.dtype)
        padded[np.ix_(places, places)] = block
        arranged.append(padded)
    return arranged
