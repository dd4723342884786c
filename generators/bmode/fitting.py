"""Fitting mean magnitudes and scales. Ranks add up integers, whose sum ignores their order."""

from collections.abc import Callable, Sequence

import numpy as np

from ...schemas.bmode import MapSettings
from ...schemas.bmode_details import MapScale
from ..world import World
from .entropy import max_entropy_bits
from .features import FeatureMaps, phase_values
from .phase import gaussian_magnitude, on_transform_grid, own_magnitude

PHASE_PERCENTILES = (0.1, 99.9)
MAX_KEPT_BYTES = 96 * 2**20
"""Of decoded images, which a rank keeps from the first pass over them to the second."""
_MAGNITUDE_STEP = 2.0**-16
_FLOAT16_VALUES = 2**16

_Counts = dict[str, np.ndarray]


def fit_feature_maps(
    settings: MapSettings, names: Sequence[str], read: Callable[[str], np.ndarray], world: World
) -> FeatureMaps:
    """Fit to the grey images `read(name)`, with the same result on any number of ranks."""
    size, room = settings.transform_size, MAX_KEPT_BYTES
    kept: dict[str, np.ndarray] = {}

    def magnitude_steps(name: str) -> _Counts:
        nonlocal room
        grey = read(name)
        if (room := room - grey.nbytes) >= 0:
            kept[name] = grey
        square = on_transform_grid(grey, size)
        return {
            column: np.rint(own_magnitude(square, variant) / _MAGNITUDE_STEP).astype(np.int64)
            for column, variant in settings.phase_maps.items()
            if variant != "gaussian"
        }

    def histograms(name: str) -> _Counts:
        grey = kept.pop(name) if name in kept else read(name)
        # One bin for each float16 covers any range, to 0.05% of the value.
        return {
            column: np.bincount(
                values.astype(np.float16).view(np.uint16).ravel(), minlength=_FLOAT16_VALUES
            )
            for column, values in phase_values(grey, settings, magnitudes).items()
        }

    sums = _add_up(magnitude_steps, names, world, "Averaging magnitudes")
    magnitudes = {
        column: gaussian_magnitude(size, settings.gaussian_sigma)
        if variant == "gaussian"
        else sums[column] * (_MAGNITUDE_STEP / len(names))
        for column, variant in settings.phase_maps.items()
    }
    scales = {"bmode": MapScale(black=0, white=255)}
    for column, window in settings.entropy_maps.items():
        scales[column] = MapScale(black=0, white=max_entropy_bits(window))
    for column, counts in _add_up(histograms, names, world, "Fitting scales").items():
        scales[column] = _percentile_scale(counts)
    return FeatureMaps(settings, magnitudes, scales)


def _add_up(
    count: Callable[[str], _Counts], names: Sequence[str], world: World, description: str
) -> _Counts:
    mine: _Counts = {}

    def add(name: str) -> None:
        for column, counts in count(name).items():
            mine[column] = mine.get(column, 0) + counts

    world.map(add, names, description)
    # With more ranks than images, some have added nothing.
    shares = [share for share in world.on_each(lambda: mine) if share]
    return {column: np.asarray(sum(share[column] for share in shares)) for column in shares[0]}


def _percentile_scale(counts: np.ndarray) -> MapScale:
    bins = np.flatnonzero(counts)
    values = bins.astype(np.uint16).view(np.float16).astype(np.float64)
    black, white = np.percentile(
        values, PHASE_PERCENTILES, weights=counts[bins], method="inverted_cdf"
    )
    return MapScale(black=black, white=white if white > black else black + 1)
