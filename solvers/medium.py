"""What the waves travel through, as a wavenumber at each node."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..schemas import Acquisition

NEPERS_PER_M_IN_DB_PER_CM = 100 * math.log(10) / 20

Array = NDArray[Any]


def wavenumber(
    frequency_hz: float, speed_m_s: Any, attenuation_db_cm_mhz: Any = 0.0, power: float = 1.0
) -> Any:
    """k = ω/c + iα in rad/m, where α = α₀·(f / 1 MHz)^y. It stays real where α₀ is all zero."""
    lossless = 2 * np.pi * frequency_hz / speed_m_s
    if not np.any(attenuation_db_cm_mhz):
        return lossless
    scale = NEPERS_PER_M_IN_DB_PER_CM * (frequency_hz / 1e6) ** power
    return lossless + 1j * scale * attenuation_db_cm_mhz


def as_stored(value: float) -> float:
    """The value that a float32 map holds in place of this one."""
    return float(np.float32(value))


def water_wavenumber(acquisition: Acquisition, frequency_hz: float) -> complex:
    return wavenumber(
        frequency_hz,
        as_stored(acquisition.water_speed_m_s),
        as_stored(acquisition.water_attenuation_db_cm_mhz),
        acquisition.attenuation_power,
    )


@dataclass(frozen=True)
class Medium:
    """Sound speed (m/s) and attenuation (dB/cm at 1 MHz) at each node, float64 (N, N).

    Water takes its float32 value, so that a stored map and the absorbing layer agree on it.
    """

    acquisition: Acquisition
    sound_speed: Array
    attenuation: Array

    @classmethod
    def of(
        cls,
        sound_speed: ArrayLike,
        acquisition: Acquisition,
        attenuation: ArrayLike | None = None,
    ) -> Self:
        water_attenuation = acquisition.water_attenuation_db_cm_mhz
        if attenuation is None:
            attenuation = np.full(acquisition.map_shape, water_attenuation)
        return cls(
            acquisition,
            _with_stored_water(sound_speed, acquisition.water_speed_m_s),
            _with_stored_water(attenuation, water_attenuation),
        )

    def radians_per_node(self, frequency_hz: float) -> Array:
        """k·dx on the whole grid, absorbing layer included."""
        acquisition = self.acquisition
        inside = wavenumber(
            frequency_hz, self.sound_speed, self.attenuation, acquisition.attenuation_power
        )
        water = water_wavenumber(acquisition, frequency_hz)
        layer = acquisition.pml_nodes
        whole = np.full((len(inside) + 2 * layer,) * 2, water, np.result_type(inside, water))
        whole[layer:-layer, layer:-layer] = inside
        return whole * acquisition.spacing_m

    def is_water_outside_ring(self) -> bool:
        acquisition = self.acquisition
        is_water = (self.sound_speed == as_stored(acquisition.water_speed_m_s)) & (
            self.attenuation == as_stored(acquisition.water_attenuation_db_cm_mhz)
        )
        return bool((is_water | acquisition.ring_mask()).all())


def _with_stored_water(values: ArrayLike, water: float) -> Array:
    exact = np.asarray(values, dtype=np.float64)
    return np.where(exact == water, as_stored(water), exact)
