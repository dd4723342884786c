"""Batches of a split, straight from the Arrow files that `load_dataset` maps into memory."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from ...cards.dataset import StoredDataset
from ...generators.plan import seeded_rng
from ...schemas.symmetries import symmetries
from ..seen import Marks, marks_of

READ_ROWS = 64


class Batch(NamedTuple):
    signals: torch.Tensor
    """complex64, (B, F, M, M)."""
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

    def marks(self) -> Marks:
        return marks_of(self.dataset.manifest.kind, self.values("group"), self.values("source"))

    def arrays(self, column: str, indices: Sequence[int] | NDArray[Any]) -> NDArray[Any]:
        if column not in self._views:
            chunks = self._table[column].chunks
            self._views[column] = [row for c in chunks for row in _view(c, self._shapes[column])]
        return np.stack([self._views[column][index] for index in indices])

    def batch(self, indices: Sequence[int] | NDArray[Any]) -> Batch:
        real, imaginary, maps = (
            torch.from_numpy(self.arrays(column, indices))
            for column in ("signal_real", "signal_imag", "sound_speed")
        )
        return Batch(torch.complex(real, imaginary), maps)

    def batches(self, snr_db: float | None = None, limit: int | None = None) -> Iterator[Batch]:
        """All rows in order, or `limit` of them evenly spaced. Any noise is the same each time."""
        count = min(limit or len(self), len(self))
        indices = np.arange(count) * len(self) // count
        rng = seeded_rng(0, "noise", self.split)
        for start in range(0, count, READ_ROWS):
            yield with_noise(self.batch(indices[start : start + READ_ROWS]), snr_db, rng)


def with_noise(batch: Batch, snr_db: float | None, rng: np.random.Generator) -> Batch:
    """Add complex white noise, `snr_db` below each frequency's mean power off the diagonal."""
    if snr_db is None:
        return batch
    signals = batch.signals
    apart = ~torch.eye(signals.shape[-1], dtype=torch.bool)
    power = signals[..., apart].abs().square().mean(-1) * 10 ** (-snr_db / 10)
    noise = torch.from_numpy(rng.standard_normal((*signals.shape, 2), np.float32))
    return Batch(
        signals + (power / 2).sqrt()[..., None, None] * torch.view_as_complex(noise), batch.maps
    )


def flipped_and_turned(batch: Batch, rng: np.random.Generator) -> Batch:
    """Share the ring's exact symmetries out among the rows of a shuffled batch."""
    group = symmetries(batch.signals.shape[-1])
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
