"""The water and the absorbing layer around the ring, eliminated once for each geometry."""

from collections.abc import Iterator

from ...schemas import Acquisition
from ..medium import Array, Medium
from ..residual import UnreliableSolve
from ..subsystems import build_subsystem
from .elimination import Elimination
from .tree import build_tree


def reduce_outside(acquisition: Acquisition) -> Iterator[Array | None]:
    """Each frequency's dense matrix on the rim and elements; None if it fails its check."""
    region = build_subsystem(acquisition, "outside")
    elimination = Elimination(region, build_tree(region))
    water = Medium.water(acquisition)
    for frequency in acquisition.frequencies_hz:
        try:
            yield elimination.factor(region.values(water, frequency))
        except UnreliableSolve:
            yield None
