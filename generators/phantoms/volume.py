"""A label volume in its file, read a few planes at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError

MAX_EDGE_VOXELS = 4096
MAX_VOLUME_BYTES = 2 * 2**30
SLAB_BYTES = 48 * 2**20


class Orientation(NamedTuple):
    axes: tuple[int, ...]
    """The stored axes that run from nipple to chest, down a map, and across it."""
    backwards: tuple[bool, ...] = (False, False, False)
    """Which of those three are stored the other way round."""


@dataclass(frozen=True)
class Volume:
    name: str
    shape: tuple[int, ...]
    """As stored."""
    plane: Callable[[int], NDArray[Any]]
    """Reads the labels at one index of the first stored axis."""
    voxel_size_mm: tuple[float, ...] | None = None
    orientation: Orientation | None = None
    """As the header or the format states it."""
    table: str | None = None
    """The label table, for a format that has only one; its coronal axis is certain too."""
    numpy_axes: tuple[int, ...] = (0, 1, 2)
    """The stored axis of each axis that its user sees: reversed for Fortran order."""

    def coronal_slices(self, orientation: Orientation) -> Iterator[tuple[int, NDArray[Any]]]:
        """Each slice's index in the file and its labels `[y, x]`, from the nipple to the chest."""
        coronal, down, across = orientation.axes
        steps = [-1 if backwards else 1 for backwards in orientation.backwards]
        for index, labels in self._slices(coronal, steps[0]):
            yield index, (labels if down < across else labels.T)[:: steps[1], :: steps[2]]

    def _slices(self, axis: int, step: int) -> Iterator[tuple[int, NDArray[Any]]]:
        if axis == 0:
            yield from ((index, self.plane(index)) for index in range(self.shape[0])[::step])
            return
        # These slices cut across every stored plane, so each pass over the file fills one slab.
        dtype = self.plane(0).dtype
        slice_shape = (self.shape[0], self.shape[3 - axis])
        count = min(self.shape[axis], 1 + SLAB_BYTES // (math.prod(slice_shape) * dtype.itemsize))
        slab = np.empty((count, *slice_shape), dtype)
        for start in range(0, self.shape[axis], count)[::step]:
            stop = min(start + count, self.shape[axis])
            for row in range(self.shape[0]):
                plane = self.plane(row)
                slab[: stop - start, row] = (plane if axis == 1 else plane.T)[start:stop]
            yield from ((index, slab[index - start].copy()) for index in range(start, stop)[::step])


def check_volume_size(name: str, shape: tuple[int, ...], bytes_per_voxel: int) -> None:
    if len(shape) != 3 or min(shape) < 2:
        raise InputError(f"{name} has the shape {shape}, and a label volume has three axes.")
    if max(shape) > MAX_EDGE_VOXELS or math.prod(shape) * bytes_per_voxel > MAX_VOLUME_BYTES:
        raise InputError(
            f"{name} has the shape {shape}, and the limit on a volume is {MAX_EDGE_VOXELS} voxels "
            f"along an axis and {MAX_VOLUME_BYTES // 2**30} GiB in all."
        )
