"""A dataset from a user's own sound-speed maps. All are checked before any is solved."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...schemas.manifest import Provenance
from ...schemas.maps import MapsDetails, MapsRecipe, map_columns
from ...schemas.medium import PROPERTIES, SOUND_SPEED
from ...schemas.recipe import MAX_SPLIT_ROWS, SPLITS
from ..plan import Plan, Row, digest
from ..splits.map_copies import copy_key, fingerprint
from ..splits.named import dealt_splits, first_straddler, named_splits
from ..world import World
from .files import MapFiles, check_medium, find_map_files, map_name, read_media, stack_length

BATCH_NODES = 2**20

_FACTS = np.dtype(
    [
        ("file", np.int32),
        ("index", np.int32),
        ("content", np.uint64),
        ("group", np.uint64),
        ("ranges", np.float32, (len(PROPERTIES), 2)),
        ("is_water_outside", np.bool_),
    ]
)


@dataclass(frozen=True)
class _Maps:
    files: Sequence[MapFiles]
    lengths: Sequence[int | None]
    acquisition: Acquisition

    def name(self, fact: Any) -> str:
        return map_name(self.files[fact["file"]], self.lengths[fact["file"]], fact["index"])

    def batches(self) -> list[tuple[int, int, int]]:
        """(file, start, stop), so that the ranks share the work on one large stack."""
        step = max(1, BATCH_NODES // self.acquisition.grid_size**2)
        return [
            (number, start, min(start + step, length or 1))
            for number, length in enumerate(self.lengths)
            for start in range(0, length or 1, step)
        ]

    def examine(self, batch: tuple[int, int, int]) -> bytes:
        """The facts of these maps, as bytes, which cost less than many small arrays to gather."""
        number, indices, acquisition = batch[0], range(*batch[1:]), self.acquisition
        file, outside = self.files[number], ~acquisition.region.mask()
        facts = []
        for index, maps in enumerate(read_media(file, indices, acquisition), indices.start):
            check_medium(map_name(file, self.lengths[number], index), maps, acquisition)
            is_water = all(
                (values[outside] == np.float32(quantity.in_water(acquisition))).all()
                for quantity, values in maps.items()
            )
            ranges = np.zeros((len(PROPERTIES), 2))
            ranges[: len(maps)] = [(values.min(), values.max()) for values in maps.values()]
            content, group = fingerprint(*maps.values()), copy_key(maps[SOUND_SPEED])
            facts.append((number, index, content, group, ranges, is_water))
        return np.array(facts, dtype=_FACTS).tobytes()

    def row(self, fact: Any) -> Row:
        indices = range(fact["index"], fact["index"] + 1)
        [maps] = read_media(self.files[fact["file"]], indices, self.acquisition)
        if fingerprint(*maps.values()) != fact["content"]:
            raise InputError(f"{self.name(fact)} changed while the dataset was being made.")
        row = {"source": self.name(fact), "group": f"{fact['group']:016x}"}
        return row | {quantity.name: values for quantity, values in maps.items()}


def plan_maps(recipe: MapsRecipe, sources: Sequence[Path], world: World) -> Plan:
    """Every rank calls this. Within a split, rows keep the order of the names and the stacks."""
    acquisition = recipe.acquisition
    files = world.on_root(lambda: find_map_files(sources))
    names = [file[SOUND_SPEED].name for file in files]
    named = named_splits(names)
    is_dealt = bool(recipe.validation_fraction or recipe.test_fraction)
    if named and is_dealt:
        raise InputError(
            f"The maps are named by their split, as {names[0]} is, so the recipe must not set "
            "validation_fraction or test_fraction."
        )
    lengths = world.map(lambda file: stack_length(file, acquisition), files, "Opening maps")
    if (count := sum(length or 1 for length in lengths)) > MAX_SPLIT_ROWS:
        raise InputError(f"There are {count:,} maps, and the limit is {MAX_SPLIT_ROWS:,}.")
    maps = _Maps(files, lengths, acquisition)
    packed = b"".join(world.map(maps.examine, maps.batches(), "Checking maps"))
    facts = np.frombuffer(packed, dtype=_FACTS)

    splits = _named(maps, facts, named) if named else dealt_splits(facts["group"], recipe)
    members = {split: np.flatnonzero(splits == number) for number, split in enumerate(SPLITS)}

    def rows(split: str, indices: range) -> Iterator[Row]:
        return (maps.row(facts[members[split][index]]) for index in indices)

    not_water = int((~facts["is_water_outside"]).sum())
    if not_water:
        world.progress.note(
            f"{not_water:,} map(s) are not exactly water outside the ring, so they solve slowly."
        )
    details = MapsDetails(
        files=len(files),
        distinct_maps=len(np.unique(facts["group"])),
        not_water_outside_ring=not_water,
        split_by="name" if named else "chance" if is_dealt else None,
    )
    ranges = {
        quantity: (float(facts["ranges"][:, place].min()), float(facts["ranges"][:, place].max()))
        for place, quantity in enumerate(files[0])
    }
    return Plan(
        columns=map_columns(acquisition, ranges),
        split_rows={split: len(each) for split, each in members.items()},
        rows=rows,
        inputs_digest=digest([names, lengths, hashlib.sha256(packed).hexdigest()]),
        provenance=Provenance(details=details),
    )


def _named(maps: _Maps, facts: NDArray[Any], named: Sequence[int]) -> NDArray[np.int8]:
    splits = np.array(named, dtype=np.int8)[facts["file"]]
    if pair := first_straddler(facts["group"], splits):
        first, second = (f"{maps.name(facts[each])} in {SPLITS[splits[each]]}" for each in pair)
        raise InputError(
            f"{first} and {second} are the same map, or a flip or quarter turn of it. "
            "Remove one, so that no split leaks into another."
        )
    return splits
