"""One run's answers for one split, row by row."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ...cards.predictions import Prediction
from ...generators.plan import seeded_rng
from ...schemas.progress import Progress
from ...schemas.recipe import TUMOR_SPLIT
from ..run_folder import Run
from ..seen import was_seen
from .batches import Rows, with_noise
from .network import SoundSpeedNetwork
from .safeguards import relative_misfit


class Conditions(NamedTuple):
    split: str | None = None
    """By default `test`, and `test_tumor` where there is one."""
    limit: int | None = None
    snr_db: float | None = None
    misfit: bool = True


@dataclass
class Scored:
    """`scores` holds a number for each row, by name. It is full once `predictions` has run out."""

    run_name: str
    dataset_name: str
    run: Run
    rows: Rows
    scores: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    shown: dict[int, NDArray[Any]] = field(default_factory=dict)
    """The answers for the rows that the figures show, by index."""

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return np.array(self.scores[name], float)

    def predictions(
        self,
        network: SoundSpeedNetwork,
        conditions: Conditions,
        to_show: set[int],
        progress: Progress,
    ) -> Iterator[Prediction]:
        ids, marks, acquisition = self.rows.values("id"), self.rows.marks(), network.acquisition
        inside = acquisition.region.mask()
        seen = {use: was_seen(self.run, use, marks) for use in ("train", "validation")}
        index = 0
        for batch in self.rows.batches(conditions.snr_db):
            maps, distances = network.answer(batch.signals)
            for answer, distance, signals, true in zip(
                *(each.numpy() for each in (maps, distances, *batch)), strict=True
            ):
                scores = {
                    "mae": np.abs(answer - true)[inside].mean(),
                    "constant_mae": np.abs(network.speed_mean.item() - true[inside]).mean(),
                    "feature_distance": distance,
                    "trained_on_group": seen["train"][index],
                    "validated_on_group": seen["validation"][index],
                }
                if conditions.misfit:
                    scores["misfit"] = relative_misfit(answer, signals, acquisition)
                for name, value in scores.items():
                    self.scores[name].append(float(value))
                if index in to_show:
                    self.shown[index] = answer
                yield Prediction(ids[index], sound_speed=answer, scores=scores)
                index += 1
                progress.advance()


def tumour_contrasts(
    network: SoundSpeedNetwork, tumours: Rows, twins: Rows, snr_db: float | None
) -> dict[float, NDArray[np.float64]]:
    """By diameter, each tumour's (true, recovered) contrast in m/s.

    A contrast is the mean, over the tumour's mask, of a map minus that of its tumour-free twin.
    """
    places = {name: index for index, name in enumerate(twins.values("id"))}
    pairs = zip(
        tumours.values("twin_id"), tumours.values("tumor_diameter_wavelengths"), strict=True
    )
    contrasts = defaultdict(list)
    for index, (twin, diameter) in enumerate(pairs):
        if twin not in places:
            continue
        rng = seeded_rng(0, "noise", TUMOR_SPLIT, index)
        sick, well = (
            with_noise(batch, snr_db, rng)
            for batch in (tumours.batch([index]), twins.batch([places[twin]]))
        )
        mask = tumours.arrays("tumor_mask", [index]) > 0
        if mask.any():
            answers = network.answer(torch.cat([sick.signals, well.signals]))[0]
            differences = (sick.maps - well.maps, answers[:1] - answers[1:])
            contrasts[diameter].append([each.numpy()[mask].mean() for each in differences])
    return {diameter: np.array(contrasts[diameter], float) for diameter in sorted(contrasts)}
