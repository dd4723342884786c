"""The part of the grid that a source of maps may fill. Outside it there is water."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

MIN_DIAMETER_NODES = 8


@dataclass(frozen=True)
class Region:
    """A disc at the centre of the grid. `Acquisition.region` gives it.

    Photos are cropped to it, breasts are placed in it, and errors are measured over it. Code that
    fills or scores maps uses the region, and never the elements' positions.
    """

    diameter_m: float
    spacing_m: float
    grid_size: int

    @property
    def diameter_nodes(self) -> float:
        return self.diameter_m / self.spacing_m

    def mask(self) -> NDArray[np.bool_]:
        """The nodes strictly inside the region, shape (N, N)."""
        return _disc(self).copy()

    def check_usable(self) -> None:
        """Raise `InputError` if the region is too small to fill, score or reconstruct."""
        if self.diameter_nodes < MIN_DIAMETER_NODES:
            raise InputError(
                f"The region that maps fill is only {self.diameter_m * 1e3:.3g} mm across, because "
                "the centre of the grid lies at an element, near one, or outside the scanner. "
                "Measure the positions from the centre of the field of view, or set "
                "region_diameter_m."
            )


@lru_cache(maxsize=4)
def _disc(region: Region) -> NDArray[np.bool_]:
    squares = ((np.arange(region.grid_size) - (region.grid_size - 1) / 2) * region.spacing_m) ** 2
    return squares[:, None] + squares[None, :] < (region.diameter_m / 2) ** 2
