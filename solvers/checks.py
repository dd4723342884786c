"""Refusing maps and grids on which the answer would be wrong."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..schemas import Acquisition, InputError
from .medium import Array, wavenumber

MIN_NODES_PER_WAVELENGTH = 4
MAX_NODES_PER_WAVELENGTH = 1000
MAX_PHASE_DRIFT_RAD = 0.1
MAX_LOSS_NEPERS_PER_NODE = 0.5


def phase_drift_rad(acquisition: Acquisition, speed_m_s: float) -> float:
    """The phase error of a wave that crosses the ring in the stencil's worst direction.

    It is the leading term of the stencil's dispersion, at the highest frequency.
    """
    k = wavenumber(max(acquisition.frequencies_hz), speed_m_s)
    kdx = k * acquisition.spacing_m
    relative = kdx**4 / 180 if acquisition.stencil == "fourth-order" else kdx**6 / 774144
    return k * acquisition.ring_diameter_m * relative


def check_resolution(acquisition: Acquisition, slowest_speed_m_s: float) -> None:
    """Raise `InputError` unless the grid resolves waves this slow, and those in water."""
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
            f"{too_coarse}: the phase would drift by {drift:.2g} rad across the ring, and the "
            f"limit is {MAX_PHASE_DRIFT_RAD}; lower spacing_m{other}"
        )
    lowest = min(acquisition.frequencies_hz)
    if acquisition.water_speed_m_s / lowest / spacing > MAX_NODES_PER_WAVELENGTH:
        raise InputError(
            f"at {lowest:g} Hz a wavelength spans more than {MAX_NODES_PER_WAVELENGTH} nodes, "
            "too many for the absorbing layer; frequencies_hz is in hertz"
        )
    _check_loss(acquisition, acquisition.water_attenuation_db_cm_mhz)


def check_map(
    sound_speed: ArrayLike, acquisition: Acquisition, attenuation: ArrayLike | None = None
) -> None:
    """Raise `InputError` unless these maps can be simulated on this acquisition."""
    speeds = _finite_map(sound_speed, "sound-speed", acquisition)
    check_resolution(acquisition, float(speeds.min()))
    if attenuation is not None:
        losses = _finite_map(attenuation, "attenuation", acquisition)
        if losses.min() < 0:
            raise InputError(f"attenuation must be zero or more, not {losses.min():g} dB/cm")
        _check_loss(acquisition, float(losses.max()))


def checked_sources(sources: ArrayLike, acquisition: Acquisition) -> Array:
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


def _finite_map(values: ArrayLike, name: str, acquisition: Acquisition) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise InputError(f"the {name} map must hold real numbers, not {array.dtype}")
    if array.shape != acquisition.map_shape:
        raise InputError(
            f"the {name} map has shape {array.shape}, and the grid is {acquisition.map_shape}"
        )
    if not np.isfinite(array).all():
        y, x = np.argwhere(~np.isfinite(array))[0]
        raise InputError(f"the {name} map holds NaN or infinity, first at [{y}, {x}]")
    return array
