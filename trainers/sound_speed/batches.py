"""Batches of a split, straight from the Arrow files that `load_dataset` maps into memory."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ...cards.dataset.shard_reader import cell_values
from ...cards.dataset.stored import StoredDataset, check_row_limit
from ...generators.plan import seeded_rng
from ...schemas.symmetries import Symmetry
from ...solvers import add_noise
from ..run_folder import marks_of

READ_NODES = 2**20
"""The nodes in all maps of one batch that is read in order: 64 rows of `ring20`."""
SAMPLED_ROWS = 4096
SPEED_STRIDE = 97
"""A prime, so that a sample of many maps' speeds includes every node."""


class Batch(NamedTuple):
    inputs: torch.Tensor
    """Signals, complex64 (B, F, T, M), or a network's real images of them, (B, C, H, W)."""
    maps: torch.Tensor
    """In m/s, (B, N, N)."""


class Rows:
    """One split. Only the rows that are asked for are ever copied."""

    def __init__(self, dataset: StoredDataset, split: str, limit: int | None = None) -> None:
        dataset.check_split(split)
        check_row_limit(limit)
        self.dataset, self.split, self.acquisition = dataset, split, dataset.acquisition
        self.columns = {column.name: column for column in dataset.manifest.columns}
        self._table = dataset.load(split).with_format("arrow")[:limit]
        self._views: dict[str, list[NDArray[Any]]] = {}
        self.ids = self.values("id")
        self.marks = marks_of(dataset.manifest.kind, self.values("group"), self.values("source"))

    def __len__(self) -> int:
        return self._table.num_rows

    def values(self, column: str) -> list[Any]:
        return self._table[column].to_pylist()

    def array(self, column: str, index: int) -> NDArray[Any]:
        if column not in self._views:
            chunks = (cell_values(c, self.columns[column]) for c in self._table[column].chunks)
            self._views[column] = [row for chunk in chunks for row in chunk]
        return self._views[column][index]

    def stacked(self, column: str, indices: Iterable[int]) -> torch.Tensor:
        return torch.from_numpy(np.stack([self.array(column, index) for index in indices]))

    def sampled_speeds(self) -> torch.Tensor:
        """An even sample of the sound speeds in the region, over all rows."""
        region = torch.from_numpy(self.acquisition.region.mask())
        maps = (self.stacked("sound_speed", part) for part in self.parts(SAMPLED_ROWS))
        return torch.cat([each[:, region].ravel()[::SPEED_STRIDE].clone() for each in maps])

    def margin(self) -> int:
        """The nodes on each side of the grid that are water in every row, up to a third of it."""
        water = np.float32(self.acquisition.water_speed_m_s)
        tissue = np.argwhere(sum(self.array("sound_speed", n) != water for n in range(len(self))))
        size = self.acquisition.grid_size
        return int(np.minimum(tissue, size - 1 - tissue).min(initial=size // 3))

    def batch(self, indices: Any, snr_db: float | None = None, rng: Any = None) -> Batch:
        """These rows. Without an `rng`, any noise is the same each time."""
        signals = torch.complex(*(self.stacked(f"signal_{p}", indices) for p in ("real", "imag")))
        if snr_db is not None:
            rng = rng or seeded_rng(0, "noise", self.split, int(indices[0]))
            signals = torch.from_numpy(add_noise(signals.numpy(), self.acquisition, snr_db, rng))
        return Batch(signals, self.stacked("sound_speed", indices))

    def parts(self, limit: int | None = None) -> Iterator[NDArray[Any]]:
        """The indices of all rows, or of `limit` evenly spaced ones, a batch at a time."""
        count = min(limit or len(self), len(self))
        indices = np.arange(count) * len(self) // count
        size = max(READ_NODES // self.acquisition.grid_size**2, 1)
        return (indices[start : start + size] for start in range(0, count, size))


def flipped_and_turned(batch: Batch, group: Sequence[Symmetry], rng: np.random.Generator) -> Batch:
    """Apply each symmetry of the group to an equal share of the batch."""
    order = [group[index] for index in rng.permutation(len(group))]

    def transformed(whole: torch.Tensor) -> torch.Tensor:
        transform = Symmetry.transform_signals if whole.is_complex() else Symmetry.transform_maps
        return torch.cat([*map(transform, order, whole.tensor_split(len(order)))])

    return Batch(*map(transformed, batch))
