"""Which section each row of a split shows."""

import numpy as np

from ...schemas.recipe import SPLITS
from ..plan import seeded_rng
from ..splits.blocks import Partition


class RowOrder:
    """Every section once in a shuffled order, then every one again, for as many rows as wanted."""

    def __init__(self, split: str, rows: int | None, partition: Partition, seed: int) -> None:
        self._split, self._seed = split, seed
        own = [np.flatnonzero(numbers == SPLITS.index(split)) for numbers in partition.splits]
        self._volumes = np.repeat(np.arange(len(own)), [each.size for each in own])
        self._sections = np.concatenate(own)
        self.section_count = len(self._sections)
        self.row_count = self.section_count if rows is None else rows
        self._shuffled = -1, np.zeros(0, dtype=int)

    def __getitem__(self, index: int) -> tuple[int, int, int]:
        """The volume, its section, and how many earlier rows show that section."""
        repeat, place = divmod(index, self.section_count)
        if self._shuffled[0] != repeat:
            rng = seeded_rng(self._seed, self._split, "order", repeat)
            self._shuffled = repeat, rng.permutation(self.section_count)
        chosen = self._shuffled[1][place]
        return int(self._volumes[chosen]), int(self._sections[chosen]), repeat
