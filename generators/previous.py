"""The dataset that `--extend` names, as a planner sees it.

The built-in kinds leave all this to the pipeline. A plain `plan` function that has the keyword
parameters `previous` and `exclude` supports both options. It must:

1. Call `excluded = exclude.among(names)`, and return those names in `Plan.excluded`.
2. Keep every group where `previous.placements` has it, and put a new source with its group.
3. Return the new totals in `Plan.split_rows`. They include `previous.without(excluded)`.
4. Make only the new rows. `Plan.rows` is asked for the indices from `previous.next_index(split)`
   on. The job copies the old rows, with their ids, and does not solve them again.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa

from ..schemas.lineage import Placement
from ..schemas.manifest import Manifest, is_excluded
from ..schemas.recipe import Recipe
from .plan import Row
from .sources.groups import group_by

POSITION = "_position"
SPLIT = "_split"


@dataclass(frozen=True)
class Previous:
    """A finished dataset whose files are on this machine, with its checksums confirmed."""

    name: str
    manifest: Manifest
    recipe: Recipe
    files: Mapping[str, Path]
    """Where each file that the manifest lists lies, by its relative path."""
    tables: Mapping[str, pa.Table]
    """For each split, the columns that hold one value a row, and each row's `POSITION`."""
    placements: tuple[Placement, ...]
    """Where each source lies, or lay in an earlier version until it was excluded."""
    read_rows: Callable[[str, Sequence[int], bool], Iterator[Row]]
    """Reads the whole rows at these ascending positions of a split, decoding the images or not."""
    key: Path | None = None
    """The private key to its opaque names, if that lies beside its folder."""

    def without(self, excluded: Collection[str]) -> Self:
        """This dataset less the rows of the excluded sources. Its placements all remain."""
        names = set(excluded)

        def kept(table: pa.Table) -> pa.Table:
            stays = [not is_excluded(each, names) for each in table["source"].to_pylist()]
            return table.filter(pa.array(stays, pa.bool_()))

        return dataclasses.replace(self, tables={s: kept(t) for s, t in self.tables.items()})

    def row_count(self, split: str) -> int:
        return len(self.tables[split]) if split in self.tables else 0

    def next_index(self, split: str) -> int:
        """The index of the split's first new row. The id of an excluded row is never used again."""
        return self.manifest.lineage.issued_ids.get(split, self.manifest.splits.get(split, 0))

    @property
    def names(self) -> list[str]:
        """Of its columns."""
        return [column.name for column in self.manifest.columns]

    @property
    def classes(self) -> list[str]:
        return [label for each in self.manifest.columns for label in each.labels]

    def short_rows(self) -> Iterator[Row]:
        """Each row's columns that hold one value, with its `SPLIT` and its `POSITION`."""
        for split, table in self.tables.items():
            yield from (row | {SPLIT: split} for row in table.to_pylist())

    def whole_rows(self, short: Iterable[Row]) -> Iterator[Row]:
        """These of the `short_rows` with their arrays and images, in the dataset's order."""
        for split, rows in sorted(group_by(short, lambda row: row[SPLIT]).items()):
            yield from self.read_rows(split, sorted(row[POSITION] for row in rows), True)
