"""Refusing maps and grids on which the answer would be wrong."""

import contextlib
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..schemas import Acquisition, InputError
from ..schemas.medium import ATTENUATION, PROPERTIES, SOUND_SPEED, Property
from .analytic import pair_distances
from .medium import Array, library_of, wavenumber

MIN_NODES_PER_WAVELENGTH = 4
MAX_NODES_PER_WAVELENGTH = 1000
MAX_PHASE_DRIFT_RAD = 0.1
MAX_LOSS_NEPERS_PER_NODE = 0.5


def phase_drift_rad(acquisition: Acquisition, speed_m_s: float) -> float:
    """The phase error of a wave that crosses the scanner in the stencil's worst direction.

    It is the leading term of the stencil's dispersion, at the highest frequency.
    """
    k = wavenumber(max(acquisition.frequencies_hz), speed_m_s)
    kdx = k * acquisition.spacing_m
    relative = kdx**4 / 180 if acquisition.stencil == "fourth-order" else kdx**6 / 774144
    return k * acquisition.span_m * relative


def check_resolution(acquisition: Acquisition, slowest_speed_m_s: float) -> None:
    """Raise `InputError` unless the grid resolves waves this slow, and those in water.

    Args:
        acquisition: The scanner, its frequencies and the grid.
        slowest_speed_m_s: The lowest sound speed in any map that will be solved.
    """
    if not slowest_speed_m_s > 0:
        raise InputError(f"sound speeds must be above zero, not {slowest_speed_m_s:g} m/s")
    speed = min(float(slowest_speed_m_s), acquisition.water_speed_m_s)
    frequency, spacing = max(acquisition.frequencies_hz), acquisition.spacing_m
    too_coarse = (
        f"a spacing of {spacing * 1e6:g} µm is too coarse for {frequency / 1e3:g} kHz "
        f"at {speed:g} m/s"
    )
    nodes = speed / frequency / spacing
    if nodes < MIN_NODES_PER_WAVELENGTH:
        raise InputError(
            f"{too_coarse}: a wavelength spans {nodes:.2g} nodes, and needs "
            f"{MIN_NODES_PER_WAVELENGTH}; check that speeds are in m/s, or lower spacing_m"
        )
    drift = phase_drift_rad(acquisition, speed)
    if drift > MAX_PHASE_DRIFT_RAD:
        other = ', or set stencil = "compact"' if acquisition.stencil == "fourth-order" else ""
        raise InputError(
            f"{too_coarse}: the phase would drift by {drift:.2g} rad across the scanner, and "
            f"the limit is {MAX_PHASE_DRIFT_RAD}; lower spacing_m{other}"
        )
    lowest = min(acquisition.frequencies_hz)
    if acquisition.water_speed_m_s / lowest / spacing > MAX_NODES_PER_WAVELENGTH:
        raise InputError(
            f"at {lowest:g} Hz a wavelength spans more than {MAX_NODES_PER_WAVELENGTH} nodes, "
            "too many for the absorbing layer; frequencies_hz is in hertz"
        )
    _check_loss(acquisition, acquisition.water_attenuation_db_cm_mhz)


def check_map(
    sound_speed: ArrayLike,
    acquisition: Acquisition,
    attenuation: ArrayLike | None = None,
    **maps: ArrayLike | None,
) -> None:
    """Raise `InputError` unless these maps can be simulated on this acquisition.

    Args:
        sound_speed: (N, N), in m/s.
        acquisition: The scanner and the grid.
        attenuation: (N, N), in dB/cm at 1 MHz.
        **maps: Other properties by name, such as `density`, (N, N) in kg/m³.
    """
    others = {name: m for name, m in dict(attenuation=attenuation, **maps).items() if m is not None}
    given = {SOUND_SPEED.name: sound_speed} | others
    check_values({name: _real_map(m, name, acquisition) for name, m in given.items()}, acquisition)


