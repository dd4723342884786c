"""How many rows each split has, and which item each row shows."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from ...schemas.recipe import SPLITS
from ..previous import Previous
from .groups import group_by
from .table import Assignment, Status, Table


class Slot(NamedTuple):
    """One row, before it is made."""

    split: str
    number: int
    """The number in its id."""
    line: Assignment
    is_repeat: bool
    """Whether an earlier row shows the same item."""


class RowPlan:
    """A split shows each of its items once, and then each again, for as many rows as are wanted.

    An item that an earlier version shows n times is skipped in the first n rounds.
    """

    def __init__(
        self, table: Table, wanted: Mapping[str, int | None], previous: Previous | None
    ) -> None:
        """`table` is in the order of use. A count of None stands for one row for each item."""
        active = group_by((each for each in table if each.is_active), lambda each: each.split)
        self.counts: dict[str, int] = {}
        self.candidates = {s: [e for e in active[s] if e.status is Status.USED] for s in SPLITS}
        self.first_new = {split: previous.next_index(split) if previous else 0 for split in SPLITS}
        self._kept: dict[tuple[str, int], Slot] = {}
        self._new: dict[str, list[Assignment]] = {}
        """The item of each new row."""
        self.unused = {s: sum(not e.rows for e in self.candidates[s]) for s in SPLITS}
        """How many of each split's items had no row in the earlier version."""
        self.missing: dict[str, int] = {}
        """How many rows each split wants beyond one for each of those."""
        for split, lines in self.candidates.items():
            for each in active[split]:
                for place, row in enumerate(each.rows):
                    number = int(row["id"].rpartition("-")[2])
                    self._kept[split, number] = Slot(split, number, each, place > 0)
            kept, count = sum(len(each.rows) for each in active[split]), wanted[split]
            # A count below the kept rows stays as it is, for the job to refuse.
            new = self.unused[split] if count is None else count - kept
            self.missing[split] = max(0, new - self.unused[split])
            rounds = (each for n in itertools.count() for each in lines if len(each.rows) <= n)
            self._new[split] = list(itertools.islice(rounds, max(0, new) if lines else 0))
            self.counts[split] = kept + min(new, len(self._new[split]))

    def slot(self, split: str, number: int) -> Slot:
        if (place := number - self.first_new[split]) < 0:
            return self._kept[split, number]
        return Slot(split, number, self._new[split][place], place >= self.unused[split])

    def numbers(self, split: str) -> list[int]:
        """The numbers of the split's rows, the kept ones first."""
        kept = sorted(number for own, number in self._kept if own == split)
        return [*kept, *range(self.first_new[split], self.first_new[split] + len(self._new[split]))]

    def shown(self) -> list[Assignment]:
        """The items that have rows."""
        kept = (slot.line for slot in self._kept.values())
        return list(dict.fromkeys(itertools.chain(kept, *self._new.values())))
