"""The size of an array's pixels, as the numbers stored beside it state."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError
from ...schemas.maps import PIXEL_SIZE_LIMITS_MM
from .arrays import StoredArray

MAX_PIXEL_IN_METRES = 0.005
"""A size with no unit is in metres if it is below this, since no map has pixels of 5 µm or less."""
STEP_TOLERANCE = 1e-3

_MM_IN = {"m": 1e3, "mm": 1.0, "um": 1e-3}
_NAME = re.compile(
    r"""(?: d(?P<step>[xyz]) | (?P<coordinates>[xyz])(?:i|s|_?vec|_?axis|_?coords?)? | n(?P<count>x)
          | (?:(?:pixel|voxel|grid)_?)?spacing | (?:pixel|voxel|element)_?size | resolution )
        (?:_(?P<unit>m|mm|um))?""",
    re.VERBOSE,
)


class _Statement(NamedTuple):
    name: str
    letter: str | None
    """The direction that it is about. None stands for all."""
    sizes: NDArray[np.float64]
    """One for each axis in question."""
    unit: str | None


def x_is_first(array: StoredArray, arrays: Mapping[str, StoredArray], axes: Sequence[int]) -> bool:
    """Whether `Nx`, or the length of a vector `x`, shows that a map is indexed `[x, y]`."""
    first, second = (array.shape[axis] for axis in axes)
    lengths = {
        float(values[0]) if found["count"] else values.size
        for _, found, values in _numbers_beside(array, arrays)
        if found["count"] or (found["coordinates"] == "x" and values.size > 1)
    }
    return first != second and lengths == {first}


def stated_pixel_size_mm(
    array: StoredArray,
    arrays: Mapping[str, StoredArray],
    axes: Sequence[int],
    letters: str,
    given_mm: float | None,
) -> tuple[float, ...] | None:
    """The size along each of these axes, or None if the file states none that can be used.

    Args:
        array: A map, a stack of maps or a volume.
        arrays: All arrays of its file.
        axes: Its spatial axes.
        letters: Their directions, as in "yx", or "" if those are not known.
        given_mm: The user's size. With it, an unclear statement is no error, and one with no unit
            takes the unit in which it agrees.
    """
    statements = list(_statements(array, arrays, axes))
    scale = _unstated_scale([each for each in statements if not each.unit], array, given_mm)
    stated = {each.letter for each in statements}
    is_plane = math.prod(array.shape) == math.prod(array.shape[axis] for axis in axes)

    def applies(letter: str | None, place: int) -> bool:
        if not letter or not letters or letter == letters[place]:
            return True
        # dx alone stands for dy too. A single map may also lie in the plane of x and z.
        return letters[place] not in stated and (letter != "z" or is_plane)

    sizes = []
    for place in range(len(axes)):
        claims = {
            each.name: float(f"{each.sizes[place] * factor:.7g}")
            for each in statements
            if (factor := _MM_IN[each.unit] if each.unit else scale) and applies(each.letter, place)
        }
        if not claims:
            return None
        (name, size), *others = claims.items()
        problems = [
            f"{own:g} mm by its {other}"
            for other, own in others
            if not math.isclose(own, size, rel_tol=STEP_TOLERANCE)
        ]
        if not PIXEL_SIZE_LIMITS_MM[0] <= size <= PIXEL_SIZE_LIMITS_MM[1]:
            problems.append("no map has such pixels")
        if problems and given_mm:
            return None
        if problems:
            remedy = "Give --pixel-size-mm" if letters else "Set voxel_size_mm in a recipe"
            raise InputError(
                f"{array.file.name} has pixels of {size:g} mm by its {name}, but {problems[0]}. "
                f"{remedy}."
            )
        sizes.append(size)
    return tuple(sizes)


def _unstated_scale(
    statements: Sequence[_Statement], array: StoredArray, given_mm: float | None
) -> float | None:
    """The millimetres in the unit of the statements that name none."""
    sizes = [float(size) for each in statements for size in each.sizes]
    if min(sizes, default=0) < MAX_PIXEL_IN_METRES:
        return _MM_IN["m"]
    if not given_mm:
        raise InputError(
            f"{array.file.name} has {statements[0].name} = {sizes[0]:g}, with no unit. Give the "
            f"size of a pixel, as in --pixel-size-mm {sizes[0]:g}."
        )
    agreeing = (
        scale
        for scale in _MM_IN.values()
        if np.isclose(np.multiply(sizes, scale), given_mm, STEP_TOLERANCE, 0).any()
    )
    return next(agreeing, None)


def _statements(
    array: StoredArray, arrays: Mapping[str, StoredArray], axes: Sequence[int]
) -> Iterator[_Statement]:
    lengths = [array.shape[axis] for axis in axes]
    for name, found, values in _numbers_beside(array, arrays):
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
        if not is_count and values.size in (1, len(axes)) and (values > 0).all():
            letter = found["step"] or found["coordinates"]
            yield _Statement(name, letter, np.resize(values, len(axes)), found["unit"])


def _numbers_beside(
    array: StoredArray, arrays: Mapping[str, StoredArray]
) -> Iterator[tuple[str, re.Match[str], NDArray[np.float64]]]:
    """The short arrays and the attributes whose names speak of the grid."""

    def match(name: str) -> re.Match[str] | None:
        return _NAME.fullmatch(name.rpartition("/")[2].lower())

    short = {
        name: each.read()
        for name, each in arrays.items()
        if match(name) and math.prod(each.shape) <= max(array.shape)
    }
    for name, values in (short | array.attributes(match)).items():
        if (found := match(name)) and values.size:
            yield name, found, values.ravel().astype(float)
