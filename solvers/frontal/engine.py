"""The frontal engine: for each sample, eliminate the inside of the ring onto the elements."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...schemas import Acquisition
from ..medium import Array, Medium
from ..residual import probe
from ..solution import Request, Share, Solution, source_blocks
from ..subsystems import Subsystem, build_subsystem, fits_inside
from .elimination import NO_BLOCK, Elimination
from .outside import reduce_outside
from .root_block import RootBlock, complex_block, real_block
from .tree import Tree, build_tree

MAX_REAL_ROOT_SIZE = 1200
"""Past this size, finding the channels costs more than dozens of samples gain from them."""


class FrontalSetup(NamedTuple):
    """All that depends on the geometry alone."""

    region: Subsystem
    tree: Tree
    blocks: list[RootBlock | None]


def build_plan(acquisition: Acquisition) -> FrontalSetup:
    def as_block(outside: Array) -> RootBlock:
        lossless = not acquisition.water_attenuation_db_cm_mhz
        is_real = lossless and len(outside) <= MAX_REAL_ROOT_SIZE
        return real_block(outside) if is_real else complex_block(outside)

    blocks = [None if each is None else as_block(each) for each in reduce_outside(acquisition)]
    region = build_subsystem(acquisition, "inside")
    return FrontalSetup(region, build_tree(region), blocks)


class FrontalEngine:
    def __init__(self, acquisition: Acquisition, share: Share, comm: None = None) -> None:
        self._acquisition = acquisition
        region, tree, self._blocks = share(lambda: build_plan(acquisition))
        self._inside = Elimination(region, tree)

    @cached_property
    def _whole(self) -> Elimination:
        region = build_subsystem(self._acquisition, "whole")
        return Elimination(region, build_tree(region))

    def solve(self, medium: Medium, request: Request) -> Solution:
        elimination, block = self._inside, self._blocks[request.frequency_index]
        if block is None or request.fields == "whole" or not fits_inside(medium):
            elimination, block = self._whole, NO_BLOCK
        region = elimination.region
        frequency = self._acquisition.frequencies_hz[request.frequency_index]
        signals = -elimination.factor(region.values(medium, frequency), block)
        sources = request.sources if request.fields else request.sources[:0]
        fields = np.empty((len(region.nodes), len(sources)), np.complex128)
        for some in source_blocks(len(sources), region.size):
            # With −1 on an element's own unknown, the nodes' equations read A p = W.
            solved = elimination.substitute(-np.eye(region.element_count)[:, sources[some]])
            elimination.check(solved @ probe(solved.shape[1]))
            fields[:, some] = solved[: len(region.nodes)]
        return Solution(signals[request.sources], region.nodes, fields)
