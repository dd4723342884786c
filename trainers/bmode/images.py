"""A B-mode dataset's rows, and the part that each plays in each round of cross-validation."""

import itertools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import UnidentifiedImageError

from ...cards.dataset import StoredDataset
from ...cards.dataset.shard_reader import image_pixels
from ...schemas.bmode import FOLDS, BmodeRecipe
from ...schemas.errors import InputError
from ...schemas.training import Channel
from ..run_folder import Run, is_map_file
from ..seen import Marks, marks_of, write_seen

CHANNELS: tuple[str, ...] = get_args(Channel)


@dataclass(frozen=True)
class Images:
    """All splits together, in the manifest's order."""

    dataset: StoredDataset
    table: Any
    labels: NDArray[np.int64]
    """Each row's class. In a dataset without classes, all are −1."""
    folds: NDArray[np.int64]

    @classmethod
    def of(cls, dataset: StoredDataset) -> Self:
        table = dataset.load("+".join(dataset.manifest.splits))
        labels = table["label"][:] if "label" in table.column_names else [-1] * len(table)
        return cls(dataset, table, np.array(labels, np.int64), np.array(table["fold"][:], np.int64))

    @property
    def classes(self) -> list[str]:
        """Their names, of which a dataset of masks alone has none."""
        return self.table.features["label"].names if "label" in self.table.column_names else []

    @property
    def size(self) -> int:
        return self._recipe.image_size

    def values(self, column: str) -> NDArray[Any]:
        return np.array(self.table[column][:])

    def marks(self) -> Marks:
        return marks_of("bmode", self.table["group"][:], self.table["source"][:])

    def map_names(self, channel: str, extended: bool) -> list[str]:
        """The columns on which a channel's network trains. The base map is the first."""
        names = [name for name in self._recipe.map_names if name.partition("_")[0] == channel]
        return names if extended else names[:1]

    def pixels(self, names: Sequence[str], scratch: Path) -> NDArray[np.uint8]:
        """These image columns, (columns, rows, size, size), mapped from a file in `scratch`."""
        columns = {column.name: column for column in self.dataset.manifest.columns}
        # Undecoded, since `datasets` would open whatever file or address a cell names.
        stored = self.table.with_format("arrow")[:]
        shape = (len(names), len(stored), self.size, self.size)
        cells = (
            image_pixels(cell.as_py(), columns[name]) for name in names for cell in stored[name]
        )
        try:
            return spooled(cells, np.uint8, shape, scratch)
        except UnidentifiedImageError as error:
            raise InputError(
                f"An image of {self.dataset.name} is damaged; `sonoset verify` says which."
            ) from error

    def check_folds(self, needed: int) -> None:
        if (count := len(set(self.folds))) < needed:
            raise InputError(
                f"{self.dataset.name} has images in {count} of the {FOLDS} folds, and "
                f"cross-validation of this model needs {needed}."
            )

    def describe_to(self, run: Run, training: NDArray[Any], validation: NDArray[Any]) -> None:
        """Store how the maps are made, and which rows each round uses, as (rounds, rows) flags."""
        for record in self.dataset.manifest.files:
            if is_map_file(record.path):
                run.write(record.path, self.dataset.file(record.path).read_bytes())
        marks, seen = self.marks(), {}
        for use, rounds in (("train", training), ("validation", validation)):
            for fold, rows in enumerate(rounds):
                seen[f"{use}{fold}"] = list(itertools.compress(marks, rows))
        write_seen(run, seen)

    @property
    def _recipe(self) -> BmodeRecipe:
        assert isinstance(self.dataset.recipe, BmodeRecipe)
        return self.dataset.recipe


def spooled(parts: Any, dtype: Any, shape: tuple[int, ...], scratch: Path) -> NDArray[Any]:
    """Join arrays in a nameless file and map it, so that memory does not grow with their number."""
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as file:
        for part in parts:
            file.write(np.ascontiguousarray(part, dtype))
        file.flush()
        return np.memmap(file, dtype, "r", shape=shape)
