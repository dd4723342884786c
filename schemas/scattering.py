"""What all scattering datasets share: the recipe's physics, and the simulated columns."""

from typing import Literal

from pydantic import ConfigDict

from .acquisition import Acquisition
from .columns import Column
from .recipe import Recipe

PREVIEW_SIZE = 64

Engine = Literal["petsc", "frontal"]
SolverChoice = Literal["auto", "petsc", "frontal"]


class ScatteringRecipe(Recipe):
    solver: SolverChoice = "auto"
    """A dataset's own `recipe.toml` names the engine that `auto` took."""
    acquisition: Acquisition = Acquisition.preset("ring20")


class UnknownKindRecipe(ScatteringRecipe):
    """The recipe of a stored dataset whose kind another program defined, with its own keys."""

    model_config = ConfigDict(extra="allow")


def sound_speed_column(
    acquisition: Acquisition, minimum: float, maximum: float, *, few_values: bool = False
) -> Column:
    """The map, with the range of speeds that its source can give; water is always in range."""
    return Column(
        name="sound_speed",
        dtype="float32",
        shape=acquisition.map_shape,
        description="Sound speed in m/s, indexed [y, x].",
        minimum=min(minimum, acquisition.water_speed_m_s),
        maximum=max(maximum, acquisition.water_speed_m_s),
        few_values=few_values,
    )


def attenuation_column(acquisition: Acquisition) -> Column:
    return Column(
        name="attenuation",
        dtype="float32",
        shape=acquisition.map_shape,
        description="Attenuation at 1 MHz in dB/cm, indexed [y, x].",
        minimum=0,
    )


def simulated_columns(acquisition: Acquisition) -> tuple[Column, ...]:
    """The columns that follow from a row's maps."""
    signals = (
        Column(
            name=f"signal_{suffix}",
            dtype="float32",
            shape=acquisition.signal_shape,
            description=f"{part} part of the total field, indexed [frequency, source, receiver].",
        )
        for suffix, part in (("real", "Real"), ("imag", "Imaginary"))
    )
    previews = (
        Column(
            name=name,
            dtype="image",
            shape=(PREVIEW_SIZE, PREVIEW_SIZE),
            description=f"A thumbnail of {subject}, stretched to its own range. For viewing only.",
        )
        for name, subject in (
            ("map_preview", "the sound speed"),
            ("signal_preview", "the signals' log amplitude at the first frequency"),
        )
    )
    return (*signals, *previews)
