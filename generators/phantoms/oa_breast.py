"""The OA-Breast phantoms of Lou et al. (2017), whose files have no header."""

import math
import os
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError
from ..readers.listing import SourceFile
from .volume import Orientation, Volume

HDF5_DATASET = "phan"
VOXEL_SIZE_MM = (0.2, 0.2, 0.2)
CASE_SHAPES = {
    "Neg_07_Left": (719, 485, 616),
    "Neg_35_Left": (722, 411, 284),
    "Neg_47_Left": (752, 615, 495),
}
"""In C order. The last axis runs from the nipple to the chest."""


def holds_labels(file: SourceFile) -> bool:
    """For a `.dat` file. The MRI scans beside a case's labels have the same suffix."""
    return Path(file.path).stem.lower() in map(str.lower, ("MergedPhantom", *CASE_SHAPES))


def read_dat(file: SourceFile) -> Volume:
    """The file's size tells which case it is."""
    size, shapes = os.path.getsize(file.path), {math.prod(s): s for s in CASE_SHAPES.values()}
    if not (shape := shapes.get(size)):
        expected = ", ".join(f"{name} has {math.prod(own):,}" for name, own in CASE_SHAPES.items())
        raise InputError(f"{file.name} has {size:,} bytes, but OA-Breast's {expected}.")
    labels = np.fromfile(file.path, np.uint8).reshape(shape)
    volume = Volume(file, labels, VOXEL_SIZE_MM)
    volume.orientation = orientation_of(shape)
    return volume


def orientation_of(shape: tuple[int, ...]) -> Orientation | None:
    """Each case's three lengths differ, so a case's shape tells the order of its axes."""
    for down, across, coronal in CASE_SHAPES.values():
        if sorted(shape) == sorted((down, across, coronal)):
            return Orientation(tuple(map(shape.index, (coronal, down, across))))
    return None
