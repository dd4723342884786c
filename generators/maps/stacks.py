"""A file's map or stack of maps: its axes, its pixel size, and reading it."""

import math
import os

import numpy as np

from ...schemas import InputError, MapsRecipe
from ...schemas.errors import check_limit
from ...schemas.medium import SOUND_SPEED
from ...schemas.recipe import MAX_SPLIT_ROWS
from ..readers.arrays import StoredArray
from ..readers.medical_images import MEDICAL_SUFFIXES
from ..readers.pixel_sizes import Sizes, may_be_default, stated_grid, stated_or_given
from .files import MapFiles, choose_arrays
from .mixing import Map, Medium

MAX_SCATTERED_STACK_BYTES = 128 * 2**20
MAX_MAP_PIXELS = 8192**2


class MapStack:
    """One medium or a stack of them, with an array of the same shape for each property."""

    def __init__(self, files: MapFiles, recipe: MapsRecipe) -> None:
        """Choose the arrays of one medium's files, and check their shape and pixel size."""
        self.arrays, self.name = choose_arrays(files, recipe.array_names), files[SOUND_SPEED].name
        speed = self.arrays[SOUND_SPEED]
        for array in self.arrays.values():
            if array.shape != speed.shape:
                raise InputError(f"{_with_shape(array)}, but {_with_shape(speed)}.")
        self.axis, axes = _axes(speed, recipe)
        """The axis along which the arrays stack their maps. None for a single map."""
        self.map_shape = tuple(speed.shape[each] for each in axes)
        """As stored."""
        check_limit(self.name, math.prod(self.map_shape), MAX_MAP_PIXELS, "pixels in a map")
        check_limit(self.name, len(self), MAX_SPLIT_ROWS, "maps")
        self.transpose, stated = stated_grid(speed, axes, recipe.pixel_size_mm, recipe.transpose)
        sizes = _pixel_size_mm(speed, stated, self.map_shape, recipe)
        self.pixel_size_mm = sizes and sizes[:: -1 if self.transpose else 1]
        """Along y and x. None if the maps lie on the acquisition's grid."""

    def __len__(self) -> int:
        return 1 if self.axis is None else self.arrays[SOUND_SPEED].shape[self.axis]

    def read(self, indices: range) -> dict[int, Medium]:
        """These media by their indices. Their maps are indexed `[y, x]`, and not yet resampled."""
        stacks = {quantity: self._read(array, indices) for quantity, array in self.arrays.items()}
        return {index: {q: stacks[q][at] for q in stacks} for at, index in enumerate(indices)}

    def _read(self, array: StoredArray, indices: range) -> Map:
        wanted = slice(indices.start, indices.stop)
        selection = () if self.axis is None else (*[slice(None)] * self.axis, wanted)
        values = np.moveaxis(array.read(selection), self.axis or 0, 0)
        if values.size != len(indices) * math.prod(self.map_shape):
            raise InputError(f"{array.file.name} changed while the dataset was being made.")
        maps = values.reshape(len(indices), *self.map_shape)
        with np.errstate(over="ignore"):
            return np.array(maps.mT if self.transpose else maps, np.float32, order="C")


def _with_shape(array: StoredArray) -> str:
    return f"{array.file.name}{array.name and f' ({array.name})'} has the shape {array.shape}"


def _axes(array: StoredArray, recipe: MapsRecipe) -> tuple[int | None, list[int]]:
    """The axis of the stack, if there is one, and the two axes of a map."""
    shape, path = array.shape, array.file.path.lower()
    axes = [axis for axis, length in enumerate(shape) if length != 1]
    if len(axes) not in (2, 3) or 0 in shape:
        raise InputError(f"{_with_shape(array)}. A map has two axes, and a stack of maps three.")
    stack_axis = 0 if len(shape) > 2 and shape[0] == 1 and path.endswith(".npy") else None
    if len(axes) == 3:
        place = _stack_place(array, axes) if recipe.stack_axis is None else recipe.stack_axis
        stack_axis = axes.pop(place)
        is_scattered = path.endswith(".npy") and place == (0 if np.isfortran(array.read()) else 2)
        if is_scattered and os.path.getsize(array.file.path) > MAX_SCATTERED_STACK_BYTES:
            raise InputError(
                f"{array.file.name} is a large stack in Fortran order or with its maps counted "
                "last, which is slow to read. Save it in C order, with the stack's axis first."
            )
    return stack_axis, axes


def _stack_place(array: StoredArray, axes: list[int]) -> int:
    """Maps are counted first, as z is in a medical image. MATLAB's users count them either way."""
    path, (first, middle, last) = array.file.path.lower(), (array.shape[axis] for axis in axes)
    is_matlab, fits_last = path.endswith(".mat"), first == middle != last
    if is_matlab and fits_last:
        return 2
    fits_first = first != middle == last if is_matlab else not fits_last
    if not fits_first and not path.endswith(MEDICAL_SUFFIXES):
        raise InputError(
            f"{_with_shape(array)}, which does not show that its first axis counts the maps. "
            "Set stack_axis to 0, 1 or 2 in a recipe."
        )
    return 0


def _pixel_size_mm(speed: StoredArray, stated: Sizes, shape: tuple, recipe: MapsRecipe) -> Sizes:
    """As the file states it, or else as the recipe does. None if the maps lie on the grid."""
    acquisition, given = recipe.acquisition, recipe.pixel_size_mm
    spacing_mm, has_grid_shape = acquisition.spacing_m * 1e3, shape == acquisition.map_shape
    sizes = stated_or_given(speed.file, stated, given, 2)
    if has_grid_shape and np.allclose(sizes or spacing_mm, spacing_mm, 1e-5, 0):
        return None
    if not sizes or (has_grid_shape and not given and may_be_default(speed.file, stated)):
        raise InputError(
            f"{_with_shape(speed)} and states no pixel size{', or a default' if sizes else ''}. "
            f"The grid is {acquisition.grid_size} × {acquisition.grid_size} nodes, "
            f"{spacing_mm:g} mm apart. Give --pixel-size-mm."
        )
    return sizes
