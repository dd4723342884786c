"""B-mode images: from copies and patients to groups, and from groups to folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...schemas.bmode import BmodeRecipe
from ..bmode.collection import Collection
from ..plan import seeded_rng
from ..world import World
from .folds import stratified_folds
from .groups import Pair, join, pairs_sharing, varies_within
from .scan_copies import find_duplicates
from .scan_texture import views


@dataclass(frozen=True)
class Grouping:
    """One entry for each image. A group goes by the index of its first image."""

    classes: list[str]
    label: np.ndarray
    duplicate_group: np.ndarray
    group: np.ndarray
    fold: np.ndarray

    def flags(self) -> dict[str, np.ndarray]:
        """The columns that follow from the groups, by name."""
        return {
            "duplicate_count": np.bincount(self.duplicate_group)[self.duplicate_group] - 1,
            "duplicate_in_other_fold": varies_within(self.duplicate_group, self.fold),
            "label_conflict": varies_within(self.duplicate_group, self.label),
        }

    def summary(self) -> dict[str, Any]:
        flags = self.flags()
        repeated = flags["duplicate_count"] > 0
        return {
            "groups": len(set(self.duplicate_group[repeated])),
            "images": int(repeated.sum()),
            "largest_group": int(flags["duplicate_count"].max()) + 1,
            "in_other_fold": int(flags["duplicate_in_other_fold"].sum()),
            "conflicting_groups": len(set(self.duplicate_group[flags["label_conflict"]])),
        }


def group_images(
    collection: Collection, recipe: BmodeRecipe, audited: Sequence[Pair], world: World
) -> Grouping:
    entries, scans = collection.entries, collection.scans
    typical_side = float(np.median([np.sqrt(scan.height * scan.width) for scan in scans]))
    textures = world.map(
        lambda entry: views(collection.grey(entry.name), typical_side), entries, "Reading textures"
    )
    equal = pairs_sharing(scan.pixels_digest for scan in scans)
    duplicates = [*find_duplicates(textures, recipe.duplicate_threshold, world, equal), *audited]
    group = join(len(entries), duplicates + pairs_sharing(entry.patient for entry in entries))
    classes = sorted({entry.label for entry in entries}, key=_class_order)
    label = np.array([classes.index(entry.label) for entry in entries])
    kept_whole = group if recipe.protocol == "grouped" else np.arange(len(entries))
    fold = stratified_folds(kept_whole, label, seeded_rng(recipe.seed, "folds"))
    return Grouping(classes, label, join(len(entries), duplicates), group, fold)


def _class_order(label: str) -> tuple[int, str]:
    """Classes 0, 1, 2, … 10 keep their numbers as their indices."""
    return (len(label), label) if label.isdecimal() else (2**31, label.casefold())
