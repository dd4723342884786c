"""Where shards begin and end. That follows from the recipe and the format, and nothing else."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...schemas.columns import Column
from ...schemas.manifest import DATA_FOLDER

MAX_SHARD_BYTES = 128 * 2**20
MAX_SHARD_NODES = 2**27
"""Grid nodes times frequencies times rows. It bounds the work that a killed rank can lose."""
MIN_SHARD_ROWS = 32
TARGET_SHARD_COUNT = 512
"""Small shards lose little to a kill, and few shards are quick to upload and to open."""
MAX_FILES_PER_FOLDER = 9000
"""The Hub takes 10,000."""


class Shard(NamedTuple):
    split: str
    indices: range
    path: str

    def part(self, rows: slice) -> "Shard":
        return self._replace(indices=self.indices[rows])


def row_bytes(columns: Sequence[Column]) -> int:
    """The size of a row in memory, which bounds its size on disk."""
    return sum(
        math.prod(column.shape) * (np.dtype(column.dtype).itemsize if column.is_numeric else 2)
        for column in columns
    )


def rows_per_shard(split_rows: Mapping[str, int], bytes_per_row: int, nodes_per_row: int) -> int:
    # Each split may end in a short shard.
    spread = math.ceil(sum(split_rows.values()) / (TARGET_SHARD_COUNT - len(split_rows)))
    by_bytes = MAX_SHARD_BYTES // max(bytes_per_row, 1)
    by_work = MAX_SHARD_NODES / nodes_per_row if nodes_per_row else math.inf
    return max(1, int(min(max(spread, MIN_SHARD_ROWS), by_bytes, by_work)))


def plan_shards(split_rows: Mapping[str, int], most_rows: int) -> list[Shard]:
    """Cut each split into shards whose sizes differ by one row at most."""
    counts = {split: math.ceil(rows / most_rows) for split, rows in split_rows.items()}
    nested = sum(counts.values()) > MAX_FILES_PER_FOLDER
    shards: list[Shard] = []
    for split, count in counts.items():
        rows = split_rows[split]
        for number in range(count):
            folder = f"{len(shards) // MAX_FILES_PER_FOLDER:04d}/" if nested else ""
            path = f"{DATA_FOLDER}/{folder}{split}-{number:05d}-of-{count:05d}.parquet"
            indices = range(rows * number // count, rows * (number + 1) // count)
            shards.append(Shard(split, indices, path))
    return shards


def equal_runs(parts: Sequence[Shard], teams: int) -> Iterator[tuple[int, Shard]]:
    """Give each team an equal run of these rows, as its number with each piece of a shard.

    Dealing out whole shards would leave ranks idle: 505 shards take 500 ranks two rounds.
    """
    total, start = sum(len(each.indices) for each in parts), 0
    for rest in parts:
        while rest.indices:
            team = start * teams // total
            count = min(math.ceil((team + 1) * total / teams) - start, len(rest.indices))
            yield team, rest.part(slice(count))
            start, rest = start + count, rest.part(slice(count, None))
