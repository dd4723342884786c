"""The acoustic properties that a medium can have. Everything that handles maps reads this table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .acquisition import Acquisition


@dataclass(frozen=True)
class Property:
    """One quantity that has a value at every node of a map."""

    name: str
    """The name of its column, of its keyword in `simulate`, and of the suffix of its files."""
    label: str
    """Its name in messages and figures."""
    unit: str
    description: str
    """The description of its column."""
    minimum: float
    maximum: float
    """The plausible range. A value outside it shows that a user's file is in another unit."""
    water_field: str
    """The field of `Acquisition` that holds its value in water."""

    def in_water(self, acquisition: Acquisition) -> float:
        return getattr(acquisition, self.water_field)


SOUND_SPEED = Property(
    name="sound_speed",
    label="sound speed",
    unit="m/s",
    description="Sound speed in m/s, indexed [y, x].",
    # From air to beyond bone.
    minimum=300,
    maximum=7000,
    water_field="water_speed_m_s",
)
ATTENUATION = Property(
    name="attenuation",
    label="attenuation",
    unit="dB/cm",
    description="Attenuation at 1 MHz in dB/cm, indexed [y, x].",
    minimum=0,
    maximum=float("inf"),
    water_field="water_attenuation_db_cm_mhz",
)
PROPERTIES = {each.name: each for each in (SOUND_SPEED, ATTENUATION)}


def properties_among(names: Iterable[str]) -> tuple[Property, ...]:
    """The properties that these column names hold, in the table's order."""
    present = set(names)
    return tuple(each for name, each in PROPERTIES.items() if name in present)


def medium_maps(row: Mapping[str, Any]) -> dict[str, Any]:
    """The maps of a row by property, which `Simulator.signals` takes as keywords."""
    return {name: row[name] for name in PROPERTIES if name in row}
