"""Which rows to show, with their predictions and their panels."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ... import solvers
from ...generators.plan import Row
from ...schemas import Acquisition, InputError
from ..card.panels import Panel, common_scales, error_panel, map_panel, on_scales, row_panels
from ..dataset.shares import even_shares
from ..dataset.signals import at_frequencies
from ..dataset.stored import StoredDataset, check_row_limit, open_dataset
from ..predictions import Prediction, predicted_ids, read_predictions

_UNSHOWN_COLUMNS = ("map_preview", "signal_preview", "wavefield_imag")


@dataclass(frozen=True)
class ShownRow:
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
    frequency: int
    """The index of the frequency whose signals and wavefield are drawn."""
    total: bool
    """Whether signals are drawn as stored, and not divided by those of plain water."""

    def __len__(self) -> int:
        return sum(self.counts.values())

    def __iter__(self) -> Iterator[ShownRow]:
        # The colour scales take a pass of their own over the rows. Images have none.
        first_pass = self._on_own_scales() if self._acquisition else ()
        scales = common_scales(panel for each in first_pass for panel in each.panels)
        for each in self._on_own_scales():
            yield replace(each, panels=on_scales(each.panels, scales))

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

    def _on_own_scales(self) -> Iterator[ShownRow]:
        columns, acquisition = self.dataset.manifest.columns, self._acquisition
        for split, row in self.read([c.name for c in columns if c.name not in _UNSHOWN_COLUMNS]):
            true, *others = row_panels(row, columns, acquisition, self._water, self.frequency)
            prediction = self.predictions.get(row["id"])
            if acquisition and prediction and (answer := prediction.sound_speed) is not None:
                predicted = map_panel(answer, acquisition, title="predicted", mask=true.mask)
                others = [replace(predicted, name="predicted"), error_panel(true, answer), *others]
            yield ShownRow(split, row, prediction, [true, *others])

    @property
    def _acquisition(self) -> Acquisition | None:
        return getattr(self.dataset.recipe, "acquisition", None)

    @functools.cached_property
    def _water(self) -> NDArray[np.complex128] | None:
        if self.total or not self._acquisition:
            return None
        return solvers.water_signals(at_frequencies(self._acquisition, [self.frequency]))[0]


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
    check_row_limit(limit)
    dataset = open_dataset(address)
    if frequency or total:
        _check_frequency(frequency, dataset.acquisition.frequencies_hz)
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
        shown = [i for name, n in even_shares(sizes, limit).items() for i in answered[name][:n]]
        answers = {each.id: each for each in read_predictions(path, digest, shown)}
        # All predictions of a file have the same fields and shapes.
        _check_prediction(answers[shown[0]], dataset)
    counts = even_shares(sizes, limit)
    return Selection(dataset, counts, sum(sizes.values()), answers, frequency, total)


def _check_frequency(index: int, frequencies_hz: Sequence[float]) -> None:
    if not 0 <= index < len(frequencies_hz):
        choices = [f"{each} ({hertz / 1000:g} kHz)" for each, hertz in enumerate(frequencies_hz)]
        listed = ", ".join(choices) if len(choices) <= 8 else f"{choices[0]} to {choices[-1]}"
        raise InputError(f"The frequency is an index, and must be one of: {listed}.")


def _check_prediction(prediction: Prediction, dataset: StoredDataset) -> None:
    """Refuse a prediction that cannot belong to a row of this dataset."""
    shapes = {column.name: column.shape for column in dataset.manifest.columns}
    if getattr(prediction.sound_speed, "shape", None) != (shape := shapes.get("sound_speed")):
        wanted = f"a map of shape {shape}" if shape else "a label or a mask"
        raise InputError(f"The prediction for {prediction.id} is not {wanted}.")
    if prediction.mask is not None and prediction.mask.shape != (shape := shapes.get("bmode")):
        raise InputError(f"The mask predicted for {prediction.id} is not {shape}.")
