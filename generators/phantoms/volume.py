"""A label volume in its file, read a few planes at a time."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...schemas.errors import InputError, check_limit
from ...schemas.labels import MAX_LABEL, MIN_LABEL

MAX_EDGE_VOXELS = 4096
MAX_VOLUME_BYTES = 2 * 2**30
SLAB_BYTES = 48 * 2**20
LABEL_TOLERANCE = 0.02
IF_NOT_LABELS = "Leave a scan out with --exclude. For sound speeds, run `sonoset generate maps`."


class Orientation(NamedTuple):
    axes: tuple[int, ...]
    """The stored axes that run from nipple to chest, down a map, and across it."""
    backwards: tuple[bool, ...] = (False, False, False)
    """Which of those three are stored the other way round."""


@dataclass(frozen=True)
class Volume:
    """A label image is a volume of one slice."""

    name: str
    shape: tuple[int, ...]
    """As stored."""
    read_plane: Callable[[int], np.ndarray]
    """Reads the values at one index of the first stored axis."""
    voxel_size_mm: tuple[float, ...] | None = None
    orientation: Orientation | None = None
    """As the header or the format states it."""
    numpy_axes: tuple[int, ...] = (0, 1, 2)
    """For each stored axis, the one that its user sees. Fortran order reverses them."""
    tolerance: float = LABEL_TOLERANCE
    """How far from a whole number a label may lie, as a stored scale can leave it."""
    label_names: Mapping[int, str] = field(default_factory=dict)
    """What the file calls its labels."""

    @property
    def is_image(self) -> bool:
        return self.shape[0] == 1

    def plane(self, index: int) -> np.ndarray:
        """The labels at one index of the first stored axis."""
        values = self.read_plane(index)
        if values.dtype.kind != "f":
            return values
        # The limits do not fit in float16, so their type must count.
        labels = np.rint(values).clip(np.float32(MIN_LABEL), np.float32(MAX_LABEL))
        is_label = np.abs(values - labels) <= self.tolerance
        if not is_label.all():
            raise InputError(
                f"{self.name} holds {values[~is_label][0]:g}, and labels are whole numbers from "
                f"{MIN_LABEL} to {MAX_LABEL}. Resample them by nearest neighbour. {IF_NOT_LABELS}"
            )
        return labels.astype(np.int32)

    def coronal_slices(self, orientation: Orientation) -> Iterator[tuple[int, np.ndarray]]:
        """Each slice's index in the file and its labels `[y, x]`, from the nipple to the chest."""
        coronal, down, across = orientation.axes
        steps = [-1 if backwards else 1 for backwards in orientation.backwards]
        for index, labels in self._slices(coronal, steps[0]):
            yield index, (labels if down < across else labels.T)[:: steps[1], :: steps[2]]

    def _slices(self, axis: int, step: int) -> Iterator[tuple[int, np.ndarray]]:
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


def check_volume_size(name: str, shape: tuple[int, ...], bytes_per_voxel: int = 1) -> None:
    lengths = [length for length in shape if length != 1]
    if len(lengths) not in (2, 3) or 0 in lengths:
        raise InputError(
            f"{name} has the shape {shape}. A label volume has three axes, and a label image two."
        )
    check_limit(name, max(shape), MAX_EDGE_VOXELS, "voxels along an axis")
    check_limit(name, math.prod(shape) * bytes_per_voxel, MAX_VOLUME_BYTES, "bytes of voxels")
