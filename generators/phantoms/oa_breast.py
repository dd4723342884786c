"""The OA-Breast phantoms of Lou et al. (2017), whose files have no header."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError, import_extra
from ..readers.listing import SourceFile
from .volume import Orientation, Volume

LABELS_FILE_NAME = "mergedphantom.dat"
HDF5_DATASET = "phan"
VOXEL_SIZE_MM = (0.2, 0.2, 0.2)
CASE_SHAPES = {
    "Neg_07_Left": (719, 485, 616),
    "Neg_35_Left": (722, 411, 284),
    "Neg_47_Left": (752, 615, 495),
}
"""In C order. The last axis runs from the nipple to the chest."""


def named_case(file: SourceFile) -> str | None:
    """The case that the file, or else its folder, is named after."""
    path = Path(os.path.abspath(file.path))
    names = (path.stem.lower(), path.parent.name.lower())
    return next((case for name in names for case in CASE_SHAPES if case.lower() in name), None)


def read_dat(file: SourceFile) -> Volume:
    case = named_case(file)
    sizes = {name: math.prod(shape) for name, shape in CASE_SHAPES.items() if case in (name, None)}
    size = os.path.getsize(file.path)
    shape = next((CASE_SHAPES[name] for name in sizes if sizes[name] == size), None)
    if shape is None:
        expected = ", ".join(f"{name} has {count:,}" for name, count in sizes.items())
        raise InputError(f"{file.name} has {size:,} bytes, but OA-Breast's {expected}.")
    area = shape[1] * shape[2]
    return Volume(
        file.name,
        shape,
        lambda index: np.fromfile(file.path, np.uint8, area, offset=index * area).reshape(
            shape[1:]
        ),
        VOXEL_SIZE_MM,
        Orientation((2, 0, 1)),
        "oa-breast",
    )


@contextlib.contextmanager
def open_hdf5(file: SourceFile) -> Iterator[Volume]:
    h5py = import_extra("h5py", "volumes")
    try:
        # The cache holds a layer of chunks, which would otherwise be unpacked for each plane.
        with h5py.File(file.path, "r", locking=False, rdcc_nbytes=32 * 2**20) as store:
            labels = store.get(HDF5_DATASET)
            if not isinstance(labels, h5py.Dataset) or labels.dtype.kind not in "iuf":
                raise InputError(f"{file.name} has no numeric dataset {HDF5_DATASET!r}.")
            orientation = _orientation_of(file, labels.shape or ())
            yield Volume(
                file.name, labels.shape, labels.__getitem__, VOXEL_SIZE_MM, orientation, "oa-breast"
            )
    except OSError as error:
        raise InputError(f"{file.name} cannot be read as HDF5 ({error}).") from error


def _orientation_of(file: SourceFile, shape: tuple[int, ...]) -> Orientation:
    """Each case's three lengths differ, so the shape tells the order of the axes."""
    for down, across, coronal in CASE_SHAPES.values():
        if sorted(shape) == sorted((down, across, coronal)):
            return Orientation(tuple(map(shape.index, (coronal, down, across))))
    expected = ", ".join(f"{case} {shape}" for case, shape in CASE_SHAPES.items())
    raise InputError(
        f"{file.name} has the shape {shape}, and OA-Breast's are, in any order: {expected}."
    )
