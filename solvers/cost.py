"""What a row will take, from its geometry alone, and when the outside is worth reducing.

The forms follow the engines' operation counts. The constants were fitted on one core of an AMD
EPYC, to rings 100 to 550 nodes across with 8 to 1,024 elements.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from ..schemas import Acquisition
from ..schemas.medium import ATTENUATION, Property
from .discretisation import padded_size
from .source_solves import FIELD_VALUES_AT_ONCE

ENGINE_LIBRARY_BYTES = 130e6
MAX_REDUCED_SIZE = 1500
"""Of the rim and the elements together. Past it, the reduction takes seconds and saves little."""
REDUCED_BYTES = 48e6
"""What an engine may hold of reduced outsides. Further frequencies are solved on the whole grid."""
FRONTAL_BYTES_PER_PAIR, PETSC_BYTES_PER_PAIR = 4, 14
"""Of one frequency's reduced outside, for each pair of the rim's nodes and the elements."""


class Cost(NamedTuple):
    """The estimate of `estimate_cost`."""

    seconds_per_row: float
    bytes_per_rank: int
    """The peak, set-up included, beyond what the process held before."""


class Workload(NamedTuple):
    """The arguments of `estimate_cost`."""

    acquisition: Acquisition
    properties: Collection[Property]
    wavefields: int
    ranks_per_solve: int


def reduced_count(acquisition: Acquisition, bytes_per_pair: int) -> int:
    """At how many frequencies, from the first on, an engine reduces the outside."""
    size = _reduced_size(acquisition)
    if size > MAX_REDUCED_SIZE or acquisition.region.diameter_nodes < 2:  # It may hold no node.
        return 0
    affordable = max(1, int(REDUCED_BYTES / (bytes_per_pair * size**2)))
    return min(len(acquisition.frequencies_hz), affordable)


def frontal_cost(work: Workload) -> Cost:
    acquisition, nodes = work.acquisition, padded_size(work.acquisition) ** 2
    is_complex = ATTENUATION in work.properties or acquisition.water_attenuation_db_cm_mhz > 0
    front = _cut_width(acquisition) ** 1.5 * math.sqrt(nodes) + acquisition.element_count / 4
    whole = (4.8e-10 * front**3 + 1.5e-7 * nodes) * (1.35 if is_complex else 1)
    inside = 7.5e-12 * _reduced_size(acquisition) ** 3 + 5e-8 * acquisition.region.diameter_nodes**2
    inside *= 3 if is_complex else 1
    factors = 0.0
    if work.wavefields:
        factors = 145 * nodes * _fill(acquisition)
        fields = whole + 4e-12 * work.wavefields * factors
        whole, inside = whole + fields, inside + fields
    memory = 700 * nodes + 120 * acquisition.element_count**2 + factors
    return _row_cost(work, FRONTAL_BYTES_PER_PAIR, whole + 3e-4, inside + 3e-4, memory)


def petsc_cost(work: Workload) -> Cost:
    acquisition, nodes = work.acquisition, padded_size(work.acquisition) ** 2
    sources, ranks = len(acquisition.source_elements()), work.ranks_per_solve
    factoring = 3e-9 * (_cut_width(acquisition) ** 2 * nodes) ** 1.5 + 2.5e-6 * nodes
    per_source = 4.5e-9 * nodes * _fill(acquisition)
    whole = (factoring + sources * per_source) / math.sqrt(ranks)
    inside = whole * min(1, (acquisition.region.diameter_nodes**2 / nodes + 0.1) ** 2)
    fields = (factoring + work.wavefields * per_source) / math.sqrt(ranks) if work.wavefields else 0
    solved = max(sources, work.wavefields) * nodes
    memory = 800 * nodes + 220 * nodes * _fill(acquisition) * min(1, 1.5 / ranks)
    memory += 3 * 16 * min(solved, max(FIELD_VALUES_AT_ONCE, 4 * nodes))
    return _row_cost(work, PETSC_BYTES_PER_PAIR, whole + fields, inside + fields, memory)


def _row_cost(
    work: Workload, bytes_per_pair: int, whole: float, inside: float, memory: float
) -> Cost:
    """`whole` and `inside` are the seconds of one frequency on either part of the grid."""
    acquisition, count = work.acquisition, len(work.acquisition.frequencies_hz)
    reduced = reduced_count(acquisition, bytes_per_pair) if work.ranks_per_solve == 1 else 0
    if reduced:
        pairs = _reduced_size(acquisition) ** 2
        held = bytes_per_pair * reduced * pairs
        # While the set-up is made and broadcast, its builder holds each outside several times.
        memory = max(memory + held, 100 * pairs + 5 * held)
    results = math.prod(acquisition.signal_shape)
    results += count * work.wavefields * acquisition.grid_size**2
    return Cost(
        reduced * inside + (count - reduced) * whole,
        round(ENGINE_LIBRARY_BYTES + memory + 16 * results),
    )


def _cut_width(acquisition: Acquisition) -> float:
    """The nodes that a separator takes for each spacing of its length."""
    return math.sqrt(2) if acquisition.stencil == "fourth-order" else 1


def _fill(acquisition: Acquisition) -> float:
    return _cut_width(acquisition) * math.log2(padded_size(acquisition))


def _reduced_size(acquisition: Acquisition) -> float:
    rim = 4 * _cut_width(acquisition) * acquisition.region.diameter_nodes
    return rim + acquisition.element_count
