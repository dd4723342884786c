"""The rows of another dataset, and which of today's images they were made from."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...schemas.lineage import Placement
from ..plan import Row
from ..previous import POSITION, Previous
from ..readers.pictures import resize
from .names import KeyRow, opaque_name, opaque_stem, read_key
from .scans import Scan, thumbnail
from .store import Store

_ROUNDING = 0.25
"""How far apart, in grey levels, two machines may make the thumbnails of one image."""


@dataclass(frozen=True)
class Earlier:
    """An earlier version, or the reference of an external test. By default there is none."""

    dataset: Previous | None = None
    rows: Mapping[str, Row] = field(default_factory=dict)
    """The short columns and the `split` of each row, by its `source`."""
    placements: Mapping[str, Placement] = field(default_factory=dict)
    """By `source`, also of the rows that versions before it excluded."""
    key: Mapping[str, KeyRow] = field(default_factory=dict)

    @classmethod
    def of(cls, dataset: Previous | None) -> Self:
        if dataset is None:
            return cls()
        rows = {
            row["source"]: row | {"split": split}
            for split, table in dataset.tables.items()
            for row in table.to_pylist()
        }
        placements = {each.source: each for each in dataset.placements}
        return cls(dataset, rows, placements, read_key(dataset.key) if dataset.key else {})

    @property
    def columns(self) -> list[str]:
        return [each.name for each in self.dataset.manifest.columns] if self.dataset else []

    @property
    def classes(self) -> list[str]:
        columns = self.dataset.manifest.columns if self.dataset else ()
        return [label for each in columns if each.name == "label" for label in each.labels]

    def file_of(self, source: str) -> str:
        """The name of a row's file within its source, or "" if neither row nor key gives it."""
        name = (
            self.key[source].file if source in self.key else "" if opaque_stem(source) else source
        )
        return name.removeprefix(f"{self.rows.get(source, {}).get('site')}/")

    def images(self, sources: Collection[str]) -> dict[str, np.ndarray]:
        """The stored `bmode` maps of these rows."""
        positions = defaultdict(list)
        for source in sources:
            positions[self.rows[source]["split"]].append(self.rows[source][POSITION])
        return {
            row["source"]: row["bmode"]
            for split, wanted in positions.items()
            if self.dataset
            for row in self.dataset.read_rows(split, sorted(wanted))
        }

    def at_original_size(self, source: str, bmode: np.ndarray) -> np.ndarray:
        """A stand-in for the image that a row was made from."""
        row = self.rows[source]
        return np.rint(resize(bmode, row["height_px"], row["width_px"])).astype(np.uint8)

    def match(self, scans: Sequence[Scan], store: Store) -> dict[int, str]:
        """The `source` of each scan that has or had a row. Pixels decide, since files get moved."""
        if not self.placements:
            return {}
        candidates = self._candidates(scans, store)
        classes, matched, free = self.classes, {}, dict(candidates)

        def has_name(source: str, scan: Scan) -> bool:
            names = (source, self.key[source].file if source in self.key else source)
            return scan.name in names or store.within_site(scan.name) in names

        def has_label(source: str, scan: Scan) -> bool:
            return "label" in self.rows.get(source, ()) and (
                classes[self.rows[source]["label"]] == scan.entry.label
            )

        # Equal images are told apart by their names, and failing that by their classes.
        for fits in (has_name, has_label, lambda *_: True):
            for source in sorted(free):
                found = (i for i in free[source] if i not in matched and fits(source, scans[i]))
                if (index := next(found, None)) is not None:
                    matched[index] = source
                    del free[source]
        return matched

    def _candidates(self, scans: Sequence[Scan], store: Store) -> dict[str, list[int]]:
        by_name, by_size = defaultdict(list), defaultdict(list)
        for index, scan in enumerate(scans):
            for name in {opaque_name(scan), scan.name, store.within_site(scan.name)}:
                by_name[name].append(index)
            by_size[scan.height, scan.width].append(index)
        candidates = {source: by_name[opaque_stem(source) or source] for source in self.placements}
        named = [source for source in self.rows if not opaque_stem(source)]
        for source, bmode in self.images(named).items():
            row, stored = self.rows[source], thumbnail(bmode)
            same_size = by_size[row["height_px"], row["width_px"]]
            for indices in (set(candidates[source]).intersection(same_size), same_size):
                candidates[source] = [
                    index
                    for index in sorted(indices)
                    if np.abs(scans[index].thumbnail - stored).max() <= _ROUNDING
                ]
                if candidates[source]:
                    break
        return candidates
