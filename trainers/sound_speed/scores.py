"""Scores of a sound-speed map, and the two reference answers that every table shows."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from skimage.metrics import structural_similarity

from ...generators.plan import seeded_rng
from ...schemas.acquisition import Acquisition
from ...schemas.recipe import TUMOR_SPLIT
from ..report import spread
from .batches import Batch, Rows

Method = Callable[[Batch], NDArray[Any]]
"""Gives the maps (B, N, N) of a batch, in m/s."""
RowScores = Mapping[str, float]

MAP_SCORES = {"mae": "mae_m_s", "tissue_mae": "tissue_mae_m_s", "ssim": "ssim", "psnr": "psnr_db"}
"""The name of each score of a row, and of its summary over rows."""
REFERENCES = {"constant": "Constant", "diffraction_limit": "Diffraction limit"}
REFERENCE_NOTE = (
    "Constant answers the median speed of the scored maps. Diffraction limit is the true map, "
    "low-passed at twice the highest wavenumber in water. Tissue is all that is not water."
)
MIN_RANGE_M_S = 1.0
FALSE_ABOVE_M_S = 15.0
"""An answer is false above this MAE: half of the 30 m/s by which the faintest tumours stand out."""


def map_scores(answer: NDArray[Any], true: NDArray[Any], acquisition: Acquisition) -> RowScores:
    """The MAE in the region, and the MAE, SSIM and PSNR in tissue: NaN if the map holds none.

    The data range of SSIM and PSNR is that of the true map, water included.
    """
    region = acquisition.region.mask()
    tissue = region & (true != np.float32(acquisition.water_speed_m_s))
    # In float32, the variance of speeds near 1500 m/s would be lost to rounding.
    answer, true = answer.astype(float), true.astype(float)
    errors = np.abs(answer - true)
    scores = dict.fromkeys(MAP_SCORES, np.nan) | {"mae": errors[region].mean()}
    if tissue.any():
        span = max(np.ptp(true), MIN_RANGE_M_S)
        # SSIM compares brightness too, which presumes values that start at zero.
        shifted = (answer - true.min(), true - true.min())
        similarity = structural_similarity(*shifted, data_range=span, full=True)[1]
        with np.errstate(divide="ignore"):
            psnr = 10 * np.log10(span**2 / np.square(errors[tissue]).mean())
        scores |= {
            "tissue_mae": errors[tissue].mean(),
            "ssim": similarity[tissue].mean(),
            "psnr": psnr,
        }
    return scores


def summary(scores: Sequence[RowScores], rows: Rows) -> dict[str, Any]:
    """Each score's mean and SD over the rows, and the MAE of each person, if people are known."""
    entry: dict[str, Any] = {"split": rows.split, "rows": len(rows)}
    entry |= {key: spread([row[name] for row in scores]) for name, key in MAP_SCORES.items()}
    by_person = defaultdict(list)
    for person, row in zip(rows.people(), scores, strict=False):
        by_person[person].append(row["mae"])
    means = {person: float(np.mean(errors)) for person, errors in by_person.items()}
    return entry | {"mae_by_person_m_s": means, "mae_over_people_m_s": spread([*means.values()])}


def diffraction_limited(maps: NDArray[Any], acquisition: Acquisition) -> NDArray[Any]:
    """The maps (..., N, N) without spatial frequencies above 2/λ, which one scattering misses."""
    water, size = acquisition.water_speed_m_s, acquisition.grid_size
    along = fft.fftfreq(size, acquisition.spacing_m)
    passed = np.hypot(along[:, None], along[: size // 2 + 1]) <= 2 / acquisition.wavelength_m
    return water + fft.irfft2(fft.rfft2(maps - water) * passed, (size, size))


def reference_methods(rows: Rows) -> dict[str, Method]:
    """The best constant for these rows, and their true maps at the resolution of the waves."""
    acquisition = rows.dataset.acquisition
    region = acquisition.region.mask()
    constant = np.where(region, np.median(rows.sampled_speeds()), acquisition.water_speed_m_s)
    return {
        "constant": lambda batch: np.broadcast_to(constant, batch.maps.shape),
        "diffraction_limit": lambda batch: diffraction_limited(batch.maps.numpy(), acquisition),
    }


def reference_summaries(rows: Rows) -> dict[str, dict[str, Any]]:
    scores: dict[str, list[RowScores]] = defaultdict(list)
    methods, acquisition = reference_methods(rows), rows.dataset.acquisition
    for batch in rows.batches():
        for name, method in methods.items():
            pairs = zip(method(batch), batch.maps.numpy(), strict=True)
            scores[name] += [map_scores(answer, true, acquisition) for answer, true in pairs]
    return {name: summary(each, rows) for name, each in scores.items()}


def tumor_contrasts(
    method: Method, tumors: Rows, twins: Rows, snr_db: float | None
) -> dict[float, NDArray[np.float64]]:
    """By diameter, each inserted tumour's (true, recovered) contrast in m/s.

    A contrast is the mean, over the tumour's mask, of a map minus that of its tumour-free twin.
    """
    places = {name: index for index, name in enumerate(twins.values("id"))}
    pairs = zip(tumors.values("twin_id"), tumors.values("tumor_diameter_wavelengths"), strict=True)
    contrasts = defaultdict(list)
    for index, (twin, diameter) in enumerate(pairs):
        mask = tumors.arrays("tumor_mask", [index]) > 0
        if twin in places and mask.any():
            rng = seeded_rng(0, "noise", TUMOR_SPLIT, index)
            tumor, free = (
                tumors.batch([index], snr_db, rng),
                twins.batch([places[twin]], snr_db, rng),
            )
            differences = ((tumor.maps - free.maps).numpy(), method(tumor) - method(free))
            contrasts[diameter].append([each[mask].mean() for each in differences])
    return {diameter: np.array(contrasts[diameter], float) for diameter in sorted(contrasts)}
