"""The size of an array's pixels and the order of its axes, as its file states them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...schemas import InputError
from ...schemas.maps import PIXEL_SIZE_LIMITS_MM
from .arrays import Arrays, StoredArray, list_arrays
from .listing import SourceFile
from .medical_images import MEDICAL_SUFFIXES, MM_IN

MAX_PIXEL_IN_METRES = 0.005
"""A size with no unit is in metres if it is below this, since no map has pixels of 5 µm or less."""
STEP_TOLERANCE = 1e-3
STRIDE_ARRAYS = frozenset({"data", "space/spacing", "space/absorbing"})
"""These mark a file of the Stride project, whose arrays are indexed `[x, y]`."""

_NAME = re.compile(
    r"""(?:.*/)? (?: d(?P<step>[xyz]) | (?P<coordinates>[xyz])(?:i|s|_?vec|_?axis|_?coords?)?
        | (?:(?:pixel|voxel|grid)_?)?spacing | (?:pixel|voxel|element)_?size | resolution
        | n(?P<count>x) ) (?:_(?P<unit>m|mm|um))?""",
    re.VERBOSE | re.IGNORECASE,
)

Sizes = tuple[float, ...] | None
_Numbers = Mapping[re.Match[str], np.ndarray]
"""Flat values, by the match of `_NAME` in their name."""


class _Statement(NamedTuple):
    name: str
    letter: str | None
    """The direction that it is about. None stands for all."""
    sizes: np.ndarray
    """One for each axis in question."""
    unit: str


def may_be_default(file: SourceFile, stated: Sizes) -> bool:
    """Writers of medical images put 1 mm where they were told nothing."""
    return file.path.lower().endswith(MEDICAL_SUFFIXES) and np.allclose(stated or 0, 1, 1e-6)


def stated_or_given(file: SourceFile, stated: Sizes, given_mm: float | None, axes: int) -> Sizes:
    """`--pixel-size-mm` serves the files that state no size, or only a writer's default."""
    is_known = stated and not may_be_default(file, stated)
    return (given_mm,) * axes if given_mm and not is_known else stated


def stated_grid(
    array: StoredArray, axes: Sequence[int], given_mm: float | None, is_x_first: bool = False
) -> tuple[bool, Sizes]:
    """Whether the array is indexed `[x, y]`, and its pixel size along each of `axes`, or None.

    The format shows the order of the axes, or else `Nx` or the length of a vector `x` does.

    Args:
        array: A map, a stack of maps or a volume.
        axes: Its spatial axes.
        given_mm: The user's size. With it, an unclear statement is no error, and one with no unit
            takes the unit in which it agrees.
        is_x_first: Whether the user says that it is indexed `[x, y]`.
    """
    arrays, lengths = list_arrays(array.file), [array.shape[axis] for axis in axes]
    numbers = _numbers_beside(array, arrays)
    x_lengths = {
        float(values[0]) if found["count"] else values.size
        for found, values in numbers.items()
        if found["count"] or (found["coordinates"] == "x" and values.size > 1)
    }
    is_x_first |= x_lengths == {lengths[0]} != {lengths[1]}
    is_x_first |= arrays.keys() >= STRIDE_ARRAYS and axes[0] == 0
    # Nothing says which way a volume lies, so its dx, dy and dz must agree.
    letters = "???" if len(axes) == 3 else "xy" if is_x_first else "yx"
    statements = list(_statements(array, numbers, axes))
    return is_x_first, _sizes(array.file.name, statements, letters, given_mm)


def _sizes(name: str, statements: list[_Statement], letters: str, given_mm: float | None) -> Sizes:
    """The size along each axis in `letters`, if all that the file says about it agrees."""
    if not statements:
        return None
    bare = np.array([each.sizes for each in statements if not each.unit])
    agreeing = (mm for mm in MM_IN.values() if np.isclose(bare * mm, given_mm or 0, 1e-3, 0).any())
    bare_mm = MM_IN["m"] if (bare < MAX_PIXEL_IN_METRES).any() else next(agreeing, math.nan)
    sizes, (least, most) = [], PIXEL_SIZE_LIMITS_MM
    for place, letter in enumerate(letters):
        # An axis of which nothing is said takes the size of the others, as dx stands for dy.
        own = [each for each in statements if each.letter in (None, letter)] or statements
        claims = [each.sizes[place] * MM_IN.get(each.unit, bare_mm) for each in own]
        if least <= claims[0] <= most and np.allclose(claims, claims[0], STEP_TOLERANCE, 0):
            sizes.append(float(f"{claims[0]:.7g}"))
        elif given_mm:
            return None
        else:
            listed = ", ".join(f"{each.name} = {each.sizes[place]:g}" for each in own)
            remedy = "Set voxel_size_mm in a recipe" if letter == "?" else "Give --pixel-size-mm"
            raise InputError(f"{name} has {listed}, which is no clear size of a pixel. {remedy}.")
    return tuple(sizes)


def _statements(array: StoredArray, numbers: _Numbers, axes: Sequence[int]) -> Iterator[_Statement]:
    """What the numbers beside the array say about its pixel size."""
    lengths = [array.shape[axis] for axis in axes]
    for found, values in numbers.items():
        name, letter = found[0], found["step"] or found["coordinates"]
        if found["coordinates"]:
            steps = np.abs(np.diff(values))
            if values.size not in lengths or np.ptp(steps) > STEP_TOLERANCE * steps.mean():
                continue
            name, values = f"step of {name}", steps.mean(keepdims=True)
        elif values.size == len(array.shape):
            values = values[list(axes)]
        # Without a unit, these count pixels: coordinates 0, 1, 2, or a resolution of 128.
        counts = [1] if found["coordinates"] else lengths
        is_count = found["count"] or (not found["unit"] and np.isin(values, counts).all())
        # A single map may lie in the plane of x and z. In a stack, z runs from map to map.
        is_between_maps = letter == "z" and math.prod(lengths) < math.prod(array.shape)
        if not (is_count or is_between_maps) and values.size in (1, len(axes)) and values.min() > 0:
            yield _Statement(name, letter, np.resize(values, len(axes)), found["unit"] or "")


def _numbers_beside(array: StoredArray, arrays: Arrays) -> _Numbers:
    """The short arrays and the attributes whose names speak of the grid."""
    beside = array.attributes(_NAME.fullmatch)
    for name, each in arrays.items():
        if _NAME.fullmatch(name) and math.prod(each.shape) <= max(array.shape):
            beside.setdefault(name, each.read())
    matches = ((_NAME.fullmatch(name.lower()), values) for name, values in beside.items())
    return {found: own.ravel().astype(float) for found, own in matches if found and own.size}
