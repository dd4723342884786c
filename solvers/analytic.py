"""Exact solutions, against which the grid's answers are measured."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..schemas import Acquisition, InputError
from .medium import Array, wavenumber

SAMPLES_PER_CELL_SIDE = 16


def hankel_field(acquisition: Acquisition, points_m: Array | None = None) -> Array:
    """(i/4)·H₀⁽¹⁾(kr) in water, `[frequency, source, point]`; NaN where a point is the source.

    `points_m` holds (x, y) pairs, and is the elements' positions by default.
    """
    sources = acquisition.element_positions_m()
    points = sources if points_m is None else points_m
    distance = np.linalg.norm(sources[:, None] - points[None], axis=-1)
    water = (acquisition.water_speed_m_s, acquisition.water_attenuation_db_cm_mhz)
    k = _wavenumbers(acquisition, *water)
    return 0.25j * special.hankel1(0, k[:, None, None] * distance)


def relative_error(signals: Array, exact: Array) -> float:
    """The complex relative L2 error off the diagonal, with no fitted scale."""
    off = ~np.eye(signals.shape[-1], dtype=bool)
    return float(np.linalg.norm((signals - exact)[..., off]) / np.linalg.norm(exact[..., off]))


@dataclass(frozen=True)
class Disc:
    """A uniform disc in water. `centre_m` is (x, y)."""

    radius_m: float
    speed_m_s: float
    centre_m: tuple[float, float] = (0.0, 0.0)
    attenuation_db_cm_mhz: float = 0.0

    def maps(self, acquisition: Acquisition) -> tuple[Array, Array]:
        """Sound speed and attenuation, with 1/c² and α/c averaged over each cell."""
        share, water_speed = self._share_of_cells(acquisition), acquisition.water_speed_m_s
        water_attenuation = acquisition.water_attenuation_db_cm_mhz
        speed = (share / self.speed_m_s**2 + (1 - share) / water_speed**2) ** -0.5
        attenuation = speed * (
            share * self.attenuation_db_cm_mhz / self.speed_m_s
            + (1 - share) * water_attenuation / water_speed
        )
        return np.where(share, speed, water_speed), np.where(share, attenuation, water_attenuation)

    def scattered_field(self, acquisition: Acquisition, points_m: Array | None = None) -> Array:
        """The series solution, `[frequency, source, point]`, at points outside the disc."""
        sources = acquisition.element_positions_m()
        points = sources if points_m is None else points_m
        offsets = [(places - self.centre_m) @ [1, 1j] for places in (sources, points)]
        nearest = min(np.abs(offset).min() for offset in offsets)
        if nearest <= self.radius_m:
            raise InputError("the series holds only for elements and points outside the disc")
        water = (acquisition.water_speed_m_s, acquisition.water_attenuation_db_cm_mhz)
        outside = _wavenumbers(acquisition, *water)
        inside = _wavenumbers(acquisition, self.speed_m_s, self.attenuation_db_cm_mhz)
        fields = []
        for k, k_disc in zip(outside, inside, strict=True):
            size = max(abs(k), abs(k_disc)) * self.radius_m
            highest = math.ceil(size + 4 * size ** (1 / 3) + 12)
            orders = np.arange(-highest, highest + 1)
            sent, received = (
                special.hankel1(orders, k * np.abs(offset)[:, None])
                * np.exp(sign * 1j * orders * np.angle(offset)[:, None])
                for sign, offset in zip((-1, 1), offsets, strict=True)
            )
            fields.append(0.25j * (sent * self._coefficients(orders, k, k_disc)) @ received.T)
        return np.stack(fields)

    def _coefficients(self, orders: Array, k: complex, k_disc: complex) -> Array:
        """What makes the pressure and its radial slope continuous at the disc's edge."""
        edge, inner_edge = k * self.radius_m, k_disc * self.radius_m
        value, slope = special.jv(orders, inner_edge), k_disc * special.jvp(orders, inner_edge)
        standing = slope * special.jv(orders, edge) - value * k * special.jvp(orders, edge)
        outgoing = slope * special.hankel1(orders, edge) - value * k * special.h1vp(orders, edge)
        return -standing / outgoing

    def _share_of_cells(self, acquisition: Acquisition) -> Array:
        nodes, spacing = acquisition.node_coordinates_m(), acquisition.spacing_m
        x, y = nodes[None, :] - self.centre_m[0], nodes[:, None] - self.centre_m[1]
        share = np.zeros(acquisition.map_shape)
        for step in (np.arange(SAMPLES_PER_CELL_SIDE) + 0.5) / SAMPLES_PER_CELL_SIDE - 0.5:
            half_chord = np.sqrt(np.maximum(self.radius_m**2 - (y + step * spacing) ** 2, 0))
            left, right = ((end - x) / spacing for end in (-half_chord, half_chord))
            share += np.clip(right, -0.5, 0.5) - np.clip(left, -0.5, 0.5)
        return share / SAMPLES_PER_CELL_SIDE


def _wavenumbers(acquisition: Acquisition, speed_m_s: float, attenuation: float) -> Array:
    frequencies, power = acquisition.frequencies_hz, acquisition.attenuation_power
    return np.array([wavenumber(each, speed_m_s, attenuation, power) for each in frequencies])
