"""Checking a user's maps, and bringing them onto the acquisition's grid."""

import functools

import numpy as np
from scipy import sparse

from ...schemas import Acquisition, InputError
from ...schemas.errors import naming
from ...schemas.medium import SOUND_SPEED, Property
from ...solvers.checks import check_map, finite_range
from ..readers.pixel_sizes import Sizes
from .mixing import Map, Medium, averaged

WATER_TOLERANCE = 1e-5
"""A background that differs from water by less than this share is water, rounded."""
SLOWEST_BACKGROUND = 0.8
"""As a share of water's speed. Soft tissue's speed is above this, and its density below."""


def checked_on_grid(name: str, maps: Medium, pixel_mm: Sizes, acquisition: Acquisition) -> Medium:
    """`on_grid`, for maps whose values are plausible and can be solved."""
    for quantity, values in maps.items():
        with naming(name):
            least, most = finite_range(quantity, values)
        if least < quantity.minimum or most > quantity.maximum:
            raise InputError(
                f"{name} holds values from {least:g} to {most:g}, and {quantity.label} must lie "
                f"from {quantity.minimum:g} to {quantity.maximum:g} {quantity.unit}. Convert any "
                "other unit, such as km/s, and give the background the value of water. For labels "
                "of tissues, run `sonoset generate phantoms`."
            )
    edge = np.median(maps[SOUND_SPEED][[0, -1]])
    maps = on_grid(name, maps, pixel_mm, acquisition)
    with naming(name):
        check_map(acquisition=acquisition, **{q.name: own for q, own in maps.items()})
    if edge < SLOWEST_BACKGROUND * acquisition.water_speed_m_s:
        raise InputError(
            f"{name} is about {edge:.4g} at its edge, far below water's speed. If it is a density, "
            "save it as NAME_density beside NAME. Otherwise set acquisition.water_speed_m_s."
        )
    return maps


def on_grid(name: str, maps: Medium, pixel_mm: Sizes, acquisition: Acquisition) -> Medium:
    """The maps centred on the grid, shape (N, N), with water around them. Only water is cut off."""
    if pixel_mm is None:
        return maps
    shape = next(iter(maps.values())).shape
    size, spacing_mm = acquisition.grid_size, acquisition.spacing_m * 1e3
    down, across = (_weights(shape[axis], pixel_mm[axis], size, spacing_mm) for axis in (0, 1))
    extent_mm = np.multiply(shape, pixel_mm)
    is_small = bool(extent_mm.min() < (size - 1) * spacing_mm)
    maps = {q: _in_water(name, q, maps[q], q.in_water(acquisition), is_small) for q in maps}

    is_cut = (down.sum(axis=0) == 0)[:, None] | (across.sum(axis=0) == 0)
    if not is_water(maps, is_cut, acquisition):
        raise InputError(
            f"{name} is {extent_mm[1]:.4g} × {extent_mm[0]:.4g} mm, and more than water would be "
            f"cut off by the grid of {size * spacing_mm:.4g} mm. Check its pixel size, or choose a "
            "larger scanner, as with --preset ring220."
        )
    return averaged(maps, lambda values: (across @ (down @ values).T).T, acquisition)


def is_water(maps: Medium, where: np.ndarray, acquisition: Acquisition) -> bool:
    """Whether every property has exactly water's value at these pixels."""
    return all((own[where] == np.float32(q.in_water(acquisition))).all() for q, own in maps.items())


def _in_water(name: str, quantity: Property, values: Map, water: float, is_small: bool) -> Map:
    """Round a uniform border to water. If the map is smaller than the grid, it must be near it."""
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    background = border[0]
    if background == water or (border != background).any():
        return values
    if abs(background - water) <= WATER_TOLERANCE * water:
        return np.where(values == background, water, values)
    if is_small:
        raise InputError(
            f"The background of {name} is {background:.7g} {quantity.unit}, and the water around "
            f"it would be {water:g}, so waves would reflect at its edge. In a recipe, set "
            f"acquisition.{quantity.water_field} = {background:.7g}."
        )
    return values


@functools.lru_cache(8)
def _weights(pixels: int, pixel_mm: float, nodes: int, spacing_mm: float) -> sparse.csr_array:
    """The share of each pixel in each node along one axis, as a sparse (nodes, pixels) matrix.

    A node takes the mean over its cell, or over one pixel's width if that is more. The second is
    linear interpolation.
    """
    width = max(1.0, spacing_mm / pixel_mm)
    centres = (np.arange(nodes)[:, None] - (nodes - 1) / 2) * (spacing_mm / pixel_mm)
    starts = centres + (pixels - width) / 2
    columns = np.floor(starts) + np.arange(np.ceil(width) + 1)
    overlaps = np.minimum(columns + 1, starts + width) - np.maximum(columns, starts)
    rows, places = np.nonzero((overlaps > 1e-6) & (columns >= 0) & (columns < pixels))
    entries = overlaps[rows, places] / width, (rows, columns[rows, places].astype(int))
    return sparse.csr_array(entries, shape=(nodes, pixels))
