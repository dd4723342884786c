"""Full-waveform inversion: L-BFGS on the adjoint gradient, with no regularisation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize

from ...schemas.acquisition import Acquisition
from ...solvers.adjoint import misfit_and_gradient
from .safeguards import speed_bounds

FIRST_STEP_SHARE = 0.01
"""L-BFGS's first step has unit length. In our units that is this share of water's speed, RMS."""


def invert_signals(
    observed: NDArray[Any],
    acquisition: Acquisition,
    start: NDArray[Any] | None = None,
    iterations: int = 30,
) -> tuple[NDArray[np.float64], int]:
    """The map (N, N) that fits signals (F, M, M), from `start` or water, and the solves made."""
    inside, water = acquisition.region.mask(), acquisition.water_speed_m_s
    unit = FIRST_STEP_SHARE * water * np.sqrt(inside.sum())
    lowest, highest = speed_bounds(acquisition)
    sound_speed = acquisition.water_map().astype(np.float64)

    def as_map(values: NDArray[Any]) -> NDArray[np.float64]:
        sound_speed[inside] = np.maximum(water + unit * values, lowest)
        return sound_speed

    def objective(values: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        misfit, gradient = misfit_and_gradient(as_map(values), observed, acquisition)
        # Within bounds the first step is the gradient itself, so the misfit is scaled to make it 1.
        if not scales:
            scales.append(unit * np.linalg.norm(gradient) or 1.0)
        return misfit / scales[0], unit * gradient[inside] / scales[0]

    scales: list[Any] = []
    first = (sound_speed if start is None else start)[inside].clip(lowest, highest)
    result = minimize(
        objective,
        (first - water) / unit,
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds((lowest - water) / unit, (highest - water) / unit),
        options={"maxiter": iterations, "ftol": 0, "gtol": 0},
    )
    return as_map(result.x), result.nfev
