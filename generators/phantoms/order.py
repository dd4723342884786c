"""Which section each new row of a split shows."""

import numpy as np
from numpy.typing import NDArray

from ..plan import seeded_rng


class RowOrder:
    """Every section once in a shuffled order, then every one again, for as many rows as wanted.

    A section that an earlier version shows n times sits out the first n rounds. So a dataset that
    is extended from the same volumes has the rows that it would have had from the start.
    """

    def __init__(
        self, split: str, seed: int, sections: NDArray[np.intp], uses: NDArray[np.intp], start: int
    ) -> None:
        """`uses` counts the kept rows of each section, and `start` is the first new row's index."""
        self._split, self._seed, self._uses = split, seed, uses
        self.sections, self.start = sections, start
        self.unused = int(np.count_nonzero(uses == 0))
        self._round_ends = np.bincount(uses).cumsum().cumsum()
        self._round = -1, sections

    def __getitem__(self, index: int) -> tuple[int, bool]:
        """The row's section, and whether an earlier row shows it too."""
        place, ends = index - self.start, self._round_ends
        if place < ends[-1]:
            number = int(np.searchsorted(ends, place, side="right"))
            place -= ends[number - 1] if number else 0
        else:
            number, place = divmod(place - int(ends[-1]), len(self.sections))
            number += len(ends)
        if self._round[0] != number:
            rng = seeded_rng(self._seed, self._split, "order", number)
            shuffled = rng.permutation(len(self.sections))
            self._round = number, self.sections[shuffled[self._uses[shuffled] <= number]]
        return int(self._round[1][place]), number > 0
