"""What the waves travel through, as one value."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..schemas import Acquisition
from ..schemas.medium import ATTENUATION, DENSITY, PROPERTIES, SOUND_SPEED, Property

NEPERS_PER_M_IN_DB_PER_CM = 100 * math.log(10) / 20

Array = NDArray[Any]


def wavenumber(
    frequency_hz: Any, speed_m_s: Any, attenuation_db_cm_mhz: Any = 0.0, power: float = 1.0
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


@dataclass(frozen=True)
class Medium:
    """The properties of `schemas.medium` at each node of an acquisition's grid.

    Water takes its float32 value, so that a stored map and the absorbing layer agree on it.
    """

    acquisition: Acquisition
    maps: Mapping[Property, Array]
    """The properties that differ from water somewhere, each float64 (N, N)."""

    @classmethod
    def of(
        cls,
        sound_speed: ArrayLike,
        acquisition: Acquisition,
        attenuation: ArrayLike | None = None,
        **maps: ArrayLike | None,
    ) -> Self:
        """The medium of these maps, by property name. What is left out is water's. No checks."""
        varying = {}
        for name, values in dict(sound_speed=sound_speed, attenuation=attenuation, **maps).items():
            if values is not None:
                water, exact = PROPERTIES[name].in_water(acquisition), np.array(values, np.float64)
                if water != as_stored(water):
                    exact[exact == water] = as_stored(water)
                if (exact != as_stored(water)).any():
                    varying[PROPERTIES[name]] = exact
        return cls(acquisition, varying)

    @classmethod
    def water(cls, acquisition: Acquisition) -> Self:
        return cls(acquisition, {})

    def varies(self, quantity: Property) -> bool:
        return quantity in self.maps

    def in_water(self, quantity: Property) -> float:
        return as_stored(quantity.in_water(self.acquisition))

    def on_grid(self, quantity: Property) -> Array:
        """A property on the whole grid, absorbing layer included, shape (n, n)."""
        layer = self.acquisition.pml_nodes
        whole = np.full((self.acquisition.grid_size + 2 * layer,) * 2, self.in_water(quantity))
        if self.varies(quantity):
            whole[layer:-layer, layer:-layer] = self.maps[quantity]
        return whole

    def radians_per_node(self, frequency_hz: float) -> Array:
        """k·dx on the whole grid. It is real unless the medium attenuates."""
        loss = self.on_grid(ATTENUATION) if self.varies(ATTENUATION) else self.in_water(ATTENUATION)
        power = self.acquisition.attenuation_power
        k = wavenumber(frequency_hz, self.on_grid(SOUND_SPEED), loss, power)
        return k * self.acquisition.spacing_m

    def root_buoyancy(self) -> Array:
        """√(ρ_water / ρ) on the whole grid."""
        return np.sqrt(self.in_water(DENSITY) / self.on_grid(DENSITY))

    def is_water_outside_region(self) -> bool:
        inside = self.acquisition.region.mask()
        return all(
            ((values == self.in_water(quantity)) | inside).all()
            for quantity, values in self.maps.items()
        )
