"""Which rows to show, with their predictions and their pictures."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...generators.plan import Row
from ...schemas.errors import InputError
from ..card.panels import Limits, Panel, common_scales, on_scales
from ..dataset import StoredDataset, open_dataset
from ..dataset.stored import check_limit
from ..predictions import Prediction, predicted_ids, read_predictions
from .panels import ViewerPanels

_UNSHOWN_COLUMNS = ("map_preview", "signal_preview", "wavefield_imag")


@dataclass(frozen=True)
class Shown:
    split: str
    row: Row
    prediction: Prediction | None
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Selection:
    """Made by `select_rows`. Rows are read one at a time, as they are iterated."""

    dataset: StoredDataset
    counts: Mapping[str, int]
    """How many rows of each split are shown."""
    available: int
    """How many would be shown with no limit."""
    predictions: Mapping[str, Prediction]
    panels: ViewerPanels

    def __len__(self) -> int:
        return sum(self.counts.values())

    def __iter__(self) -> Iterator[Shown]:
        scales = self.scales
        for each in self._on_own_scales():
            yield Shown(each.split, each.row, each.prediction, on_scales(each.panels, scales))

    @functools.cached_property
    def scales(self) -> dict[str, Limits]:
        """The colour scales that all of these rows share. Finding them reads the rows once."""
        if self.panels.acquisition is None:
            return {}
        return common_scales(panel for each in self._on_own_scales() for panel in each.panels)

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, Row]]:
        """Read some columns of the chosen rows, without drawing them.

        Args:
            names: The columns, which must include `id`.

        Yields:
            Each row's split, and the row.
        """
        for split, count in self.counts.items():
            rows = self.dataset.rows(split, names)
            if self.predictions:
                rows = (row for row in rows if row["id"] in self.predictions)
            yield from ((split, row) for row in itertools.islice(rows, count))

    def _on_own_scales(self) -> Iterator[Shown]:
        columns = self.dataset.manifest.columns
        for split, row in self.read([c.name for c in columns if c.name not in _UNSHOWN_COLUMNS]):
            prediction = self.predictions.get(row["id"])
            yield Shown(split, row, prediction, self.panels(row, prediction))


def select_rows(
    address: str | Path,
    *,
    split: str | None = None,
    limit: int = 1000,
    predictions: Path | str | None = None,
    frequency: int = 0,
    total: bool = False,
) -> Selection:
    """Choose the first rows of a split, or of every split in even shares.

    Args:
        address: A folder, or `owner/name[:config][@tag]` on the Hub.
        split: The split to show. By default, all.
        limit: The most rows to show in all.
        predictions: A file from `evaluate`. Only the rows that it predicts are chosen.
        frequency: The index of the frequency whose signals and wavefield are drawn.
        total: Whether to draw the signals as stored, and not divided by those of plain water.

    Returns:
        The rows, for `contact_sheet`, `to_fiftyone` or `open_app`.
    """
    check_limit(limit)
    dataset = open_dataset(address)
    sizes = dict(dataset.manifest.splits)
    if split is not None:
        dataset.check_split(split)
        sizes = {split: sizes[split]}
    answers = {}
    if predictions is not None:
        path, digest = Path(predictions), dataset.manifest.content_digest
        # Ids are <split>-<index>, with more digits past a million.
        ids = sorted(set(predicted_ids(path, digest)), key=lambda name: (len(name), name))
        answered = {name: [each for each in ids if each.startswith(f"{name}-")] for name in sizes}
        sizes = {name: len(each) for name, each in answered.items()}
        if not any(sizes.values()):
            raise InputError(f"{path} has no prediction for a row of {' or '.join(sizes)}.")
        shares = even_shares(sizes, limit)
        shown = [each for name, count in shares.items() for each in answered[name][:count]]
        answers = {each.id: each for each in read_predictions(path, digest, shown)}
    panels = ViewerPanels(dataset, frequency, total)
    for answer in answers.values():
        panels.check(answer)
    return Selection(dataset, even_shares(sizes, limit), sum(sizes.values()), answers, panels)


def even_shares(sizes: Mapping[str, int], limit: int) -> dict[str, int]:
    """Share out `limit`. What a small split cannot use goes to the others."""
    shares = {}
    for index, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        shares[name] = min(sizes[name], limit // (len(sizes) - index))
        limit -= shares[name]
    return {name: shares[name] for name in sizes if shares[name]}
