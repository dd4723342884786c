"""The ring array, and the grid on which its signals are computed."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from .errors import InputError
from .region import Region
from .value import Value

MAX_GRID_SIZE = 4096
MAX_ELEMENT_COUNT = 2048
MAX_FREQUENCY_COUNT = 64
ELEMENT_HALF_WIDTH_NODES = 4
DEFAULT_MARGIN_NODES = 10

PRESETS: dict[str, dict[str, Any]] = {
    "ring20": {
        "ring_diameter_m": 0.020,
        "element_count": 64,
        "frequencies_hz": (500e3,),
        "spacing_m": 187.5e-6,
        "stencil": "fourth-order",
    },
    "ring220": {
        "ring_diameter_m": 0.220,
        "element_count": 256,
        "frequencies_hz": tuple(1e3 * kilohertz for kilohertz in range(300, 651, 50)),
        "spacing_m": 0.4e-3,
        "stencil": "compact",
    },
}


class Acquisition(Value):
    """A ring of point elements in water, centred on a square grid indexed `[y, x]`.

    Node j lies at (j − (N−1)/2)·dx on both axes. Element m of M lies at the angle 2πm/M from +x
    towards +y. Fields that are not given come from the `preset` key (`ring20` by default), and
    the grid is then sized to hold the ring.
    """

    ring_diameter_m: PositiveFloat
    element_count: Annotated[int, Field(ge=2, le=MAX_ELEMENT_COUNT)]
    frequencies_hz: Annotated[
        tuple[PositiveFloat, ...], Field(min_length=1, max_length=MAX_FREQUENCY_COUNT)
    ]
    spacing_m: PositiveFloat
    grid_size: Annotated[int, Field(ge=1, le=MAX_GRID_SIZE)]
    """Nodes along each axis of a map. The absorbing layer lies outside them."""
    stencil: Literal["fourth-order", "compact"]
    pml_nodes: Annotated[int, Field(ge=8, le=128)] = 16
    water_speed_m_s: PositiveFloat = 1500.0
    water_attenuation_db_cm_mhz: Annotated[float, Field(ge=0)] = 0.0
    """α₀ of the power law α₀·(f / 1 MHz)^y, in dB/cm."""
    attenuation_power: Annotated[float, Field(ge=0, le=3)] = 1.0
    """y of the power law, for water and for attenuation maps alike."""

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """A named geometry, optionally with some of its fields changed."""
        return cls.model_validate({"preset": name, **changes})

    @model_validator(mode="before")
    @classmethod
    def _complete_from_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = dict(given)
        name = fields.pop("preset", "ring20")
        if not isinstance(name, str) or name not in PRESETS:
            raise InputError(f"unknown preset {name!r}; the presets are {', '.join(PRESETS)}")
        fields = PRESETS[name] | fields
        if isinstance(fields["frequencies_hz"], int | float):
            fields["frequencies_hz"] = (fields["frequencies_hz"],)
        if "grid_size" not in fields:
            fields["grid_size"] = _grid_size_for(fields["ring_diameter_m"], fields["spacing_m"])
        return fields

    @model_validator(mode="after")
    def _check_ring_fits(self) -> Self:
        needed = np.ceil(self.ring_diameter_m / self.spacing_m) + 2 * ELEMENT_HALF_WIDTH_NODES + 1
        if self.grid_size < needed:
            raise InputError(
                f"a grid of {self.grid_size} nodes cannot hold the ring and its elements; "
                f"it needs at least {needed:.6g}"
            )
        return self

    @property
    def map_shape(self) -> tuple[int, int]:
        return (self.grid_size, self.grid_size)

    @property
    def signal_shape(self) -> tuple[int, int, int]:
        """`[frequency, source, receiver]`."""
        return (len(self.frequencies_hz), self.element_count, self.element_count)

    @property
    def wavelength_m(self) -> float:
        """The wavelength in water at the highest frequency."""
        return self.water_speed_m_s / max(self.frequencies_hz)

    def node_coordinates_m(self) -> NDArray[np.float64]:
        """The positions of the nodes along either axis, shape (N,)."""
        return (np.arange(self.grid_size) - (self.grid_size - 1) / 2) * self.spacing_m

    def element_positions_m(self) -> NDArray[np.float64]:
        """The (x, y) of each element, shape (M, 2)."""
        angles = 2 * np.pi * np.arange(self.element_count) / self.element_count
        return self.ring_diameter_m / 2 * np.column_stack([np.cos(angles), np.sin(angles)])

    @property
    def region(self) -> Region:
        """The part of the grid that photos and breasts fill: the inside of the ring."""
        return Region(self.ring_diameter_m, self.spacing_m, self.grid_size)

    def ring_mask(self) -> NDArray[np.bool_]:
        """The nodes strictly inside the ring, shape (N, N)."""
        return self.region.mask()

    def water_map(self) -> NDArray[np.float32]:
        """The sound-speed map of the empty ring, shape (N, N)."""
        return np.full(self.map_shape, self.water_speed_m_s, dtype=np.float32)


def _grid_size_for(ring_diameter_m: Any, spacing_m: Any) -> int:
    if not all(isinstance(size, int | float) and size > 0 for size in (ring_diameter_m, spacing_m)):
        raise InputError("ring_diameter_m and spacing_m must be numbers above zero")
    ring_nodes = ring_diameter_m / spacing_m
    if not ring_nodes + 2 * DEFAULT_MARGIN_NODES <= MAX_GRID_SIZE:
        raise InputError(
            f"the ring is {ring_nodes:,.0f} nodes across, and the limit on the grid is "
            f"{MAX_GRID_SIZE}; ring_diameter_m and spacing_m are both in metres"
        )
    return 2 * math.ceil(round(ring_nodes / 2, 6)) + 2 * DEFAULT_MARGIN_NODES
