"""The misfit of a map, and its gradient by the adjoint method.

With P = A⁻¹W, a change dA moves the signals by −Pᵀ dA P. Every receiver is also a source, so the
adjoint fields are mixtures of the forward ones, and take no further solve.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..schemas import Acquisition, InputError
from .discretisation import cell_means, compact_weights, element_weights
from .medium import Array
from .simulator import simulator_for
from .solution import Request, Solution, source_blocks

RELATIVE_STEP = 1e-4


def misfit_and_gradient(
    sound_speed: ArrayLike,
    observed: ArrayLike,
    acquisition: Acquisition,
    solver: str = "auto",
    *,
    attenuation: ArrayLike | None = None,
) -> tuple[float, NDArray[np.float64]]:
    """J = ½ Σ |S − observed|², over the frequencies and all pairs of different elements, and ∂J/∂c.

    `observed` is complex, (F, M, M). The gradient is (N, N), per m/s. It is that of the nodes
    inside the ring; those outside count as known, and get zero.
    """
    observed = np.asarray(observed)
    if observed.shape != acquisition.signal_shape or not np.isfinite(observed).all():
        raise InputError(
            f"the observed signals must be finite and of shape {acquisition.signal_shape}; "
            f"their shape is {observed.shape}"
        )
    simulator = simulator_for(acquisition, solver)
    medium, elements = simulator.medium(sound_speed, attenuation), np.arange(observed.shape[1])
    on_map = (slice(acquisition.pml_nodes, -acquisition.pml_nodes),) * 2
    sensitivity = _compact if acquisition.stencil == "compact" else _fourth_order
    misfit, gradient = 0.0, np.zeros(acquisition.map_shape)
    with simulator.on_one_thread():
        for index, frequency in enumerate(acquisition.frequencies_hz):
            solution = simulator.solve(medium, Request(index, elements, "inside"))
            error = solution.signals - observed[index]
            np.fill_diagonal(error, 0)
            misfit += float(np.vdot(error, error).real) / 2
            kdx = medium.radians_per_node(frequency)
            per_kdx = sensitivity(acquisition, kdx, solution, (error + error.T).conj() / 2)
            gradient -= (per_kdx[on_map] * kdx[on_map].real).real / medium.sound_speed
    return misfit, np.where(acquisition.ring_mask(), gradient, 0.0)


def _fourth_order(acquisition: Acquisition, kdx: Array, solution: Solution, mixing: Array) -> Array:
    """Σ mixing·∂S/∂(k·dx) at each node. Only A's diagonal, −(k·dx)², depends on it."""
    overlap = np.zeros(kdx.size, np.complex128)
    for block in source_blocks(len(mixing), kdx.size):
        adjoint = solution.fields @ mixing[:, block]
        overlap[solution.nodes] += _sum_over_sources(adjoint, solution.fields[:, block])
    return 2 * kdx * overlap.reshape(kdx.shape)


def _compact(acquisition: Acquisition, kdx: Array, solution: Solution, mixing: Array) -> Array:
    """The same, through the nine-point stencil's three weights."""
    gain = compact_weights(kdx)[2]
    above, below = (np.array(compact_weights(kdx * (1 + s * RELATIVE_STEP))) for s in (1, -1))
    d_cross, d_mass, d_gain = (above - below) / (2 * RELATIVE_STEP * kdx)
    weights = element_weights(acquisition)

    def on_grid(fields: Array) -> Array:
        grid = np.zeros((kdx.size, fields.shape[1]), np.complex128)
        grid[solution.nodes] = fields * gain.ravel()[solution.nodes, None]
        return grid.reshape(*kdx.shape, -1)

    def twist(fields: Array) -> Array:
        return np.diff(np.diff(fields, axis=0), axis=1)

    total = np.zeros(kdx.shape, np.complex128)
    for block in source_blocks(len(mixing), kdx.size):
        forward = on_grid(solution.fields[:, block])
        adjoint = on_grid(solution.fields @ mixing[:, block])
        total += d_mass * _sum_over_sources(adjoint, forward)
        total += d_cross * np.pad(cell_means(_sum_over_sources(twist(adjoint), twist(forward))), 1)
        # The gain scales whole rows of A, and A times the forward field is just the source.
        at_sources = weights[:, block].multiply(adjoint.reshape(kdx.size, -1)).sum(axis=1)
        total -= 2 * d_gain / gain**2 * at_sources.reshape(kdx.shape)
    return total


def _sum_over_sources(first: Array, second: Array) -> Array:
    return np.einsum("...s,...s->...", first, second)