def check_values(maps: Mapping[str, Any], acquisition: Acquisition) -> None:
    """What `check_map` asks of the values, which may also be batches of tensors."""
    for name, values in maps.items():
        if name not in PROPERTIES:
            raise InputError(f"unknown property {name!r}; a medium has {', '.join(PROPERTIES)}")
        quantity = PROPERTIES[name]
        lowest, highest = finite_range(quantity, values)
        if quantity is SOUND_SPEED:
            check_resolution(acquisition, lowest)
        elif lowest < quantity.minimum or highest > quantity.maximum:
            limit = "or more" if math.isinf(quantity.maximum) else f"to {quantity.maximum:g}"
            raise InputError(
                f"{quantity.label} must be {quantity.minimum or 'zero'} {limit}, in "
                f"{quantity.unit}; the map holds {lowest:g} to {highest:g}"
            )
        if quantity is ATTENUATION:
            _check_loss(acquisition, highest)


def finite_range(quantity: Property, values: Any) -> tuple[float, float]:
    """The least and the greatest value of a map, which must hold no NaN and no infinity."""
    lowest, highest, xp = float(values.min()), float(values.max()), library_of(values)
    if not math.isfinite(lowest + highest):
        first = xp.argwhere(~xp.isfinite(values))[0].tolist()
        raise InputError(f"the {quantity.label} map holds NaN or infinity, first at {first}")
    return lowest, highest


def close_pairs(acquisition: Acquisition) -> Array:
    """The pairs, (T, M), that are too close for the grid to get their signal within 2%."""
    return pair_distances(acquisition) < _clearance_nodes(acquisition) * acquisition.spacing_m


@lru_cache(maxsize=8)
def check_pairs(acquisition: Acquisition) -> None:
    """Raise `InputError` if two different elements are among the `close_pairs`."""
    gaps = np.where(acquisition.self_pairs(), np.inf, pair_distances(acquisition))
    nearest = source, receiver = np.unravel_index(gaps.argmin(), gaps.shape)
    if close_pairs(acquisition)[nearest]:
        raise InputError(
            f"elements {acquisition.source_elements()[source]} and {receiver} are "
            f"{gaps[nearest] * 1e3:.3g} mm apart, too close for this grid to get their signal "
            f"within 2%; set spacing_m = {0.99 * gaps[nearest] / _clearance_nodes(acquisition):.3g}"
        )


def _clearance_nodes(acquisition: Acquisition) -> float:
    """The error reaches as far as an element's weights, and is larger for shorter waves."""
    return 3.75 + 2.2 * acquisition.spacing_m / acquisition.wavelength_m


def speed_bounds(acquisition: Acquisition) -> tuple[float, float]:
    """From 0.8 to 1.4 times the speed in water, but no slower than the grid resolves.

    Args:
        acquisition: The scanner, its frequencies and the grid.

    Returns:
        The lowest and the highest speed, in m/s.
    """
    water = acquisition.water_speed_m_s
    for lowest in np.linspace(0.8 * water, water, 61):
        with contextlib.suppress(InputError):
            check_resolution(acquisition, lowest)
            break
    return float(lowest), 1.4 * water


def checked_sources(sources: ArrayLike | None, acquisition: Acquisition) -> Array:
    """These element numbers as an array, or the transmitters if none are given."""
    if sources is None:
        return acquisition.source_elements()
    chosen, count = np.asarray(sources), acquisition.element_count
    is_list = chosen.ndim == 1 and chosen.size and chosen.dtype.kind in "iu"
    if not is_list or chosen.min() < 0 or chosen.max() >= count:
        raise InputError(f"sources must list one or more elements, each from 0 to {count - 1}")
    return chosen


def _check_loss(acquisition: Acquisition, attenuation: float) -> None:
    frequency = max(acquisition.frequencies_hz)
    k = wavenumber(frequency, math.inf, attenuation, acquisition.attenuation_power)
    if k.imag * acquisition.spacing_m > MAX_LOSS_NEPERS_PER_NODE:
        raise InputError(
            f"the grid is too coarse for an attenuation of {attenuation:g} dB/cm at 1 MHz: "
            "the waves would die out within two nodes"
        )


def _real_map(values: ArrayLike, keyword: str, acquisition: Acquisition) -> Array:
    array, name = np.asarray(values), keyword.replace("_", "-")
    if array.dtype.kind not in "fiu":
        raise InputError(f"the {name} map must hold real numbers, not {array.dtype}")
    if array.shape != acquisition.map_shape:
        raise InputError(
            f"the {name} map has shape {array.shape}, and the grid is {acquisition.map_shape}"
        )
    if np.ma.is_masked(values):
        raise InputError(f"the {name} map has masked nodes; fill them, as with water's value")
    return array
