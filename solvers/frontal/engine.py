"""The frontal engine: for each sample, eliminate the nodes onto the elements."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...schemas import Acquisition
from ..cost import FRONTAL_BYTES_PER_PAIR, reduced_count
from ..discretisation import stencil_bands
from ..medium import Array, Medium
from ..outside import reduce_to_inside
from ..residual import UnreliableSolve
from ..solution import Request, Share, Solution, adjoint_sources
from ..subsystems import build_subsystem, fits_inside, map_places, needs_wide_inside
from .elimination import Elimination, Given
from .tree import Tree, build_tree


class FrontalSetup(NamedTuple):
    """All that depends on the geometry alone, for the inside or for the whole grid."""

    tree: Tree
    weights: Array
    nodes: Array
    outsides: list[Given | None]
    """For the first few frequencies."""


def set_up_inside(acquisition: Acquisition, wide: bool, frequency_count: int) -> FrontalSetup:
    region, blocks = reduce_to_inside(acquisition, wide, frequency_count)
    tree = build_tree(region)
    outsides = [Given.of(tree, each) if each else None for each in blocks]
    return FrontalSetup(tree, region.weights, region.nodes, outsides)


def set_up_whole(acquisition: Acquisition, variant: int = 0) -> FrontalSetup:
    region = build_subsystem(acquisition, "whole", variant=variant)
    return FrontalSetup(build_tree(region), region.weights, region.nodes, [])


class FrontalEngine:
    """Set-ups are made when they are first needed, except the one that most samples use."""

    def __init__(self, acquisition: Acquisition, share: Share, comm: None = None) -> None:
        self._acquisition = acquisition
        self._reduced_count = reduced_count(acquisition, FRONTAL_BYTES_PER_PAIR)
        self._parts: dict[tuple[bool, bool], _Part] = {}
        self._part(self._reduced_count > 0, False, share)

    def solve(self, medium: Medium, request: Request) -> Solution:
        """A tiny pivot belongs to one patch's shape, so another dissection is tried after one."""
        frequency = self._acquisition.frequencies_hz[request.frequency_index]
        if fits_inside(medium, request, self._reduced_count):
            inside = self._part(True, needs_wide_inside(medium))
            if outside := inside.setup.outsides[request.frequency_index]:
                with suppress(UnreliableSolve):
                    bands = stencil_bands(medium, frequency, absorbing=False)
                    return inside.answer(request, bands, outside)
        bands = stencil_bands(medium, frequency)
        with suppress(UnreliableSolve):
            return self._part(False, False).answer(request, bands)
        del self._parts[False, False]  # Its factors may be large.
        return _Part(self._acquisition, set_up_whole(self._acquisition, 1)).answer(request, bands)

    def _part(self, inside: bool, wide: bool, share: Share = lambda build: build()) -> "_Part":
        if (inside, wide) not in self._parts:
            acquisition, count = self._acquisition, self._reduced_count
            setup = share(
                lambda: (
                    set_up_inside(acquisition, wide, count) if inside else set_up_whole(acquisition)
                )
            )
            self._parts[inside, wide] = _Part(acquisition, setup)
        return self._parts[inside, wide]


class _Part:
    """A set-up, with the memory to solve in."""

    def __init__(self, acquisition: Acquisition, setup: FrontalSetup) -> None:
        self._acquisition, self.setup = acquisition, setup
        self.elimination = Elimination(setup.tree, setup.weights)

    def answer(self, request: Request, bands: Array, outside: Given | None = None) -> Solution:
        setup, elimination = self.setup, self.elimination
        keep = request.wavefields is not None or request.weigh is not None
        complement = elimination.factor(bands, outside, keep)
        signals = -complement[request.sources]
        if request.wavefields is not None:
            # With −1 on an element's own unknown, the nodes' equations read A p = W.
            kept = -np.eye(len(complement))[:, request.sources]
            places = map_places(self._acquisition)[setup.nodes]
            elimination.write_fields(kept, places, request.wavefields)
        if not request.weigh:
            return Solution(signals)
        mixtures, scale = adjoint_sources(request.weigh(signals), request.sources)
        tree, overlaps = setup.tree, elimination.overlaps(mixtures)
        overlaps *= np.where(tree.row_unknowns == tree.column_unknowns, -scale, -2 * scale)
        # The entries that are not the bands' all land on one spare number.
        sensitivity = np.zeros(bands.size + 1, np.complex128)
        sensitivity[np.minimum(tree.entry_slots, bands.size)] = overlaps
        return Solution(signals, sensitivity[:-1])
