"""A coarse map from travel times along straight rays, from which waveform inversion can start.

Waveform inversion stalls where a wave arrives more than half a period early or late. Unwrapping the
phase, over frequency or else along the receivers, gives each delay without that ambiguity.
"""

import numpy as np
import scipy
from scipy import sparse

from ..schemas import Acquisition
from .medium import Array

CELLS_ACROSS = 32
SAMPLES_PER_RAY = 3 * CELLS_ACROSS
MAX_RAYS = 20_000
DAMPING = 0.05
"""Pulls cells that few rays cross towards water, relative to the rays of an average cell."""


def straight_ray_maps(
    ratios: Array, frequencies_hz: Array, acquisition: Acquisition
) -> list[Array]:
    """A smooth sound-speed map, (N, N), for each way in which the phase can be unwrapped.

    `ratios` are the signals divided by water's, (F, T, M), with NaN where there are none. The
    frequencies rise.
    """
    delays = [_phase_delays(ratios[0], frequencies_hz[0], acquisition)]
    if np.ptp(frequencies_hz):
        delays.append(_group_delays(ratios, frequencies_hz))
    return [_fit_rays(*each, acquisition) for each in delays]


def _group_delays(ratios: Array, frequencies_hz: Array) -> tuple[Array, Array]:
    """Each pair's delay in seconds, from its phase's slope over frequency, and its weight."""
    distinct, first = np.unique(frequencies_hz, return_index=True)
    steps = np.diff(distinct)
    # Wider steps would be ambiguous sooner, and cannot be summed with the narrow ones.
    narrow = steps < 1.1 * steps.min()
    turns = np.nan_to_num(ratios[first[1:][narrow]] * ratios[first[:-1][narrow]].conj())
    total, size = turns.sum(axis=0), np.abs(turns).sum(axis=0)
    coherence = np.divide(np.abs(total), size, out=np.zeros_like(size), where=size > 0)
    return np.angle(total) / (2 * np.pi * steps[narrow].mean()), coherence**2


def _phase_delays(
    ratios: Array, frequency_hz: float, acquisition: Acquisition
) -> tuple[Array, Array]:
    """The same from one frequency, by unwrapping each source's phase across its fan of rays."""
    positions = acquisition.element_positions_m() @ [1, 1j]
    phases, weights = np.zeros((2, *ratios.shape))
    for source, place in enumerate(positions[acquisition.source_elements()]):
        known = np.flatnonzero(~np.isnan(ratios[source]))
        fan = known[np.argsort(np.angle((positions[known] - place) * -place.conjugate()))]
        phases[source, fan] = unwrapped = np.unwrap(np.angle(ratios[source, fan]))
        # The outermost rays pass through water, so a fan that ends a turn away has slipped.
        weights[source, fan] = np.abs(unwrapped[-1:]) < np.pi
    return phases / (2 * np.pi * frequency_hz), weights


def _fit_rays(delays_s: Array, weights: Array, acquisition: Acquisition) -> Array:
    sources, receivers = np.nonzero(weights)
    chosen = np.random.default_rng(0).permutation(len(sources))[:MAX_RAYS]
    sources, receivers = sources[chosen], receivers[chosen]
    weight, positions = weights[sources, receivers], acquisition.element_positions_m() @ [1, 1j]
    start = positions[acquisition.source_elements()[sources], None]
    path = positions[receivers, None] - start
    points = start + path * (np.arange(SAMPLES_PER_RAY) + 0.5) / SAMPLES_PER_RAY

    radius = acquisition.region.diameter_m / 2
    rays, samples = np.nonzero(np.abs(points) < radius)
    cell_m, crossed = 2 * radius / CELLS_ACROSS, points[rays, samples]
    y, x = (((part + radius) / cell_m).astype(int) for part in (crossed.imag, crossed.real))
    lengths = (weight * np.abs(path[:, 0]) / SAMPLES_PER_RAY)[rays]
    matrix = sparse.csr_array((lengths, (rays, y * CELLS_ACROSS + x)), (len(path), CELLS_ACROSS**2))
    normal = (matrix.T @ matrix).toarray()
    normal += np.eye(len(normal)) * (DAMPING * normal.diagonal().mean() or 1)
    solved = np.linalg.solve(normal, matrix.T @ (weight * delays_s[sources, receivers]))

    cells = (acquisition.node_coordinates_m() + radius) / cell_m - 0.5
    smooth = scipy.ndimage.gaussian_filter(solved.reshape(CELLS_ACROSS, -1), 0.7, mode="constant")
    slowness = scipy.ndimage.map_coordinates(
        smooth, np.meshgrid(cells, cells, indexing="ij"), order=1
    )
    return 1 / (1 / acquisition.water_speed_m_s + slowness * acquisition.region.mask())
