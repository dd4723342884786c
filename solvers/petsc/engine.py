"""The PETSc engine: factor once for each sample, and solve the sources as a block."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...schemas import Acquisition
from ..cost import MAX_REDUCED_GRID_SIZE
from ..discretisation import symmetric_matrix
from ..medium import Array, Medium
from ..solution import Request, Share, Solution, solve_sources
from ..subsystems import Subsystem, build_subsystem, fits_inside
from .direct_solver import PetscSolver


class PetscSetup(NamedTuple):
    """The region that most samples need and, if that is the inside, each frequency's outside."""

    region: Subsystem
    outsides: list[Array | None]


def build_plan(acquisition: Acquisition, is_shared: bool) -> PetscSetup:
    has_inside = acquisition.ring_mask().any()
    if is_shared or acquisition.grid_size > MAX_REDUCED_GRID_SIZE or not has_inside:
        return PetscSetup(
            build_subsystem(acquisition, "whole"), [None] * len(acquisition.frequencies_hz)
        )
    from ..frontal.outside import reduce_outside

    return PetscSetup(build_subsystem(acquisition, "inside"), list(reduce_outside(acquisition)))


class PetscEngine:
    def __init__(self, acquisition: Acquisition, share: Share, comm: Any) -> None:
        self._acquisition = acquisition
        self._region, self._outsides = share(lambda: build_plan(acquisition, comm is not None))
        self._solver = PetscSolver(comm)

    @cached_property
    def _whole(self) -> Subsystem:
        if self._region.part == "whole":
            return self._region
        return build_subsystem(self._acquisition, "whole")

    def solve(self, medium: Medium, request: Request) -> Solution:
        region, outside = self._region, self._outsides[request.frequency_index]
        if outside is None or request.fields == "whole" or not fits_inside(medium):
            region, outside = self._whole, None
        values = region.values(medium, self._acquisition.frequencies_hz[request.frequency_index])
        bordered = symmetric_matrix(region.rows, region.columns, values, region.size)
        count = len(region.nodes)
        matrix, weights = bordered[:count, :count], bordered[:count, count:]
        if outside is not None:
            rim = count - region.rim_start
            matrix += _in_last_corner(outside[:rim, :rim], matrix.shape)
            weights += _in_last_corner(outside[:rim, rim:], weights.shape)
        self._solver.factor(matrix)
        solution = solve_sources(self._solver.solve, matrix, weights, region.nodes, request)
        if outside is not None:
            # This much passes between the elements without ever entering the ring.
            solution.signals[:] -= outside[rim:, rim:][request.sources]
        return solution


def _in_last_corner(block: Array, shape: tuple[int, int]) -> sparse.csr_array:
    (height, width), (rows, columns) = block.shape, shape
    indices = np.tile(np.arange(columns - width, columns, dtype=np.int32), height)
    row_starts = np.maximum(np.arange(height - rows, height + 1, dtype=np.int32), 0) * width
    return sparse.csr_array((block.ravel(), indices, row_starts), shape)
