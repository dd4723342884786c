"""The maps that a dataset draws on, given exclusions and an earlier version."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError
from ...schemas.maps import MapsRecipe
from ...schemas.medium import PROPERTIES, SOUND_SPEED
from ...schemas.recipe import MAX_SPLIT_ROWS
from ..exclusions import Exclusions
from ..previous import Previous, is_excluded
from ..renaming import check_parts_exist, named_parts, under_earlier_names
from ..world import World
from .files import find_map_files, pair_files, stem_and_property
from .stacks import MapStack, open_stack


def open_stacks(
    recipe: MapsRecipe,
    sources: Sequence[Path],
    world: World,
    previous: Previous | None,
    exclude: Exclusions,
) -> tuple[list[MapStack], set[str]]:
    """The stacks of the files that are not excluded, and the excluded files and maps."""
    files = under_earlier_names(world.on_root(lambda: find_map_files(sources)), previous)
    names = [file.name for file in files]
    excluded = exclude.among([*names, *named_parts(names, exclude)])
    gone = {stem_and_property(name)[0] for name in names if name in excluded}
    wanted = [
        file
        for file in files
        for stem, quantity in [stem_and_property(file.name)]
        if file.name not in excluded and (quantity is SOUND_SPEED or stem not in gone)
    ]
    if not wanted:
        raise InputError("Every file of maps is excluded.")
    stacks = world.map(lambda each: open_stack(each, recipe), pair_files(wanted), "Opening maps")
    for quantity in PROPERTIES.values():
        lacking = [stack.name for stack in stacks if quantity not in stack.arrays]
        if 0 < len(lacking) < len(stacks):
            raise InputError(
                f"{lacking[0]} has no {stem_and_property(lacking[0])[0]}_{quantity.name}.npy, "
                f"though other maps have their {quantity.label}."
            )
    if (count := sum(map(len, stacks))) > MAX_SPLIT_ROWS:
        raise InputError(f"There are {count:,} maps, and the limit is {MAX_SPLIT_ROWS:,}.")
    return stacks, excluded


def withdrawn_maps(
    names: Sequence[str],
    keys: NDArray[np.uint64],
    excluded: Collection[str],
    previous: Previous | None,
) -> NDArray[np.bool_]:
    """Which maps are excluded, or are copies of an excluded map. Refuses maps that have changed."""
    key_of = dict(zip(names, keys.tolist(), strict=True))
    check_parts_exist(excluded, key_of, "map")
    gone = {key_of[name] for name in excluded if name in key_of}
    for each in previous.placements if previous else ():
        key = int(each.group, 16)
        if is_excluded(each.source, excluded):
            gone.add(key)
        elif key_of.get(each.source, key) != key:
            raise InputError(
                f"{each.source} is not the map that the earlier version was made from. Give new "
                "maps a file name of their own."
            )
    return np.isin(keys, np.array(list(gone), dtype=np.uint64))
