"""What the viewer shows of a row: the card's panels, at any frequency and with a prediction."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...generators.plan import Row
from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...schemas.medium import SOUND_SPEED
from ...schemas.scattering import ScatteringRecipe
from ..card.panels import Panel, error_panel, map_panel, row_panels
from ..dataset import StoredDataset
from ..dataset.signals import at_frequencies
from ..predictions import Prediction


@dataclass(frozen=True)
class ViewerPanels:
    dataset: StoredDataset
    frequency: int = 0
    """The index of the frequency whose signals and wavefield are drawn."""
    total: bool = False
    """Whether signals are drawn as stored, and not divided by those of plain water."""

    def __post_init__(self) -> None:
        if self.acquisition is None:
            if self.frequency or self.total:
                raise InputError(f"{self.dataset.name} holds images, and has no signals to draw.")
        elif not 0 <= self.frequency < len(hertz := self.acquisition.frequencies_hz):
            choices = [f"{index} ({each / 1000:g} kHz)" for index, each in enumerate(hertz)]
            listed = ", ".join(choices) if len(choices) <= 8 else f"{choices[0]} to {choices[-1]}"
            raise InputError(f"The frequency is an index, and must be one of: {listed}.")

    @property
    def acquisition(self) -> Acquisition | None:
        recipe = self.dataset.recipe
        return recipe.acquisition if isinstance(recipe, ScatteringRecipe) else None

    def check(self, prediction: Prediction) -> None:
        """Refuse a prediction that cannot belong to a row of this dataset."""
        shapes = {column.name: column.shape for column in self.dataset.manifest.columns}
        if self.acquisition:
            answer, shape = prediction.sound_speed, self.acquisition.map_shape
            if answer is None or answer.shape != shape:
                raise InputError(
                    f"The prediction for {prediction.id} is not a map of shape {shape}."
                )
        elif prediction.sound_speed is not None:
            raise InputError(f"The prediction for {prediction.id} is a map, and not a label.")
        elif prediction.mask is not None and prediction.mask.shape != shapes["mask"]:
            raise InputError(f"The mask predicted for {prediction.id} is not {shapes['mask']}.")

    def __call__(self, row: Row, prediction: Prediction | None) -> list[Panel]:
        columns, acquisition = self.dataset.manifest.columns, self.acquisition
        true, *others = row_panels(row, columns, acquisition, self._water, self.frequency)
        if not acquisition or prediction is None or prediction.sound_speed is None:
            return [true, *others]
        answer = prediction.sound_speed
        predicted = map_panel(answer, acquisition, SOUND_SPEED, title="predicted", mask=true.mask)
        return [true, replace(predicted, name="predicted"), error_panel(true, answer), *others]

    @functools.cached_property
    def _water(self) -> NDArray[np.complex128] | None:
        """Solved at the one frequency, and only once every option has been checked."""
        if self.acquisition is None or self.total:
            return None
        from ...solvers import water_signals

        return water_signals(at_frequencies(self.acquisition, [self.frequency]))[0]
