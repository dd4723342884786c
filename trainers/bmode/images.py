"""A B-mode dataset's rows, decoded once, and the folds of each round of cross-validation."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import UnidentifiedImageError

from ...cards.dataset import StoredDataset
from ...cards.dataset.shard_reader import image_pixels
from ...schemas.bmode import FOLDS, BmodeRecipe
from ...schemas.errors import InputError
from ..seen import Marks, marks_of

CHANNELS = ("bmode", "entropy", "phase")


@dataclass(frozen=True)
class Images:
    """All splits together, in the manifest's order."""

    dataset: StoredDataset
    table: Any
    labels: NDArray[np.int64]
    folds: NDArray[np.int64]

    @classmethod
    def of(cls, dataset: StoredDataset) -> Self:
        table = dataset.load("+".join(dataset.manifest.splits))
        labels, folds = (np.array(table[name][:], np.int64) for name in ("label", "fold"))
        if set(folds) != set(range(FOLDS)):
            raise InputError(f"{dataset.name} needs images in each of its {FOLDS} folds.")
        return cls(dataset, table, labels, folds)

    def values(self, column: str) -> NDArray[Any]:
        return np.array(self.table[column][:])

    def marks(self) -> Marks:
        return marks_of("bmode", self.table["group"][:], self.table["source"][:])

    def map_names(self, channel: str, extended: bool) -> list[str]:
        """The columns on which a channel's network trains. The base map is the first."""
        recipe = self.dataset.recipe
        assert isinstance(recipe, BmodeRecipe)
        names = [name for name in recipe.map_names if name.partition("_")[0] == channel]
        return names if extended else names[:1]

    def pixels(self, names: Sequence[str], scratch: Path) -> NDArray[np.uint8]:
        """(maps, rows, size, size), in a nameless file, so that memory does not grow with them."""
        columns = {column.name: column for column in self.dataset.manifest.columns}
        # Undecoded, since `datasets` would open whatever file or address a stranger's cell names.
        stored = self.table.with_format("arrow")[:]
        with tempfile.TemporaryFile(dir=scratch) as file:
            for name in names:
                try:
                    for cell in stored[name]:
                        file.write(image_pixels(cell.as_py(), columns[name]).tobytes())
                except UnidentifiedImageError as error:
                    raise InputError(
                        f"{name} of {self.dataset.name} is damaged; `sonoset verify` says where."
                    ) from error
            file.flush()
            shape = (len(names), len(self.labels), *columns["bmode"].shape)
            return np.memmap(file, np.uint8, "r", shape=shape)


def fold_roles(folds: NDArray[Any], fold: int, protocol: str) -> tuple[NDArray[Any], ...]:
    """Which rows round `fold` trains on, validates on and scores. The paper validates on none."""
    scored = folds == fold
    validation = (folds == (fold + 1) % FOLDS) & (protocol == "grouped")
    return ~scored & ~validation, validation, scored
