"""What a job will take, from its geometry alone.

The forms follow the engines' operation counts. The constants were fitted on one core of an AMD
EPYC, to rings 32 to 550 nodes across. Shard sizes depend on them.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from ..schemas import Acquisition
from ..schemas.medium import ATTENUATION, Property
from .discretisation import padded_size
from .solution import FIELD_VALUES_AT_ONCE

ENGINE_LIBRARY_BYTES = 130e6
FLOPS_PER_SECOND = 65e9
MAX_REDUCED_GRID_SIZE = 256
"""Past this size PETSc solves the whole grid: the rim's dense block would be too large for it."""


class Cost(NamedTuple):
    seconds_per_row: float
    bytes_per_rank: int
    """The peak, set-up included, beyond what the process held before."""


def estimate_cost(
    acquisition: Acquisition, engine: str, *, attenuating: bool = False, **options: Any
) -> Cost:
    """`engines.estimate_cost`, for callers that still pass `attenuating`."""
    from . import engines

    options = ({"properties": (ATTENUATION,)} if attenuating else {}) | options
    return engines.estimate_cost(acquisition, engine, **options)


def frontal_cost(acquisition: Acquisition, properties: Collection[Property], ranks: int) -> Cost:
    return _row_cost(acquisition, *_frontal(acquisition, ATTENUATION in properties))


def petsc_cost(acquisition: Acquisition, properties: Collection[Property], ranks: int) -> Cost:
    return _row_cost(acquisition, *_petsc(acquisition, ranks))


def _row_cost(acquisition: Acquisition, seconds_per_solve: float, memory: float) -> Cost:
    signal_bytes = 2 * 16 * math.prod(acquisition.signal_shape)
    return Cost(
        (seconds_per_solve + 1e-3) * len(acquisition.frequencies_hz),
        round(ENGINE_LIBRARY_BYTES + memory + signal_bytes),
    )


def _frontal(acquisition: Acquisition, attenuating: bool) -> tuple[float, float]:
    planes = 2 if attenuating or acquisition.water_attenuation_db_cm_mhz else 1
    rim, root, size = _rim(acquisition), _root(acquisition), padded_size(acquisition)
    inner = math.pi / 4 * acquisition.region.diameter_nodes**2
    flops = planes**2 * 0.9 * rim**2 * root + 4 / 3 * (root**3 - acquisition.element_count**3)
    seconds = flops / FLOPS_PER_SECOND + planes * 0.3e-6 * inner
    fronts = (30 + 45 * planes) * root**2 + (size**2 - inner) * 220 * _fill(acquisition)
    blocks = 8 * root**2 * len(acquisition.frequencies_hz)
    # While the plan is broadcast, its builder holds it three times over.
    return seconds, max(fronts + 1.5 * blocks, 3.3 * blocks)


def _petsc(acquisition: Acquisition, ranks: int) -> tuple[float, float]:
    size, count = padded_size(acquisition), acquisition.element_count
    seconds = 1.1e-8 * (
        (_cut_width(acquisition) * size) ** 3 + count * size**2 * _fill(acquisition)
    )
    assembly = 800 * size**2
    factors = 220 * size**2 * _fill(acquisition) * min(1, 1.5 / ranks)
    fields = 3 * 16 * min(count * size**2, max(FIELD_VALUES_AT_ONCE, 4 * size**2))
    if ranks > 1 or acquisition.grid_size > MAX_REDUCED_GRID_SIZE:
        return seconds / math.sqrt(ranks), assembly + factors + fields
    blocks = 16 * _root(acquisition) ** 2 * len(acquisition.frequencies_hz)
    return 0.4 * seconds, max(assembly + factors + fields / 2 + 1.5 * blocks, 3.3 * blocks)


def _cut_width(acquisition: Acquisition) -> float:
    """The nodes that a separator takes for each spacing of its length."""
    return math.sqrt(2) if acquisition.stencil == "fourth-order" else 1


def _fill(acquisition: Acquisition) -> float:
    return _cut_width(acquisition) * math.log2(padded_size(acquisition))


def _rim(acquisition: Acquisition) -> float:
    return 4 * _cut_width(acquisition) * acquisition.region.diameter_nodes


def _root(acquisition: Acquisition) -> float:
    return _rim(acquisition) + acquisition.element_count
