"""The recipe and columns of a dataset made from a user's own maps."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from .acquisition import Acquisition
from .columns import Column
from .details import Details
from .errors import InputError
from .medium import Property
from .scattering import ScatteringRecipe

Fraction = Annotated[float, Field(ge=0, le=1)]


class MapsDetails(Details):
    files: int
    distinct_maps: int
    not_water_outside_ring: int
    split_by: Literal["name", "chance"] | None


class MapsRecipe(ScatteringRecipe):
    """One row for each map, exactly as given but for rounding to float32."""

    details_type: ClassVar[type[Details]] = MapsDetails

    kind: Literal["maps"] = "maps"
    validation_fraction: Fraction = 0.0
    """The share of the distinct maps to hold out, where their names give no splits."""
    test_fraction: Fraction = 0.0

    @model_validator(mode="after")
    def _check_fractions(self) -> Self:
        if self.validation_fraction + self.test_fraction > 1:
            raise InputError("validation_fraction and test_fraction add up to more than 1")
        return self


def property_columns(
    acquisition: Acquisition, ranges: Mapping[Property, tuple[float, float]]
) -> tuple[Column, ...]:
    """A column of maps for each property, whose range is widened to include water."""
    return tuple(
        Column(
            name=quantity.name,
            dtype="float32",
            shape=acquisition.map_shape,
            description=quantity.description,
            minimum=min(least, quantity.in_water(acquisition)),
            maximum=max(most, quantity.in_water(acquisition)),
        )
        for quantity, (least, most) in ranges.items()
    )


def map_columns(
    acquisition: Acquisition, ranges: Mapping[Property, tuple[float, float]]
) -> tuple[Column, ...]:
    return (
        Column(
            name="source",
            dtype="string",
            description="The file's relative name and, for a stack, the map's index in it.",
        ),
        Column(
            name="group",
            dtype="string",
            description="A digest that the map shares with its copies, flips and quarter turns.",
        ),
        *property_columns(acquisition, ranges),
    )
