"""Finding a user's files of maps, and the array of each property in them."""

import re
from collections.abc import Mapping

from ...schemas.errors import InputError
from ...schemas.medium import PROPERTIES, SOUND_SPEED, Property
from ..readers.arrays import Arrays, StoredArray, list_arrays, the_only
from ..readers.listing import SourceFile, without_suffix
from ..sources.groups import group_by
from ..sources.table import Source

_SPELLINGS = {name: name.replace("_", "[_ -]?") for name in PROPERTIES}
_PROPERTY_WORDS = "|".join(f"(?P<{name}>{spelling})" for name, spelling in _SPELLINGS.items())
_STEM = re.compile(rf"(.*?)[._ -]?(?:{_PROPERTY_WORDS})?", re.IGNORECASE | re.DOTALL)

MapFiles = dict[Property, SourceFile]
"""The files of one medium, or of one stack of media. The sound speed's is the first."""


def pair_files(lines: dict[str, Source]) -> None:
    """Make each file `NAME_PROPERTY` a companion of the sound-speed file `NAME`."""
    parts = {
        name: (match[1], PROPERTIES[match.lastgroup or SOUND_SPEED.name])
        for name, line in lines.items()
        if line.is_readable and (match := _STEM.fullmatch(without_suffix(name)))
    }
    speeds = group_by((n for n in parts if parts[n][1] is SOUND_SPEED), lambda n: parts[n][0])
    for name, (stem, quantity) in parts.items():
        if quantity is SOUND_SPEED or lines[name].use == "no":
            lines[name].is_readable = quantity is SOUND_SPEED
            continue
        if not speeds[stem]:
            raise InputError(f"{name} has no sound-speed file of the same name.")
        file = lines.pop(name).file
        for line in map(lines.__getitem__, speeds[stem]):
            if other := dict(line.companions).get(quantity):
                raise InputError(f"{other.name} and {name} are the {quantity.label} of one map.")
            line.companions = (*line.companions, (quantity, file))


def choose_arrays(files: MapFiles, stated: Mapping[Property, str]) -> dict[Property, StoredArray]:
    """The array of each property that the files hold.

    It has the name that the recipe states, or else the property's own. Failing that, it is the only
    other array in that property's file that has the shape of a map.
    """
    chosen, listed = {}, {each: list_arrays(file) for each, file in files.items()}
    for quantity in PROPERTIES.values():
        holder = quantity if quantity in files else SOUND_SPEED
        arrays = listed[holder]
        named = {each: _named(arrays, each, stated.get(each)) for each in PROPERTIES.values()}
        grids = (each for each in arrays.values() if each.is_grid)
        others = [each for each in grids if not any(each in own for own in named.values())]
        found = named[quantity] or (others if quantity in files else [])
        if found or quantity in files or quantity in stated:
            option = "--array" if quantity is SOUND_SPEED else f"array.{quantity.name} in a recipe"
            lack = f"{files[holder].name} holds no single map of the {quantity.label}"
            chosen[quantity] = the_only(found, arrays, f"{lack}, so name it with {option}.")
    return chosen


def _named(arrays: Arrays, quantity: Property, stated: str | None) -> list[StoredArray]:
    """The arrays with the name that the recipe states or, if it states none, the property's own."""
    if stated and stated in arrays:
        return [arrays[stated]]
    # A field may be named with or without its groups, and after a dot or a slash.
    name = re.escape(stated.strip("/").replace(".", "/")) if stated else _SPELLINGS[quantity.name]
    pattern = re.compile(f"(.*/)?{name}", 0 if stated else re.IGNORECASE)
    return [e for e in arrays.values() if e.is_grid and pattern.fullmatch(e.name.replace(".", "/"))]
