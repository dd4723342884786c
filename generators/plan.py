"""What a source hands to the code that writes shards."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..schemas.columns import Column
from ..schemas.manifest import Provenance

Row = dict[str, Any]
"""By column name. Arrays are ndarrays; images are uint8 or uint16 ndarrays, stored as PNG."""


@dataclass(frozen=True)
class Plan:
    """A whole dataset, described before any row is made. Every rank holds the same plan."""

    columns: tuple[Column, ...]
    """All but `id` and, for scattering data, the simulated columns: both are added later."""
    split_rows: Mapping[str, int]
    """In the order in which splits are listed. A split of no rows is left out of the dataset."""
    rows: Callable[[str, range], Iterator[Row]]
    """Makes these rows of a split. A row depends on its split and index, and on no other row."""
    inputs_digest: str
    """Changes when the source files do, and not when they move."""
    provenance: Provenance
    extra_files: Mapping[str, bytes] = field(default_factory=dict)
    """Published beside the card, by relative path."""


def digest(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def seeded_rng(seed: int, *identity: str | int) -> np.random.Generator:
    """The random stream of one thing, such as a row, whichever rank makes it and when."""
    return np.random.default_rng(int(digest([seed, *identity]), 16))
