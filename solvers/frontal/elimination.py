"""One region's factorisation, with the memory that it reuses from sample to sample."""

from typing import Any

import numpy as np

from ..medium import Array
from ..residual import UnreliableSolve, check_residual, probe
from ..subsystems import Subsystem
from . import kernels
from .fronts import BLOCK, SCRATCH_SIZE
from .products import add_sparse_product
from .root_block import RootBlock
from .tiles import BYTES
from .tree import Tree, with_channels

CACHE_LINE_BYTES = 64
NO_BLOCK = RootBlock()


class Elimination:
    """Eliminates a region onto the unknowns that it keeps: the elements, and an outside's rim."""

    def __init__(self, region: Subsystem, tree: Tree) -> None:
        self.region, self._bare_tree = region, tree
        self._kept = slice(int(tree.pivot_counts.sum()), region.size)
        self._scratch = _aligned_zeros(SCRATCH_SIZE)
        self._memory = np.empty(0)
        self._laid_out_for: tuple[int, ...] = ()

    def factor(self, values: Array, block: RootBlock = NO_BLOCK) -> Array:
        """The Schur complement on the kept unknowns, once it has passed the residual check."""
        self._values, self._block = values[:, None].view(np.float64), block
        shape = (self._values.shape[1], len(block.triangle), len(block.channel_diagonal))
        if shape != self._laid_out_for:
            self._lay_out(*shape)
            self._laid_out_for = shape
        kernels.eliminate(
            self._tree, self._layout, self._values, block.triangle, self._memory, self._scratch
        )
        with np.errstate(all="ignore"):
            self._close_channels(self._read_border())
            self.check(self.substitute(probe(len(self._complement))[:, None])[:, 0])
        return self._complement

    def substitute(self, kept: Array) -> Array:
        """All unknowns, the channels last, for each column of values of the kept ones."""
        count, size = kept.shape[1], self.region.size
        padded = _round_up(count, BLOCK // 2)
        largest_front = self._layout[:, kernels.STRIDE].max()
        fields, local, sums = (
            _aligned_zeros(2 * rows * padded).view(np.complex128).reshape(rows, padded)
            for rows in (size + len(self._channel_response), largest_front, 2 * BLOCK)
        )
        fields[self._kept, :count] = kept
        fields[size:, :count] = self._channel_response @ kept
        kernels.substitute(self._tree, self._layout, self._memory, fields, local, sums)
        return fields[:, :count]

    def check(self, field: Array) -> None:
        """Hold one column of unknowns, and the complement, to the region's own equations."""
        field, residual = np.ascontiguousarray(field), np.zeros(len(field), np.complex128)
        region = self.region
        add_sparse_product(region.rows, region.columns, self._values, field, residual)
        residual[region.rim_start :] += self._block.times(field[region.rim_start :])
        residual[self._kept] -= self._complement @ field[self._kept]
        residual[region.size :] += self._block.channel_diagonal * field[region.size :]
        check_residual(residual)

    def _lay_out(self, value_planes: int, block_planes: int, channel_count: int) -> None:
        """Fronts of one depth take turns in one place. Their pivots' rows are kept after those."""
        self._tree = tree = with_channels(self._bare_tree, channel_count)
        planes = np.where(tree.depths == 0, max(value_planes, block_planes), value_planes)
        strides = _round_up(np.diff(tree.unknown_starts), BLOCK)
        areas = np.zeros(tree.depths.max() + 1, np.int64)
        np.maximum.at(areas, tree.depths, planes * strides**2)
        starts = (np.cumsum(areas) - areas)[tree.depths]
        factors = (planes * strides * tree.pivot_counts)[:-1]
        factor_starts = np.append(areas.sum() + np.cumsum(factors) - factors, 0)
        self._layout = np.column_stack([starts, strides, planes, factor_starts])
        # Substitution reads whole blocks of rows, also past the last front's last pivot.
        needed = areas.sum() + factors.sum() + 2 * BLOCK * strides.max()
        if needed > len(self._memory):
            self._memory = _aligned_zeros(needed)
        else:
            self._memory[: areas.sum()] = 0

    def _read_border(self) -> Array:
        _, stride, planes, _ = self._layout[-1]
        root = self._memory[: planes * stride**2].reshape(stride, planes, stride)
        starts = self._tree.unknown_starts
        border = slice(self._tree.pivot_counts[-1], starts[-1] - starts[-2])
        upper = root[border, 0, border].astype(np.complex128)
        if planes == 2:
            upper.imag = root[border, 1, border]
        return np.where(np.tri(len(upper), dtype=bool), upper.T, upper)

    def _close_channels(self, border: Array) -> None:
        diagonal = self._block.channel_diagonal
        kept = len(border) - len(diagonal)
        try:
            self._channel_response = -np.linalg.solve(
                border[kept:, kept:] + np.diag(diagonal), border[kept:, :kept]
            )
        except np.linalg.LinAlgError as error:
            raise UnreliableSolve("its matrix is singular") from error
        self._complement = border[:kept, :kept]
        self._complement += border[:kept, kept:] @ self._channel_response


def _round_up(count: Any, multiple: int) -> Any:
    return (count + multiple - 1) // multiple * multiple


def _aligned_zeros(count: int) -> Array:
    spare = np.zeros(count + CACHE_LINE_BYTES // BYTES)
    skip = -spare.ctypes.data % CACHE_LINE_BYTES // BYTES
    return spare[skip : skip + count]
