"""A user's maps: finding their files, pairing the properties of a medium, and reading them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import solvers
from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...schemas.medium import PROPERTIES, SOUND_SPEED, Property
from ..readers.arrays import open_array
from ..readers.listing import SourceFile, find_files

MAX_FORTRAN_STACK_BYTES = 128 * 2**20

_PROPERTY_WORDS = "|".join(f"(?P<{name}>{name.replace('_', '[_-]?')})" for name in PROPERTIES)
_NAME = re.compile(rf"(.*?)[._ -]?(?:{_PROPERTY_WORDS})?\.npy", re.IGNORECASE | re.DOTALL)

Map = NDArray[np.float32]
MapFiles = dict[Property, SourceFile]
"""The files of one medium, or of one stack of media, in the order of the table of properties."""


def find_map_files(sources: Sequence[Path]) -> list[MapFiles]:
    """Each `NAME.npy` with its `NAME_PROPERTY.npy`. All must have the same properties."""
    speeds: list[tuple[str, SourceFile]] = []
    others: dict[Property, dict[str, SourceFile]] = {each: {} for each in PROPERTIES.values()}
    for file in find_files(sources, [".npy"]):
        match = _NAME.fullmatch(file.name)
        assert match
        quantity = PROPERTIES[match.lastgroup or SOUND_SPEED.name]
        if quantity is SOUND_SPEED:
            speeds.append((match[1], file))
        elif (first := others[quantity].setdefault(match[1], file)) != file:
            raise InputError(
                f"{first.name} and {file.name} are the {quantity.label} of the same maps."
            )
    present = {quantity: files for quantity, files in others.items() if files}
    for quantity, files in present.items():
        if orphans := sorted(files.keys() - {stem for stem, _ in speeds}):
            raise InputError(f"{files[orphans[0]].name} has no sound-speed file of the same name.")
        for stem, file in speeds:
            if stem not in files:
                raise InputError(
                    f"{file.name} has no {stem}_{quantity.name}.npy, though other maps have "
                    "their own."
                )
    if not speeds:
        raise InputError(f"There is no .npy file in {', '.join(map(str, sources))}.")
    return [
        {SOUND_SPEED: file} | {quantity: files[stem] for quantity, files in present.items()}
        for stem, file in speeds
    ]


def stack_length(files: MapFiles, acquisition: Acquisition) -> int | None:
    """How many maps the files stack, or None for a single map."""
    first, *rest = files.values()
    shape = _checked_shape(first, acquisition)
    for file in rest:
        if (other := _checked_shape(file, acquisition)) != shape:
            raise InputError(f"{file.name} has the shape {other}, and {first.name} has {shape}.")
    return shape[0] if len(shape) > 2 else None


def map_name(files: MapFiles, length: int | None, index: int) -> str:
    return files[SOUND_SPEED].name + ("" if length is None else f"#{index}")


def read_media(
    files: MapFiles, indices: range, acquisition: Acquisition
) -> Iterator[dict[Property, Map]]:
    """The maps of each of these media of a stack."""
    stacks = {quantity: _read(file, indices, acquisition) for quantity, file in files.items()}
    for place in range(len(indices)):
        yield {quantity: stack[place] for quantity, stack in stacks.items()}


def check_medium(name: str, maps: dict[Property, Map], acquisition: Acquisition) -> None:
    for quantity, values in maps.items():
        least, most = float(values.min()), float(values.max())
        if (
            not np.isfinite((least, most)).all()
            or quantity.minimum <= least <= most <= quantity.maximum
        ):
            continue
        if quantity.minimum <= 1e3 * least <= 1e3 * most <= quantity.maximum:
            hint = "These look like a unit 1000 times as large, as km/s is: multiply them by 1000."
        elif least == 0 and most > quantity.minimum:
            hint = f"If 0 is the background, set it to water's {quantity.in_water(acquisition):g}."
        else:
            hint = "Check their unit."
        raise InputError(
            f"{name} holds values from {least:g} to {most:g}, and {quantity.label} must lie from "
            f"{quantity.minimum:g} to {quantity.maximum:g} {quantity.unit}. {hint}"
        )
    try:
        keywords = {quantity.name: values for quantity, values in maps.items()}
        solvers.check_map(acquisition=acquisition, **keywords)
    except InputError as error:
        raise InputError(f"{name}: {error}.") from error


def _checked_shape(file: SourceFile, acquisition: Acquisition) -> tuple[int, ...]:
    array = open_array(file)
    shape, size = array.shape, acquisition.grid_size
    # (K, 1, N, N) is how a network's input is usually saved.
    if shape[-2:] != acquisition.map_shape or shape[1:-2] not in ((), (1,)) or not array.size:
        hint = (
            "Move the stack's axis to the front."
            if shape[:2] == acquisition.map_shape
            else "Resample the maps, or describe their grid under [acquisition] in a recipe."
        )
        raise InputError(
            f"{file.name} has the shape {shape}, but a map is {size} × {size} nodes, "
            f"{acquisition.spacing_m * 1e3:g} mm apart, and a stack is K × {size} × {size}. {hint}"
        )
    if array.ndim > 2 and not array.flags.c_contiguous and array.nbytes > MAX_FORTRAN_STACK_BYTES:
        raise InputError(
            f"{file.name} is a large stack in Fortran order, which scatters each map over the "
            "whole file. Save numpy.ascontiguousarray of it."
        )
    return shape


def _read(file: SourceFile, indices: range, acquisition: Acquisition) -> NDArray[Any]:
    array = open_array(file)
    stack = array[None] if array.ndim == 2 else array
    with np.errstate(over="ignore"):
        maps = np.array(stack[indices.start : indices.stop], dtype=np.float32, order="C")
    if maps.size != len(indices) * acquisition.grid_size**2:
        raise InputError(f"{file.name} changed while the dataset was being made.")
    return maps.reshape(len(indices), *acquisition.map_shape)
