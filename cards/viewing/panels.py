"""What is drawn for a row: the card's own panels, with masks, attenuation and predictions."""

import functools

import numpy as np
from numpy.typing import NDArray

from ...generators.plan import Row
from ...schemas.errors import InputError
from ..card.figures import Panel, row_panels
from ..dataset import StoredDataset
from ..predictions import Prediction
from .strip import Tile


class ScatteringPanels:
    """The map, the signals' amplitude and phase, and a predicted map with its error."""

    reads = ("sound_speed", "attenuation", "tumor_mask", "signal_real", "signal_imag")

    def __init__(self, dataset: StoredDataset, frequency: int, total: bool) -> None:
        acquisition = dataset.acquisition
        frequencies_hz = acquisition.frequencies_hz
        if not 0 <= frequency < len(frequencies_hz):
            choices = ", ".join(f"{i} ({hz / 1000:g} kHz)" for i, hz in enumerate(frequencies_hz))
            raise InputError(f"The frequency is an index, and must be one of: {choices}.")
        self._band = slice(frequency, frequency + 1)
        self._map_shape = acquisition.map_shape
        self._ring = acquisition.model_copy(update={"frequencies_hz": frequencies_hz[self._band]})
        self._total = total

    @functools.cached_property
    def _water(self) -> NDArray[np.complex128] | None:
        """Solved at the one frequency, and only once every option has been checked."""
        from ...solvers import water_signals

        return None if self._total else water_signals(self._ring)

    def check(self, prediction: Prediction) -> None:
        if prediction.sound_speed is None or prediction.sound_speed.shape != self._map_shape:
            raise InputError(
                f"The prediction for {prediction.id} is not a map of shape {self._map_shape}."
            )

    def __call__(self, row: Row, prediction: Prediction | None) -> list[Tile]:
        signals = {name: row[name][self._band] for name in ("signal_real", "signal_imag")}
        speed, amplitude, phase = row_panels(row | signals, (), self._water)
        if self._water is None:
            # On a linear scale the sources' own elements would outshine all else.
            with np.errstate(divide="ignore"):
                decibels = 20 * np.log10(amplitude.values)
            amplitude = amplitude._replace(title=f"{amplitude.title} (dB)", values=decibels)
        before, after = [speed], []
        if prediction is not None and prediction.sound_speed is not None:
            before[0], *after = _with_prediction(speed, prediction.sound_speed)
        if "attenuation" in row:
            before.append(Panel("attenuation (dB/cm)", row["attenuation"], "cividis"))
        mask = row.get("tumor_mask")
        return [
            *(Tile(panel, mask) for panel in before),
            Tile(amplitude),
            Tile(phase),
            *(Tile(panel, mask) for panel in after),
        ]


class BmodePanels:
    """The three feature maps as stored, each with the lesion's outline."""

    reads = ("bmode", "entropy", "phase", "mask")

    def check(self, prediction: Prediction) -> None:
        if prediction.label is None:
            raise InputError(f"The prediction for {prediction.id} is a map, and not a label.")

    def __call__(self, row: Row, prediction: Prediction | None) -> list[Tile]:
        titles = {"bmode": "B-mode", "entropy": "entropy", "phase": "phase"}
        return [
            Tile(Panel(title, row[name], "gray", (0, 255)), row["mask"])
            for name, title in titles.items()
        ]


def _with_prediction(true: Panel, predicted: NDArray[np.floating]) -> list[Panel]:
    """Both maps on one scale, and the error on one as wide, so that a good answer looks pale."""
    both = np.ma.masked_invalid([true.values, predicted])
    low, high = float(both.min()), float(both.max())
    reach = max((high - low) / 2, float(abs(both[1] - both[0]).filled(0).max()))
    return [
        true._replace(limits=(low, high)),
        Panel("predicted (m/s)", predicted, true.colours, (low, high)),
        Panel("predicted − true (m/s)", predicted - true.values, "RdBu_r", (-reach, reach)),
    ]
