"""Reading each format of label volume or label image."""

from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np
from PIL import Image, ImageSequence
from scipy.optimize import linear_sum_assignment

from ...schemas import InputError, PhantomsRecipe
from ...schemas.errors import unreadable_as
from ..readers.arrays import list_arrays, the_only
from ..readers.listing import SourceFile
from ..readers.medical_images import DAMAGED, MEDICAL_SUFFIXES, MedicalImage
from ..readers.pixel_sizes import stated_grid
from . import oa_breast
from .volume import Orientation, Volume, check_volume_size

PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".bmp")
PACKED_SUFFIXES = (".npz", ".mat")
LABEL_ARRAYS = (oa_breast.HDF5_DATASET, "labels")

Segment = tuple[int, int]
"""The layer and the value under which 3D Slicer stores one."""


def read_volume(file: SourceFile, recipe: PhantomsRecipe) -> Volume:
    path = file.path.lower()
    if path.endswith(".dat"):
        return oa_breast.read_dat(file)
    if path.endswith(PICTURE_SUFFIXES):
        return _read_picture(file)
    return _read_medical(file) if path.endswith(MEDICAL_SUFFIXES) else _read_array(file, recipe)


def _read_array(file: SourceFile, recipe: PhantomsRecipe) -> Volume:
    """The array called `phan` or `labels`, or else the only volume or image."""
    arrays = list_arrays(file)
    grids = [each for each in arrays.values() if each.is_grid]
    named = [each for each in grids if each.name.rpartition("/")[2].lower() in LABEL_ARRAYS]
    request = f"{file.name} must hold one label volume or image, or call one of several `labels`."
    array = the_only(named or grids, arrays, request)
    check_volume_size(file.name, array.shape)
    if array.name == oa_breast.HDF5_DATASET and oa_breast.orientation_of(array.shape):
        return Volume(file, array.read(), oa_breast.VOXEL_SIZE_MM)
    axes = [axis for axis, length in enumerate(array.shape) if length > 1]
    sizes = None if recipe.voxel_size_mm else stated_grid(array, axes, recipe.pixel_size_mm)[1]
    return Volume(file, array.read(), sizes)


def _read_picture(file: SourceFile) -> Volume:
    """The grey values or palette indices. The pages of a TIFF file are the slices of a volume."""
    with open(file.path, "rb") as stream, unreadable_as(f"{file.name} {DAMAGED}"):
        image = Image.open(stream, formats=("PNG", "TIFF", "BMP"))
        shape = (getattr(image, "n_frames", 1), image.height, image.width)
        check_volume_size(file.name, shape, len(image.getbands()))
        labels = np.stack([np.asarray(page) for page in ImageSequence.Iterator(image)])
    if labels.ndim == 4:
        colours = labels[..., : 3 if labels.shape[-1] > 2 else 1]
        if (colours != colours[..., :1]).any():
            raise InputError(
                f"{file.name} is in colour. Save it with one whole number in each pixel, as a "
                "grey or a palette image."
            )
        labels = labels[..., 0]
    return Volume(file, labels.astype(np.uint8) if labels.dtype == bool else labels)


def _read_medical(file: SourceFile) -> Volume:
    image = MedicalImage(file)
    with unreadable_as(f"{file.name} {DAMAGED}"):
        segments = dict(_slicer_segments(image.metadata))
    labels, names = image.values, {value: name for (_, value), name in segments.items()}
    if labels.ndim > len(image.direction):
        if not file.path.lower().endswith((".nrrd", ".nhdr")):
            raise InputError(f"{file.name} has several values in a voxel, not one label.")
        labels, names = _merge_layers(file.name, labels, segments)
    sizes = image.spacing_mm and tuple(compress(image.spacing_mm, np.greater(labels.shape, 1)))
    volume = Volume(file, labels, sizes)
    volume.label_names = names
    # A NIfTI file stores whole numbers and a scale, which moves a label by up to half a step.
    step = abs(float(image.metadata.get("scl_slope", 1)))
    volume.tolerance += step / 2 if step < 1 else 0
    volume.orientation = _orientation_of(image.direction) if labels.ndim == 3 else None
    return volume


def _slicer_segments(metadata: Mapping[str, str]) -> Iterator[tuple[Segment, str]]:
    """The name of each of 3D Slicer's segments, in the order of its list."""
    for number in range(len(metadata)):
        if (name := metadata.get(f"Segment{number}_Name")) is not None:
            layer = int(metadata.get(f"Segment{number}_Layer", number))
            yield (layer, int(metadata.get(f"Segment{number}_LabelValue", 1))), name


def _merge_layers(
    name: str, layers: np.ndarray, segments: Mapping[Segment, str]
) -> tuple[np.ndarray, dict[int, str]]:
    """Flatten the layers in which Slicer stores segments that overlap. The smaller segment wins.

    Slicer counts from 1 again in each layer. Where that repeats a value, each segment takes its
    place in the list, provided that the first layer's values are already those places.
    """
    sizes: dict[Segment, np.intp] = {}
    for layer in range(layers.shape[-1]):
        values, counts = np.unique_counts(layers[..., layer])
        sizes |= {(layer, int(value)): n for value, n in zip(values, counts, strict=True) if value}
    labels = {segment: segment[1] for segment in sizes}
    if len(set(labels.values())) < len(labels):
        labels = {segment: place for place, segment in enumerate(segments, 1)}
    moves_first_layer = any(value != label for (layer, value), label in labels.items() if not layer)
    if moves_first_layer or sizes.keys() - labels.keys():
        raise InputError(
            f"{name} has {layers.shape[-1]} layers of segments, which use the same numbers. In 3D "
            "Slicer's Data module, right-click the segmentation, choose \"Export visible segments "
            'to binary labelmap", and save that labelmap.'
        )
    merged = np.zeros(layers.shape[:-1], np.promote_types(layers.dtype, np.uint8))
    for layer, value in sorted(sizes, key=lambda segment: -sizes[segment]):
        merged[layers[..., layer] == value] = labels[layer, value]
    return merged, {labels[segment]: own for segment, own in segments.items() if segment in labels}


def _orientation_of(direction: np.ndarray) -> Orientation:
    """The stored axes nearest to posterior, inferior and left: a view from the front."""
    left, posterior, superior = direction
    cosines = np.array([posterior, -superior, left])
    wanted, axes = linear_sum_assignment(np.abs(cosines), maximize=True)
    return Orientation(tuple(axes.tolist()), tuple((cosines[wanted, axes] < 0).tolist()))
