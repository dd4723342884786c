"""Each epoch's predictions, and the rules that pick an epoch from them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....schemas.bmode import FOLDS
from ....schemas.errors import InputError
from ....schemas.training import FeatureChannelTraining
from ...checkpoints import read_tensors
from ...run_folder import WEIGHTS, Run
from ..images import CHANNELS

EPOCHS_NAME = "epochs.safetensors"
"""`probabilities`, (epochs, rounds, channels, rows, classes), NaN on a round's training rows;
and each row's `labels` and `folds`."""


def recipe_of(run: Run) -> FeatureChannelTraining:
    assert isinstance(run.record.recipe, FeatureChannelTraining)
    return run.record.recipe


def weights_path(fold: int, channel: str, epoch: int) -> str:
    return f"{WEIGHTS}/fold{fold}-{channel}-epoch{epoch + 1:03d}.safetensors"


def fold_roles(folds: NDArray[Any], fold: int, protocol: str) -> tuple[NDArray[Any], ...]:
    """The rows that round `fold` trains on, validates on and scores. `paper` validates on none."""
    scored = folds == fold
    validation = (folds == (fold + 1) % FOLDS) & (protocol == "grouped")
    return ~scored & ~validation, validation, scored


def best_epoch(probabilities: NDArray[Any], labels: NDArray[Any]) -> tuple[int, float]:
    """The first epoch of highest accuracy, and that accuracy, from (epochs, rows, classes)."""
    accuracies = (probabilities.argmax(-1) == labels).mean(1)
    return int(accuracies.argmax()), float(accuracies.max())


def picking_rows(folds: NDArray[Any], fold: int, protocol: str) -> NDArray[np.bool_]:
    """The rows that decide which weights a round keeps."""
    _, validation, scored = fold_roles(folds, fold, protocol)
    return scored if protocol == "paper" else validation


def read_epochs(run: Run) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The probabilities of the epochs that every network has finished, the labels, the folds."""
    stored = read_tensors(run, EPOCHS_NAME)
    epochs, classes = int(run.record.spent.epochs), len(run.record.dataset.labels)
    try:
        probabilities, labels, folds = (
            stored[name].numpy() for name in ("probabilities", "labels", "folds")
        )
        shape = (epochs, FOLDS, len(CHANNELS), len(labels), classes)
        if probabilities[:epochs].shape != shape or folds.shape != labels.shape or not epochs:
            raise KeyError
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(f"{run.folder / EPOCHS_NAME} does not fit the run.") from error
    return probabilities[:epochs], labels, folds


def accuracy_by_epoch(run: Run) -> dict[str, list[float]]:
    """Each channel's accuracy on the scored folds, epoch by epoch."""
    history, labels, folds = read_epochs(run)
    correct = history[:, folds, :, np.arange(len(folds))].argmax(-1) == labels[:, None, None]
    return dict(zip(CHANNELS, correct.mean(0).T.tolist(), strict=True))


def kept_epochs(run: Run) -> dict[tuple[int, str], tuple[int, float]]:
    """By round and channel: the epoch whose weights the run holds, and its accuracy."""
    probabilities, labels, folds = read_epochs(run)
    kept = {}
    for fold in range(FOLDS):
        rows = picking_rows(folds, fold, recipe_of(run).protocol)
        for index, channel in enumerate(CHANNELS):
            kept[fold, channel] = best_epoch(probabilities[:, fold, index, rows], labels[rows])
    return kept


def picked_predictions(
    run: Run, groups: NDArray[Any], rule: str
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's probabilities (channels, rows, classes), from the round that scores it.

    Under the rule `scored` the epoch is picked on the scored fold, and under `separate` on other
    images. The second result is that epoch's accuracy where it was picked, (channels, rows).
    """
    history, labels, folds = read_epochs(run)
    probabilities = np.empty(history.shape[2:], np.float32)
    accuracies = np.empty(history.shape[2:4])
    for fold in range(FOLDS):
        _, validation, scored = fold_roles(folds, fold, recipe_of(run).protocol)
        pairs = [(scored if rule == "scored" else validation, scored)]
        if not pairs[0][0].any():
            half = _half_of(scored, groups)
            pairs = [(half, scored & ~half), (scored & ~half, half)]
        for picking, picked in pairs:
            for channel, own in enumerate(history[:, fold].swapaxes(0, 1)):
                epoch, accuracy = len(own) - 1, 1.0
                if picking.any():
                    epoch, accuracy = best_epoch(own[:, picking], labels[picking])
                probabilities[channel, picked] = own[epoch, picked]
                accuracies[channel, picked] = accuracy
    return probabilities, accuracies


def _half_of(rows: NDArray[np.bool_], groups: NDArray[Any]) -> NDArray[np.bool_]:
    """With no validation fold, each half of the scored fold picks the epoch for the other."""
    return rows & np.isin(groups, np.unique(groups[rows])[::2])
