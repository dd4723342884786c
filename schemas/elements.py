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


def encloses_other_centre(positions: Points) -> bool:
    """Whether the elements surround a field of view, and the origin lies outside them.

    That is a ring measured from a corner. A line or a shallow arc surrounds nothing.
    """
    middle = (positions.min(axis=0) + positions.max(axis=0)) / 2
    return (
        _widest_gap_rad(positions - middle) < 2 * np.pi / 3 and _widest_gap_rad(positions) > np.pi
    )


def _widest_gap_rad(positions: Points) -> float:
    """The widest angle that holds no element, as seen from the origin."""
    angles = np.sort(np.angle(positions @ [1, 1j]))
    return float(np.diff(angles, append=angles[0] + 2 * np.pi).max())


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
