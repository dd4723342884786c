"""Which rows to show, with their predictions and their pictures."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...generators.plan import Row
from ...schemas.errors import InputError
from ..dataset import StoredDataset, open_dataset
from ..predictions import Prediction, predicted_ids, read_predictions
from .panels import BmodePanels, ScatteringPanels
from .strip import Strip, draw_strip


@dataclass(frozen=True)
class Shown:
    split: str
    row: Row
    prediction: Prediction | None
    strip: Strip


@dataclass(frozen=True)
class Selection:
    """Made by `select_rows`. Rows are read and drawn one at a time, as they are iterated."""

    dataset: StoredDataset
    counts: Mapping[str, int]
    """How many rows of each split are shown."""
    available: int
    """How many would be, with no limit."""
    predictions: Mapping[str, Prediction]
    panels: BmodePanels | ScatteringPanels

    def __len__(self) -> int:
        return sum(self.counts.values())

    def __iter__(self) -> Iterator[Shown]:
        columns = self.dataset.manifest.columns
        names = [each.name for each in columns if not each.shape or each.name in self.panels.reads]
        for split, count in self.counts.items():
            rows = self.dataset.rows(split, names)
            if self.predictions:
                rows = (row for row in rows if row["id"] in self.predictions)
            for row in itertools.islice(rows, count):
                prediction = self.predictions.get(row["id"])
                yield Shown(split, row, prediction, draw_strip(self.panels(row, prediction)))


def select_rows(
    address: str | Path,
    *,
    split: str | None = None,
    limit: int = 1000,
    predictions: Path | str | None = None,
    frequency: int = 0,
    total: bool = False,
) -> Selection:
    """The first rows of `split`, or of every split in even shares, `limit` in all.

    With a file of `predictions`, only the rows that it answers count. Signals are drawn at the
    frequency with that index and, unless `total`, divided by those of the empty ring.
    """
    if limit < 1:
        raise InputError(f"The limit on rows must be at least 1, and is {limit}.")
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
    panels: BmodePanels | ScatteringPanels
    if dataset.manifest.kind != "bmode":
        panels = ScatteringPanels(dataset, frequency, total)
    elif frequency or total:
        raise InputError(f"{dataset.name} holds B-mode images, so it has no signals to draw.")
    else:
        panels = BmodePanels()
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
