"""A user's sound-speed arrays: finding them, pairing them with attenuation, and reading them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import solvers
from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ..readers.arrays import open_array
from ..readers.listing import SourceFile, find_files

# From air to beyond bone: anything else is another unit, or no speed at all.
SPEED_LIMITS_M_S = (300, 7000)
MAX_FORTRAN_STACK_BYTES = 128 * 2**20

_NAME = re.compile(r"(.*?)[._ -]?(attenuation|sound[_-]?speed)?\.npy", re.IGNORECASE | re.DOTALL)

Map = NDArray[np.float32]


class MapFile(NamedTuple):
    speed: SourceFile
    attenuation: SourceFile | None


def find_map_files(sources: Sequence[Path]) -> list[MapFile]:
    """Each `NAME.npy` with its `NAME_attenuation.npy`. Either all have one, or none has."""
    speeds: list[tuple[str, SourceFile]] = []
    losses: dict[str, SourceFile] = {}
    for file in find_files(sources, [".npy"]):
        match = _NAME.fullmatch(file.name)
        assert match
        if (match[2] or "").lower() != "attenuation":
            speeds.append((match[1], file))
        elif (first := losses.setdefault(match[1], file)) != file:
            raise InputError(f"{first.name} and {file.name} are the attenuation of the same maps.")
    if orphans := sorted(losses.keys() - {stem for stem, _ in speeds}):
        raise InputError(f"{losses[orphans[0]].name} has no sound-speed file of the same name.")
    if not speeds:
        raise InputError(f"There is no .npy file in {', '.join(map(str, sources))}.")
    for stem, file in speeds:
        if losses and stem not in losses:
            raise InputError(
                f"{file.name} has no {stem}_attenuation.npy, though other maps have their own."
            )
    return [MapFile(file, losses.get(stem)) for stem, file in speeds]


def stack_length(file: MapFile, acquisition: Acquisition) -> int | None:
    """How many maps the file stacks, or None for a single map."""
    shape = _checked_shape(file.speed, acquisition)
    if file.attenuation and (other := _checked_shape(file.attenuation, acquisition)) != shape:
        raise InputError(
            f"{file.attenuation.name} has the shape {other}, and {file.speed.name} has {shape}."
        )
    return shape[0] if len(shape) > 2 else None


def map_name(file: MapFile, length: int | None, index: int) -> str:
    return file.speed.name if length is None else f"{file.speed.name}#{index}"


def read_maps(
    file: MapFile, indices: range, acquisition: Acquisition
) -> Iterator[tuple[Map, Map | None]]:
    """These sound-speed maps of the file, each with its attenuation."""
    speeds = _read(file.speed, indices, acquisition)
    losses = _read(file.attenuation, indices, acquisition) if file.attenuation else None
    for place, speed in enumerate(speeds):
        yield speed, None if losses is None else losses[place]


def check_maps(name: str, speed: Map, attenuation: Map | None, acquisition: Acquisition) -> None:
    slowest, fastest = speed.min(), speed.max()
    if np.isfinite(speed).all() and (
        slowest < SPEED_LIMITS_M_S[0] or fastest > SPEED_LIMITS_M_S[1]
    ):
        if (
            SPEED_LIMITS_M_S[0]
            <= 1e3 * float(slowest)
            <= 1e3 * float(fastest)
            <= SPEED_LIMITS_M_S[1]
        ):
            hint = "These look like km/s or mm/µs: multiply them by 1000."
        elif slowest == 0 and fastest > SPEED_LIMITS_M_S[0]:
            hint = f"If 0 is the background, set it to water's {acquisition.water_speed_m_s:g}."
        else:
            hint = "Check their unit."
        raise InputError(
            f"{name} holds values from {slowest:g} to {fastest:g}, and sound speeds must lie from "
            f"{SPEED_LIMITS_M_S[0]} to {SPEED_LIMITS_M_S[1]} m/s. {hint}"
        )
    try:
        solvers.check_map(speed, acquisition, attenuation)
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
