"""A dataset from a user's own maps."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError
from ...schemas.manifest import LeftOut, Provenance
from ...schemas.maps import MapsDetails, MapsRecipe, map_columns
from ...schemas.recipe import SPLITS
from ..exclusions import NO_EXCLUSIONS, Exclusions
from ..plan import Plan, Row, digest
from ..previous import Previous, whole_and_parts
from ..renaming import earlier_files, note_kept_copies, require_earlier_files
from ..splits.assignment import split_shares
from ..splits.blocks import NO_SPLIT
from ..splits.map_splits import Maps, MapSplits, earlier_details, split_maps
from ..world import World
from .files import stem_and_property
from .mixing import Ranges
from .reader import MapReader
from .selection import open_stacks, withdrawn_maps
from .stacks import MapStack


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
    stacks, excluded = open_stacks(recipe, sources, world, previous, exclude)
    reader = MapReader(stacks, recipe.acquisition, excluded)
    facts = reader.facts(world)
    absent = earlier_files(previous).difference(stack.name for stack in stacks)
    maps = Maps(
        stems={stack.name: stem_and_property(stack.name)[0] for stack in stacks},
        absent_stems={name: stem_and_property(name)[0] for name in absent},
        sources=[stack.source(index) for stack in stacks for index in range(len(stack))],
        files=facts["file"],
        keys=facts["key"],
        is_uniform=facts["is_uniform"],
        thumbnails=facts["thumbnail"],
    )
    is_withdrawn = withdrawn_maps(maps.sources, maps.keys, excluded, previous)
    parts = split_maps(maps, recipe, previous, world.progress)
    if parts.subjects:
        require_earlier_files(maps.stems, previous, excluded)
    copies = [
        at for at in np.flatnonzero(is_withdrawn).tolist() if maps.sources[at] not in excluded
    ]
    new_copies = (maps.sources[at] for at in copies if parts.stored[at] == NO_SPLIT)
    parts.left_out |= dict.fromkeys(new_copies, "a copy of an excluded map")
    note_kept_copies(
        [maps.sources[at] for at in copies if parts.stored[at] != NO_SPLIT], world.progress
    )

    kept = previous.without(excluded) if previous else None
    is_new = (parts.stored == NO_SPLIT) & ~is_withdrawn
    new = {split: facts[is_new & (parts.splits == at)] for at, split in enumerate(SPLITS)}
    counts = {split: len(new[split]) + (kept.row_count(split) if kept else 0) for split in SPLITS}
    if not previous:
        _check_shares(recipe, counts, len(facts))

    def rows(split: str, indices: range) -> Iterator[Row]:
        start = previous.next_index(split) if previous else 0
        return (reader.row(new[split][index - start]) for index in indices)

    added = facts[is_new & (parts.splits != NO_SPLIT)]
    details = _details(stacks, added, parts, int(is_new.sum()) - len(added), kept)
    _report(details, stacks, recipe, world)
    left_out = (LeftOut(source=name, reason=reason) for name, reason in parts.left_out.items())
    layouts = [(stack.name, len(stack), stack.pixel_size_mm) for stack in stacks]
    return Plan(
        columns=map_columns(recipe.acquisition, _ranges(stacks[0], added, recipe)),
        split_rows=counts,
        rows=rows,
        inputs_digest=digest([layouts, hashlib.sha256(facts["content"].tobytes()).hexdigest()]),
        provenance=Provenance(left_out=tuple(left_out), details=details),
        excluded=excluded,
    )


def _check_shares(recipe: MapsRecipe, counts: Mapping[str, int], total: int) -> None:
    shares = split_shares(recipe.validation_fraction, recipe.test_fraction)
    empty = [split for split in SPLITS if shares[split] and not counts[split]]
    if empty and shares["train"] < 1:
        remedy = " If no two are slices of one body, set independent = true in the recipe."
        raise InputError(
            f"{total:,} map(s) are too few for the recipe's splits: none is left for {empty[0]}."
            + ("" if recipe.independent else remedy)
        )


def _ranges(stack: MapStack, facts: NDArray[Any], recipe: MapsRecipe) -> Ranges:
    ranges = {}
    for place, quantity in enumerate(stack.arrays):
        own, water = facts["ranges"][:, place], quantity.in_water(recipe.acquisition)
        ranges[quantity] = float(own.min(initial=water)), float(own.max(initial=water))
    return ranges


def _details(
    stacks: Sequence[MapStack],
    added: NDArray[Any],
    parts: MapSplits,
    dropped: int,
    kept: Previous | None,
) -> MapsDetails:
    """The facts of the added maps and of an earlier version's kept rows, together."""
    files = {stacks[number].name for number in set(added["file"].tolist())}
    keys = set(added["key"].tolist())
    not_water = int((~added["is_water_outside"]).sum())
    resampled = sum(stacks[number].pixel_size_mm is not None for number in added["file"].tolist())
    if kept and (earlier := earlier_details(kept)):
        for split in SPLITS:
            files.update(whole_and_parts(source)[-1] for source in kept.column(split, "source"))
            keys.update(int(group, 16) for group in kept.column(split, "group"))
        not_water += earlier.not_water_outside_ring
        resampled += earlier.resampled_maps
    return MapsDetails(
        files=len(files),
        distinct_maps=len(keys),
        not_water_outside_ring=not_water,
        split_by=parts.method,
        subjects=parts.subjects,
        numbered_files=parts.numbered_files,
        dropped_maps=dropped,
        resampled_maps=resampled,
    )


def _report(
    details: MapsDetails,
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
    given = recipe.pixel_size_mm
    if given and (own := [each for each in resampled if given not in (each.pixel_size_mm or ())]):
        note(f"{own[0].name} states its own pixel size, so --pixel-size-mm does not apply to it.")
    if turned := [stack.name for stack in stacks if stack.transpose and not recipe.transpose]:
        note(
            f"{len(turned):,} file(s), such as {turned[0]}, are indexed [x, y], and are transposed."
        )
    if fuller := [stack for stack in stacks if stack.unused]:
        note(
            f"{fuller[0].name} also holds {fuller[0].unused[0]}, which is not used. A recipe can "
            'name the array of each property, as in array = { sound_speed = "c", density = "rho" }.'
        )
    if details.not_water_outside_ring:
        note(
            f"{details.not_water_outside_ring:,} map(s) are not exactly water outside the central "
            f"{recipe.acquisition.region.diameter_m * 1e3:.4g} mm, so they solve slowly."
        )
