"""Batches of a split, straight from the Arrow files that `load_dataset` maps into memory."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from ...cards import complex_signals
from ...cards.dataset import StoredDataset
from ...generators.plan import seeded_rng
from ...schemas.acquisition import Acquisition
from ...schemas.symmetries import symmetries
from ...solvers import add_noise
from ..seen import Marks, marks_of

SIGNAL_COLUMNS = ("signal_real", "signal_imag")
READ_NODES = 2**20
"""The nodes in all maps of one batch that is read in order: 64 rows of `ring20`."""
SAMPLED_ROWS = 4096
SPEED_STRIDE = 97
"""A prime, so that a sample of many maps' speeds includes every node."""


class Batch(NamedTuple):
    signals: torch.Tensor
    """complex64, (B, F, T, M): frequencies, transmitters and receivers."""
    maps: torch.Tensor
    """In m/s, (B, N, N)."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.signals.to(device), self.maps.to(device))


class Rows:
    """One split. Only the rows that are asked for are ever copied."""

    def __init__(self, dataset: StoredDataset, split: str, limit: int | None = None) -> None:
        dataset.check_split(split)
        self.dataset, self.split = dataset, split
        self._table = dataset.load(split).with_format("arrow")[:limit]
        self._shapes = {column.name: column.shape for column in dataset.manifest.columns}
        self._views: dict[str, list[NDArray[Any]]] = {}

    def __len__(self) -> int:
        return self._table.num_rows

    def values(self, column: str) -> list[Any]:
        return self._table[column].to_pylist()

    def has(self, column: str) -> bool:
        return column in self._shapes

    def people(self) -> list[str]:
        """Each row's person, or nothing if the dataset's groups are not people."""
        unit = getattr(self.dataset.manifest.provenance.details, "split_unit", None)
        return self.values("group") if unit == "subject" else []

    def marks(self) -> Marks:
        return marks_of(self.dataset.manifest.kind, self.values("group"), self.values("source"))

    def arrays(self, column: str, indices: Sequence[int] | NDArray[Any]) -> NDArray[Any]:
        if column not in self._views:
            chunks = self._table[column].chunks
            self._views[column] = [row for c in chunks for row in _view(c, self._shapes[column])]
        return np.stack([self._views[column][index] for index in indices])

    def sampled_speeds(self) -> NDArray[np.float32]:
        """An even sample of the sound speeds in the region, over all rows."""
        region = self.dataset.acquisition.region.mask()
        maps = (self.arrays("sound_speed", part) for part in self._parts(SAMPLED_ROWS))
        return np.concatenate([each[:, region].ravel()[::SPEED_STRIDE].copy() for each in maps])

    def batch(
        self,
        indices: Sequence[int] | NDArray[Any],
        snr_db: float | None = None,
        rng: np.random.Generator | None = None,
    ) -> Batch:
        """These rows, with any noise drawn from `rng`."""
        signals = complex_signals({name: self.arrays(name, indices) for name in SIGNAL_COLUMNS})
        if snr_db is not None and rng is not None:
            signals = add_noise(signals, self.dataset.acquisition, snr_db, rng)
        maps = self.arrays("sound_speed", indices)
        return Batch(torch.from_numpy(signals).to(torch.complex64), torch.from_numpy(maps))

    def batches(self, snr_db: float | None = None, limit: int | None = None) -> Iterator[Batch]:
        """All rows in order, or `limit` of them evenly spaced. Any noise is the same each time."""
        rng = seeded_rng(0, "noise", self.split)
        return (self.batch(part, snr_db, rng) for part in self._parts(limit))

    def _parts(self, limit: int | None) -> list[NDArray[Any]]:
        count = min(limit or len(self), len(self))
        indices = np.arange(count) * len(self) // count
        size = max(READ_NODES // self.dataset.acquisition.grid_size**2, 1)
        return [indices[start : start + size] for start in range(0, count, size)]


def flipped_and_turned(batch: Batch, acquisition: Acquisition, rng: np.random.Generator) -> Batch:
    """Apply each of the scanner's exact symmetries to an equal share of the batch."""
    group = symmetries(acquisition)
    order = [group[index] for index in rng.permutation(len(group))]
    signals, maps = (each.tensor_split(len(group)) for each in batch)
    return Batch(
        torch.cat([s.transform_signals(part) for s, part in zip(order, signals, strict=True)]),
        torch.cat([s.transform_maps(part) for s, part in zip(order, maps, strict=True)]),
    )


def _view(chunk: pa.ExtensionArray, shape: tuple[int, ...]) -> NDArray[Any]:
    values = chunk.storage
    for _ in shape:
        values = values.flatten()
    return values.to_numpy().reshape(len(chunk), *shape)
