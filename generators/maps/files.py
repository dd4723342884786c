"""Finding a user's files of maps, and the array of each property in them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError
from ...schemas.medium import PROPERTIES, SOUND_SPEED, Property
from ..readers.arrays import ARRAY_SUFFIXES, StoredArray, names_and_shapes
from ..readers.listing import SourceFile, find_files

_PROPERTY_WORDS = "|".join(f"(?P<{name}>{name.replace('_', '[_ -]?')})" for name in PROPERTIES)
_STEM = re.compile(rf"(.*?)[._ -]?(?:{_PROPERTY_WORDS})?", re.IGNORECASE | re.DOTALL)

MapFiles = dict[Property, SourceFile]
"""The files of one medium, or of one stack of media. The sound speed's is the first."""


def find_map_files(sources: Sequence[Path]) -> list[SourceFile]:
    if not (files := find_files(sources, ARRAY_SUFFIXES)):
        raise InputError(
            f"There is no .npy file in {', '.join(map(str, sources))}, and none that ends in "
            f"{' '.join(ARRAY_SUFFIXES[1:])}."
        )
    return files


def stem_and_property(name: str) -> tuple[str, Property]:
    """A file's name without its suffix or the property that it ends in, and that property."""
    suffix = next((end for end in ARRAY_SUFFIXES if name.lower().endswith(end)), "")
    match = _STEM.fullmatch(name[: len(name) - len(suffix)])
    assert match, "every part of the pattern is optional"
    return match[1], PROPERTIES[match.lastgroup or SOUND_SPEED.name]


def pair_files(files: Sequence[SourceFile]) -> list[MapFiles]:
    """Each sound-speed file `NAME` with its files `NAME_PROPERTY`."""
    speeds: list[tuple[str, SourceFile]] = []
    others: dict[str, MapFiles] = {}
    for file in files:
        stem, quantity = stem_and_property(file.name)
        if quantity is SOUND_SPEED:
            speeds.append((stem, file))
        elif (first := others.setdefault(stem, {}).setdefault(quantity, file)) != file:
            raise InputError(
                f"{first.name} and {file.name} are the {quantity.label} of the same maps."
            )
    if orphans := sorted(others.keys() - {stem for stem, _ in speeds}):
        orphan, *_ = others[orphans[0]].values()
        raise InputError(f"{orphan.name} has no sound-speed file of the same name.")
    return [{SOUND_SPEED: file} | others.get(stem, {}) for stem, file in speeds]


def named_array(
    arrays: Mapping[str, StoredArray], quantity: Property, stated: str | None
) -> StoredArray | None:
    """The array with the name that the recipe states or, if it states none, the property's own."""

    def is_named(name: str) -> bool:
        own = name.rpartition("/")[2]
        if stated:
            return stated.strip("/").replace(".", "/") in (name.replace(".", "/"), own)
        match = re.fullmatch(_PROPERTY_WORDS, own, re.IGNORECASE)
        return bool(match and match.lastgroup == quantity.name and arrays[name].is_grid)

    found = [array for name, array in arrays.items() if is_named(name)]
    return found[0] if len(found) == 1 else arrays.get(stated or "/")


def choose_array(
    file: SourceFile, arrays: Mapping[str, StoredArray], quantity: Property, stated: str | None
) -> StoredArray:
    """The array that is named for the property, or else the only one that can be a map of it."""
    if named := arrays.get("") or named_array(arrays, quantity, stated):
        return named
    shaped = [array for array in arrays.values() if array.is_grid]
    fitting = shaped if len(shaped) == 1 else [each for each in shaped if _fits(each, quantity)]
    if len(fitting) == 1 and not (stated and len(shaped) > 1):
        return fitting[0]
    contents = names_and_shapes((fitting if len(fitting) > 1 else shaped) or arrays.values())
    if not shaped:
        raise InputError(f"{file.name} holds no array that can be a map, only: {contents}.")
    option = "--array NAME" if quantity is SOUND_SPEED else f"array.{quantity.name} in a recipe"
    lacks = f"no single array {stated!r}, but " if stated else ""
    raise InputError(
        f"{file.name} holds {lacks}several arrays: {contents}. Say which is the {quantity.label} "
        f"with {option}."
    )


def _fits(array: StoredArray, quantity: Property) -> bool:
    """Whether the middle of the array has values in the property's range."""
    middle = array.read((array.shape[0] // 2,))
    return bool(np.any((middle >= quantity.minimum) & (middle <= quantity.maximum)))
