"""A label volume, and its slices along any axis."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...schemas.errors import InputError, check_limit
from ...schemas.labels import MAX_LABEL, MIN_LABEL
from ..readers.listing import SourceFile
from ..readers.pixel_sizes import Sizes

MAX_EDGE_VOXELS = 4096
MAX_VOLUME_BYTES = 2 * 2**30
SLAB_SLICES = 16
"""So many slices are copied at once, since one alone may use a byte of each cache line."""
IF_NOT_LABELS = "Leave a scan out with --exclude. For sound speeds, run `sonoset generate maps`."


class Orientation(NamedTuple):
    axes: tuple[int, ...]
    """The array's axes that run from nipple to chest, down a map, and across it."""
    backwards: tuple[bool, ...] = (False, False, False)
    """Which of those three are stored the other way round."""


class Volume:
    """A label image is a volume of one slice."""

    def __init__(self, file: SourceFile, values: np.ndarray, sizes_mm: Sizes = None) -> None:
        """`sizes_mm` are a voxel's, along the two or three axes that are longer than one."""
        check_volume_size(file.name, values.shape)
        self.file = file
        self.name = file.name
        self.values = values if values.ndim == 3 else np.array(values.squeeze(), ndmin=3, copy=None)
        """With three axes, in the order in which NumPy shows them to the user."""
        is_long = np.greater(self.values.shape, 1)
        self.is_image = not is_long.all()
        self.voxel_size_mm = sizes_mm and tuple(sizes_mm[n - 1] for n in is_long.cumsum())
        """Along all three axes. An image's axis of length one repeats another's size."""
        self.orientation: Orientation | None = None
        """As the header or the format states it."""
        self.tolerance = 0.02
        """How far from a whole number a label may lie, as a stored scale can leave it."""
        self.label_names: dict[int, str] = {}
        """What the file calls its labels."""

    def slices(self, orientation: Orientation) -> Iterator[tuple[int, np.ndarray]]:
        """Each slice's index and its labels `[y, x]`, along the first of the orientation's axes."""
        step, down, across = (-1 if backwards else 1 for backwards in orientation.backwards)
        stack = self.values.transpose(orientation.axes)[:, ::down, ::across]
        for start in range(0, len(stack), SLAB_SLICES)[::step]:
            slab = list(enumerate(stack[start : start + SLAB_SLICES].copy("K"), start))
            yield from ((index, self._labels(values)) for index, values in slab[::step])

    def _labels(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind != "f":
            return np.ascontiguousarray(values)
        # The limits do not fit in float16, so their type must count.
        labels = np.rint(values).clip(np.float32(MIN_LABEL), np.float32(MAX_LABEL))
        is_label = np.abs(values - labels) <= self.tolerance
        if not is_label.all():
            raise InputError(
                f"{self.name} holds {values[~is_label][0]:g}, and labels are whole numbers from "
                f"{MIN_LABEL} to {MAX_LABEL}. Resample them by nearest neighbour. {IF_NOT_LABELS}"
            )
        return labels.astype(np.int32, "C")


def check_volume_size(name: str, shape: tuple[int, ...], bytes_per_voxel: int = 1) -> None:
    lengths = [length for length in shape if length != 1]
    if len(lengths) not in (2, 3) or 0 in lengths:
        raise InputError(
            f"{name} has the shape {shape}. A label volume has three axes, and a label image two."
        )
    check_limit(name, max(shape), MAX_EDGE_VOXELS, "voxels along an axis")
    check_limit(name, math.prod(shape) * bytes_per_voxel, MAX_VOLUME_BYTES, "bytes of voxels")
