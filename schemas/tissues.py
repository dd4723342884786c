"""Breast tissues, and the labels that stand for them in known collections."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from .errors import InputError
from .medium import Property
from .value import Value

MIN_LABEL = -(2**15)
MAX_LABEL = 2**16 - 1

Label = Annotated[int, Field(ge=MIN_LABEL, le=MAX_LABEL)]
TissueName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,31}$")]

ROLES = ("water", "chest", "transition")
"""What a label can stand for besides a tissue. `chest` never enters a map, and `transition` is
half fat and half fibroglandular."""


def tissue_field(quantity: Property) -> str:
    """The field of `Tissue` that holds a property. It is named like water's in `Acquisition`."""
    return quantity.water_field.removeprefix("water_")


class Tissue(Value):
    speed_m_s: PositiveFloat
    jitter_m_s: NonNegativeFloat = 0.0
    """Each row draws the tissue's speed uniformly within this distance of `speed_m_s`."""
    attenuation_db_cm_mhz: NonNegativeFloat | None = None
    """α₀ of the power law, in dB/cm at 1 MHz."""

    def value(self, quantity: Property) -> float | None:
        """The tissue's value of an acoustic property, or None if it has none."""
        return getattr(self, tissue_field(quantity))

    @model_validator(mode="after")
    def _check_jitter(self) -> Self:
        if self.jitter_m_s >= self.speed_m_s:
            raise InputError("jitter_m_s must be below speed_m_s")
        return self


# The speeds are the sound-speed paper's. The attenuations are the means of Table 7 in Park et al.,
# doi:10.1117/1.JBO.28.6.066002, as its authors' soa-nbp package lists them.
TISSUES = {
    "fat": Tissue(speed_m_s=1478, attenuation_db_cm_mhz=0.38),
    "fibroglandular": Tissue(speed_m_s=1515, attenuation_db_cm_mhz=0.75),
    "skin": Tissue(speed_m_s=1615, attenuation_db_cm_mhz=1.84),
    "vessel": Tissue(speed_m_s=1584, attenuation_db_cm_mhz=0.21),
    "tumor": Tissue(speed_m_s=1548, attenuation_db_cm_mhz=2.69),
}

LABEL_TABLES: dict[str, dict[int, str]] = {
    "oa-breast": {0: "water", 2: "fibroglandular", 3: "fat", 4: "skin", 5: "vessel"},
    "pelicano": {
        -4: "tumor",
        -3: "tumor",
        -2: "skin",
        -1: "chest",
        0: "water",
        **dict.fromkeys((1, 2, 3), "fibroglandular"),
        4: "transition",
        **dict.fromkeys((5, 6, 7), "fat"),
    },
    # Numbers that no real collection uses, so that the volume itself says what it is.
    "synthetic": {0: "water", 211: "fat", 212: "fibroglandular", 213: "skin", 214: "vessel"},
}
