"""The misfit of a re-simulated answer, and how well a score tells false answers from good ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...solvers import check_resolution, simulate

FALSE_ABOVE_M_S = 15.0
"""An answer is false above this MAE: half of the 30 m/s by which the faintest tumours stand out."""


def speed_bounds(acquisition: Acquisition) -> tuple[float, float]:
    """From 0.8 to 1.4 times the speed in water, but no slower than the grid resolves."""
    water = acquisition.water_speed_m_s
    for lowest in np.linspace(0.8 * water, water, 61):
        try:
            check_resolution(acquisition, lowest)
        except InputError:
            continue
        break
    return float(lowest), 1.4 * water


def relative_misfit(
    sound_speed: NDArray[Any], observed: NDArray[Any], acquisition: Acquisition
) -> float:
    """‖S(map) − observed‖ / ‖observed‖, off the diagonal."""
    simulated = simulate(np.maximum(sound_speed, speed_bounds(acquisition)[0]), acquisition)
    apart = ~np.eye(acquisition.element_count, dtype=bool)
    return float(
        np.linalg.norm((simulated - observed)[:, apart]) / np.linalg.norm(observed[:, apart])
    )


def auroc(is_positive: NDArray[np.bool_], scores: NDArray[Any]) -> float | None:
    """The chance that a positive scores above a negative. None unless there are some of each."""
    if is_positive.all() or not is_positive.any():
        return None
    return float(roc_auc_score(is_positive, scores))
