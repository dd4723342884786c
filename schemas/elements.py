"""The geometry of a scanner's elements, from their (x, y) positions, shape (M, 2)."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]


def ring_positions(diameter_m: float, count: int) -> Points:
    """Element m of M lies at the angle 2πm/M from +x towards +y."""
    angles = 2 * np.pi * np.arange(count) / count
    return diameter_m / 2 * np.column_stack([np.cos(angles), np.sin(angles)])


def distances(first: Points, second: Points) -> NDArray[np.float64]:
    """The distance between each of the first points and each of the second, shape (M, K)."""
    return np.abs((first @ [1, 1j])[:, None] - second @ [1, 1j])


def array_tangents(positions: Points) -> Points:
    """A unit vector along the array at each element, shape (M, 2).

    It is the tangent of the circle or line through the element and its two nearest neighbours,
    which is exact for rings, arcs and straight modules. A lone pair face each other.
    """
    points = positions @ [1, 1j]
    neighbours = np.argsort(distances(positions, positions), axis=1, kind="stable")[:, 1:3]
    # Inversion about an element takes its circle to a line that is parallel to the tangent.
    images = 1 / (points[neighbours] - points[:, None]).conj()
    along = images[:, 0] - images[:, 1] if len(points) > 2 else 1j * images[:, 0]
    return np.column_stack([along.real, along.imag]) / np.abs(along)[:, None]


@lru_cache(maxsize=8)
def flattest_echo(positions: tuple[tuple[float, float], ...], half_side: float) -> float:
    """The least cosine of incidence among echoes between elements, off the sides of a square."""
    cosines = []
    for across, along in (np.transpose(positions), np.transpose(positions)[::-1]):
        there_and_back = 2 * half_side - np.abs(across[:, None] + across)
        cosines.append((there_and_back / np.hypot(there_and_back, along[:, None] - along)).min())
    return float(min(cosines))
