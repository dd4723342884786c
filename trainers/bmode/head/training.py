"""Training the five heads at once. Head k trains on all folds but k, and keeps its last weights."""

import numpy as np
import torch
from torch.nn import functional

from ....generators.plan import seeded_rng
from ....schemas.bmode import FOLDS
from ....schemas.progress import Progress
from ....schemas.training import HeadTraining
from ...checkpoints import write_tensors
from ...hardware import best_device, on_device, seeded_torch
from ...optimisation import batch_indices
from ...run_folder import Run
from ..images import Images, spooled
from .answering import HELD_OUT_NAME, mean_answers, new_heads
from .features import BATCH_ROWS, extract_features, feature_shape
from .network import class_losses, mask_losses

MIN_EPOCH_STEPS = 20
"""Otherwise the default budget would give a collection of a few dozen images too few steps."""


class HeadLearner:
    loss_name = "loss"

    def __init__(self, run: Run, images: Images, progress: Progress) -> None:
        recipe = run.record.recipe
        assert isinstance(recipe, HeadTraining)
        images.check_folds(2)
        self.run, self.recipe, self.images, self.progress = run, recipe, images, progress
        self.device, self.has_mask = best_device(), images.values("mask_count") > 0
        self.training = images.folds != np.arange(FOLDS)[:, None]
        with seeded_torch(recipe.seed, "weights"):
            self.network = new_heads(run, images.size)
        on_device(self.network, self.device)
        whole_epoch = max(len(images.folds) // recipe.batch_size, MIN_EPOCH_STEPS)
        self.steps_per_epoch = min(recipe.steps_per_epoch or whole_epoch, whole_epoch)

    def prepare(self, is_resumed: bool) -> None:
        recipe, images, folder = self.recipe, self.images, self.run.folder
        if not is_resumed:
            images.describe_to(self.run, self.training, np.zeros_like(self.training))
        self.masks = images.pixels(["mask"], folder)[0]
        batches = extract_features(recipe, images.pixels(recipe.maps, folder), self.progress)
        shape = (len(images.folds), *feature_shape(recipe, images.size))
        self.features = spooled(batches, np.float16, shape, folder)

    def loss(self, step: int) -> torch.Tensor:
        def tensor(values: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(values).to(self.device)

        recipe, (count, views) = self.recipe, self.features.shape[:2]
        rows = batch_indices(count, recipe.batch_size, step, recipe.seed, "order")
        mirrored = seeded_rng(recipe.seed, "views", step).integers(views, size=len(rows))
        logits, masks = self.network(tensor(self.features[rows, mirrored]).float())
        true = tensor(self.masks[rows])[:, None] / 255
        shares = functional.adaptive_avg_pool2d(true, masks.shape[-1])
        shares = torch.where(tensor(mirrored > 0)[:, None, None, None], shares.flip(-1), shares)
        losses = mask_losses(masks, shares) * tensor(self.has_mask[rows])[:, None]
        # Without classes the classifier has no outputs, and this only keeps it in the graph.
        labels = tensor(self.images.labels[rows])
        losses += class_losses(logits, labels) if self.images.classes else logits.sum(-1)
        return (losses * tensor(self.training[:, rows].T)).mean()

    def validation_loss(self) -> None:
        return None

    def finish(self) -> None:
        """Store each row's answer from the round that held it out, which `evaluate` then scores."""
        batches = np.array_split(self.features, range(BATCH_ROWS, len(self.features), BATCH_ROWS))
        answers = mean_answers(self.network, batches, ~self.training)
        if not self.has_mask.any():
            del answers["mask_logits"]
        write_tensors(self.run, HELD_OUT_NAME, answers)
