"""Checking every map before any is solved, and reading each again for its row."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...schemas.medium import PROPERTIES, SOUND_SPEED
from ..plan import Row
from ..splits.blocks import THUMBNAIL_SIZE, thumbnail
from ..splits.map_copies import copy_key, fingerprint, without_margins
from ..world import World
from .resampling import check_solvable, check_values, on_grid
from .stacks import MapStack

BATCH_NODES = 2**20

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
class MapReader:
    """Reads the stacks twice: to learn and check the facts of all maps, and to make each row."""

    stacks: Sequence[MapStack]
    acquisition: Acquisition
    excluded: Collection[str]

    def facts(self, world: World) -> NDArray[Any]:
        """One record for each map, file after file. Call on every rank."""
        packed = b"".join(world.map(self._examine, self._batches(), "Checking maps"))
        return np.frombuffer(packed, dtype=_FACTS)

    def _batches(self) -> list[tuple[int, range]]:
        """Each a file and some of its maps, so that the ranks share the work on one large stack."""
        return [
            (number, range(len(stack))[start : start + step])
            for number, stack in enumerate(self.stacks)
            for step in [max(1, BATCH_NODES // math.prod(stack.map_shape))]
            for start in range(0, len(stack), step)
        ]

    def _examine(self, batch: tuple[int, range]) -> bytes:
        """The facts of these maps, as bytes, which cost less than many small arrays to gather."""
        (number, indices), acquisition = batch, self.acquisition
        stack, outside = self.stacks[number], ~acquisition.region.mask()
        facts = np.zeros(len(indices), dtype=_FACTS)
        facts["file"], facts["index"] = number, indices
        for fact, given in zip(facts, stack.read(indices), strict=True):
            name, speed = stack.source(fact["index"]), given[SOUND_SPEED]
            fact["content"] = fingerprint(*given.values())
            fact["key"] = copy_key(without_margins(speed) if stack.pixel_size_mm else speed)
            if name in self.excluded:
                continue
            check_values(name, given, acquisition)
            fact["is_uniform"] = speed.min() == speed.max()
            if fact["index"] in (0, len(stack) - 1):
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
