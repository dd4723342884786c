"""The nine-point stencil, whose weights are fitted to each node's wavenumber.

Its symbol is gain²·(X + Y − cross·X·Y − mass), with X = 4 sin²(ξ/2) and Y = 4 sin²(η/2). `cross`
and `mass` make it vanish for waves of the true wavelength at two angles (Babuška's quasi-stabilised
weights). `gain` gives it the true slope there, 2·k·dx, and so gives the waves their true amplitude.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .frontal.compilation import kernel
from .medium import Array

FITTED_ANGLES = (np.pi / 16, 3 * np.pi / 16)
SERIES_TERMS = 24
SERIES_RADIUS = 3.0
"""Above |k·dx|² for the slowest and most damped waves that the checks accept."""


def exact_weights(kdx: Array) -> tuple[Array, Array, Array]:
    """`cross`, `mass` and `gain` in closed form. `weights` gives the same many times faster."""
    phases = [(kdx * np.cos(angle), kdx * np.sin(angle)) for angle in FITTED_ANGLES]
    squares = [(4 * np.sin(xi / 2) ** 2, 4 * np.sin(eta / 2) ** 2) for xi, eta in phases]
    (x1, y1), (x2, y2) = squares
    cross = (x1 + y1 - x2 - y2) / (x1 * y1 - x2 * y2)
    slope = sum(
        xi * np.sin(xi) * (1 - cross * y) + eta * np.sin(eta) * (1 - cross * x)
        for (xi, eta), (x, y) in zip(phases, squares, strict=True)
    )
    return cross, x1 + y1 - cross * x1 * y1, np.sqrt(2 * kdx**2 / slope)


def weights(kdx: Array) -> Array:
    """`cross`, `mass` and `gain`, shape (3, n, n), from their power series in (k·dx)²."""
    return _polynomials(kdx * kdx, _series())


def weight_slopes(kdx: Array) -> Array:
    """The derivatives of `weights` with respect to k·dx."""
    slopes = _polynomials(kdx * kdx, np.polynomial.polynomial.polyder(_series(), axis=1))
    slopes *= 2 * kdx
    return slopes


def bands(cross: Array, mass: Array, scale: Array, stretch: Array) -> Array:
    """The stencil's five bands, (5, n, n), with their rows and columns multiplied by `scale`."""
    result = np.empty((5, *mass.shape), np.result_type(mass, stretch))
    _fill_bands(cross, mass, scale, stretch[2:-2:2].copy(), 1 / stretch[1::2], result)
    return result


@cache
def _series() -> Array:
    """Taylor coefficients, (3, terms), by Cauchy's integral round a circle."""
    points = 8 * SERIES_TERMS
    circle = SERIES_RADIUS * np.exp(2j * np.pi * np.arange(points) / points)
    scaled = np.fft.fft(exact_weights(np.sqrt(circle))).real[:, :SERIES_TERMS] / points
    series = scaled / SERIES_RADIUS ** np.arange(SERIES_TERMS)
    series[1, 0] = 0  # Rounding here would swamp the mass of a very long wave.
    return series


def _polynomials(argument: Array, coefficients: Array) -> Array:
    values = np.empty((len(coefficients), *argument.shape), argument.dtype)
    _horner(argument, np.ascontiguousarray(coefficients), values)
    return values


def _real_or_complex(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a kernel for the types of its arrays, when it is first called with them."""
    from numba import typeof  # After `kernel`, whose import explains a Numba that cannot load.

    for_types: Any = cache(lambda *types: kernel(*types)(function))
    return lambda *arrays: for_types(*map(typeof, arrays))(*arrays)


@_real_or_complex
def _horner(argument: Array, coefficients: Array, values: Array) -> None:
    for y in range(len(argument)):
        for which in range(len(coefficients)):
            row, z = values[which, y], argument[y]
            row[:] = 0
            for coefficient in coefficients[which, ::-1]:
                for x in range(len(row)):
                    row[x] = row[x] * z[x] + coefficient


@_real_or_complex
def _fill_bands(
    cross: Array, mass: Array, scale: Array, at_nodes: Array, between: Array, result: Array
) -> None:
    """`at_nodes` is the layer's stretch, and `between` its inverse before and after each node."""
    size = len(mass)
    cells = np.empty((2, size + 1), result.dtype)
    for y in range(-1, size):
        # The cells above and below this row of nodes. Past the grid, its edge is repeated.
        above, below = cells[y % 2], cells[(y + 1) % 2]
        top, bottom = max(y, 0), min(y + 1, size - 1)
        for x in range(size + 1):
            left, right = max(x - 1, 0), min(x, size - 1)
            corners = (
                cross[top, left] + cross[top, right] + cross[bottom, left] + cross[bottom, right]
            )
            below[x] = 0.25 * corners * between[y + 1] * between[x]
        for x in range(size if y >= 0 else 0):
            left, right, own = max(x - 1, 0), min(x + 1, size - 1), scale[y, x]
            centre = at_nodes[y] * (between[x] + between[x + 1] - at_nodes[x] * mass[y, x])
            centre += at_nodes[x] * (between[y] + between[y + 1])
            across = above[x + 1] + below[x + 1] - at_nodes[y] * between[x + 1]
            down = below[x] + below[x + 1] - at_nodes[x] * between[y + 1]
            result[0, y, x] = (
                own * own * (centre - above[x] - above[x + 1] - below[x] - below[x + 1])
            )
            result[1, y, x] = own * scale[y, right] * across
            result[2, y, x] = own * scale[bottom, x] * down
            result[3, y, x] = -own * scale[bottom, right] * below[x + 1]
            result[4, y, x] = -own * scale[bottom, left] * below[x]
