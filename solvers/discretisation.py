"""The discrete system that every engine solves: A p = W, and the signals Wᵀ p.

A is −dx²·(∇² + k²) on the map and its absorbing layer, with nodes numbered row by row. It is
complex symmetric. Column m of W spreads element m over the nodes around it.
"""

import numpy as np
from scipy import sparse

from ..schemas import Acquisition
from ..schemas.acquisition import ELEMENT_HALF_WIDTH_NODES
from .medium import Array, as_stored

KAISER_BETA = 6.31
PML_DAMPING = 16.0
"""3/2 of the nepers that a wave at normal incidence loses in the layer and back."""
FITTED_ANGLES = (np.pi / 16, 3 * np.pi / 16)


def padded_size(acquisition: Acquisition) -> int:
    return acquisition.grid_size + 2 * acquisition.pml_nodes


def element_weights(acquisition: Acquisition) -> sparse.csr_array:
    """W, shape (nodes, M): a Kaiser-windowed sinc along each axis, at the true position."""
    size, half_width = padded_size(acquisition), ELEMENT_HALF_WIDTH_NODES
    position = acquisition.element_positions_m() / acquisition.spacing_m + (size - 1) / 2
    nodes = np.floor(position).astype(int)[..., None] + np.arange(1 - half_width, half_width + 1)
    offset = nodes - position[..., None]
    window = np.i0(KAISER_BETA * np.sqrt(1 - (offset / half_width) ** 2)) / np.i0(KAISER_BETA)
    along = np.sinc(offset) * window
    weights = along[:, 1, :, None] * along[:, 0, None, :]
    rows = nodes[:, 1, :, None] * size + nodes[:, 0, None, :]
    columns = np.repeat(np.arange(len(position)), rows[0].size)
    return sparse.csr_array((weights.ravel(), (rows.ravel(), columns)), (size**2, len(position)))


def system_matrix(acquisition: Acquisition, frequency_hz: float, kdx: Array) -> sparse.csr_array:
    """A, for the wavenumbers `kdx` of `Medium.radians_per_node`."""
    size = padded_size(acquisition)
    at_nodes = _stretch(acquisition, frequency_hz, np.arange(size))
    between = _stretch(acquisition, frequency_hz, np.arange(size + 1) - 0.5)
    volume = np.outer(at_nodes, at_nodes)
    step = _difference(size, 1)
    second = _weighted_square(step, 1 / between)
    if acquisition.stencil == "fourth-order":
        around = _stretch(acquisition, frequency_hz, np.arange(size + 2) - 1.0)
        second = 4 / 3 * second - _weighted_square(_difference(size, 2), 1 / around) / 12
        return sparse.csr_array(_laplacian(second, at_nodes) - _diagonal(volume * kdx**2))
    cross, mass, gain = compact_weights(kdx)
    cross_term = _weighted_square(
        sparse.kron(step, step), cell_means(np.pad(cross, 1, "edge")) / np.outer(between, between)
    )
    unscaled = _laplacian(second, at_nodes) - cross_term - _diagonal(volume * mass)
    return sparse.csr_array(_diagonal(gain) @ unscaled @ _diagonal(gain))


def compact_weights(kdx: Array) -> tuple[Array, Array, Array]:
    """The nine-point stencil's weights: its symbol is gain²·(X + Y − cross·X·Y − mass).

    Here X = 4 sin²(ξ/2) and Y = 4 sin²(η/2). `cross` and `mass` make the symbol vanish for waves
    of the true wavelength at two angles (Babuška's quasi-stabilised weights). `gain` gives it the
    true slope there, 2·k·dx, and so gives the waves their true amplitude.
    """
    phases = [(kdx * np.cos(angle), kdx * np.sin(angle)) for angle in FITTED_ANGLES]
    squares = [(4 * np.sin(xi / 2) ** 2, 4 * np.sin(eta / 2) ** 2) for xi, eta in phases]
    (x1, y1), (x2, y2) = squares
    cross = (x1 + y1 - x2 - y2) / (x1 * y1 - x2 * y2)
    slope = sum(
        xi * np.sin(xi) * (1 - cross * y) + eta * np.sin(eta) * (1 - cross * x)
        for (xi, eta), (x, y) in zip(phases, squares, strict=True)
    )
    return cross, x1 + y1 - cross * x1 * y1, kdx * np.sqrt(2 / slope)


def cell_means(values: Array) -> Array:
    """The mean over the four corners of each cell."""
    return (values[1:, 1:] + values[1:, :-1] + values[:-1, 1:] + values[:-1, :-1]) / 4


def _stretch(acquisition: Acquisition, frequency_hz: float, position: Array) -> Array:
    layer = acquisition.pml_nodes
    centre = (padded_size(acquisition) - 1) / 2
    depth = np.maximum(np.abs(position - centre) - acquisition.grid_size / 2, 0) / layer
    kdx = 2 * np.pi * frequency_hz / as_stored(acquisition.water_speed_m_s) * acquisition.spacing_m
    return 1 + 1j * PML_DAMPING / (kdx * layer) * depth**2


def _difference(size: int, span: int) -> sparse.dia_array:
    """p[j] − p[j − span], with p = 0 beyond both ends."""
    return sparse.diags_array([1.0, -1.0], offsets=[0, -span], shape=(size + span, size))


def _diagonal(values: Array) -> sparse.dia_array:
    return sparse.diags_array(values.ravel())


def _weighted_square(operator: sparse.sparray, weights: Array) -> sparse.sparray:
    return operator.T @ _diagonal(weights) @ operator


def _laplacian(second: sparse.sparray, stretch: Array) -> sparse.sparray:
    return sparse.kron(_diagonal(stretch), second) + sparse.kron(second, _diagonal(stretch))
