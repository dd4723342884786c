"""Fitting mean magnitudes and scales. Ranks add up integers, whose sum ignores their order."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...schemas.bmode import MapScale, MapSettings
from ..readers.pictures import keeping_images
from ..source_kind import ParallelMap
from .features import FeatureMaps, phase_values
from .phase import gaussian_magnitude, on_transform_grid, own_magnitude

PHASE_PERCENTILES = (0.1, 99.9)
_BATCHES = 32
"""Each gives one sum, so that little passes between the ranks."""
_MAGNITUDE_STEP = 2.0**-16

_Counts = dict[str, np.ndarray]


def fit_feature_maps(
    settings: MapSettings,
    images: Sequence[Any],
    read: Callable[[Any], np.ndarray],
    each: ParallelMap,
) -> FeatureMaps:
    """Fit to the grey images `read(image)`, with the same result on any number of ranks."""
    size, read = settings.transform_size, keeping_images(read)

    def magnitude_steps(image: Any) -> _Counts:
        square = on_transform_grid(read(image), size)
        return {
            column: np.rint(own_magnitude(square, variant) / _MAGNITUDE_STEP).astype(np.int64)
            for column, variant in settings.phase_maps.items()
            if variant != "gaussian"
        }

    def histograms(image: Any) -> _Counts:
        # One bin for each float16 covers any range, to 0.05% of the value.
        maps = phase_values(read(image), settings, magnitudes)
        bins = {column: each.astype(np.float16).view(np.uint16) for column, each in maps.items()}
        return {column: np.bincount(e.ravel(), minlength=2**16) for column, e in bins.items()}

    sums = _add_up(magnitude_steps, images, each, "Averaging magnitudes")
    magnitudes = {column: each * (_MAGNITUDE_STEP / len(images)) for column, each in sums.items()}
    if "gaussian" in settings.extra_phases:
        magnitudes["phase_gaussian"] = gaussian_magnitude(size, settings.gaussian_sigma)
    scales = {"bmode": MapScale(black=0, white=255)}
    for column, window in settings.entropy_maps.items():
        scales[column] = MapScale(black=0, white=np.log2(min(256, window**2)))
    for column, counts in _add_up(histograms, images, each, "Fitting scales").items():
        scales[column] = _percentile_scale(counts)
    return FeatureMaps(settings, magnitudes, scales)


def _add_up(
    count: Callable[[Any], _Counts], images: Sequence[Any], each: ParallelMap, description: str
) -> _Counts:
    """The sum of `count(image)` over all images."""

    def total(parts: Iterable[_Counts]) -> _Counts:
        return functools.reduce(lambda a, b: {column: a[column] + b[column] for column in a}, parts)

    batches = [images[start::_BATCHES] for start in range(min(_BATCHES, len(images)))]
    return total(each(lambda batch: total(map(count, batch)), batches, description))


def _percentile_scale(counts: np.ndarray) -> MapScale:
    bins = np.flatnonzero(counts)
    values = bins.astype(np.uint16).view(np.float16).astype(np.float64)
    black, white = np.percentile(
        values, PHASE_PERCENTILES, weights=counts[bins], method="inverted_cdf"
    )
    return MapScale(black=black, white=white if white > black else black + 1)
