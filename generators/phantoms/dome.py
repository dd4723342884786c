"""The outer shape of a procedural breast.

A place in a coronal plane is the complex number x + iy, in mm from the breast's axis. A depth is
in mm along that axis, from the tip to the chest. Places and depths broadcast against each other.
"""

from typing import Any

import numpy as np

ANGLES = np.linspace(-np.pi, np.pi, 2048, endpoint=False, dtype=np.float32)


def towards(table: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The values at any angles of a table that holds one for each of `ANGLES`."""
    return table.take(((angles / (2 * np.pi) + 0.5) * len(ANGLES)).astype(int), mode="wrap")


class Dome:
    """Its sections are convex, rounder towards the tip, and centred on the axis."""

    def __init__(self, rng: np.random.Generator, width_mm: float) -> None:
        # An outline r(θ) = 1/u is convex where u + u″ > 0. So draw that, and solve for u.
        orders = np.arange(2, len(ANGLES) // 2 + 1)
        strengths = rng.normal((0.45, 0, 0, 0, 0), (0.25, 0.45, 0.3, 0.2, 0.2))
        bend = np.exp(strengths @ np.cos(np.outer(orders[:5], ANGLES) + rng.uniform(0, 7, (5, 1))))
        u = np.fft.irfft(np.fft.rfft(bend / bend.mean()) * np.r_[1, 0, 1 / (1 - orders**2)])
        # Adding a cosine keeps u + u″, and draws the farthest point in, until it is centred.
        for step in 0.15 * 0.85 ** np.arange(24):
            u += step * np.cos(ANGLES - ANGLES[u.argmin()])
        slope = np.gradient(u, ANGLES[1] - ANGLES[0])
        self.flattening = ((u + 1j * slope) / u.min() - 1).astype(np.complex64)
        """At each of `ANGLES`, the enclosing circle's radius over the outline's at the chest, less
        1. The imaginary part is its derivative."""
        self.width_mm, self.length_mm = width_mm, width_mm * rng.uniform(0.5, 0.85)
        self.fullness = rng.uniform(1.4, 2.4)
        """2 gives half an ellipsoid, 1 a paraboloid."""

    def diameter_mm(self, depth_mm: Any) -> Any:
        """Of the circle about the axis that just holds the section."""
        return self.width_mm * (1 - (1 - depth_mm / self.length_mm) ** self.fullness) ** 0.5

    def narrowing(self, places: np.ndarray, depth_mm: Any) -> np.ndarray:
        """That circle's radius over the outline's, towards each place, plus i times its slope."""
        return 1 + towards(self.flattening, np.angle(places)) * (1 + depth_mm / self.length_mm) / 2

    def under_surface_mm(self, places: np.ndarray, depth_mm: Any) -> np.ndarray:
        """The distance from the surface in three dimensions, to first order. Outside it is < 0."""
        narrowing, behind = self.narrowing(places, depth_mm), 1 - depth_mm / self.length_mm
        across = np.abs(places) * narrowing.real * (2 / self.width_mm)
        sideways = across * np.abs(narrowing) * (4 / self.width_mm)
        forwards = self.fullness * behind ** (self.fullness - 1) / self.length_mm
        return (1 - across**2 - behind**self.fullness) / (np.hypot(sideways, forwards) + 1e-6)
