"""Training a sound-speed network on one dataset or several, to the least mean absolute error."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from ...cards.dataset import StoredDataset
from ...generators.plan import seeded_rng
from ...schemas.errors import InputError
from ...schemas.progress import Progress
from ...schemas.training import SoundSpeedTraining
from ...solvers.memory import check_memory
from ..hardware import best_device, on_device, seeded_torch
from ..optimisation import batch_indices
from ..run_folder import Run
from ..seen import write_seen
from .batches import Batch, Rows, flipped_and_turned
from .network import SoundSpeedNetwork

FIT_ROWS = 16_384
"""The most rows to which the input scales and the back-projection are fitted."""
FEATURE_ROWS = 2_048
"""The most rows from which the features' mean and covariance are taken."""
RIDGE_ROWS = 256
"""The most validation rows of each dataset on which the back-projection's ridge is chosen."""
STEP_BYTES = 60
"""What a step holds for each row, node and channel of the finest level, as measured in float32."""


class SoundSpeedLearner:
    """Several datasets count equally, in each batch and in validation, whatever their sizes."""

    loss_name = "MAE"

    def __init__(self, run: Run, datasets: Sequence[StoredDataset], progress: Progress) -> None:
        recipe = run.record.recipe
        assert isinstance(recipe, SoundSpeedTraining)
        self.run, self.recipe, self.progress, self.device = run, recipe, progress, best_device()
        if recipe.batch_size < len(datasets):
            raise InputError(f"batch_size must be at least {len(datasets)}: a row of each dataset.")
        self.acquisition = datasets[0].acquisition
        if self.device.type == "cpu":
            side = self.acquisition.grid_size / (
                1 if recipe.network == "resnet" else recipe.patch_nodes
            )
            needed = STEP_BYTES * recipe.batch_size * side**2 * recipe.widths[0]
            check_memory(needed, "A step of training", "Lower batch_size or widths in the recipe")
        with seeded_torch(recipe.seed, "weights"):
            self.network = SoundSpeedNetwork(self.acquisition, recipe)
        on_device(self.network, self.device)
        self.train, self.validation = (
            [Rows(dataset, split) for dataset in datasets] for split in ("train", "validation")
        )
        if (count := sum(map(len, self.train))) < 2:
            raise InputError(f"{datasets[0].name} has one training row, and training needs two.")
        self.steps_per_epoch = max(count // recipe.batch_size, 1)

    def prepare(self, is_resumed: bool) -> None:
        if is_resumed:
            return
        uses = {"train": self.train, "validation": self.validation}
        write_seen(
            self.run, {use: [m for r in rows for m in r.marks()] for use, rows in uses.items()}
        )
        speeds = np.concatenate([rows.sampled_speeds() for rows in self.train])
        self.network.fit_scales(torch.from_numpy(speeds), self._fitting_batches)
        if backprojection := self.network.backprojection:
            self.progress.note("Fitting the back-projection.")
            water = torch.from_numpy(self.train[0].dataset.water_reference()).to(torch.complex64)
            error = backprojection.fit(
                water.contiguous(), self._fitting_batches, lambda: self.validation_loss(RIDGE_ROWS)
            )
            self.progress.note(
                f"The back-projection alone has a validation MAE of {error:.2f} m/s."
            )

    def loss(self, step: int) -> torch.Tensor:
        recipe, parts = self.recipe, []
        rng = seeded_rng(recipe.seed, "step", step)
        for number, rows in enumerate(self.train):
            size = len(range(number, recipe.batch_size, len(self.train)))
            indices = batch_indices(len(rows), size, step, recipe.seed, "order", number)
            parts.append(rows.batch(indices, recipe.snr_db, rng))
        batch = self._augmented(Batch(*map(torch.cat, zip(*parts, strict=True))), rng)
        return self.network.errors(self.network(batch.signals)[0], batch.maps).mean()

    def validation_loss(self, limit: int | None = None) -> float:
        def error(rows: Rows) -> float:
            batches = rows.batches(self.recipe.snr_db, limit)
            errors = [network.errors(network.answer(b.signals)[0], b.maps) for b in batches]
            return torch.cat(errors).mean().item()

        network = self.network
        return float(np.mean([error(rows) for rows in self.validation]))

    def finish(self) -> None:
        self.network.fit_features(batch.to(self.device) for batch in self._sample(FEATURE_ROWS))

    def _sample(self, limit: int) -> Iterator[Batch]:
        """Evenly spaced training rows: an equal share of `limit` from each dataset, at most."""
        for rows in self.train:
            yield from rows.batches(self.recipe.snr_db, limit // len(self.train))

    def _fitting_batches(self) -> Iterator[Batch]:
        rng = seeded_rng(self.recipe.seed, "fit")
        return (self._augmented(batch, rng) for batch in self._sample(FIT_ROWS))

    def _augmented(self, batch: Batch, rng: np.random.Generator) -> Batch:
        if self.recipe.symmetries:
            batch = flipped_and_turned(batch, self.acquisition, rng)
        return batch.to(self.device)
