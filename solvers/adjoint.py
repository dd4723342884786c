"""Gradients of a loss on the signals, by the adjoint method.

With P = A⁻¹W, a change dA moves the signals by −Pᵀ·dA·P. An engine gives the loss's sensitivity to
each entry of A. The chain rule through the stencil then gives that to each property of the medium.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..schemas import Acquisition
from ..schemas.medium import ATTENUATION, DENSITY, SOUND_SPEED, Property
from .checks import check_map
from .discretisation import (
    OFFSETS,
    negative_laplacian,
    pml_stretch,
    scale_bands,
    stencil_bands,
)
from .measurements import measured_signals
from .medium import Array, Medium, wavenumber
from .simulator import Simulator, simulator_for


def misfit_and_gradient(
    sound_speed: ArrayLike,
    observed: ArrayLike,
    acquisition: Acquisition,
    solver: str = "auto",
    **maps: ArrayLike | None,
) -> tuple[float, NDArray[np.float64]]:
    """J = ½ ‖S − observed‖², over the measured pairs of different elements, and ∂J/∂c.

    Args:
        sound_speed: (N, N) in m/s, indexed `[y, x]`.
        observed: Complex, `[frequency, source, receiver]`. NaN and masked entries were not
            measured, and count for nothing.
        acquisition: The scanner, its frequencies and the grid.
        solver: `auto`, `petsc` or `frontal`.
        **maps: `attenuation` and `density`, as in `simulate`.

    Returns:
        J, and its gradient, (N, N) per m/s. Nodes outside the acquisition's region count as
        known, and get zero.
    """
    measured = measured_signals(observed, acquisition)
    check_map(sound_speed, acquisition, **maps)
    medium, misfits = Medium.of(sound_speed, acquisition, **maps), {}

    def weigh(index: int, signals: Array) -> Array:
        error = np.where(np.isnan(measured[index]), 0, signals - measured[index])
        misfits[index] = float(np.vdot(error, error).real) / 2
        return error.conj()

    indices = [index for index, each in enumerate(measured) if not np.isnan(each).all()]
    simulator = simulator_for(acquisition, solver)
    gradients = loss_gradients(simulator, medium, indices, weigh, [SOUND_SPEED])
    return sum(misfits.values()), gradients[SOUND_SPEED]


def loss_gradients(
    simulator: Simulator,
    medium: Medium,
    frequency_indices: Collection[int],
    weigh: Callable[[int, Array], Array],
    wanted: Collection[Property],
    *,
    whole: bool = False,
) -> dict[Property, Array]:
    """The gradients, each (N, N), of a loss J with dJ = Re Σ R·dS.

    `weigh(frequency index, signals)` gives R, which is (T, M) like the signals. Unless `whole` is
    set, the gradients are zero outside the region.
    """
    acquisition = medium.acquisition
    if not whole and acquisition.positions_m:
        acquisition.region.check_usable()
    layer, inside = acquisition.pml_nodes, whole or acquisition.region.mask()
    totals = {quantity: np.zeros(acquisition.map_shape) for quantity in wanted}
    # Density acts on a rim of nodes that the engines leave out while it is uniform.
    whole = whole or (DENSITY in wanted and not medium.varies(DENSITY))
    with simulator.on_one_thread():
        for index in frequency_indices:
            sensitivity = simulator.sensitivity(medium, index, partial(weigh, index), whole)
            gradients = _pull_back(medium, acquisition.frequencies_hz[index], sensitivity, wanted)
            for quantity, total in totals.items():
                total += gradients[quantity][layer:-layer, layer:-layer]
    return {quantity: np.where(inside, total, 0.0) for quantity, total in totals.items()}


def _pull_back(
    medium: Medium, frequency_hz: float, sensitivity: Array, wanted: Collection[Property]
) -> dict[Property, Array]:
    """Run `stencil_bands` backwards, for dJ = Re Σ sensitivity·d(bands). It is overwritten."""
    acquisition, stencil = medium.acquisition, medium.acquisition.stencil
    kdx, root = medium.radians_per_node(frequency_hz), medium.root_buoyancy()
    per_log_scale: Any = 0.0
    if stencil == "compact" or DENSITY in wanted:
        products = sensitivity * stencil_bands(medium, frequency_hz)
        # An entry is scaled by the nodes at both of its ends.
        for product, offset in zip(products, OFFSETS[stencil], strict=True):
            per_log_scale += product + np.roll(product, offset, axis=(0, 1))
    if stencil == "compact":
        from . import compact_stencil  # It loads Numba.

        gain = compact_stencil.weights(kdx)[2]
        d_cross, d_mass, d_gain = compact_stencil.weight_slopes(kdx)
        scale_bands(sensitivity, gain * root, stencil)
        per_diagonal = sensitivity[0]
        per_kdx = d_cross * _per_cross(sensitivity) - d_mass * per_diagonal
        per_kdx += d_gain / gain * per_log_scale
    else:
        per_diagonal = sensitivity[0] * root**2
        per_kdx = -2 * kdx * per_diagonal
    power = acquisition.attenuation_power
    kdx_per_attenuation = wavenumber(frequency_hz, np.inf, 1.0, power) * acquisition.spacing_m
    gradients = {
        SOUND_SPEED: -per_kdx.real * kdx.real / medium.on_grid(SOUND_SPEED),
        ATTENUATION: (per_kdx * kdx_per_attenuation).real,
    }
    if DENSITY in wanted:
        # Density at the map's edge reaches into the absorbing layer.
        stretch = pml_stretch(acquisition, frequency_hz)[2:-2:2]
        share = (per_diagonal * stretch * stretch[:, None]).real / root
        per_log_root = per_log_scale.real + share * negative_laplacian(root - 1, stencil)
        per_log_root -= root * negative_laplacian(share, stencil)
        gradients[DENSITY] = -per_log_root / (2 * medium.on_grid(DENSITY))
    return gradients


def _per_cross(sensitivity: Array) -> Array:
    """The sensitivity to each node's `cross` weight, which its four cells share."""
    centre, right, down, falling, rising = sensitivity
    per_cell = right[:-1, :-1] + right[1:, :-1] + down[:-1, :-1] + down[:-1, 1:]
    per_cell -= 4 * _cell_means(centre) + falling[:-1, :-1] + rising[:-1, 1:]
    return np.pad(_cell_means(per_cell), 1)


def _cell_means(values: Array) -> Array:
    """The mean over the four corners of each cell."""
    return (values[1:, 1:] + values[1:, :-1] + values[:-1, 1:] + values[:-1, :-1]) / 4
