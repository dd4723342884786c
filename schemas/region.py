"""The part of the grid that a source of maps may fill. Outside it there is water."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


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
        squares = ((np.arange(self.grid_size) - (self.grid_size - 1) / 2) * self.spacing_m) ** 2
        return squares[:, None] + squares[None, :] < (self.diameter_m / 2) ** 2
