"""The physics of a scattering job: its engine, its cost, and the columns that it adds to a row."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ... import solvers
from ...schemas.columns import Column
from ...schemas.errors import InputError, SonosetError
from ...schemas.medium import SOUND_SPEED, Property, properties_among
from ...schemas.scattering import PREVIEW_SIZE, ScatteringRecipe, simulated_columns
from ..plan import Row
from ..world import World
from ..world.teams import Team

LEAST_BYTES_PER_COMPLEX_VALUE = 5
"""Compression never leaves fewer of the 8 bytes of a stored complex value."""


@dataclass(frozen=True)
class Simulation:
    recipe: ScatteringRecipe
    """Its `solver` names an engine, and is never `auto`."""
    properties: tuple[Property, ...]
    """The properties of which each row holds a map."""

    @classmethod
    def of(cls, recipe: ScatteringRecipe, columns: tuple[Column, ...]) -> Self:
        """Check that the grid resolves the slowest speed that the plan's columns allow."""
        by_name = {column.name: column for column in columns}
        if SOUND_SPEED.name not in by_name:
            raise InputError(f"The plan of {recipe.kind} has no column {SOUND_SPEED.name}.")
        acquisition = recipe.acquisition
        slowest = by_name[SOUND_SPEED.name].minimum or acquisition.water_speed_m_s
        solvers.check_resolution(acquisition, slowest)
        return cls(recipe, properties_among(by_name))

    @property
    def engine(self) -> str:
        return self.recipe.solver

    @property
    def columns(self) -> tuple[Column, ...]:
        return simulated_columns(self.recipe.acquisition)

    @property
    def least_bytes_per_row(self) -> int:
        return LEAST_BYTES_PER_COMPLEX_VALUE * math.prod(self.recipe.acquisition.signal_shape)

    def cost(self, ranks_per_solve: int = 1) -> solvers.Cost:
        return solvers.estimate_cost(
            self.recipe.acquisition,
            self.engine,
            attenuating=len(self.properties) > 1,
            ranks_per_solve=ranks_per_solve,
        )

    def simulator(self, team: Team, world: World) -> solvers.Simulator:
        """Rank 0 does the set-up for the geometry, and all ranks receive it. Call on every rank."""
        return solvers.Simulator(
            self.recipe.acquisition, self.engine, comm=team.comm, share=world.on_root
        )

    def complete(self, row: Row, simulator: solvers.Simulator) -> Row:
        """Add the signals and the thumbnails to a row that has its maps."""
        # The maps are solved as they are stored, so that anyone can reproduce a row from that row.
        maps = {each.name: np.asarray(row[each.name], np.float32) for each in self.properties}
        try:
            signals = simulator.signals(**maps)
        except SonosetError as error:
            raise type(error)(f"Row {row['id']}, from {row['source']}: {error}") from error
        return row | {
            "signal_real": signals.real.astype(np.float32),
            "signal_imag": signals.imag.astype(np.float32),
            "map_preview": _thumbnail(maps[SOUND_SPEED.name]),
            "signal_preview": _thumbnail(np.log(np.abs(signals[0]) + np.finfo(float).tiny)),
        }


def _thumbnail(values: NDArray[Any]) -> NDArray[np.uint8]:
    stretched = (values - values.min()) * (255 / (np.ptp(values) or 1))
    image = Image.fromarray(np.rint(stretched).astype(np.uint8))
    return np.asarray(image.resize((PREVIEW_SIZE, PREVIEW_SIZE), Image.Resampling.BOX))
