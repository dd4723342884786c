"""Which section each row of a split shows."""

import numpy as np

from ..plan import seeded_rng
from .library import Library
from .splits import SPLITS, Partition


class RowOrder:
    """Every section once in a shuffled order, then every one again, for as many rows as wanted.

    Volumes too many to hold at once take turns in pools, each with its share of the rows.
    """

    def __init__(
        self, split: str, rows: int | None, library: Library, partition: Partition, seed: int
    ) -> None:
        self._split, self._seed = split, seed
        own = [np.flatnonzero(numbers == SPLITS.index(split)) for numbers in partition.splits]
        volumes = [volume for volume, sections in enumerate(own) if sections.size]
        self._pools = [
            np.concatenate([np.column_stack([[v] * own[v].size, own[v]]) for v in pool])
            for pool in library.pools(seeded_rng(seed, split).permutation(volumes).tolist())
        ]
        self.section_count = sum(map(len, self._pools))
        self.row_count = self.section_count if rows is None else rows
        sections_before = np.cumsum([0, *map(len, self._pools)])
        self._starts = sections_before * self.row_count // max(1, self.section_count)
        self._shuffled = (-1, -1), np.zeros(0, dtype=int)

    def __getitem__(self, index: int) -> tuple[int, int, int]:
        """The volume, its section, and how many earlier rows show that section."""
        pool = int(np.searchsorted(self._starts, index, side="right")) - 1
        sections = self._pools[pool]
        repeat, place = divmod(index - int(self._starts[pool]), len(sections))
        if self._shuffled[0] != (pool, repeat):
            rng = seeded_rng(self._seed, self._split, "order", pool, repeat)
            self._shuffled = (pool, repeat), rng.permutation(len(sections))
        volume, section = sections[self._shuffled[1][place]].tolist()
        return volume, section, repeat
