"""A table with a line for each row of a dataset, for the checks that compare rows.

It holds the columns that have one value a row, and a 64-bit digest in place of each array or image.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...schemas.columns import Column
from ...schemas.manifest import ShardRecord
from ...schemas.medium import properties_among
from ...schemas.recipe import TUMOR_SPLIT, Recipe
from ...schemas.scattering import ScatteringRecipe
from ..dataset.shard_reader import Batch, is_scalar
from .report import place

# The brackets keep these apart from the names of a dataset's own columns.
CONTENT, SIDE, SHARD, NUMBER = "<content>", "<split>", "<shard>", "<row>"

PARTS_OF_SPLITS = {TUMOR_SPLIT: "test"}
"""Splits that hold another's sources again, and so count as part of it."""

Digests = dict[str, list[int | None]]


@dataclass(frozen=True)
class Digester:
    content: tuple[str, ...]
    """The columns that hold what a row shows: its maps, or its B-mode image."""
    inside: NDArray[np.bool_] | None
    """The part of a map that its source fills."""
    columns: tuple[str, ...]
    """The arrays and images that each get a digest of their own."""

    @classmethod
    def of(cls, recipe: Recipe, columns: Sequence[Column], *, every_column: bool) -> Self:
        names = tuple(column.name for column in columns if not is_scalar(column))
        if isinstance(recipe, ScatteringRecipe):
            content = tuple(each.name for each in properties_among(names))
            return cls(content, recipe.acquisition.region.mask(), names if every_column else ())
        return cls(("bmode",), None, names if every_column else ())

    def add(self, digests: Digests, batch: Batch) -> None:
        contents = zip(*(batch[name] for name in self.content), strict=True)
        digests.setdefault(CONTENT, []).extend(map(self._content_digest, contents))
        for name in self.columns:
            digests.setdefault(name, []).extend(_digest([cell]) for cell in batch[name])

    def unknown(self, rows: int) -> Digests:
        return {name: [None] * rows for name in (CONTENT, *self.columns)}

    def _content_digest(self, arrays: Sequence[NDArray[Any]]) -> int | None:
        """None for a uniform map or image, such as plain water, which no one source owns."""
        parts = (each if self.inside is None else each[self.inside] for each in arrays)
        return _digest(arrays) if any(np.ptp(each) for each in parts) else None


def row_table(
    shards: Iterable[tuple[ShardRecord, Digests]], files: Mapping[str, Path], names: Sequence[str]
) -> pa.Table:
    """The columns called `names` and the digests, with each row's split, shard and number."""
    parts = []
    for shard, digests in shards:
        with pq.ParquetFile(files[shard.path]) as file:
            stored = file.read(names, use_threads=False)
        added = {
            **{name: pa.array(values, pa.int64()) for name, values in digests.items()},
            SIDE: pa.repeat(PARTS_OF_SPLITS.get(shard.split, shard.split), shard.rows),
            SHARD: pa.repeat(shard.path, shard.rows).dictionary_encode(),
            NUMBER: pa.arange(0, shard.rows),
        }
        parts.append(pa.table({name: stored[name] for name in names} | added))
    return pa.concat_tables(parts)


def place_of(line: Mapping[str, Any]) -> str:
    """Where a line of the table lies, for a message. A line with no number is no stored row."""
    return line[SHARD] if line[NUMBER] is None else place(line[SHARD], line[NUMBER], line["id"])


def _digest(arrays: Sequence[NDArray[Any] | None]) -> int | None:
    digest = hashlib.sha256()
    for each in arrays:
        if each is None:
            return None
        digest.update(np.ascontiguousarray(each).data)
    return int.from_bytes(digest.digest()[:8], signed=True)
