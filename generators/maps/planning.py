"""A dataset from a user's own maps. All are checked before any is solved."""

import hashlib
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...schemas.manifest import LeftOut, Provenance
from ...schemas.maps import MapsDetails, MapsRecipe, map_columns
from ...schemas.medium import PROPERTIES, SOUND_SPEED
from ...schemas.recipe import MAX_SPLIT_ROWS, SPLITS
from ..exclusions import Exclusions
from ..plan import Plan, Row, digest
from ..previous import Previous, is_excluded, whole_and_parts
from ..renaming import named_parts, require_earlier_files, under_earlier_names
from ..splits.assignment import split_shares
from ..splits.blocks import NO_SPLIT, THUMBNAIL_SIZE, thumbnail
from ..splits.map_copies import copy_key, fingerprint
from ..splits.map_splits import Maps, split_maps
from ..world import World
from .files import find_map_files, pair_files, stem_and_property
from .resampling import check_solvable, check_values, on_grid
from .stacks import MapStack, open_stack

BATCH_NODES = 2**20
NO_EXCLUSIONS = Exclusions()

_FACTS = np.dtype(
    [
        ("file", np.int32),
        ("index", np.int32),
        ("content", np.uint64),
        ("key", np.uint64),
        ("is_uniform", np.bool_),
        ("thumbnail", np.float32, THUMBNAIL_SIZE**2),
        ("ranges", np.float32, (len(PROPERTIES), 2)),
        ("is_water_outside", np.bool_),
    ]
)


