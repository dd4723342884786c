"""One breast in one coronal slice, packed small.

Its pixels hold codes: one numbering of roles and tissues, whatever the labels of its volume are.
"""

import zlib
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from ...schemas import PhantomsRecipe
from ...schemas.labels import MAX_LABEL, MIN_LABEL, ROLES
from ...schemas.tissues import STANDARD_TISSUES

Codes = NDArray[np.uint8]

# A recipe lists the standard tissues first, so their codes are the same in every recipe.
_FIRST_NAMES = (*ROLES, *STANDARD_TISSUES)
WATER, CHEST, FAT, SKIN, TUMOR = map(_FIRST_NAMES.index, ("water", "chest", "fat", "skin", "tumor"))
MEASURING_PIXELS = 64


def code_table(table: dict[int, str], recipe: PhantomsRecipe) -> Codes:
    """The code of each label of this table. Negative labels index it from its end."""
    codes = np.zeros(MAX_LABEL - MIN_LABEL + 1, dtype=np.uint8)
    codes[list(table)] = [recipe.code_names.index(each) for each in table.values()]
    return codes


class Section:
    volume: Any = None
    """The `VolumeFacts` of its file, once that has been read to the end."""

    def __init__(self, index: int, codes: Codes, pixel_size: tuple[float, float]) -> None:
        """`pixel_size` is along y and x."""
        self.slice_index, self.shape, self.pixel_size = index, codes.shape, pixel_size
        self.circle = enclosing_circle(codes != WATER, pixel_size)
        """The smallest one around its tissue, in the unit of the voxel size."""
        self.has_tumor = bool((codes == TUMOR).any())
        step = max(1, max(codes.shape) // MEASURING_PIXELS)
        coarse = codes[::step, ::step]
        inside = (coarse != WATER) & (coarse != SKIN)
        self.skin_reach = 1.0
        """How far its skin gets from any other tissue, as a share of its diameter."""
        if inside.any() and self.circle[2]:
            distances = ndimage.distance_transform_edt(~inside, np.multiply(pixel_size, step))
            self.skin_reach = float(distances[coarse != WATER].max()) / (2 * self.circle[2])
        sums = (codes.sum(axis, dtype=np.uint32).astype("<u4") for axis in (0, 1))
        profiles = sorted(min(each.tobytes(), each[::-1].tobytes()) for each in sums)
        self.fingerprint = zlib.crc32(b"".join(profiles))
        """A checksum of the sums of its rows and columns, which flips and quarter turns keep."""
        # Labels come in runs, so this is both faster and smaller than the default search.
        packer = zlib.compressobj(strategy=zlib.Z_RLE)
        self.packed = packer.compress(np.ascontiguousarray(codes).data) + packer.flush()

    @property
    def codes(self) -> Codes:
        return np.frombuffer(zlib.decompress(self.packed), dtype=np.uint8).reshape(self.shape)


def enclosing_circle(mask: np.ndarray, pixel_size: tuple[float, float]) -> tuple[float, ...]:
    """The y, x and radius of the smallest circle around the true pixels' centres."""
    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.r_[mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)]
    ends = np.column_stack([np.tile(rows, 2), columns]) * pixel_size
    bounds = shapely.minimum_bounding_circle(shapely.LineString(ends).convex_hull).bounds
    centre = np.reshape(bounds, (2, 2)).mean(axis=0)
    return *centre.tolist(), float(np.hypot(*(ends - centre).T).max())


def bounding_box(mask: NDArray[np.bool_]) -> tuple[slice, ...]:
    """The rows and the columns that hold the mask's true pixels. Empty if there are none."""
    lines = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    return tuple(slice(int(each[0]), int(each[-1]) + 1) for each in lines if each.size)
