"""Five rounds of three networks, which advance together, one epoch at a time."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ....generators.plan import seeded_rng
from ....schemas.bmode import FOLDS
from ....schemas.errors import InputError, SonosetError
from ....schemas.progress import Progress
from ....schemas.training import FeatureChannelTraining, Spent
from ...checkpoints import Checkpoint, write_tensors
from ...hardware import Stopwatch, autocast, best_device, on_device, seeded_torch
from ...optimisation import adam, descend
from ...run_folder import Run
from ..images import CHANNELS, Images
from .epochs import (
    EPOCHS_NAME,
    best_epoch,
    fold_roles,
    kept_epochs,
    picking_rows,
    recipe_of,
    weights_path,
)
from .network import ChannelNetwork, augmented

MIN_IMAGE_SIZE = 32


@dataclass(frozen=True)
class ChannelTraining:
    """The network of one round and channel. Between epochs it is held in its checkpoint alone."""

    run: Run
    recipe: FeatureChannelTraining
    images: Images
    fold: int
    channel: str
    pixels: NDArray[np.uint8]

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.run, f"fold{self.fold}-{self.channel}")

    def history(self) -> torch.Tensor:
        """The probabilities of each epoch so far, (epochs, rows, classes)."""
        return self.checkpoint.tensors("probabilities")[""]

    def batches(self, epoch: int) -> list[NDArray[Any]]:
        """The (map, row) pairs of each batch, (2, B). BatchNorm cannot take a last batch of one."""
        rows = np.flatnonzero(fold_roles(self.images.folds, self.fold, self.recipe.protocol)[0])
        samples = np.array(list(itertools.product(range(len(self.pixels)), rows)))
        rng = seeded_rng(self.recipe.seed, "order", self.fold, self.channel, epoch)
        shuffled, size = rng.permutation(samples), self.recipe.batch_size
        starts = range(0, len(shuffled) - 1, size)[: self.recipe.steps_per_epoch]
        return [shuffled[start : start + size].T for start in starts]

    def train_epoch(self, progress: Progress) -> None:
        recipe, state, clock, device = (
            self.recipe,
            self.checkpoint.state(),
            Stopwatch(),
            best_device(),
        )
        classes, labels = len(self.run.record.dataset.labels), self.images.labels
        with seeded_torch(recipe.seed, self.fold, self.channel, state.epochs):
            pretrained = recipe.weights == "imagenet" and not state.epochs
            network = ChannelNetwork(recipe.backbone, classes, pretrained=pretrained)
            on_device(network, device)
            optimiser = adam(network)
            if state.epochs:
                self.checkpoint.restore(network, optimiser)
            state.losses = (0, 0)
            for maps, rows in self.batches(state.epochs):
                images = augmented(network.as_input(self.pixels[maps, rows]), recipe)
                with autocast(device, recipe.precision):
                    logits = network(images)
                loss = functional.cross_entropy(logits, torch.from_numpy(labels[rows]).to(device))
                state.count_step(descend(optimiser, loss, recipe.learning_rate))
                clock.read()
                progress.advance()

        held_out = np.flatnonzero(~fold_roles(self.images.folds, self.fold, recipe.protocol)[0])
        latest = torch.full((1, len(labels), classes), torch.nan)
        latest[0, held_out] = network.probabilities(self.pixels[0], held_out, recipe.precision)
        if not latest[0, held_out].isfinite().all():
            raise SonosetError("Training has diverged. Start a new run with a lower learning_rate.")
        history = torch.cat([self.history(), latest]) if state.epochs else latest
        picking = picking_rows(self.images.folds, self.fold, recipe.protocol)
        if best_epoch(history.numpy()[:, picking], labels[picking])[0] == state.epochs:
            path = weights_path(self.fold, self.channel, state.epochs)
            write_tensors(self.run, path, network.state_dict())
        state.epochs, state.seconds = state.epochs + 1, state.seconds + clock.read()
        self.checkpoint.save(network, optimiser, state, {"probabilities": history})


def train_feature_channels(run: Run, images: Images, progress: Progress) -> Run:
    recipe = recipe_of(run)
    if not images.classes:
        raise InputError(
            f"{images.dataset.name} has masks and no classes, and the feature-channel networks "
            "predict classes alone. Leave out the backbone and its settings to train on the masks."
        )
    images.check_folds(FOLDS)
    names = {channel: images.map_names(channel, recipe.extended_maps) for channel in CHANNELS}
    pixels = {channel: images.pixels(names[channel], run.folder) for channel in CHANNELS}
    if pixels["bmode"].shape[-1] < MIN_IMAGE_SIZE:
        raise InputError(f"The backbones need images of at least {MIN_IMAGE_SIZE} pixels a side.")
    members = [
        ChannelTraining(run, recipe, images, fold, channel, pixels[channel])
        for fold, channel in itertools.product(range(FOLDS), CHANNELS)
    ]
    run.check_can_go_on(sum(member.checkpoint.state().steps for member in members))
    if not run.record.spent.steps:
        rounds = [(images.folds, fold, recipe.protocol) for fold in range(FOLDS)]
        training = np.array([fold_roles(*each)[0] for each in rounds])
        images.describe_to(run, training, np.array([picking_rows(*each) for each in rounds]))
    while True:
        epoch = int(run.record.spent.epochs)
        behind = [member for member in members if member.checkpoint.state().epochs <= epoch]
        # An epoch that has begun is always finished, so that all networks have as many.
        if len(behind) == len(members) and not _has_room_for_an_epoch(recipe, run.record.spent):
            return run
        progress.start(f"Epoch {epoch + 1}", sum(len(each.batches(epoch)) for each in behind))
        for member in behind:
            member.train_epoch(progress)
        run = _close_epoch(run, members, epoch + 1, progress)


def _has_room_for_an_epoch(recipe: FeatureChannelTraining, spent: Spent) -> bool:
    if not spent.epochs:
        return True
    forecast = spent.seconds * (spent.epochs + 1) / spent.epochs
    return spent.epochs < (recipe.epochs or math.inf) and (
        forecast <= 60 * (recipe.minutes or math.inf)
    )


def _close_epoch(run: Run, members: list[ChannelTraining], epochs: int, progress: Progress) -> Run:
    """Record the epoch, and only then drop the weights that it has beaten."""
    images, states = members[0].images, [member.checkpoint.state() for member in members]
    history = torch.stack([member.history()[:epochs] for member in members], 1)
    columns = {"labels": torch.from_numpy(images.labels), "folds": torch.from_numpy(images.folds)}
    probabilities = history.unflatten(1, (FOLDS, len(CHANNELS)))
    write_tensors(run, EPOCHS_NAME, {"probabilities": probabilities, **columns})
    spent = Spent(
        epochs=epochs,
        steps=sum(state.steps for state in states),
        seconds=sum(state.seconds for state in states),
    )
    loss = float(np.mean([state.mean_loss for state in states]))
    entry = {"epoch": epochs, "seconds": spent.seconds, "train_loss": loss}
    run = run.updated(spent=spent, history=(*run.record.history, entry))
    kept = kept_epochs(run)
    for (fold, channel), (best, _) in kept.items():
        for epoch in set(range(epochs)) - {best}:
            run.place(weights_path(fold, channel, epoch)).unlink(missing_ok=True)
    accuracies = ", ".join(
        f"{channel} {np.mean([kept[fold, channel][1] for fold in range(FOLDS)]):.1%}"
        for channel in CHANNELS
    )
    progress.note(
        f"Epoch {epochs}: loss {loss:.3f}; best accuracy where it is picked: {accuracies}."
    )
    return run