@dataclass(frozen=True)
class _Reader:
    stacks: Sequence[MapStack]
    acquisition: Acquisition
    excluded: Collection[str]

    def batches(self) -> list[tuple[int, range]]:
        """Each a file and some of its maps, so that the ranks share the work on one large stack."""
        return [
            (number, range(len(stack))[start : start + step])
            for number, stack in enumerate(self.stacks)
            for step in [max(1, BATCH_NODES // math.prod(stack.map_shape))]
            for start in range(0, len(stack), step)
        ]

    def examine(self, batch: tuple[int, range]) -> bytes:
        """The facts of these maps, as bytes, which cost less than many small arrays to gather."""
        (number, indices), acquisition = batch, self.acquisition
        stack, outside = self.stacks[number], ~acquisition.region.mask()
        facts = np.zeros(len(indices), dtype=_FACTS)
        facts["file"], facts["index"] = number, indices
        for fact, given in zip(facts, stack.read(indices), strict=True):
            name, speed = stack.source(fact["index"]), given[SOUND_SPEED]
            fact["content"], fact["key"] = fingerprint(*given.values()), copy_key(speed)
            if name in self.excluded:
                continue
            check_values(name, given, acquisition)
            fact["is_uniform"] = speed.min() == speed.max()
            if len(stack) == 1:
                fact["thumbnail"] = thumbnail(speed)
            maps = on_grid(name, given, stack.pixel_size_mm, acquisition)
            check_solvable(name, maps, acquisition)
            fact["ranges"][: len(maps)] = [(each.min(), each.max()) for each in maps.values()]
            fact["is_water_outside"] = all(
                (values[outside] == np.float32(quantity.in_water(acquisition))).all()
                for quantity, values in maps.items()
            )
        return facts.tobytes()

    def row(self, fact: Any) -> Row:
        stack = self.stacks[fact["file"]]
        name, [given] = (
            stack.source(fact["index"]),
            stack.read(range(fact["index"], fact["index"] + 1)),
        )
        if fingerprint(*given.values()) != fact["content"]:
            raise InputError(f"{name} changed while the dataset was being made.")
        maps = on_grid(name, given, stack.pixel_size_mm, self.acquisition)
        row = {"source": name, "group": f"{fact['key']:016x}"}
        return row | {quantity.name: values for quantity, values in maps.items()}


def plan_maps(
    recipe: MapsRecipe,
    sources: Sequence[Path],
    world: World,
    *,
    previous: Previous | None = None,
    exclude: Exclusions = NO_EXCLUSIONS,
) -> Plan:
    """Plan a dataset with one row for each of a user's maps. Call on every rank.

    Args:
        recipe: The splits, the acquisition, and how to read the files.
        sources: Files or folders of maps, in the units of `schemas.medium.PROPERTIES`.
        world: The ranks, which share the checks.
        previous: The version to extend.
        exclude: Files or single maps to leave out.

    Returns:
        The plan, whose rows hold float32 maps of shape (N, N). Within a split, they keep the order
        of the names and of each stack.
    """
    stacks, excluded = _open_stacks(recipe, sources, world, previous, exclude)
    reader = _Reader(stacks, recipe.acquisition, excluded)
    packed = b"".join(world.map(reader.examine, reader.batches(), "Checking maps"))
    facts = np.frombuffer(packed, dtype=_FACTS)
    names = [stack.name for stack in stacks]
    map_names = [stack.source(index) for stack in stacks for index in range(len(stack))]
    is_withdrawn = _withdrawn(map_names, facts["key"], excluded, previous)

    stems = [stem_and_property(name)[0] for name in names]
    maps = Maps(
        names,
        stems,
        map_names,
        facts["file"],
        facts["key"],
        facts["is_uniform"],
        facts["thumbnail"],
    )
    parts = split_maps(maps, recipe, previous, world.progress)
    if parts.subjects:
        require_earlier_files(names, previous, excluded)
    is_new = (parts.stored == NO_SPLIT) & ~is_withdrawn
    members = {
        split: np.flatnonzero(is_new & (parts.splits == at)) for at, split in enumerate(SPLITS)
    }
    kept = previous.without(excluded) if previous else None
    counts = {
        split: len(members[split]) + (kept.row_count(split) if kept else 0) for split in SPLITS
    }
    if not previous:
        _check_shares(recipe, counts, len(facts), is_dealt=not parts.subjects)

    def rows(split: str, indices: range) -> Iterator[Row]:
        start = previous.next_index(split) if previous else 0
        return (reader.row(facts[members[split][index - start]]) for index in indices)

    new = facts[np.concatenate(list(members.values()))]
    earlier = previous.manifest.provenance.details if previous else None
    old = earlier if isinstance(earlier, MapsDetails) else None
    old_rows = (
        [
            each
            for split in SPLITS
            for each in zip(kept.column(split, "source"), kept.column(split, "group"), strict=True)
        ]
        if kept
        else []
    )
    is_resampled = np.array([stack.pixel_size_mm is not None for stack in stacks])
    details = MapsDetails(
        files=len(
            {names[each] for each in set(new["file"].tolist())}
            | {whole_and_parts(source)[-1] for source, _ in old_rows}
        ),
        distinct_maps=len(set(new["key"].tolist()) | {int(group, 16) for _, group in old_rows}),
        not_water_outside_ring=int((~new["is_water_outside"]).sum())
        + (old.not_water_outside_ring if old else 0),
        split_by=parts.method,
        subjects=parts.subjects,
        numbered_files=parts.numbered_files,
        dropped_maps=int((is_new & (parts.splits == NO_SPLIT)).sum()) if parts.subjects else 0,
        resampled_maps=int(is_resampled[new["file"]].sum()) + (old.resampled_maps if old else 0),
    )
    left_out = parts.left_out | {
        map_names[at]: "a copy of an excluded map"
        for at in np.flatnonzero(is_withdrawn & (parts.stored == NO_SPLIT))
        if map_names[at] not in excluded
    }
    _report(details, left_out, stacks, recipe, world)
    ranges = {
        quantity: (
            float(new["ranges"][:, at].min(initial=water)),
            float(new["ranges"][:, at].max(initial=water)),
        )
        for at, quantity in enumerate(stacks[0].arrays)
        for water in [quantity.in_water(recipe.acquisition)]
    }
    layouts = [(stack.name, len(stack), stack.pixel_size_mm) for stack in stacks]
    return Plan(
        columns=map_columns(recipe.acquisition, ranges),
        split_rows=counts,
        rows=rows,
        inputs_digest=digest([layouts, hashlib.sha256(facts["content"].copy()).hexdigest()]),
        provenance=Provenance(
            left_out=tuple(LeftOut(source=name, reason=why) for name, why in left_out.items()),
            details=details,
        ),
        excluded=excluded,
    )


def _open_stacks(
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


def _withdrawn(
    names: Sequence[str],
    keys: NDArray[np.uint64],
    excluded: Collection[str],
    previous: Previous | None,
) -> NDArray[np.bool_]:
    """Which maps are excluded, or are copies of an excluded map. Refuses maps that have changed."""
    key_of = dict(zip(names, keys.tolist(), strict=True))
    files = {whole_and_parts(name)[-1] for name in names} if excluded else set()
    for name in sorted(excluded):
        if name not in key_of and name.rpartition("#")[0] in files:
            raise InputError(f"--exclude names {name}, and that file has no such map.")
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


def _check_shares(
    recipe: MapsRecipe, counts: dict[str, int], total: int, *, is_dealt: bool
) -> None:
    shares = split_shares(recipe.validation_fraction, recipe.test_fraction)
    if shares["train"] < 1 and (
        empty := [each for each in SPLITS if shares[each] and not counts[each]]
    ):
        remedy = " If no two are slices of one body, set independent = true in the recipe."
        raise InputError(
            f"{total:,} map(s) are too few for the recipe's splits: none is left for {empty[0]}."
            + ("" if is_dealt else remedy)
        )


def _report(
    details: MapsDetails,
    left_out: dict[str, str],
    stacks: Sequence[MapStack],
    recipe: MapsRecipe,
    world: World,
) -> None:
    note = world.progress.note
    if details.split_by == "block":
        note(
            f"Neighbouring maps may be slices of one body, so they are split in blocks, and "
            f"{details.dropped_maps:,} in the gaps are dropped. If they are unrelated, set "
            "independent = true in the recipe."
        )
    if resampled := [stack for stack in stacks if stack.pixel_size_mm]:
        sizes = " × ".join(f"{each:g}" for each in resampled[0].pixel_size_mm or ())
        note(
            f"{len(resampled):,} file(s) are resampled, such as {resampled[0].name} from "
            f"pixels of {sizes} mm."
        )
    if left_out:
        name, reason = next(iter(left_out.items()))
        note(f"{len(left_out):,} source(s) are left out, such as {name}: {reason}.")
    if details.not_water_outside_ring:
        note(
            f"{details.not_water_outside_ring:,} map(s) are not exactly water outside the central "
            f"{recipe.acquisition.region.diameter_m * 1e3:.4g} mm, so they solve slowly."
        )
