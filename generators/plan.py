"""What a source hands to the code that writes shards."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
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
    """The columns that `rows` fills. The job adds `id` and any simulated columns."""
    split_rows: Mapping[str, int]
    """The number of rows in each split, in the card's order. A split with none is left out."""
    rows: Callable[[str, range], Iterator[Row]]
    """Makes a split's rows with these indices. No row may depend on another, or on the rank."""
    inputs_digest: str
    """A digest that changes when the source files change, and not when they are moved."""
    provenance: Provenance
    extra_files: Mapping[str, bytes] = field(default_factory=dict)
    """Files to publish beside the card, by relative path."""
    excluded: Collection[str] = ()
    """The sources that `--exclude` leaves out, by the names that may be published."""
    withdrawals: int = 0
    """How many lines of the key are withdrawn. A later version then needs that key."""
    corrected: Collection[str] = ()
    """With `--extend`, the sources whose old rows `rows` makes again, under their old indices."""
    amend: Callable[[Row], Row] | None = None
    """With `--extend`, gives an old row any columns that its version lacked."""
    key: bytes = b""
    """A private CSV from opaque names back to the files. It is written outside the dataset."""
    private_files: Mapping[str, bytes] = field(default_factory=dict)
    """For the owner to look at before publishing, by what follows the dataset folder's name."""


def digest(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def content_digest(layout: str, *arrays: np.ndarray) -> str:
    """The 16 hexadecimal digits by which an item is known. `layout` says how its values lie."""
    return hashlib.sha256(layout.encode() + b"".join(e.tobytes() for e in arrays)).hexdigest()[:16]


def seeded_rng(seed: int, *identity: str | int) -> np.random.Generator:
    """The random stream of one thing, such as a row, whichever rank makes it and when."""
    return np.random.default_rng(int(digest([seed, *identity]), 16))
